//! Private threads for tickets, and public ones on messages.

use async_trait::async_trait;
use baton_chat::platform::{Failure, Post, Threads};
use baton_core::chat::{Account, Chat};
use baton_engine::outbox::SentMessage;
use baton_text::shorten;
use serde::{Deserialize, de::IgnoredAny};
use serenity::{
    all::{AutoArchiveDuration, ChannelId, ChannelType, CreateThread, EditThread},
    http::{LightMethod, Route},
};

use super::{
    Created, Discord, Place, address,
    api::{self, ARCHIVED_THREAD, UNKNOWN_CHANNEL},
    channel_of, parse_id, remember,
};

const NAME_CHARACTERS: usize = 99;
const HAS_A_THREAD: u32 = 160_004;

fn named(name: &str) -> CreateThread<'static> {
    CreateThread::new(shorten(name.trim(), NAME_CHARACTERS)).auto_archive_duration(AutoArchiveDuration::OneWeek)
}

pub fn in_thread(error: api::Error) -> Failure {
    if error.code == UNKNOWN_CHANNEL { Failure::ThreadGone } else { error.failure }
}

impl Discord {
    /// Discord archives a thread that is idle, and then refuses all but a new message there.
    pub(super) async fn unarchiving<F: Future<Output = Result<IgnoredAny, api::Error>>>(
        &self,
        channel_id: ChannelId,
        request: impl Fn() -> F,
    ) -> Result<(), api::Error> {
        match request().await {
            Err(error) if error.code == ARCHIVED_THREAD => {
                self.edit_thread(channel_id, EditThread::new().archived(false)).await?;
                request().await.map(drop)
            }
            outcome => outcome.map(drop),
        }
    }

    async fn edit_thread(&self, channel_id: ChannelId, edit: EditThread<'_>) -> Result<IgnoredAny, api::Error> {
        self.api.write(LightMethod::Patch, Route::Channel { channel_id }, &edit).await
    }
}

#[async_trait]
impl Threads for Discord {
    async fn can_be_private_in(&self, chat: &Chat) -> Result<bool, Failure> {
        Ok(chat.thread.is_none() && self.place(channel_of(chat)?).await?.kind == ChannelType::Text)
    }

    /// Discord has no nonce for a thread, so one that a lost answer has left behind is found by its name.
    async fn open_private(&self, channel: &Chat, name: &str) -> Result<Chat, Failure> {
        #[derive(Deserialize)]
        struct Active {
            threads: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: ChannelId,
            parent_id: Option<ChannelId>,
            name: String,
            #[serde(rename = "type")]
            kind: ChannelType,
        }
        let channel_id = channel_of(channel)?;
        let guild_id =
            self.place(channel_id).await?.guild.ok_or(Failure::Refused("this is no server's channel".into()))?;
        let active: Active = self.api.get(Route::GuildThreadsActive { guild_id }).await?;
        // Discord may tidy the rest of a name, but not the id with which it ends.
        let mark = name.rsplit(' ').next().unwrap_or(name);
        let is_it = |it: &Listed| {
            it.kind == ChannelType::PrivateThread && it.parent_id == Some(channel_id) && it.name.ends_with(mark)
        };
        let id = match active.threads.into_iter().find(is_it) {
            Some(thread) => thread.id,
            None => {
                let create = named(name).kind(ChannelType::PrivateThread).invitable(false);
                self.api.write::<Created<_>>(LightMethod::Post, Route::ChannelThreads { channel_id }, &create).await?.id
            }
        };
        Ok(address(id, Some(channel_id)))
    }

    async fn open_on(&self, message: &SentMessage, name: &str) -> Result<Option<(Chat, bool)>, Failure> {
        let (channel_id, id) = (channel_of(&message.chat)?, parse_id::<ChannelId>(&message.id)?);
        let (place, thread) = (self.place(channel_id).await?, address(id, Some(channel_id)));
        if !matches!(place.kind, ChannelType::Text | ChannelType::News) || place.guild.is_none() {
            return Ok(None);
        }
        if self.places.lock().contains_key(&id) {
            return Ok(Some((thread, false)));
        }
        let route = Route::ChannelMessageThreads { channel_id, message_id: id.get().into() };
        let is_new = match self.api.write::<IgnoredAny>(LightMethod::Post, route, &named(name)).await {
            Err(error) if error.code == HAS_A_THREAD => false,
            outcome => outcome.map(|_| true)?,
        };
        remember(&self.places, id, Place { parent: Some(channel_id), kind: ChannelType::PublicThread, ..place });
        Ok(Some((thread, is_new)))
    }

    async fn add_member(&self, thread: &Chat, account: &Account) -> Result<(), Failure> {
        let (channel_id, user_id) = (channel_of(thread)?, parse_id(&account.id)?);
        let add = || self.api.call(LightMethod::Put, Route::ChannelThreadMember { channel_id, user_id }, None, None);
        self.unarchiving(channel_id, add).await.map_err(in_thread)
    }

    async fn set_locked(&self, thread: &Chat, is_locked: bool) -> Result<(), Failure> {
        let channel_id = channel_of(thread)?;
        let edit = || self.edit_thread(channel_id, EditThread::new().locked(is_locked).archived(is_locked));
        self.unarchiving(channel_id, edit).await.map_err(in_thread)
    }

    async fn tell_in_place(&self, account: &Account, post: &Post) {
        if let Some(token) = account.id.parse().ok().and_then(|user| self.tokens.of(user, false)) {
            let _ = self.follow_up(token, post).await;
        }
    }
}
