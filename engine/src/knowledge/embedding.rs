//! Getting a vector for each passage: from the database, or else from the provider, which only one process asks.

use std::{sync::Arc, time::Duration};

use baton_knowledge::Vector;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use uuid::Uuid;

use super::embeddings_sql as sql;
use crate::runtime::{Engine, ServedBase};

/// Within every provider's limit for one request.
const BATCH: usize = 64;
const LOADED_AT_ONCE: usize = 2_000;
/// It is shorter than a claim.
const TIMEOUT: Duration = Duration::from_secs(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const UPKEEP: Duration = Duration::from_secs(24 * 3600);

pub(super) async fn follow(engine: Engine, served: Arc<ServedBase>) {
    if served.base.settings.embedding_model.is_none() {
        return;
    }
    let (mut progress, mut batch, mut failures) = (served.progress.subscribe(), BATCH, 0);
    let mut upkeep_at = Instant::now() + UPKEEP;
    loop {
        let behind = progress.wait_for(|now| now.passes > 0 && now.embedded != Some(now.version));
        let Ok(Ok(version)) = timeout_at(upkeep_at, behind).await.map(|it| it.map(|now| now.version)) else {
            let _ = sql::prune(&engine.service_pool, &served.base.vector_ids()).await;
            upkeep_at = Instant::now() + UPKEEP;
            continue;
        };
        let outcome = fill(&engine, &served, &mut batch).await;
        if let (Err(fault), 0) = (&outcome, failures) {
            tracing::warn!(
                base = served.name,
                "some passages have no vector, and are found by their words alone: {fault}"
            );
        }
        let is_whole = outcome == Ok(true);
        failures = if outcome.is_err() { failures + 1 } else { 0 };
        served
            .progress
            .send_modify(|now| (now.embedded, now.vector_fault) = (is_whole.then_some(version), outcome.err()));
        if !is_whole {
            sleep((Duration::from_millis(250) * (1 << failures.min(8))).min(LONGEST_PAUSE)).await;
        }
    }
}

/// Says whether none is missing now. Others may be another process's to ask for.
async fn fill(engine: &Engine, served: &ServedBase, batch: &mut usize) -> Result<bool, String> {
    let (pool, base, mut unknown) = (&engine.service_pool, &served.base, Vec::new());
    for ids in base.missing_vectors().chunks(LOADED_AT_ONCE) {
        let stored = sql::take_into_use(pool, ids).await.map_err(|error| error.to_string())?;
        stored.iter().for_each(|(id, vector)| base.add_vector(*id, vector));
        unknown.extend(ids.iter().filter(|id| !stored.contains_key(id)));
    }
    // They come in a new order each time, and a failure halves the batch, so one text that is refused holds up no other.
    while !unknown.is_empty() {
        let ids = unknown.split_off(unknown.len().saturating_sub(*batch));
        ask(engine, served, &ids).await.inspect_err(|_| *batch = batch.div_ceil(2))?;
        *batch = (*batch * 2).min(BATCH);
        served.progress.send_if_modified(|now| now.vector_fault.take().is_some());
    }
    Ok(base.missing_vectors().is_empty())
}

async fn ask(engine: &Engine, served: &ServedBase, ids: &[Uuid]) -> Result<(), String> {
    let claimed = sql::claim(&engine.service_pool, ids).await.map_err(|error| error.to_string())?;
    let (ids, texts): (Vec<_>, Vec<_>) =
        claimed.iter().filter_map(|id| Some((*id, served.base.text_to_embed(*id)?))).unzip();
    let vectors = if ids.is_empty() { Ok(Vec::new()) } else { served.embed(&texts, TIMEOUT).await };
    let made = Vec::from_iter(ids.into_iter().zip(vectors.clone().unwrap_or_default()));
    sql::settle(&engine.service_pool, &claimed, &made).await.map_err(|error| error.to_string())?;
    made.iter().for_each(|(id, vector)| served.base.add_vector(*id, vector));
    vectors.map(drop)
}

impl ServedBase {
    pub(super) async fn embed(&self, texts: &[String], patience: Duration) -> Result<Vec<Vector>, String> {
        let settings = &self.base.settings;
        let asked = self.caller.embed(
            settings.provider.as_deref(),
            settings.embedding_model.as_deref().unwrap_or_default(),
            texts,
        );
        let numbers = timeout(patience, asked).await.map_err(|_| "the embedding model did not answer in time")?;
        Ok(numbers.map_err(|failure| failure.message)?.iter().map(|it| Vector::of(it)).collect())
    }
}
