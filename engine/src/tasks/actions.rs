//! Acting on tasks, from any surface.

use baton_core::{
    Refusal,
    chat::Chat,
    ids::{ConversationId, TaskId},
    machine::{Command, Reply, RunProgress},
    people::{Actor, Identity},
    task::{FetchedRoles, Task, TaskAction},
};
use futures::future::join_all;

use super::sql;
use crate::{
    error::{Error, Result},
    runtime::{Engine, Target},
};

/// A task after something was done to it.
#[derive(Clone, Debug)]
pub struct Acted {
    pub task: Task,
    /// Its run at that commit, unless the run had ended before.
    pub run: Option<RunProgress>,
}

impl Engine {
    /// Whether `actor` may is checked in the transaction that does it.
    pub async fn act(&self, task: TaskId, actor: Actor, action: TaskAction) -> Result<Acted> {
        self.act_once(task, actor, action, None).await
    }

    /// As [`Self::act`], for a press or message that the platform may deliver again under the same id.
    pub async fn act_once(
        &self,
        task: TaskId,
        actor: Actor,
        action: TaskAction,
        once: Option<String>,
    ) -> Result<Acted> {
        let actor = self.with_fresh_platform_roles(actor).await;
        let voters = match action {
            TaskAction::Decide(_) => self.voters_platform_roles(task, &actor).await?,
            _ => FetchedRoles::new(),
        };
        acted(self.submit(Target::Task(task), Command::Act { task, actor, action, voters, once }).await?)
    }

    /// Discord does not say when somebody loses a role, so it is asked before their vote is counted with another.
    async fn voters_platform_roles(&self, task: TaskId, actor: &Actor) -> Result<FetchedRoles> {
        let directory = self.directory();
        if directory.all_discord_roles().is_empty() {
            return Ok(FetchedRoles::new());
        }
        let task = self.task(task).await?;
        let voters = task.check_decider(&directory.principal(actor)).map(|()| task.voters_by_platform_role(&directory));
        let fetch = async |voter: Identity| Some((voter.clone(), self.fetch_platform_roles(&voter).await?));
        let fetched: Option<_> =
            join_all(voters.unwrap_or_default().into_iter().map(fetch)).await.into_iter().collect();
        let unknown =
            "Discord cannot be asked just now whether the earlier voters still hold their role. Try again shortly.";
        Ok(fetched.ok_or_else(|| Refusal::Conflict(unknown.into()))?)
    }

    /// Keeps the task out of a channel that, by its platform's word, an excluded person can read.
    pub async fn withhold_task(&self, task: TaskId, channel: Chat) -> Result<()> {
        self.submit(Target::Task(task), Command::Withhold { task, channel }).await.map(drop)
    }

    /// Brings a chat to staff, claimed by `actor`. It is handed back by deciding the task.
    pub async fn take_over(&self, conversation: ConversationId, actor: Actor) -> Result<Acted> {
        let actor = self.with_fresh_platform_roles(actor).await;
        acted(self.submit(Target::Conversation(conversation), Command::TakeOver(actor)).await?)
    }

    /// Whoever shows it to somebody must ask [`Task::is_visible_to`] first.
    pub async fn task(&self, id: TaskId) -> Result<Task> {
        Ok(sql::by_ids(&self.pool, &[id]).await?.pop().ok_or_else(|| Refusal::no_such("task"))?)
    }
}

fn acted(reply: Reply) -> Result<Acted> {
    match reply {
        Reply::Task(task, run) => Ok(Acted { task: *task, run }),
        _ => Err(Error::Internal("a command about a task gave no task".into())),
    }
}
