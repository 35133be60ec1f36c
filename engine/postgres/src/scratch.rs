//! A private temporary folder that is removed even if this process is killed.

use std::{
    fs::Permissions,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::{Error, cannot};

/// `read` returns when our end of the pipe closes. A server that is still stopping can get in the way of the first try.
const JANITOR: &str = r#"read -r _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }"#;

pub(super) struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    pub fn within(parent: &Path) -> Result<Self, Error> {
        let folder = tempfile::Builder::new()
            .prefix("baton-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(cannot("make a folder in", parent))?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", JANITOR, "baton-janitor"])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(cannot("run", Path::new("/bin/sh")))?;
        Ok(Self { path: folder.keep(), janitor })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.janitor.wait();
    }
}
