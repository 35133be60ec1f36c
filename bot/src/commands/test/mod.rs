//! `baton test`

mod checks;
mod compare;
mod file;
mod from_run;
mod knowledge;
mod play;
mod pseudonyms;
mod recorded_steps;
mod script;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Instant,
};

use anyhow::Context;
use baton_calls::Workers;
use baton_core::{
    check::check_paths,
    ids::RunId,
    pipeline::{CommandTrigger, Pipeline, Trigger},
};
use baton_postgres::Postgres;
use baton_text::count;
use baton_text::yaml::{Diagnostic, Diagnostics, Document};
use futures::StreamExt;

use self::{file::TestFile, play::Failed};
use super::{
    arguments::{Global, WrongCall, existing_path},
    output::{in_colour, print},
};

/// Each test has an engine of its own, with a dozen connections, each of which is a process.
const TESTS_AT_ONCE: usize = 4;

/// A link may lead back to its own folder.
const MAX_FOLDER_DEPTH: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Tests (`*.test.yaml`), their pipelines, or folders [default: the configuration's folder of pipelines]
    #[arg(value_name = "PATH", value_parser = existing_path())]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name contains this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Print a test that plays this recorded run, for you to review
    #[arg(long, value_name = "RUN", conflicts_with_all = ["paths", "only"])]
    from: Option<RunId>,
    /// Add that test to the pipeline's file of tests without asking
    #[arg(long, requires = "from")]
    save: bool,
    /// Print that test as JSON, with its pipeline's `file` and any `failure`
    #[arg(long, requires = "from")]
    json: bool,
}

/// A file of tests, and the pipeline that it is named after, followed by that one's children.
struct Suite {
    document: Document,
    file: TestFile,
    pipelines: Vec<Arc<Pipeline>>,
    bases: indexmap::IndexMap<String, baton_knowledge::BaseSettings>,
}

pub async fn run(Args { paths, only, from, save, json }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    if let Some(run) = from {
        return from_run::run(run, save, json, global).await;
    }
    let (paths, colour) = (global.or_pipelines_folder(paths)?, in_colour());
    let (mut suites, mut unreadable) = (Vec::new(), 0);
    for path in test_files(&paths)? {
        match Suite::read(&path) {
            Ok(suite) => suites.push(Suite { bases: knowledge::bases(&suite, global)?, ..suite }),
            Err(faults) => {
                print(format_args!("{}\n", faults.render(colour)))?;
                unreadable += 1;
            }
        }
    }
    let tests = suites.iter().flat_map(|suite| (0..suite.file.tests.len()).map(move |index| (suite, index)));
    let tests: Vec<_> = tests.filter(|(suite, index)| suite.file.tests[*index].name.contains(&only)).collect();
    if tests.is_empty() && unreadable == 0 {
        return Err(WrongCall(format!("no test's name contains `{only}`")).into());
    }

    let began = Instant::now();
    let failures = if tests.is_empty() { Vec::new() } else { play_all(&tests, colour).await? };
    failures.iter().try_for_each(|failure| print(format_args!("\n{failure}")))?;
    let skipped =
        if unreadable > 0 { format!("; {} could not be run", count(unreadable, "file")) } else { String::new() };
    let (failed, seconds) = (failures.len(), began.elapsed().as_secs_f64());
    print(format_args!("\n{} passed, {failed} failed in {seconds:.1}s{skipped}.", tests.len() - failed))?;
    Ok(if failed + unreadable == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints a line for each test as it ends, and gives the reports of those that failed.
async fn play_all(tests: &[(&Suite, usize)], colour: bool) -> anyhow::Result<Vec<String>> {
    let (postgres, workers) = (Postgres::throwaway().await?, Workers::new(std::env::current_exe()?));
    let plays =
        tests.iter().map(|(suite, index)| play::play(suite, &suite.file.tests[*index], postgres.url(), &workers));
    let mut results = futures::stream::iter(plays).buffered(TESTS_AT_ONCE);
    let (mut failures, mut heading) = (Vec::new(), "");
    for (suite, index) in tests {
        let Some(result) = results.next().await.transpose()? else { break };
        if std::mem::replace(&mut heading, suite.document.file()) != heading {
            print(heading)?;
        }
        print(format_args!("  {}  {}", if result.is_ok() { "ok  " } else { "FAIL" }, suite.file.tests[*index].name))?;
        failures.extend(result.err().map(|failed| suite.report(*index, failed, colour)));
    }
    drop(results);
    postgres.stop().await;
    Ok(failures)
}

impl Suite {
    fn read(path: &Path) -> Result<Self, Diagnostics> {
        Self::of(Document::read(path)?)
    }

    fn of(mut document: Document) -> Result<Self, Diagnostics> {
        let path = PathBuf::from(document.file());
        let file = TestFile::read(&mut document)?;
        let pipeline = path.with_extension("").with_extension(path.extension().unwrap_or_default());
        if !pipeline.exists() {
            let message = format!("these tests are for {}, which does not exist", pipeline.display());
            return Err(Diagnostics(vec![Diagnostic::in_file(document.file(), message)]));
        }
        let report = check_paths(&[pipeline], None);
        if report.diagnostics.has_errors() {
            return Err(report.diagnostics);
        }
        Ok(Self {
            document,
            file,
            bases: Default::default(),
            pipelines: report.pipelines.into_iter().map(Arc::new).collect(),
        })
    }

    /// The slash commands that the pipelines add.
    fn commands(&self) -> impl Iterator<Item = &CommandTrigger> {
        self.pipelines.iter().flat_map(|pipeline| &pipeline.header.triggers).filter_map(Trigger::command)
    }

    fn report(&self, test: usize, Failed { step, mismatch }: Failed, colour: bool) -> String {
        let place = format!("/tests/{test}/steps/{step}");
        let heading = format!("{}: {}", self.file.tests[test].name, mismatch.message);
        let details = mismatch
            .details
            .iter()
            .map(|(label, text)| format!("\n{label:>10}: {}", text.replace('\n', &format!("\n{:12}", ""))));
        [self.document.error(&place, heading).render(colour)].into_iter().chain(details).collect()
    }
}

fn is_test_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && (name.ends_with(".test.yaml") || name.ends_with(".test.yml"))
}

fn test_files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            search(path, 0, &mut files).with_context(|| format!("cannot read the folder {}", path.display()))?;
        } else if is_test_file(path) {
            files.push(path.clone());
        } else {
            let extension = path.extension().unwrap_or_default().display();
            files.extend(Some(path.with_extension(format!("test.{extension}"))).filter(|tests| tests.exists()));
        }
    }
    files.sort();
    files.dedup();
    anyhow::ensure!(
        !files.is_empty(),
        "there are no tests there; those of `NAME.yaml` go beside it in `NAME.test.yaml`"
    );
    Ok(files)
}

fn search(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        if is_test_file(&path) {
            files.push(path);
        } else if path.is_dir() && depth < MAX_FOLDER_DEPTH && !name.as_encoded_bytes().starts_with(b".") {
            search(&path, depth + 1, files)?;
        }
    }
    Ok(())
}
