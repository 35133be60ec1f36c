//! Starting a run's children.

use serde_json::{Map, Value, json};

use super::{
    Conversation, Need, Run, World,
    conversation::{Job, Signal},
    starting::{new_run, too_deep},
};
use crate::{
    ids::{self, RunId},
    limits,
    pipeline::{Branches, ChildOrder, Fault, Header, Reserved, Wake, admit},
};

impl Conversation {
    /// Whether the branches that `job` has its node read are in memory.
    pub(super) fn ready_to_branch(&self, job: &Job) -> Result<(), Need> {
        let Ok(run) = self.run(job.run) else { return Ok(()) };
        let ended = match job.signal {
            Signal::ChildEnded(child) => self.run(child).ok().map(|child| child.status),
            Signal::Wake(Wake::Deadline) => None,
            Signal::Enter if run.memory.repeats_visit.is_some() => None,
            _ => return Ok(()),
        };
        let Some((node, note)) = run.current_node().zip(run.memory.notes.get(&run.node)) else { return Ok(()) };
        let (visit, places) = (run.original_visit(), node.behaviour.reads_branches(note, ended));
        match run.unsaved.branches.get(&visit).unwrap_or(&Branches::default()).has_loaded(&places) {
            true => Ok(()),
            false => Err(Need::Branches { run: run.id, visit, places }),
        }
    }

    /// Starts all of `orders`, or none.
    pub(super) fn start_children(
        &mut self,
        parent: &mut Run,
        orders: Vec<ChildOrder>,
        world: &World,
    ) -> Result<(), Fault> {
        if parent.memory.depth >= limits::CHAIN_DEPTH {
            return Err(Fault(too_deep("children")));
        }
        let most = limits::ACTIVE_RUNS_PER_CONVERSATION;
        if self.runs.len() + orders.len() > most && self.active_runs().count() + orders.len() > most {
            return Err(Fault(format!("a conversation can have at most {most} active runs")));
        }
        let (mut earlier, mut new) = (Vec::new(), Vec::new());
        for order in orders {
            match self.unsettled_child(parent, &order) {
                Some(child) => earlier.push((child, self.changed_inputs(parent, child, order, world)?)),
                None => new.push(make_child(parent, order, self.record.last_seq, world)?),
            }
        }
        parent.memory.seeks_children = false;
        for (child, changed) in earlier {
            self.take_up_child(parent, child, changed, world);
        }
        for child in new {
            let id = child.id;
            self.runs.insert(id, Box::new(child));
            self.signal(id, Signal::Enter);
        }
        Ok(())
    }
}

pub(super) fn admit_input(child: &Header, name: &str, key: &str, value: Value) -> Result<Value, Fault> {
    admit(child, key, value).map_err(|reason| Fault(format!("in the child `{name}`, {reason}")))
}

fn make_child(parent: &mut Run, order: ChildOrder, last_seq: i64, world: &World) -> Result<Run, Fault> {
    let name = &order.name;
    // A retry skips the branches that are done, and the others must keep their keys.
    parent.memory.calls = parent.memory.calls.max(order.slot as u32);
    // A model may order a different child the second time, which must not inherit the first one's keys.
    let key_seed = ids::derive(&[&parent.next_idempotency_key().to_string(), name, &json!(order.inputs).to_string()]);
    let pipeline = parent.bundle.find(name, order.version).ok_or_else(|| match order.version {
        Some(version) => format!("there is no version {version} of the pipeline `{name}`"),
        None => format!("there is no pipeline `{name}`"),
    })?;
    let mut state: Map<_, _> =
        parent.state.get("input").map(|it| ("input".to_owned(), it.clone())).into_iter().collect();
    for (key, value) in order.inputs {
        let value = admit_input(&pipeline.header, name, &key, value)?;
        state.insert(key, value);
    }
    let inherited = &parent.memory.reserved;
    let reserved = Reserved {
        trigger: "parent".into(),
        requester: inherited.requester.clone(),
        began_by: inherited.began_by.clone(),
        chat_info: inherited.chat_info.clone(),
        target: inherited.target.clone(),
        requests: inherited.requests.clone(),
        attachments: inherited.attachments.clone(),
        reply_to: inherited.reply_to.clone(),
        history_end: inherited.history_end,
        markdown: inherited.markdown.among(state.values()),
        ..Reserved::default()
    };
    let written = state.shift_remove("messages").and_then(|messages| messages.as_array().cloned());
    let reserved = Reserved { messages: written.map(|messages| (messages, last_seq)), ..reserved };
    let mut child = new_run(RunId(world.new_id()), &parent.bundle, pipeline, state, reserved, world);
    if let Some(inputs) = child.lacking_inputs() {
        return Err(Fault(format!("the child `{name}` is not given {inputs}")));
    }
    child.parent = Some(parent.id);
    let inherited = parent.memory.queued_at.filter(|_| parent.started_at == world.now);
    child.memory.queued_at = inherited.or(order.queued_at).filter(|at| *at < world.now);
    child.memory.key_seed = Some(key_seed);
    child.memory.parent_slot = Some((parent.original_visit(), order.slot));
    child.memory.depth = parent.memory.depth + 1;
    (child.memory.detached, child.memory.overtaken) = (parent.memory.detached, parent.memory.overtaken);
    Ok(child)
}
