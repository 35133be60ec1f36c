//! Places a pipeline's nodes in rows, from top to bottom.
//!
//! layout-rs orders each row and gives the coordinates. The rows themselves are chosen here, because its own search
//! for cycles takes exponential time on a chain of branches that rejoin.

use std::collections::HashMap;

use layout::{
    adt::dag::NodeHandle,
    core::{
        base::Orientation::TopToBottom,
        geometry::{self, Position},
    },
    std_shapes::shapes::{Element, ShapeKind},
    topo::{layout::VisualGraph, optimizer::EdgeCrossOptimizer, placer::Placer},
};
use serde::Serialize;

use super::{Edge, caption, edges};
use crate::pipeline::{END, Pipeline};

/// An edge needs a place in each row that it passes. Beyond this many, the longest end in a link instead.
const MAX_WAYPOINTS: usize = 1_000;
/// Untangling takes about the cube of each row's length, and is left out beyond this sum.
const MAX_UNTANGLING: usize = 20_000;
/// Aligning takes about the square of the number of shapes and waypoints. Beyond this many, rows are just centred.
const MAX_ALIGNED: usize = 800;

const MARGIN: f64 = 8.0;
const ARROW_LENGTH: f64 = 6.0;
const NODE_HEIGHT: f64 = 48.0;
const PILL_HEIGHT: f64 = 26.0;
pub(super) const LABEL_HEIGHT: f64 = 18.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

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
        Self { role, name: name.to_owned(), kind, centre: Point { x: 0.0, y: 0.0 }, width, height }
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

/// Nodes take the even rows, and labels the odd ones.
struct Rows {
    graph: VisualGraph,
    rows: Vec<Vec<NodeHandle>>,
}

impl Rows {
    fn add(&mut self, row: usize, (width, height): (f64, f64), is_node: bool) -> NodeHandle {
        let mut element = Element::empty_connector(TopToBottom);
        if is_node {
            element.shape = ShapeKind::new_box("");
        }
        let (zero, gap) = (geometry::Point::zero(), if is_node { 36.0 } else { 20.0 });
        element.pos = Position::new(zero, geometry::Point::new(width, height), zero, geometry::Point::splat(gap));
        let handle = self.graph.add_node(element);
        self.rows.resize(self.rows.len().max(row + 1), Vec::new());
        self.rows[row].push(handle);
        handle
    }

    /// Joins two shapes through a waypoint in each row between them, the one nearest the source having the label.
    fn join(
        &mut self,
        (from, from_row): (NodeHandle, usize),
        (to, to_row): (NodeHandle, usize),
        label: Option<&str>,
    ) -> Vec<NodeHandle> {
        let is_down = from_row < to_row;
        let mut chain = vec![from];
        for step in 1..from_row.abs_diff(to_row) {
            let size = label.filter(|_| step == 1).map_or((2.0, 2.0), |label| (label_width(label), LABEL_HEIGHT));
            chain.push(self.add(if is_down { from_row + step } else { from_row - step }, size, false));
        }
        chain.push(to);
        for pair in chain.windows(2) {
            let (upper, lower) = if is_down { (pair[0], pair[1]) } else { (pair[1], pair[0]) };
            self.graph.dag.add_edge(upper, lower);
        }
        chain
    }

    /// Starts each row in the order of the row above, which untangles a tree and keeps branches as they were written.
    fn order(&mut self) {
        let mut places: HashMap<NodeHandle, usize> = HashMap::new();
        for row in &mut self.rows {
            row.sort_by_cached_key(|handle| {
                let above = self.graph.preds(*handle);
                (1000 * above.iter().map(|handle| places[handle]).sum::<usize>())
                    .checked_div(above.len())
                    .unwrap_or(usize::MAX)
            });
            places.extend(row.iter().enumerate().map(|(place, handle)| (*handle, place)));
        }
    }

