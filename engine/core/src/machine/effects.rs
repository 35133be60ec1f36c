//! What a conversation's commands ask of the world. It is written with the state, and acted on after the commit.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::Receipt;
use crate::{
    audit::NewAuditEntry,
    chat::{Chat, Destination, Message, Outbound, Rating},
    ids::{CallId, ConversationId, EventId, RunId},
    masking::Mask,
    people::Who,
    pipeline::{CallOrder, JoinedRequest},
};

#[derive(Default)]
pub struct Effects {
    pub messages: Vec<Message>,
    /// What the user has made of messages, by their places.
    pub ratings: BTreeMap<i64, Rating>,
    /// The threads and direct chats whose messages now come to this conversation, or no longer do.
    pub routes: BTreeMap<String, bool>,
    /// Its user has not been seen under this name here.
    pub has_new_name: bool,
    /// Its user has spoken, so what was queued as a greeting must not be overtaken by the reply.
    pub ends_greeting: bool,
    /// For the runs that hold their keys.
    pub joined: Vec<(RunId, JoinedRequest)>,
    /// Those of these runs that its user has joined, each with its conversation.
    pub joined_runs: Vec<(RunId, crate::ids::ConversationId)>,
    pub deleted_attachments: Vec<Uuid>,
    pub outbox: Vec<(Destination, Outbound)>,
    pub activity: Vec<NewAuditEntry>,
    pub calls: Vec<Call>,
    pub cancelled_calls: Vec<CallId>,
    pub events: Vec<Event>,
    pub receipts: Vec<(Receipt, Option<RunId>)>,
    /// Staff took over, so replies that are being streamed must stop.
    pub silenced: bool,
}

impl Effects {
    /// The new calls, but for those that were cancelled in the same batch.
    pub fn live_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| !self.cancelled_calls.contains(&call.id))
    }
}

/// One try at something outside the process. It is stored before it leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub run_id: RunId,
    pub conversation_id: ConversationId,
    pub pipeline: String,
    pub node: String,
    pub order: CallOrder,
    pub idempotency_key: Uuid,
    /// How many tries have failed before this one.
    pub failures: u8,
    pub not_before: DateTime<Utc>,
    /// The conversation as it stood: the messages after the first number, up to the second.
    pub history: (i64, i64),
    /// What guardrails keep from a model in those messages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<Mask>,
    /// Where somebody is watching for the answer.
    pub chat: Option<Chat>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Event {
    pub id: EventId,
    pub name: String,
    pub payload: Value,
    pub emitted_at: DateTime<Utc>,
    /// The conversation of the run that emitted it, so that erasing a person can follow their words.
    pub origin: Option<ConversationId>,
    /// Whoever asked for that run. They count as having asked for the runs that the event starts.
    #[cfg_attr(feature = "sqlx", sqlx(json(nullable)))]
    pub requester: Option<Who>,
    /// The depth of the runs that it starts.
    pub depth: i16,
    /// The pipelines whose webhook signature it bore.
    pub signed_for: Vec<String>,
}
