//! `baton run`: one run on a throwaway database, with the user and the approvers played from the command line.

use std::{collections::VecDeque, io::IsTerminal, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, bail};
use baton_engine::{
    Error, OpenQuestion, Refusal, RunStatus, RunView, Settings, StartRun,
    calls::LiveCaller,
    check::check_paths,
    javascript::Workers,
    pipeline::{Entries, Entry, Pipeline, Trigger},
    postgres::Postgres,
    task::{Ballot, Task},
};
use serde_json::json;

use super::{Global, WrongCall, print};
use crate::rehearsal::Rehearsal;

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline. Its children are looked for in the same folder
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
    Ok((key.to_owned(), serde_json::from_str(value).map_or_else(|_| Entry::Text(value.to_owned()), Entry::Value)))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    if args.file.is_dir() {
        bail!(WrongCall(format!("{} is a folder; name one pipeline in it", args.file.display())));
    }
    let report = check_paths(std::slice::from_ref(&args.file), None);
    if report.diagnostics.has_errors() {
        eprintln!("{}", report.diagnostics);
        return Ok(ExitCode::FAILURE);
    }
    let config = global.config_if_present()?.unwrap_or_default();
    let caller = Arc::new(LiveCaller::new(config.calls(), Workers::new(std::env::current_exe()?)));
    let pipelines: Vec<_> = report.pipelines.into_iter().map(Arc::new).collect();
    let pipeline = pipelines.first().cloned().context("the file holds no pipeline")?;

    let postgres = Postgres::throwaway().await?;
    let settings = Settings::default();
    let rehearsal = Rehearsal::begin(postgres.url(), settings, pipelines, caller).await?;
    let mut player = Player {
        rehearsal,
        inputs: args.input.iter().cloned().collect(),
        decisions: args.decide.iter().cloned().collect(),
        asks: !args.json && std::io::stdin().is_terminal(),
        prints: !args.json,
        replies: Vec::new(),
    };
    let played = player.play(&pipeline, args.set).await;
    player.rehearsal.engine.stop().await;
    postgres.stop().await;

    let RunView { status, path, state, output, error, .. } = played?;
    if args.json {
        let replies = player.replies;
        print(
            json!({ "status": status, "path": path, "state": state, "replies": replies, "output": output, "error": error }),
        )?;
    } else {
        print(format_args!("\n{status}: {}", path.join(" → ")))?;
    }
    if status == RunStatus::Waiting && !args.json {
        eprintln!("To go further, answer a task with --decide OUTCOME, or a question with another --input TEXT.");
    }
    error.iter().for_each(|error| eprintln!("error: {error}"));
    Ok(if status == RunStatus::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

struct Player {
    rehearsal: Rehearsal,
    inputs: VecDeque<String>,
    decisions: VecDeque<String>,
    /// Whether somebody at a terminal supplies what the options do not.
    asks: bool,
    prints: bool,
    replies: Vec<String>,
}

impl Player {
    /// Goes on until the run ends, or waits for something that was not supplied.
    async fn play(&mut self, pipeline: &Pipeline, state: Vec<(String, Entry)>) -> anyhow::Result<RunView> {
        let state = self.with_required_inputs(pipeline, state.into_iter().collect()).await?;
        let hears_messages = pipeline.header.triggers.iter().any(|trigger| trigger.kind() == "message");
        let input = if hears_messages { self.next_input().await? } else { self.inputs.pop_front() };
        let (pipeline, speaker) = (pipeline.name.clone(), Some(self.rehearsal.customer.clone()));
        let request = StartRun { pipeline, input, state, speaker, ..StartRun::default() };
        let id = self.rehearsal.engine.start_run(request).await.map_err(blame_the_call)?.id;
        loop {
            let run = self.rehearsal.settle(id).await?;
            for reply in self.rehearsal.new_replies().await? {
                self.show(&reply.text)?;
                self.replies.push(reply.text);
            }
            let moved = match (self.rehearsal.question().await?, run.task_id) {
                _ if run.status != RunStatus::Waiting => false,
                (Some(question), _) => self.answer(question).await?,
                (None, Some(task)) => self.decide(self.rehearsal.engine.task(task).await?).await?,
                // Its wait may be one that reads messages.
                (None, None) => match self.inputs.pop_front() {
                    Some(text) => self.rehearsal.say(&text).await.map(|_| true)?,
                    None => false,
                },
            };
            if !moved {
                return Ok(run);
            }
        }
    }

    /// Adds what a slash command would not have started without.
    async fn with_required_inputs(&self, pipeline: &Pipeline, mut state: Entries) -> anyhow::Result<Entries> {
        let header = &pipeline.header;
        let [Trigger::Command(command)] = &header.triggers[..] else { return Ok(state) };
        for (name, input) in command.form.iter().filter_map(|name| header.inputs.get_key_value(name)) {
            if input.required && input.key.default.is_none() && !state.contains_key(name) {
                let typed = self.ask(input.label.clone().unwrap_or_else(|| name.clone())).await?;
                let typed = typed.ok_or_else(|| WrongCall(format!("`{name}` is required; pass --set {name}=VALUE")))?;
                state.insert(name.clone(), Entry::Text(typed));
            }
        }
        Ok(state)
    }

    async fn answer(&mut self, question: OpenQuestion) -> anyhow::Result<bool> {
        if !question.options.is_empty() {
            self.show(&format!("[{}]", question.options.join("] [")))?;
        }
        let answer = match self.decisions.pop_front_if(|outcome| question.options.contains(outcome)) {
            Some(option) => Some(option),
            None => self.next_input().await?,
        };
        let Some(answer) = answer else { return Ok(false) };
        self.rehearsal.say(&answer).await?;
        Ok(true)
    }

    async fn decide(&mut self, task: Task) -> anyhow::Result<bool> {
        self.show(&format!("Task for {}: {}", task.roles.join(", "), task.title))?;
        if let Some(outcome) = self.decisions.pop_front() {
            self.show(&format!("[{outcome}]"))?;
            self.rehearsal.decide(task.id, Ballot::of(outcome)).await.map_err(blame_the_call)?;
            return Ok(true);
        }
        if task.instructions != task.title {
            self.show(&task.instructions)?;
        }
        loop {
            let mut ballot = Ballot::default();
            for field in &task.form {
                let typed =
                    self.ask(format!("{} [{}]", field.label, field.text())).await?.filter(|text| !text.is_empty());
                ballot.fields.extend(typed.map(|text| (field.name.clone(), Entry::Text(text))));
            }
            let Some(outcome) = self.ask(task.outcomes.join(" / ")).await? else { return Ok(false) };
            match self.rehearsal.decide(task.id, Ballot { outcome, ..ballot }).await {
                Ok(_) | Err(Error::Refused(Refusal::Closed(_))) => return Ok(true),
                Err(Error::Refused(refusal)) => eprintln!("{refusal}"),
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn next_input(&mut self) -> anyhow::Result<Option<String>> {
        match self.inputs.pop_front() {
            Some(input) => Ok(Some(input)),
            None => self.ask("You".into()).await,
        }
    }

    /// A line from the terminal, if there is one and it has not been closed.
    async fn ask(&self, prompt: String) -> anyhow::Result<Option<String>> {
        if !self.asks {
            return Ok(None);
        }
        eprint!("{prompt}> ");
        let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??;
        Ok(line.map(|line| line.trim().to_owned()))
    }

    fn show(&self, text: &str) -> std::io::Result<()> {
        if self.prints && !text.is_empty() { print(text) } else { Ok(()) }
    }
}

/// What the engine refuses here came from the command line.
fn blame_the_call(error: Error) -> anyhow::Error {
    match error {
        Error::Refused(refusal) => WrongCall(refusal.to_string()).into(),
        other => other.into(),
    }
}