    fn arrange(&mut self) {
        self.order();
        self.graph.dag.set_validate(false);
        *self.graph.dag.ranks_mut() = self.rows.clone();
        if self.rows.iter().map(|row| row.len().pow(3)).sum::<usize>() <= MAX_UNTANGLING {
            EdgeCrossOptimizer::new(&mut self.graph.dag).optimize();
        }
        let is_large = self.graph.num_nodes() > MAX_ALIGNED;
        Placer::new(&mut self.graph).layout(is_large);
        for row in self.rows.iter().filter(|_| is_large) {
            let width: f64 = row.iter().map(|handle| self.graph.pos(*handle).size(true).x).sum();
            row.iter()
                .for_each(|handle| self.graph.pos_mut(*handle).translate(geometry::Point::new(-width / 2.0, 0.0)));
        }
    }
}

fn place(mut shapes: Vec<Shape>, ranks: &[usize], links: Vec<(Edge, (usize, usize))>) -> Layout {
    if shapes.is_empty() {
        return Layout { width: 0.0, height: 0.0, shapes, wires: Vec::new() };
    }
    let mut rows = Rows { graph: VisualGraph::new(TopToBottom), rows: Vec::new() };
    let add = |(shape, rank): (&Shape, &usize)| (rows.add(2 * rank, (shape.width, shape.height), true), 2 * rank);
    let handles: Vec<_> = shapes.iter().zip(ranks).map(add).collect();
    let chains: Vec<_> =
        links.iter().map(|(edge, (from, to))| rows.join(handles[*from], handles[*to], edge.label.as_deref())).collect();
    rows.arrange();

    let corners = || rows.graph.iter_nodes().map(|handle| rows.graph.pos(handle).bbox(false));
    let (left, top) = corners().fold((f64::MAX, f64::MAX), |(x, y), (corner, _)| (x.min(corner.x), y.min(corner.y)));
    let moved =
        |point: geometry::Point| Point { x: (point.x - left + MARGIN).round(), y: (point.y - top + MARGIN).round() };
    let (width, height) = corners()
        .map(|(_, corner)| moved(corner))
        .fold((0.0f64, 0.0f64), |(x, y), corner| (x.max(corner.x), y.max(corner.y)));
    let centre = |handle: &NodeHandle| moved(rows.graph.pos(*handle).center());
    shapes.iter_mut().zip(&handles).for_each(|(shape, (handle, _))| shape.centre = centre(handle));

    let wire = |((edge, (from, target)), chain): ((Edge, (usize, usize)), Vec<NodeHandle>)| {
        let waypoints: Vec<_> = chain[1..chain.len() - 1].iter().map(centre).collect();
        let (first, last) = (waypoints[0], waypoints[waypoints.len() - 1]);
        let down = (first.y - shapes[from].centre.y).signum();
        // It runs straight through its label and past the nodes of each row, and bends only between rows.
        let mut points = Vec::new();
        for (step, Point { x, y }) in waypoints.into_iter().enumerate() {
            let reach = match step {
                0 if edge.label.is_some() => LABEL_HEIGHT / 3.0,
                step if step % 2 == 1 => NODE_HEIGHT / 2.0,
                _ => continue,
            };
            points.extend([-reach, reach].map(|by| Point { x, y: y + by * down }));
        }
        let (first_bend, last_bend) = (points.first().copied(), points.last().copied());
        let start = port(&shapes[from], first_bend.unwrap_or(first), down);
        let end = port(&shapes[target], last_bend.unwrap_or(last), down);
        points.insert(0, start);
        points.extend([Point { y: end.y - ARROW_LENGTH * down, ..end }, end]);
        Wire { edge, target, points, label_centre: first }
    };
    let wires = links.into_iter().zip(chains).map(wire).collect();
    Layout { width: width + MARGIN, height: height + MARGIN, shapes, wires }
}

/// Where an edge meets a shape: on the side that faces `towards`, and leaning that way so that edges stay apart.
/// One that leads back up takes a corner.
fn port(shape: &Shape, towards: Point, down: f64) -> Point {
    let Point { x, y } = shape.centre;
    let room = shape.width / 2.0 - 12.0;
    let lean = if down > 0.0 {
        0.75 * ((towards.x - x) / room / 1.5).tanh()
    } else if towards.x > x + room {
        1.0
    } else {
        -1.0
    };
    Point { x: (x + room * lean).round(), y: y + (towards.y - y).signum() * shape.height / 2.0 }
}
