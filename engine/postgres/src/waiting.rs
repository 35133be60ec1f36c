//! Waiting for another process, without leaving whoever started Baton to wonder why.

use std::time::{Duration, Instant};

/// How often to look again.
pub(super) const POLL: Duration = Duration::from_millis(10);
/// An ordinary start is over well before this.
const NOTICEABLE: Duration = Duration::from_secs(5);

pub(super) struct Wait {
    began: Instant,
    /// Finishes the sentence "waiting for…". Taken once it has been logged.
    awaited: Option<&'static str>,
}

impl Wait {
    pub fn on(awaited: &'static str) -> Self {
        Self { began: Instant::now(), awaited: Some(awaited) }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// How long to sleep before looking again. Says what is awaited, once that has taken a while.
    pub fn next_pause(&mut self) -> Duration {
        if let Some(awaited) = self.awaited.take_if(|_| self.began.elapsed() > NOTICEABLE) {
            tracing::info!("waiting for {awaited}");
        }
        POLL
    }
}
