//! Taking up a run that has ended, at the node where it stopped, without doing again what it has done.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Conversation, Run, World, children::admit_input};
use crate::{
    call::{Answer, HttpAnswer, ToolAnswer},
    ids::RunId,
    pipeline::{ChildOrder, Fault},
    run_status::RunStatus,
};

/// How far a visit had come when its run ended. Stored as JSON, so its names are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// How many calls and children it had ordered before the last, which keeps its idempotency key.
    pub orders_before: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_call: Option<LastCall>,
    /// A digest of the HTTP request that was refused, if nothing else has ever come of the last idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Uuid>,
}

/// What is known of a call that must not simply be made again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastCall {
    /// It had left, or may have, and no answer had come.
    Unanswered,
    /// It worked, and the node failed over its answer.
    Http(Value),
    Tool(Value),
}

impl LastCall {
    pub(super) fn that_worked(answer: &Answer) -> Option<Self> {
        match answer {
            Answer::Http(answer) => Some(Self::Http(answer.body.clone())),
            Answer::Tool(answer) if !answer.is_error => Some(Self::Tool(answer.value.clone())),
            _ => None,
        }
    }

    pub(super) fn into_answer(self) -> Option<Answer> {
        match self {
            Self::Unanswered => None,
            Self::Http(body) => Some(Answer::Http(HttpAnswer { body })),
            Self::Tool(value) => Some(Answer::Tool(ToolAnswer { value, is_error: false })),
        }
    }
}

impl Conversation {
    /// Taken as the run ends, before it stops waiting.
    pub(super) fn checkpoint(&self, run: &mut Run) -> Checkpoint {
        let may_have_left = self.awaits_sent_call(run);
        Checkpoint {
            orders_before: run.memory.calls.saturating_sub(1).max(run.memory.checkpoint.orders_before),
            last_call: if may_have_left { Some(LastCall::Unanswered) } else { run.memory.checkpoint.last_call.take() },
            refused: run.memory.checkpoint.refused.filter(|_| !may_have_left),
        }
    }

    /// Makes an ended run active again, and has it enter the node where it stopped.
    pub(super) fn reopen(&mut self, run: &mut Run, world: &World) {
        (run.status, run.error, run.ended_at) = (RunStatus::Running, None, None);
        let memory = &mut run.memory;
        if memory.ending.is_none() {
            memory.reserved.finished = None;
            // `finally` has written over `result`, and `output` holds what it was.
            let output = memory.reserved.output.take().filter(|_| run.pipeline.header.finally.is_some());
            memory.reserved.result = output.unwrap_or(memory.reserved.result.take());
        }
        let (came_from, checkpoint) = (memory.came_from.clone(), std::mem::take(&mut memory.checkpoint));
        let (patched, visit) = (std::mem::take(&mut memory.patched), run.original_visit());
        let former_name = run.memory.former_name.take();
        self.enter(run, &run.node.clone(), world);
        let memory = &mut run.memory;
        memory.former_name = former_name;
        (memory.repeats_visit, memory.came_from, memory.patched) = (Some(visit), came_from, patched);
        (memory.calls, memory.checkpoint) = (checkpoint.orders_before, checkpoint);
        (memory.steps_since_wait, memory.seeks_children) = (0, true);
    }

    /// The child that an earlier try of this visit started for `order`, if its ending was never taken in.
    pub(super) fn unsettled_child(&self, parent: &Run, order: &ChildOrder) -> Option<RunId> {
        let is_it = |child: &&Run| {
            child.parent == Some(parent.id)
                && child.memory.parent_slot == Some((parent.original_visit(), order.slot))
                && child.pipeline.name == order.name
        };
        parent
            .memory
            .seeks_children
            .then(|| self.runs.values().map(Box::as_ref).rfind(is_it))
            .flatten()
            .map(|child| child.id)
    }

    /// The result of a child that completed is used again. Any other goes on, with the inputs that a patch has changed.
    pub(super) fn take_up_child(&mut self, parent: &Run, child: RunId, changed: Vec<(String, Value)>, world: &World) {
        self.with_run(child, |conversation, child| match child.status {
            RunStatus::Running | RunStatus::Waiting => {}
            RunStatus::Completed | RunStatus::Rejected => {
                conversation.tell_parent(child, parent.id, parent.memory.visit)
            }
            RunStatus::Failed | RunStatus::Cancelled => {
                child.memory.patched.extend(changed.iter().map(|(key, _)| key.clone()));
                conversation.reopen(child, world);
                child.unsaved.state |= !changed.is_empty();
                child.step().changes.extend(changed.clone());
                child.state.extend(changed);
                child.unsaved.state_bytes = None;
            }
        });
    }

    /// The values of `order` that a patch of `parent` has changed for its `child`.
    pub(super) fn changed_inputs(
        &mut self,
        parent: &mut Run,
        child: RunId,
        order: ChildOrder,
        world: &World,
    ) -> Result<Vec<(String, Value)>, Fault> {
        let ChildOrder { slot, name, inputs, .. } = order;
        self.visit(parent, None, world, |visit, runs| {
            let (patched, header) = (visit.node.behaviour.patched_inputs(visit, slot), &runs[&child].pipeline.header);
            let changed = inputs.into_iter().filter(|(key, _)| patched.contains(key) && key != "messages");
            changed.map(|(key, value)| Ok((key.clone(), admit_input(header, &name, &key, value)?))).collect()
        })
    }
}
