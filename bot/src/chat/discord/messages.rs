//! A channel's messages, in order and without gaps.
//!
//! Discord keeps nothing for a bot that is away. So each channel that Baton talks in has a cursor, and in a
//! new session its history is read from there before any newer message of it is handled.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use baton_engine::chat::Speaker;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serenity::all::{
    ActionRowComponent, ButtonKind, ChannelId, LightMethod, Message, MessageId, MessageType, Route, UserId,
};
use tokio::sync::{mpsc::UnboundedSender, oneshot};
use tracing::warn;

use super::{Discord, Place, address, channel_of, remember};
use crate::chat::desk::{Desk, Heard, Origin, RemoteFile, Replied};
use crate::chat::pace::{insist, persist};
use crate::chat::platform::Failure;

const PAGE: usize = 100;
/// Channels that are caught up at once, which leaves most of the rate limit to replies.
const SWEEPERS: usize = 4;
/// A cursor that lags only makes messages arrive twice, and those are handled once.
const CURSOR_INTERVAL: Duration = Duration::from_millis(500);

pub struct Reader {
    discord: Arc<Discord>,
    desk: Arc<Desk>,
    pub me: OnceLock<UserId>,
    /// Counts the gateway's sessions.
    pub session: AtomicU64,
    channels: Mutex<HashMap<ChannelId, Progress>>,
    unsaved: Mutex<HashMap<ChannelId, MessageId>>,
}

#[derive(Clone, Copy)]
struct Progress {
    /// The session in which the channel was caught up.
    session: u64,
    has_cursor: bool,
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
        async move {
            let channel = message.channel_id;
            let progress = self.catch_up_in(session, channel, Some(message.id)).await;
            let is_direct = message.guild_id.is_none();
            let is_ours = self.me.get() == Some(&message.author.id);
            if !progress.has_cursor && (is_direct || is_ours || self.is_addressed(&message)) {
                self.begin_cursor(channel, message.id.get() - 1).await;
                remember(&self.channels, channel, Progress { has_cursor: true, ..progress });
            }
            self.read(message, Some(is_direct)).await;
        }
    }

    pub async fn catch_up(&self, channel: ChannelId) {
        self.catch_up_in(self.session.load(Ordering::Relaxed), channel, None).await;
    }

    async fn catch_up_in(&self, session: u64, channel: ChannelId, before: Option<MessageId>) -> Progress {
        if let Some(progress) = self.channels.lock().get(&channel).filter(|progress| progress.session >= session) {
            return *progress;
        }
        let (delivery, name) = (self.desk.delivery(), channel.to_string());
        let stored = insist(|| delivery.cursor(&name)).await.ok().flatten();
        let mut after = stored.and_then(|cursor| u64::try_from(cursor).ok());
        while let Some(cursor) = after {
            let page = persist(u32::MAX, || self.history(channel, cursor)).await.unwrap_or_else(|failure| {
                warn!(%channel, "cannot catch up on a Discord channel: {failure}");
                Vec::new()
            });
            let newest =
                page.iter().map(|(id, _)| *id).max().filter(|newest| page.len() == PAGE && newest.get() > cursor);
            after = newest.filter(|newest| before.is_none_or(|before| *newest < before)).map(MessageId::get);
            for (_, message) in page.into_iter().filter(|(id, _)| before.is_none_or(|before| *id < before)) {
                match message {
                    Some(message) => self.read(message, None).await,
                    None => warn!(%channel, "skipped a Discord message of an unknown shape"),
                }
            }
        }
        remember(&self.channels, channel, Progress { session, has_cursor: stored.is_some() })
    }

    /// The page after `cursor`, oldest first.
    async fn history(&self, channel_id: ChannelId, cursor: u64) -> Result<Vec<(MessageId, Option<Message>)>, Failure> {
        let query = vec![("after", cursor.to_string()), ("limit", PAGE.to_string())];
        let page: Vec<Value> =
            self.discord.api.call(LightMethod::Get, Route::ChannelMessages { channel_id }, None, Some(query)).await?;
        let read = |item: &Value| Some((MessageId::deserialize(&item["id"]).ok()?, Message::deserialize(item).ok()));
        let mut page: Vec<_> = page.iter().filter_map(read).collect();
        page.sort_by_key(|(id, _)| *id);
        Ok(page)
    }

    /// Has every channel with a cursor caught up, those that were busy last coming first.
    pub async fn sweep(self: Arc<Self>, visits: UnboundedSender<(ChannelId, oneshot::Sender<()>)>) {
        let known = insist(|| self.desk.delivery().recent_channels()).await.unwrap_or_default();
        for channel_id in self.desk.listed_chats().iter().filter_map(|chat| channel_of(chat).ok()) {
            if !known.contains(&channel_id.to_string()) {
                let channel: Result<Value, _> =
                    persist(3, || self.discord.api.get(Route::Channel { channel_id })).await;
                if let Ok(channel) = channel {
                    let last = MessageId::deserialize(&channel["last_message_id"]).map_or(0, MessageId::get);
                    self.begin_cursor(channel_id, last).await;
                    self.channels.lock().entry(channel_id).and_modify(|progress| progress.has_cursor = true);
                }
            }
        }
        let channels = known.into_iter().filter_map(|channel| channel.parse().ok());
        let visit = |channel| {
            let (done, visited) = oneshot::channel();
            let _ = visits.send((channel, done));
            async { _ = visited.await }
        };
        futures::stream::iter(channels).for_each_concurrent(SWEEPERS, visit).await;
    }

    async fn begin_cursor(&self, channel: ChannelId, after: u64) {
        let cursor = [(channel.to_string(), after as i64)];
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

    fn is_addressed(&self, message: &Message) -> bool {
        let replied_to = message.referenced_message.iter().map(|replied| &replied.author);
        message.mentions.iter().chain(replied_to).any(|user| self.me.get() == Some(&user.id))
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

fn first_button(message: &Message) -> Option<String> {
    match message.components.first()?.components.first()? {
        ActionRowComponent::Button(button) if let ButtonKind::NonLink { custom_id, .. } = &button.data => {
            Some(custom_id.clone())
        }
        _ => None,
    }
}
