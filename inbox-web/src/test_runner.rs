//! Having `baton test` run in a process of its own, with a database of its own, so that no test can harm the server.

use std::{
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use baton_core::ids::RunId;
use serde::{Deserialize, Serialize};
use tokio::{process::Command, sync::Mutex};

use crate::problem::{Answer, Problem};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct TestRunner {
    program: PathBuf,
    /// `None` for a project that has only a folder of pipelines.
    config: Option<PathBuf>,
    /// Each run starts a Postgres.
    one_at_a_time: Mutex<()>,
}

/// What `baton test --from RUN --json` prints.
#[derive(Serialize, Deserialize)]
pub struct DraftedTest {
    /// Of the pipeline, within its folder.
    pub file: String,
    pub text: String,
    /// Why it does not pass, if it does not.
    pub failure: Option<String>,
}

impl TestRunner {
    pub fn new(config: &Path) -> std::io::Result<Self> {
        let config = Some(std::path::absolute(config)?).filter(|file| file.exists());
        Ok(Self { program: std::env::current_exe()?, config, one_at_a_time: Mutex::default() })
    }

    /// Says whether the tests in these files of `folder` pass, and what was printed.
    pub(crate) async fn run(&self, folder: &Path, files: &[String]) -> Answer<(bool, String)> {
        let output = self.test(|command| command.current_dir(folder).arg("--").args(files)).await?;
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned(),
        ))
    }

    pub(crate) async fn draft(&self, run: RunId) -> Answer<DraftedTest> {
        let output = self.test(|command| command.args(["--json", "--from", &run.to_string()])).await?;
        serde_json::from_slice(&output.stdout).map_err(|_| {
            let errors = String::from_utf8_lossy(&output.stderr);
            Problem::invalid(format!("No test can be made: {}", errors.trim().trim_start_matches("error: ")))
        })
    }

    async fn test(&self, arguments: impl FnOnce(&mut Command) -> &mut Command) -> Answer<Output> {
        let _turn = self.one_at_a_time.lock().await;
        let mut command = Command::new(&self.program);
        command.args(self.config.iter().flat_map(|file| [Path::new("--config"), file])).arg("test");
        command.env_remove("BATON_LOG").stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(PATIENCE, arguments(&mut command).output()).await;
        let too_long = |_| Problem::invalid(format!("The tests were stopped after {} seconds.", PATIENCE.as_secs()));
        output.map_err(too_long)?.map_err(Problem::internal)
    }
}
