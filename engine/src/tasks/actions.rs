//! Acting on tasks, from any surface. Whether the actor may is checked in the transaction that does it.

use std::time::Duration;

use baton_core::{
    Refusal, RunStatus,
    chat::Chat,
    ids::{ConversationId, TaskId},
    machine::{ActOnTask, Acted, RunProgress, TakeOver, WithholdTask},
    people::{Actor, Identity},
    task::{Ballot, FetchedRoles, TaskAction},
};
use futures::future::try_join_all;

use crate::{
    error::Result,
    runtime::{Client, Engine, PlatformClient},
};

impl Client {
    pub async fn act(&self, task: TaskId, action: TaskAction) -> Result<Acted> {
        self.act_once(task, action, None).await
    }

    /// As [`Self::act`], for a press or message that may come again under the same id.
    pub async fn act_once(&self, task: TaskId, mut action: TaskAction, once: Option<String>) -> Result<Acted> {
        if let TaskAction::Reply(reply) = &mut action {
            reply.text = self.with_saved_reply(task, std::mem::take(&mut reply.text)).await?;
        }
        let actor = self.engine.with_fresh_platform_roles(self.actor()?.clone()).await;
        let voters = match action {
            TaskAction::Decide(_) => self.engine.voters_platform_roles(task, &actor).await?,
            _ => FetchedRoles::new(),
        };
        self.engine.submit(ActOnTask { task, actor, action, voters, once }).await
    }

    /// Votes, and gives where the task's run stands once it has ended or is waiting, or else after `patience`.
    pub async fn decide_and_wait(&self, task: TaskId, ballot: Ballot, patience: Duration) -> Result<RunProgress> {
        let Acted { task, run } = self.act(task, TaskAction::Decide(ballot)).await?;
        match run.filter(|run| run.status != RunStatus::Running) {
            Some(run) => Ok(run),
            None => self.engine.wait_for_run(task.run_id, patience).await,
        }
    }

    /// Brings a chat to staff, claimed by this person. It is handed back by deciding the task.
    pub async fn take_over(&self, conversation: ConversationId) -> Result<Acted> {
        let actor = self.engine.with_fresh_platform_roles(self.actor()?.clone()).await;
        self.engine.submit(TakeOver { conversation, actor }).await
    }
}

impl PlatformClient {
    /// Keeps the task out of a channel that, by its platform's word, an excluded person can read.
    pub async fn withhold_task(&self, task: TaskId, channel: Chat) -> Result<()> {
        self.engine.submit(WithholdTask { task, channel }).await
    }
}

impl Engine {
    /// A platform does not say when somebody loses a role, so it is asked before their vote is counted with another.
    async fn voters_platform_roles(&self, task: TaskId, actor: &Actor) -> Result<FetchedRoles> {
        let directory = self.directory();
        if directory.all_platform_roles().next().is_none() {
            return Ok(FetchedRoles::new());
        }
        let task = self.task(task).await?;
        let voters = task.check_decider(&directory.principal(actor)).map(|()| task.voters_by_platform_role(&directory));
        let fetch = async |voter: Identity| self.fetch_platform_roles(&voter).await.map(|roles| (voter, roles));
        let fetched = try_join_all(voters.unwrap_or_default().into_iter().map(fetch)).await.map_err(|platform| {
            let question = "whether the earlier voters still hold their role";
            Refusal::Conflict(format!("{} cannot be asked just now {question}. Try again shortly.", platform.title()))
        })?;
        Ok(fetched.into_iter().collect())
    }
}
