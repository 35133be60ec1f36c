//! The graph: where a run starts, how each node is left, and that every run can end.

use std::collections::HashMap;

use baton_text::yaml::{child, closest};

use super::{Checker, declarations::MAX_NAME_BYTES};
use crate::graph::reachable;
use crate::pipeline::{END, Node};

impl<'a> Checker<'a> {
    pub(super) fn check_exits(&mut self, node: &Node) {
        let (header, outline, pointer) = (&node.header, &node.outline, self.at(node, &[]));
        let is_allowed = |next: char| next.is_alphanumeric() || "_.:-".contains(next);
        if header.name == END {
            self.error(&child(&pointer, "name"), "`END` is a target, and cannot be a node's name");
        } else if header.name.is_empty() || header.name.len() > MAX_NAME_BYTES || !header.name.chars().all(is_allowed) {
            let message =
                format!("a node's name has letters, digits, `_`, `.`, `:` and `-`, and at most {MAX_NAME_BYTES} bytes");
            self.error(&child(&pointer, "name"), message);
        }
        for (path, target, _) in outline.targets.iter().filter(|(_, target, _)| target != END) {
            self.expect_node(&self.at(node, path), target, Some(END));
        }
        let invalid_node = self.draft.invalid_nodes.get(&header.name);
        if invalid_node.is_some_and(|invalid_node| invalid_node.may_lack_exits) {
            return;
        }
        let has_no_timeout = header.timeout.is_none() && invalid_node.is_none();
        if header.on_timeout.is_some() && has_no_timeout && outline.takes_timeout && !outline.takes_retry {
            self.warn(&child(&pointer, "on_timeout"), "this never happens, because the node has no `timeout`");
        }
        if outline.targets.is_empty() && !outline.ends && !may_be_refused(node) {
            let fault = self.document.error(&child(&pointer, "name"), format!("`{}` has no way out", header.name));
            return self.found.push(fault.with_help("add `transition: END`, or name the next node"));
        }
        for (path, trigger) in &outline.triggers {
            if header.route(trigger).is_none() && !header.is_refusal(trigger) {
                self.unrouted(node, path, trigger);
            }
        }
    }

    fn unrouted(&mut self, node: &Node, path: &[String], trigger: &str) {
        let pointer = self.at(node, path);
        let text = self.document.value().pointer(&pointer).and_then(|value| value.as_str()).unwrap_or_default();
        let quoted = ['\'', '"'].iter().find_map(|quote| text.find(&format!("{quote}{trigger}{quote}")));
        let span = match quoted {
            Some(start) => self.document.span_within(&pointer, start + 1..start + 1 + trigger.len()),
            None if path.is_empty() => self.document.key_span(&child(&pointer, "transitions")),
            None => self.document.span(&pointer),
        };
        let help = match closest(trigger, node.header.transitions.keys().map(String::as_str)) {
            Some(routed) => format!("did you mean `{routed}`?"),
            None => format!("add `{trigger}` to `transitions`, or add a `transition` for every other trigger"),
        };
        let message = format!("`{}` can end with the trigger `{trigger}`, which has no route", node.header.name);
        self.found.push(self.document.error_at(span, message).with_help(help));
    }

    fn expect_node(&mut self, pointer: &str, name: &str, also: Option<&str>) {
        if !self.draft.pointers.contains_key(name) {
            let known = self.draft.nodes_to_check().map(|node| node.header.name.as_str()).chain(also);
            self.found.push(self.document.error(pointer, format!("there is no node `{name}`")).suggesting(name, known));
        }
    }

    pub(super) fn check_flow(&mut self) {
        let (nodes, header) = (&self.pipeline.nodes, &self.pipeline.header);
        if nodes.is_empty() && self.draft.faults.is_empty() {
            return self.error("/nodes", "a pipeline needs at least one node under `nodes`");
        }
        self.check_entry();
        header.finally.iter().for_each(|name| self.expect_node("/finally", name, None));
        // With part of the graph missing, too much would seem to be cut off.
        if self.draft.damaged.is_empty() {
            self.check_reachable();
            self.check_can_end();
        }
    }

