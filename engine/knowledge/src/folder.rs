//! Which files of a folder count. Any user may be quoted them, so nothing hidden and nothing outside it does.

use std::{collections::BTreeMap, io, os::unix::fs::MetadataExt, path::Path};

use walkdir::{DirEntry, WalkDir};

use crate::read::Format;

const DEEPEST: usize = 32;

/// Differs once a file has been written, replaced or given other permissions.
pub(crate) type Stamp = [i64; 4];

/// By their paths in the folder: each document's stamp, or why that path cannot be read.
pub(crate) fn list(folder: &Path) -> io::Result<BTreeMap<String, Result<Stamp, String>>> {
    let root = folder.canonicalize()?;
    root.read_dir()?;
    let name = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_string_lossy().into_owned();
    let is_shown = |path: &Path| {
        path.strip_prefix(&root)
            .is_ok_and(|it| it.iter().all(|part| !part.as_encoded_bytes().starts_with(b".") && part != "node_modules"))
    };
    let counts = |entry: &DirEntry| {
        is_shown(entry.path())
            && (!entry.path_is_symlink() || entry.path().canonicalize().is_ok_and(|it| is_shown(&it)))
    };
    let mut found = BTreeMap::new();
    for entry in WalkDir::new(&root).follow_links(true).max_depth(DEEPEST).into_iter().filter_entry(counts) {
        let stamped = entry.and_then(|entry| {
            let is_document = entry.file_type().is_file() && Format::of(entry.path()).is_some();
            is_document.then(|| Ok((name(entry.path()), entry.metadata()?))).transpose()
        });
        match stamped {
            Ok(None) => {}
            Ok(Some((name, it))) => {
                _ = found.insert(name, Ok([it.ino() as i64, it.size() as i64, it.ctime(), it.ctime_nsec()]))
            }
            Err(error) => {
                let cause = error.io_error().filter(|it| it.kind() != io::ErrorKind::NotFound);
                let fault = error.path().filter(|path| is_shown(path)).zip(cause);
                found.extend(fault.map(|(path, cause)| (name(path), Err(cause.to_string()))));
            }
        }
    }
    Ok(found)
}
