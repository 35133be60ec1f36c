//! All that is stored of one run and its children, put together so that it can be played again.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    call::{CallRecord, Usage},
    chat::{Attachment, Author, Message},
    ids::{ConversationId, EventId, RunId},
    pipeline::{Beginning, Cause, RunInput, Step},
    run_status::RunStatus,
    task::Task,
};

pub struct Recording {
    pub conversation: ConversationId,
    /// The one that it is pinned to.
    pub definition: uuid::Uuid,
    /// The root first, and then its descendants as they began.
    pub runs: Vec<RecordedRun>,
    /// Of the whole conversation, oldest first.
    pub messages: Arc<Vec<Message>>,
    pub tasks: Vec<Task>,
    /// The name and the payload of those that woke a run.
    pub events: HashMap<EventId, (String, Value)>,
}

pub struct RecordedRun {
    pub id: RunId,
    pub parent: Option<RunId>,
    pub pipeline: String,
    pub key: Option<String>,
    pub status: RunStatus,
    pub output: Value,
    /// As they were stored, each with the time of its commit.
    pub steps: Vec<(DateTime<Utc>, Step)>,
}

/// Something that came to a run from outside.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub at: DateTime<Utc>,
    pub run: &'a RecordedRun,
    pub node: &'a str,
    pub what: What<'a>,
}

#[derive(Clone, Copy)]
pub enum What<'a> {
    Input(&'a RunInput),
    Call(&'a CallRecord),
}

/// What a run did that people can see.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Conduct {
    /// `None` if no pipeline takes the message.
    pub pipeline: Option<String>,
    pub status: Option<RunStatus>,
    /// The nodes that it visited, and then those of its children, as `child/node`.
    pub path: Vec<String>,
    /// What it said, the tasks that it opened, its events, and its output if it had no chat.
    pub answers: Vec<String>,
}

impl Recording {
    pub fn root(&self) -> &RecordedRun {
        &self.runs[0]
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        for (run, (at, step)) in self.runs.iter().flat_map(|run| run.steps.iter().map(move |step| (run, step))) {
            let all = step.calls.iter().map(What::Call).chain(step.inputs.iter().map(What::Input));
            entries.extend(all.map(|what| Entry { at: *at, run, node: &step.node, what }));
        }
        entries.sort_by_key(|entry| entry.at);
        entries
    }

    /// When and after which message it began, and how. `None` if that was not recorded, or has been pruned.
    pub fn beginning(&self) -> Option<(DateTime<Utc>, i64, Beginning)> {
        let (at, step) = self.root().steps.first()?;
        let RunInput { seq, cause: Cause::Began(beginning) } = step.inputs.first()? else { return None };
        let (mut beginning, after) = (Beginning::clone(beginning), beginning.reserved.history_end);
        if *seq > after && self.between(after, *seq).is_empty() {
            return None;
        }
        let (text, attachments) = self.words(after, *seq);
        beginning.state.entry("input").or_insert(text.into());
        beginning.reserved.attachments = attachments;
        Some((*at, *seq, beginning))
    }

    /// The messages after the first number, up to the second.
    pub fn between(&self, after: i64, last: i64) -> &[Message] {
        let end = self.messages.partition_point(|message| message.seq <= last);
        &self.messages[self.messages[..end].partition_point(|message| message.seq <= after)..end]
    }

    /// The text of the user's last message among those, and the files of all of theirs.
    pub fn words(&self, after: i64, last: i64) -> (String, Vec<Attachment>) {
        let written = self.between(after, last).iter().filter(|message| message.author == Author::User);
        let text = written.clone().next_back().map(|message| message.text.clone()).unwrap_or_default();
        (text, written.flat_map(|message| message.attachments.clone()).collect())
    }

    pub fn is_own(&self, message: &Message) -> bool {
        self.runs.iter().any(|run| message.run_id == Some(run.id))
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.runs.iter().flat_map(|run| &run.steps).map(|(_, step)| step)
    }

    pub fn usage(&self) -> Usage {
        self.steps().filter_map(|step| step.usage).fold(Usage::default(), |mut sum, more| {
            sum += more;
            sum
        })
    }

    /// What its nodes sent, oldest first. `None` if one of the messages was dropped, as it is when staff take over.
    pub fn said(&self) -> Option<Vec<&Message>> {
        let mut places = Vec::from_iter(self.steps().flat_map(|step| &step.said));
        places.sort();
        places.into_iter().map(|seq| self.between(seq - 1, *seq).first()).collect()
    }

    pub fn conduct(&self) -> Conduct {
        let (root, said) = (self.root(), self.said().unwrap_or_default());
        let paths =
            self.runs.iter().map(|run| (&*run.pipeline, Vec::from_iter(run.steps.iter().map(|(_, step)| step))));
        let has_chat = self.beginning().is_some_and(|(.., beginning)| beginning.speaker.is_some());
        Conduct::new(root.status, paths, said, &self.tasks, Some(&root.output).filter(|_| !has_chat))
    }
}

impl Conduct {
    /// `runs` are each run's pipeline and steps, the root first.
    pub(crate) fn new<'a>(
        status: RunStatus,
        runs: impl Iterator<Item = (&'a str, Vec<&'a Step>)>,
        said: Vec<&Message>,
        tasks: impl IntoIterator<Item = &'a Task>,
        output: Option<&Value>,
    ) -> Self {
        let (mut pipeline, mut path, mut did) = (None, Vec::new(), Vec::new());
        for (name, steps) in runs {
            let prefix = if pipeline.is_some() { format!("{name}/") } else { String::new() };
            pipeline.get_or_insert_with(|| name.to_owned());
            did.extend(steps.iter().flat_map(|step| &step.did).map(|line| format!("({line})")));
            let visits = steps.chunk_by(|step, next| step.visit == next.visit);
            path.extend(visits.map(|parts| format!("{prefix}{}", parts[0].node)));
        }
        let message = |message: &Message| {
            let to = message.name.iter().map(|chat| format!("(To {chat}) "));
            let files = message.attachments.iter().map(|file| format!("\n(File: {})", file.name));
            to.chain([message.text.clone()]).chain(files).collect()
        };
        let task = |task: &Task| format!("(Task) {}", task.earlier_titles.values().next().unwrap_or(&task.title));
        let output = output.filter(|it| status == RunStatus::Completed && !it.is_null());
        let output = output.map(|output| format!("(Output) {}", baton_text::plain(output)));
        let answers = said.into_iter().map(message).chain(tasks.into_iter().map(task)).chain(did).chain(output);
        Self { pipeline, status: Some(status), path, answers: answers.collect() }
    }
}

impl Task {
    /// The fields as they were when it was decided, if staff changed any.
    pub fn edited_fields(&self) -> Map<String, Value> {
        let own = self.decision().map_or(&[][..], |vote| self.own_form(&vote.outcome));
        let fields = self.form.iter().chain(own).filter(|_| self.revision > 1);
        fields.map(|field| (field.name.clone(), field.value.clone())).collect()
    }
}
