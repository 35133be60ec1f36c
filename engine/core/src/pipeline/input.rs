//! What has come to a run from outside, apart from its calls' answers. The trace keeps it, so that the run can be
//! played again. What is stored elsewhere is only referred to. It is stored as JSON, so its names are fixed.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{JoinedRequest, Reserved};
use crate::{
    chat::{Speaker, TargetMessage},
    ids::{EventId, TaskId},
    masking::Mask,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInput {
    /// The conversation's last message at that moment.
    pub seq: i64,
    pub cause: Cause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Began(Box<Beginning>),
    Message(Box<Words>),
    Decided(TaskId),
    Event(EventId),
    Deadline,
    Requests(Vec<JoinedRequest>),
    Patched(Map<String, Value>),
    Cancelled,
    Retried,
}

/// What a user wrote, as far as the transcript does not tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Words {
    /// The user's messages after this one were taken together, with their files.
    pub after: i64,
    /// `None` if it is the text of the last of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Box<TargetMessage>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Beginning {
    /// The keys that did not have their defaults. `input` is left out if it is the user's last message.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub state: Map<String, Value>,
    /// Without `attachments`, which are those of the user's messages after `history_end`.
    pub reserved: Reserved,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<Speaker>,
    #[serde(skip_serializing_if = "is_zero")]
    pub history_start: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<Mask>,
    /// The message was not addressed to the bot, which listens to all of that chat.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unaddressed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_ticket: bool,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}
