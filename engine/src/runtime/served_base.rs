//! A knowledge base as one process serves it.

use std::{sync::Arc, time::Instant};

use baton_calls::Caller;
use baton_knowledge::Base;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub(crate) struct ServedBase {
    pub name: String,
    pub base: Base,
    pub caller: Arc<dyn Caller>,
    pub progress: watch::Sender<Indexing>,
    /// Asks for a pass now.
    pub wake: Notify,
    pub stop: CancellationToken,
    /// When a question last got no vector.
    pub question_failed_at: Mutex<Option<Instant>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Indexing {
    /// How often the folder and the articles have been looked over.
    pub passes: u64,
    /// Grows whenever that has changed the index.
    pub version: u64,
    /// The latest version for whose every passage there is a vector.
    pub embedded: Option<u64>,
    pub index_fault: Option<String>,
    pub vector_fault: Option<String>,
}

impl ServedBase {
    pub fn is_ready(&self) -> bool {
        let now = self.progress.borrow();
        let has_vectors = self.base.settings.embedding_model.is_none() || now.embedded == Some(now.version);
        now.passes > 0 && now.index_fault.is_none() && has_vectors
    }
}
