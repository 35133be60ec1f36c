//! Trying again what fails in passing.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::platform::Failure;

/// No platform asks for a longer pause, so a greater figure is a fault and must not silence a chat for good.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// How long to wait after this many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    let full = FIRST_RETRY.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(LONGEST_RETRY);
    full.mul_f64(rand::random_range(0.75..=1.0))
}

/// Makes a request up to `tries` times, for as long as it fails in passing.
pub async fn retry_request<T, F>(tries: u32, mut request: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut failures = 0;
    loop {
        failures += 1;
        match request().await {
            Err(Failure::Wait(pause)) if failures < tries => sleep(pause.min(LONGEST_PAUSE)).await,
            Err(Failure::Passing(_)) if failures < tries => sleep(backoff(failures)).await,
            outcome => return outcome,
        }
    }
}

/// Sends must not hold up the messages behind the one that caused them, so after a moment they go on alone.
pub async fn wait_briefly<T: Send + 'static>(sending: impl Future<Output = T> + Send + 'static) -> Option<T> {
    timeout(Duration::from_secs(3), tokio::spawn(sending)).await.ok()?.ok()
}

/// Makes a call on the engine until it is answered. Through a shutdown it never returns,
/// so that what was not committed is never taken for handled.
pub async fn retry_during_outage<T, F>(mut call: impl FnMut() -> F) -> baton_engine::Result<T>
where
    F: Future<Output = baton_engine::Result<T>>,
{
    let mut failures = 0;
    loop {
        failures += 1;
        match call().await {
            Err(baton_engine::Error::Stopped) => std::future::pending().await,
            Err(error) if error.is_outage() => sleep(backoff(failures).min(Duration::from_secs(2))).await,
            outcome => return outcome,
        }
    }
}
