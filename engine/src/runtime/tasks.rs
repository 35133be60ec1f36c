//! Acting on tasks, from any surface.

use super::Engine;
use crate::{
    error::{Error, Refusal, Result},
    ids::{ConversationId, TaskId},
    machine::{Command, Reply, RunProgress},
    people::Actor,
    store::{self, batch::Target},
    task::{Task, TaskAction},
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
        acted(self.submit(Target::Task(task), Command::Act { task, actor, action, once }).await?)
    }

    /// Brings a chat to staff, claimed by `actor`. It is handed back by deciding the task.
    pub async fn take_over(&self, conversation: ConversationId, actor: Actor) -> Result<Acted> {
        let actor = self.with_fresh_platform_roles(actor).await;
        acted(self.submit(Target::Conversation(conversation), Command::TakeOver(actor)).await?)
    }

    /// Whoever shows it to somebody must ask [`Task::is_visible_to`] first.
    pub async fn task(&self, id: TaskId) -> Result<Task> {
        Ok(store::tasks::by_ids(&self.pool, &[id]).await?.pop().ok_or_else(|| Refusal::no_such("task"))?)
    }
}

fn acted(reply: Reply) -> Result<Acted> {
    match reply {
        Reply::Task(task, run) => Ok(Acted { task: *task, run }),
        _ => Err(Error::Internal("a command about a task gave no task".into())),
    }
}