    fn check_entry(&mut self) {
        let Some(entry) = self.pipeline.entry() else {
            if self.draft.faults.is_empty() {
                let first = self.pipeline.nodes.keys().next().map_or("NODE", String::as_str);
                let help = format!("add `entry_point: {first}`, or give one node `type: initial`");
                self.found.push(self.document.error("/nodes", "the pipeline has no entry point").with_help(help));
            }
            return;
        };
        self.expect_node("/entry_point", entry, None);
        if self.pipeline.nodes.get(entry).is_some_and(|node| node.kind == "router") {
            let fault = self.document.error("/entry_point", "the entry point cannot be a `router`");
            self.found.push(fault.with_help("put a node of `type: initial` before it"));
        }
        for node in self.pipeline.nodes.values().filter(|node| node.kind == "initial" && node.header.name != entry) {
            let message = format!("there is exactly one entry point, and it is `{entry}`");
            let fault = self.document.error(&child(&self.at(node, &[]), "type"), message);
            self.found.push(fault.with_help("make this node a `script`"));
        }
    }

    fn check_reachable(&mut self) {
        let nodes = &self.pipeline.nodes;
        let Some(entry) = self.pipeline.entry().filter(|entry| nodes.contains_key(*entry)) else { return };
        // A misspelt target was meant to lead somewhere, and has been reported.
        let meant = |target: &'a str| {
            if nodes.contains_key(target) || target == END {
                Some(target)
            } else {
                closest(target, nodes.keys().map(String::as_str))
            }
        };
        let next = |&name: &&str| nodes.get(name).into_iter().flat_map(targets).filter_map(meant);
        let reached =
            reachable([entry].into_iter().chain(self.pipeline.header.finally.as_deref().and_then(meant)), next);
        for node in nodes.values().filter(|node| !reached.contains(node.header.name.as_str())) {
            let message = format!("`{}` is unreachable: no path from `{entry}` leads to it", node.header.name);
            let fault = self.document.error(&child(&self.at(node, &[]), "name"), message);
            self.found.push(fault.with_help("route to it, or remove it"));
        }
    }

    fn check_can_end(&mut self) {
        let nodes = &self.pipeline.nodes;
        let mut sources: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, node) in nodes {
            targets(node).for_each(|target| sources.entry(target).or_default().push(name));
        }
        // Besides `END`, a missing target or way out counts, having been reported.
        let is_exit = |node: &&Node| {
            let leaves = node.outline.targets.is_empty() || targets(node).any(|target| !nodes.contains_key(target));
            leaves || node.outline.ends || node.outline.asks || may_be_refused(node)
        };
        let exits = nodes.values().filter(is_exit).map(|node| node.header.name.as_str());
        let can_end = reachable(exits, |name| sources.get(name).cloned().unwrap_or_default());
        let trapped: Vec<_> = nodes.values().filter(|node| !can_end.contains(node.header.name.as_str())).collect();
        if let Some(first) = trapped.first() {
            let names: Vec<_> = trapped.iter().take(10).map(|node| node.header.name.as_str()).collect();
            let message =
                format!("a run can never end from `{}`: no path reaches an end or an `ask`", names.join("`, `"));
            let fault = self.document.error(&child(&self.at(first, &[]), "name"), message);
            self.found.push(fault.with_help("add a route to `END` or to a `terminal` node"));
        }
    }
}

pub(super) fn targets(node: &Node) -> impl Iterator<Item = &str> {
    node.outline.targets.iter().map(|(_, target, _)| target.as_str())
}

/// Whether it is known to give a refusal that has no route, which ends the run.
fn may_be_refused(node: &Node) -> bool {
    let ends = |trigger: &str| node.header.is_refusal(trigger) && node.header.route(trigger).is_none();
    node.outline.triggers.iter().any(|(_, trigger)| ends(trigger))
}
