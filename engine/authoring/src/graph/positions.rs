//! Moves the nodes that have a `position` there, and leaves the rest in place. A shape whose place is taken steps aside.

use baton_core::pipeline::Pipeline;

use super::{
    Layout, Shape, Wire,
    detour::detour,
    geometry::{Point, Rect, along},
    layout::port,
};

/// A drawing that reaches further than this cannot be scrolled.
const FURTHEST: f64 = 100_000.0;
/// Between a shape and one that makes way for it. The outermost lane must fit in it, with its clearance.
const GAP: f64 = 24.0;
/// Between a wire and a shape that it passes.
const CLEARANCE: f64 = 4.0;
/// How far from the shapes a new wire runs. Wires take turns, so that few lie on each other.
const LANES: [f64; 3] = [11.0, 15.0, 19.0];
/// Beyond this many in one drawing, wires go straight to their targets.
const MAX_DETOURS: usize = 150;

impl Layout {
    /// As [`Self::of`], but with each node at its `position`, if it has one.
    pub fn with_positions(pipeline: &Pipeline) -> Self {
        let mut layout = Self::of(pipeline);
        if pipeline.nodes.values().any(|node| node.header.position.is_some()) {
            let source = |wire: &Wire| pipeline.nodes.get_index_of(&wire.edge.from).unwrap_or_default();
            let sources: Vec<_> = layout.wires.iter().map(source).collect();
            let shifts = layout.move_shapes(pipeline, &sources);
            layout.move_wires(&sources, &shifts);
        }
        layout
    }

    /// Gives how far each shape has moved.
    fn move_shapes(&mut self, pipeline: &Pipeline, sources: &[usize]) -> Vec<Point> {
        let Self { shapes, wires, .. } = self;
        let before: Vec<_> = shapes.iter().map(|shape| shape.centre).collect();
        let shift = |now: &Shape, before: Point| Point { x: now.centre.x - before.x, y: now.centre.y - before.y };
        let position = |index: usize| pipeline.nodes.get_index(index).and_then(|(_, node)| node.header.position);

        let mut settled = Vec::new();
        for (index, shape) in shapes.iter_mut().enumerate() {
            let Some(position) = position(index) else { continue };
            let [x, y] = [position.x, position.y].map(|it| it.clamp(-FURTHEST, FURTHEST));
            shape.centre = Point { x: x + shape.width / 2.0, y: y + shape.height / 2.0 };
            shape.centre.x = nearest_free(shape, &settled);
            settled.push(shape.bounds());
        }
        for index in (0..shapes.len()).filter(|index| position(*index).is_none()) {
            // The shapes after the nodes are ends and links, which go along with the node that leads to them.
            if let Some(wire) = wires.iter().position(|wire| index >= pipeline.nodes.len() && wire.target == index) {
                shapes[index].centre = before[index].moved(shift(&shapes[sources[wire]], before[sources[wire]]));
            }
            shapes[index].centre.x = nearest_free(&shapes[index], &settled);
            settled.push(shapes[index].bounds());
        }
        shapes.iter().zip(before).map(|(shape, before)| shift(shape, before)).collect()
    }

    /// A wire keeps its form if both of its ends have moved alike and nothing is in its way. The others get a new one.
    fn move_wires(&mut self, sources: &[usize], shifts: &[Point]) {
        let Self { shapes, wires, .. } = self;
        let bodies: Vec<_> = shapes.iter().map(Shape::bounds).collect();
        let obstacles: Vec<_> = bodies.iter().map(|body| body.grown(CLEARANCE)).collect();
        let (mut covered, mut broken) = (obstacles.clone(), Vec::new());
        for (wire, &source) in wires.iter_mut().zip(sources) {
            // Each end leans towards the other, and keeps some of its old place so that parallel wires stay apart.
            let across = |old: Point, own: usize, other: usize| {
                (old.x + shifts[own].x).midpoint(port(&shapes[own], shapes[other].centre, 1.0).x).round()
            };
            let ports = (
                Point { x: across(wire.points[0], source, wire.target), y: bodies[source].bottom },
                Point {
                    x: across(wire.points[wire.points.len() - 1], wire.target, source),
                    y: bodies[wire.target].top,
                },
            );
            wire.points.iter_mut().chain([&mut wire.label_centre]).for_each(|it| *it = it.moved(shifts[source]));
            let label = wire.label_bounds(wire.label_centre);
            let is_in_the_way =
                |body: &Rect| body.is_crossed_by(&wire.points) || label.is_some_and(|it| it.overlaps(body));
            if shifts[source] == shifts[wire.target] && !bodies.iter().any(is_in_the_way) {
                covered.extend(label);
            } else {
                broken.push((wire, ports));
            }
        }
        let mut detours = 0;
        for ((wire, (start, end)), lane) in broken.into_iter().zip(LANES.into_iter().cycle()) {
            let (below, above) = (Point { y: start.y + lane, ..start }, Point { y: end.y - lane, ..end });
            let mut way = vec![below, above];
            if (below.y > above.y || obstacles.iter().any(|it| it.is_crossed_by(&way))) && detours < MAX_DETOURS {
                way = detour(below, above, &obstacles, lane - CLEARANCE);
                detours += 1;
            }
            wire.points = [start].into_iter().chain(way).chain([end]).collect();
            wire.label_centre = label_place(wire, &covered);
            covered.extend(wire.label_bounds(wire.label_centre));
        }
    }
}

/// Where `shape` is clear of the others: in its own place, or else as little to one side as will do.
fn nearest_free(shape: &Shape, others: &[Rect]) -> f64 {
    let (own, reach) = (shape.bounds().grown(GAP), shape.width / 2.0 + GAP);
    let level: Vec<_> = others.iter().filter(|other| other.top < own.bottom && own.top < other.bottom).collect();
    let is_free = |x: &f64| !level.iter().any(|other| other.left - reach < *x && *x < other.right + reach);
    if is_free(&shape.centre.x) {
        return shape.centre.x;
    }
    let distance = |x: &f64| (x - shape.centre.x).abs();
    let beside = level.iter().flat_map(|other| [other.right + reach, other.left - reach]);
    beside.filter(is_free).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(shape.centre.x)
}

/// A place on the wire, or right beside it, at which its label covers nothing; or else the middle of its longest piece.
fn label_place(wire: &Wire, covered: &[Rect]) -> Point {
    let length = |piece: &[Point]| (piece[0].x - piece[1].x).hypot(piece[0].y - piece[1].y);
    let mut pieces: Vec<_> = wire.points.windows(2).collect();
    pieces.sort_by(|a, b| length(b).total_cmp(&length(a)));
    let on_it = pieces.iter().flat_map(|piece| [0.5, 0.3, 0.7, 0.1, 0.9].map(|t| along(piece[0], piece[1], t)));
    let on_it: Vec<_> = on_it.map(|Point { x, y }| Point { x: x.round(), y: y.round() }).collect();
    let Some(Rect { right: aside, .. }) = wire.label_bounds(Point::default()) else { return on_it[0] };
    let places = [0.0, aside, -aside, 2.0 * aside, -2.0 * aside]
        .into_iter()
        .flat_map(|x| on_it.iter().map(move |it| it.moved(Point { x, y: 0.0 })));
    let is_free =
        |place: &Point| wire.label_bounds(*place).is_some_and(|it| !covered.iter().any(|other| other.overlaps(&it)));
    places.into_iter().find(is_free).unwrap_or(on_it[0])
}
