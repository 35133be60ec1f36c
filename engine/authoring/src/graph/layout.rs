//! Places a pipeline's nodes in rows, from top to bottom.
//!
//! Nodes take the even rows and labels the odd ones. An edge has a place of its own in each row that it passes, and
//! bends only between rows, so it never runs through a node.

use std::collections::HashMap;

use baton_core::pipeline::{END, Pipeline};
use serde::Serialize;

use super::{
    Edge, caption, coordinates, edges,
    geometry::{self, Point, Rect},
    layers::{Kind, Layers},
};

/// An edge needs a place in each row that it passes. Beyond this many, the longest end in a link instead.
const MAX_WAYPOINTS: usize = 1_000;

const MARGIN: f64 = 8.0;
const ROW_GAP: f64 = 28.0;
const ARROW_LENGTH: f64 = 6.0;
const NODE_HEIGHT: f64 = 48.0;
const PILL_HEIGHT: f64 = 26.0;
pub(super) const LABEL_HEIGHT: f64 = 18.0;

#[derive(Clone, Debug, Serialize)]
pub struct Layout {
    pub width: f64,
    pub height: f64,
    /// The nodes in the order of the file, then the ends and links.
    pub shapes: Vec<Shape>,
    pub wires: Vec<Wire>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Shape {
    pub role: Role,
    /// A node's name, or `END`.
    pub name: String,
    /// A node's type.
    pub kind: &'static str,
    pub centre: Point,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Entry,
    Finally,
    Node,
    /// Each node that leads to `END` has its own.
    End,
    /// Stands for a node that an edge cannot be drawn to: its own source, or one too far away in a large graph.
    Link,
}

/// An edge as it is drawn.
#[derive(Clone, Debug, Serialize)]
pub struct Wire {
    #[serde(flatten)]
    pub edge: Edge,
    /// The index of the shape at which it ends.
    pub target: usize,
    /// From the source's border to the target's. It passes through each of them upright.
    pub points: Vec<Point>,
    pub label_centre: Point,
}

/// An estimate, since the font is the viewer's.
fn text_width(text: &str, size: f64) -> f64 {
    let width = |next: char| match next {
        'A'..='Z' | 'm' | 'w' | '&' => 0.74,
        '\u{1100}'.. => 1.0,
        _ => 0.56,
    };
    (caption(text).chars().map(width).sum::<f64>() * size).ceil()
}

pub fn label_width(label: &str) -> f64 {
    text_width(label, 11.0) + 10.0
}

impl Shape {
    fn new(role: Role, name: &str, kind: &'static str) -> Self {
        let (width, height) = match role {
            Role::End | Role::Link => (text_width(name, 11.0) + 32.0, PILL_HEIGHT),
            _ => ((text_width(name, 14.0) + 32.0).max(128.0), NODE_HEIGHT),
        };
        Self { role, name: name.to_owned(), kind, centre: Point::default(), width, height }
    }

    pub(super) fn bounds(&self) -> Rect {
        Rect::around(self.centre, self.width, self.height)
    }
}

impl Wire {
    /// The `d` of an SVG path.
    pub fn path(&self) -> String {
        geometry::path(&self.points)
    }

    pub(super) fn label_bounds(&self, centre: Point) -> Option<Rect> {
        self.edge.label.as_deref().map(|label| Rect::around(centre, label_width(label), LABEL_HEIGHT))
    }
}

impl Layout {
    /// It takes a pipeline with faults too, and leaves out the edges that lead nowhere.
    pub fn of(pipeline: &Pipeline) -> Self {
        let role = |name: &str| match Some(name) {
            name if name == pipeline.entry() => Role::Entry,
            name if name == pipeline.header.finally.as_deref() => Role::Finally,
            _ => Role::Node,
        };
        let mut shapes: Vec<_> =
            pipeline.nodes.iter().map(|(name, node)| Shape::new(role(name), name, node.kind)).collect();
        let edges = edges(pipeline);
        let index = |name: &str| pipeline.nodes.get_index_of(name);
        let ends: Vec<_> = edges.iter().map(|edge| (index(&edge.from).unwrap_or_default(), index(&edge.to))).collect();
        let mut ranks = ranks(&shapes, &ends);
        let longest = longest_span(ends.iter().filter_map(|(from, to)| Some(ranks[*from].abs_diff(ranks[(*to)?]))));

        let mut stand_ins = HashMap::new();
        let mut links = Vec::new();
        for (edge, (from, to)) in edges.iter().zip(ends) {
            let drawn = to.filter(|to| (1..=longest).contains(&ranks[from].abs_diff(ranks[*to])));
            let to = drawn.unwrap_or_else(|| {
                *stand_ins.entry((from, to)).or_insert_with(|| {
                    shapes.push(Shape::new(if edge.to == END { Role::End } else { Role::Link }, &edge.to, ""));
                    ranks.push(ranks[from] + 1);
                    shapes.len() - 1
                })
            });
            links.push((from, to));
        }
        place(shapes, &ranks, edges.into_iter().zip(links).collect())
    }
}

/// Each node's row: below all that lead to it, apart from the edges that close a cycle.
fn ranks(shapes: &[Shape], ends: &[(usize, Option<usize>)]) -> Vec<usize> {
    let mut next = vec![Vec::new(); shapes.len()];
    ends.iter().for_each(|(from, to)| next[*from].extend(*to));
    let entry = shapes.iter().position(|shape| shape.role == Role::Entry);

    let (mut seen, mut finished) = (vec![false; shapes.len()], Vec::new());
    for root in entry.into_iter().chain(0..shapes.len()) {
        let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then(|| (root, next[root].iter())));
        while let Some((node, rest)) = path.last_mut() {
            match rest.next() {
                Some(&to) if !std::mem::replace(&mut seen[to], true) => path.push((to, next[to].iter())),
                Some(_) => {}
                None => {
                    finished.push(*node);
                    path.pop();
                }
            }
        }
    }
    let (mut ranks, mut is_placed) = (vec![0; shapes.len()], vec![false; shapes.len()]);
    for from in finished.into_iter().rev() {
        is_placed[from] = true;
        next[from].iter().filter(|to| !is_placed[**to]).for_each(|to| ranks[*to] = ranks[*to].max(ranks[from] + 1));
    }
    ranks
}

