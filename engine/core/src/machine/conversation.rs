//! A conversation with its active runs and open tasks: the unit that is locked, loaded, changed and written.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use baton_expr::Name;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Need, Receipt, Run, TaskCounts, Ticket, Waiting, World, effects::Effects, memory::is_default};
use crate::{
    call::CallRecord,
    chat::{ChatInfo, Destination, Message, Outbound, Placement, Speaker, UserMessage, Version},
    ids::{CallId, ConversationId, RunId, TaskId},
    limits::weigh,
    masking::Mask,
    pipeline::{Branches, Node, Wake},
    refusal::Refusal,
    run_status::RunStatus,
    task::Task,
};

pub struct Conversation {
    pub id: ConversationId,
    pub record: Record,
    /// The active runs, and any other that a command names.
    pub runs: BTreeMap<RunId, Box<Run>>,
    /// The open tasks, and any other that a command names.
    pub tasks: BTreeMap<TaskId, Task>,
    pub changed_tasks: BTreeSet<TaskId>,
    /// Those of the changed tasks that are not stored yet.
    pub new_tasks: BTreeSet<TaskId>,
    /// Those of the commands' receipts that exist already.
    pub receipts: HashMap<Receipt, Option<RunId>>,
    /// The finished calls, with their attempts, whose leases still held.
    pub leased_calls: BTreeSet<(CallId, i32)>,
    pub transcript: Option<Vec<Message>>,
    /// The runs whose unsettled children are among `runs`.
    pub children_loaded: BTreeSet<RunId>,
    pub task_counts: Option<TaskCounts>,
    /// The answer to [`Need::Exclusions`].
    pub exclusions: Option<super::Exclusions>,
    pub effects: Effects,
    pub(super) agenda: VecDeque<Job>,
}

/// The conversation's own row. There is none until it has a message.
#[derive(Default)]
pub struct Record {
    pub speaker: Option<Speaker>,
    pub last_seq: i64,
    /// `/new` hides the messages up to this one from models and from `messages`.
    pub history_start: i64,
    /// The latest message that the user or a guest wrote.
    pub last_user_seq: i64,
    pub last_message_at: Option<DateTime<Utc>>,
    /// When the messages that are being gathered are due to be handed to a run, or a ticket is due to close.
    pub wake_at: Option<DateTime<Utc>>,
    pub memory: ConversationMemory,
    pub is_stored: bool,
    pub changed: bool,
}

/// Stored as JSON, so its names are fixed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ConversationMemory {
    /// Messages that no run has been ready for. They join the transcript when a run receives them, so that
    /// a model always sees its last answer before them.
    #[serde(rename = "unheard", skip_serializing_if = "is_default")]
    pub queued: Vec<QueuedMessage>,
    /// The values of keys with `keep`.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Map<String, Value>,
    /// What the bot will say once staff hand the conversation back.
    #[serde(skip_serializing_if = "is_default")]
    pub held: Vec<Outbound>,
    /// Where the messages went whose handles 0.1.0 stored, which do not say so themselves.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_elsewhere: VecDeque<(i64, Destination)>,
    #[serde(skip_serializing_if = "is_default")]
    pub masks: Vec<Mask>,
    /// When the user was last told that they cannot be served.
    #[serde(skip_serializing_if = "is_default")]
    pub warned_at: Option<DateTime<Utc>>,
    /// When a waiting user was last told where things stand.
    #[serde(skip_serializing_if = "is_default")]
    pub told_at: Option<DateTime<Utc>>,
    /// Of the latest messages, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: Vec<Version>,
    /// How many edits staff have been told of since the latest request.
    #[serde(skip_serializing_if = "is_default")]
    pub edit_notices: u8,
    /// Until then, new tasks notify nobody.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet_until: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "is_default")]
    pub place: Placement,
    #[serde(skip_serializing_if = "is_default")]
    pub language: Option<String>,
    /// All that its user has done lately is to join, so nobody waits for what the bot says.
    #[serde(skip_serializing_if = "is_default")]
    pub is_greeting: bool,
    /// What waits for the ticket's thread to be opened.
    #[serde(skip_serializing_if = "is_default")]
    pub for_thread: Vec<Outbound>,
    /// The latest entry of the outbox that was for its lost thread, and has been queued again elsewhere.
    #[serde(skip_serializing_if = "is_default")]
    pub last_diverted_entry: i64,
    /// The open ones. Only a test chat can have several.
    #[serde(skip_serializing_if = "is_default")]
    pub tickets: Vec<Ticket>,
    /// The one that taking the conversation over would reopen.
    #[serde(skip_serializing_if = "is_default")]
    pub closed_ticket: Option<Ticket>,
    /// The last message of the live chat that has been shown under its cards.
    #[serde(skip_serializing_if = "is_default")]
    pub relayed_seq: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedMessage {
    pub at: DateTime<Utc>,
    #[serde(rename = "utterance")]
    pub message: UserMessage,
    pub platform_roles: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub chat_info: ChatInfo,
    /// Who wrote it and where, if that is not the conversation's own user in its own chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_by: Option<Speaker>,
}

