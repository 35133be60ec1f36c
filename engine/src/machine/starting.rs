//! Starting runs: on request, from chat, and as children.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Conversation, Halt, KeyHolder, Memory, Need, Reply, Run, Signal, Start, Ticket, Unsaved, World};
use crate::{
    activity::Activity,
    chat::Utterance,
    error::Refusal,
    expression::Template,
    ids::{self, RunId},
    limits,
    nodes::{ChildOrder, Fault, Reserved, RunStatus, Surroundings, View, admit},
    people::{Standing, Surface},
    pipeline::{Bundle, Entry, Field, FieldFault, Header, Pipeline},
    text,
};

/// Whether a run that has been made may begin.
pub(super) enum Admission {
    Granted,
    /// A run with its key is active.
    Joins(KeyHolder),
    /// It begins as failed.
    Doomed(String),
}

impl Conversation {
    pub(super) fn start_on_request(&mut self, start: &Start, world: &mut World) -> Result<Ticket, Halt> {
        let standing = start.actor.as_ref().map(|actor| world.directory.standing(actor));
        if standing.as_ref().is_some_and(|standing| !standing.admin) {
            return Err(Refusal::NotAllowed.into());
        }
        start.speaker.iter().for_each(|speaker| self.meet(speaker));
        let mut state = start.state.clone().unwrap_or_default();
        state.extend(start.input.clone().map(|input| ("input".to_owned(), input.into())));
        let inherited = start.requester.as_ref().map(|who| world.directory.standing_of(&who.identity, &who.name, &[]));
        let standing = standing.or(inherited).or_else(|| self.speaker_standing(&[], world));
        let mut run = self.make_root(start.id, &start.bundle, start.trigger, standing.as_ref(), state, world);
        run.memory.depth = start.depth;
        let admission = match &start.state {
            Err(fault) => Admission::Doomed(fault.clone()),
            Ok(_) if start.depth > limits::CHAIN_DEPTH => Admission::Doomed(too_deep("events that start runs")),
            Ok(_) => self.admission(&mut run, start.key.as_ref(), world)?,
        };
        if let Some(input) = start.input.clone().filter(|input| !input.is_empty()) {
            self.file(Utterance { text: input, ..Utterance::default() }, world.now);
        }
        let surface = start.actor.as_ref().map_or(Surface::Api, |actor| actor.surface);
        Ok(match self.launch(run, admission, surface, world) {
            joined if joined != start.id => Ticket::Ready(Reply::Run(joined)),
            started => Ticket::Started(started),
        })
    }

    /// A run with no parent, which changes nothing until it is launched.
    pub(super) fn make_root(
        &self,
        id: RunId,
        bundle: &Arc<Bundle>,
        trigger: &str,
        requester: Option<&Standing>,
        given: Map<String, Value>,
        world: &World,
    ) -> Run {
        let header = &bundle.root().header;
        let kept = header.keys().filter(|(_, key)| key.keep).filter_map(|(name, key)| {
            Some((name.clone(), key.kind.admit(self.record.memory.kept.get(name)?.clone()).ok()?))
        });
        let reserved = Reserved {
            trigger: trigger.to_owned(),
            requester: requester.map(|standing| standing.who.clone()),
            history_end: self.record.last_seq,
            ..Reserved::default()
        };
        new_run(id, bundle, bundle.root(), kept.chain(given), reserved, world)
    }

    /// Gives the run its trigger's key, and looks for another that holds it.
    pub(super) fn admission(&self, run: &mut Run, key: Option<&Template>, world: &World) -> Result<Admission, Need> {
        let Some(key) = key else { return Ok(Admission::Granted) };
        self.ready_to_read(key.reads())?;
        let key = match key.render(&self.view_before_launch(run, world)).map(text::clean) {
            Ok(key) if key.trim().is_empty() => return Ok(Admission::Doomed("the trigger's `key` is empty".into())),
            Ok(key) if key.len() <= limits::NAME_BYTES => key,
            Ok(key) => ids::derive(&[&key]).to_string(),
            Err(error) => return Ok(Admission::Doomed(format!("the trigger's `key`: {error}"))),
        };
        let holder = key_holder(&run.pipeline, &key, world)?;
        run.key = Some(key);
        Ok(holder.map_or(Admission::Granted, Admission::Joins))
    }

    pub(super) fn view_before_launch<'a>(&'a self, run: &'a Run, world: &World) -> View<'a> {
        let (speaker, now) = (self.record.speaker.as_ref(), world.now);
        let transcript = self.transcript.as_deref().unwrap_or_default();
        let around =
            Surroundings { pipeline: &run.pipeline, run: run.id, conversation: self.id, speaker, transcript, now };
        View { state: &run.state, reserved: &run.memory.reserved, around }
    }

    /// Gives the id of the run that serves the request: its own, or the one that it joined.
    pub(super) fn launch(&mut self, mut run: Run, admission: Admission, surface: Surface, world: &mut World) -> RunId {
        let signal = match admission {
            Admission::Granted => Signal::Enter,
            Admission::Doomed(reason) => Signal::Fail(reason),
            Admission::Joins(holder) => {
                let input = run.state.shift_remove("input");
                self.effects.activity.push(Activity {
                    conversation: Some(holder.conversation_id),
                    run: Some(holder.id),
                    task: holder.task_id,
                    text: input.as_ref().map(text::plain).filter(|input| !input.is_empty()),
                    detail: run
                        .state
                        .into_iter()
                        .filter(|(key, _)| run.pipeline.header.inputs.contains_key(key))
                        .collect(),
                    ..Activity::new(world.now, "joined", run.memory.reserved.requester.map(|who| (who, surface)))
                });
                return holder.id;
            }
        };
        let id = run.id;
        self.hold_key(&run, world);
        self.runs.insert(id, Box::new(run));
        self.signal(id, signal);
        id
    }

