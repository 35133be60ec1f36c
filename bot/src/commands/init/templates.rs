//! The example projects, which are compiled into the binary.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use include_dir::{Dir, DirEntry, include_dir};

use crate::config::{self, Environment, OPTIONAL_SECTIONS};

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

pub const DEMO: &str = "demo";

/// Each file's path and text, the configuration first.
pub type Files = Vec<(PathBuf, String)>;

pub fn names() -> impl Iterator<Item = &'static str> {
    EXAMPLES.dirs().filter_map(|folder| folder.path().to_str())
}

/// One example's files as they would be in `folder`, with each service turned on whose token is in the environment.
pub fn project(name: &str, folder: &Path) -> anyhow::Result<Files> {
    let config_file = folder.join(config::FILE_NAME);
    let environment = Environment::read(&config::dotenv_beside(&config_file))?;
    let (mut files, mut pending) = (Files::new(), Vec::from_iter(EXAMPLES.get_entry(name)));
    while let Some(entry) = pending.pop() {
        let path = entry.path().strip_prefix(name)?;
        match entry {
            // Only `baton demo` has the manual, and a hidden file is whatever lay in the checkout.
            _ if path.starts_with("manual") || path.to_string_lossy().starts_with('.') => {}
            DirEntry::Dir(inner) => pending.extend(inner.entries()),
            DirEntry::File(file) => files.push((folder.join(path), String::from_utf8_lossy(file.contents()).into())),
        }
    }
    files.sort_by_key(|(path, _)| *path != config_file);
    let config = &mut files[0].1;
    for (section, variables) in OPTIONAL_SECTIONS {
        if variables.iter().any(|name| environment.get(name).is_some()) {
            *config = config.replace(&format!("\n# {section}:"), &format!("\n{section}:"));
        }
    }
    // With a model, the demo's assistant takes the place of its fixed welcome.
    let has_model = config.contains("\nproviders:");
    for (path, _) in files.iter_mut().filter(|_| name == DEMO && has_model) {
        match path.file_name().and_then(|name| name.to_str()) {
            Some("assistant.yaml") => *path = folder.join(config::PIPELINES).join("assistant.yaml"),
            Some("welcome.yaml") => *path = folder.join("welcome.yaml"),
            _ => {}
        }
    }
    Ok(files)
}

pub fn write(files: &[(PathBuf, String)]) -> anyhow::Result<()> {
    files.iter().try_for_each(|(path, text)| {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}
