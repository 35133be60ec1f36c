//! Searching bases by words, and by vectors where there are any.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{
    Refusal,
    call::{Passage, PromptMessage, Search},
    limits,
};
use baton_knowledge::{Vector, interleave};
use futures::future::try_join_all;
use tokio::task::spawn_blocking;

use super::embeddings_sql;
use crate::{
    error::Result,
    runtime::{Client, Engine, ServedBase},
};

/// A user waits for it, and the words will do.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(3);
/// After a failure, questions do not wait for the provider for this long.
const COOLDOWN: Duration = Duration::from_secs(10);
/// How many vectors are fetched and compared in full.
const COMPARED: usize = 200;
/// How many of the user's earlier messages a follow-up may refer to.
const EARLIER_MESSAGES: usize = 2;

impl Engine {
    /// `conversation` ends with the query, if that is the user's message.
    pub(crate) async fn search(&self, search: &Search, conversation: &[PromptMessage]) -> Result<Vec<Passage>> {
        let answered = conversation.iter().rposition(|said| !said.from_user).unwrap_or(0);
        let earlier = conversation[..answered]
            .iter()
            .rev()
            .filter(|said| said.from_user && !said.is_document)
            .take(EARLIER_MESSAGES);
        let context = String::from_iter(
            earlier.map(|said| format!("\n{}", baton_text::shorten(&said.content, limits::QUERY_CHARACTERS / 4))),
        );
        // Nobody knows yet whether the subject has changed, so both readings get their turn.
        let with_context = (!context.is_empty()).then(|| format!("{}{context}", search.query));
        let queries =
            Vec::from_iter([search.query.clone()].into_iter().chain(with_context).filter(|it| !it.trim().is_empty()));
        let bases = search.bases.iter().map(|name| self.base(name)).collect::<Result<Vec<_>, _>>()?;
        let found = try_join_all(bases.iter().map(|served| self.search_in(served, &queries, search.limit))).await?;
        Ok(interleave(found.concat(), search.limit))
    }

    async fn search_in(&self, served: &Arc<ServedBase>, queries: &[String], most: usize) -> Result<Vec<Vec<Passage>>> {
        let unavailable =
            |why: String| Refusal::Conflict(format!("The knowledge base `{}` cannot be searched: {why}", served.name));
        // Before the first index, "not found" would be a wrong answer.
        let mut progress = served.progress.subscribe();
        let first = progress.wait_for(|now| now.passes > 0);
        let fault = served
            .stop
            .run_until_cancelled(first)
            .await
            .and_then(|now| now.ok().filter(|it| it.version == 0)?.index_fault.clone());
        fault.map_or(Ok(()), |fault| Err(unavailable(fault)))?;
        let (mut vectors, mut lists) = (served.vectors_of(queries).await.into_iter(), Vec::new());
        for query in queries {
            let mut similar = Vec::new();
            if let Some(vector) = vectors.next() {
                let (base, asked) = (served.clone(), vector.clone());
                let candidates =
                    spawn_blocking(move || base.base.candidates(&asked, COMPARED)).await.unwrap_or_default();
                let stored = embeddings_sql::read(&self.service_pool, &candidates).await?;
                similar.extend(stored.iter().filter_map(|(id, it)| Some((vector.similarity(it)?, *id))));
            }
            let (base, query) = (served.clone(), query.clone());
            let found = spawn_blocking(move || base.base.search(&query, similar, most))
                .await
                .unwrap_or_else(|panic| Err(panic.into()));
            lists.push(found.map_err(|error| unavailable(error.to_string()))?);
        }
        Ok(lists)
    }

    /// For the command line, which has nothing to search but what it has only just begun to index.
    pub async fn wait_for_vectors(&self, base: &str) -> Result<()> {
        let served = self.base(base)?;
        let mut progress = served.progress.subscribe();
        while !served.is_ready() && progress.borrow().vector_fault.is_none() && progress.borrow().index_fault.is_none()
        {
            let _ = progress.changed().await;
        }
        Ok(())
    }
}

impl ServedBase {
    async fn vectors_of(&self, queries: &[String]) -> Vec<Vector> {
        let is_cooling_down = self.question_failed_at.lock().is_some_and(|at| at.elapsed() < COOLDOWN);
        if self.base.settings.embedding_model.is_none() || is_cooling_down || queries.is_empty() {
            return Vec::new();
        }
        self.embed(queries, QUESTION_TIMEOUT).await.unwrap_or_else(|fault| {
            tracing::warn!(base = self.name, "searching by words alone: {fault}");
            *self.question_failed_at.lock() = Some(Instant::now());
            Vec::new()
        })
    }
}

impl Client {
    /// In `base`, or else in all of them.
    pub async fn search_knowledge(&self, base: Option<&str>, query: &str, limit: usize) -> Result<Vec<Passage>> {
        self.check_has_role().await?;
        if !(1..=limits::PASSAGES).contains(&limit) {
            return Err(Refusal::Invalid(format!("`limit` must be from 1 to {}.", limits::PASSAGES)).into());
        }
        let bases =
            base.map_or_else(|| self.engine.bases.read().keys().cloned().collect(), |name| vec![name.to_owned()]);
        let query = baton_text::shorten(query.trim(), limits::QUERY_CHARACTERS);
        self.engine.search(&Search { bases, query, limit, in_conversation: false }, &[]).await
    }
}
