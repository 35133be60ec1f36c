//! `baton run`: one run on a throwaway database, with the user and the approvers played from the command line.

mod player;
mod terminal;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use baton_core::{RunStatus, Settings, check::check_paths, field::Entry, machine::RunView};
use baton_engine::Engine;
use baton_postgres::Postgres;
use baton_text::count;
use serde_json::json;

use self::{player::Player, terminal::Terminal};
use super::{
    arguments::{Global, existing_file},
    output::print,
};
use crate::{config::Needs, simulation::Simulation};

#[derive(clap::Args)]
#[command(after_help = "\
Models, tools and HTTP services are really called; `baton test` plays them instead.

Example: baton run pipelines/refund.yaml --input \"Refund 300\" --decide approve")]
pub struct Args {
    /// The pipeline. Its children are looked for in the same folder
    #[arg(value_parser = existing_file())]
    file: PathBuf,
    /// What the user says: the first starts the run, and each further one answers a question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Vec<String>,
    /// Fills a declared key. A value that is not JSON is read as text
    #[arg(long, value_name = "KEY=JSON", value_parser = setting)]
    set: Vec<(String, Entry)>,
    /// Answers the next task, or the next question that has this option
    #[arg(long, value_name = "OUTCOME")]
    decide: Vec<String>,
    /// Prints {status, path, state, replies, output, error}, and never asks
    #[arg(long)]
    json: bool,
}

fn setting(text: &str) -> Result<(String, Entry), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=JSON, such as amount=40")?;
    Ok((key.to_owned(), baton_text::json::parse(value).map_or_else(|_| Entry::Text(value.to_owned()), Entry::Value)))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let report = check_paths(std::slice::from_ref(&args.file), None);
    if report.diagnostics.has_errors() {
        eprintln!("{}", report.diagnostics);
        return Ok(ExitCode::FAILURE);
    }
    let config = global.config_if_present(Needs::Calls)?.unwrap_or_default();
    let caller = config.caller()?;
    let pipelines: Vec<_> = report.pipelines.into_iter().map(Arc::new).collect();
    let pipeline = pipelines.first().cloned().context("the file holds no pipeline")?;

    let postgres = Postgres::throwaway().await?;
    let engine = Engine::open(postgres.url(), Settings::default()).await?;
    engine.set_knowledge(&config.knowledge, caller.clone());
    let mut player = Player {
        simulation: Simulation::begin(engine.clone(), pipelines, caller).await?,
        terminal: if args.json { Terminal::silent() } else { Terminal::standard() },
        inputs: args.input.into(),
        decisions: args.decide.into(),
        replies: Vec::new(),
    };
    let played = player.play(&pipeline, args.set.into_iter().collect()).await;
    engine.stop().await;
    postgres.stop().await;

    let (RunView { status, path, state, output, error, .. }, advice) = played?;
    if args.json {
        let replies = player.replies;
        print(
            json!({ "status": status, "path": path, "state": state, "replies": replies, "output": output, "error": error }),
        )?;
    } else {
        print(format_args!("\n{status}: {}", path.join(" → ")))?;
    }
    advice.filter(|_| !args.json).iter().for_each(|advice| eprintln!("{advice}"));
    for (option, unused) in [("--decide", player.decisions.len()), ("--input", player.inputs.len())] {
        if unused > 0 {
            eprintln!("warning: nothing asked for the last {}", count(unused, &format!("{option} option")));
        }
    }
    error.iter().for_each(|error| eprintln!("error: {error}"));
    Ok(if status == RunStatus::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
