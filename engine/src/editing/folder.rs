//! The folder of pipelines, whose files are known by their paths inside it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};
use sha2::{Digest, Sha256};

use crate::{
    check::{Surroundings, check_sources},
    error::Refusal,
    pipeline::{Source, is_pipeline_file, read_sources},
    yaml::{self, Diagnostic, Diagnostics},
};

/// What file systems allow for one name.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    pub(super) surroundings: Surroundings,
}

#[derive(Debug)]
pub struct Opened {
    /// `None` if there is no such file yet.
    pub text: Option<String>,
    /// Changes whenever the file does. Empty if there is no such file yet.
    pub version: String,
    pub is_writable: bool,
}

pub(super) fn version(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Folder {
    /// `surroundings` is what the configuration offers the pipelines in it.
    pub fn new(path: PathBuf, surroundings: Surroundings) -> Self {
        Self { path, surroundings }
    }

    /// Every pipeline that can be read as text.
    pub fn sources(&self) -> Vec<Source> {
        let named = |source: Source| {
            let file = Path::new(&source.file).strip_prefix(&self.path).ok()?.to_str()?.to_owned();
            Some(Source { file, ..source })
        };
        read_sources(&self.path).0.into_iter().filter_map(named).collect()
    }

    pub fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    /// What `baton check` would find in `file` if it held `text`, and the errors that this would cause in other files.
    pub fn findings(&self, file: &str, text: &str) -> Diagnostics {
        let check = |sources| check_sources(sources, Some(&self.surroundings)).diagnostics;
        let saved = self.sources();
        // A clash between two files is reported in the later one.
        let others = saved.iter().filter(|source| source.file != file).cloned();
        let found = check(others.chain([Source { file: file.to_owned(), text: text.to_owned() }]).collect());
        let (mut own, mut elsewhere): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| found.file == file);
        elsewhere.retain(Diagnostic::is_error);
        if !elsewhere.is_empty() {
            let already = check(saved);
            own.extend(elsewhere.into_iter().filter(|found| !already.contains(found)));
        }
        Diagnostics(own)
    }

    fn path_of(&self, file: &str) -> Result<PathBuf, Refusal> {
        let is_plain = |name: &str| {
            let is_odd = |next: char| next.is_control() || next == '\\';
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && !name.contains(is_odd)
        };
        match file.split('/').all(is_plain) && is_pipeline_file(file.as_ref()) {
            true => Ok(self.path.join(file)),
            false => Err(Refusal::Invalid(
                "A pipeline is a .yaml file inside the pipelines folder. Its name cannot start with a dot, \
                 end in .test or be baton."
                    .into(),
            )),
        }
    }

    pub fn open(&self, file: &str) -> Result<Opened, Refusal> {
        let path = self.path_of(file)?;
        let text = path.exists().then(|| yaml::read_text(&path)).transpose().map_err(|faults| {
            Refusal::Invalid(format!("{file}: {}.", faults.first().map_or("", |fault| &fault.message)))
        })?;
        let version = text.as_deref().map(version).unwrap_or_default();
        Ok(Opened { text, version, is_writable: self.destination(&path).is_some() })
    }

    pub fn is_writable(&self) -> bool {
        self.destination(&self.path.join("new.yaml")).is_some()
    }

    /// Where links lead from `path`, if that is inside the folder and may be written.
    fn destination(&self, path: &Path) -> Option<PathBuf> {
        let (real, folder) = (followed(path)?, followed(&self.path)?);
        // Root may write anything, but what is marked read-only was meant to stay.
        let may_write = |path: &Path| {
            access(path, AccessFlags::W_OK).is_ok() && path.metadata().is_ok_and(|it| !it.permissions().readonly())
        };
        let parent = real.ancestors().skip(1).find(|parent| parent.exists())?;
        (real.starts_with(folder) && may_write(parent) && (!real.exists() || may_write(&real))).then_some(real)
    }

    /// Replaces the file in one step, unless it is no longer at `version`.
    pub(super) fn write(&self, file: &str, text: &str, version: &str) -> Result<(), Refusal> {
        let path = self.destination(&self.path_of(file)?).ok_or_else(|| {
            Refusal::Conflict(format!("{file} is read-only. Download it, and put it in place yourself."))
        })?;
        let failed = |error: io::Error| Refusal::Conflict(format!("{file} cannot be written: {}.", error.kind()));
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).map_err(failed)?;
        // Two saves, even by two processes, must not both find the version that they expect.
        let folder = File::open(parent).and_then(|folder| folder.lock().map(|()| folder)).map_err(failed)?;
        if self.open(file)?.version != version {
            return Err(changed_meanwhile(file));
        }
        let replace = || {
            let mut new = tempfile::Builder::new().prefix(".saving").tempfile_in(parent)?;
            new.write_all(text.as_bytes())?;
            let permissions = path.metadata().map_or(Permissions::from_mode(0o644), |old| old.permissions());
            new.as_file().set_permissions(permissions)?;
            new.as_file().sync_all()?;
            new.persist(&path)?;
            folder.sync_all()
        };
        replace().map_err(failed)
    }
}

pub(super) fn changed_meanwhile(file: &str) -> Refusal {
    Refusal::Conflict(format!(
        "{file} has changed since you opened it. Download your version to keep it, then reload the page."
    ))
}

/// The real path of something that may not exist yet.
fn followed(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find(|part| part.exists())?;
    let mut real = existing.canonicalize().ok()?;
    real.extend(path.strip_prefix(existing).ok()?);
    Some(real)
}
