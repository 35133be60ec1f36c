//! While the database takes no commits: refusing commands, or waiting until it does.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Whether commands are being refused because the database takes no commits.
#[derive(Default)]
pub(crate) struct Outage(Mutex<CancellationToken>);

impl Outage {
    /// Cancelled if there is an outage now, or once there is.
    pub fn token(&self) -> CancellationToken {
        self.0.lock().clone()
    }

    pub fn is_ongoing(&self) -> bool {
        self.0.lock().is_cancelled()
    }

    pub fn end(&self) {
        let mut token = self.0.lock();
        if token.is_cancelled() {
            *token = CancellationToken::new();
        }
    }
}

/// Makes a call on the engine until it is answered. Through a shutdown it never returns,
/// so that what was not committed is never taken for handled.
pub async fn retry_during_outage<T, F: Future<Output = Result<T>>>(call: impl FnMut() -> F) -> Result<T> {
    let pauses =
        ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE).without_max_times();
    match call.retry(pauses).when(Error::is_outage).await {
        Err(Error::Stopped) => std::future::pending().await,
        outcome => outcome,
    }
}
