//! Making a run and letting it begin, unless another holds its trigger's key.

use std::sync::Arc;

use baton_expr::Template;
use serde_json::{Map, Value, json};

use super::{
    Command, CommandInfo, Conversation, Halt, KeyHolder, Need, Reply, Run, RunView, Target, World,
    conversation::Signal, memory::Memory, run::Unsaved,
};
use crate::{
    audit::NewAuditEntry,
    chat::{Speaker, Surface, UserMessage},
    ids::{self, ConversationId, EventId, RunId},
    limits,
    people::{Actor, Principal, Who},
    pipeline::{Bundle, Pipeline, Reserved},
    run_status::RunStatus,
};

/// Starts a run.
#[derive(Clone)]
pub struct Start {
    pub id: RunId,
    pub bundle: Arc<Bundle>,
    pub trigger: &'static str,
    pub key: Option<Template>,
    pub input: Option<String>,
    /// Already validated. A fault here starts the run as failed, so that somebody sees it.
    pub state: Result<Map<String, Value>, String>,
    /// Inputs whose default somebody has deleted from the form.
    pub cleared: Vec<String>,
    pub actor: Option<Actor>,
    /// Whoever asked for the run whose event starts this one.
    pub requester: Option<Who>,
    pub speaker: Option<Speaker>,
    /// How many events and parents lead up to it.
    pub depth: u8,
    /// Repeating a start with the same value in the same conversation changes nothing.
    pub once: Option<String>,
}

impl Start {
    /// The trigger of a run that somebody asked for, and whose answer they wait for.
    pub const BY_REQUEST: &str = "api";

    pub fn new(id: RunId, bundle: &Arc<Bundle>, trigger: &'static str, state: Map<String, Value>) -> Self {
        Self {
            id,
            bundle: bundle.clone(),
            trigger,
            key: None,
            input: None,
            state: Ok(state),
            cleared: Vec::new(),
            actor: None,
            requester: None,
            speaker: None,
            depth: 0,
            once: None,
        }
    }

    pub fn once_for_event(event: EventId, pipeline: &str) -> String {
        format!("event {event} {pipeline}")
    }

    pub fn conversation_for(once: &str) -> ConversationId {
        ConversationId(ids::derive(&["start", once]))
    }

    /// Repeats of a start share a conversation, and so a lock.
    pub fn conversation(&self) -> ConversationId {
        match (&self.speaker, &self.once) {
            (Some(speaker), _) => speaker.conversation(),
            (None, Some(once)) => Self::conversation_for(once),
            (None, None) => ConversationId(self.id.0),
        }
    }
}

pub enum Started {
    /// As it stands at its first commit.
    New(Box<RunView>),
    /// It is new, and a task of its conversation excludes somebody, who may be the one who asked.
    Excluding(RunId),
    /// The same request started it before, or it holds the trigger's key.
    Earlier(RunId),
}

impl Command for Start {
    type Reply = Started;

    fn info(&self) -> CommandInfo {
        let id = self.conversation();
        let info = CommandInfo::new(Target::Conversation(id)).once("start", self.once.as_ref());
        CommandInfo { opens_conversation: id.0 == self.id.0, ..info }
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Started>, Halt> {
        let receipt = self.info().receipt(conversation.id);
        if let Some(Some(run)) = conversation.earlier(receipt) {
            return Ok(Reply::Ready(Started::Earlier(run)));
        }
        let run = conversation.start_on_request(self, world)?;
        conversation.keep_receipt(receipt, Some(run));
        Ok(match run == self.id {
            true => Reply::after_steps(move |it, _| match it.tasks.values().any(|task| !task.excluded.is_empty()) {
                true => Ok(Started::Excluding(run)),
                false => Ok(Started::New(Box::new(it.run(run)?.view(it.id)))),
            }),
            false => Reply::Ready(Started::Earlier(run)),
        })
    }

    fn fallback(&self, reason: String) -> Option<Box<dyn Command<Reply = Started>>> {
        let failed = || Box::new(Self { state: Err(reason), key: None, ..self.clone() }) as _;
        (self.trigger != Self::BY_REQUEST).then(failed)
    }
}

/// Whether a run that has been made may begin.
pub(super) enum Admission {
    Granted,
    /// A run with its key is active.
    Joins(KeyHolder),
    /// It begins as failed.
    Failed(String),
}

impl Conversation {
    fn start_on_request(&mut self, start: &Start, world: &mut World) -> Result<RunId, Halt> {
        let principal = start.actor.as_ref().map(|actor| world.directory.principal(actor));
        principal.iter().try_for_each(Principal::check_admin)?;
        start.speaker.iter().for_each(|speaker| self.set_speaker(speaker));
        let mut state = start.state.clone().unwrap_or_default();
        state.extend(start.input.clone().map(|input| ("input".to_owned(), input.into())));
        let inherited = start.requester.as_ref().map(|who| world.directory.principal_of(&who.identity, &who.name, &[]));
        let principal = principal.or(inherited).or_else(|| self.speaker_principal(&[], world));
        let mut run = self.make_root(start.id, &start.bundle, start.trigger, principal.as_ref(), state, world);
        run.state.retain(|key, _| !start.cleared.contains(key));
        run.memory.depth = start.depth;
        let admission = match &start.state {
            Err(fault) => Admission::Failed(fault.clone()),
            Ok(_) if start.depth > limits::CHAIN_DEPTH => Admission::Failed(too_deep("events that start runs")),
            Ok(_) => self.admission(&mut run, start.key.as_ref(), world)?,
        };
        if let Some(input) = start.input.clone().filter(|input| !input.is_empty()) {
            self.file(UserMessage { text: input, ..UserMessage::default() }, None, world.now);
        }
        let surface = start.actor.as_ref().map_or(Surface::Api, |actor| actor.surface);
        if start.state.is_ok() {
            self.record_beginning(&mut run, false);
        }
        let run = self.launch(run, admission, surface, world);
        if run != start.id {
            return Ok(run);
        }
        // A run that a trigger starts is nobody's doing.
        if let Some(by) = principal.filter(|_| start.actor.is_some()) {
            let entry = NewAuditEntry::new(world.now, "run_started", Some((by.who, surface)));
            let detail = json!({ "pipeline": start.bundle.root().name });
            self.effects.activity.push(NewAuditEntry { conversation: Some(self.id), run: Some(run), detail, ..entry });
        }
        Ok(run)
    }

