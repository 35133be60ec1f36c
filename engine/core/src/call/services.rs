//! What a node that makes its own call can ask for. The runtime provides it, outside any transaction.

use super::Failure;
use crate::chat::Action;

#[async_trait::async_trait]
pub trait Services: Send + Sync {
    /// Has the chat platform carry it out.
    async fn act(&self, action: &Action) -> Result<(), Failure>;
}
