//! Finding Postgres's programs on this machine.

use std::{
    cmp::Reverse,
    env,
    path::{Path, PathBuf},
};

use crate::{
    Error, blocking,
    cluster::{Account, Cluster, command},
    download::{self, Download},
};

/// The oldest version that Baton's SQL is tested on.
pub const OLDEST_MAJOR_VERSION: u32 = 15;

/// Where packages put one version each, off the `PATH`: a folder, and how the names of its subfolders start.
const PACKAGE_FOLDERS: &[(&str, &str)] = &[
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// The programs of one version of Postgres.
#[derive(Clone, Debug)]
pub struct Programs {
    folder: PathBuf,
    major: u32,
}

impl Programs {
    pub fn path(&self, program: &str) -> PathBuf {
        self.folder.join(program)
    }

    /// The oldest `pg_dump`, with its companions, that can work with a server of this major version.
    pub fn clients_for(server_major: u32) -> Option<Self> {
        let usable = installed("pg_dump", None).into_iter().filter(|programs| programs.major >= server_major);
        usable.min_by_key(|programs| programs.major)
    }

    pub(super) async fn for_cluster(cluster: &Cluster) -> Result<Self, Error> {
        let (account, made_by) = (cluster.account(), cluster.major_version());
        let suits =
            |programs: &Self| made_by.map_or(programs.major >= OLDEST_MAJOR_VERSION, |major| programs.major == major);
        let found = blocking(move || installed("postgres", account)).await;
        if let Some(programs) = found.into_iter().filter(suits).min_by_key(|programs| Reverse(programs.major)) {
            return Ok(programs);
        }
        if let Some(major) = made_by.filter(|major| *major != download::MAJOR_VERSION || chosen_folder().is_some()) {
            return Err(Error::OtherMajorVersion { folder: cluster.folder().to_owned(), major });
        }
        if let Some(folder) = chosen_folder() {
            return Err(Error::NotInChosenFolder(folder));
        }
        let folder = Download::from_environment().fetch().await?;
        Self::inspect(&folder, "postgres", account).ok_or_else(|| {
            Error::NotInstalled(format!("the copy downloaded to {} does not run on this system.", folder.display()))
        })
    }

    /// Runs the program as the server would be run, so that one which cannot be is passed over.
    pub(super) fn inspect(folder: &Path, program: &str, account: Option<Account>) -> Option<Self> {
        let path = folder.join(program);
        let output = path.is_file().then(|| command(&path, account).arg("--version").output())?.ok()?;
        // "postgres (PostgreSQL) 15.4 (Debian 15.4-1)"
        let version = String::from_utf8(output.stdout).ok()?;
        let major = version.split(' ').nth(2)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        Some(Self { folder: folder.to_owned(), major })
    }
}

fn installed(program: &str, account: Option<Account>) -> Vec<Programs> {
    search_path().iter().filter_map(|folder| Programs::inspect(folder, program, account)).collect()
}

fn chosen_folder() -> Option<PathBuf> {
    std::path::absolute(env::var_os("BATON_POSTGRES_BIN")?).ok()
}

fn search_path() -> Vec<PathBuf> {
    if let Some(folder) = chosen_folder() {
        return vec![folder];
    }
    let packages = PACKAGE_FOLDERS.iter().flat_map(|(parent, prefix)| versions_in(Path::new(parent), prefix));
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    packages.chain(on_path).chain(versions_in(&download::cache(), "postgresql-")).collect()
}

fn versions_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let versions = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    versions.map(|entry| entry.path().join("bin")).collect()
}
