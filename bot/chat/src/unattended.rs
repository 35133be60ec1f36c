//! Tells the operator of messages for a platform that has no token here, and that no other process holds.

use std::time::{Duration, Instant};

use baton_core::chat::Platform;
use baton_engine::PlatformClient;
use tokio::time::sleep;
use tracing::warn;

const LOOK_INTERVAL: Duration = Duration::from_secs(2);
const REMINDER_INTERVAL: Duration = Duration::from_secs(3600);

/// The messages stay in the outbox, for whichever process next has the token.
pub async fn watch(client: PlatformClient, platform: Platform) {
    let mut warned_at: Option<Instant> = None;
    loop {
        sleep(LOOK_INTERVAL).await;
        if warned_at.is_some_and(|at| at.elapsed() < REMINDER_INTERVAL) {
            continue;
        }
        let chats = client.unattended().await.unwrap_or_default();
        if let Some(first) = chats.first() {
            warned_at = Some(Instant::now());
            warn!(
                chats = chats.len(),
                "messages for {first} are waiting, and no running Baton has a token for {platform}. \
                 Set {platform}.token and restart Baton, and they will be sent"
            );
        }
    }
}
