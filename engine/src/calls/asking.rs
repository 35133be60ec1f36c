//! A model's answer for staff, outside any run. Its tokens count like any others.

use std::time::Duration;

use baton_core::{
    Refusal,
    call::{Answer, ModelRequest, Request},
    ids::{CallId, ConversationId, RunId},
    machine::Call,
    pipeline::CallOrder,
};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{execute, usage::CallUsage};
use crate::{error::Result, runtime::Engine};

/// What the Overview lists the tokens under.
const PIPELINE: &str = "(inbox)";
const TIMEOUT: Duration = Duration::from_secs(60);

/// `None` if there is no default model.
pub(crate) async fn ask_model(engine: &Engine, request: ModelRequest) -> Result<Option<String>> {
    if !engine.calls.caller.get().is_some_and(|caller| caller.has_model()) {
        return Ok(None);
    }
    let call = outside_any_run(request, engine.clock.now());
    let usage = CallUsage::new(engine, &call);
    let outcome = execute::make(engine, &call, &usage).await;
    usage.settle().await;
    let answer = outcome.map_err(|failure| Refusal::Conflict(format!("The model gave no draft: {failure}")))?;
    Ok(if let Answer::Model(answer) = answer { Some(answer.text) } else { None })
}

pub(crate) fn outside_any_run(request: ModelRequest, now: DateTime<Utc>) -> Call {
    Call {
        id: CallId(Uuid::nil()),
        run_id: RunId(Uuid::nil()),
        conversation_id: ConversationId(Uuid::nil()),
        pipeline: PIPELINE.into(),
        node: String::new(),
        order: CallOrder {
            request: Request::Model(request),
            repeatable: true,
            timeout: TIMEOUT,
            summary: String::new(),
        },
        idempotency_key: Uuid::new_v4(),
        failures: 0,
        not_before: now,
        history: (0, 0),
        masks: Vec::new(),
        chat: None,
    }
}
