//! Draws a [`Layout`]. Colours are attributes and everything has a class, so that a page's style sheet can change them.

use std::collections::HashSet;

use super::{Layout, Progress, Role, Shape, Wire, caption, geometry::Point, label_width, layout::LABEL_HEIGHT};

const INK: &str = "#1f2937";
const FAINT: &str = "#64748b";

/// Nodes are `g.node` with `data-node`, and also `.visited`, `.current` or `.failed`; edges are `g.edge`, and `.taken`.
pub fn svg(layout: &Layout, progress: Progress) -> String {
    let (mut drawn, mut labels, mut reached) = (String::new(), String::new(), HashSet::new());
    for wire in &layout.wires {
        let is_taken = progress.has_taken(&wire.edge);
        reached.extend(is_taken.then_some(wire.target));
        // Labelled edges come last, so that no plain one is drawn across a label.
        let layer = if wire.edge.label.is_some() { &mut labels } else { &mut drawn };
        layer.push_str(&draw_wire(wire, is_taken));
    }
    drawn.push_str(&labels);
    for (index, shape) in layout.shapes.iter().enumerate() {
        let state = match shape.role {
            Role::End | Role::Link if reached.contains(&index) => " visited",
            Role::End | Role::Link => "",
            _ if progress.failed.as_ref() == Some(&shape.name) => " visited failed",
            _ if progress.current.as_ref() == Some(&shape.name) => " visited current",
            _ if progress.visited.contains(&shape.name) => " visited",
            _ => "",
        };
        drawn.push_str(&draw_shape(shape, state));
    }
    let Layout { width, height, .. } = layout;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" class="graph" role="img" aria-label="The pipeline's graph" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="system-ui, sans-serif" text-anchor="middle">
<defs><marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path class="arrow" d="M0 0L8 4L0 8z" fill="{FAINT}"/></marker></defs>
{drawn}</svg>"##
    )
}

fn escape(text: &str) -> String {
    let text = text.replace(|next: char| next.is_control(), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn draw_wire(wire: &Wire, is_taken: bool) -> String {
    let path = wire.path();
    let label = wire.edge.label.as_deref().map(|label| {
        let (Point { x, y }, width) = (wire.label_centre, label_width(label));
        let (left, top, baseline) = (x - width / 2.0, y - LABEL_HEIGHT / 2.0, y + 4.0);
        let (whole, shown) = (escape(label), escape(&caption(label)));
        format!(
            r##"<title>{whole}</title><rect class="label" x="{left}" y="{top}" width="{width}" height="{LABEL_HEIGHT}" rx="4" fill="#f1f5f9"/><text x="{x}" y="{baseline}" font-size="11" fill="{INK}">{shown}</text>"##
        )
    });
    let (refusal, dashes) = if wire.edge.is_refusal { (" refusal", r#" stroke-dasharray="5 3""#) } else { ("", "") };
    let (taken, label) = (if is_taken { " taken" } else { "" }, label.unwrap_or_default());
    let (from, to) = (escape(&wire.edge.from), escape(&wire.edge.to));
    format!(
        r#"<g class="edge{refusal}{taken}" data-from="{from}" data-to="{to}"><path d="{path}" fill="none" stroke="{FAINT}" stroke-width="1.4"{dashes} marker-end="url(#arrow)"/>{label}</g>
"#
    )
}

/// Fill and border: amber waits for a person, violet asks a model, blue chooses, green reaches out.
fn colours(kind: &str) -> (&'static str, &'static str) {
    match kind {
        "hitl" | "ask" => ("#fef3c7", "#d97706"),
        "prompt" | "decision" | "guardrail" => ("#ede9fe", "#7c3aed"),
        "router" | "loop" | "parallel" => ("#dbeafe", "#2563eb"),
        "send" | "action" | "http" | "search" | "tool" | "emit_event" => ("#dcfce7", "#16a34a"),
        "" | "terminal" => ("#e2e8f0", FAINT),
        _ => ("#ffffff", FAINT),
    }
}

fn draw_shape(shape: &Shape, state: &str) -> String {
    let Shape { centre: Point { x, y }, width, height, kind, .. } = *shape;
    let (name, shown) = (escape(&shape.name), escape(&caption(&shape.name)));
    let line = |class: &str, baseline: f64, look: &str, text: &str| {
        format!(r#"<text class="{class}" x="{x}" y="{}" {look}>{text}</text>"#, y + baseline)
    };
    let small = format!(r#"font-size="11" fill="{INK}""#);
    let two_lines = |note: &str| {
        let name = line("name", -2.0, &format!(r#"font-size="14" font-weight="600" fill="{INK}""#), &shown);
        format!("{name}{}", line("kind", 14.0, &format!(r#"font-size="11" fill="{FAINT}""#), &format!("{note}{kind}")))
    };
    let (role, radius, border, text) = match shape.role {
        Role::Entry => (" entry", 8.0, 2.4, two_lines("start · ")),
        Role::Finally => (" finally", 8.0, 1.2, two_lines("finally · ")),
        Role::Node => ("", 8.0, 1.2, two_lines("")),
        Role::End => (" end", height / 2.0, 1.2, line("name", 4.0, &small, &shown)),
        Role::Link => (" link", height / 2.0, 1.2, line("name", 4.0, &small, &format!("→ {shown}"))),
    };
    let ((fill, stroke), left, top) = (colours(kind), x - width / 2.0, y - height / 2.0);
    format!(
        r#"<g class="node{role}{state}" data-node="{name}" data-kind="{kind}"><title>{name}</title><rect x="{left}" y="{top}" width="{width}" height="{height}" rx="{radius}" fill="{fill}" stroke="{stroke}" stroke-width="{border}"/>{text}</g>
"#
    )
}
