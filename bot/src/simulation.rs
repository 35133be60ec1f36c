//! The real engine on a throwaway database, with a stand-in customer and stand-in staff: what `baton run` and
//! `baton test` share.

use std::{sync::Arc, time::Duration};

use baton_calls::Caller;
use baton_core::{
    RunStatus, Settings,
    chat::{Account, Author, Chat, Content, Inbound, Message, Platform, Received, Speaker, UserMessage},
    ids::{RunId, TaskId},
    machine::RunView,
    people::{Actor, Member},
    pipeline::Pipeline,
    task::{Ballot, Task, TaskAction},
};
use baton_engine::{Engine, Result, conversations::OpenQuestion};
use uuid::Uuid;

pub struct Simulation {
    pub engine: Engine,
    pub customer: Speaker,
    /// The last message that [`Self::new_replies`] has given.
    last_seen: i64,
}

impl Simulation {
    /// Starts the engine, which is open but idle.
    pub async fn begin(
        engine: Engine,
        pipelines: impl IntoIterator<Item = impl Into<Arc<Pipeline>>>,
        caller: Arc<dyn Caller>,
    ) -> Result<Self> {
        engine.set_pipelines(pipelines).await?;
        engine.start(caller);
        let chat = Chat { platform: Platform::Web, id: Uuid::new_v4().to_string(), thread: None };
        Ok(Self {
            engine,
            customer: Speaker { chat, user_id: "customer".into(), user_name: "Customer".into() },
            last_seen: 0,
        })
    }

    pub async fn say(&self, text: &str) -> Result<Received> {
        self.send_as(self.customer.clone(), addressed(text)).await
    }

    pub async fn send_as(&self, speaker: Speaker, content: Content) -> Result<Received> {
        self.send_in(&None, speaker, content).await
    }

    pub async fn send_in(&self, language: &Option<String>, speaker: Speaker, content: Content) -> Result<Received> {
        let (id, sent_at) = (Uuid::new_v4().to_string(), self.engine.clock().now());
        let mut inbound = Inbound::new(speaker, id, sent_at, content);
        inbound.chat_info.language.clone_from(language);
        self.engine.receive(inbound).await
    }

    pub async fn question(&self) -> Result<Option<OpenQuestion>> {
        self.engine.open_question(self.customer.conversation()).await
    }

    /// What has been sent since the last call.
    pub async fn new_replies(&mut self) -> Result<Vec<Message>> {
        let mut messages =
            self.engine.messages_after(self.customer.conversation(), self.last_seen, i32::MAX as usize).await?;
        self.last_seen = messages.last().map_or(self.last_seen, |message| message.seq);
        messages.retain(|message| message.author != Author::User);
        Ok(messages)
    }

    /// A member of staff who holds `roles`, besides any given to that name before.
    pub fn staff(&self, name: &str, roles: &[String]) -> Actor {
        let account = Account { platform: Platform::Web, id: name.to_owned() };
        self.grant(&account, roles);
        Actor::account(account, name.to_owned(), Some(Vec::new()))
    }

    pub fn grant(&self, account: &Account, roles: &[String]) {
        let mut settings = Settings::clone(&self.engine.settings());
        for role in roles {
            settings.roles.entry(role.clone()).or_default().members.push(Member::Account(account.clone()));
        }
        self.engine.set_settings(settings);
    }

    /// Has as many of the task's assignees vote as its quorum needs.
    pub async fn decide(&self, task: TaskId, ballot: Ballot) -> Result<Task> {
        let mut task = self.engine.operator().task(task).await?.into_inner();
        // An earlier approver may be excluded from a later task, so each vote is somebody new.
        while task.is_open() {
            let settings = self.engine.settings();
            let number = settings.roles.values().map(|role| role.members.len()).sum::<usize>() + 1;
            let lacking =
                task.tally_by_role(&ballot.outcome).into_iter().find(|(_, has, needs)| *has < *needs as usize);
            let role = lacking.map(|(role, ..)| role.to_owned()).or_else(|| task.roles.first().cloned());
            let approver = self.staff(&format!("Approver {number}"), role.as_slice());
            task = self.engine.client(approver).act(task.id, TaskAction::Decide(ballot.clone())).await?.task;
        }
        Ok(task)
    }

    /// Waits until the run has ended or is waiting, and nothing else is due.
    pub async fn settle(&self, run: RunId) -> Result<RunView> {
        loop {
            self.engine.idle().await?;
            let view = self.engine.operator().run(run).await?.run;
            if view.status != RunStatus::Running {
                return Ok(view);
            }
            self.engine.operator().wait_for_run(run, Duration::from_secs(1)).await?;
        }
    }
}

/// A message as it comes in a private chat.
pub fn addressed(text: &str) -> Content {
    Content::Message(UserMessage { text: text.into(), addressed: true, ..UserMessage::default() })
}
