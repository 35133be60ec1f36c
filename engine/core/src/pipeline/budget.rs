//! The budget that all expressions and templates of one step share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// In bytes gone through: about a second of computing, during which the step's batch holds its locks.
const BUDGET: usize = 256 << 20;
/// A step that has done this much is the last before other commands get their turn.
const HEAVY: usize = 16 << 20;

#[derive(Default)]
pub struct Work(AtomicUsize);

impl Work {
    /// Says whether the budget still covers all that has been done.
    pub fn spend(&self, work: usize) -> bool {
        self.0.fetch_add(work, Relaxed) + work <= BUDGET
    }

    pub fn is_heavy(&self) -> bool {
        self.0.load(Relaxed) > HEAVY
    }
}
