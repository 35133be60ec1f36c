//! What every node has, whatever its type.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Behaviour, DurationTemplate, Header, Outline, Outliner};
use crate::run_status::is_rejection;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeHeader {
    /// Letters, digits, `_`, `.`, `:` and `-`.
    pub name: String,
    pub description: Option<String>,
    /// The next node, or `END`. With `transitions`, the way out for any trigger that is not a refusal.
    pub transition: Option<String>,
    /// The next node for each trigger.
    #[serde(default)]
    pub transitions: IndexMap<String, String>,
    /// How long the node may wait, or one try of its call may take.
    pub timeout: Option<DurationTemplate>,
    /// Another name for the `timeout` trigger.
    pub on_timeout: Option<String>,
    pub retry: Option<Retry>,
    /// Where the editor draws it.
    pub position: Option<Position>,
}

impl NodeHeader {
    /// The keys of a node's YAML that belong here. `type` picks the behaviour, which gets the rest.
    pub const FIELDS: &[&str] =
        &["name", "description", "transition", "transitions", "timeout", "on_timeout", "retry", "position"];

    pub fn timeout_trigger(&self) -> &str {
        self.on_timeout.as_deref().unwrap_or("timeout")
    }

    /// Refusals never take the fallback `transition`.
    pub fn is_refusal(&self, trigger: &str) -> bool {
        is_rejection(trigger) || self.is_runtime_trigger(trigger)
    }

    /// Triggers that only the runtime gives: never a button, never a model's choice.
    pub(crate) fn is_runtime_trigger(&self, trigger: &str) -> bool {
        let renamed = trigger == self.timeout_trigger() && !is_rejection(trigger);
        renamed || matches!(trigger, "timeout" | "error")
    }

    pub fn route(&self, trigger: &str) -> Option<&str> {
        let fallback = || self.transition.as_ref().filter(|_| !self.is_refusal(trigger));
        self.transitions.get(trigger).or_else(fallback).map(String::as_str)
    }

    /// The keys of `transitions` that a person or a model may choose.
    pub fn choices(&self) -> impl Iterator<Item = &str> {
        self.transitions.keys().map(String::as_str).filter(|trigger| !self.is_runtime_trigger(trigger))
    }
}

/// How a call that failed is tried again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Tries in all, the first included. Default: 3.
    pub attempts: Option<std::num::NonZeroU8>,
    /// The pause before the second try, which doubles for each further one. Default: `1s`.
    pub backoff: Option<DurationTemplate>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug)]
pub struct Node {
    pub header: NodeHeader,
    /// The node's `type`.
    pub kind: &'static str,
    pub outline: Outline,
    pub(crate) behaviour: Box<dyn Behaviour>,
    /// Whether the conversation's messages must be loaded before it runs.
    pub(crate) reads_transcript: bool,
}

impl Node {
    pub fn new(pipeline: &Header, header: NodeHeader, kind: &'static str, behaviour: Box<dyn Behaviour>) -> Self {
        let outline = Outliner::describe(pipeline, &header, &*behaviour);
        let reads_transcript = outline.evaluates("messages") || outline.evaluates("chat_history");
        Self { header, kind, outline, behaviour, reads_transcript }
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        self.outline.targets.iter().map(|(_, target, _)| target.as_str())
    }
}
