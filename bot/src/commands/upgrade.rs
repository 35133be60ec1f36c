//! `baton upgrade`

use std::{io::IsTerminal, process::ExitCode};

use baton_core::{RunStatus, ids::RunId, machine::UpgradeOptions};
use baton_engine::runs::{RunGroup, UpgradeReport};
use baton_text::count;

use super::{
    arguments::{Global, expect_pipeline},
    database::with_engine,
    output::{confirm, print},
};
use crate::config::Needs;

/// Of each group.
const RUNS_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// A pipeline's name for all of its runs, or the id of one run
    #[arg(value_name = "PIPELINE|RUN")]
    subject: String,
    /// A node that has been renamed. May be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = rename)]
    rename: Vec<(String, String)>,
    /// Also retry the runs that have failed
    #[arg(long)]
    retry: bool,
    /// Upgrade without asking. Without it and without a terminal, there is only the preview
    #[arg(long)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn rename(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write the node's old name, `=`, and its new name")?;
    Ok((old.trim().to_owned(), new.trim().to_owned()))
}

pub async fn run(Args { subject, rename, retry, yes, json }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    let pipelines = config.read_pipelines()?;
    let options = UpgradeOptions { renames: rename.into_iter().collect(), retry, ..UpgradeOptions::default() };
    with_engine(&config, async |engine| {
        engine.set_pipelines(pipelines).await?;
        let operator = engine.operator();
        let (pipeline, runs) = match subject.parse::<RunId>() {
            Ok(id) => operator.root_of(id).await.map(|it| {
                (
                    it.pipeline.clone(),
                    Vec::from_iter((it.outdated || (retry && it.status == RunStatus::Failed)).then_some(it.id)),
                )
            })?,
            Err(_) => {
                expect_pipeline(&engine.catalog(), &subject)?;
                (subject.clone(), operator.outdated_of(&subject).await?.0)
            }
        };
        let attempt = async |preview| {
            let report =
                operator.upgrade_runs(&pipeline, runs.clone(), UpgradeOptions { preview, ..options.clone() }).await?;
            print(if json { serde_json::to_string_pretty(&report)? } else { describe(&report, runs.len(), preview) })?;
            anyhow::Ok(report)
        };
        let mut report = attempt(!yes).await?;
        if !yes && !json && !report.upgraded.is_empty() {
            if !std::io::stdin().is_terminal() {
                print("\nNothing has changed. Add --yes to upgrade.")?;
            } else if confirm(&format!("\nUpgrade {}?", count(report.upgraded.len(), "run")))? {
                report = attempt(false).await?;
            }
        }
        Ok(if report.refused.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
    .await
}

fn describe(report: &UpgradeReport, outdated: usize, is_preview: bool) -> String {
    if outdated == 0 {
        return "There is nothing to upgrade: no such run is on an older definition.".into();
    }
    let section = |heading: &str, groups: &[RunGroup]| {
        let group = |RunGroup { text, runs }: &RunGroup| {
            let named = Vec::from_iter(runs.iter().take(RUNS_NAMED).map(ToString::to_string)).join(", ");
            format!(
                "\n  {text}\n    {}: {named}{}",
                count(runs.len(), "run"),
                if runs.len() > RUNS_NAMED { ", …" } else { "" }
            )
        };
        if groups.is_empty() {
            String::new()
        } else {
            format!("\n\n{heading}{}", String::from_iter(groups.iter().map(group)))
        }
    };
    let (fit, verb) = (report.upgraded.len(), if is_preview { "can be upgraded" } else { "upgraded" });
    format!(
        "{fit} of {} {verb}.{}{}",
        count(outdated, "outdated run"),
        section("Note:", &report.notes),
        section("Left as they are:", &report.refused)
    )
}
