//! Counts the work of the evaluation or rendering that this thread is doing, in bytes gone through.

use std::cell::Cell;

use super::datum::Outcome;

/// A single operation can scan a whole value, so a limit on operations is not enough.
const MAX_WORK: usize = 64 << 20;

pub(super) const TOO_MUCH_WORK: &str = "it does too much work; use a `code` node";

thread_local! {
    static DONE: Cell<usize> = const { Cell::new(0) };
}

/// What `compute` gives, and the work that it was charged.
pub(super) fn measure<T>(compute: impl FnOnce() -> T) -> (T, usize) {
    DONE.set(0);
    (compute(), DONE.take())
}

pub(super) fn charge(work: usize) -> Outcome<()> {
    DONE.set(DONE.get().saturating_add(work));
    if DONE.get() > MAX_WORK { Err(TOO_MUCH_WORK.into()) } else { Ok(()) }
}
