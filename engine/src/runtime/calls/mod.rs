//! The calls that this process has in flight, outside any transaction, and the leases that it holds on them.

mod bill;
mod claimer;
mod context;
mod flight;
mod meter;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(super) use self::flight::dispatch;
use self::meter::Meter;
use super::{Engine, service::Alarm};
use crate::{
    calls::Caller,
    ids::CallId,
    limits,
    store::{self, connection::CONNECT_TIMEOUT},
};

/// A lease lasts 10 seconds, so two renewals in a row can be lost.
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Calls {
    pub alarm: Alarm,
    caller: OnceLock<Arc<dyn Caller>>,
    meter: OnceLock<Meter>,
    /// By call and attempt.
    in_flight: Mutex<HashMap<(CallId, i32), CancellationToken>>,
    tasks: TaskTracker,
}

impl Calls {
    pub fn cancel(&self, call: CallId) {
        self.in_flight.lock().iter().filter(|((id, _), _)| *id == call).for_each(|(_, flight)| flight.cancel());
    }

    fn meter(&self, engine: &Engine) -> &Meter {
        self.meter.get_or_init(|| Meter::start(engine))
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
    engine.calls.meter(engine);
    claimer::start(engine);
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
