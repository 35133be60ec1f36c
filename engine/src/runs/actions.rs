//! What admins do to runs: start, cancel, retry and patch them. The machine checks who is asking.

use baton_core::{
    Refusal,
    chat::Speaker,
    field::Entries,
    ids::RunId,
    limits,
    machine::{ActOnRun, RunAction, Start, Started, outside_state},
};
use chrono::{DateTime, Utc};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::VisibleRun;
use crate::{error::Result, runtime::Client};

#[derive(Clone, Debug, Default)]
pub struct StartRun {
    pub pipeline: String,
    pub input: Option<String>,
    /// Values for any declared keys, and for each input that the pipeline [needs](Pipeline::needs).
    pub state: Entries,
    /// The chat to run in. With none, the run is a conversation of its own.
    pub speaker: Option<Speaker>,
    /// Repeating a start with the same key, as the same actor, gives the first run.
    pub idempotency_key: Option<String>,
}

impl Client {
    /// Gives the run as it stands at its first commit. For the operator, it is the speaker who asks, if there is one.
    pub async fn start_run(&self, request: StartRun) -> Result<VisibleRun> {
        let StartRun { pipeline, input, state, speaker, idempotency_key } = request;
        let (bundle, actor) = (&self.served(&pipeline)?, self.actor.clone());
        if input.as_ref().is_some_and(|input| input.len() > limits::MESSAGE_BYTES) {
            return Err(Refusal::too_long("input", limits::MESSAGE_BYTES).into());
        }
        let cleared = bundle.root().cleared_inputs(&state, "api").map_err(Refusal::Fields)?;
        let state = outside_state(&bundle.root().header, state)?;
        bundle.root().check_inputs(&state, "api").map_err(Refusal::Fields)?;
        let asker = || actor.as_ref().map(|actor| actor.identity.to_string()).unwrap_or_default();
        let start = Start {
            input: input.map(baton_text::clean),
            once: idempotency_key.map(|key| format!("request {} {pipeline} {key}", asker())),
            cleared,
            actor,
            speaker,
            ..Start::new(RunId(Uuid::now_v7()), bundle, "api", state)
        };
        match self.engine.submit(start).await? {
            Started::New(run) => Ok(VisibleRun { run: *run, withheld: false, outdated: false }),
            Started::Excluding(run) | Started::Earlier(run) => self.run(run).await,
        }
    }

    /// Cancels its children, task and call too. `finally` still runs.
    pub async fn cancel_run(&self, run: RunId) -> Result<VisibleRun> {
        self.act_on_run(run, RunAction::Cancel).await
    }

    /// Enters again the node at which the run failed. It is refused if the run has ended anew since `seen_end`.
    pub async fn retry_run(&self, run: RunId, seen_end: Option<DateTime<Utc>>) -> Result<VisibleRun> {
        self.act_on_run(run, RunAction::Retry { seen_end }).await
    }

    /// Applies a JSON merge patch to the state of an active or failed run.
    pub async fn patch_run(&self, run: RunId, patch: Map<String, Value>) -> Result<VisibleRun> {
        self.act_on_run(run, RunAction::Patch(patch)).await
    }

    async fn act_on_run(&self, run: RunId, action: RunAction) -> Result<VisibleRun> {
        self.engine.submit(ActOnRun { run, actor: self.actor.clone(), action }).await?;
        self.run(run).await
    }
}