    pub(super) fn hold_key(&self, run: &Run, world: &mut World) {
        if let Some(key) = &run.key {
            let holder = KeyHolder { id: run.id, conversation_id: self.id, task_id: None };
            world.key_holders.insert((run.pipeline.name.clone(), key.clone()), Some(holder));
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
        let children = orders.into_iter().map(|order| make_child(parent, order, self.record.last_seq, world));
        for child in children.collect::<Result<Vec<_>, _>>()? {
            let id = child.id;
            self.runs.insert(id, Box::new(child));
            self.signal(id, Signal::Enter);
        }
        Ok(())
    }
}

fn too_deep(links: &str) -> String {
    format!("the chain of {links} is more than {} deep", limits::CHAIN_DEPTH)
}

pub(super) fn key_holder(pipeline: &Pipeline, key: &str, world: &World) -> Result<Option<KeyHolder>, Need> {
    let name = (pipeline.name.clone(), key.to_owned());
    world.key_holders.get(&name).copied().ok_or(Need::KeyHolder { pipeline: name.0, key: name.1 })
}

fn make_child(parent: &mut Run, order: ChildOrder, last_seq: i64, world: &World) -> Result<Run, Fault> {
    let name = &order.name;
    // A model may order a different child the second time, which must not inherit the first one's keys.
    let key_seed = ids::derive(&[&parent.next_idempotency_key().to_string(), name, &json!(order.inputs).to_string()]);
    let pipeline = parent.bundle.find(name, order.version).ok_or_else(|| match order.version {
        Some(version) => format!("there is no version {version} of the pipeline `{name}`"),
        None => format!("there is no pipeline `{name}`"),
    })?;
    let mut state: Map<_, _> =
        parent.state.get("input").map(|it| ("input".to_owned(), it.clone())).into_iter().collect();
    for (key, value) in order.inputs {
        let value =
            admit(&pipeline.header, &key, value).map_err(|reason| format!("in the child `{name}`, {reason}"))?;
        state.insert(key, value);
    }
    let inherited = &parent.memory.reserved;
    let reserved = Reserved {
        trigger: "parent".into(),
        requester: inherited.requester.clone(),
        attachments: inherited.attachments.clone(),
        reply_to: inherited.reply_to.clone(),
        history_end: inherited.history_end,
        ..Reserved::default()
    };
    let written = state.shift_remove("messages").and_then(|messages| messages.as_array().cloned());
    let reserved = Reserved { messages: written.map(|messages| (messages, last_seq)), ..reserved };
    let mut child = new_run(RunId::fresh(), &parent.bundle, pipeline, state, reserved, world);
    child.parent = Some(parent.id);
    child.memory.key_seed = Some(key_seed);
    child.memory.parent_slot = Some((parent.memory.visit, order.slot));
    child.memory.depth = parent.memory.depth + 1;
    (child.memory.detached, child.memory.overtaken) = (parent.memory.detached, parent.memory.overtaken);
    Ok(child)
}

fn new_run(
    id: RunId,
    bundle: &Arc<Bundle>,
    pipeline: &Arc<Pipeline>,
    given: impl IntoIterator<Item = (String, Value)>,
    reserved: Reserved,
    world: &World,
) -> Run {
    let defaults = pipeline.header.keys().filter_map(|(name, key)| Some((name.clone(), key.default.clone()?)));
    // A run that no message started has an empty `input`, so that text functions work on it.
    let state = [("input".to_owned(), "".into())].into_iter().chain(defaults);
    Run {
        id,
        parent: None,
        bundle: bundle.clone(),
        pipeline: pipeline.clone(),
        status: RunStatus::Running,
        node: pipeline.entry().unwrap_or_default().to_owned(),
        key: None,
        task_id: None,
        wake_at: None,
        error: None,
        started_at: world.now,
        ended_at: None,
        state: state.chain(given.into_iter().filter(|(_, value)| !value.is_null())).collect(),
        memory: Memory { visit: 1, reserved, ..Memory::default() },
        unsaved: Unsaved { is_new: true, row: true, state: true, ..Unsaved::default() },
    }
}

/// Validates values from outside: each key must be declared, and an input must keep its rules.
pub(crate) fn outside_state(
    header: &Header,
    entries: impl IntoIterator<Item = (String, Entry)>,
) -> Result<Map<String, Value>, Refusal> {
    let defaults = || header.keys().filter_map(|(name, key)| Some((name.clone(), key.default.clone()?)));
    let (mut state, mut faults) = (Map::new(), Vec::new());
    for (name, entry) in entries {
        let fault = |message: String| FieldFault { field: name.clone(), message };
        let field = match (header.inputs.get(&name), header.state.get(&name)) {
            (Some(input), _) => {
                let field = Field::of(&name, input, &defaults().collect::<Map<_, _>>());
                // Options that come from the state are not known until the run has filled it.
                let options = field.options.clone().filter(|it| input.options_from.is_none() || !it.is_empty());
                Ok(Field { required: false, options, ..field })
            }
            (None, Some(key)) => Ok(Field::plain(&name, key.kind, Value::Null)),
            (None, None) => Err(fault(format!("The pipeline declares no key `{name}`."))),
        };
        match field.and_then(|field| admit(header, &name, field.accept(&entry)?).map_err(fault)) {
            Ok(value) => _ = state.insert(name, value),
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() { Ok(state) } else { Err(Refusal::Fields(faults)) }
}
