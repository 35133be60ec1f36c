//! Counts the work of the evaluation or rendering that this thread is doing, in bytes gone through.

use std::{cell::Cell, time::Duration};

use super::EvalResult;
use crate::time_limit::{self, processor_time};

/// A single operation can scan a whole value, so a limit on operations is not enough.
const MAX_BYTES: usize = 64 << 20;
/// Some operations, such as compiling a pattern, cost far more than their bytes. Processor time is therefore counted
/// too, at a rate that makes a step's whole budget last this long.
const MAX_TIME: Duration = Duration::from_secs(3);
const NANOSECONDS_PER_BYTE: usize = 12;
/// Reading the processor's clock is a system call, so short evaluations never do, and long ones seldom.
const FIRST_READING: usize = 16;
const BETWEEN_READINGS: usize = 128;

pub(super) const TOO_MUCH_WORK: &str = "it does too much work; use a `code` node";

#[derive(Clone, Copy, Default)]
struct Done {
    bytes: usize,
    charges: usize,
    since: Option<Duration>,
}

thread_local! {
    static DONE: Cell<Done> = const { Cell::new(Done { bytes: 0, charges: 0, since: None }) };
}

/// What `compute` gives, and the work that it was charged.
pub(crate) fn measure<T>(compute: impl FnOnce() -> T) -> (T, usize) {
    DONE.take();
    let (result, done) = (compute(), DONE.take());
    (result, done.bytes.max(done.time().as_nanos() as usize / NANOSECONDS_PER_BYTE))
}

pub(super) fn charge(bytes: usize) -> EvalResult<()> {
    let mut done = DONE.get();
    (done.bytes, done.charges) = (done.bytes.saturating_add(bytes), done.charges + 1);
    if done.charges == FIRST_READING {
        done.since = Some(processor_time());
    }
    DONE.set(done);
    let is_late = done.charges.is_multiple_of(BETWEEN_READINGS) && done.time() > MAX_TIME;
    if done.bytes > MAX_BYTES || is_late || time_limit::is_over() { Err(TOO_MUCH_WORK.into()) } else { Ok(()) }
}

impl Done {
    fn time(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| processor_time().saturating_sub(since))
    }
}
