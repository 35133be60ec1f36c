//! The gateway's shards, as one stream of events in the order in which they came.
//!
//! serenity starts a task for each event, which loses their order on a pool of threads. So the shards get a
//! thread of their own, where tasks run in turn, and where a busy engine cannot delay a heartbeat.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use serenity::all::{
    ConnectionStage, Context, Event, GatewayError, GatewayIntents, GuildId, GuildMemberAddEvent, Http, Interaction,
    Message, RawEventHandler, Ready, ShardManager, ShardManagerOptions, UserId,
};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{Instant, sleep, timeout},
};
use tracing::subscriber::with_default;

use crate::{gateway_log, joins::Newcomer, messages, probe};

/// With a shard down for this long, start over: the address or the day's allowance may have changed.
const OUTAGE: Duration = Duration::from_secs(60);
/// With a shard down for this long, find out why.
const SLOW_TO_CONNECT: Duration = Duration::from_secs(3);
/// Shards may identify one every five seconds.
pub const START_OF_A_SHARD: Duration = Duration::from_secs(6);

pub const BAD_TOKEN: &str = "Discord refuses the bot token. \
    Reset it under Bot at https://discord.com/developers/applications and set discord.token";
pub const NO_MESSAGE_CONTENT: &str = "Discord does not let this bot read messages that are not addressed to it. \
    Switch on Message Content Intent under Bot at https://discord.com/developers/applications";

pub enum Signal {
    /// A new session, which replays nothing.
    Ready(Box<Ready>),
    Message(Box<Message>),
    Edit(Box<Message>),
    Interaction(Box<Interaction>),
    Member(GuildId, Box<Newcomer>),
    MemberLeft(GuildId, UserId),
    ThreadDeleted(baton_core::chat::Chat),
    /// An event of this name could not be read.
    Unreadable(String),
    /// An event was lost, and nothing is known of it.
    Missed,
    /// Discord has ended a session, which serenity would notice only at its next heartbeat.
    SessionVoid,
    /// Discord wants another number of shards.
    WrongShards,
    /// Whether every shard is connected.
    Connected(bool),
    /// Why the shards are not connected. They keep trying.
    Unreachable(String),
    Fatal(String),
}

impl Signal {
    /// Makes what it can of an event that serenity could not read.
    pub fn of_raw(name: &str, data: Value) -> Option<Self> {
        let signal = match name {
            "MESSAGE_CREATE" => messages::parse(data).map(|message| Self::Message(Box::new(message))),
            "MESSAGE_UPDATE" => return Self::of_update(messages::parse(data)?),
            "INTERACTION_CREATE" => Interaction::deserialize(data).ok().map(|it| Self::Interaction(Box::new(it))),
            "READY" => None,
            _ => return None,
        };
        Some(signal.unwrap_or_else(|| Self::Unreadable(name.to_owned())))
    }

    /// A message is also updated when it is pinned or its links get previews, and whenever the bot redraws a card.
    fn of_update(message: Message) -> Option<Self> {
        (message.edited_timestamp.is_some() && !message.author.bot).then(|| Self::Edit(Box::new(message)))
    }
}

pub struct Plan {
    pub token: String,
    pub url: String,
    pub shards: u32,
    pub intents: GatewayIntents,
}

/// Dropping the receiver closes the gateway. When the stream ends, connect afresh.
pub fn connect(plan: Plan) -> std::io::Result<UnboundedReceiver<Signal>> {
    let (signals, receiver) = unbounded_channel();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let serve = move || with_default(gateway_log::log_reader(signals.clone()), || runtime.block_on(run(plan, signals)));
    std::thread::Builder::new().name("discord-gateway".into()).spawn(serve)?;
    Ok(receiver)
}

struct Relay(UnboundedSender<Signal>);

