//! The items and results of a `parallel` node's branches. Each is a row of its own, written once, so that a child's
//! ending costs the same however many children there are. Only those that the node asks for are read.

use std::{collections::BTreeMap, ops::Range};

use serde_json::Value;

/// The branches of one visit, as far as they are in memory.
#[derive(Default)]
pub struct Branches {
    values: BTreeMap<(BranchPart, usize), (Value, Saved)>,
    /// At these places, what is not in memory is not stored either.
    loaded: Vec<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BranchPart {
    Item,
    Result,
}

#[derive(PartialEq)]
enum Saved {
    Yes,
    No,
}

impl Branches {
    pub(crate) const ALL: Range<usize> = 0..crate::limits::BRANCHES;

    pub(crate) fn has_loaded(&self, places: &Range<usize>) -> bool {
        places.is_empty() || self.loaded.iter().any(|it| it.start <= places.start && places.end <= it.end)
    }

    /// Takes in all that is stored for these places. What has been set meanwhile is newer.
    pub fn load(&mut self, places: Range<usize>, stored: impl IntoIterator<Item = (BranchPart, usize, Value)>) {
        self.loaded.push(places);
        for (part, place, value) in stored {
            self.values.entry((part, place)).or_insert((value, Saved::Yes));
        }
    }

    pub(crate) fn get(&self, part: BranchPart, place: usize) -> Value {
        self.values.get(&(part, place)).map(|(value, _)| value.clone()).unwrap_or_default()
    }

    /// Null where there is none.
    pub(crate) fn list(&self, part: BranchPart, count: usize) -> Vec<Value> {
        (0..count).map(|place| self.get(part, place)).collect()
    }

    pub(crate) fn set(&mut self, part: BranchPart, place: usize, value: Value) {
        if self.values.get(&(part, place)).map_or(&Value::Null, |(old, _)| old) != &value {
            self.values.insert((part, place), (value, Saved::No));
        }
    }

    pub fn unsaved(&self) -> impl Iterator<Item = (BranchPart, usize, &Value)> {
        let unsaved = self.values.iter().filter(|(_, (_, saved))| *saved == Saved::No);
        unsaved.map(|((part, place), (value, _))| (*part, *place, value))
    }
}
