//! The stored definitions that runs are pinned to, with those in use kept compiled.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use baton_core::pipeline::{Bundle, Pipeline, Source};
use parking_lot::Mutex;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use crate::db::{Document, Statement};

/// Every saved edit makes a new definition. Past this many, those that nothing else holds are dropped.
const CACHED: usize = 256;

#[derive(Default)]
pub(crate) struct Definitions {
    compiled: Mutex<HashMap<Uuid, Arc<Bundle>>>,
}

impl Definitions {
    /// Notes that they are being served. Must come before any run of them starts.
    pub async fn store(&self, db: impl PgExecutor<'_>, bundles: &[Arc<Bundle>]) -> sqlx::Result<()> {
        bundles.iter().for_each(|bundle| self.keep(bundle));
        // In one order, or two processes that start together could deadlock.
        let bundles: BTreeMap<_, _> = bundles.iter().map(|bundle| (bundle.id, bundle)).collect();
        let mut statement = Statement::default();
        statement
            .rows(bundles.into_values())
            .column("id", |bundle| bundle.id)
            .column("sources", |bundle| Document(bundle.sources()))
            .insert_or("definitions", "on conflict (id) do update set served_at = now()");
        statement.run(db).await
    }

    /// The inner error says why the stored definition cannot be read.
    pub async fn get(&self, db: &mut PgConnection, id: Uuid) -> sqlx::Result<Result<Arc<Bundle>, String>> {
        if let Some(bundle) = self.compiled.lock().get(&id) {
            return Ok(Ok(bundle.clone()));
        }
        let stored = sqlx::query_scalar("select sources::text from definitions where id = $1").bind(id);
        let Some::<String>(sources) = stored.fetch_optional(db).await? else {
            return Ok(Err("its definition is missing".into()));
        };
        Ok(compile(id, &sources).inspect(|bundle| self.keep(bundle)))
    }

    fn keep(&self, bundle: &Arc<Bundle>) {
        let mut compiled = self.compiled.lock();
        if compiled.len() >= CACHED {
            compiled.retain(|_, bundle| Arc::strong_count(bundle) > 1);
        }
        compiled.insert(bundle.id, bundle.clone());
    }
}

fn compile(id: Uuid, sources: &str) -> Result<Arc<Bundle>, String> {
    let sources: Vec<Source> = serde_json::from_str(sources).map_err(|error| error.to_string())?;
    let pipelines = sources.into_iter().map(|source| Pipeline::from_stored(source).map(Arc::new));
    let mut bundle = Bundle::new(pipelines.collect::<Result<_, _>>()?);
    bundle.id = id;
    Ok(Arc::new(bundle))
}
