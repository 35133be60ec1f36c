//! Starting, steering and reading runs.

use std::{sync::Arc, time::Duration};

use baton_core::{
    Refusal, RunStatus,
    chat::Speaker,
    field::Entries,
    ids::RunId,
    limits,
    machine::{Command, PathStep, Reply, RunAction, RunProgress, RunView, Start, outside_state},
    people::Actor,
    pipeline::Pipeline,
};
use serde_json::{Map, Value};

use super::{TracedStep, sql};
use crate::{
    error::{Error, Result},
    runtime::{Engine, Target},
};

#[derive(Clone, Debug, Default)]
pub struct StartRun {
    pub pipeline: String,
    pub input: Option<String>,
    /// Values for any declared keys, and for each input that the pipeline [needs](Pipeline::needs).
    pub state: Entries,
    /// Whoever asks, who must be an admin. With none, it is the speaker who asks, or the operator.
    pub actor: Option<Actor>,
    /// The chat to run in. With none, the run is a conversation of its own.
    pub speaker: Option<Speaker>,
    /// Repeating a start with the same key, as the same actor, gives the first run.
    pub idempotency_key: Option<String>,
}

impl Engine {
    /// Gives the run as it stands at its first commit.
    pub async fn start_run(&self, request: StartRun) -> Result<RunView> {
        let StartRun { pipeline, input, state, actor, speaker, idempotency_key } = request;
        let catalog = self.catalog();
        let bundle = catalog
            .get(&pipeline)
            .ok_or_else(|| Refusal::no_such(&format!("pipeline `{}`", baton_text::shorten(&pipeline, 128))))?;
        if input.as_ref().is_some_and(|input| input.len() > limits::MESSAGE_BYTES) {
            return Err(Refusal::too_long("input", limits::MESSAGE_BYTES).into());
        }
        let state = outside_state(&bundle.root().header, state)?;
        bundle.root().check_inputs(&state, "api").map_err(Refusal::Fields)?;
        let asker = || actor.as_ref().map(|actor| actor.identity.to_string()).unwrap_or_default();
        let start = Start {
            input: input.map(baton_text::clean),
            once: idempotency_key.map(|key| format!("request {} {pipeline} {key}", asker())),
            actor,
            speaker,
            ..Start::new(bundle, "api", state)
        };
        let reply = self.queue_start(start).await.await?;
        self.run_of(reply).await
    }

    pub(crate) async fn queue_start(&self, start: Start) -> impl Future<Output = Result<Reply>> + use<> {
        self.queue(Target::Conversation(start.conversation()), Command::Start(Box::new(start))).await
    }

    /// Cancels its children, task and call too. `finally` still runs. Like retrying and patching, it is for admins;
    /// with no actor, it is the operator's own doing.
    pub async fn cancel_run(&self, run: RunId, actor: Option<Actor>) -> Result<RunView> {
        self.act_on_run(run, actor, RunAction::Cancel).await
    }

    /// Enters again the node at which the run failed.
    pub async fn retry_run(&self, run: RunId, actor: Option<Actor>) -> Result<RunView> {
        self.act_on_run(run, actor, RunAction::Retry).await
    }

    /// Applies a JSON merge patch to the state of an active or failed run.
    pub async fn patch_run(&self, run: RunId, patch: Map<String, Value>, actor: Option<Actor>) -> Result<RunView> {
        self.act_on_run(run, actor, RunAction::Patch(patch)).await
    }

    async fn act_on_run(&self, run: RunId, actor: Option<Actor>, action: RunAction) -> Result<RunView> {
        let reply = self.submit(Target::Run(run), Command::ActOnRun { run, actor, action }).await?;
        self.run_of(reply).await
    }

    async fn run_of(&self, reply: Reply) -> Result<RunView> {
        match reply {
            Reply::Started(run) => Ok(*run),
            Reply::Run(run) => self.run(run).await,
            _ => Err(Error::Internal("a command about a run gave no run".into())),
        }
    }

    pub async fn run(&self, id: RunId) -> Result<RunView> {
        Ok(sql::view(&self.pool, id).await?.ok_or_else(|| Refusal::no_such("run"))?)
    }

    /// Where the run stands once it has ended or is waiting; or after `patience`, if it is still running then.
    pub async fn settled(&self, id: RunId, patience: Duration) -> Result<RunProgress> {
        let until = tokio::time::Instant::now() + patience;
        loop {
            let changed = self.bus.watch_run(id);
            let progress = sql::progress(&self.service_pool, id).await?.ok_or_else(|| Refusal::no_such("run"))?;
            if progress.status != RunStatus::Running || tokio::time::timeout_at(until, changed).await.is_err() {
                return Ok(progress);
            }
        }
    }

    /// `run` itself if it has ended or is waiting, and else what [`Self::settled`] makes of it.
    pub async fn settled_run(&self, run: RunView, patience: Duration) -> Result<RunView> {
        if run.status != RunStatus::Running {
            return Ok(run);
        }
        self.settled(run.id, patience).await?;
        self.run(run.id).await
    }

    pub async fn trace(&self, id: RunId) -> Result<Vec<TracedStep>> {
        Ok(sql::trace(&self.pool, id).await?)
    }

    /// Each node that the run has visited, with the way in which it left.
    pub async fn path(&self, id: RunId) -> Result<Vec<PathStep>> {
        Ok(sql::path(&self.pool, id).await?)
    }

    /// The pipeline as it was when the run began, unless that can no longer be read.
    pub async fn pinned_pipeline(&self, id: RunId) -> Result<Option<Arc<Pipeline>>> {
        let mut db = self.pool.acquire().await?;
        let (definition, name, version) = sql::pin(&mut *db, id).await?.ok_or_else(|| Refusal::no_such("run"))?;
        let bundle = self.definitions.get(&mut db, definition).await?.ok();
        Ok(bundle.and_then(|bundle| bundle.find(&name, Some(version as u32)).cloned()))
    }
}
