//! A limit on the processor time of whatever this thread computes, for a caller who will throw a late result away.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use nix::time::{ClockId, clock_gettime};

thread_local! {
    /// By the wall clock, which is cheap to read and never behind, and by the processor's.
    static DEADLINE: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
}

/// Lifts the limit, even after a panic.
struct Lift;

impl Drop for Lift {
    fn drop(&mut self) {
        DEADLINE.set(None);
    }
}

/// `None` if `compute` took longer. Its expressions may then have failed for lack of time, so all that it did is void.
pub fn within<T>(limit: Duration, compute: impl FnOnce() -> T) -> Option<T> {
    let _lift = Lift;
    DEADLINE.set(Some((Instant::now() + limit, processor_time() + limit)));
    Some(compute()).filter(|_| !is_over())
}

/// Once this is true, it stays so until [`within`] returns.
pub fn is_over() -> bool {
    DEADLINE.get().is_some_and(|(wall, processor)| Instant::now() > wall && processor_time() > processor)
}

/// Unlike the time of day, this stands still while a busy machine runs something else.
pub(crate) fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}
