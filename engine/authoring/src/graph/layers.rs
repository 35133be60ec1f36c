//! A graph whose edges join only neighbouring rows, and an order for each row in which few of them cross.

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

/// Each goes down or up the rows once. More of them seldom find a better order.
const SWEEPS: usize = 4;
/// Sweeps can get stuck, so they are begun again from shuffled rows: this often, or less often in a large graph.
const MAX_RESTARTS: usize = 24;
const MAX_RESTARTED_VERTICES: usize = 2_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Shape,
    /// The place of an edge in a row that it passes.
    Waypoint {
        leads_up: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Above,
    Below,
}

pub(super) struct Vertex {
    pub kind: Kind,
    pub row: usize,
    pub width: f64,
    pub height: f64,
    /// Its index in its row.
    pub place: usize,
    neighbours: [Vec<usize>; 2],
}

#[derive(Default)]
pub(super) struct Layers {
    pub vertices: Vec<Vertex>,
    /// The indices of each row's vertices, from left to right.
    pub rows: Vec<Vec<usize>>,
}

impl Layers {
    pub fn add(&mut self, kind: Kind, row: usize, (width, height): (f64, f64)) -> usize {
        self.rows.resize(self.rows.len().max(row + 1), Vec::new());
        let (index, place) = (self.vertices.len(), self.rows[row].len());
        self.vertices.push(Vertex { kind, row, width, height, place, neighbours: Default::default() });
        self.rows[row].push(index);
        index
    }

    /// The two must be in neighbouring rows.
    pub fn join(&mut self, one: usize, other: usize) {
        let (upper, lower) =
            if self.vertices[one].row < self.vertices[other].row { (one, other) } else { (other, one) };
        self.vertices[upper].neighbours[Side::Below as usize].push(lower);
        self.vertices[lower].neighbours[Side::Above as usize].push(upper);
    }

    pub fn neighbours(&self, vertex: usize, side: Side) -> &[usize] {
        &self.vertices[vertex].neighbours[side as usize]
    }

    /// The rows' indices, beginning at `side`.
    pub fn rows_from(&self, side: Side) -> Vec<usize> {
        match side {
            Side::Above => (0..self.rows.len()).collect(),
            Side::Below => (0..self.rows.len()).rev().collect(),
        }
    }

    /// Branches stay in the order in which they were written, unless another has fewer crossings.
    pub fn reduce_crossings(&mut self) {
        let (mut best, mut random) = ((usize::MAX, Vec::new()), StdRng::seed_from_u64(0));
        let restarts = MAX_RESTARTS.min(MAX_RESTARTED_VERTICES / self.vertices.len().max(1));
        for sweep in 0..SWEEPS * (1 + restarts) {
            if sweep > 0 && sweep.is_multiple_of(SWEEPS) {
                self.rows.iter_mut().for_each(|row| row.shuffle(&mut random));
                (0..self.rows.len()).for_each(|row| self.renumber(row));
            }
            let side = if sweep.is_multiple_of(2) { Side::Above } else { Side::Below };
            let rows = self.rows_from(side);
            rows.iter().for_each(|row| self.sort_by_barycentre(*row, side));
            rows.iter().for_each(|row| self.transpose(*row));
            let crossings = self.rows.iter().map(|row| self.crossings(row, Side::Above)).sum();
            if crossings < best.0 {
                best = (crossings, self.rows.clone());
            }
            if crossings == 0 {
                break;
            }
        }
        self.rows = best.1;
        (0..self.rows.len()).for_each(|row| self.renumber(row));
    }

    fn renumber(&mut self, row: usize) {
        self.rows[row].iter().enumerate().for_each(|(place, vertex)| self.vertices[*vertex].place = place);
    }

    fn places(&self, vertex: usize, side: Side) -> impl ExactSizeIterator<Item = usize> {
        self.neighbours(vertex, side).iter().map(|neighbour| self.vertices[*neighbour].place)
    }

    /// A vertex with no neighbour on `side` keeps its place.
    fn sort_by_barycentre(&mut self, row: usize, side: Side) {
        let barycentre = |vertex: &usize| {
            let count = self.places(*vertex, side).len();
            (count > 0).then(|| (self.places(*vertex, side).sum::<usize>() as f64 / count as f64, *vertex))
        };
        let mut sorted: Vec<_> = self.rows[row].iter().filter_map(barycentre).collect();
        let places: Vec<_> = sorted.iter().map(|(_, vertex)| self.vertices[*vertex].place).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        places.into_iter().zip(sorted).for_each(|(place, (_, vertex))| self.rows[row][place] = vertex);
        self.renumber(row);
    }

    /// Swaps each two neighbours whose edges then cross less.
    fn transpose(&mut self, row: usize) {
        for place in 1..self.rows[row].len() {
            let (left, right) = (self.rows[row][place - 1], self.rows[row][place]);
            let crossings = |pair: [usize; 2]| self.crossings(&pair, Side::Above) + self.crossings(&pair, Side::Below);
            if crossings([right, left]) < crossings([left, right]) {
                self.rows[row].swap(place - 1, place);
            }
        }
        self.renumber(row);
    }

    /// How often the edges on one side of `vertices` cross, if those stand in this order.
    fn crossings(&self, vertices: &[usize], side: Side) -> usize {
        let (mut ends, mut crossings) = (Vec::new(), 0);
        for vertex in vertices {
            let further_right = |place| ends.len() - ends.partition_point(|end| *end <= place);
            crossings += self.places(*vertex, side).map(further_right).sum::<usize>();
            self.places(*vertex, side).for_each(|place| ends.insert(ends.partition_point(|end| *end <= place), place));
        }
        crossings
    }
}
