//! A channel's messages, in order and without gaps.
//!
//! Discord keeps nothing for a bot that is away. So each channel that Baton talks in has a cursor, and in a
//! new session its history is read from there before any newer message of it is handled.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use baton_engine::chat::Speaker;
use chrono::Utc;
use futures::StreamExt;
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serenity::all::{
    ActionRowComponent, ButtonKind, Channel, ChannelId, ChannelType, GuildId, LightMethod, Message, MessageId,
    MessageType, Route, ThreadsData, UserId,
};
use tokio::sync::{mpsc::UnboundedSender, oneshot};
use tracing::warn;

use super::{Discord, Place, address, channel_of, remember, salvage};
use crate::chat::desk::{Desk, Heard, Origin, RemoteFile, Replied};
use crate::chat::pace::{insist, persist};
use crate::chat::platform::Failure;

const PAGE: usize = 100;
const TRIES: u32 = 5;
/// An id is the milliseconds since this moment, shifted left by 22 bits.
const SNOWFLAKE_EPOCH: i64 = 1_420_070_400_000;
/// Channels that are caught up at once, which leaves most of the rate limit to replies.
const SWEEPERS: usize = 4;
/// A cursor that lags only makes messages arrive twice, and those are handled once.
const CURSOR_INTERVAL: Duration = Duration::from_millis(500);

pub struct Reader {
    discord: Arc<Discord>,
    desk: Arc<Desk>,
    me: OnceLock<UserId>,
    /// Counts the gateway's sessions.
    session: AtomicU64,
    channels: Mutex<HashMap<ChannelId, Progress>>,
    unsaved: Mutex<HashMap<ChannelId, MessageId>>,
}

#[derive(Clone, Copy)]
struct Progress {
    /// The session in which the channel was caught up.
    session: u64,
    has_cursor: bool,
}

/// Where a run of messages begins for which there was no room in memory.
pub struct Gap {
    session: u64,
    channel: ChannelId,
    guild: Option<GuildId>,
    first: MessageId,
}

impl Reader {
    pub fn new(discord: Arc<Discord>, desk: Arc<Desk>) -> Self {
        Self {
            discord,
            desk,
            me: OnceLock::new(),
            session: AtomicU64::new(0),
            channels: Mutex::default(),
            unsaved: Mutex::default(),
        }
    }

    pub fn on_message(self: Arc<Self>, message: Message) -> impl Future<Output = ()> {
        // A message may wait its turn into the next session, and says nothing of the gap before that one.
        let session = self.session.load(Ordering::Relaxed);
        async move { self.take(session, message).await }
    }

    async fn take(&self, session: u64, message: Message) {
        let channel = message.channel_id;
        let is_direct = message.guild_id.is_none();
        // It may have come before the sweep has found its thread.
        if !is_direct
            && self.progress(session, channel).is_none()
            && let Some(since) = self.start_of_listed_thread(channel).await
        {
            self.ensure_cursor(channel, since).await;
        }
        let progress = self.catch_up(session, channel, Some(message.id)).await;
        if !progress.has_cursor && (is_direct || self.involves_bot(&message) || self.is_listed(channel).await) {
            self.begin_cursor(&channel.to_string(), message.id.get() - 1).await;
            remember(&self.channels, channel, Progress { has_cursor: true, ..progress });
        }
        self.read(message, Some(is_direct)).await;
    }

    pub fn gap_from(&self, first: &Message) -> Gap {
        let session = self.session.load(Ordering::Relaxed);
        Gap { session, channel: first.channel_id, guild: first.guild_id, first: first.id }
    }

    /// Takes the messages from the gap's first to `last` as if the gateway had just brought them.
    pub async fn fill(&self, gap: Gap, last: MessageId) {
        let mut after = Some(gap.first.get() - 1);
        while let Some(cursor) = after {
            let messages;
            (messages, after) = self.page(gap.channel, cursor, Some(last.get() + 1)).await;
            for mut message in messages {
                message.guild_id = gap.guild;
                self.take(gap.session, message).await;
            }
        }
    }

    /// From now on every known channel may have a gap.
    pub fn begin_session(&self, me: UserId) {
        let _ = self.me.set(me);
        self.session.fetch_add(1, Ordering::Relaxed);
    }

    /// The sweep's call on one channel.
    pub async fn visit(self: Arc<Self>, channel: ChannelId, _done: oneshot::Sender<()>) {
        self.catch_up(self.session.load(Ordering::Relaxed), channel, None).await;
    }

    /// `None` until the channel is caught up in this session.
    fn progress(&self, session: u64, channel: ChannelId) -> Option<Progress> {
        self.channels.lock().get(&channel).filter(|progress| progress.session >= session).copied()
    }

