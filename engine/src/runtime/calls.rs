//! Making calls, outside any transaction and under a lease, and sending their results back as commands.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;
use uuid::Uuid;

use super::{
    Draft, Engine,
    service::{self, Alarm, Service},
};
use crate::{
    calls::{Answer, CallContext, Caller, Failure, FailureKind, Image, Said},
    chat::Author,
    error::Result,
    ids::CallId,
    limits,
    machine::{Call, CallResult, Command},
    store::{self, batch::Target, calls::Claimed, connection::CONNECT_TIMEOUT},
};

/// A lease lasts 10 seconds, so two renewals in a row can be lost.
const RENEWAL: Duration = Duration::from_secs(3);
/// A process that was frozen for longer than this may have lost the lease before the call left.
const FRESH_LEASE: Duration = Duration::from_secs(7);
/// A call that has outlived this many processes may be what kills them.
const MOST_LEASES: i32 = 20;
const CLAIMED_AT_ONCE: usize = 256;

#[derive(Default)]
pub(super) struct Calls {
    pub alarm: Alarm,
    caller: OnceLock<Arc<dyn Caller>>,
    /// By call and attempt.
    in_flight: Mutex<HashMap<(CallId, i32), CancellationToken>>,
    tasks: TaskTracker,
}

impl Calls {
    pub fn cancel(&self, call: CallId) {
        self.in_flight.lock().iter().filter(|((id, _), _)| *id == call).for_each(|(_, flight)| flight.cancel());
    }

    fn leases(&self) -> Vec<(CallId, i32)> {
        self.in_flight.lock().keys().copied().collect()
    }
}

impl Engine {
    pub fn calls_in_flight(&self) -> usize {
        self.calls.in_flight.lock().len()
    }

    pub(super) fn room_for_calls(&self) -> usize {
        let calling = self.calls.caller.get().is_some() && !self.stop_services.is_cancelled();
        if calling { limits::CALLS_IN_FLIGHT.saturating_sub(self.calls_in_flight()) } else { 0 }
    }
}

pub(super) fn start(engine: &Engine, caller: Arc<dyn Caller>) {
    engine.calls.caller.get_or_init(|| caller);
    service::spawn(engine, Claimer { last_claim: Instant::now(), patient_until: Instant::now() });
    let renewer = engine.clone();
    engine.tasks.spawn(engine.stop_committing.clone().run_until_cancelled_owned(async move {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let leases = renewer.calls.leases();
            if !leases.is_empty()
                && let Ok(Ok(lost)) =
                    tokio::time::timeout(RENEWAL, store::calls::renew(&renewer.service_pool, leases)).await
            {
                let in_flight = renewer.calls.in_flight.lock();
                lost.iter().filter_map(|lease| in_flight.get(lease)).for_each(CancellationToken::cancel);
            }
        }
    }));
}

/// Waits for the calls in flight, and gives up those that outlast `grace`.
pub(super) async fn drain(engine: &Engine, grace: Duration) {
    engine.calls.tasks.close();
    if tokio::time::timeout(grace, engine.calls.tasks.wait()).await.is_err() {
        let leases = engine.calls.leases();
        engine.calls.in_flight.lock().values().for_each(CancellationToken::cancel);
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, store::calls::abandon(&engine.service_pool, leases)).await;
    }
}

/// Takes on the calls that no process holds: retries that have come due, overflow, and those of a dead process.
struct Claimer {
    last_claim: Instant,
    /// No lease could be renewed during an outage, so after one their holders get time to do that.
    patient_until: Instant,
}

impl Service for Claimer {
    const NAME: &str = "calls";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.calls.alarm
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        let (pool, began) = (&engine.service_pool, Instant::now());
        let room = engine.room_for_calls().min(CLAIMED_AT_ONCE);
        if room == 0 {
            return Ok(Some(engine.clock.now() + Duration::from_millis(20)));
        }
        // Asked first, because it is this that waits while the database is away.
        let next_due = store::calls::next_due(pool).await?;
        if std::mem::replace(&mut self.last_claim, Instant::now()).elapsed() > RENEWAL {
            self.patient_until = Instant::now() + RENEWAL + service::POLL;
        }
        let claimed = store::calls::claim(pool, engine.clock.now(), room, Instant::now() >= self.patient_until).await?;
        let more = !claimed.is_empty();
        for Claimed { id, run_id, conversation_id, attempt, lapsed, body } in claimed {
            match serde_json::from_str::<Call>(&body) {
                Ok(call) if lapsed && (!call.order.repeatable || attempt > MOST_LEASES) => {
                    let lost = Failure::unknown("the process that was making the call stopped before it had an answer");
                    fly(engine, call, attempt, Some(lost));
                }
                Ok(call) => dispatch(engine, call, attempt, began),
                Err(_) => {
                    if let Some(conversation) = conversation_id {
                        let abort =
                            Command::Abort { run: Some(run_id), reason: "its stored call cannot be read".into() };
                        engine.submit(Target::Conversation(conversation), abort).await?;
                    }
                    store::calls::discard(pool, id).await?;
                }
            }
        }
        Ok(if more { Some(engine.clock.now()) } else { next_due })
    }
}

