//! The knowledge bases that a file's tests search: the project's own folders, by their words alone.

use std::path::Path;

use baton_knowledge::BaseSettings;
use indexmap::IndexMap;

use super::Suite;
use crate::{
    commands::arguments::Global,
    config::{self, Config, Needs},
};

/// From the configuration that is named, or else from the nearest one above the tests.
pub fn bases(suite: &Suite, global: &Global) -> anyhow::Result<IndexMap<String, BaseSettings>> {
    let nodes = suite.pipelines.iter().flat_map(|pipeline| pipeline.nodes.values());
    let used = Vec::from_iter(nodes.flat_map(|node| &node.outline.bases).map(|(_, name)| name));
    let tests = std::path::absolute(Path::new(suite.document.file()))?;
    let nearest = tests.ancestors().map(|folder| folder.join(config::FILE_NAME)).find(|file| file.is_file());
    let file = nearest.filter(|_| !global.names_config()).unwrap_or_else(|| global.config_file().to_owned());
    if used.is_empty() || !file.exists() {
        return Ok(IndexMap::new());
    }
    let bases = Config::read(&file, Needs::Files)?.knowledge.into_iter().filter(|(name, _)| used.contains(&name));
    Ok(bases.map(|(name, base)| (name, BaseSettings { provider: None, embedding_model: None, ..base })).collect())
}