    async fn start_of_listed_thread(&self, channel: ChannelId) -> Option<u64> {
        let parent = persist(TRIES, || self.discord.place(channel)).await.ok()?.parent;
        let listed = parent.filter(|parent| self.desk.is_listed(&address(*parent, None)))?;
        self.cursor(&threads_of(listed)).await
    }

    async fn catch_up(&self, session: u64, channel: ChannelId, before: Option<MessageId>) -> Progress {
        if let Some(progress) = self.progress(session, channel) {
            return progress;
        }
        let stored = self.cursor(&channel.to_string()).await;
        let mut after = stored;
        while let Some(cursor) = after {
            let messages;
            (messages, after) = self.page(channel, cursor, before.map(MessageId::get)).await;
            for message in messages {
                self.read(message, None).await;
            }
        }
        remember(&self.channels, channel, Progress { session, has_cursor: stored.is_some() })
    }

    /// The next messages between `cursor` and `before`, and where to go on from if there may be more.
    async fn page(&self, channel: ChannelId, cursor: u64, before: Option<u64>) -> (Vec<Message>, Option<u64>) {
        let mut page = persist(u32::MAX, || self.history(channel, cursor)).await.unwrap_or_else(|failure| {
            warn!(%channel, "cannot catch up on a Discord channel: {failure}");
            Vec::new()
        });
        page.retain(|(id, _)| before.is_none_or(|before| id.get() < before));
        let next = page.last().map(|(id, _)| id.get()).filter(|newest| page.len() == PAGE && *newest > cursor);
        if page.iter().any(|(_, message)| message.is_none()) {
            warn!(%channel, "skipped a Discord message of an unknown shape");
        }
        (page.into_iter().filter_map(|(_, message)| message).collect(), next)
    }

    /// The page after `cursor`, oldest first.
    async fn history(&self, channel_id: ChannelId, cursor: u64) -> Result<Vec<(MessageId, Option<Message>)>, Failure> {
        let query = vec![("after", cursor.to_string()), ("limit", PAGE.to_string())];
        let page: Vec<Value> =
            self.discord.api.call(LightMethod::Get, Route::ChannelMessages { channel_id }, None, Some(query)).await?;
        let read = |item: Value| Some((MessageId::deserialize(&item["id"]).ok()?, salvage::message(item)));
        let mut page: Vec<_> = page.into_iter().filter_map(read).collect();
        page.sort_by_key(|(id, _)| *id);
        Ok(page)
    }

    /// Has every channel with a cursor caught up, those that were busy last coming first.
    pub async fn sweep(self: Arc<Self>, visits: UnboundedSender<(ChannelId, oneshot::Sender<()>)>) {
        let known = insist(|| self.desk.delivery().recent_channels()).await.unwrap_or_default();
        let mut channels: IndexSet<ChannelId> = known.iter().filter_map(|channel| channel.parse().ok()).collect();
        for listed in self.desk.listed_chats().iter().filter_map(|chat| channel_of(chat).ok()) {
            if let Err(failure) = self.add_listed(listed, &mut channels).await {
                warn!(channel = %listed, "cannot look into a Discord channel that a trigger lists: {failure}");
            }
        }
        let visit = |channel| {
            let (done, visited) = oneshot::channel();
            let _ = visits.send((channel, done));
            async { _ = visited.await }
        };
        futures::stream::iter(channels).for_each_concurrent(SWEEPERS, visit).await;
    }

    /// A listed channel is read from when Baton first saw it, and so are its threads.
    async fn add_listed(&self, channel_id: ChannelId, channels: &mut IndexSet<ChannelId>) -> Result<(), Failure> {
        let api = &self.discord.api;
        let channel = persist(TRIES, || api.get::<Channel>(Route::Channel { channel_id })).await?;
        let Channel::Guild(channel) = channel else { return Ok(()) };
        self.ensure_cursor(channel_id, channel.last_message_id.map_or(0, MessageId::get)).await;
        // A forum has threads and no messages.
        if channel.kind == ChannelType::Forum {
            channels.shift_remove(&channel_id);
        } else {
            channels.insert(channel_id);
        }
        let threads = threads_of(channel_id);
        let Some(since) = self.cursor(&threads).await else {
            let now = (Utc::now().timestamp_millis() - SNOWFLAKE_EPOCH) << 22;
            self.begin_cursor(&threads, now as u64).await;
            return Ok(());
        };
        let active: ThreadsData =
            persist(TRIES, || api.get(Route::GuildThreadsActive { guild_id: channel.guild_id })).await?;
        for thread in active.threads.iter().filter(|thread| thread.parent_id == Some(channel_id)) {
            if thread.last_message_id.is_some_and(|last| last.get() > since) {
                self.ensure_cursor(thread.id, since).await;
                channels.insert(thread.id);
            }
        }
        Ok(())
    }

