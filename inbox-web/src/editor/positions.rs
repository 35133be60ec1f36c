//! Moves the nodes that have a `position` there. The rest stay where the layout put them, unless that place is taken.

use baton_engine::{
    graph::{Layout, Point, Shape, Wire, label_width},
    pipeline::Pipeline,
};

/// A drawing that reaches further than this cannot be scrolled.
const FURTHEST: f64 = 100_000.0;
/// Between two shapes, and between a shape and a wire that goes round it.
const GAP: f64 = 22.0;
/// How many ways are tried for a wire, until its label covers no other.
const LANES: u8 = 8;

pub fn honour_positions(layout: &mut Layout, pipeline: &Pipeline) {
    let positions: Vec<_> = pipeline.nodes.values().map(|node| node.header.position).collect();
    if positions.iter().all(Option::is_none) {
        return;
    }
    let Layout { shapes, wires, .. } = layout;
    let before: Vec<_> = shapes.iter().map(|shape| shape.centre).collect();
    let shift = |shapes: &[Shape], index: usize| Point {
        x: shapes[index].centre.x - before[index].x,
        y: shapes[index].centre.y - before[index].y,
    };
    let source = |wire: &Wire| pipeline.nodes.get_index_of(&wire.edge.from).unwrap_or_default();

    let mut settled = Vec::new();
    for (index, position) in positions.iter().enumerate() {
        let Some(position) = position else { continue };
        let (shape, [x, y]) = (&mut shapes[index], [position.x, position.y].map(|it| it.clamp(-FURTHEST, FURTHEST)));
        shape.centre = Point { x: x + shape.width / 2.0, y: y + shape.height / 2.0 };
        settled.push(index);
    }
    for index in (0..shapes.len()).filter(|index| positions.get(*index).is_none_or(Option::is_none)) {
        // The shapes after the nodes are ends and links, which go along with the node that leads to them.
        if let Some(wire) = wires.iter().find(|wire| index >= positions.len() && wire.target == index) {
            shapes[index].centre = moved(before[index], shift(shapes, source(wire)));
        }
        shapes[index].centre.x = first_free(&shapes[index], settled.iter().map(|other| &shapes[*other]));
        settled.push(index);
    }

    let (kept, broken): (Vec<_>, Vec<_>) =
        wires.iter_mut().partition(|wire| shift(shapes, source(wire)) == shift(shapes, wire.target));
    let mut labels = Vec::new();
    for wire in kept {
        let by = shift(shapes, wire.target);
        wire.points.iter_mut().chain([&mut wire.label_centre]).for_each(|point| *point = moved(*point, by));
        labels.extend(wire.edge.label.as_deref().map(|text| (wire.label_centre, label_width(text))));
    }
    for wire in broken {
        let (from, width) = (&shapes[source(wire)], wire.edge.label.as_deref().map(label_width));
        for lane in 0..LANES {
            (wire.points, wire.label_centre) = route(from, &shapes[wire.target], f64::from(lane) * GAP);
            let Point { x, y } = wire.label_centre;
            let covers = |(other, its_width): &(Point, f64)| {
                width.is_some_and(|width| (other.x - x).abs() < width.midpoint(*its_width)) && (other.y - y).abs() < GAP
            };
            if !labels.iter().any(covers) {
                break;
            }
        }
        labels.extend(width.map(|width| (wire.label_centre, width)));
    }
}

fn moved(point: Point, by: Point) -> Point {
    Point { x: point.x + by.x, y: point.y + by.y }
}

/// Where `shape` covers none of the others: in its own place, or else to the right of it.
fn first_free<'a>(shape: &Shape, others: impl Iterator<Item = &'a Shape>) -> f64 {
    let is_level = |other: &&Shape| (other.centre.y - shape.centre.y).abs() < (other.height + shape.height) / 2.0;
    let mut level: Vec<_> = others.filter(is_level).collect();
    level.sort_by(|a, b| a.centre.x.total_cmp(&b.centre.x));
    level.into_iter().fold(shape.centre.x, |x, other| match (other.width + shape.width) / 2.0 {
        reach if (other.centre.x - x).abs() < reach => other.centre.x + reach + GAP,
        _ => x,
    })
}

