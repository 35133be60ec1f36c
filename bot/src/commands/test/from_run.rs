//! `baton test --from`: a test that plays a recorded run. It is tried before it is shown.

use std::{io::IsTerminal, path::Path, process::ExitCode};

use anyhow::{Context, anyhow, ensure};
use baton_authoring::editing::{Folder, tests_of, write_test};
use baton_calls::Workers;
use baton_core::{
    RunStatus,
    ids::RunId,
    machine::takeover_bundle,
    pipeline::{Bundle, Catalog},
    recording::Recording,
};
use baton_inbox_web::DraftedTest;
use baton_postgres::Postgres;
use baton_text::count;
use baton_text::yaml::Document;
use serde_json::Value;

use super::{Suite, play, recorded_steps};
use crate::{
    commands::{
        arguments::Global,
        database::with_records,
        output::{confirm, print},
    },
    config::Needs,
};

/// The most checks that are given up, each at the cost of another try.
const MOST_GIVEN_UP: usize = 12;
const UNREPEATABLE: &str = "The pipeline has not changed. The run depended on something that the test does not have, such \
    as a name or an address that was replaced, or the run's own id. Edit the test to fit.\n\n";

pub async fn run(run: RunId, save: bool, json: bool, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    let catalog = Catalog::new(&config.read_pipelines()?);
    let recording = with_records(&config, async |records| Ok(records.recording_of(run).await?)).await?;
    ensure!(
        recording.definition != takeover_bundle().id,
        "this is a live chat with staff, which has no pipeline to test"
    );
    let is_calling = recording.runs.iter().any(|run| run.status == RunStatus::Running);
    ensure!(!is_calling, "this run is in the middle of a call; try again when it waits or has ended");
    let name = &recording.root().pipeline;
    let bundle = catalog.get(name).with_context(|| format!("there is no file of the pipeline `{name}`"))?;
    let postgres = Postgres::throwaway().await?;
    let drafted = draft(&recording, bundle, postgres.url()).await;
    postgres.stop().await;
    let (text, failure) = drafted?;
    let file = Path::new(&bundle.root().source.file).strip_prefix(&config.pipelines)?.to_string_lossy().into_owned();
    let (tests, test) = (config.pipelines.join(tests_of(&file)), DraftedTest { file, text, failure });

    print(if json { serde_json::to_string_pretty(&test)? } else { test.text.trim_end().to_owned() })?;
    match &test.failure {
        Some(failure) => eprintln!("\nThis test does not pass with the pipeline as it is now.\n\n{failure}"),
        None => eprintln!(
            "\nThis test passes. Names, e-mail addresses and the platform's ids have been replaced; read the rest."
        ),
    }
    let can_ask = !json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if save || (can_ask && confirm(&format!("Add it to {}?", tests.display()))?) {
        Folder::new(config.pipelines.clone(), config.configured_names()).add_tests(&test.file, &test.text)?;
        eprintln!("Added it to {}.", tests.display());
    }
    Ok(if test.failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The text, and why it fails if it does.
///
/// A run can depend on what a test cannot have, such as the date or its own id, and such a check is given up. If the
/// pipeline has changed since the run, every check stays, because a failure is then the test's very point.
async fn draft(recording: &Recording, bundle: &Bundle, server_url: &str) -> anyhow::Result<(String, Option<String>)> {
    let (workers, mut first) = (Workers::new(std::env::current_exe()?), None);
    for by_trigger in [true, false] {
        let unrecorded =
            "this run's beginning is not in the record: it is older than the records, or was erased or pruned";
        let mut test = recorded_steps::test(recording, bundle, by_trigger).context(unrecorded)?;
        for given_up in 0..=MOST_GIVEN_UP {
            let text = write_test(&test);
            let document = Document::parse(&tests_of(&bundle.root().source.file), &text);
            let suite =
                document.and_then(Suite::of).map_err(|faults| anyhow!("the test cannot be read\n\n{faults}"))?;
            let Err(failed) = play::play(&suite, &suite.file.tests[0], server_url, &workers).await? else {
                let note = (given_up > 0).then(|| {
                    format!(
                        "# This leaves out {} that a test cannot repeat, such as of a date or an id.\n",
                        count(given_up, "check")
                    )
                });
                return Ok((note.unwrap_or_default() + text.as_str(), None));
            };
            let step = failed.step;
            let cause = if recording.definition == bundle.id { UNREPEATABLE } else { "" };
            first.get_or_insert_with(|| (text, Some(format!("{cause}{}", suite.report(0, failed, false)))));
            if recording.definition != bundle.id || !give_up_check(&mut test, step) {
                break;
            }
        }
    }
    first.context("no test was tried")
}

/// Says whether the step had a check to give up.
fn give_up_check(test: &mut Value, step: usize) -> bool {
    let Some(steps) = test["steps"].as_array_mut() else { return false };
    if ["bot", "task"].iter().any(|kind| steps[step].get(kind).is_some()) {
        steps.remove(step);
        return true;
    }
    let calls = steps[step]
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(kind, _)| ["http", "tool", "action"].contains(&kind.as_str()));
    calls.filter_map(|(_, call)| call.as_object_mut()).any(|call| {
        let checks = ["message", "user", "reason", "json", "sent", "arguments", "url"];
        checks.iter().any(|check| call.shift_remove(*check).is_some())
    })
}