/// Makes a call whose lease began no earlier than `leased`.
pub(super) fn dispatch(engine: &Engine, call: Call, attempt: i32, leased: Instant) {
    let stale = !call.order.repeatable && leased.elapsed() > FRESH_LEASE;
    fly(engine, call, attempt, stale.then(|| Failure::not_done("the process was held up before the call could leave")));
}

/// Reports the call's result; with a `foregone` failure, without making it.
fn fly(engine: &Engine, call: Call, attempt: i32, foregone: Option<Failure>) {
    let (lease, cancelled) = ((call.id, attempt), CancellationToken::new());
    engine.calls.in_flight.lock().insert(lease, cancelled.clone());
    let span = tracing::info_span!("call", run = %call.run_id, node = call.node);
    let (tasks, engine) = (&engine.calls.tasks, engine.clone());
    let flight = async move {
        let (began, watched) = (Instant::now(), call.chat.is_some());
        let outcome = match foregone {
            Some(failure) => Some(Err(failure)),
            None => cancelled.run_until_cancelled(make(&engine, &call)).await,
        };
        if let Some(outcome) = outcome {
            engine
                .counters
                .calls
                .get_or_create(&[("outcome", if outcome.is_ok() { "answered" } else { "failed" })])
                .inc();
            let target = Target::Conversation(call.conversation_id);
            let result = CallResult { call, attempt, outcome, took: began.elapsed() };
            // If this is never committed, the lease lapses and the call is taken up again.
            let _ = engine.submit(target, Command::CallFinished(Box::new(result))).await;
        }
        engine.calls.in_flight.lock().remove(&lease);
        if watched {
            engine.bus.draft(Draft::Ended { call: lease.0 });
        }
    };
    tasks.spawn(flight.instrument(span));
}

async fn make(engine: &Engine, call: &Call) -> Result<Answer, Failure> {
    let caller = engine.calls.caller.get().ok_or_else(|| Failure::not_done("this process makes no calls"))?;
    if let Some(chat) = call.chat.clone() {
        engine.bus.draft(Draft::Began { call: call.id, conversation: call.conversation_id, chat });
    }
    let context = Flight { engine, call };
    let answer = AssertUnwindSafe(caller.call(&call.order.request, &context)).catch_unwind();
    match tokio::time::timeout(call.order.timeout, answer).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_panic)) => Err(Failure::unknown("a fault in Baton broke off the call")),
        Err(_) => {
            let message = format!("no answer came within {}", humantime::format_duration(call.order.timeout));
            Err(Failure { message, kind: FailureKind::TimedOut })
        }
    }
}

struct Flight<'a> {
    engine: &'a Engine,
    call: &'a Call,
}

/// An outage never fails a run, so a call waits for the database as the commit loop does.
async fn patiently<T, F: Future<Output = sqlx::Result<T>>>(read: impl Fn() -> F) -> Result<T, Failure> {
    loop {
        match read().await {
            Err(error) if store::connection::is_transient(&error) => tokio::time::sleep(service::POLL).await,
            result => return result.map_err(|error| Failure::not_done(format!("the database failed: {error}"))),
        }
    }
}

#[async_trait::async_trait]
impl CallContext for Flight<'_> {
    fn idempotency_key(&self) -> String {
        self.call.idempotency_key.to_string()
    }

    fn pipeline(&self) -> &str {
        &self.call.pipeline
    }

    fn node(&self) -> &str {
        &self.call.node
    }

    async fn transcript(&self, newest: usize) -> Result<Vec<Said>, Failure> {
        let (pool, call) = (&self.engine.service_pool, self.call);
        let messages = patiently(|| store::messages::history(pool, call.conversation_id, call.history, newest)).await?;
        let said = messages.into_iter().map(|message| Said {
            from_user: message.author == Author::User,
            content: message.text,
            images: (message.attachments.into_iter())
                .filter(|attachment| attachment.media_type.starts_with("image/") && attachment.missing.is_none())
                .map(|attachment| Image { id: attachment.id, media_type: attachment.media_type })
                .collect(),
        });
        Ok(said.collect())
    }

    async fn attachment(&self, id: Uuid) -> Result<Option<Bytes>, Failure> {
        let read = || store::messages::attachment_bytes(&self.engine.service_pool, self.call.conversation_id, id);
        Ok(patiently(read).await?.map(Bytes::from))
    }

    async fn tokens_today(&self) -> Result<u64, Failure> {
        let today = self.engine.clock.now().date_naive();
        Ok(patiently(|| store::calls::tokens_on(&self.engine.service_pool, today)).await? as u64)
    }

    fn draft(&self, text_so_far: &str) {
        if let Some(chat) = self.call.chat.clone() {
            let (call, conversation) = (self.call.id, self.call.conversation_id);
            self.engine.bus.draft(Draft::Text { call, conversation, chat, text: text_so_far.into() });
        }
    }
}
