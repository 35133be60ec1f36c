//! Waiting for something that another process does.

use std::time::Duration;

use tokio::time::{sleep, timeout};

/// Only a failing test waits this long, so it can be generous.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Asks until the answer is `Some`. `what` finishes the sentence "gave up waiting for…".
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    eventually_within(DEADLINE, what, probe).await
}

/// Asks until the answer is `true`.
pub async fn until(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    eventually(what, async || probe().await.then_some(())).await;
}

pub async fn eventually_within<T>(deadline: Duration, what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        let mut pause = Duration::from_millis(5);
        loop {
            if let Some(answer) = probe().await {
                return answer;
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    };
    timeout(deadline, asking).await.unwrap_or_else(|_| panic!("gave up waiting for {what} after {deadline:?}"))
}
