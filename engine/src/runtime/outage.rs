//! Refusing commands while the database takes no commits.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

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
