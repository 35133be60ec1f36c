//! Values that give power, such as whom an action bans, and whether just anybody can choose them.

use baton_expr::Template;

use super::{Checker, flow::targets};
use crate::graph::reachable;
use crate::pipeline::Trigger;

impl Checker<'_> {
    pub(super) fn check_privilege(&mut self) {
        let (pipeline, nodes) = (self.pipeline, &self.pipeline.nodes);
        let is_open = |it: &&Trigger| {
            it.allow().is_empty() && !matches!(it, Trigger::Event(_) | Trigger::Schedule(_) | Trigger::Webhook(_))
        };
        let Some(trigger) = pipeline.header.triggers.iter().find(is_open) else { return };
        let onwards = |&name: &&str| match nodes.get(name) {
            // A deadline passes without anybody's decision.
            Some(node) if node.kind == "hitl" => {
                Vec::from_iter(node.header.transitions.get(node.header.timeout_trigger()).map(String::as_str))
            }
            node => node.into_iter().flat_map(targets).collect(),
        };
        let unguarded = reachable(pipeline.entry(), onwards);
        for node in nodes.values().filter(|node| unguarded.contains(&*node.header.name)) {
            for (path, _) in Vec::from_iter(node.outline.privileged.iter().filter(|(_, it)| self.can_be_chosen(it))) {
                let message =
                    format!("anybody can choose this `{}`, through the `{}` trigger", path.join("."), trigger.kind());
                let finding = self.document.error(&self.at(node, path), message);
                self.found
                    .push(finding.with_help("give the trigger an `allow`, or put a `hitl` on the way").into_warning());
            }
        }
    }

    /// Not if it is the user's own id, or reads only state that nothing changes.
    fn can_be_chosen(&self, template: &Template) -> bool {
        let header = &self.pipeline.header;
        let is_own_id = template.source().split_whitespace().collect::<String>() == "{{context_info.user_id}}";
        let is_written = |key: &str| {
            self.pipeline.nodes.values().any(|node| {
                node.outline.writes.iter().any(|(_, it)| it == key)
                    || node.outline.scripts.iter().any(|(_, it)| it.mentions(key))
            })
        };
        let is_constant = |key: &str| key != "input" && header.state.get(key).is_some_and(|it| !it.keep);
        !is_own_id && template.reads().iter().any(|read| !is_constant(&read.name) || is_written(&read.name))
    }
}
