//! The ways in which a node can be joined to another.

use baton_core::{load::Draft, pipeline::END};
use baton_text::yaml::child;
use indexmap::IndexSet;

use super::lenient::probe;

/// The list in which a node that routes itself keeps its routes, and the field of each that names a node.
pub(super) const ROUTES: &str = "/routes";
pub(super) const ROUTE_TARGET: &str = "to";

#[derive(Debug, PartialEq)]
pub struct Exit {
    pub label: String,
    /// The pointer, from the node, to the field that names the target. `/routes` stands for a new route.
    pub field: String,
    pub target: Option<String>,
}

/// A node's ways out, joined or not, apart from its present routes.
pub fn exits(draft: &Draft, name: &str) -> Vec<Exit> {
    let written = draft.pointers.get(name).and_then(|pointer| draft.document.value().pointer(pointer));
    let Some((node, written)) = draft.pipeline.nodes.get(name).zip(written).filter(|(node, _)| !node.outline.ends)
    else {
        return Vec::new();
    };
    let exit = |label: &str, field: String| Exit {
        label: label.to_owned(),
        target: written.pointer(&field).and_then(|target| target.as_str()).map(str::to_owned),
        field,
    };
    let own = node.outline.targets.iter().filter_map(|(path, _, label)| match &path[..] {
        [field] => Some(exit(label.as_ref()?, child("", field))),
        _ => None,
    });
    if node.outline.routes_itself {
        return [exit("A new route", ROUTES.to_owned())].into_iter().chain(own).collect();
    }

    // A task offers its usual outcomes only once it has somewhere to go.
    let mut joined = written.clone();
    joined["transition"] = END.into();
    let known = probe(&joined).into_iter().flat_map(|node| node.outline.triggers).map(|(_, trigger)| trigger);
    let mut triggers: IndexSet<_> = known.filter(|trigger| trigger != "done").collect();
    triggers.extend(node.header.transitions.keys().cloned());
    triggers.extend(node.header.timeout.as_ref().map(|_| node.header.timeout_trigger().to_owned()));
    let can_fail = node.outline.takes_retry || !node.outline.children.is_empty();
    triggers.extend((can_fail && !node.outline.targets.is_empty()).then(|| "error".to_owned()));

    let (refusals, usual): (Vec<_>, Vec<_>) = triggers.iter().partition(|trigger| node.header.is_refusal(trigger));
    let by_trigger = |trigger: &String| exit(trigger, child("/transitions", trigger));
    let next = exit("Next", "/transition".into());
    match usual.is_empty() {
        true => own.chain([next]).chain(refusals.into_iter().map(by_trigger)).collect(),
        false => {
            let rest = Exit { label: "Anything else".into(), ..next };
            own.chain(usual.into_iter().chain(refusals).map(by_trigger)).chain([rest]).collect()
        }
    }
}
