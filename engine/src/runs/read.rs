//! Reading one run, which is for admins.
//!
//! A run can hold whatever its conversation has said, and passes it on to its parent and children. So an admin whom any
//! task of the conversation excludes sees where its runs stand, and nothing of what they hold.

use std::{collections::HashSet, ops::Deref, sync::Arc, time::Duration};

use baton_core::{
    Refusal, RunStatus,
    ids::{ConversationId, RunId},
    machine::{PathStep, RunProgress, RunView},
    pipeline::Pipeline,
};
use serde::Serialize;

use super::{TracedStep, list_sql, sql};
use crate::{
    error::Result,
    runtime::{Client, Engine},
};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct VisibleRun {
    #[serde(flatten)]
    pub run: RunView,
    /// A task of its conversation excludes the reader, so `state`, `output` and `error` are left empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// Another definition of its pipeline is served than the one that it is pinned to.
    pub outdated: bool,
}

/// What is needed to draw a run's way through its pipeline.
pub struct RunGraph {
    /// The version that the run is pinned to.
    pub pipeline: Arc<Pipeline>,
    pub path: Vec<PathStep>,
    pub status: RunStatus,
}

impl Deref for VisibleRun {
    type Target = RunView;

    fn deref(&self) -> &RunView {
        &self.run
    }
}

impl Client {
    pub async fn run(&self, id: RunId) -> Result<VisibleRun> {
        let (viewer, run) = (self.admin()?, self.engine.run(id).await?);
        let barred = list_sql::barred(&self.engine.pool, &viewer, vec![run.conversation_id]).await?;
        self.visible(run, &barred).await
    }

    /// The run itself, or else its eldest ancestor.
    pub async fn root_of(&self, id: RunId) -> Result<VisibleRun> {
        self.run(sql::root_of(&self.engine.pool, id).await?.ok_or_else(|| Refusal::no_such("run"))?).await
    }

    pub(super) async fn visible(&self, mut run: RunView, barred: &HashSet<ConversationId>) -> Result<VisibleRun> {
        let withheld = barred.contains(&run.conversation_id);
        if withheld {
            (run.state, run.output, run.error) = Default::default();
        }
        Ok(VisibleRun { outdated: self.engine.succession(run.definition_id).await?.is_some(), run, withheld })
    }

    /// Where the run stands once it has ended or is waiting; or after `patience`, if it is still running then.
    pub async fn wait_for_run(&self, id: RunId, patience: Duration) -> Result<RunProgress> {
        self.admin()?;
        self.engine.wait_for_run(id, patience).await
    }

    pub async fn steps(&self, id: RunId) -> Result<Vec<TracedStep>> {
        self.admin()?;
        let steps = sql::trace(&self.engine.pool, id).await?;
        // Asked afterwards, so that a task which has opened meanwhile counts.
        if self.run(id).await?.withheld { Err(Refusal::NotAllowed.into()) } else { Ok(steps) }
    }

    pub async fn run_graph(&self, id: RunId) -> Result<Option<RunGraph>> {
        self.admin()?;
        self.engine.run_graph(id).await
    }
}

impl Engine {
    pub(super) async fn run(&self, id: RunId) -> Result<RunView> {
        Ok(sql::view(&self.pool, id).await?.ok_or_else(|| Refusal::no_such("run"))?)
    }

    pub(crate) async fn wait_for_run(&self, id: RunId, patience: Duration) -> Result<RunProgress> {
        let until = tokio::time::Instant::now() + patience;
        loop {
            let changed = self.bus.watch_run(id);
            let progress = sql::progress(&self.service_pool, id).await?.ok_or_else(|| Refusal::no_such("run"))?;
            if progress.status != RunStatus::Running || tokio::time::timeout_at(until, changed).await.is_err() {
                return Ok(progress);
            }
        }
    }

    /// `None` if its pipeline can no longer be read.
    pub(crate) async fn run_graph(&self, id: RunId) -> Result<Option<RunGraph>> {
        let mut db = self.pool.acquire().await?;
        let pin = sql::pin(&mut *db, id).await?.ok_or_else(|| Refusal::no_such("run"))?;
        let bundle = self.definitions.get(&mut db, pin.definition_id).await?.ok();
        let pipeline = bundle.and_then(|bundle| bundle.find(&pin.pipeline, Some(pin.version as u32)).cloned());
        let mut path = sql::path(&mut *db, id).await?;
        // An upgrade may have renamed it.
        path.last_mut().filter(|_| pin.status.is_active()).into_iter().for_each(|last| last.node.clone_from(&pin.node));
        Ok(pipeline.map(|pipeline| RunGraph { pipeline, path, status: pin.status }))
    }
}
