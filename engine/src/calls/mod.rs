//! The calls that this process has in flight, outside any transaction, and the leases that it holds on them.

mod actions;
mod asking;
mod claimer;
mod context;
mod execute;
pub(crate) mod sql;
mod usage;

use std::{sync::Arc, time::Duration};

use baton_calls::Caller;
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    asking::{ask_model, outside_any_run},
    execute::{dispatch, within_timeout},
};
use crate::{db::connection::CONNECT_TIMEOUT, runtime::Engine};

/// A lease lasts 10 seconds, so two renewals in a row can be lost.
const RENEWAL: Duration = Duration::from_secs(3);

pub(super) fn start(engine: &Engine, caller: Arc<dyn Caller>) {
    engine.calls.caller.get_or_init(|| caller);
    claimer::start(engine);
    let renewer = engine.clone();
    engine.tasks.spawn(engine.stop_committing.clone().run_until_cancelled_owned(async move {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let leases = renewer.calls.leases();
            if !leases.is_empty()
                && let Ok(Ok(lost)) = tokio::time::timeout(RENEWAL, sql::renew(&renewer.service_pool, leases)).await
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
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, sql::abandon(&engine.service_pool, leases)).await;
    }
}