    /// A run with no parent, which changes nothing until it is launched.
    pub(super) fn make_root(
        &self,
        id: RunId,
        bundle: &Arc<Bundle>,
        trigger: &str,
        requester: Option<&Principal>,
        given: Map<String, Value>,
        world: &World,
    ) -> Run {
        let header = &bundle.root().header;
        let kept = header.keys().filter(|(_, key)| key.keep).filter_map(|(name, key)| {
            Some((name.clone(), key.kind.admit(self.record.memory.kept.get(name)?.clone()).ok()?))
        });
        let reserved = Reserved {
            trigger: trigger.to_owned(),
            requester: requester.map(|principal| principal.who.clone()),
            history_end: self.record.last_seq,
            ..Reserved::default()
        };
        new_run(id, bundle, bundle.root(), kept.chain(given), reserved, world)
    }

    /// Gives the run its trigger's key, and looks for another that holds it.
    pub(super) fn admission(&self, run: &mut Run, key: Option<&Template>, world: &World) -> Result<Admission, Need> {
        let Some(key) = key else { return Ok(Admission::Granted) };
        self.ready_to_read(key.reads())?;
        let key = match key.render(&self.view_of(run, world)).map(baton_text::clean) {
            Ok(key) if key.trim().is_empty() => return Ok(Admission::Failed("the trigger's `key` is empty".into())),
            Ok(key) if key.len() <= limits::NAME_BYTES => key,
            Ok(key) => ids::derive(&[&key]).to_string(),
            Err(error) => return Ok(Admission::Failed(format!("the trigger's `key`: {error}"))),
        };
        let holder = key_holder(&run.pipeline, &key, world)?;
        run.key = Some(key);
        Ok(holder.map_or(Admission::Granted, Admission::Joins))
    }

    /// Gives the id of the run that serves the request: its own, or the one that it joined.
    pub(super) fn launch(&mut self, mut run: Run, admission: Admission, surface: Surface, world: &mut World) -> RunId {
        let is_gathered = run.key.is_some() || run.memory.reserved.target.is_some();
        let request = is_gathered.then(|| self.request_of(&run, world));
        let signal = match admission {
            Admission::Granted => match run.lacking_inputs() {
                Some(inputs) => Signal::Fail(format!("it was started without {inputs}")),
                None => Signal::Enter,
            },
            Admission::Failed(reason) => Signal::Fail(reason),
            Admission::Joins(holder) => {
                self.effects.joined.extend(request.map(|request| (holder.id, request)));
                if self.record.speaker.is_some() && holder.conversation_id != self.id {
                    self.effects.joined_runs.push((holder.id, holder.conversation_id));
                }
                let input = run.state.shift_remove("input");
                self.effects.activity.push(NewAuditEntry {
                    conversation: Some(holder.conversation_id),
                    run: Some(holder.id),
                    task: holder.task_id,
                    text: input.as_ref().map(baton_text::plain).filter(|input| !input.is_empty()),
                    detail: run
                        .state
                        .into_iter()
                        .filter(|(key, _)| run.pipeline.header.inputs.contains_key(key))
                        .collect(),
                    ..NewAuditEntry::new(world.now, "joined", run.memory.reserved.requester.map(|who| (who, surface)))
                });
                return holder.id;
            }
        };
        run.memory.reserved.requests.extend(request);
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
}

impl Run {
    /// What keeps it from entering its first node, in words: "the required input `order`".
    pub(super) fn lacking_inputs(&self) -> Option<String> {
        let missing = self.pipeline.missing_inputs(&self.state, &self.memory.reserved.trigger);
        let names: Vec<_> = missing.iter().map(|field| format!("`{}`", field.name)).collect();
        let noun = if names.len() == 1 { "input" } else { "inputs" };
        (!names.is_empty()).then(|| format!("the required {noun} {}", names.join(", ")))
    }
}

pub(super) fn too_deep(links: &str) -> String {
    format!("the chain of {links} is more than {} deep", limits::CHAIN_DEPTH)
}

pub(super) fn key_holder(pipeline: &Pipeline, key: &str, world: &World) -> Result<Option<KeyHolder>, Need> {
    let name = (pipeline.name.clone(), key.to_owned());
    world.key_holders.get(&name).copied().ok_or(Need::KeyHolder { pipeline: name.0, key: name.1 })
}

pub(super) fn new_run(
    id: RunId,
    bundle: &Arc<Bundle>,
    pipeline: &Arc<Pipeline>,
    given: impl IntoIterator<Item = (String, Value)>,
    mut reserved: Reserved,
    world: &World,
) -> Run {
    // As a key of the state, `messages` would hide the conversation.
    let mut defaults = pipeline.header.defaults().clone();
    let opening = defaults.shift_remove("messages").and_then(|it| it.as_array().filter(|it| !it.is_empty()).cloned());
    reserved.messages = reserved.messages.or(opening.map(|messages| (messages, 0)));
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
