//! Trying again what fails in passing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use tokio::time::timeout;

use crate::platform::Failure;

/// No platform asks for a longer pause, so a greater figure is a fault and must not silence a chat for good.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// Each pause is drawn from between its figure and twice that, so that chats which failed together do not try together.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(150))
    .with_max_delay(Duration::from_secs(8))
    .with_jitter()
    .without_max_times();

/// How long to wait after this many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    PAUSES.build().take(failures.clamp(1, 16) as usize).last().unwrap_or_default()
}

/// Makes a request up to `tries` times, for as long as it fails in passing.
pub async fn retry_request<T, F>(tries: u32, request: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let as_asked = |failure: &Failure, pause: Option<Duration>| match failure {
        Failure::Wait(asked) => pause.and(Some(LONGEST_PAUSE.min(*asked))),
        _ => pause,
    };
    let passes = |failure: &Failure| matches!(failure, Failure::Wait(_) | Failure::Passing(_));
    request.retry(PAUSES.with_max_times(tries.saturating_sub(1) as usize)).when(passes).adjust(as_asked).await
}

/// Sends must not hold up the messages behind the one that caused them, so after a moment they go on alone.
pub async fn wait_briefly<T: Send + 'static>(sending: impl Future<Output = T> + Send + 'static) -> Option<T> {
    timeout(Duration::from_secs(3), tokio::spawn(sending)).await.ok()?.ok()
}
