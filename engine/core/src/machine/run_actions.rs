//! What an admin can do to a run: cancel it, retry it, or patch its state.

use chrono::{DateTime, Utc};
use serde_json::{Map, Value, json};

use super::{
    Command, CommandInfo, Conversation, Halt, Reply, Run, Target, Waiting, World, conversation::Signal, outside_state,
    starting::key_holder,
};
use crate::{
    audit::NewAuditEntry,
    chat::Surface,
    field::Entry,
    ids::RunId,
    people::{Actor, Who},
    pipeline::{Cause, Fault, Wake},
    refusal::Refusal,
    run_status::RunStatus,
};

pub struct ActOnRun {
    pub run: RunId,
    /// With none, it is the operator's own doing.
    pub actor: Option<Actor>,
    pub action: RunAction,
}

pub enum RunAction {
    Cancel,
    /// `seen_end` is when the failure that they were looking at ended the run.
    Retry {
        seen_end: Option<DateTime<Utc>>,
    },
    /// A JSON merge patch.
    Patch(Map<String, Value>),
}

impl Command for ActOnRun {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Run(self.run))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.act_on_run(self.run, self.actor.as_ref(), &self.action, world).map(Reply::Ready)
    }
}

pub(super) fn conflict(message: impl Into<String>) -> Halt {
    Refusal::Conflict(message.into()).into()
}

impl Conversation {
    fn act_on_run(
        &mut self,
        id: RunId,
        actor: Option<&Actor>,
        action: &RunAction,
        world: &mut World,
    ) -> Result<(), Halt> {
        let by = actor.map(|actor| (world.directory.principal(actor), actor.surface));
        if let Some((principal, _)) = &by {
            principal.check_admin()?;
            // By cancelling or patching they could settle a task that they may not decide.
            if !matches!(action, RunAction::Retry { .. }) && self.excludes(principal)? {
                return Err(Refusal::NotAllowed.into());
            }
        }
        let by = by.map(|(principal, surface)| (principal.who, surface));
        if self.run(id)?.unsaved.unreadable {
            return Err(conflict("The stored run cannot be read, so it cannot be changed."));
        }
        let (action, detail) = match action {
            RunAction::Cancel if self.run(id)?.status == RunStatus::Cancelled => return Ok(()),
            RunAction::Cancel => {
                ("run_cancelled", self.cancel_on_request(id, by.clone(), world).map(|()| Value::Null)?)
            }
            RunAction::Retry { seen_end } => {
                if seen_end.zip(self.run(id)?.ended_at).is_some_and(|(seen, ended)| seen != ended) {
                    return Err(Refusal::retried_meanwhile().into());
                }
                ("run_retried", self.retry(id, world).map(|()| Value::Null)?)
            }
            RunAction::Patch(patch) => {
                self.patch(id, patch, world)?;
                ("run_patched", json!({ "keys": patch.keys().collect::<Vec<_>>() }))
            }
        };
        let entry = NewAuditEntry::new(world.now, action, by);
        self.effects.activity.push(NewAuditEntry { conversation: Some(self.id), run: Some(id), detail, ..entry });
        Ok(())
    }

    fn cancel_on_request(&mut self, id: RunId, by: Option<(Who, Surface)>, world: &World) -> Result<(), Halt> {
        let run = self.run(id)?;
        if !run.status.is_active() {
            return Err(conflict(format!("The run has already ended as {}.", run.status)));
        }
        if run.memory.ending.is_some() {
            return Err(conflict("The run is in its `finally`, which cannot be cancelled."));
        }
        let phrase = &self.phrases(world).cancelled_by_staff;
        self.with_run(id, |conversation, run| conversation.tell_of_ending(run, phrase, world));
        self.cancel_as(id, by);
        Ok(())
    }

    pub(super) fn cancel_as(&mut self, id: RunId, by: Option<(Who, Surface)>) {
        self.with_run(id, |_, run| run.unsaved.cancelled_by = by);
        self.record_input(id, Cause::Cancelled);
        self.signal(id, Signal::Cancel);
    }

    pub(super) fn retry(&mut self, id: RunId, world: &mut World) -> Result<(), Halt> {
        self.check_retry(self.run(id)?, world)?;
        self.hold_key(self.run(id)?, world);
        self.with_run(id, |conversation, run| conversation.reopen(run, world));
        self.record_input(id, Cause::Retried);
        Ok(())
    }

    pub(super) fn check_retry(&self, run: &Run, world: &World) -> Result<(), Halt> {
        if run.status != RunStatus::Failed {
            return Err(conflict(format!("Only a failed run can be retried, and this one is {}.", run.status)));
        }
        if !run.status.is_retryable(run.error.as_deref()) {
            return Err(conflict(
                "Its pipeline ended this run as failed, and would only do so again. Start a new run.",
            ));
        }
        if let Some(parent) = run.parent {
            return Err(conflict(format!(
                "This run is a child. Retry its parent, {parent}, which takes it up where it failed."
            )));
        }
        if let Some(holder) = run.key.as_ref().map(|key| key_holder(&run.pipeline, key, world)).transpose()?.flatten() {
            return Err(conflict(format!("The run {} is active with the same key.", holder.id)));
        }
        if let Some(child) = self.active_runs().find(|child| child.parent == Some(run.id)) {
            return Err(conflict(format!(
                "Its child {} is still in its `finally`. Retry when that has ended.",
                child.id
            )));
        }
        if let Some(inputs) = run.lacking_inputs().filter(|_| run.memory.came_from.is_empty()) {
            return Err(conflict(format!("This run lacks {inputs}. Patch its state first, or start a new run.")));
        }
        Ok(())
    }

    /// A failed run can be patched too, to mend it before a retry.
    pub(super) fn patch(&mut self, id: RunId, patch: &Map<String, Value>, world: &World) -> Result<(), Halt> {
        let run = self.run(id)?;
        if !run.status.is_active() && run.status != RunStatus::Failed {
            return Err(conflict(format!("The run has already ended as {}.", run.status)));
        }
        if run.task_id.is_some() {
            return Err(conflict("The state cannot be patched while a task is open on it."));
        }
        let updates = merged(run, patch)?;
        let sleeps = matches!(run.memory.waiting, Some(Waiting::Sleep { .. }));
        let written =
            self.with_run(id, |conversation, run| conversation.visit(run, None, world, |it, _| it.write_all(updates)));
        written.transpose().map_err(|Fault(reason)| Refusal::Invalid(reason))?;
        self.with_run(id, |_, run| {
            run.memory.patched.extend(patch.keys().filter(|_| !run.status.is_active()).cloned())
        });
        self.record_input(id, Cause::Patched(patch.clone()));
        if sleeps {
            self.signal(id, Signal::Wake(Wake::Patched));
        }
        Ok(())
    }
}

/// The patched keys' new values. Inputs keep their rules, and any other key is checked as it is written.
fn merged(run: &Run, patch: &Map<String, Value>) -> Result<Map<String, Value>, Refusal> {
    let header = &run.pipeline.header;
    let mut updates = Map::new();
    for (key, change) in patch {
        let mut value = run.state.get(key).cloned().unwrap_or_default();
        json_patch::merge(&mut value, change);
        updates.insert(key.clone(), value);
    }
    let inputs = updates.iter().filter(|(key, _)| header.inputs.contains_key(*key));
    outside_state(header, inputs.map(|(key, value)| (key.clone(), Entry::Value(value.clone()))))?;
    Ok(updates)
}