/// Something that a run has yet to react to.
pub(super) struct Job {
    pub run: RunId,
    /// It is dropped if the run has moved on from this visit.
    pub visit: Option<u32>,
    pub signal: Signal,
}

pub(super) enum Signal {
    Enter,
    Wake(Wake<'static>),
    /// The answer of this call, whose draft the user may be watching.
    Answered(CallId, Wake<'static>),
    ChildEnded(RunId),
    Cancel,
    Fail(String),
}

impl Conversation {
    pub fn new(id: ConversationId) -> Self {
        Self {
            id,
            record: Record::default(),
            runs: BTreeMap::new(),
            tasks: BTreeMap::new(),
            changed_tasks: BTreeSet::new(),
            new_tasks: BTreeSet::new(),
            receipts: HashMap::new(),
            leased_calls: BTreeSet::new(),
            transcript: None,
            children_loaded: BTreeSet::new(),
            task_counts: None,
            exclusions: None,
            effects: Effects::default(),
            agenda: VecDeque::new(),
        }
    }

    /// Does the next thing that there is to do, and says whether there was one.
    pub fn advance(&mut self, world: &mut World) -> Result<bool, Need> {
        let Some(job) = self.agenda.front() else {
            self.update_statuses();
            if self.finish_closing(world) || self.dispatch_queued(world)? {
                return Ok(true);
            }
            self.relay(world);
            self.end_diversion_when_idle();
            self.plan_closing(world);
            return Ok(false);
        };
        if !matches!(job.signal, Signal::Cancel | Signal::Fail(_)) {
            self.ready_to_visit(job.run)?;
            self.ready_to_branch(job)?;
        }
        if let Some(Job { run, visit, signal }) = self.agenda.pop_front() {
            self.with_run(run, |conversation, run| {
                if run.status.is_active() && visit.is_none_or(|visit| visit == run.memory.visit) {
                    conversation.react(run, signal, world);
                    world.hurry |= run.unsaved.work.is_heavy();
                }
            });
        }
        Ok(true)
    }

    pub fn unsaved_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.values().map(Box::as_ref).filter(|run| run.unsaved.row)
    }

    /// About how much of its runs' values there is to write.
    pub fn unsaved_bytes(&self) -> usize {
        let values = self.unsaved_runs().flat_map(|run| {
            let changes = run.unsaved.trace.iter().flat_map(|step| step.changes.values());
            let branches = run.unsaved.branches.values().flat_map(Branches::unsaved).map(|(.., value)| value);
            let remembered = run.memory.notes.values().chain(branches).chain([&run.memory.reserved.result]);
            run.state.values().chain(changes).chain(remembered)
        });
        let calls = self.unsaved_runs().flat_map(|run| &run.unsaved.trace).flat_map(|step| &step.calls);
        values.filter_map(|value| weigh(value, usize::MAX)).chain(calls.map(CallRecord::bytes)).sum()
    }

    /// The changed tasks that are `new`, or else those that are stored already.
    pub fn unsaved_tasks(&self, new: bool) -> impl Iterator<Item = &Task> {
        let wanted = self.changed_tasks.iter().filter(move |id| self.new_tasks.contains(id) == new);
        wanted.filter_map(|id| self.tasks.get(id))
    }

    pub(super) fn run(&self, id: RunId) -> Result<&Run, Refusal> {
        self.runs.get(&id).map(Box::as_ref).ok_or_else(|| Refusal::no_such("run"))
    }

    pub(super) fn task(&self, id: TaskId) -> Result<&Task, Refusal> {
        self.tasks.get(&id).ok_or_else(|| Refusal::no_such("task"))
    }

    /// Oldest first.
    pub(super) fn active_runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.values().map(Box::as_ref).filter(|run| run.status.is_active())
    }

