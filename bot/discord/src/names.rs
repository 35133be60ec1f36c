//! The names of a server's roles and channels, which a message gives only by id.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_chat::{platform::Failure, retry::retry_request};
use parking_lot::Mutex;
use serde::Deserialize;
use serenity::all::{ChannelId, GuildId, Message, Route, UserId};
use tracing::warn;

use crate::{api::Api, reader::TRIES_FOR_MESSAGE};

const LIFE: Duration = Duration::from_secs(60);

/// What one message needs in order to be read.
pub struct Names {
    pub me: UserId,
    roles: Arc<Listing>,
    channels: Arc<Listing>,
}

/// By id.
type Listing = HashMap<String, Entry>;

#[derive(Deserialize)]
struct Entry {
    id: String,
    name: Option<String>,
    tags: Option<RoleTags>,
}

#[derive(Deserialize)]
struct RoleTags {
    bot_id: Option<UserId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List {
    Roles(GuildId),
    Channels(GuildId),
}

#[derive(Default)]
pub struct NameCache(Mutex<HashMap<List, (Instant, Arc<Listing>)>>);

impl Names {
    pub fn role(&self, id: &str) -> Option<&str> {
        self.roles.get(id)?.name.as_deref()
    }

    pub fn channel(&self, id: &str) -> Option<&str> {
        self.channels.get(id)?.name.as_deref()
    }

    /// Discord makes a role with each bot's name, and offers it beside the bot when a user types `@`.
    pub fn is_own_role(&self, id: &str) -> bool {
        self.roles.get(id).and_then(|role| role.tags.as_ref()).is_some_and(|tags| tags.bot_id == Some(self.me))
    }
}

impl NameCache {
    /// It asks Discord only for a message that mentions a role or a channel, and only about that message's server.
    pub async fn names_for(&self, api: &Api, message: &Message, guild: Option<GuildId>, me: UserId) -> Names {
        let mut names = Names { me, roles: Arc::default(), channels: Arc::default() };
        let Some(guild) = guild else { return names };
        let replied = message.referenced_message.iter().map(|replied| &replied.content);
        let forwarded = message.message_snapshots.iter().map(|snapshot| &snapshot.content);
        let texts: Vec<_> = replied.chain(forwarded).chain([&message.content]).collect();
        if !message.mention_roles.is_empty() || texts.iter().any(|text| text.contains("<@&")) {
            // Discord lists only roles that exist, so one that is not known is new.
            let wanted: Vec<_> = message.mention_roles.iter().map(ToString::to_string).collect();
            names.roles = self.listing(api, List::Roles(guild), &wanted).await;
        }
        if texts.iter().any(|text| text.contains("<#")) {
            names.channels = self.listing(api, List::Channels(guild), &[]).await;
        }
        names
    }

    async fn listing(&self, api: &Api, list: List, wanted: &[String]) -> Arc<Listing> {
        let known = self.0.lock().get(&list).cloned();
        if let Some((at, listing)) = &known
            && at.elapsed() < LIFE
            && (listing.is_empty() || wanted.iter().all(|id| listing.contains_key(id)))
        {
            return listing.clone();
        }
        let listing = match retry_request(TRIES_FOR_MESSAGE, || fetch(api, list)).await {
            Ok(entries) => Arc::new(entries.into_iter().map(|entry| (entry.id.clone(), entry)).collect()),
            Err(failure) => {
                warn!("cannot ask Discord which roles and channels a message mentions: {failure}");
                known.map(|(_, listing)| listing).unwrap_or_default()
            }
        };
        self.0.lock().insert(list, (Instant::now(), listing.clone()));
        listing
    }
}

async fn fetch(api: &Api, list: List) -> Result<Vec<Entry>, Failure> {
    #[derive(Deserialize)]
    struct Guild {
        roles: Vec<Entry>,
    }

    match list {
        List::Roles(guild_id) => Ok(api.get::<Guild>(Route::Guild { guild_id }).await?.roles),
        List::Channels(guild_id) => api.get(Route::GuildChannels { guild_id }).await,
    }
}

/// A forum post's title is its thread's name, and its first message has the thread's id.
pub async fn post_title(api: &Api, message: &Message) -> Option<String> {
    let channel_id: ChannelId = Some(message.channel_id).filter(|channel| channel.get() == message.id.get())?;
    let thread = retry_request(TRIES_FOR_MESSAGE, || api.get::<Entry>(Route::Channel { channel_id })).await;
    thread.inspect_err(|failure| warn!("cannot ask Discord for a forum post's title: {failure}")).ok()?.name
}
