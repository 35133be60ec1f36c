//! Bringing an open task into line with who holds its roles now.

use serde_json::json;

use super::{Command, CommandInfo, Conversation, Halt, Reply, Target, World};
use crate::{ids::TaskId, task::FetchedRoles};

/// People or roles have changed.
pub struct ReviewTask {
    pub task: TaskId,
    pub alerts_admins: bool,
}

impl Command for ReviewTask {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Task(self.task))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.review(self.task, &FetchedRoles::new(), self.alerts_admins, world);
        Ok(Reply::Ready(()))
    }
}

impl Conversation {
    /// Drops the votes and the claim of those who may no longer decide, and notes whether enough people still can.
    pub(super) fn review(&mut self, id: TaskId, fetched: &FetchedRoles, alerts_admins: bool, world: &World) {
        let task = self.tasks.get(&id).filter(|task| task.is_open() && task.needs_review(world.directory, fetched));
        let Some(mut task) = task.cloned() else { return };
        for void in task.void_votes(world.directory, fetched) {
            task.votes.retain(|vote| *vote != void);
            self.log(&task, "vote_voided", None, world).detail = json!({ "person": void.by, "outcome": void.outcome });
        }
        if task.has_void_claim(world.directory, fetched) {
            self.log(&task, "released", None, world).detail = json!({ "person": task.claimed_by.take() });
        }
        if alerts_admins {
            self.watch_for_stranding(&mut task, world);
        } else {
            self.note_stranding(&mut task, world);
        }
        self.save(task);
    }
}
