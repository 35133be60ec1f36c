//! Members who join a server, once they are past its screening.
//!
//! Discord does not say that somebody has just got past it, and keeps no events for a bot that is away. So each recent
//! member is handed on whenever they are heard of, and the engine knows which joins it has had.

use std::{collections::HashSet, sync::Arc};

use baton_chat::{inbound::InboundHandler, platform::Failure, retry::retry_request};
use baton_core::chat::{Chat, ChatInfo, Speaker};
use baton_engine::inbound::Origin;
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::join_all;
use serde::Deserialize;
use serenity::all::{GuildId, LightMethod, Route, User};

use crate::{Discord, channel_of, cursors::Cursor, reader::Reader};

/// Somebody who takes longer over the screening is not greeted.
const RECENT: TimeDelta = TimeDelta::days(7);
const PAGE: usize = 1000;
const TRIES: u32 = 8;

#[derive(Deserialize)]
pub struct Newcomer {
    pub user: User,
    pub joined_at: Option<DateTime<Utc>>,
    #[serde(default)]
    pub pending: bool,
    pub roles: Vec<String>,
}

#[derive(Clone)]
pub struct Joins {
    pub discord: Arc<Discord>,
    pub handler: Arc<InboundHandler>,
    pub reader: Arc<Reader>,
}

/// A trigger's id, where it talks in one server, and since when it has listened there.
struct Listener(String, Chat, GuildId, DateTime<Utc>);

impl Joins {
    /// Each trigger once for each server, in the first of its channels there.
    async fn listeners(&self) -> Vec<Listener> {
        let (cursors, mut seen, mut found) = (&self.reader.cursors, HashSet::new(), Vec::new());
        for (trigger, chat) in self.handler.join_triggers("member_joined") {
            let Ok(channel) = channel_of(&chat) else { continue };
            let guild = retry_request(TRIES, || self.discord.place(channel)).await.ok().and_then(|place| place.guild);
            if let Some(guild) = guild.filter(|guild| seen.insert((trigger.clone(), *guild))) {
                let since = *GuildId::new(cursors.get_or_begin(Cursor::Joins(channel)).await).created_at();
                found.push(Listener(trigger, chat, guild, since));
            }
        }
        found
    }

    pub async fn on_member(self, guild: GuildId, member: Newcomer) {
        if member.joined_at.is_some_and(|at| at + RECENT > Utc::now()) && !member.pending {
            self.greet(&self.listeners().await, guild, &member).await;
        }
    }

    async fn greet(&self, listeners: &[Listener], guild: GuildId, member: &Newcomer) {
        let Some(joined_at) =
            member.joined_at.filter(|at| *at + RECENT > Utc::now() && !member.pending && !member.user.bot)
        else {
            return;
        };
        for Listener(trigger, chat, ..) in listeners.iter().filter(|it| it.2 == guild && it.3 <= joined_at) {
            let speaker = Speaker {
                chat: chat.clone(),
                user_id: member.user.id.to_string(),
                user_name: member.user.display_name().to_owned(),
            };
            let name = channel_of(chat).ok().and_then(|channel| self.discord.name_of(channel));
            let origin = Origin::new(
                speaker,
                String::new(),
                joined_at,
                ChatInfo { name, server: Some(guild.to_string()), ..ChatInfo::default() },
            );
            self.handler.joined(trigger, Origin { roles: Some(member.roles.clone()), ..origin }).await;
        }
    }

    /// Reads the servers' members now, and again whenever the triggers change.
    pub async fn catch_up(self) {
        let mut changes = self.handler.client().changes();
        loop {
            let (triggers, listeners) = (self.handler.join_triggers("member_joined"), self.listeners().await);
            for guild in listeners.iter().map(|it| it.2).collect::<HashSet<_>>() {
                if let Err(failure) = self.read_members(&listeners, guild).await {
                    tracing::warn!(%guild, "cannot look for members who joined meanwhile: {failure}; is Server Members Intent on?");
                }
            }
            while changes
                .recv()
                .await
                .is_ok_and(|it| !it.pipelines || self.handler.join_triggers("member_joined") == triggers)
            {}
        }
    }

    async fn read_members(&self, listeners: &[Listener], guild_id: GuildId) -> Result<(), Failure> {
        let mut after = 0;
        loop {
            let query = vec![("limit", PAGE.to_string()), ("after", after.to_string())];
            let read = || async {
                Ok(self
                    .discord
                    .api
                    .call(LightMethod::Get, Route::GuildMembers { guild_id }, None, Some(query.clone()))
                    .await?)
            };
            let page: Vec<Newcomer> = retry_request(TRIES, read).await?;
            join_all(page.iter().map(|member| self.greet(listeners, guild_id, member))).await;
            match page.iter().map(|member| member.user.id.get()).max().filter(|_| page.len() == PAGE) {
                Some(last) => after = last,
                None => return Ok(()),
            }
        }
    }
}
