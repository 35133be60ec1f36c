//! What the commands' arguments have in common: the global options, and what counts as a wrong call.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use baton_core::{check::ConfiguredNames, pipeline::Catalog};
use baton_text::yaml::did_you_mean;
use clap::builder::{PathBufValueParser, TypedValueParser};
use tracing::level_filters::LevelFilter;

use crate::{
    config::{self, Config, Needs},
    logging,
};

/// An error that ends the command with status 2, as an unknown option does. Any other gives 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

/// For a pipeline that is named on the command line.
pub fn expect_pipeline(catalog: &Catalog, name: &str) -> Result<(), WrongCall> {
    let names = Vec::from_iter(catalog.bundles().map(|bundle| &*bundle.root().name));
    let advice =
        || did_you_mean(name, names.iter().copied()).unwrap_or_else(|| format!("there are {}", names.join(", ")));
    catalog.get(name).map(drop).ok_or_else(|| WrongCall(format!("there is no pipeline `{name}`; {}", advice())))
}

/// For an argument that names a file or a folder to read.
pub fn existing_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new()
        .try_map(|path| if is_missing(&path) { Err("there is no such file or folder") } else { Ok(path) })
}

/// For an argument that names one file to read.
pub fn existing_file() -> impl TypedValueParser<Value = PathBuf> {
    existing_path().try_map(|path| if path.is_dir() { Err("this is a folder; name one file in it") } else { Ok(path) })
}

/// A path that cannot be looked at is left to its reader, which will say why.
fn is_missing(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The configuration [default: baton.yaml]
    #[arg(long, global = true, value_name = "FILE", env = "BATON_CONFIG")]
    config: Option<PathBuf>,
    /// What to log: error, warn, info or debug [default: info]
    #[arg(long, global = true, value_name = "LEVEL", env = "BATON_LOG")]
    pub log: Option<LevelFilter>,
    /// How to write logs
    #[arg(long, global = true, value_name = "FORMAT", env = "BATON_LOG_FORMAT", default_value = "text")]
    pub log_format: logging::Format,
}

impl Global {
    pub fn config_file(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(config::FILE_NAME))
    }

    pub fn names_config(&self) -> bool {
        self.config.is_some()
    }

    /// The configuration's file, unless none was named and there is no `baton.yaml` here.
    fn present_config_file(&self) -> anyhow::Result<Option<&Path>> {
        let file = self.config_file();
        if !is_missing(file) {
            return Ok(Some(file));
        }
        let complaint = format!("there is no file {}; correct --config, or BATON_CONFIG", file.display());
        ensure!(!self.names_config(), WrongCall(complaint));
        Ok(None)
    }

    pub fn config_if_present(&self, needs: Needs) -> anyhow::Result<Option<Config>> {
        Ok(self.present_config_file()?.map(|file| Config::read(file, needs)).transpose()?)
    }

    /// A folder of pipelines is a project even without a `baton.yaml`.
    fn project(&self, needs: Needs) -> anyhow::Result<Option<Config>> {
        Ok(self.config_if_present(needs)?.or_else(|| Some(Config::default()).filter(|it| it.pipelines.is_dir())))
    }

    pub fn config(&self, needs: Needs) -> anyhow::Result<Config> {
        let demo = Path::new(config::DEMO_FOLDER).join(config::FILE_NAME);
        match self.project(needs)? {
            Some(config) => Ok(config),
            None if demo.exists() => {
                bail!("there is no baton.yaml here; for the demo, add `--config {}`", demo.display())
            }
            None => bail!("there is no baton.yaml here; name one with --config, or start a project with `baton init`"),
        }
    }

    /// `paths`, or with none, the project's folder of pipelines.
    pub fn or_pipelines_folder(&self, paths: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
        if !paths.is_empty() {
            return Ok(paths);
        }
        let no_project = || WrongCall("there is no baton.yaml here; name the files, or their folder".into());
        Ok(vec![self.project(Needs::Files)?.ok_or_else(no_project)?.pipelines])
    }

    /// What the configuration offers pipelines. It reads only names, so no token need be set.
    pub fn configured_names(&self) -> anyhow::Result<Option<ConfiguredNames>> {
        Ok(self.present_config_file()?.map(config::read_configured_names).transpose()?)
    }
}
