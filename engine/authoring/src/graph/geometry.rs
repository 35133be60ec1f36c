//! Points, boxes, and the curves that wires are made of.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub(super) fn moved(self, by: Self) -> Self {
        Self { x: self.x + by.x, y: self.y + by.y }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn around(Point { x, y }: Point, width: f64, height: f64) -> Self {
        Self { left: x - width / 2.0, top: y - height / 2.0, right: x + width / 2.0, bottom: y + height / 2.0 }
    }

    pub fn between(a: Point, b: Point) -> Self {
        Self { left: a.x.min(b.x), top: a.y.min(b.y), right: a.x.max(b.x), bottom: a.y.max(b.y) }
    }

    pub fn grown(self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    /// Touching is not overlapping.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    /// Whether a wire through `points` passes through the inside.
    pub fn is_crossed_by(&self, points: &[Point]) -> bool {
        let is_near = |pair: &&[Point]| self.overlaps(&Self::between(pair[0], pair[1]));
        points.windows(2).filter(is_near).any(|pair| self.meets(pair[0], pair[1], 0.0, 1.0))
    }

    /// A curve never turns back, so each piece of it lies in the box between that piece's ends.
    fn meets(&self, from: Point, to: Point, start: f64, end: f64) -> bool {
        let (piece, middle) = (Self::between(along(from, to, start), along(from, to, end)), start.midpoint(end));
        let is_straight = piece.right - piece.left < 0.5 || piece.bottom - piece.top < 0.5;
        self.overlaps(&piece)
            && (is_straight || self.meets(from, to, start, middle) || self.meets(from, to, middle, end))
    }
}

/// The point at `t`, from 0 to 1, of the curve that [`path`] draws between two points.
pub(super) fn along(from: Point, to: Point, t: f64) -> Point {
    let (across, down) = (t * t * (3.0 - 2.0 * t), 1.5 * t * (1.0 - t) + t.powi(3));
    Point { x: from.x + (to.x - from.x) * across, y: from.y + (to.y - from.y) * down }
}

/// The `d` of an SVG path that passes upright through each of `points`.
pub(super) fn path(points: &[Point]) -> String {
    let curves = points.windows(2).map(|pair| {
        let (from, to, middle) = (pair[0], pair[1], pair[0].y.midpoint(pair[1].y));
        match from.x == to.x {
            true => format!("V{}", to.y),
            false => format!("C{} {middle} {1} {middle} {1} {2}", from.x, to.x, to.y),
        }
    });
    let start = points.iter().take(1).map(|Point { x, y }| format!("M{x} {y}"));
    start.chain(curves).collect()
}
