//! The folder of pipelines, whose files are known by their paths inside it.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use baton_core::{
    Refusal,
    check::{ConfiguredNames, Reload, by_file, check_sources},
    load::{is_pipeline_file, read_sources},
    pipeline::{Catalog, Source},
};
use baton_text::yaml::{self, Diagnostic, Diagnostics, Document};
use nix::unistd::{AccessFlags, access};
use sha2::{Digest, Sha256};

use super::{
    Difference, as_written, load_leniently,
    test_cases::with_tests,
    test_files::{lost_names, tests_of},
};

/// What file systems allow for one name.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    pub configured_names: ConfiguredNames,
    pub serving: Arc<Catalog>,
}

#[derive(Debug)]
pub struct Opened {
    /// `None` if there is no such file yet.
    pub text: Option<String>,
    /// Changes whenever the file does. Empty if there is no such file yet.
    pub version: String,
    pub is_writable: bool,
}

pub fn version(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Folder {
    /// `configured_names` is what the configuration offers the pipelines in it.
    pub fn new(path: PathBuf, configured_names: ConfiguredNames) -> Self {
        Self { path, configured_names, serving: Arc::default() }
    }

    /// Every pipeline that can be read as text.
    pub fn sources(&self) -> Vec<Source> {
        let named = |source: Source| {
            let file = Path::new(&source.file).strip_prefix(&self.path).ok()?.to_str()?.to_owned();
            Some(Source { file, ..source })
        };
        read_sources(&self.path).0.into_iter().filter_map(named).collect()
    }

    pub fn configured_names(&self) -> &ConfiguredNames {
        &self.configured_names
    }

    /// What `baton check` finds in these files, knowing the roles that people were given too.
    pub fn check(&self, sources: Vec<Source>) -> Diagnostics {
        check_sources(sources, Some(&self.configured_names)).strict_diagnostics()
    }

    /// What `baton check` would find in `file` if it held `text`, and the errors that this would cause in other files.
    pub fn findings(&self, file: &str, text: &str) -> Diagnostics {
        let saved = self.sources();
        // A clash between two files is reported in the later one.
        let others = saved.iter().filter(|source| source.file != file).cloned();
        let found = self.check(others.chain([Source { file: file.to_owned(), text: text.to_owned() }]).collect());
        let (mut own, mut elsewhere): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| found.file == file);
        elsewhere.retain(Diagnostic::is_error);
        if !elsewhere.is_empty() {
            let already = self.check(saved);
            // Their help may differ, as it lists the files in the order given.
            let is_same =
                |a: &Diagnostic, b: &Diagnostic| (&a.file, &a.span, &a.message) == (&b.file, &b.span, &b.message);
            own.extend(elsewhere.into_iter().filter(|found| !already.iter().any(|old| is_same(old, found))));
        }
        Diagnostics(own)
    }

    /// Warnings about the tests of `file` and of its parents, which would fail if it held `text`.
    pub fn broken_tests(&self, file: &str, text: &str) -> Vec<Diagnostic> {
        let saved = self.sources();
        let read = |file: &str, text: &str| load_leniently(file, text).ok().map(|draft| draft.pipeline);
        let has_tests = |source: &&Source| self.path.join(tests_of(&source.file)).exists();
        let tested: Vec<_> = saved.iter().filter(has_tests).collect();
        let own = saved.iter().find(|source| source.file == file && source.text != text && !tested.is_empty());
        let Some((before, after)) = own.and_then(|own| read(file, &own.text).zip(read(file, text))) else {
            return Vec::new();
        };
        let warnings = |source: &Source| {
            let parent = Some(source).filter(|it| it.file != file && it.text.contains(&before.name));
            let parent = parent.and_then(|it| read(&it.file, &it.text));
            let parent = parent.filter(|it| it.children().any(|child| child.name == before.name));
            let tested = if source.file == file { &after } else { parent.as_ref()? };
            let name = tests_of(&source.file);
            let tests = Document::parse(&name, &yaml::read_text(&self.path.join(&name)).ok()?).ok()?;
            Some(lost_names(&tests, tested, &before, &after))
        };
        tested.into_iter().filter_map(warnings).flatten().collect()
    }

    /// Why new runs would not use `file` if it held `text`, going by the rules that the server reloads by.
    pub fn blocker(&self, file: &str, text: &str) -> Option<String> {
        let (on_disk, unreadable) = read_sources(&self.path);
        let own = Source { file: self.path.join(file).display().to_string(), text: text.to_owned() };
        let serving = by_file(self.serving.bundles().flat_map(|bundle| bundle.sources()).cloned());
        let reload = Reload::plan(&serving, by_file(on_disk.into_iter().chain([own.clone()])), &unreadable);
        let reason = match reload.held.get(&own.file).and_then(|errors| errors.first()) {
            Some(error) if self.findings(file, text).has_errors() => format!("it has an error. {error}"),
            Some(error) => format!(
                "it does not fit the last good version of another file, which is served until that is mended. {error}"
            ),
            None => {
                let pipelines = check_sources(reload.sources.into_values().collect(), None).pipelines;
                let ours = pipelines.iter().find(|it| it.source.file == own.file)?;
                let higher = pipelines.iter().find(|it| it.name == ours.name && it.version > ours.version)?;
                format!("{} has a higher version of `{}`.", higher.source.file, ours.name)
            }
        };
        Some(reason.replace(&self.path.join("").display().to_string(), ""))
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
    pub fn write(&self, file: &str, text: &str, version: &str) -> Result<(), Refusal> {
        self.replace(file, &self.path_of(file)?, |_| match self.open(file)?.version == version {
            true => Ok(text.to_owned()),
            false => Err(changed_meanwhile(file)),
        })
    }

    /// Adds the tests in `text` to those of the pipeline in `file`.
    pub fn add_tests(&self, file: &str, text: &str) -> Result<(), Refusal> {
        let name = self.path_of(file).map(|_| tests_of(file))?;
        let refuse = |reason: &str| Refusal::Invalid(format!("The test cannot be added to {name}: {reason}."));
        self.replace(&name, &self.path.join(&name), |path| {
            let saved =
                path.exists().then(|| yaml::read_text(path)).transpose().map_err(|_| refuse("it is not text"))?;
            with_tests(&saved.unwrap_or_default(), text).map_err(|reason| refuse(&reason))
        })
    }

    /// The files with the tests of `file`, and of the pipelines that start it.
    pub fn tests_using(&self, file: &str) -> Vec<String> {
        let name = |source: &Source| Some(Path::new(&source.file).strip_prefix(&self.path).ok()?.to_str()?.to_owned());
        let using =
            self.serving.bundles().filter(|it| it.sources().into_iter().any(|it| name(it).as_deref() == Some(file)));
        let tested = using.filter_map(|bundle| name(&bundle.root().source)).chain([file.to_owned()]);
        BTreeSet::from_iter(tested.map(|file| tests_of(&file)))
            .into_iter()
            .filter(|it| self.path.join(it).exists())
            .collect()
    }

    /// A copy of the pipelines and of [`Self::tests_using`], in which `file` holds `text`.
    pub fn copy_with(&self, file: &str, text: &str) -> io::Result<tempfile::TempDir> {
        self.path_of(file).map_err(io::Error::other)?;
        let copy = tempfile::tempdir()?;
        let write = |name: &str, bytes: &[u8]| {
            let path = copy.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes))
        };
        self.sources().iter().try_for_each(|source| write(&source.file, source.text.as_bytes()))?;
        self.tests_using(file).iter().try_for_each(|tests| write(tests, &fs::read(self.path.join(tests))?))?;
        write(file, text.as_bytes()).map(|()| copy)
    }

    /// Writes in one step what `compose` gives, which may read the file meanwhile.
    fn replace(
        &self,
        file: &str,
        path: &Path,
        compose: impl FnOnce(&Path) -> Result<String, Refusal>,
    ) -> Result<(), Refusal> {
        let path = self.destination(path).ok_or_else(|| {
            Refusal::Conflict(format!("{file} is read-only. Download it, and put it in place yourself."))
        })?;
        let failed = |error: io::Error| Refusal::Conflict(format!("{file} cannot be written: {}.", error.kind()));
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).map_err(failed)?;
        // Two saves, even by two processes, must not both find the version that they expect.
        let folder = File::open(parent).and_then(|folder| folder.lock().map(|()| folder)).map_err(failed)?;
        let text = compose(&path)?;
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

pub fn changed_meanwhile(file: &str) -> Refusal {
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

impl Folder {
    /// The bytes that saving `text` over `version` of `file` would write, and how they differ; or why it cannot be.
    pub fn review(&self, file: &str, text: &str, version: &str) -> Result<(String, Difference), Refusal> {
        let opened = self.open(file)?;
        let saved = opened.text.unwrap_or_default();
        let text = as_written(text, &saved);
        // A save whose answer was lost is sent again, and finds its own text.
        if opened.version != version && text != saved {
            return Err(changed_meanwhile(file));
        }
        if let Some(error) = self.findings(file, &text).iter().find(|finding| finding.is_error()) {
            return Err(Refusal::Invalid(format!("A pipeline with errors cannot be saved. {error}")));
        }
        let difference = Difference::between(&saved, &text);
        Ok((text, difference))
    }
}
