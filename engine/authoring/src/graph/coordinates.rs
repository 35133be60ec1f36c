//! How far right each vertex stands, by the method of Brandes and Köpf.
//!
//! Vertices are lined up with their median neighbours in blocks, and the blocks are packed. That is done from each of
//! the four corners, and the results are averaged. Each keeps the rows' order and gaps, so the average does too.

use super::layers::{Kind, Layers, Side, Vertex};

/// The centre of each vertex.
pub(super) fn horizontal(layers: &Layers) -> Vec<f64> {
    let corners = [(Side::Above, false), (Side::Above, true), (Side::Below, false), (Side::Below, true)];
    let results = corners.map(|(side, is_mirrored)| {
        let corner = Corner::new(layers, side, is_mirrored);
        let mut centres = corner.pack(&corner.blocks());
        centres.iter_mut().filter(|_| is_mirrored).for_each(|x| *x = -*x);
        let ends = centres.iter().zip(&layers.vertices).map(|(x, it)| (x - it.width / 2.0, x + it.width / 2.0));
        let (left, right) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        (centres, is_mirrored, left, right)
    });
    let narrowest = results.iter().map(|(.., left, right)| right - left).fold(f64::MAX, f64::min);
    let balanced = |vertex: usize| {
        let mut four = results.each_ref().map(|(centres, is_mirrored, left, right)| {
            centres[vertex] - if *is_mirrored { right - narrowest } else { *left }
        });
        four.sort_by(f64::total_cmp);
        four[1].midpoint(four[2])
    };
    (0..layers.vertices.len()).map(balanced).collect()
}

/// The least distance between the centres of two neighbours in a row.
fn separation(left: &Vertex, right: &Vertex) -> f64 {
    let with_gap = |vertex: &Vertex| vertex.width + if vertex.kind == Kind::Shape { 36.0 } else { 20.0 };
    with_gap(left).midpoint(with_gap(right))
}

/// The rows as they read from one corner.
struct Corner<'a> {
    layers: &'a Layers,
    side: Side,
    rows: Vec<Vec<usize>>,
    places: Vec<usize>,
}

impl<'a> Corner<'a> {
    fn new(layers: &'a Layers, side: Side, is_mirrored: bool) -> Self {
        let mut rows: Vec<_> = layers.rows_from(side).into_iter().map(|row| layers.rows[row].clone()).collect();
        rows.iter_mut().filter(|_| is_mirrored).for_each(|row| row.reverse());
        let mut places = vec![0; layers.vertices.len()];
        rows.iter().flat_map(|row| row.iter().enumerate()).for_each(|(place, vertex)| places[*vertex] = place);
        Self { layers, side, rows, places }
    }

    /// Each vertex's block, known by its first vertex. No two blocks cross.
    fn blocks(&self) -> Vec<usize> {
        let mut blocks: Vec<_> = (0..self.places.len()).collect();
        for row in &self.rows {
            // Long edges are kept straight first, so nothing is lined up across one that is still to come.
            let mut limits = vec![usize::MAX; row.len() + 1];
            for (place, vertex) in row.iter().enumerate().rev() {
                limits[place] = self.continued(*vertex).map_or(limits[place + 1], |earlier| self.places[earlier] + 1);
            }
            let mut first_free = 0;
            for (vertex, limit) in row.iter().zip(limits) {
                let is_free = |other: &usize| (first_free..limit).contains(&self.places[*other]);
                if let Some(other) = self.medians(*vertex).into_iter().find(is_free) {
                    blocks[*vertex] = blocks[other];
                    first_free = self.places[other] + 1;
                }
            }
        }
        blocks
    }

    /// The waypoint before this one on a long edge.
    fn continued(&self, vertex: usize) -> Option<usize> {
        let is_waypoint = |vertex: &usize| self.layers.vertices[*vertex].kind != Kind::Shape;
        self.layers.neighbours(vertex, self.side).first().copied().filter(|it| is_waypoint(it) && is_waypoint(&vertex))
    }

    /// The middle one or two of the earlier neighbours. An edge that leads back up runs beside the nodes that it
    /// joins, and does not pull them out of line.
    fn medians(&self, vertex: usize) -> Vec<usize> {
        let leads_up = |vertex: usize| self.layers.vertices[vertex].kind == Kind::Waypoint { leads_up: true };
        let mut neighbours = self.layers.neighbours(vertex, self.side).to_vec();
        neighbours.retain(|other| leads_up(*other) == leads_up(vertex));
        neighbours.sort_by_key(|other| self.places[*other]);
        let count = neighbours.len();
        neighbours.into_iter().take(count / 2 + 1).skip(count.saturating_sub(1) / 2).collect()
    }

    /// Puts each block as near to the corner as those before it allow, and then closes the gaps that this leaves.
    fn pack(&self, blocks: &[usize]) -> Vec<f64> {
        let (vertices, count) = (&self.layers.vertices, blocks.len());
        let (mut following, mut preceding) = (vec![Vec::new(); count], vec![0; count]);
        for pair in self.rows.iter().flat_map(|row| row.windows(2)) {
            following[blocks[pair[0]]].push((blocks[pair[1]], separation(&vertices[pair[0]], &vertices[pair[1]])));
            preceding[blocks[pair[1]]] += 1;
        }
        let mut ready: Vec<_> = (0..count).filter(|block| preceding[*block] == 0).collect();
        let (mut centres, mut placed) = (vec![0.0f64; count], Vec::new());
        while let Some(block) = ready.pop() {
            for &(next, distance) in &following[block] {
                centres[next] = centres[next].max(centres[block] + distance);
                preceding[next] -= 1;
                ready.extend((preceding[next] == 0).then_some(next));
            }
            placed.push(block);
        }
        for block in placed.into_iter().rev() {
            let furthest = following[block].iter().map(|(next, distance)| centres[*next] - distance).reduce(f64::min);
            centres[block] = furthest.unwrap_or(centres[block]);
        }
        blocks.iter().map(|block| centres[*block]).collect()
    }
}
