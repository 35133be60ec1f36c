//! A way round obstacles, in upright and level lines.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap, hash_map::Entry},
};

use super::geometry::{Point, Rect};

/// A way that must go round more than this many is left crossing the rest.
const MAX_OBSTACLES: usize = 32;
/// How many of the obstacles that a way crosses are heeded in the next search. Avoiding them often avoids the others.
const OBSTACLES_A_ROUND: usize = 4;
/// How much longer a way may be to save a bend.
const BEND: f64 = 40.0;

/// The corners of a short way from `from` to `to`, both included, which keeps `margin` from what it goes round.
///
/// Only the obstacles that earlier tries have met are searched among, so a large drawing costs little more.
pub(super) fn detour(from: Point, to: Point, obstacles: &[Rect], margin: f64) -> Vec<Point> {
    let ends = [from, to].map(|end| Rect::between(end, end));
    let can_be_avoided = |obstacle: &&Rect| !ends.iter().any(|end| obstacle.overlaps(end));
    let is_beside_an_end = |obstacle: &&Rect| ends.iter().any(|end| obstacle.grown(margin + 1.0).overlaps(end));
    let mut heeded: Vec<_> = obstacles.iter().filter(can_be_avoided).filter(is_beside_an_end).copied().collect();
    let mut way = vec![from, to];
    while let Some(found) = search(from, to, &heeded, margin) {
        way = found;
        let crossed = obstacles.iter().filter(can_be_avoided).filter(|obstacle| obstacle.is_crossed_by(&way));
        let known = heeded.len();
        heeded.extend(crossed.take(OBSTACLES_A_ROUND).copied());
        if heeded.len() == known || known >= MAX_OBSTACLES {
            break;
        }
    }
    way
}

/// A crossing of the grid by its column and row, and whether it was reached on an upright line.
type State = (usize, usize, bool);

/// A* on the grid of the lines that pass through both ends and beside each obstacle.
fn search(from: Point, to: Point, obstacles: &[Rect], margin: f64) -> Option<Vec<Point>> {
    let lines = |ends: [f64; 2], sides: fn(Rect) -> [f64; 2]| {
        let mut lines: Vec<_> = obstacles.iter().flat_map(|it| sides(it.grown(margin))).chain(ends).collect();
        lines.sort_by(f64::total_cmp);
        lines.dedup();
        lines
    };
    let (xs, ys) = (lines([from.x, to.x], |it| [it.left, it.right]), lines([from.y, to.y], |it| [it.top, it.bottom]));
    let point = |(column, row, _): State| Some(Point { x: *xs.get(column)?, y: *ys.get(row)? });
    let distance = |a: Point, b: Point| (a.x - b.x).abs() + (a.y - b.y).abs();

    let start = (xs.partition_point(|x| *x < from.x), ys.partition_point(|y| *y < from.y), true);
    let mut open = BinaryHeap::from([(Reverse(0), 0, start, None)]);
    let mut came_from: HashMap<State, Option<State>> = HashMap::new();
    while let Some((_, cost, state, previous)) = open.pop() {
        let Entry::Vacant(unseen) = came_from.entry(state) else { continue };
        unseen.insert(previous);
        let (here, (column, row, is_upright)) = (point(state)?, state);
        if here == to {
            let way = std::iter::successors(Some(state), |state| came_from[state]);
            return Some(corners(way.filter_map(point).collect()));
        }
        let (left, up) = (column.wrapping_sub(1), row.wrapping_sub(1));
        for next in [(left, row, false), (column + 1, row, false), (column, up, true), (column, row + 1, true)] {
            let is_open = |there: &Point| !obstacles.iter().any(|it| it.overlaps(&Rect::between(here, *there)));
            let Some(there) = point(next).filter(is_open) else { continue };
            // The wire comes down into `from` and goes on down from `to`, and must not double back.
            if next.1 == up && (here == from || there == to) {
                continue;
            }
            let cost = cost + (distance(here, there) + if next.2 == is_upright { 0.0 } else { BEND }) as u64;
            open.push((Reverse(cost + distance(there, to) as u64), cost, next, Some(state)));
        }
    }
    None
}

/// The points at which a way turns, given all of its points from the last to the first.
fn corners(backwards: Vec<Point>) -> Vec<Point> {
    let mut corners: Vec<Point> = Vec::new();
    for point in backwards.into_iter().rev() {
        if matches!(corners[..], [.., before, _] if before.x == point.x || before.y == point.y) {
            corners.pop();
        }
        corners.push(point);
    }
    corners
}
