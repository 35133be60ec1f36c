//! What a node that makes its own call can ask for. The runtime provides it, outside any transaction.

use super::{Failure, Passage, Search};
use crate::chat::Action;

#[async_trait::async_trait]
pub trait Services: Send + Sync {
    /// Has the chat platform carry it out.
    async fn act(&self, action: &Action) -> Result<(), Failure>;

    async fn search(&self, _search: &Search) -> Result<Vec<Passage>, Failure> {
        Err(Failure::permanent("there is no knowledge to search here"))
    }
}
