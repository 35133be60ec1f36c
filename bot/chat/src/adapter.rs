//! One platform's life in this process: wait for the lease, serve while it lasts, and hand it on.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use baton_engine::{PlatformClient, PlatformRoles, platforms::Lease};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{error, info, warn};

use crate::{
    doctor::{Finding, Needs},
    inbound::InboundHandler,
    outbound,
    platform::PlatformApi,
    retry::{backoff, retry_request},
    sender::Sender,
    status::AdapterState,
};

const RENEWAL: Duration = Duration::from_secs(1);
/// A standby looks this often, so that little is missed when the holder goes.
const STANDBY_POLL: Duration = Duration::from_millis(250);
/// How long stopping waits for sends in flight, and then for the lease to be freed.
const GRACE: Duration = Duration::from_secs(3);

/// A chat platform. A new one implements this and [`PlatformApi`].
#[async_trait]
pub trait Adapter: PlatformApi {
    /// Hands what people do to `handler`, and ends only on a fault that needs a person, saying what to change.
    async fn listen(self: Arc<Self>, handler: Arc<InboundHandler>) -> String;
    /// Tries the token and each of these chats, for `baton doctor`.
    async fn check(&self, needs: &Needs) -> Vec<Finding>;
    /// For a platform that has roles of its own.
    fn roles(self: Arc<Self>) -> Option<Arc<dyn PlatformRoles>> {
        None
    }
}

enum Ending {
    Stopped,
    LeaseLost,
    /// What a person must change.
    Fatal(String),
    /// Our own fault, which a fresh start may not meet again.
    Crashed(String),
}

pub async fn run(
    client: PlatformClient,
    platform: Arc<dyn Adapter>,
    inbox_url: String,
    state: watch::Sender<AdapterState>,
    stop: CancellationToken,
) {
    let name = platform.name();
    let mut lease = client.lease();
    let mut crashes = 0;
    while stop.run_until_cancelled(acquire(&mut lease, &state)).await.is_some() {
        state.send_replace(AdapterState::Connecting);
        let sender = Arc::new(Sender {
            platform: platform.clone(),
            client: client.clone(),
            inbox_url: inbox_url.clone(),
            active_chats: Default::default(),
            moved: Default::default(),
        });
        match serve(platform.clone(), sender, &mut lease, &state, &stop).await {
            Ending::Stopped => break,
            Ending::LeaseLost => warn!(platform = %name, "another process has taken this platform over"),
            Ending::Fatal(why) => {
                error!(platform = %name, "{why}, then restart Baton. Everything else keeps running.");
                state.send_replace(AdapterState::Failed(why));
                break;
            }
            Ending::Crashed(why) => {
                error!(platform = %name, "the adapter failed, and starts again: {why}");
                crashes += 1;
                stop.run_until_cancelled(sleep(backoff(crashes))).await;
            }
        }
    }
    // If this fails, the lease ends with its connection.
    let _ = timeout(GRACE, lease.release()).await;
}

async fn acquire(lease: &mut Lease, state: &watch::Sender<AdapterState>) {
    loop {
        match lease.claim().await {
            Ok(true) => return,
            Ok(false) => _ = state.send_replace(AdapterState::Standby),
            Err(_) => sleep(RENEWAL).await,
        }
        sleep(STANDBY_POLL).await;
    }
}

async fn serve(
    adapter: Arc<dyn Adapter>,
    sender: Arc<Sender>,
    lease: &mut Lease,
    state: &watch::Sender<AdapterState>,
    stop: &CancellationToken,
) -> Ending {
    let wind_down = CancellationToken::new();
    let mut worker = AbortOnDropHandle::new(tokio::spawn(outbound::run(sender.clone(), wind_down.clone())));
    let mut listener = AbortOnDropHandle::new(tokio::spawn(listen(adapter, sender, state.clone())));
    // Without the database nobody else can take over either, so the connection is kept until somebody has.
    let mut lost = std::pin::pin!(async {
        while !matches!(lease.claim().await, Ok(false)) {
            sleep(RENEWAL).await;
        }
    });
    let ending = tokio::select! {
        () = stop.cancelled() => Ending::Stopped,
        () = &mut lost => Ending::LeaseLost,
        ended = &mut listener => match ended {
            Ok(Ok(fault)) => Ending::Fatal(fault),
            Ok(Err(error)) => Ending::Crashed(error.to_string()),
            Err(_) => Ending::Crashed("a panic while listening".into()),
        },
        ended = &mut worker => {
            return Ending::Crashed(ended.ok().and_then(Result::err).map_or("a panic while sending".into(), |error| error.to_string()));
        }
    };
    drop(listener);
    wind_down.cancel();
    let _ = timeout(GRACE, worker).await;
    ending
}

async fn listen(
    adapter: Arc<dyn Adapter>,
    sender: Arc<Sender>,
    state: watch::Sender<AdapterState>,
) -> baton_engine::Result<String> {
    sender.load_moves().await?;
    baton_engine::retry_during_outage(|| sender.client.load_private_chats()).await?;
    let _panels = AbortOnDropHandle::new(tokio::spawn(outbound::keep_panels(sender.clone())));
    let handler = Arc::new(InboundHandler::open(sender.clone(), state.clone()).await?);
    let _menu = AbortOnDropHandle::new(tokio::spawn(keep_menu(handler.clone(), sender.clone(), state.subscribe())));
    Ok(adapter.listen(handler).await)
}

/// Registers the commands once connected, and again whenever they change.
async fn keep_menu(handler: Arc<InboundHandler>, sender: Arc<Sender>, mut state: watch::Receiver<AdapterState>) {
    let (mut changes, mut registered) = (sender.client.changes(), None);
    if state.wait_for(|state| *state == AdapterState::Connected).await.is_err() {
        return;
    }
    info!(platform = %sender.platform.name(), "connected");
    loop {
        let commands = handler.slash_commands();
        if registered.as_ref() != Some(&commands) {
            if let Err(failure) = retry_request(u32::MAX, || sender.platform.set_commands(&commands)).await {
                warn!(platform = %sender.platform.name(), "cannot register the commands: {failure}");
            }
            registered = Some(commands);
        }
        while changes.recv().await.is_ok_and(|changed| !changed.pipelines && !changed.people) {}
    }
}
