//! Discord and Telegram, over one shared chat layer.
//!
//! A [`platform::Platform`] speaks its service's protocol and nothing else. What people do goes to the
//! [`desk`], which hands it to the engine; what the engine has to say is carried by the [`courier`]. Both run in
//! the one process that holds the platform's lease.

use std::sync::Arc;

use baton_chat::{
    adapter,
    doctor::{Finding, Needs, Verdict},
    platform::Platform,
    status::AdapterState,
    unattended,
};
use baton_core::{chat::Platform as Name, people::Roles};
use baton_discord::{Discord, DiscordRoles, DiscordSettings};
use baton_engine::Engine;
use baton_telegram::{Telegram, TelegramSettings};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

/// The running adapters.
pub struct Chat {
    status: Status,
    stop: CancellationToken,
    adapters: JoinSet<()>,
}

#[derive(Clone, Default)]
pub struct Status(Vec<(&'static str, watch::Receiver<AdapterState>)>);

/// Starts an adapter for each configured platform. Links to the inbox begin with `inbox_url`.
pub fn start(
    engine: &Engine,
    inbox_url: &str,
    discord: Option<DiscordSettings>,
    telegram: Option<TelegramSettings>,
) -> Chat {
    let mut platforms: Vec<Arc<dyn Platform>> = Vec::new();
    if let Some(settings) = discord {
        let discord = Arc::new(Discord::new(&settings));
        engine.set_platform_roles(Arc::new(DiscordRoles::new(discord.clone(), engine)));
        platforms.push(discord);
    }
    if let Some(settings) = telegram {
        platforms.push(Arc::new(Telegram::new(&settings)));
    }
    let mut chat = Chat { status: Status::default(), stop: CancellationToken::new(), adapters: JoinSet::new() };
    for name in [Name::Discord, Name::Telegram] {
        if platforms.iter().all(|platform| platform.name() != name) {
            let watching = chat.stop.clone().run_until_cancelled_owned(unattended::watch(engine.clone(), name));
            chat.adapters.spawn(async { _ = watching.await });
        }
    }
    for platform in platforms {
        let (state, watched) = watch::channel(AdapterState::Connecting);
        chat.status.0.push((platform.name().as_str(), watched));
        chat.adapters.spawn(adapter::run(engine.clone(), platform, inbox_url.to_owned(), state, chat.stop.clone()));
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

pub async fn check(
    discord: Option<&DiscordSettings>,
    telegram: Option<&TelegramSettings>,
    roles: &Roles,
    listed: &[baton_core::chat::Chat],
) -> Vec<Finding> {
    let platforms: [(_, Option<Box<dyn Platform>>); 2] = [
        (Name::Discord, discord.map(|settings| Box::new(Discord::new(settings)) as _)),
        (Name::Telegram, telegram.map(|settings| Box::new(Telegram::new(settings)) as _)),
    ];
    let mut findings = Vec::new();
    for (name, platform) in platforms {
        let needs = Needs::of(name, roles, listed);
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
