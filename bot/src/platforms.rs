//! The chat platforms that Baton has, and starting, checking and stopping their adapters.

use std::sync::Arc;

use baton_chat::{
    actions::Actions,
    adapter::{self, Adapter},
    doctor::{Finding, Needs, Verdict},
    status::AdapterState,
    unattended,
};
use baton_core::chat::Platform;
use baton_discord::Discord;
use baton_engine::Engine;
use baton_telegram::Telegram;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::config::Config;

/// The running adapters.
pub struct Chat {
    status: Status,
    stop: CancellationToken,
    adapters: JoinSet<()>,
}

#[derive(Clone, Default)]
pub struct Status(Vec<(&'static str, watch::Receiver<AdapterState>)>);

/// Each platform, with its adapter if it is configured. A new platform gets a line here.
fn adapters(config: &Config) -> [(Platform, Option<Arc<dyn Adapter>>); 2] {
    [
        (Platform::Discord, config.discord.as_ref().map(|settings| Arc::new(Discord::new(settings)) as _)),
        (Platform::Telegram, config.telegram.as_ref().map(|settings| Arc::new(Telegram::new(settings)) as _)),
    ]
}

/// Starts an adapter for each configured platform.
pub fn start(engine: &Engine, config: &Config) -> Chat {
    let mut chat = Chat { status: Status::default(), stop: CancellationToken::new(), adapters: JoinSet::new() };
    for (platform, adapter) in adapters(config) {
        let (client, stop) = (engine.platform_client(platform), chat.stop.clone());
        let Some(adapter) = adapter else {
            chat.adapters.spawn(async move { _ = stop.run_until_cancelled(unattended::watch(client, platform)).await });
            continue;
        };
        adapter.clone().roles().into_iter().for_each(|roles| engine.set_platform_roles(platform, roles));
        engine.set_platform_actions(platform, Arc::new(Actions::new(adapter.clone())));
        let (state, watched) = watch::channel(AdapterState::Connecting);
        chat.status.0.push((platform.as_str(), watched));
        chat.adapters.spawn(adapter::run(client, adapter, config.web.base_url(), state, stop));
    }
    chat
}

impl Chat {
    pub fn status(&self) -> Status {
        self.status.clone()
    }

    /// Stops listening, lets sends in flight finish, and frees the leases. Call it before stopping the engine.
    pub async fn stop(mut self) {
        self.stop.cancel();
        while self.adapters.join_next().await.is_some() {}
    }
}

impl Status {
    pub fn adapters(&self) -> Vec<(&'static str, AdapterState)> {
        self.0.iter().map(|(name, state)| (*name, state.borrow().clone())).collect()
    }
}

/// For `baton doctor`.
pub async fn check(config: &Config, catalog: &baton_core::pipeline::Catalog) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, platform) in adapters(config) {
        let needs = Needs::of(name, &config.settings(), catalog);
        match (platform, needs.chats().first()) {
            (Some(platform), _) => findings.extend(platform.check(&needs).await),
            (None, None) => findings.push(Finding::new(Verdict::Note, name, "not configured")),
            (None, Some(chat)) => {
                let words = format!("{chat} is in use, but there is no bot to reach it; set {name}.token");
                findings.push(Finding::new(Verdict::Fault, name, words));
            }
        }
    }
    findings
}
