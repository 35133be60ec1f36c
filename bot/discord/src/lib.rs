//! Discord, on serenity.

mod actions;
mod api;
mod backlog;
mod catch_up;
mod commands;
mod content;
mod cursors;
mod doctor;
mod ephemeral;
mod gaps;
mod gateway;
mod gateway_log;
mod history;
mod interactions;
mod joins;
mod listen;
mod markup;
mod messages;
mod names;
mod payload;
mod permissions;
mod probe;
mod reader;
mod roles;
mod settings;
mod threads;

use std::{
    collections::HashMap,
    str::FromStr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use baton_chat::{
    adapter::Adapter,
    doctor::{Finding, Needs},
    document::Markup,
    inbound::InboundHandler,
    platform::{Failure, Look, PlatformApi, Post, Threads},
    rate_limit::Rate,
};
use baton_core::{
    chat::{self, Account, Action, Chat, Destination},
    slash_commands::SlashCommand,
};
use baton_engine::{
    PlatformRoles,
    inbound::{Origin, RemoteFile},
    outbox::SentMessage,
};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};
use serenity::all::{ApplicationId, Channel, ChannelId, ChannelType, GuildId, LightMethod, MessageId, Route, UserId};

use self::api::{Api, REPLY_NEEDS_HISTORY, UNKNOWN_CHANNEL};
pub use self::{markup::DiscordMarkup, settings::DiscordSettings};

/// A cache this full is emptied: all of it can be asked for again.
const CACHED: usize = 100_000;

/// A channel takes five messages in five seconds.
const GREETINGS: Rate = Rate(3, Duration::from_secs(5));

pub struct Discord {
    api: Api,
    /// Known once the gateway is ready.
    application: OnceLock<ApplicationId>,
    direct_channels: Mutex<HashMap<UserId, ChannelId>>,
    direct_users: Mutex<HashMap<ChannelId, UserId>>,
    places: Mutex<HashMap<ChannelId, Place>>,
    /// As they were when first asked for.
    channel_names: Mutex<HashMap<ChannelId, String>>,
    /// Only a command or a press tells a user's.
    languages: Mutex<HashMap<UserId, String>>,
    tokens: ephemeral::Tokens,
}

/// What never changes about a channel.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Direct messages have none.
    guild: Option<GuildId>,
    /// The channel or forum that it is a thread of.
    parent: Option<ChannelId>,
    /// Who began the thread.
    owner: Option<UserId>,
    kind: ChannelType,
}

#[derive(Deserialize)]
struct Created<T> {
    id: T,
}

impl Discord {
    pub fn new(settings: &DiscordSettings) -> Self {
        Self {
            api: Api::new(settings),
            application: OnceLock::new(),
            direct_channels: Mutex::default(),
            direct_users: Mutex::default(),
            places: Mutex::default(),
            channel_names: Mutex::default(),
            languages: Mutex::default(),
            tokens: Default::default(),
        }
    }

    fn name_of(&self, channel: ChannelId) -> Option<String> {
        self.channel_names.lock().get(&channel).map(|name| format!("#{name}"))
    }

    async fn place(&self, channel_id: ChannelId) -> Result<Place, Failure> {
        if let Some(place) = self.places.lock().get(&channel_id) {
            return Ok(*place);
        }
        let place = match self.api.get(Route::Channel { channel_id }).await? {
            Channel::Guild(channel) => {
                remember(&self.channel_names, channel_id, channel.name);
                let (parent, owner, kind) =
                    (channel.thread_metadata.and(channel.parent_id), channel.owner_id, channel.kind);
                Place { guild: Some(channel.guild_id), parent, owner, kind }
            }
            _ => Place::default(),
        };
        Ok(remember(&self.places, channel_id, place))
    }

    async fn direct_channel(&self, user: UserId) -> Result<ChannelId, Failure> {
        if let Some(channel) = self.direct_channels.lock().get(&user) {
            return Ok(*channel);
        }
        let body = serde_json::json!({ "recipient_id": user });
        let channel: Created<ChannelId> = self.api.write(LightMethod::Post, Route::UserMeDmChannels, &body).await?;
        remember(&self.direct_users, channel.id, user);
        Ok(remember(&self.direct_channels, user, channel.id))
    }

    async fn post(&self, channel_id: ChannelId, post: &Post, nonce: &str) -> Result<SentMessage, api::Error> {
        let body = payload::message(channel_id, post, nonce);
        let message: Created<MessageId> =
            self.api.post(Route::ChannelMessages { channel_id }, &body, post.file.as_ref()).await?;
        Ok(SentMessage { chat: address(channel_id, None), id: message.id.to_string() })
    }

    async fn send_to_channel(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure> {
        let channel = match to {
            Destination::Chat(chat) => channel_of(chat)?,
            Destination::Direct(account) => self.direct_channel(parse_id(&account.id)?).await?,
        };
        match self.post(channel, post, nonce).await {
            Err(error) if error.code == REPLY_NEEDS_HISTORY => {
                Ok(self.post(channel, &Post { reply_to: None, ..post.clone() }, nonce).await?)
            }
            Err(error) if matches!(to, Destination::Chat(Chat { thread: Some(_), .. })) => {
                Err(threads::in_thread(error))
            }
            // As on Telegram, a pipeline may send to a user's id.
            Err(error) if error.code == UNKNOWN_CHANNEL => match self.direct_channel(channel.get().into()).await {
                Ok(direct) => Ok(self.post(direct, post, nonce).await?),
                Err(Failure::Refused(_)) => Err(error.failure),
                Err(other) => Err(other),
            },
            outcome => Ok(outcome?),
        }
    }
}

#[async_trait]
impl Adapter for Discord {
    async fn listen(self: Arc<Self>, handler: Arc<InboundHandler>) -> String {
        let Err(fault) = listen::run(self, handler).await;
        fault
    }

