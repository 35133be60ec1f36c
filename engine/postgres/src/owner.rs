//! Which process runs the server. The system releases the lock when its holder dies, so it is never stale.

use std::{
    fs::{File, TryLockError},
    io::Write,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{Error, cannot, cluster::Cluster, waiting::Wait};

/// How long to wait for another command to finish with the database, or for a starting `serve` to bring it up.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Keeps the server for a long time, lets commands attach, and refuses to share with another `Serve`.
    Serve,
    /// Attaches to a `Serve`'s server, or else runs one briefly while others wait their turn.
    Command,
}

pub(super) enum Claim {
    Owned(Ownership),
    Attached,
}

pub(super) struct Ownership(File);

#[derive(Serialize, Deserialize)]
struct Owner {
    pid: u32,
    purpose: Purpose,
}

pub(super) async fn claim(cluster: &Cluster, purpose: Purpose) -> Result<Claim, Error> {
    let path = cluster.folder().join("owner.lock");
    let mut file = File::options().append(true).create(true).open(&path).map_err(cannot("open", &path))?;
    let mut wait = Wait::on("another Baton process, which has the database");
    loop {
        match file.try_lock() {
            Ok(()) => {
                let owner = serde_json::json!(Owner { pid: std::process::id(), purpose });
                file.set_len(0).and_then(|()| writeln!(file, "{owner}")).map_err(cannot("write", &path))?;
                return Ok(Claim::Owned(Ownership(file)));
            }
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(cause)) => return Err(cannot("lock", &path)(cause)),
        }
        let owner = std::fs::read(&path).ok().and_then(|text| serde_json::from_slice::<Owner>(&text).ok());
        let serving = owner.as_ref().is_some_and(|owner| owner.purpose == Purpose::Serve);
        if serving && purpose == Purpose::Command && cluster.is_ready() {
            return Ok(Claim::Attached);
        }
        if (serving && purpose == Purpose::Serve) || wait.elapsed() > PATIENCE {
            let owner = match owner {
                Some(Owner { pid, purpose: Purpose::Serve }) => format!("`baton serve` (process {pid})"),
                Some(Owner { pid, purpose: Purpose::Command }) => format!("another Baton command (process {pid})"),
                None => "another process".to_owned(),
            };
            return Err(Error::InUse { folder: cluster.folder().to_owned(), owner });
        }
        tokio::time::sleep(wait.next_pause()).await;
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
    }
}
