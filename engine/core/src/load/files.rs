//! Finds and reads pipelines' files.

use std::path::{Path, PathBuf};

use baton_text::yaml::{self, Diagnostic, Diagnostics};

use crate::pipeline::Source;

/// Bounds the search of a folder whose links lead round in a circle.
const MAX_FOLDER_DEPTH: usize = 8;

impl Source {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        Ok(Self { file: path.display().to_string(), text: yaml::read_text(path)? })
    }
}

/// Whether a file is a pipeline, going by its name: YAML, but not hidden, a test or the configuration.
pub fn is_pipeline_file(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_yaml = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    is_yaml && !stem.starts_with('.') && !stem.ends_with(".test") && stem != "baton"
}

/// The pipelines' files in a folder and the folders under it, in the order of their paths.
fn pipeline_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    fn search(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
            if path.is_dir() && !is_hidden && depth < MAX_FOLDER_DEPTH {
                search(&path, depth + 1, files)?;
            } else if is_pipeline_file(&path) {
                files.push(path);
            }
        }
        Ok(())
    }
    let mut files = Vec::new();
    search(folder, 0, &mut files)?;
    files.sort();
    Ok(files)
}

/// Reads one file, or all the pipelines under a folder, and tells what could not be read.
pub fn read_sources(path: &Path) -> (Vec<Source>, Diagnostics) {
    let (mut sources, mut faults) = (Vec::new(), Diagnostics::default());
    match if path.is_dir() { pipeline_files(path) } else { Ok(vec![path.to_owned()]) } {
        Ok(files) => files.iter().for_each(|file| match Source::read(file) {
            Ok(source) => sources.push(source),
            Err(unreadable) => faults.extend(unreadable),
        }),
        Err(error) => {
            faults.push(Diagnostic::in_file(&path.display().to_string(), format!("cannot read this folder: {error}")));
        }
    }
    (sources, faults)
}
