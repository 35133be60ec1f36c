//! Plays the user and the approvers of one run.

use std::{collections::VecDeque, io};

use baton_core::{
    Refusal, RunStatus,
    field::Entries,
    machine::RunView,
    pipeline::Pipeline,
    task::{Ballot, Task},
};
use baton_engine::{Error, conversations::OpenQuestion, runs::StartRun};

use super::terminal::Terminal;
use crate::{commands::arguments::WrongCall, simulation::Simulation};

pub struct Player {
    pub simulation: Simulation,
    pub terminal: Terminal,
    pub inputs: VecDeque<String>,
    pub decisions: VecDeque<String>,
    pub replies: Vec<String>,
}

impl Player {
    /// Goes on until the run ends, or waits for something that was not supplied; then it also says how to supply that.
    pub async fn play(
        &mut self,
        pipeline: &Pipeline,
        state: Entries,
    ) -> anyhow::Result<(RunView, Option<&'static str>)> {
        let state = self.with_required_inputs(pipeline, state)?;
        let wakes_on_messages = pipeline.header.triggers.iter().any(|trigger| trigger.kind() == "message");
        let input = if wakes_on_messages { self.next_input()? } else { self.inputs.pop_front() };
        let (pipeline, speaker) = (pipeline.name.clone(), Some(self.simulation.customer.clone()));
        let request = StartRun { pipeline, input, state, speaker, ..StartRun::default() };
        let id = self.simulation.engine.operator().start_run(request).await.map_err(blame_the_call)?.run.id;
        loop {
            let run = self.simulation.settle(id).await?;
            for reply in self.simulation.new_replies().await? {
                self.terminal.show(&reply.text)?;
                self.replies.push(reply.text);
            }
            if run.status != RunStatus::Waiting {
                return Ok((run, None));
            }
            let (moved, advice) = match (self.simulation.question().await?, run.task_id) {
                (Some(question), _) => {
                    (self.answer(question).await?, "To go further, answer with another --input TEXT.")
                }
                (None, Some(task)) => (
                    self.decide(self.simulation.engine.operator().task(task).await?.into_inner()).await?,
                    "To go further, decide the task with --decide OUTCOME.",
                ),
                // Its wait may be one that reads messages.
                (None, None) => {
                    let input = self.inputs.pop_front();
                    (
                        self.say(input).await?,
                        "It waits for a time, an event or a condition, which `baton test` can play.",
                    )
                }
            };
            if !moved {
                return Ok((run, Some(advice)));
            }
        }
    }

    /// Asks for the inputs that the run would not start without.
    fn with_required_inputs(&mut self, pipeline: &Pipeline, mut state: Entries) -> anyhow::Result<Entries> {
        for field in pipeline.missing_inputs(&Default::default(), "api") {
            if !state.contains_key(&field.name) {
                let missing = || WrongCall(format!("`{0}` is required; pass --set {0}=VALUE", field.name));
                let typed = self.terminal.ask_for(&field, false)?.ok_or_else(missing)?;
                state.insert(field.name, typed);
            }
        }
        Ok(state)
    }

    async fn answer(&mut self, question: OpenQuestion) -> anyhow::Result<bool> {
        if !question.options.is_empty() {
            self.terminal.show(&format!("[{}]", question.options.join("] [")))?;
        }
        let answer = match self.decisions.pop_front_if(|outcome| question.options.contains(outcome)) {
            Some(option) => Some(option),
            None => self.next_input()?,
        };
        self.say(answer).await
    }

    /// Whether there was anything to say.
    async fn say(&self, text: Option<String>) -> anyhow::Result<bool> {
        let Some(text) = text else { return Ok(false) };
        self.simulation.say(&text).await?;
        Ok(true)
    }

    async fn decide(&mut self, task: Task) -> anyhow::Result<bool> {
        self.terminal.show(&format!("Task for {}: {}", task.roles.join(", "), task.title))?;
        if let Some(outcome) = self.decisions.pop_front() {
            self.terminal.show(&format!("[{outcome}]"))?;
            self.simulation.decide(task.id, Ballot::of(outcome)).await.map_err(blame_the_call)?;
            return Ok(true);
        }
        if task.instructions != task.title {
            self.terminal.show(&task.instructions)?;
        }
        while let Some(ballot) = self.ask_for_ballot(&task)? {
            match self.simulation.decide(task.id, ballot).await {
                Ok(_) | Err(Error::Refused(Refusal::Closed(_))) => return Ok(true),
                Err(Error::Refused(refusal)) => eprintln!("{refusal}"),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    fn ask_for_ballot(&mut self, task: &Task) -> io::Result<Option<Ballot>> {
        let mut fields = Entries::new();
        for field in &task.form {
            fields.extend(self.terminal.ask_for(field, true)?.map(|entry| (field.name.clone(), entry)));
        }
        // A slip here must not cost what was typed above.
        while let Some(outcome) = self.terminal.ask(&task.outcomes.join(" / "))? {
            if task.outcomes.contains(&outcome) {
                for field in task.own_form(&outcome) {
                    fields.extend(self.terminal.ask_for(field, true)?.map(|entry| (field.name.clone(), entry)));
                }
                return Ok(Some(Ballot { fields, ..Ballot::of(outcome) }));
            }
        }
        Ok(None)
    }

    fn next_input(&mut self) -> io::Result<Option<String>> {
        match self.inputs.pop_front() {
            Some(input) => Ok(Some(input)),
            None => self.terminal.ask("You"),
        }
    }
}

/// What the engine refuses here came from the command line.
fn blame_the_call(error: Error) -> anyhow::Error {
    match error {
        Error::Refused(refusal) => WrongCall(refusal.to_string()).into(),
        other => other.into(),
    }
}
