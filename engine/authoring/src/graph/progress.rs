//! The nodes and edges of a pipeline that a run has been through.

use std::collections::HashSet;

use baton_core::{
    RunStatus,
    machine::PathStep,
    pipeline::{END, Node, Outliner, Path, Pipeline},
};

use super::Edge;

/// How far a run has come. The default is no run.
#[derive(Debug, Default)]
pub struct Progress {
    pub visited: HashSet<String>,
    /// Each edge by its node and its field, since several may lead to one target.
    pub taken: HashSet<(String, Path)>,
    /// The node at which the run still is.
    pub current: Option<String>,
    pub failed: Option<String>,
}

impl Progress {
    pub fn new(pipeline: &Pipeline, path: &[PathStep], status: RunStatus) -> Self {
        let taken = path.iter().enumerate().filter_map(|(index, step)| {
            let next = path.get(index + 1).map(|next| next.node.as_str());
            let has_ended =
                status == RunStatus::Completed && (next.is_none() || next == pipeline.header.finally.as_deref());
            let leads_there = |target: &str| Some(target) == next || (has_ended && target == END);
            Some((step.node.clone(), exit(pipeline.nodes.get(&step.node)?, step, leads_there)?))
        });
        let last = path.last().map(|step| step.node.clone());
        Self {
            visited: path.iter().map(|step| step.node.clone()).collect(),
            taken: taken.collect(),
            current: last.clone().filter(|_| status.is_active()),
            failed: last.filter(|_| status == RunStatus::Failed),
        }
    }

    pub(crate) fn has_taken(&self, edge: &Edge) -> bool {
        self.taken.contains(&(edge.from.clone(), edge.field.clone()))
    }
}

/// The field that named where the run went from `node`.
fn exit(node: &Node, step: &PathStep, leads_there: impl Fn(&str) -> bool) -> Option<Path> {
    match (&step.trigger, step.route) {
        (Some(trigger), _) if node.header.transitions.contains_key(trigger) => {
            Some(Outliner::path(&["transitions", trigger]))
        }
        (Some(trigger), _) => node.header.route(trigger).map(|_| Outliner::path(&["transition"])),
        (None, Some(route)) => Some(Outliner::path(&["routes", &route.to_string(), "to"])),
        // The node named its target itself. Of its own fields, a `default` comes last.
        (None, None) => {
            let is_own =
                |field: &Path| !matches!(field.first().map(String::as_str), Some("transition" | "transitions"));
            let found = node.outline.targets.iter().rfind(|(field, target, _)| is_own(field) && leads_there(target));
            found.map(|(field, ..)| field.clone())
        }
    }
}
