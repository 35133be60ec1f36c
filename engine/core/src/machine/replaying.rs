//! Playing a recorded run again on today's pipelines, in memory. It begins in the conversation as that really was,
//! by the clock of that time, and gets from the record whatever came to it from outside.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde_json::Value;
use uuid::Uuid;

use super::{
    AddRequests, Call, CallResult, Command, Conversation, Need, Run, Waiting, World,
    conversation::Signal,
    starting::{Admission, new_run},
};
use crate::{
    call::{Answer, Failure, RecordedRequest, Request, Search},
    chat::{Author, Message, RepliedTo, Surface, UserMessage},
    ids::RunId,
    people::Directory,
    pipeline::{Beginning, Bundle, Catalog, Cause, RunInput, Step, Wake},
    recording::{Conduct, Entry, RecordedRun, Recording, What},
    run_status::RunStatus,
    settings::Settings,
};

/// A pipeline that now goes round for ever on a timer must not do so here.
const MOST_DEADLINES: usize = 10_000;

pub struct Replay<'a> {
    recording: &'a Recording,
    served: (&'a Catalog, &'a Settings, &'a Directory),
    /// Models and searches are really asked.
    is_live: bool,
    has_ticket: bool,
    conversation: Conversation,
    now: DateTime<Utc>,
    ids: Arc<AtomicU64>,
    unused: Vec<Entry<'a>>,
    /// The recorded run that each run stands for.
    originals: HashMap<RunId, Option<&'a RecordedRun>>,
    calls: Vec<Call>,
    /// The last message of the record that the conversation has been given.
    heard: i64,
    deadlines: usize,
}

pub enum Progress {
    /// Make this call, and give its outcome to [`Replay::answer`].
    Calls(Box<Call>),
    /// It has ended, or waits for something that never came.
    Rests,
    /// It makes a call that the record has no answer to. `recorded` is what that node asked at the time.
    WentAnotherWay { node: String, call: String, recorded: Option<String> },
}

/// What can happen next.
enum Event {
    /// The entry of `unused` at this place comes to this run.
    Input(usize, RunId),
    /// The call at this place gets the answer of that entry, or else a live one.
    Call(usize, Option<usize>),
    Deadline(RunId),
}