    async fn cursor(&self, name: &str) -> Option<u64> {
        insist(|| self.desk.delivery().cursor(name)).await.ok()??.try_into().ok()
    }

    async fn ensure_cursor(&self, channel: ChannelId, first: u64) {
        if self.cursor(&channel.to_string()).await.is_none() {
            self.begin_cursor(&channel.to_string(), first).await;
            self.channels.lock().entry(channel).and_modify(|progress| progress.has_cursor = true);
        }
    }

    async fn begin_cursor(&self, name: &str, after: u64) {
        let cursor = [(name.to_owned(), after as i64)];
        let _ = insist(|| self.desk.delivery().advance_cursors(&cursor)).await;
    }

    pub async fn keep_cursors(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CURSOR_INTERVAL).await;
            let moved = std::mem::take(&mut *self.unsaved.lock());
            let cursors: Vec<_> = moved.iter().map(|(channel, id)| (channel.to_string(), id.get() as i64)).collect();
            if !cursors.is_empty() {
                let _ = insist(|| self.desk.delivery().advance_cursors(&cursors)).await;
            }
        }
    }

    fn involves_bot(&self, message: &Message) -> bool {
        let replied_to = message.referenced_message.iter().map(|replied| &replied.author);
        message.mentions.iter().chain(replied_to).chain([&message.author]).any(|user| self.me.get() == Some(&user.id))
    }

    async fn is_listed(&self, channel: ChannelId) -> bool {
        self.discord.place(channel).await.is_ok_and(|place| self.desk.is_listed(&address(channel, place.parent)))
    }

    /// History does not say whether a message is direct.
    async fn read(&self, message: Message, is_direct: Option<bool>) {
        let (channel, id) = (message.channel_id, message.id);
        let is_speech = matches!(message.kind, MessageType::Regular | MessageType::InlineReply);
        if is_speech && !message.author.bot && !message.author.system && message.webhook_id.is_none() {
            let place = match is_direct {
                Some(true) => Place::default(),
                _ => persist(u32::MAX, || self.discord.place(channel))
                    .await
                    .unwrap_or(Place { guild: message.guild_id, parent: None }),
            };
            let heard = self.heard(message, place);
            if !heard.text.is_empty() || !heard.files.is_empty() || heard.mentions_bot {
                self.desk.hear(heard).await;
            }
        }
        if is_direct.is_none() || self.channels.lock().get(&channel).is_some_and(|progress| progress.has_cursor) {
            self.unsaved.lock().insert(channel, id);
        }
    }

    fn heard(&self, message: Message, place: Place) -> Heard {
        let is_me = |user: UserId| self.me.get() == Some(&user);
        let replied = message.referenced_message.as_ref().map(|replied| Replied {
            id: replied.id.to_string(),
            text: replied.content.clone(),
            is_ours: is_me(replied.author.id),
            button: first_button(replied),
        });
        let forwarded = || message.message_snapshots.iter();
        let attachments = message.attachments.iter().chain(forwarded().flat_map(|snapshot| &snapshot.attachments));
        let files = attachments.map(|attachment| RemoteFile {
            name: attachment.filename.clone(),
            media_type: attachment.content_type.clone(),
            size: attachment.size.into(),
            source: attachment.url.clone(),
        });
        let mut text =
            forwarded().fold(message.content.clone(), |text, snapshot| format!("{text}\n{}", snapshot.content));
        text.extend(message.sticker_items.iter().map(|sticker| format!("\n[sticker {}]", sticker.name)));
        if let Some(me) = self.me.get() {
            text = text.replace(&format!("<@{me}>"), "").replace(&format!("<@!{me}>"), "");
        }
        let speaker = Speaker {
            chat: address(message.channel_id, place.parent),
            user_id: message.author.id.to_string(),
            user_name: message.author.display_name().to_owned(),
        };
        let origin = Origin {
            speaker,
            id: message.id.to_string(),
            sent_at: *message.timestamp,
            is_direct: place.guild.is_none(),
            roles: message.member.as_ref().map(|member| member.roles.iter().map(ToString::to_string).collect()),
        };
        let mentions_bot = message.mentions.iter().any(|user| is_me(user.id));
        Heard { origin, text: text.trim().to_owned(), mentions_bot, replied, files: files.collect(), album: None }
    }
}

/// The name of the cursor from which a listed channel's threads are read.
fn threads_of(channel: ChannelId) -> String {
    format!("threads of {channel}")
}

fn first_button(message: &Message) -> Option<String> {
    match message.components.first()?.components.first()? {
        ActionRowComponent::Button(button) if let ButtonKind::NonLink { custom_id, .. } = &button.data => {
            Some(custom_id.clone())
        }
        _ => None,
    }
}
