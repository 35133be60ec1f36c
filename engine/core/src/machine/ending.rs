//! How a run ends: `finally`, kept keys, and telling the parent or the user.

use super::{
    Command, CommandInfo, Conversation, Halt, Reply, Run, Target, Waiting, World,
    conversation::{Job, Signal},
    memory::Ending,
    retrying::Checkpoint,
    run::Unsaved,
};
use crate::{
    call::Failure,
    ids::{ConversationId, RunId},
    run_status::RunStatus,
    task::TaskStatus,
};

/// Fails a run whose command could not be committed; with no run, those that were due.
pub struct Abort {
    pub conversation: ConversationId,
    pub run: Option<RunId>,
    pub reason: String,
}

impl Command for Abort {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo { precedes_timers: true, ..CommandInfo::new(Target::Conversation(self.conversation)) }
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.abort(self.run, &self.reason, world);
        Ok(Reply::Ready(()))
    }
}

impl Conversation {
    /// Ends the run as failed, whatever its routes say.
    pub(super) fn fail(&mut self, run: &mut Run, reason: String, world: &mut World) {
        let reason = run.note_error(&reason);
        self.tell_of_ending(run, &self.phrases(world).failed, world);
        self.end(run, RunStatus::Failed, Some(format!("node `{}`: {reason}", run.node)), world);
    }

    pub(super) fn cancel(&mut self, run: &mut Run, world: &mut World) {
        if run.memory.ending.is_some() {
            return;
        }
        if let Some(task) = run.own_task() {
            let by = self.lineage(run).find_map(|run| run.unsaved.cancelled_by.clone());
            self.close_task_as(task, TaskStatus::Cancelled, by, world);
        }
        // Cancelling cannot call a request back, so the run goes under Problems.
        let error = self.may_have_written(run, world).then(|| {
            let reason = run.note_error("its call was under way, and may have taken effect. Look in the other system");
            format!("node `{}`: {reason}", run.node)
        });
        self.end(run, RunStatus::Cancelled, error, world);
    }

    /// Fails a run whose step could not be committed; with no run named, those that are due.
    pub(super) fn abort(&mut self, run: Option<RunId>, reason: &str, world: &World) {
        let is_culprit = |it: &&Run| run.map_or(it.wake_at.is_some_and(|at| at <= world.now), |run| run == it.id);
        let culprits: Vec<_> = self.active_runs().filter(is_culprit).map(|run| run.id).collect();
        culprits.into_iter().for_each(|run| self.signal(run, Signal::Fail(reason.to_owned())));
    }

    /// Takes in a run whose row could not be read, and fails it, so that it holds up nothing.
    pub fn adopt_unreadable(&mut self, mut run: Run, reason: &str) {
        let own_task = run.task_id.filter(|task| self.tasks.get(task).is_some_and(|task| task.run_id == run.id));
        run.memory.waiting = Some(own_task.map_or(Waiting::Children, Waiting::Task));
        run.unsaved = Unsaved { unreadable: true, subscription: true, ..Unsaved::default() };
        let id = run.id;
        self.runs.insert(id, Box::new(run));
        self.signal(id, Signal::Fail(format!("the stored run cannot be read: {reason}")));
    }

    /// A child's ending is its parent's business, and the user has been told already once `finally` runs.
    pub(super) fn tell_of_ending(&mut self, run: &Run, phrase: &str, world: &World) {
        let (phrases, error) = (self.phrases(world), run.memory.reserved.last_error["message"].as_str());
        let is_over_allowance =
            phrase == phrases.failed && error.is_some_and(|it| it.contains(Failure::ALLOWANCE_SPENT));
        let phrase = if is_over_allowance { phrases.allowance_spent.as_str() } else { phrase };
        if run.parent.is_none() && run.memory.ending.is_none() {
            self.notify_when_free(phrase, Some(run.id), world);
        }
    }

    pub(super) fn end(&mut self, run: &mut Run, status: RunStatus, error: Option<String>, world: &mut World) {
        let may_go_on = matches!(status, RunStatus::Failed | RunStatus::Cancelled);
        let checkpoint = if may_go_on { self.checkpoint(run) } else { Checkpoint::default() };
        self.stop_waiting(run, world);
        let (node, visit, came_from) = (run.node.clone(), run.original_visit(), run.memory.came_from.clone());
        let now = Ending { status, error, node, visit, came_from, checkpoint };
        let ending = match (run.memory.ending.take(), run.pipeline.header.finally.clone()) {
            // `finally` itself failed. How the run had ended is kept for a retry.
            (Some(earlier), _) if status == RunStatus::Failed => {
                run.memory.ending = Some(earlier);
                now
            }
            (Some(earlier), _) => earlier,
            (None, None) => now,
            (None, Some(finally)) => {
                let reserved = &mut run.memory.reserved;
                (reserved.finished, reserved.output) = (Some(status), Some(reserved.output().clone()));
                run.memory.ending = Some(now);
                run.memory.steps_since_wait = 0;
                return self.enter(run, &finally, world);
            }
        };
        self.finish(run, ending, world);
    }

    fn finish(&mut self, run: &mut Run, ending: Ending, world: &mut World) {
        let Ending { status, error, node, visit, came_from, checkpoint } = ending;
        (run.memory.repeats_visit, run.memory.came_from, run.memory.checkpoint) = (Some(visit), came_from, checkpoint);
        (run.status, run.error, run.node, run.ended_at) = (status, error, node, Some(world.now));
        (run.task_id, run.wake_at) = (None, None);
        run.memory.reserved.finished.get_or_insert(status);
        if let Some(key) = &run.key {
            world.key_holders.insert((run.pipeline.name.clone(), key.clone()), None);
        }
        let Some(parent) = run.parent else { return self.keep_keys(run) };
        let Some(parent) = self.runs.get(&parent) else { return };
        let started_by = run.memory.parent_slot.map(|(visit, _)| visit);
        if started_by.is_none_or(|visit| visit == parent.memory.visit || visit == parent.original_visit()) {
            self.tell_parent(run, parent.id, parent.memory.visit);
        }
    }

    pub(super) fn tell_parent(&mut self, child: &Run, parent: RunId, visit: u32) {
        self.agenda.push_back(Job { run: parent, visit: Some(visit), signal: Signal::ChildEnded(child.id) });
    }

    fn keep_keys(&mut self, run: &Run) {
        if self.record.speaker.is_none() || run.memory.detached {
            return;
        }
        for (name, _) in run.pipeline.header.keys().filter(|(_, key)| key.keep) {
            self.record.memory.kept.insert(name.clone(), run.state.get(name).cloned().unwrap_or_default());
            self.record.changed = true;
        }
    }
}
