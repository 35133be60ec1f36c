//! The graph, with its ports and the findings on its nodes.

use askama::Template;
use baton_engine::{
    editing::{can_start, pointer},
    graph::{Layout, Role, Shape, Wire, caption, label_width},
    pipeline::Pipeline,
};

use super::{counted, findings::Findings};

/// Room for ports, badges and focus rings.
const MARGIN: f64 = 16.0;

#[derive(Template)]
#[template(path = "editor/canvas.html")]
pub struct Canvas<'a> {
    layout: Layout,
    pipeline: &'a Pipeline,
    findings: &'a Findings,
}

impl<'a> Canvas<'a> {
    pub fn new(pipeline: &'a Pipeline, findings: &'a Findings) -> Self {
        Self { layout: Layout::of(pipeline), pipeline, findings }
    }

    fn size(&self) -> (f64, f64) {
        (self.layout.width + 2.0 * MARGIN, self.layout.height + 2.0 * MARGIN)
    }

    fn leads_on(&self, shape: &Shape) -> bool {
        self.pipeline.nodes.get(&shape.name).is_some_and(|node| !node.outline.ends)
    }

    /// How many findings a node has, and the tone of the worst.
    fn badge(&self, shape: &Shape) -> Option<(usize, &'static str)> {
        let worst = self.findings.about(&shape.name).max_by_key(|finding| finding.found.is_error())?;
        Some((self.findings.about(&shape.name).count(), worst.tone()))
    }

    /// Where a node leads, for those who cannot see its wires.
    fn onward(&self, shape: &Shape) -> String {
        let targets = self.pipeline.nodes.get(&shape.name).into_iter().flat_map(|node| &node.outline.targets);
        targets.map(|(_, to, _)| format!("Leads to {to}. ")).collect()
    }
}

fn field(wire: &Wire) -> String {
    pointer("", &wire.edge.field)
}

/// The symbol of `editor/sprite.html` or the inbox's own, and the class that colours it.
pub fn look(kind: &str) -> (&'static str, &'static str) {
    match kind {
        "hitl" => ("person", "people"),
        "ask" => ("chat", "people"),
        "prompt" => ("spark", "model"),
        "decision" => ("fork", "model"),
        "guardrail" => ("shield", "model"),
        "router" => ("fork", "flow"),
        "loop" => ("retry", "flow"),
        "parallel" => ("layers", "flow"),
        "subprocess" => ("flow", "flow"),
        "wait" => ("clock", "flow"),
        "send" => ("send", "outward"),
        "http" => ("web", "outward"),
        "tool" => ("plug", "outward"),
        "emit_event" => ("bolt", "outward"),
        "initial" => ("start", "plain"),
        "terminal" => ("stop", "plain"),
        "code" => ("code", "plain"),
        _ => ("braces", "plain"),
    }
}
