//! Making one call, and sending its result back as a command.

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use baton_calls::{CallContext, Caller};
use baton_core::{
    call::{Answer, Failure, FailureKind},
    machine::{Call, CallResult},
};
use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{context::Context, usage::CallUsage};
use crate::runtime::{CallSlot, Draft, Engine};

/// A process that was frozen for longer than this may have lost the lease before the call left.
const FRESH_LEASE: Duration = Duration::from_secs(7);

/// Makes a call whose lease began no earlier than `leased`.
pub(crate) fn dispatch(engine: &Engine, call: Call, slot: CallSlot, attempt: i32, leased: Instant) {
    let stale = !call.order.repeatable && leased.elapsed() > FRESH_LEASE;
    spawn_call(
        engine,
        call,
        slot,
        attempt,
        stale.then(|| Failure::not_done("the process was held up before the call could leave")),
    );
}

/// Reports the call's result; with a `foregone` failure, without making it.
pub(super) fn spawn_call(engine: &Engine, call: Call, slot: CallSlot, attempt: i32, foregone: Option<Failure>) {
    let (lease, cancelled) = ((call.id, attempt), CancellationToken::new());
    engine.calls.in_flight.lock().insert(lease, cancelled.clone());
    let span = tracing::info_span!("call", run = %call.run_id, node = call.node);
    let (tasks, engine) = (&engine.calls.tasks, engine.clone());
    let call_task = async move {
        let (began, watched) = (Instant::now(), call.chat.is_some());
        let usage = CallUsage::new(&engine, &call);
        let mut outcome = match foregone {
            Some(failure) => Some(Err(failure)),
            None => cancelled.run_until_cancelled(make(&engine, &call, &usage)).await,
        };
        let used = usage.settle().await;
        if let Some(Ok(Answer::Model(answer))) = &mut outcome {
            answer.usage = used.unwrap_or_default();
        }
        if let Some(outcome) = outcome {
            engine
                .counters
                .calls
                .get_or_create(&[("outcome", if outcome.is_ok() { "answered" } else { "failed" })])
                .inc();
            let result = CallResult { call, attempt, outcome, took: began.elapsed() };
            // If this is never committed, the lease lapses and the call is taken up again.
            let _ = engine.submit(result).await;
        }
        engine.calls.in_flight.lock().remove(&lease);
        drop(slot);
        if watched {
            engine.bus.draft(Draft::Ended { call: lease.0 });
        }
    };
    tasks.spawn(call_task.instrument(span));
}

pub(super) async fn make(engine: &Engine, call: &Call, usage: &CallUsage<'_>) -> Result<Answer, Failure> {
    let caller = engine.calls.caller.get().ok_or_else(|| Failure::not_done("this process makes no calls"))?;
    if let Some(chat) = call.chat.clone() {
        engine.bus.draft(Draft::Began { call: call.id, conversation: call.conversation_id, chat });
    }
    within_timeout(&**caller, call, &Context { engine, call, usage }).await
}

pub(crate) async fn within_timeout(
    caller: &dyn Caller,
    call: &Call,
    context: &dyn CallContext,
) -> Result<Answer, Failure> {
    let answer = AssertUnwindSafe(caller.call(&call.order.request, context)).catch_unwind();
    match tokio::time::timeout(call.order.timeout, answer).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_panic)) => Err(Failure::unknown("a fault in Baton broke off the call")),
        Err(_) => {
            let message = format!("no answer came within {}", humantime::format_duration(call.order.timeout));
            Err(Failure { message, kind: FailureKind::TimedOut })
        }
    }
}
