//! Following changes to the pipelines and the configuration.
//!
//! Files are read and compared, because change notifications miss network folders, containers' mounts and swapped links.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{bail, ensure};
use baton_calls::Caller;
use baton_core::{
    check::{ConfiguredNames, Reload, Report, Sources, by_file, check_sources},
    load::read_sources,
};
use baton_engine::Engine;
use baton_text::count;
use baton_text::yaml::{self, Diagnostic, Diagnostics};

use crate::config::{self, Config, Needs};

/// A change counts once two readings agree, so that a file is never taken while an editor is replacing it.
const INTERVAL: Duration = Duration::from_millis(500);

/// Everything that is watched, as it read at one moment.
#[derive(Clone, PartialEq)]
struct Files {
    /// `baton.yaml` and `.env`.
    configuration: [Option<String>; 2],
    pipelines: Sources,
    unreadable: Diagnostics,
}

impl Files {
    fn read(config_file: &Path, pipelines: &Path) -> Self {
        let (sources, unreadable) = read_sources(pipelines);
        Self {
            configuration: [config_file, &config::dotenv_beside(config_file)].map(|file| yaml::read_text(file).ok()),
            pipelines: by_file(sources),
            unreadable,
        }
    }
}

pub struct Reloader {
    config_file: PathBuf,
    config: Config,
    applied: Files,
    /// The last good text of each file.
    serving: Sources,
}

impl Reloader {
    /// At the start there is no good version to fall back on, so any fault is an error.
    pub fn read(config_file: &Path, config: &Config) -> anyhow::Result<Self> {
        let mut files = Files::read(config_file, &config.pipelines);
        // The configuration was read a moment earlier, and may have changed since.
        files.configuration = Default::default();
        let mut faults = check(&files.pipelines, None).diagnostics;
        if config.pipelines.exists() {
            faults.extend(files.unreadable.clone());
        } else {
            ensure!(
                config.pipelines.ends_with(config::PIPELINES),
                "there is no folder {}; correct `pipelines` in the configuration",
                config.pipelines.display()
            );
        }
        faults.0.retain(Diagnostic::is_error);
        if !faults.is_empty() {
            bail!("the pipelines cannot be served\n\n{faults}");
        }
        let serving = files.pipelines.clone();
        Ok(Self { config_file: config_file.to_owned(), config: config.clone(), applied: files, serving })
    }

    /// Serves the pipelines, and gives the endless work of following their files.
    pub async fn start(mut self, engine: &Engine, caller: Arc<dyn Caller>) -> anyhow::Result<impl Future<Output = ()>> {
        let report = check(&self.serving, Some(&self.configured_names(engine)));
        serve(engine, report).await?;
        engine.set_knowledge(&self.config.knowledge, caller.clone());
        Ok(async move {
            tell_of_outdated_runs(engine).await;
            let mut previous = self.applied.clone();
            loop {
                tokio::time::sleep(INTERVAL).await;
                let files = tokio::task::block_in_place(|| Files::read(&self.config_file, &self.config.pipelines));
                if files == previous && files != self.applied {
                    self.apply(engine, files.clone()).await;
                    engine.set_knowledge(&self.config.knowledge, caller.clone());
                }
                previous = files;
            }
        })
    }

    async fn apply(&mut self, engine: &Engine, files: Files) {
        if files.configuration != self.applied.configuration {
            self.reload_configuration(engine, files.configuration[0].is_some());
            self.applied.configuration = files.configuration.clone();
        }
        if files == self.applied {
            return;
        }
        let plan = || Reload::plan(&self.serving, files.pipelines.clone(), &files.unreadable);
        let Reload { sources, held } = tokio::task::block_in_place(plan);
        for fault in files.unreadable.iter().chain(held.values().flatten()) {
            tracing::error!("{fault}; the last good version keeps serving");
        }
        if sources != self.serving {
            let report = tokio::task::block_in_place(|| check(&sources, Some(&self.configured_names(engine))));
            if let Err(error) = serve(engine, report).await {
                return tracing::warn!(%error, "the pipelines cannot be reloaded yet; trying again");
            }
            self.serving = sources;
            tell_of_outdated_runs(engine).await;
        }
        self.applied = files;
    }

    fn reload_configuration(&mut self, engine: &Engine, is_readable: bool) {
        if !is_readable && self.applied.configuration[0].is_none() {
            return;
        }
        match Config::read(&self.config_file, Needs::Everything) {
            Ok(changed) => {
                let (adopted, needing_restart) = self.config.adopt(changed);
                if !adopted.is_empty() {
                    engine.set_settings(self.config.settings());
                    tracing::info!(sections = adopted.join(", "), "reloaded the configuration");
                }
                if !needing_restart.is_empty() {
                    tracing::warn!(sections = needing_restart.join(", "), "restart Baton for these changes to count");
                }
            }
            Err(faults) => {
                faults.iter().for_each(|fault| tracing::error!("{fault}; the last good configuration stays"))
            }
        }
    }

    fn configured_names(&self, engine: &Engine) -> ConfiguredNames {
        let roles = engine.directory().role_names().into_iter().map(str::to_owned).collect();
        ConfiguredNames { roles, ..self.config.configured_names() }
    }
}

fn check(sources: &Sources, configured_names: Option<&ConfiguredNames>) -> Report {
    check_sources(sources.values().cloned().collect(), configured_names)
}

async fn serve(engine: &Engine, report: Report) -> baton_engine::Result<()> {
    let count = report.pipelines.len();
    engine.set_pipelines(report.pipelines).await?;
    report.diagnostics.iter().for_each(|warning| tracing::warn!("{warning}"));
    tracing::info!(count, "serving pipelines");
    Ok(())
}

async fn tell_of_outdated_runs(engine: &Engine) {
    // An outage is reported by the services.
    for (pipeline, runs) in engine.operator().outdated_runs().await.unwrap_or_default() {
        let runs = count(runs as usize, "run");
        tracing::warn!("`{pipeline}` has {runs} waiting on an older definition; see `baton upgrade {pipeline}`");
    }
}