impl<'a> Replay<'a> {
    /// `None` if the run's beginning is not in the record.
    pub fn begin(
        recording: &'a Recording,
        served: (&'a Catalog, &'a Settings, &'a Directory),
        is_live: bool,
    ) -> Option<Self> {
        let (now, seq, beginning) = recording.beginning()?;
        let mut conversation = Conversation::new(recording.conversation);
        let record = &mut conversation.record;
        (record.speaker, record.last_seq) = (beginning.speaker.clone(), seq);
        (record.history_start, record.memory.masks) = (beginning.history_start, beginning.masks.clone());
        record.memory.language.clone_from(&beginning.reserved.chat_info.language);
        let history = recording.between(beginning.history_start, seq).iter().filter(|it| it.author.is_in_history());
        conversation.transcript = Some(history.cloned().collect());
        conversation.exclusions = Some(Default::default());
        let mut replay = Self {
            recording,
            served,
            is_live,
            has_ticket: beginning.has_ticket,
            conversation,
            now,
            ids: Arc::default(),
            unused: recording.entries(),
            originals: HashMap::new(),
            calls: Vec::new(),
            heard: seq,
            deadlines: 0,
        };
        replay.change(|conversation, world| conversation.begin_again(recording.root(), &beginning, world));
        Some(replay)
    }

    /// Goes on for as long as the record has what the run waits for.
    pub fn advance(&mut self) -> Progress {
        loop {
            let (at, event) = match self.next_event() {
                Ok(Some(next)) => next,
                Ok(None) => return Progress::Rests,
                Err(stop) => return stop,
            };
            self.now = self.now.max(at);
            match event {
                Event::Input(place, run) => {
                    if let What::Input(input) = self.unused.remove(place).what {
                        self.take_input(run, input);
                    }
                }
                Event::Deadline(run) => {
                    self.deadlines += 1;
                    self.change(|conversation, world| conversation.expire(run, world));
                }
                Event::Call(place, entry) => {
                    let (call, entry) = (self.calls.remove(place), entry.map(|entry| self.unused.remove(entry).what));
                    match entry.filter(|_| !self.is_made_live(&call)) {
                        Some(What::Call(record)) if let Some(outcome) = record.result() => self.answer(call, outcome),
                        Some(_) => {
                            let (node, recorded) = (call.node.clone(), Some("Its reply was too large to keep.".into()));
                            return Progress::WentAnotherWay { node, call: self.line(&call), recorded };
                        }
                        None if self.closes_ticket(&call) => self.answer(call, Ok(Answer::Node(Value::Null))),
                        None => return Progress::Calls(Box::new(call)),
                    }
                }
            }
        }
    }

    pub fn answer(&mut self, call: Call, outcome: Result<Answer, Failure>) {
        self.conversation.leased_calls.insert((call.id, 1));
        let result = CallResult { call, attempt: 1, outcome, took: Duration::ZERO };
        self.change(|conversation, world| conversation.finish_call(&result, world));
    }

    /// The messages that `call` may show a model, oldest first.
    pub fn history(&self, call: &Call) -> Vec<Message> {
        self.conversation.transcript.iter().flatten().filter(|it| it.seq <= call.history.1).cloned().collect()
    }

    pub fn masks(&self) -> &[crate::masking::Mask] {
        &self.conversation.record.memory.masks
    }

    /// Why the run has failed, if it has.
    pub fn error(&self) -> Option<String> {
        self.conversation.runs.get(&self.recording.root().id)?.error.clone()
    }

    pub fn conduct(&self) -> Conduct {
        let Conversation { runs, tasks, effects, record, .. } = &self.conversation;
        let Some(root) = runs.get(&self.recording.root().id) else {
            return Conduct { pipeline: None, status: None, path: Vec::new(), answers: Vec::new() };
        };
        let family = [root].into_iter().chain(runs.values().filter(|run| run.parent.is_some()));
        let paths = family.map(|run| (&*run.pipeline.name, Vec::from_iter(&run.unsaved.trace)));
        let said = effects.messages.iter().filter(|it| matches!(it.author, Author::Bot | Author::Elsewhere));
        let output = Some(root.memory.reserved.output()).filter(|_| record.speaker.is_none());
        let conduct = Conduct::new(root.status, paths, said.collect(), tasks.values(), output);
        Conduct { answers: conduct.answers.into_iter().map(|it| self.with_original_ids(it)).collect(), ..conduct }
    }

    /// Applies `change`, and takes all the steps that follow.
    fn change(&mut self, change: impl FnOnce(&mut Conversation, &mut World)) {
        let ((catalog, settings, directory), counter) = (self.served, self.ids.clone());
        // Each is greater than the root's.
        let ids = &move || Uuid::from_u64_pair(u64::MAX, counter.fetch_add(1, Ordering::Relaxed));
        let world =
            &mut World { now: self.now, catalog, settings, directory, key_holders: HashMap::new(), hurry: false, ids };
        let (conversation, root) = (&mut self.conversation, self.recording.root());
        world.key_holders.extend(root.key.clone().map(|key| ((root.pipeline.clone(), key), None)));
        change(conversation, world);
        loop {
            world.hurry = false;
            match conversation.advance(world) {
                Ok(true) => {}
                Ok(false) => {
                    let paused =
                        conversation.active_runs().find(|run| matches!(run.memory.waiting, Some(Waiting::Turn)));
                    let Some(run) = paused.map(|run| run.id) else { break };
                    conversation.signal(run, Signal::Enter);
                }
                // Nothing has left memory.
                Err(Need::UnsettledChildren(run)) => _ = conversation.children_loaded.insert(run),
                Err(Need::Branches { run, visit, places }) => {
                    conversation
                        .with_run(run, |_, run| run.unsaved.branches.entry(visit).or_default().load(places, []));
                }
                Err(_) => break,
            }
        }
        self.calls.append(&mut conversation.effects.calls);
        let cancelled = std::mem::take(&mut conversation.effects.cancelled_calls);
        self.calls.retain(|call| !cancelled.contains(&call.id));
        for run in self.conversation.runs.values() {
            if !self.originals.contains_key(&run.id) {
                let parent = run.parent.and_then(|parent| Some(self.originals.get(&parent).copied()??.id));
                let is_taken = |it: &RecordedRun| self.originals.values().flatten().any(|taken| taken.id == it.id);
                let fits = |it: &&RecordedRun| match run.parent {
                    None => it.parent.is_none(),
                    Some(_) => {
                        it.parent.is_some() && it.parent == parent && it.pipeline == run.pipeline.name && !is_taken(it)
                    }
                };
                let original = self.recording.runs.iter().find(fits);
                self.originals.insert(run.id, original);
            }
        }
    }

    /// The earliest thing that can happen to the runs as they stand.
    fn next_event(&self) -> Result<Option<(DateTime<Utc>, Event)>, Progress> {
        let mut events = Vec::new();
        for (place, call) in self.calls.iter().enumerate() {
            match self.record_of(call) {
                Some(entry) => events.push((self.unused[entry].at, Event::Call(place, Some(entry)))),
                None if self.was_interrupted(call) => {}
                None if self.is_made_live(call)
                    || self.closes_ticket(call)
                    || matches!(call.order.request, Request::Code(_)) =>
                {
                    events.push((self.now, Event::Call(place, None)));
                }
                None => {
                    let at_node = self.unused.iter().filter(|entry| entry.node == call.node);
                    let mut asked =
                        at_node.filter_map(|it| if let What::Call(call) = it.what { Some(call) } else { None });
                    let recorded = asked.next().map(|record| record.request.line());
                    return Err(Progress::WentAnotherWay { node: call.node.clone(), call: self.line(call), recorded });
                }
            }
        }
        let root = self.recording.root();
        let last = self.recording.runs.iter().filter_map(|run| run.steps.last()).map(|(at, _)| *at).max();
        // Nobody knows what will come to a run that still waits.
        let horizon = last.filter(|_| root.status.is_active()).unwrap_or(DateTime::<Utc>::MAX_UTC);
        for run in self.conversation.runs.values() {
            let input = self.unused.iter().position(|entry| self.comes_to(run, entry));
            events.extend(input.map(|place| (self.unused[place].at, Event::Input(place, run.id))));
            let is_recorded = input
                .is_some_and(|it| matches!(self.unused[it].what, What::Input(RunInput { cause: Cause::Deadline, .. })));
            let deadline =
                run.memory.deadline.filter(|at| *at <= horizon && !is_recorded && self.deadlines < MOST_DEADLINES);
            events.extend(deadline.map(|at| (at, Event::Deadline(run.id))));
        }
        Ok(events.into_iter().min_by_key(|(at, _)| *at))
    }

    /// Whether `entry` happened at the node where `run` is, be that renamed since.
    fn is_at_its_node(&self, run: &Run, entry: &Entry) -> bool {
        let is_new = || entry.run.steps.iter().all(|(_, step)| step.node != run.node);
        self.is_of(run.id, entry)
            && (entry.node == run.node || (!run.pipeline.nodes.contains_key(entry.node) && is_new()))
    }

    fn is_of(&self, run: RunId, entry: &Entry) -> bool {
        self.originals.get(&run).copied().flatten().is_some_and(|original| original.id == entry.run.id)
    }

    fn comes_to(&self, run: &Run, entry: &Entry) -> bool {
        let What::Input(RunInput { cause, .. }) = entry.what else { return false };
        let fits = match (cause, &run.memory.waiting) {
            (Cause::Cancelled | Cause::Requests(_), _) => return self.is_of(run.id, entry) && run.status.is_active(),
            (Cause::Retried, _) => return self.is_of(run.id, entry) && run.status == RunStatus::Failed,
            (Cause::Patched(_), _) => {
                run.task_id.is_none() && (run.status.is_active() || run.status == RunStatus::Failed)
            }
            (Cause::Message(_), Some(Waiting::Answer { .. } | Waiting::Sleep { listens_since: Some(_), .. })) => true,
            (Cause::Event(event), _) => self
                .recording
                .events
                .get(event)
                .zip(run.awaited_event())
                .is_some_and(|((name, _), it)| *name == it.name),
            (Cause::Decided(id), _) => {
                let decision = self.recording.tasks.iter().find(|task| task.id == *id).and_then(|task| task.decision());
                let open = run.own_task().and_then(|task| self.conversation.tasks.get(&task));
                decision.zip(open).is_some_and(|(vote, task)| task.outcomes.contains(&vote.outcome))
            }
            (Cause::Deadline, _) => run.memory.deadline.is_some_and(|at| at <= entry.at),
            _ => false,
        };
        fits && self.is_at_its_node(run, entry)
    }

    /// The entry that answers `call`. A model's answer is known by its node, and any other by what was asked.
    fn record_of(&self, call: &Call) -> Option<usize> {
        let (run, line) = (self.conversation.runs.get(&call.run_id)?, self.line(call));
        let answers = |entry: &Entry| match (entry.what, &call.order.request) {
            (What::Call(it), Request::Model(_)) => {
                matches!(it.request, RecordedRequest::Model(_)) && self.is_at_its_node(run, entry)
            }
            (What::Call(it), _) if is_search(call) => it.request.is_search() && self.is_at_its_node(run, entry),
            (What::Call(it), _) => it.request.line() == line,
            (What::Input(_), _) => false,
        };
        let own = self.unused.iter().position(|entry| self.is_of(run.id, entry) && answers(entry));
        own.or_else(|| self.unused.iter().position(answers))
    }

    /// Whether the recorded run got no answer here either, because it was cancelled or is still at it.
    fn was_interrupted(&self, call: &Call) -> bool {
        let Some(Some(original)) = self.originals.get(&call.run_id) else { return false };
        let visit = self.conversation.runs.get(&call.run_id).map(|run| run.memory.visit);
        let steps = original.steps.iter().map(|(_, step)| step);
        let parts = Vec::from_iter(steps.filter(|step| Some(step.visit) == visit && step.node == call.node));
        // Most scripts' answers are not recorded, but their time is.
        let is_script = matches!(call.order.request, Request::Code(_));
        let has_left = |step: &&Step| step.trigger.is_some() || (is_script && step.call_ms.is_some());
        let was_stopped = matches!(original.status, RunStatus::Running | RunStatus::Cancelled);
        was_stopped && !parts.is_empty() && !parts.iter().any(has_left)
    }

    fn is_made_live(&self, call: &Call) -> bool {
        self.is_live && (is_search(call) || matches!(call.order.request, Request::Model(_)))
    }

    /// With its ticket open, the node needed no call.
    fn closes_ticket(&self, call: &Call) -> bool {
        self.has_ticket && matches!(&call.order.request, Request::Node(it) if it.arguments["action"] == "close_thread")
    }

    fn line(&self, call: &Call) -> String {
        let request = RecordedRequest::of(&call.order.request, call.history, &[], false);
        self.with_original_ids(request.map(|request| request.line()).unwrap_or_default())
    }

    /// A child has a new id, which a pipeline can read as `session_id`.
    fn with_original_ids(&self, text: String) -> String {
        if !text.contains("ffffffff-") {
            return text;
        }
        let pairs = self.originals.iter().filter_map(|(id, original)| Some((id, original.as_ref()?.id)));
        pairs.fold(text, |text, (id, original)| text.replace(&id.to_string(), &original.to_string()))
    }

    fn take_input(&mut self, run: RunId, RunInput { seq, cause }: &RunInput) {
        let recording = self.recording;
        for message in recording.between(self.heard, *seq).iter().filter(|message| !recording.is_own(message)) {
            let Conversation { record, transcript, .. } = &mut self.conversation;
            record.last_seq += 1;
            let heard = message.author.is_in_history().then(|| Message { seq: record.last_seq, ..message.clone() });
            transcript.get_or_insert_default().extend(heard);
        }
        self.heard = self.heard.max(*seq);
        self.change(|conversation, world| match cause {
            Cause::Began(_) => {}
            Cause::Message(words) => {
                let (text, attachments) = recording.words(words.after, *seq);
                let replied_to = words.reply_to.clone().map(|text| RepliedTo { text, seq: None });
                let (text, target) = (words.text.clone().unwrap_or(text), words.target.clone());
                conversation
                    .hand_message(run, UserMessage { text, attachments, replied_to, target, ..UserMessage::default() });
            }
            Cause::Decided(id) => {
                let open = conversation.runs[&run].own_task().and_then(|task| conversation.tasks.get(&task)).cloned();
                let Some((mut task, decided)) = open.zip(recording.tasks.iter().find(|task| task.id == *id)) else {
                    return;
                };
                task.votes.clone_from(&decided.votes);
                let (edited, own) =
                    (decided.edited_fields(), decided.decision().map_or(&[][..], |it| task.own_form(&it.outcome)));
                let fields = task
                    .form
                    .iter()
                    .chain(own)
                    .map(|it| (it.name.clone(), edited.get(&it.name).unwrap_or(&it.value).clone()));
                let fields = fields.collect();
                conversation.settle(task, fields, world);
            }
            Cause::Event(event) => {
                conversation.signal(run, Signal::Wake(Wake::Event(recording.events[event].1.clone())))
            }
            Cause::Deadline => conversation.expire(run, world),
            Cause::Requests(requests) => _ = AddRequests { run, requests: requests.clone() }.apply(conversation, world),
            Cause::Patched(patch) => _ = conversation.patch(run, patch, world),
            Cause::Cancelled => conversation.cancel_as(run, None),
            Cause::Retried => _ = conversation.retry(run, world),
        });
    }
}

fn is_search(call: &Call) -> bool {
    matches!(&call.order.request, Request::Node(request) if request.kind == Search::KIND)
}

impl Conversation {
    /// A message goes to whichever pipeline takes it today. Its writer's roles are not known any more, so only the
    /// pipeline that did take it passes an `allow`.
    fn begin_again(&mut self, original: &RecordedRun, beginning: &Beginning, world: &mut World) {
        let make = |bundle: &Arc<Bundle>| {
            let is_same = bundle.root().name == original.pipeline;
            let given = beginning.state.iter().filter(|(key, _)| {
                is_same || *key == "input" || bundle.root().header.key(key).is_some_and(|it| it.keep)
            });
            let given = Vec::from_iter(given.map(|(key, value)| (key.clone(), value.clone())));
            let mut run = new_run(original.id, bundle, bundle.root(), given.clone(), beginning.reserved.clone(), world);
            given.iter().filter(|(_, value)| value.is_null()).for_each(|(key, _)| _ = run.state.shift_remove(key));
            run.key = original.key.clone().filter(|_| is_same);
            run
        };
        let writer = beginning.reserved.began_by.as_ref().or(beginning.speaker.as_ref());
        let run = match writer.filter(|_| beginning.reserved.trigger == "message" && !beginning.has_ticket) {
            None => world.catalog.get(&original.pipeline).map(make),
            Some(writer) => {
                let message = UserMessage { addressed: !beginning.is_unaddressed, ..UserMessage::default() };
                // A trigger is chosen before the message is filed.
                let history = self
                    .transcript
                    .as_mut()
                    .map(|all| all.split_off(all.partition_point(|it| it.seq <= beginning.reserved.history_end)));
                let run =
                    self.triggers_here(&message, &writer.chat, world).into_iter().find_map(|(bundle, trigger)| {
                        let run = make(bundle);
                        let is_open = run.pipeline.name == original.pipeline
                            || (trigger.allow.is_empty() && run.lacking_inputs().is_none());
                        let holds =
                            trigger.when.as_ref().is_none_or(|when| when.holds(&self.view_of(&run, world)) == Ok(true));
                        (is_open && holds).then_some(run)
                    });
                self.transcript.get_or_insert_default().extend(history.into_iter().flatten());
                run
            }
        };
        if let Some(run) = run {
            self.launch(run, Admission::Granted, Surface::Api, world);
        }
    }
}
