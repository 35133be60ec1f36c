//! The time by which runs live. Leases use the database's own instead.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use chrono::{DateTime, SubsecRound, Utc};
use tokio::sync::watch;

/// The system's time, plus however far a test has moved it.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead: watch::Sender<Duration>,
    stopped_at: Arc<OnceLock<DateTime<Utc>>>,
}

impl Clock {
    pub fn now(&self) -> DateTime<Utc> {
        // Postgres keeps microseconds, and a deadline must read back as it was written.
        (self.stopped_at.get().copied().unwrap_or_else(Utc::now) + *self.ahead.borrow()).trunc_subsecs(6)
    }

    /// From here on only [`Self::advance`] moves it. Call it once, before the engine starts.
    pub fn stop_at(&self, time: DateTime<Utc>) {
        self.stopped_at.get_or_init(|| time);
    }

    pub fn advance(&self, by: Duration) {
        self.ahead.send_modify(|ahead| *ahead += by);
    }

    pub(crate) async fn sleep_until(&self, time: DateTime<Utc>) {
        let mut moves = self.ahead.subscribe();
        while let Ok(left) = (time - self.now()).to_std() {
            if tokio::time::timeout(left, moves.changed()).await.is_err() {
                break;
            }
        }
    }
}