    async fn check(&self, needs: &Needs) -> Vec<Finding> {
        doctor::run(self, needs).await
    }

    fn roles(self: Arc<Self>) -> Option<Arc<dyn PlatformRoles>> {
        Some(self)
    }
}

#[async_trait]
impl PlatformApi for Discord {
    fn name(&self) -> chat::Platform {
        chat::Platform::Discord
    }

    fn markup(&self, look: Look) -> &dyn Markup {
        if matches!(look, Look::Card(_)) { &DiscordMarkup::CARD } else { &DiscordMarkup::MESSAGE }
    }

    fn as_sent_to(&self, chat: &Chat) -> Chat {
        channel_of(chat).map_or_else(|_| chat.clone(), |channel| address(channel, None))
    }

    fn time(&self, at: DateTime<Utc>) -> String {
        format!("<t:{}:f>", at.timestamp())
    }

    fn typing_interval(&self) -> Duration {
        Duration::from_secs(8)
    }

    fn draft_interval(&self, _: &Chat) -> Duration {
        Duration::from_millis(1500)
    }

    async fn set_commands(&self, commands: &[SlashCommand]) -> Result<(), Failure> {
        let application_id = *self.application.get().ok_or_else(|| Failure::Passing("not connected yet".into()))?;
        let commands = commands::describe_all(commands);
        let _: IgnoredAny = self.api.write(LightMethod::Put, Route::Commands { application_id }, &commands).await?;
        Ok(())
    }

    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, Failure> {
        self.api.download(&file.source, limit).await
    }

    async fn can_read(&self, chat: &Chat, account: &Account) -> Result<bool, Failure> {
        permissions::can_read(self, chat, parse_id(&account.id)?).await
    }

    fn greeting_rate(&self) -> Option<Rate> {
        self.api.is_paced().then_some(GREETINGS)
    }

    async fn act(&self, action: &Action) -> Result<(), Failure> {
        actions::act(self, action).await
    }

    async fn direct_chat(&self, origin: &Origin) -> Result<Chat, Failure> {
        let user = parse_id(&origin.speaker.user_id)?;
        self.tokens.prefer(user);
        Ok(address(self.direct_channel(user).await?, None))
    }

    fn threads(&self) -> Option<&dyn Threads> {
        Some(self)
    }

    /// A user's private conversation is shown where they are waiting for it, and otherwise in their direct messages.
    async fn send(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure> {
        let user = match to {
            _ if post.look != Look::Reply => None,
            Destination::Chat(chat) => self.direct_users.lock().get(&channel_of(chat)?).copied(),
            Destination::Direct(account) => Some(parse_id(&account.id)?),
        };
        let token = |must_be_preferred| user.and_then(|user| self.tokens.of(user, must_be_preferred));
        if let (Some(token), Destination::Chat(_)) = (token(true), to)
            && let Some(sent) = self.follow_up(token, post).await?
        {
            return Ok(sent);
        }
        match (self.send_to_channel(to, post, nonce).await, token(false)) {
            (Err(failure @ Failure::Refused(_)), Some(token)) => self.follow_up(token, post).await?.ok_or(failure),
            (outcome, _) => outcome,
        }
    }

    async fn edit(&self, sent: &SentMessage, post: &Post) -> Result<(), Failure> {
        if ephemeral::is_ephemeral(sent) {
            return self.change_ephemeral(sent, Some(post)).await;
        }
        let (channel_id, body) = (channel_of(&sent.chat)?, payload::edit(post));
        let route = Route::ChannelMessage { channel_id, message_id: parse_id(&sent.id)? };
        Ok(self.unarchiving(channel_id, || self.api.write(LightMethod::Patch, route, &body)).await?)
    }

    async fn delete(&self, sent: &SentMessage) -> Result<(), Failure> {
        if ephemeral::is_ephemeral(sent) {
            return self.change_ephemeral(sent, None).await;
        }
        let route = Route::ChannelMessage { channel_id: channel_of(&sent.chat)?, message_id: parse_id(&sent.id)? };
        let _: IgnoredAny = self.api.call(LightMethod::Delete, route, None, None).await?;
        Ok(())
    }

    async fn typing(&self, chat: &Chat) -> Result<(), Failure> {
        let route = Route::ChannelTyping { channel_id: channel_of(chat)? };
        let _: IgnoredAny = self.api.call(LightMethod::Post, route, None, None).await?;
        Ok(())
    }
}

fn remember<K: Eq + std::hash::Hash, V: Clone>(cache: &Mutex<HashMap<K, V>>, key: K, value: V) -> V {
    let mut cache = cache.lock();
    if cache.len() >= CACHED {
        cache.clear();
    }
    cache.insert(key, value.clone());
    value
}

fn parse_id<T: FromStr>(text: &str) -> Result<T, Failure> {
    text.parse().map_err(|_| Failure::Refused(format!("{text} is not a Discord id")))
}

/// A thread is a channel of its own.
fn channel_of(chat: &Chat) -> Result<ChannelId, Failure> {
    parse_id(chat.thread.as_ref().unwrap_or(&chat.id))
}

fn address(channel: ChannelId, parent: Option<ChannelId>) -> Chat {
    let (id, thread) = parent.map_or((channel, None), |parent| (parent, Some(channel.to_string())));
    Chat { platform: chat::Platform::Discord, id: id.to_string(), thread }
}
