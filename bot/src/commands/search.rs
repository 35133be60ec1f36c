//! `baton search`

use std::process::ExitCode;

use baton_core::call::Search;

use super::{
    arguments::{Global, WrongCall},
    database::with_engine,
    output::print,
};
use crate::config::Needs;

#[derive(clap::Args)]
pub struct Args {
    /// A name under `knowledge` in the configuration
    base: String,
    #[arg(required = true)]
    question: Vec<String>,
    /// The most passages to show
    #[arg(long, value_name = "N", default_value_t = Search::USUAL_LIMIT)]
    limit: usize,
    /// Print the passages as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { base, question, limit, json }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Knowledge)?;
    let Some(settings) = config.knowledge.get(&base) else {
        let known = baton_text::yaml::did_you_mean(&base, config.knowledge.keys().map(String::as_str));
        let advice = known.unwrap_or("add it under `knowledge` in the configuration".into());
        return Err(WrongCall(format!("there is no knowledge base `{base}`; {advice}")).into());
    };
    let caller = config.caller()?;
    let passages = with_engine(&config, async |engine| {
        engine.set_knowledge(&[(base.clone(), settings.clone())].into(), caller);
        engine.wait_for_vectors(&base).await?;
        engine.knowledge_problems().iter().for_each(|it| eprintln!("warning: {}: {}", it.source, it.cause));
        Ok(engine.operator().search_knowledge(Some(&base), &question.join(" "), limit).await?)
    });
    let passages = passages.await?;
    if json {
        print(serde_json::to_string_pretty(&passages)?)?;
    } else if passages.is_empty() {
        print("Nothing was found.")?;
    }
    for (number, it) in (1..).zip(passages).filter(|_| !json) {
        let (place, text) = (it.url.unwrap_or(it.source), it.text.replace('\n', "\n   "));
        print(format_args!("{number}. {} ({:.2})\n   {place}\n   {text}\n", it.title, it.score))?;
    }
    Ok(ExitCode::SUCCESS)
}
