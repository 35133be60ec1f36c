//! Discord and Telegram, over one shared chat layer.
//!
//! A [`platform::Platform`] speaks its service's protocol and nothing else. What people do goes to the
//! [`desk`], which hands it to the engine; what the engine has to say is carried by the [`courier`]. Both run in
//! the one process that holds the platform's lease.

mod action;
mod adapter;
mod card;
mod checkup;
mod courier;
mod desk;
mod discord;
mod http;
mod lanes;
mod outlet;
mod pace;
mod platform;
mod retry;
mod settings;
mod telegram;
mod text;
mod unattended;

use std::{fmt, sync::Arc};

use baton_engine::{Engine, chat::Platform as Name};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

pub use self::{
    checkup::{Finding, Verdict, check},
    settings::{DiscordSettings, TelegramSettings},
};
use self::{
    discord::{Discord, DiscordRoles},
    platform::Platform,
    telegram::Telegram,
};

/// The running adapters.
pub struct Chat {
    status: Status,
    stop: CancellationToken,
    adapters: JoinSet<()>,
}

#[derive(Clone, Default)]
pub struct Status(Vec<(&'static str, watch::Receiver<AdapterState>)>);

#[derive(Clone, Debug, PartialEq)]
pub enum AdapterState {
    Connecting,
    Connected,
    /// Another process holds the platform.
    Standby,
    /// It needs a person, and says what to change. The rest of Baton carries on.
    Failed(String),
}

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

impl AdapterState {
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Connected | Self::Standby)
    }
}

impl fmt::Display for AdapterState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connecting => formatter.write_str("connecting"),
            Self::Connected => formatter.write_str("connected"),
            Self::Standby => formatter.write_str("standby"),
            Self::Failed(why) => write!(formatter, "failed: {why}"),
        }
    }
}