/// The points of a wire from under one shape to the top of another, and the place of its label. `lane` moves both
/// that much further out.
fn route(from: &Shape, to: &Shape, lane: f64) -> (Vec<Point>, Point) {
    let start = Point { x: from.centre.x, y: from.centre.y + from.height / 2.0 };
    let end = Point { x: to.centre.x, y: to.centre.y - to.height / 2.0 };
    let (below, above) = (start.y + GAP + lane, end.y - GAP / 2.0);
    let label = Point { x: start.x.midpoint(end.x), y: start.y.midpoint(end.y) + lane };
    if label.y <= above {
        return (vec![start, label, Point { y: above, ..end }, end], label);
    }
    // It has to climb: between the two if there is room, and else round their right side.
    let (left, right) = if start.x < end.x { (from, to) } else { (to, from) };
    let edge = |shape: &Shape, side: f64| shape.centre.x + side * shape.width / 2.0;
    let x = match edge(right, -1.0) - edge(left, 1.0) >= GAP {
        true => edge(left, 1.0).midpoint(edge(right, -1.0)),
        false => edge(left, 1.0).max(edge(right, 1.0)) + GAP + lane,
    };
    let corners = [(start.x, below), (x, below), (x, above), (end.x, above)].map(|(x, y)| Point { x, y });
    ([start].into_iter().chain(corners).chain([end]).collect(), Point { x: start.x.midpoint(x), y: below })
}

#[cfg(test)]
mod tests {
    use baton_engine::editing::sketch;

    use super::*;

    #[test]
    fn a_node_goes_to_its_position_with_its_wires_and_its_end_and_covers_no_other() {
        let place = |position: &str| {
            let text = format!(
                "nodes:\n- {{name: a, type: initial, transition: b}}\n- {{name: b, type: send, text: x, transition: END{position}}}"
            );
            let pipeline = sketch("", &text).unwrap().pipeline;
            let mut layout = Layout::of(&pipeline);
            honour_positions(&mut layout, &pipeline);
            layout
        };
        let (automatic, far) = (place(""), place(", position: {x: -300, y: -200}"));
        let [a, b, end] = &far.shapes[..] else { panic!("{far:?}") };
        assert_eq!((b.centre.x - b.width / 2.0, b.centre.y - b.height / 2.0), (-300.0, -200.0));
        assert_eq!(a.centre, automatic.shapes[0].centre);
        assert_eq!(end.centre.y - b.centre.y, automatic.shapes[2].centre.y - automatic.shapes[1].centre.y);
        assert_eq!(far.wires[0].points.last(), Some(&Point { x: b.centre.x, y: -200.0 }));

        let crowded = place(&format!(", position: {{x: {}, y: {}}}", a.centre.x - 50.0, a.centre.y - 20.0));
        assert!(crowded.shapes[0].centre.x - crowded.shapes[1].centre.x > a.width);
    }

    #[test]
    fn two_wires_to_a_moved_node_keep_their_labels_apart() {
        for position in ["{x: 0, y: 400}", "{x: 400, y: 0}"] {
            let task = "{name: a, type: hitl, assignee: staff, transitions: {approve: b, reject: b}}";
            let text = format!("nodes: [{task}, {{name: b, type: terminal, position: {position}}}]");
            let pipeline = sketch("", &text).unwrap().pipeline;
            let mut layout = Layout::of(&pipeline);
            honour_positions(&mut layout, &pipeline);
            assert!((layout.wires[0].label_centre.y - layout.wires[1].label_centre.y).abs() >= GAP, "{position}");
        }
    }
}