#[async_trait]
impl RawEventHandler for Relay {
    async fn raw_event(&self, _: Context, event: Event) {
        let _ = self.0.send(match event {
            Event::Ready(event) => Signal::Ready(Box::new(event.ready)),
            Event::MessageCreate(event) => Signal::Message(Box::new(event.message)),
            Event::MessageUpdate(event) if event.author.is_some() => {
                let mut message = Message::default();
                event.apply_to_message(&mut message);
                let Some(signal) = Signal::of_update(message) else { return };
                signal
            }
            Event::InteractionCreate(event) => Signal::Interaction(Box::new(event.interaction)),
            Event::ThreadDelete(event) => {
                Signal::ThreadDeleted(crate::address(event.thread.id, Some(event.thread.parent_id)))
            }
            Event::GuildMemberAdd(GuildMemberAddEvent { member: it, .. }) => Signal::Member(
                it.guild_id,
                Box::new(Newcomer {
                    user: it.user,
                    joined_at: it.joined_at.map(|at| *at),
                    pending: it.pending,
                    roles: it.roles.iter().map(ToString::to_string).collect(),
                }),
            ),
            Event::GuildMemberUpdate(it) => Signal::Member(
                it.guild_id,
                Box::new(Newcomer {
                    user: it.user,
                    joined_at: Some(*it.joined_at),
                    pending: it.pending,
                    roles: it.roles.iter().map(ToString::to_string).collect(),
                }),
            ),
            Event::GuildMemberRemove(event) => Signal::MemberLeft(event.guild_id, event.user.id),
            Event::Unknown(event) => match Signal::of_raw(&event.kind, event.value) {
                Some(signal) => signal,
                None => return,
            },
            _ => return,
        });
    }
}

async fn run(plan: Plan, signals: UnboundedSender<Signal>) {
    let (manager, mut ended) = ShardManager::new(ShardManagerOptions {
        data: Arc::default(),
        event_handlers: Vec::new(),
        raw_event_handlers: vec![Arc::new(Relay(signals.clone()))],
        shard_index: 0,
        shard_init: plan.shards,
        shard_total: plan.shards,
        ws_url: Arc::new(plan.url.clone().into()),
        // The shards take their token from it, and make no request with it.
        http: Arc::new(Http::new(&plan.token)),
        intents: plan.intents,
        presence: None,
    });
    let _ = manager.initialize();
    tokio::select! {
        Some(Err(error)) = ended.next() => {
            let _ = signals.send(Signal::Fatal(match error {
                GatewayError::InvalidAuthentication => BAD_TOKEN.into(),
                GatewayError::DisallowedGatewayIntents => NO_MESSAGE_CONTENT.into(),
                other => format!("Discord closed the gateway for good ({other}); a newer Baton may be needed"),
            }));
        }
        () = watch(&manager, &plan, &signals) => {}
        () = signals.closed() => drop(timeout(Duration::from_secs(1), manager.shutdown_all()).await),
    }
}

async fn watch(manager: &ShardManager, plan: &Plan, signals: &UnboundedSender<Signal>) {
    let (shards, mut was_connected, mut last_connected) = (plan.shards, false, Instant::now());
    let mut probed = false;
    while last_connected.elapsed() < OUTAGE + START_OF_A_SHARD * shards {
        sleep(Duration::from_millis(if was_connected { 1000 } else { 50 })).await;
        let up =
            manager.runners.lock().await.values().filter(|shard| shard.stage == ConnectionStage::Connected).count();
        let connected = up == shards as usize;
        if connected {
            (last_connected, probed) = (Instant::now(), false);
        } else if last_connected.elapsed() > SLOW_TO_CONNECT && !std::mem::replace(&mut probed, true) {
            let (url, signals) = (plan.url.clone(), signals.clone());
            tokio::spawn(async move {
                if let Err(why) = probe::gateway(&url).await {
                    let _ = signals.send(Signal::Unreachable(why));
                }
            });
        }
        if std::mem::replace(&mut was_connected, connected) != connected {
            let _ = signals.send(Signal::Connected(connected));
        }
    }
    let _ = signals.send(Signal::Unreachable("Discord's gateway has given no session for over a minute".into()));
}