/// The most rows that an edge may span and still be drawn whole.
fn longest_span(spans: impl Iterator<Item = usize> + Clone) -> usize {
    let waypoints =
        |longest: usize| spans.clone().filter(move |span| (1..=longest).contains(span)).map(|span| 2 * (span - 1));
    [usize::MAX, 16, 8, 4].into_iter().find(|longest| waypoints(*longest).sum::<usize>() <= MAX_WAYPOINTS).unwrap_or(2)
}

/// Joins two shapes through a waypoint in each row between them, and gives those. The first has the label.
fn add_waypoints(layers: &mut Layers, from: usize, to: usize, label: Option<&str>) -> Vec<usize> {
    let (from_row, to_row) = (layers.vertices[from].row, layers.vertices[to].row);
    let (leads_up, mut waypoints) = (to_row < from_row, Vec::new());
    for step in 1..from_row.abs_diff(to_row) {
        let size = label.filter(|_| step == 1).map_or((2.0, 0.0), |label| (label_width(label), LABEL_HEIGHT));
        let waypoint =
            layers.add(Kind::Waypoint { leads_up }, if leads_up { from_row - step } else { from_row + step }, size);
        layers.join(waypoints.last().copied().unwrap_or(from), waypoint);
        waypoints.push(waypoint);
    }
    layers.join(waypoints.last().copied().unwrap_or(from), to);
    waypoints
}

/// Each vertex's centre, and the height of its row.
fn arrange(layers: &mut Layers) -> Vec<(Point, f64)> {
    layers.reduce_crossings();
    let (mut rows, mut top) = (Vec::new(), MARGIN);
    for row in &layers.rows {
        let height = row.iter().map(|vertex| layers.vertices[*vertex].height).fold(0.0, f64::max);
        rows.push((top + height / 2.0, height));
        top += height + ROW_GAP;
    }
    let across = coordinates::horizontal(layers);
    let left = across.iter().zip(&layers.vertices).map(|(x, vertex)| x - vertex.width / 2.0).fold(f64::MAX, f64::min);
    let placed = across.iter().zip(&layers.vertices).map(|(x, vertex)| (x - left + MARGIN, rows[vertex.row]));
    placed.map(|(x, (y, height))| (Point { x: x.round(), y }, height)).collect()
}

fn place(mut shapes: Vec<Shape>, ranks: &[usize], links: Vec<(Edge, (usize, usize))>) -> Layout {
    let mut layers = Layers::default();
    // So each shape has the same index among the vertices.
    for (shape, rank) in shapes.iter().zip(ranks) {
        layers.add(Kind::Shape, 2 * rank, (shape.width, shape.height));
    }
    let add =
        |(edge, (from, to)): &(Edge, (usize, usize))| add_waypoints(&mut layers, *from, *to, edge.label.as_deref());
    let chains: Vec<_> = links.iter().map(add).collect();
    let places = arrange(&mut layers);
    shapes.iter_mut().zip(&places).for_each(|(shape, (centre, _))| shape.centre = *centre);

    let wire = |((edge, (from, target)), waypoints): ((Edge, (usize, usize)), Vec<usize>)| {
        let (first, last) = (places[waypoints[0]].0, places[waypoints[waypoints.len() - 1]].0);
        let down = (first.y - shapes[from].centre.y).signum();
        // It runs straight through each row that holds a node or a label.
        let rows = waypoints.iter().map(|waypoint| places[*waypoint]).filter(|(_, height)| *height > 0.0);
        let mut points: Vec<_> = rows
            .flat_map(|(centre, height)| [-0.5, 0.5].map(|by| centre.moved(Point { x: 0.0, y: by * height * down })))
            .collect();
        let start = port(&shapes[from], points.first().copied().unwrap_or(first), down);
        let end = port(&shapes[target], points.last().copied().unwrap_or(last), down);
        let approach = ARROW_LENGTH.max((places[target].1 - shapes[target].height) / 2.0);
        points.insert(0, start);
        points.extend([Point { y: end.y - approach * down, ..end }, end]);
        Wire { edge, target, points, label_centre: first }
    };
    let wires = links.into_iter().zip(chains).map(wire).collect();
    let bounds =
        places.iter().zip(&layers.vertices).map(|((centre, _), it)| Rect::around(*centre, it.width, it.height));
    let (width, height) =
        bounds.fold((0.0f64, 0.0f64), |(x, y), it| (x.max(it.right + MARGIN), y.max(it.bottom + MARGIN)));
    Layout { width: width.ceil(), height, shapes, wires }
}

/// Where an edge meets a shape: on the side that faces `towards`, and leaning that way so that edges stay apart.
/// One that leads back up takes a corner, if it runs beside the shape.
pub(super) fn port(shape: &Shape, towards: Point, down: f64) -> Point {
    let Point { x, y } = shape.centre;
    let room = shape.width / 2.0 - 12.0;
    let aside = (towards.x - x) / room;
    let lean = if down < 0.0 && aside.abs() > 1.0 { aside.signum() } else { 0.75 * (aside / 1.5).tanh() };
    Point { x: (x + room * lean).round(), y: y + (towards.y - y).signum() * shape.height / 2.0 }
}
