//! The graph, with its ports and the findings on its nodes.

use askama::Template;
use baton_authoring::{
    editing::{can_start, pointer},
    graph::{Layout, Role, Shape, Wire, caption, label_width},
};
use baton_core::pipeline::Pipeline;

use super::{counted, findings::Findings};

/// Room for ports, badges and focus rings.
const MARGIN: f64 = 24.0;

#[derive(Template)]
#[template(path = "editor/canvas.html")]
pub struct Canvas<'a> {
    layout: Layout,
    pipeline: &'a Pipeline,
    findings: &'a Findings,
}

impl<'a> Canvas<'a> {
    pub fn new(pipeline: &'a Pipeline, findings: &'a Findings) -> Self {
        Self { layout: Layout::with_positions(pipeline), pipeline, findings }
    }

    /// The left, top, width and height of all that is drawn.
    fn view_box(&self) -> String {
        let Layout { shapes, wires, .. } = &self.layout;
        let labels =
            wires.iter().map(|wire| (wire.label_centre, wire.edge.label.as_deref().map_or(0.0, label_width), 0.0));
        let bends = wires.iter().flat_map(|wire| &wire.points).map(|point| (*point, 0.0, 0.0));
        let boxes = shapes.iter().map(|shape| (shape.centre, shape.width, shape.height)).chain(labels).chain(bends);
        let (mut left, mut top, mut right, mut bottom) = (f64::MAX, f64::MAX, f64::MIN, f64::MIN);
        for (centre, width, height) in boxes {
            let (across, down) = (width / 2.0 + MARGIN, height / 2.0 + MARGIN);
            (left, right) = (left.min(centre.x - across), right.max(centre.x + across));
            (top, bottom) = (top.min(centre.y - down), bottom.max(centre.y + down));
        }
        format!("{left} {top} {} {}", right - left, bottom - top)
    }

    fn has_position(&self, shape: &Shape) -> bool {
        self.pipeline.nodes.get(&shape.name).is_some_and(|node| node.header.position.is_some())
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
        "action" => ("shield", "outward"),
        "http" => ("web", "outward"),
        "search" => ("book", "outward"),
        "tool" => ("plug", "outward"),
        "emit_event" => ("bolt", "outward"),
        "initial" => ("start", "plain"),
        "terminal" => ("stop", "plain"),
        "code" => ("code", "plain"),
        _ => ("braces", "plain"),
    }
}
