//! Plays one test on an engine and a database of its own, by a clock that moves only when told to.

use std::{sync::Arc, time::Duration};

use baton_calls::Workers;
use baton_core::{
    Settings,
    chat::{self, Attachment, Chat, Content, Platform, Speaker, TargetMessage, UserCommand},
    field::{Entries, Entry},
    pipeline::{ButtonTrigger, Trigger},
    task::{Ballot, TaskAction},
};
use baton_engine::{Engine, Error, conversations::Feedback, runs::StartRun, webhooks::Webhook};
use baton_text::yaml;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{
    Suite, checks,
    compare::{Comparison, Mismatch},
    file::{Command, Decision, Event, Join, Press, StaffReply, Test, TestStep, UserMessage, Wait},
    script::Script,
};
use crate::simulation::Simulation;

/// Monday 5 January 2026, 00:00 UTC.
const BEGINNING: DateTime<Utc> = DateTime::from_timestamp_secs(1_767_571_200).expect("a valid time");

/// Between two actions, so that what they cause has an order.
const TICK: Duration = Duration::from_micros(1);

/// Real time. Only a pipeline that goes round for ever comes near it.
const PATIENCE: Duration = Duration::from_secs(60);

const WEBHOOK_SECRET: &str = "test";

pub struct Failed {
    pub step: usize,
    pub mismatch: Mismatch,
}

struct Play<'a> {
    suite: &'a Suite,
    people: IndexMap<String, Vec<String>>,
    simulation: Simulation,
    script: Arc<Script>,
    /// The first message that no `bot` step has passed yet.
    unread: usize,
}

pub async fn play(
    suite: &Suite,
    test: &Test,
    server_url: &str,
    workers: &Workers,
) -> anyhow::Result<Result<(), Failed>> {
    let database = Engine::create_sibling_database(server_url).await?;
    let engine = Engine::open(&database, settings(suite)).await?;
    engine.clock().stop_at(BEGINNING);
    let script = Arc::new(Script::new(workers.clone(), suite.file.secrets.clone()));
    engine.set_knowledge(&suite.bases, script.clone());
    let simulation = Simulation::begin(engine, suite.pipelines.iter().cloned(), script.clone()).await?;
    let people = suite.file.people.clone().into_iter().chain(test.people.clone()).collect();
    let mut play = Play { suite, people, simulation, script, unread: 0 };
    let result = match play.steps(&test.steps).await {
        Ok(()) => Ok(()),
        Err(Failed { step, mismatch }) => Err(Failed { step, mismatch: play.with_whereabouts(mismatch).await? }),
    };
    play.simulation.engine.stop().await;
    // Each takes about 8 MB of the temporary folder, which is often memory. One that stays goes with the server.
    let _ = Engine::drop_sibling_database(server_url, &database).await;
    Ok(result)
}

fn settings(suite: &Suite) -> Settings {
    let triggers = suite.pipelines.iter().flat_map(|pipeline| &pipeline.header.triggers);
    let secrets = triggers.filter_map(|trigger| match trigger {
        Trigger::Webhook(webhook) => Some((webhook.secret.clone(), WEBHOOK_SECRET.to_owned())),
        _ => None,
    });
    Settings {
        secrets: secrets.collect(),
        support_role: suite.file.support_role.clone(),
        roles: suite.file.roles.clone(),
        ..Settings::default()
    }
}

fn entries(values: &Map<String, Value>) -> Entries {
    values.iter().map(|(name, value)| (name.clone(), Entry::Value(value.clone()))).collect()
}

/// Discord and Telegram know people by number. A name that is one stays as it is.
pub fn numeric_id(name: &str) -> String {
    let derived = || Uuid::new_v5(&Uuid::nil(), name.as_bytes()).as_u64_pair().0 >> 24;
    name.parse().unwrap_or_else(|_| derived()).to_string()
}