    /// The run, and then its ancestors.
    pub(super) fn lineage<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Run> {
        std::iter::successors(Some(run), |run| self.runs.get(&run.parent?).map(Box::as_ref))
    }

    /// Lifts a run out, so that both it and the conversation can be changed.
    pub(super) fn with_run<T>(&mut self, id: RunId, change: impl FnOnce(&mut Self, &mut Run) -> T) -> Option<T> {
        let mut run = self.runs.remove(&id)?;
        run.unsaved.row = true;
        let changed = change(self, &mut run);
        self.runs.insert(id, run);
        Some(changed)
    }

    /// Queues a signal for the visit that the run is at now.
    pub(super) fn signal(&mut self, run: RunId, signal: Signal) {
        let for_any_visit = matches!(signal, Signal::Cancel | Signal::Fail(_));
        let visit = self.runs.get(&run).map(|run| run.memory.visit).filter(|_| !for_any_visit);
        self.agenda.push_back(Job { run, visit, signal });
    }

    pub(super) fn ready_to_visit(&self, run: RunId) -> Result<(), Need> {
        self.run(run).map_or(Ok(()), |run| self.ready_for(run))
    }

    pub(super) fn ready_for(&self, run: &Run) -> Result<(), Need> {
        if run.memory.seeks_children && !self.children_loaded.contains(&run.id) {
            return Err(Need::UnsettledChildren(run.id));
        }
        let opens_live_chat = run.own_task().is_none() && run.current_node().is_some_and(|it| it.outline.takes_over);
        if opens_live_chat && self.exclusions.is_none() {
            return Err(Need::Exclusions);
        }
        let reads = |run: &Run| {
            // A model's call loads the transcript by itself, unless the run has written its own `messages`.
            let shows_own = |node: &Node| node.outline.reads.iter().any(|(_, key)| key == "messages");
            run.current_node().is_some_and(|node| {
                node.reads_transcript || (run.memory.reserved.messages.is_some() && shows_own(node))
            })
        };
        if self.transcript.is_none() && reads(run) { Err(Need::Transcript) } else { Ok(()) }
    }

    /// For a trigger's `when` or `key`.
    pub(super) fn ready_to_read(&self, names: &[Name]) -> Result<(), Need> {
        let reads = names.iter().any(|read| matches!(&*read.name, "messages" | "chat_history"));
        if reads && self.transcript.is_none() { Err(Need::Transcript) } else { Ok(()) }
    }

    /// Derives each active run's status, task and next wake from what it and its descendants wait for.
    fn update_statuses(&mut self) {
        let mut working = BTreeSet::new();
        let mut tasks = BTreeMap::new();
        for run in self.active_runs() {
            let works = matches!(run.memory.waiting, None | Some(Waiting::Turn | Waiting::Call(_)));
            for ancestor in self.lineage(run) {
                working.extend(works.then_some(ancestor.id));
                run.own_task().map(|task| tasks.entry(ancestor.id).or_insert(task));
            }
        }
        for run in self.runs.values_mut().filter(|run| run.status.is_active()) {
            let status = if working.contains(&run.id) { RunStatus::Running } else { RunStatus::Waiting };
            let task = run.own_task().and_then(|task| self.tasks.get(&task));
            let wake_at = task.and_then(Task::next_timer).into_iter().chain(run.memory.deadline).min();
            let settled = (status, tasks.get(&run.id).copied(), wake_at);
            run.unsaved.row |= settled != (run.status, run.task_id, run.wake_at);
            (run.status, run.task_id, run.wake_at) = settled;
            if status == RunStatus::Waiting {
                run.memory.steps_since_wait = 0;
                run.memory.overtaken = false;
            }
        }
    }
}
