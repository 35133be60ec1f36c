//! Embeddings, made small. Memory holds one bit of each number, which is enough to pick candidates, and those are
//! then compared by the bytes that the database holds.

use indexmap::IndexMap;
use uuid::Uuid;

/// Each number as a signed byte, scaled to the largest. It is stored so.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector(pub Vec<u8>);

impl Vector {
    pub fn of(numbers: &[f32]) -> Self {
        let largest = numbers.iter().fold(f32::MIN_POSITIVE, |largest, it| it.abs().max(largest));
        Self(numbers.iter().map(|it| ((it / largest * 127.0).round() as i8).cast_unsigned()).collect())
    }

    /// The cosine. Vectors of different lengths are from different models, and have none.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        let dot = |a: &Self, b: &Self| {
            a.0.iter().zip(&b.0).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed())).sum::<i32>()
                as f32
        };
        (self.0.len() == other.0.len())
            .then(|| dot(self, other) / (dot(self, self) * dot(other, other)).sqrt().max(1.0))
    }

    fn signs(&self) -> Box<[u64]> {
        self.0.chunks(64).map(|chunk| chunk.iter().fold(0, |bits, it| bits << 1 | u64::from(it >> 7))).collect()
    }
}

#[derive(Default)]
pub(crate) struct Signs(pub IndexMap<Uuid, Box<[u64]>>);

impl Signs {
    pub fn insert(&mut self, id: Uuid, vector: &Vector) {
        self.0.insert(id, vector.signs());
    }

    /// In no order.
    pub fn nearest(&self, to: &Vector, most: usize) -> Vec<Uuid> {
        let signs = to.signs();
        let distance = |other: &[u64]| signs.iter().zip(other).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
        let mut all: Vec<(u32, usize)> = self.0.values().map(|it| distance(it)).zip(0..).collect();
        if all.len() > most {
            all.select_nth_unstable(most);
        }
        all.iter().take(most).filter_map(|(_, at)| self.0.get_index(*at)).map(|(id, _)| *id).collect()
    }
}