impl Play<'_> {
    async fn steps(&mut self, steps: &[TestStep]) -> Result<(), Failed> {
        for (index, step) in steps.iter().enumerate() {
            // An action's calls leave at once, so their answers must be ready before it.
            if step.is_action() {
                let following = steps.iter().enumerate().skip(index + 1).take_while(|(_, step)| !step.is_action());
                following.for_each(|(index, step)| self.script.queue(index, step));
            }
            let restless = |_| Err(Mismatch::new("the pipeline does not come to rest after this"));
            let verdict = tokio::time::timeout(PATIENCE, self.step(index, step)).await.unwrap_or_else(restless);
            if let Some((step, mismatch)) = self.script.take_fault() {
                return Err(Failed { step: step.unwrap_or(index), mismatch });
            }
            verdict.map_err(|mismatch| Failed { step: index, mismatch })?;
        }
        let ending = async { checks::ending(steps, &self.simulation.engine.snapshot().await?) };
        ending.await.map_err(|mismatch| Failed { step: steps.len() - 1, mismatch })
    }

    async fn step(&mut self, index: usize, step: &TestStep) -> Comparison {
        let engine = &self.simulation.engine;
        let latest_run = async || checks::latest_run(&engine.snapshot().await?).map(|run| run.id);
        if step.is_action() {
            engine.clock().advance(TICK);
        }
        match step {
            TestStep::Model(_) | TestStep::Tool(_) | TestStep::Http(_) | TestStep::Call(_) => {
                return self.script.was_used(index);
            }
            TestStep::Bot(message) => return checks::bot(message, &engine.snapshot().await?.sent, &mut self.unread),
            TestStep::Task(task) => return checks::task(task, &engine.snapshot().await?.open_tasks),
            TestStep::Expect(outcome) => return checks::outcome(outcome, &engine.snapshot().await?),

            TestStep::User(message) => self.write(message).await?,
            TestStep::Command(given) => self.command(given).await?,
            TestStep::Join(join) => self.join(join).await?,
            TestStep::Press(press) => self.press(press).await?,
            TestStep::Rate(feedback) => {
                let speaker = self.speaker(None, None);
                let seq = engine.awaiting_rating(speaker.conversation()).await?;
                let seq = seq.ok_or_else(|| Mismatch::new("no message waits for a rating"))?;
                self.simulation.send_as(speaker, Content::Rating { seq, is_good: *feedback == Feedback::Good }).await?;
            }
            TestStep::Reply(reply) => self.reply(reply).await?,
            TestStep::Start(start) => {
                let (pipeline, speaker) = (self.suite.pipelines[0].name.clone(), Some(self.speaker(None, None)));
                let (input, state) = (start.input.clone(), entries(&start.state));
                engine
                    .operator()
                    .start_run(StartRun { pipeline, input, state, speaker, ..StartRun::default() })
                    .await?;
            }
            TestStep::Decide(decision) => self.decide(decision).await?,
            TestStep::Event(Event { name, payload }) => {
                _ = engine.operator().emit_event(name, payload.clone(), None).await?
            }
            TestStep::Webhook(Event { name, payload }) => {
                let body = Value::from(payload.clone()).to_string().into_bytes();
                let headers = Webhook::sign(WEBHOOK_SECRET, &body);
                engine.authenticator().receive_webhook(Webhook { name, headers: &headers, body: &body }).await?;
            }
            TestStep::Patch(patch) => _ = engine.operator().patch_run(latest_run().await?, patch.clone()).await?,
            TestStep::Cancel => _ = engine.operator().cancel_run(latest_run().await?).await?.run,
            TestStep::Retry => _ = engine.operator().retry_run(latest_run().await?, None).await?.run,
            TestStep::Wait(Wait::For(duration)) => return self.run_until(engine.clock().now() + *duration).await,
            TestStep::Wait(Wait::Schedule) => {
                let slot = engine.next_slot().await?.ok_or_else(|| Mismatch::new("the pipeline has no schedule"))?;
                return self.run_until(slot).await;
            }
        }
        self.run_until(engine.clock().now()).await
    }

    /// Stops the clock at each moment when something is due, so that timers fire in their order.
    /// It runs on past `end` through the pauses between a call's tries.
    async fn run_until(&self, end: DateTime<Utc>) -> Comparison {
        let (engine, clock) = (&self.simulation.engine, self.simulation.engine.clock());
        let move_to = |time: DateTime<Utc>| clock.advance((time - clock.now()).to_std().unwrap_or_default());
        loop {
            let slot = engine.next_slot().await?;
            let next = engine.idle().await?.into_iter().chain(slot).min();
            match next {
                // The schedule has yet to start its run.
                Some(next) if next <= clock.now() => tokio::time::sleep(Duration::from_millis(1)).await,
                Some(next) if next <= end || engine.has_calls().await? => move_to(next),
                _ => {
                    move_to(end);
                    return Ok(());
                }
            }
        }
    }

    fn speaker(&self, person: Option<&str>, chat: Option<&Chat>) -> Speaker {
        let customer = &self.simulation.customer;
        let (name, chat) = (person.unwrap_or(&customer.user_id), chat.unwrap_or(&customer.chat).clone());
        let user_id = if chat.platform == Platform::Web { name.to_owned() } else { numeric_id(name) };
        let speaker = Speaker { chat, user_id, user_name: person.unwrap_or(&customer.user_name).to_owned() };
        let roles = self.people.get(name);
        self.simulation.grant(&speaker.account(), roles.map_or(&[], Vec::as_slice));
        speaker
    }

    async fn write(&self, UserMessage { text, person, chat, language, files }: &UserMessage) -> Comparison {
        let slashed = text.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
        if let Some(trigger) = self.suite.commands().find(|trigger| Some(trigger.name.as_str()) == slashed) {
            let (name, fields) = (&trigger.name, Vec::from_iter(trigger.form.iter().map(|it| format!("{it}: …"))));
            let fields =
                if fields.is_empty() { String::new() } else { format!(", fields: {{ {} }}", fields.join(", ")) };
            let mismatch = Mismatch::new(format!("`/{name}` is a command, which has a step of its own"));
            return Err(mismatch.with("write", format!("- command: {{ name: {name}{fields} }}")));
        }
        let command = |command| Content::Command { command, private: false };
        let content = match text.as_str() {
            "/status" => command(UserCommand::Status),
            "/cancel" => command(UserCommand::Cancel),
            "/close" => command(UserCommand::Close),
            "/new" => command(UserCommand::New),
            "/human" => command(UserCommand::Human),
            text => {
                let file = |file: &super::file::File| Attachment {
                    name: file.name.clone(),
                    media_type: "text/plain".into(),
                    size: file.text.len() as u64,
                    text: Some(file.text.clone()),
                    ..Attachment::default()
                };
                Content::Message(chat::UserMessage {
                    text: text.into(),
                    addressed: true,
                    attachments: files.iter().map(file).collect(),
                    ..Default::default()
                })
            }
        };
        self.simulation.send_in(language, self.speaker(person.as_deref(), chat.as_ref()), content).await?;
        Ok(())
    }

    async fn command(&self, Command { name, target, fields, person, language }: &Command) -> Comparison {
        let names = || self.suite.commands().map(|trigger| trigger.name.as_str());
        if !names().any(|known| known == name) {
            let usual = || "`/status`, `/cancel`, `/close`, `/new` and `/human` go in a `user` step".to_owned();
            let help = yaml::did_you_mean(name, names()).unwrap_or_else(usual);
            return Err(Mismatch::new(format!("the pipeline has no command `{name}`")).with("help", help));
        }
        let target = target.as_ref().map(|target| {
            let Speaker { chat, user_id, user_name } = self.speaker(Some(&target.by), None);
            let (message_id, text) = (numeric_id(&target.text), target.text.clone());
            Box::new(TargetMessage {
                user_id: Some(user_id),
                user_name,
                chat_id: chat.id,
                message_id,
                text,
                ..TargetMessage::default()
            })
        });
        let command = UserCommand::Pipeline { name: name.clone(), entries: entries(fields), target };
        let speaker = self.speaker(person.as_deref(), None);
        self.simulation.send_in(language, speaker, Content::Command { command, private: false }).await?;
        Ok(())
    }

    async fn press(&self, Press { label, fields, person, language }: &Press) -> Comparison {
        let catalog = self.simulation.engine.catalog();
        let Some((number, _)) = catalog.buttons().find(|(_, button)| button.label == *label) else {
            let help = yaml::did_you_mean(label, catalog.buttons().map(|(_, button)| &*button.label));
            let mismatch = Mismatch::new(format!("the pipeline has no button `{label}`"));
            return Err(
                mismatch.with("help", help.unwrap_or_else(|| "a question's option goes in a `user` step".into()))
            );
        };
        let command = UserCommand::Pipeline { name: ButtonTrigger::id(number), entries: entries(fields), target: None };
        self.simulation
            .send_in(language, self.speaker(person.as_deref(), None), Content::Command { command, private: false })
            .await?;
        Ok(())
    }

    async fn join(&self, Join { chat, person, language }: &Join) -> Comparison {
        let catalog = self.simulation.engine.catalog();
        let mut listening =
            catalog.triggers().filter(|(_, trigger)| trigger.join().is_some_and(|it| it.chats.contains(chat)));
        let name = listening.find_map(|(bundle, trigger)| trigger.id(&bundle.root().name));
        let name =
            name.ok_or_else(|| Mismatch::new(format!("no `member_joined` or `join_request` trigger lists {chat}")))?;
        let command = UserCommand::Pipeline { name: name.into(), entries: Entries::new(), target: None };
        self.simulation
            .send_in(language, self.speaker(person.as_deref(), Some(chat)), Content::Command { command, private: true })
            .await?;
        Ok(())
    }

    async fn reply(&self, StaffReply { text, by }: &StaffReply) -> Comparison {
        let engine = &self.simulation.engine;
        let task = engine.snapshot().await?.open_tasks.pop().ok_or_else(|| Mismatch::new("no task is open"))?;
        let name = by.as_deref().unwrap_or("Staff");
        let staff = self.simulation.staff(name, self.people.get(name).unwrap_or(&task.roles));
        Ok(engine.client(staff).act(task.id, TaskAction::Reply(text.as_str().into())).await.map(drop)?)
    }

    async fn decide(&self, decision: &Decision) -> Comparison {
        let (engine, Decision { outcome, by, node, fields, comment, refused }) = (&self.simulation.engine, decision);
        let open = engine.snapshot().await?.open_tasks;
        let task = open.iter().find(|task| node.as_ref().is_none_or(|node| *node == task.node));
        let task = task.ok_or_else(|| Mismatch::new("there is no such open task"))?.id;
        let ballot = Ballot { fields: entries(fields), comment: comment.clone(), ..Ballot::of(outcome) };
        let result = match by {
            None => self.simulation.decide(task, ballot).await.map(drop),
            Some(name) => {
                // A misspelt name would be refused too, and pass for the refusal that the test is about.
                let stranger = || {
                    Mismatch::new(format!(
                        "`{name}` is not listed under `people`; add `people: {{ {name}: [ROLE] }}` to this file"
                    ))
                };
                let person = self.simulation.staff(name, self.people.get(name).ok_or_else(stranger)?);
                engine.client(person).act(task, TaskAction::Decide(ballot)).await.map(drop)
            }
        };
        match (result, refused) {
            (Ok(()), true) => Err(Mismatch::new("the decision was accepted")),
            (Err(Error::Refused(refusal)), false) => {
                Err(Mismatch::new("the decision was refused").with("reason", refusal))
            }
            (Err(Error::Refused(_)), true) => Ok(()),
            (result, _) => Ok(result?),
        }
    }

    async fn with_whereabouts(&self, mut mismatch: Mismatch) -> baton_engine::Result<Mismatch> {
        let engine = &self.simulation.engine;
        let mut snapshot = engine.snapshot().await?;
        let Some(run) = snapshot.runs.pop() else {
            // What the user was told is usually the reason.
            let told = snapshot.sent.pop().filter(|_| mismatch.details.is_empty()).map(|message| message.text);
            mismatch.details.extend(told.map(|text| ("bot said", text)));
            return Ok(mismatch.with("path", "no run has started"));
        };
        mismatch = mismatch.with("path", format!("{} ({})", run.path.join(" → "), run.status));
        // An error that a route took care of often explains an unexpected path.
        let mut errors = engine
            .operator()
            .steps(run.id)
            .await?
            .into_iter()
            .filter_map(|traced| Some(format!("node `{}`: {}", traced.step.node, traced.step.error?)));
        Ok(run.error.or(errors.next_back()).into_iter().fold(mismatch, |mismatch, error| mismatch.with("error", error)))
    }
}
