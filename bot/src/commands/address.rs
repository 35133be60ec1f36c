//! Where `baton serve` really listens, for the commands that print links to it.
//!
//! The note is a file that counts only while it is locked, so one that a killed process left misleads nobody.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    net::SocketAddr,
    path::Path,
};

const FILE_NAME: &str = "address";

/// The note stands until the file is dropped. Of processes that share a folder, the first has it.
pub fn announce(data_dir: &Path, address: SocketAddr) -> io::Result<File> {
    fs::create_dir_all(data_dir)?;
    let mut note = File::options().append(true).create(true).open(data_dir.join(FILE_NAME))?;
    note.try_lock()?;
    note.set_len(0)?;
    write!(note, "{address}")?;
    Ok(note)
}

pub fn in_use(data_dir: &Path) -> Option<SocketAddr> {
    let note = File::open(data_dir.join(FILE_NAME)).ok()?;
    let is_held = matches!(note.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| io::read_to_string(note).ok()?.parse().ok())?
}
