//! A task: a question for staff.

mod access;
mod audience;
mod quorum;
mod reassignment;
mod role_changes;

use std::{collections::BTreeMap, time::Duration};

use baton_text::markdown::{Layout, Markdown};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub(crate) use self::audience::direct_destination;
pub use self::{quorum::RoleQuorum, reassignment::Reassignment, role_changes::FetchedRoles};
use crate::{
    chat::{Attachment, Chat, Destination, Surface},
    field::{Entries, Field},
    ids::{ConversationId, PersonId, RunId, TaskId},
    named_enum,
    people::{Identity, Who},
    phrases::Wording,
    run_status::is_rejection,
};

named_enum! {
    pub enum TaskStatus {
        Open = "open",
        Decided = "decided",
        /// Its deadline passed.
        Expired = "expired",
        /// Its run stopped waiting for it.
        Cancelled = "cancelled",
    }
}

named_enum! {
    #[derive(Default)]
    pub enum Priority {
        Low = "low",
        #[default]
        Normal = "normal",
        High = "high",
        Urgent = "urgent",
    }
}

named_enum! {
    pub enum TaskKind {
        Approval = "approval",
        /// A model's tool call, whose arguments are the form.
        ToolCall = "tool_call",
        /// A call that may or may not have taken effect.
        UnknownOutcome = "unknown_outcome",
        /// Staff hold the conversation until they hand it back.
        Takeover = "takeover",
    }
}

/// Stored as JSON, but for the two texts, which have columns of their own for search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub run_id: RunId,
    pub conversation_id: ConversationId,
    pub pipeline: String,
    pub node: String,
    pub kind: TaskKind,
    pub status: TaskStatus,
    /// One line of plain text.
    #[serde(skip)]
    pub title: String,
    /// As they were written. They are drawn from [`Task::markdown`].
    #[serde(skip)]
    pub instructions: String,
    /// Of the instructions.
    #[serde(default, skip_serializing_if = "Layout::is_all_markdown")]
    pub layout: Layout,
    pub priority: Priority,
    pub roles: Vec<String>,
    pub outcomes: Vec<String>,
    pub quorum: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub role_quorum: RoleQuorum,
    /// Grows when a vote changes a field, so that nobody approves what they have not seen.
    pub revision: u32,
    /// By revision, so that the audit log shows each entry with the title that its actor saw.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_titles: BTreeMap<u32, String>,
    pub opened_at: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub form: Vec<Field>,
    /// The fields that only one outcome asks for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forms: BTreeMap<String, Vec<Field>>,
    /// The votes on this revision, one for each person. Once it is decided, the last is the one that decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<Who>,
    /// Whoever has asked for the same since, through a trigger's `key`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_requesters: Vec<Identity>,
    /// If it is about a reported message, that message's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported_files: Option<Vec<uuid::Uuid>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_self: bool,
    /// It is a live chat whose replies everybody in the user's chat reads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_public: bool,
    /// In lower case; compared with [`Principal::aliases`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<String>,
    /// Somebody it was handed to, who may decide it whatever their roles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assigned_to: Option<Who>,
    /// Those who voted because it had been handed to them. Their votes stand when it is handed on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_assignees: Vec<Identity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<Who>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mentioned: Vec<PersonId>,
    /// Too few people can decide it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stranded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_at: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reminder: Option<Reminder>,
    /// Gone once it has happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
    /// When it was escalated for having stayed open too long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overdue_since: Option<DateTime<Utc>>,
    /// Its requester keeps withdrawing requests, so its cards notify nobody, and a reminder follows at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet_until: Option<DateTime<Utc>>,
    /// Until then, or until the user writes, it is out of the queues and reminds nobody.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snoozed_until: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<TaskTicket>,
    /// The user is asked to rate the live chat when it is handed back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub feedback: bool,
    /// Everywhere that a card has been ordered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cards: Vec<Destination>,
    /// The channels that, by their platform's word, an excluded person can read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_from: Vec<Chat>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Vote {
    pub by: Who,
    pub outcome: String,
    pub surface: Surface,
    pub at: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The roles of a quorum by role for which it can count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reminder {
    pub every: Duration,
    pub next_at: DateTime<Utc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub at: DateTime<Utc>,
    pub to: Vec<String>,
}

/// The ticket that a task is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskTicket {
    /// To its thread.
    pub link: Option<String>,
    /// The task was cancelled because the ticket closed.
    pub is_closed: bool,
}

/// A message to the user.
#[derive(Clone, Debug, Default)]
pub struct StaffReply {
    pub text: String,
    pub files: Vec<Attachment>,
    /// Moves a conversation that others can read to the user's direct messages first.
    pub privately: bool,
}

impl From<&str> for StaffReply {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

/// What somebody chose.
#[derive(Clone, Debug, Default)]
pub struct Ballot {
    pub outcome: String,
    /// Fields that are left out keep their values.
    pub fields: Entries,
    pub comment: Option<String>,
    /// The revision that they saw.
    pub revision: Option<u32>,
}

impl Ballot {
    pub fn of(outcome: impl Into<String>) -> Self {
        Self { outcome: outcome.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub enum TaskAction {
    /// Handing a conversation back is the outcome `done`.
    Decide(Ballot),
    Claim,
    Release,
    AssignToPerson(PersonId),
    AssignToRole(String),
    /// A private note. `@name` notifies that person, if they may see the task.
    Comment(String),
    Reply(StaffReply),
    /// With no time, it ends a snooze.
    Snooze(Option<DateTime<Utc>>),
    CloseTicket,
}

impl Task {
    /// The instructions.
    pub fn markdown(&self) -> Markdown {
        Markdown::stored(&self.instructions, &self.layout)
    }

    pub fn own_form(&self, outcome: &str) -> &[Field] {
        self.forms.get(outcome).map_or(&[], Vec::as_slice)
    }

    /// What somebody is asked before they choose `outcome`. A rejection needs nothing of the common form.
    pub fn form_for(&self, outcome: &str) -> Vec<Field> {
        [if is_rejection(outcome) { &[] } else { &*self.form }, self.own_form(outcome)].concat()
    }

    /// Each field once, the common ones first.
    pub fn all_fields(&self) -> Vec<Field> {
        let fields = self.form.iter().chain(self.forms.values().flatten()).map(|field| (&field.name, field));
        fields.collect::<indexmap::IndexMap<_, _>>().into_values().cloned().collect()
    }

    pub fn is_open(&self) -> bool {
        self.status == TaskStatus::Open
    }

    /// The vote that decided it.
    pub fn decision(&self) -> Option<&Vote> {
        self.votes.last().filter(|_| self.status == TaskStatus::Decided)
    }

    /// For somebody who comes too late.
    pub(crate) fn closing_words(&self) -> Wording {
        match (self.decision(), self.status) {
            (Some(vote), _) => {
                Wording::of(|it| &it.task_decided).with("name", &vote.by.name).with("outcome", &vote.outcome)
            }
            (None, TaskStatus::Expired) => Wording::of(|it| &it.task_expired),
            (None, _) if self.ended_with_ticket() => Wording::of(|it| &it.task_ticket_closed),
            (None, _) => Wording::of(|it| &it.task_cancelled),
        }
    }

    pub fn ended_with_ticket(&self) -> bool {
        self.ticket.as_ref().is_some_and(|ticket| ticket.is_closed)
    }

    pub fn holder(&self) -> Option<&Identity> {
        self.claimed_by.as_ref().map(|who| &who.identity)
    }
}
