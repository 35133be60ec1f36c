//! What can follow what in the original, which decides how much must be carried along.

use baton_core::graph::reachable;
use baton_core::pipeline::END;
use indexmap::IndexSet;
use serde_json::Value;

use super::{Graph, Node, clean};
use crate::import::text::mentions;

impl<'a> Graph<'a, '_> {
    /// Every node that any field of `node` names, and `END`. It may be more than the node can go to.
    pub(super) fn successors(&self, node: &Node<'a>) -> Vec<String> {
        fn texts<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
            match value {
                Value::String(text) => found.extend(text.split(['{', '}', '\n', '"', '\''])),
                Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
                Value::Object(entries) => entries.values().for_each(|item| texts(item, found)),
                _ => {}
            }
        }
        let (written, mut found) = (node.part.value, Vec::new());
        let fields = ["transition", "routes", "nodes", "default_output", "condition", "decision"];
        fields.iter().for_each(|field| texts(&written[field], &mut found));
        let mut names: Vec<_> = found.into_iter().filter_map(|id| self.resolve(id)).collect();
        let has_default =
            !written["transition"].is_null() || !written["default_output"].is_null() || node.kind == "hitl";
        names.extend((!has_default).then(|| END.to_owned()));
        names
    }

    /// The name here of an id there. A node of type `end` is the end.
    pub(super) fn resolve(&self, id: &str) -> Option<String> {
        let name = self.out.name_of(&clean(id)).or_else(|| (id.trim() == END).then(|| END.to_owned()))?;
        Some(if self.nodes.iter().any(|node| node.name == name && node.kind == "end") { END.to_owned() } else { name })
    }

    /// The nodes in `starts` and all that can follow them, going on only through the nodes that `passes` accepts.
    pub(super) fn following(&self, starts: Vec<String>, passes: impl Fn(&Node<'a>) -> bool) -> IndexSet<String> {
        reachable(starts, |name| {
            let node = self.nodes.iter().find(|node| node.name == *name && passes(node));
            node.map(|node| self.successors(node)).unwrap_or_default()
        })
    }

    /// Whether one of these nodes, or any that can follow, may read `input` or `messages`.
    pub(super) fn is_read_from(&self, starts: Vec<String>, key: &str) -> bool {
        let following = self.following(starts, |_| true);
        self.nodes.iter().any(|node| following.contains(&node.name) && node.may_read(key))
    }

    /// Whether the conversation may be read once `node` has added to it, by its own routing or later.
    pub(super) fn needs_messages_after(&self, node: &Node<'a>) -> bool {
        let written = node.part.value;
        let routes_by_them =
            written["decision"].is_object() || mentions(&written["condition"].to_string(), "last_message");
        routes_by_them || self.is_read_from(self.successors(node), "messages")
    }
}

impl Node<'_> {
    fn may_read(&self, key: &str) -> bool {
        const FIELDS: [&str; 8] =
            ["input_mapping", "condition", "decision", "description", "template", "prompt", "task", "user_message"];
        let written = self.part.value;
        let text = FIELDS.map(|field| written[field].to_string()).concat().replace("\\n", " ");
        let has_task = written["input_mapping"].get("task").is_some();
        // These show a model the keys under `input`, or else the conversation.
        let shows_input = matches!(self.kind.as_str(), "decision" | "tool")
            || written["decision"].is_object()
            || (self.kind == "llm" && !has_task);
        let is_shown = shows_input && (key == "messages" || mentions(&written["input"].to_string(), key));
        is_shown || mentions(&text, key) || (key == "messages" && mentions(&text, "last_message"))
    }
}
