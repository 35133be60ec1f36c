//! Finds the channels that may have had a message while Baton was away, and has each caught up.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::StreamExt;
use serde::Deserialize;
use serenity::all::{ChannelId, GuildId, MessageId, Ready, Route};
use tokio::{
    sync::{mpsc::UnboundedSender, oneshot},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::{
    Discord,
    cursors::{Cursor, span},
    reader::Reader,
};
use crate::chat::{
    platform::Failure,
    retry::{backoff, persist},
};

/// Requests at once, which leaves most of the rate limit to replies.
const AT_ONCE: usize = 4;
const TRIES: u32 = 3;
/// The servers' cursor stays this far behind, which is longer than a dead shard can pass for connected.
const LAG: u64 = span(Duration::from_secs(300));
/// It moves in steps, so that talk which is not for the bot costs few writes.
const STEP: u64 = span(Duration::from_secs(60));
/// Forums and media channels have threads, and no messages.
const WITHOUT_MESSAGES: [u8; 2] = [15, 16];

/// A channel to catch up in its turn, and what to drop when that is done.
pub type Visit = (ChannelId, oneshot::Sender<()>);

/// The sweeps of one connection to the gateway. Dropping it stops them.
pub struct Sweeper {
    round: Round,
    shards_to_come: HashSet<u32>,
    running: Option<AbortOnDropHandle<()>>,
    passed: u64,
}

#[derive(Clone)]
struct Round {
    discord: Arc<Discord>,
    reader: Arc<Reader>,
    visits: UnboundedSender<Visit>,
    guilds: HashSet<GuildId>,
}

#[derive(Deserialize)]
struct Listing {
    id: ChannelId,
    #[serde(rename = "type")]
    kind: u8,
    last_message_id: Option<MessageId>,
}

impl Sweeper {
    pub fn new(discord: Arc<Discord>, reader: Arc<Reader>, visits: UnboundedSender<Visit>, shards: u32) -> Self {
        let round = Round { discord, reader, visits, guilds: HashSet::new() };
        Self { round, shards_to_come: (0..shards).collect(), running: None, passed: 0 }
    }

    pub fn on_ready(&mut self, ready: &Ready) {
        self.shards_to_come.remove(&ready.shard.map_or(0, |shard| shard.id.0));
        self.round.guilds.extend(ready.guilds.iter().map(|guild| guild.id));
        self.start_over();
    }

    pub fn start_over(&mut self) {
        let session = self.round.reader.begin_session();
        self.running = Some(AbortOnDropHandle::new(tokio::spawn(self.round.clone().run(session))));
    }

    /// Call it when every shard is connected, and every message up to `newest` has been handled.
    pub fn note_all_handled(&mut self, newest: u64) {
        let place = newest.saturating_sub(LAG);
        if place > self.passed + STEP && self.shards_to_come.is_empty() && self.round.reader.is_swept() {
            self.passed = place;
            self.round.reader.cursors.advance(Cursor::Servers, place);
        }
    }
}

impl Round {
    async fn run(self, session: u64) {
        let since = self.reader.search_from(Cursor::Servers).await;
        self.visit(self.reader.cursors.recent_channels().await).await;
        let (mut guilds, mut failures) = (Vec::from_iter(self.guilds.iter().copied()), 0_u32);
        while !guilds.is_empty() {
            for guild in std::mem::take(&mut guilds) {
                match self.written_in_since(guild, since).await {
                    Ok(channels) => self.visit(channels).await,
                    Err(Failure::Refused(why)) => warn!(%guild, "cannot list a Discord server's channels: {why}"),
                    Err(failure) => {
                        failures += 1;
                        if failures.is_power_of_two() {
                            warn!(%guild, "cannot list a Discord server's channels, and will keep trying: {failure}");
                        }
                        guilds.push(guild);
                        sleep(backoff(failures)).await;
                    }
                }
            }
        }
        self.reader.note_swept(session);
    }

    /// The server's channels and active threads that have a later message.
    async fn written_in_since(&self, guild_id: GuildId, since: u64) -> Result<Vec<ChannelId>, Failure> {
        #[derive(Deserialize)]
        struct Active {
            threads: Vec<Listing>,
        }

        let api = &self.discord.api;
        let channels: Vec<Listing> = persist(TRIES, || api.get(Route::GuildChannels { guild_id })).await?;
        let active: Active = persist(TRIES, || api.get(Route::GuildThreadsActive { guild_id })).await?;
        let has_news = |it: &Listing| {
            !WITHOUT_MESSAGES.contains(&it.kind) && it.last_message_id.is_some_and(|last| last.get() > since)
        };
        Ok(channels.into_iter().chain(active.threads).filter(has_news).map(|it| it.id).collect())
    }

    async fn visit(&self, channels: Vec<ChannelId>) {
        let visit = |channel| {
            let (done, visited) = oneshot::channel();
            let _ = self.visits.send((channel, done));
            async { _ = visited.await }
        };
        futures::stream::iter(channels).for_each_concurrent(AT_ONCE, visit).await;
    }
}
