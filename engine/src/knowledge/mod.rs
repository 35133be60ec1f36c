//! Knowledge bases: keeping each process's index up to date, searching, articles, and what went unanswered.

mod articles;
mod articles_sql;
mod embedding;
mod embeddings_sql;
mod indexing;
mod questions;
mod questions_sql;
mod search;

use std::sync::Arc;

use baton_core::Refusal;
use serde::Serialize;

pub use self::{
    articles::{Article, ArticleDraft},
    questions::Question,
};
use crate::{
    error::Result,
    runtime::{Client, Engine, ServedBase},
};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct BaseView {
    pub name: String,
    /// The files and articles that can be found.
    pub documents: usize,
    pub passages: usize,
    /// Search covers every file, vectors included.
    pub ready: bool,
}

/// A file that cannot be read, or something that keeps a base from being whole.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct KnowledgeProblem {
    pub base: String,
    pub source: String,
    pub cause: String,
}

impl Engine {
    fn base(&self, name: &str) -> Result<Arc<ServedBase>, Refusal> {
        self.bases.read().get(name).cloned().ok_or_else(|| Refusal::no_such(&format!("knowledge base `{name}`")))
    }

    pub fn knowledge_problems(&self) -> Vec<KnowledgeProblem> {
        let mut problems = Vec::new();
        for served in self.bases.read().values() {
            let now = served.progress.borrow().clone();
            let faults = [("Its index", now.index_fault), ("Its vectors", now.vector_fault)];
            let faults = faults.into_iter().filter_map(|(what, cause)| Some((what.to_owned(), cause?)));
            let all = faults.chain(served.base.unreadable().into_iter().map(|it| (it.source, it.cause)));
            problems.extend(all.map(|(source, cause)| KnowledgeProblem { base: served.name.clone(), source, cause }));
        }
        problems
    }
}

impl Client {
    pub fn has_knowledge(&self) -> bool {
        !self.engine.bases.read().is_empty()
    }

    /// Any user may be quoted a base, so all staff may see it.
    pub async fn knowledge_bases(&self) -> Result<Vec<BaseView>> {
        self.check_has_role().await?;
        let view = |served: &Arc<ServedBase>| {
            let (ready, (documents, passages)) = (served.is_ready(), served.base.size());
            BaseView { name: served.name.clone(), documents, passages, ready }
        };
        Ok(self.engine.bases.read().values().map(view).collect())
    }
}
