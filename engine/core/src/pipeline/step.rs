//! An entry of a run's trace.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::RunInput;
use crate::call::{CallRecord, Usage};

/// What one visit did, in the trace. A visit that waits is stored in several parts, which [`Step::absorb`] joins.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Step {
    pub visit: u32,
    pub node: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// Which of a router's routes it took, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<usize>,
    /// The keys that it changed, with their new values.
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub changes: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    /// Each try of each call: its `request`, its `answer` or `failure`, and its `ms`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub calls: Vec<CallRecord>,
    /// The `seq` of each message that it sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub said: Vec<i64>,
    /// Whom it asked to decide and which events it emitted, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub did: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub inputs: Vec<RunInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub usage: Option<Usage>,
    /// Milliseconds spent in calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_ms: Option<u64>,
}

impl Step {
    /// It drops the later part's inputs, which are of use only with that part's time.
    pub fn absorb(&mut self, later: Step) {
        self.trigger = later.trigger.or(self.trigger.take());
        self.route = later.route.or(self.route);
        self.reasoning = later.reasoning.or(self.reasoning.take());
        self.error = later.error.or(self.error.take());
        self.changes.extend(later.changes);
        self.logs.extend(later.logs);
        self.calls.extend(later.calls);
        self.said.extend(later.said);
        self.did.extend(later.did);
        if let Some(more) = later.usage {
            let usage = self.usage.get_or_insert_default();
            usage.input_tokens += more.input_tokens;
            usage.output_tokens += more.output_tokens;
        }
        if let Some(more) = later.call_ms {
            *self.call_ms.get_or_insert(0) += more;
        }
    }
}
