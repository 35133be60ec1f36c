//! Telling other processes, and hearing from them, by `NOTIFY`.

use std::time::Duration;

use baton_core::chat::Platform;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;
use uuid::Uuid;

use super::{Changes, Engine, service::POLL};
use crate::db::connection;

const CHANNEL: &str = "baton";
/// `NOTIFY` takes a global lock at commit, so it is sent outside batches, and no more often than this.
const NOTIFY_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
struct Notification {
    #[serde(default)]
    from: Uuid,
    changes: Changes,
}

pub(crate) fn start(engine: &Engine) {
    let (teller, listener, poller) = (engine.clone(), engine.clone(), engine.clone());
    let tell = async move {
        loop {
            teller.bus.has_untold.notified().await;
            tell_other_processes(&teller).await;
            tokio::time::sleep(NOTIFY_INTERVAL).await;
        }
    };
    let listening = async move {
        loop {
            let Err(error) = listen(&listener).await;
            tracing::debug!(%error, "not hearing other processes; trying again");
            tokio::time::sleep(POLL).await;
        }
    };
    let poll = async move {
        loop {
            tokio::time::sleep(POLL).await;
            poller.bus.forget_gone_watchers();
            // An outage is reported by the services.
            let _ = tokio::time::timeout(connection::CONNECT_TIMEOUT, poller.refresh_directory()).await;
        }
    };
    engine
        .tasks
        .spawn(engine.stop_services.clone().run_until_cancelled_owned(async { futures::join!(tell, listening, poll) }));
}

pub(crate) async fn tell_other_processes(engine: &Engine) {
    let changes = std::mem::take(&mut *engine.bus.untold.lock());
    if changes != Changes::default()
        && let Ok(payload) = serde_json::to_string(&Notification { from: engine.bus.process, changes })
    {
        let told = connection::notify(&engine.service_pool, CHANNEL, &payload);
        let _ = tokio::time::timeout(connection::CONNECT_TIMEOUT, told).await;
    }
}

async fn listen(engine: &Engine) -> crate::error::Result<std::convert::Infallible> {
    let mut listener = PgListener::connect_with(&engine.service_pool).await?;
    listener.listen(CHANNEL).await?;
    // Nothing was received before now, and `try_recv` gives nothing when it has had to reconnect.
    let mut received = None;
    loop {
        let changes = match received.as_ref().map(sqlx::postgres::PgNotification::payload).map(serde_json::from_str) {
            Some(Ok(Notification { from, .. })) if from == engine.bus.process => Changes::default(),
            Some(Ok(Notification { changes, .. })) => changes,
            _ => Changes {
                everything: true,
                people: true,
                outbox: Platform::ALL.iter().copied().collect(),
                ..Changes::default()
            },
        };
        if changes.people {
            engine.refresh_directory().await?;
        }
        if changes != Changes::default() {
            engine.bus.tell_this_process(changes);
        }
        received = listener.try_recv().await?;
    }
}
