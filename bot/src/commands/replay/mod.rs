//! `baton replay`

mod terminal;

use std::{path::PathBuf, process::ExitCode, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Context, ensure};
use baton_calls::Caller;
use baton_core::{
    ids::RunId,
    pipeline::{Catalog, FixedDuration},
};
use baton_engine::{
    Engine,
    conversations::Feedback,
    replay::{Player, Records, Report, Selection},
};
use baton_expr::Template;
use baton_postgres::Postgres;
use baton_text::count;
use futures::StreamExt;

use self::terminal::Progress;
use super::{
    arguments::{Global, WrongCall, expect_pipeline},
    database::with_records,
    output::print,
};
use crate::config::{Config, Needs};

/// So many conversations are in memory at once.
const PAGE: usize = 100;
/// Few enough for a provider's rate limit, which the live bot shares.
const RUNS_AT_ONCE: usize = 4;
/// About what one verdict takes.
const TOKENS_TO_JUDGE: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// How far back to go
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = duration)]
    since: Duration,
    /// Only the runs of this pipeline
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// Only the conversations in which the user rated a message so: good or bad
    #[arg(long, value_name = "RATING")]
    feedback: Option<Feedback>,
    /// Only the latest N conversations
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    /// Take models' answers and searches from the record too
    #[arg(long)]
    offline: bool,
    /// Have the default model say of each change whether it is better or worse by this rule
    #[arg(long, value_name = "RULE")]
    judge: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn duration(text: &str) -> Result<Duration, String> {
    FixedDuration::try_from(Template::new(text)).map(|duration| duration.0).map_err(|fault| fault.to_string())
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(match (args.offline, &args.judge) {
        (true, None) => Needs::Database,
        (true, Some(_)) => Needs::Knowledge,
        (false, _) => Needs::Replay,
    })?;
    let catalog = Catalog::new(&config.read_pipelines()?);
    args.pipeline.iter().try_for_each(|name| expect_pipeline(&catalog, name))?;
    // Before any token is spent.
    let page = args
        .html
        .as_ref()
        .map(|file| std::fs::File::create(file).with_context(|| format!("cannot write {}", file.display())));
    let page = page.transpose()?;
    let report = with_records(&config, async |records| replay(&args, &config, catalog, records).await).await?;
    if let Some(mut file) = page {
        std::io::Write::write_all(&mut file, baton_inbox_web::replay_page(&report)?.as_bytes())?;
    }
    print(if args.json { serde_json::to_string_pretty(&report)? } else { terminal::describe(&report) })?;
    // A check that has compared nothing must not pass for one that has.
    ensure!(report.runs > 0, WrongCall("no recorded run fits; widen --since, or leave out a filter".into()));
    Ok(if report.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn replay(args: &Args, config: &Config, catalog: Catalog, records: &Records) -> anyhow::Result<Report> {
    let caller = config.caller()?;
    ensure!(
        args.judge.is_none() || caller.has_model(),
        WrongCall("--judge needs a default provider with a `model`".into())
    );
    let since = chrono::Utc::now() - args.since;
    let selection = Selection {
        since,
        pipeline: args.pipeline.clone(),
        feedback: args.feedback,
        limit: args.limit.map(usize::from),
    };
    let conversations = records.select(&selection).await?;
    let runs = conversations.concat();
    eprintln!(
        "Replaying {} in {}. {}",
        count(runs.len(), "run"),
        count(conversations.len(), "conversation"),
        cost(args, records, &runs).await?
    );

    let searches = !args.offline && !config.knowledge.is_empty() && !runs.is_empty();
    let postgres = if searches { Some(Postgres::throwaway().await?) } else { None };
    let mut knowledge = None;
    if let Some(postgres) = &postgres {
        let engine = knowledge.insert(Engine::open(postgres.url(), config.settings()).await?);
        records.copy_knowledge(engine).await?;
        engine.set_knowledge(&config.knowledge, caller.clone());
        for base in config.knowledge.keys() {
            engine.wait_for_vectors(base).await?;
        }
    }
    let player = Player {
        records: records.clone(),
        catalog,
        settings: config.settings(),
        directory: records.directory(config.roles.clone()).await?,
        caller,
        knowledge,
        is_offline: args.offline,
        rule: args.judge.clone(),
        tokens: 0.into(),
    };
    let mut report = Report {
        conversations: conversations.len(),
        offline: args.offline,
        rule: args.judge.clone(),
        ..Report::default()
    };
    let mut progress = Progress::new(runs.len());
    for page in conversations.chunks(PAGE) {
        let recordings = records.recordings(&page.concat()).await?;
        let mut results = futures::stream::iter(&recordings).map(|it| player.play(it)).buffered(RUNS_AT_ONCE);
        while let Some(played) = results.next().await {
            report.add(played);
            progress.show(&report);
        }
    }
    report.tokens = player.tokens.load(Relaxed);
    if let Some((engine, postgres)) = player.knowledge.zip(postgres) {
        engine.stop().await;
        postgres.stop().await;
    }
    Ok(report)
}

async fn cost(args: &Args, records: &Records, runs: &[RunId]) -> anyhow::Result<String> {
    let models = match args.offline {
        true => "Models' answers come from the record, and use no tokens.".into(),
        false => {
            let usage = records.usage(runs).await?;
            format!(
                "Models are live, and will use about {} tokens, as they did then.",
                usage.input_tokens + usage.output_tokens
            )
        }
    };
    let judging =
        args.judge.as_ref().map(|_| format!(" Judging uses up to about {} more.", runs.len() * TOKENS_TO_JUDGE));
    Ok(models + judging.as_deref().unwrap_or_default())
}
