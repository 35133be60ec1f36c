//! Finds the channels that may have had a message while Baton was away, and has each caught up.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use baton_chat::{
    platform::Failure,
    retry::{backoff, retry_request},
};
use futures::StreamExt;
use serde::Deserialize;
use serenity::all::{ChannelId, GuildId, MessageId, Ready, Route};
use tokio::{
    sync::{
        mpsc::UnboundedSender,
        oneshot::{self, error::TryRecvError},
    },
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::{
    Discord,
    cursors::{Cursor, span},
    reader::Reader,
};

/// Requests at once, which leaves most of the rate limit to replies.
const AT_ONCE: usize = 4;
const TRIES: u32 = 3;
/// After this long the sweep goes on to other channels, while the visit does too.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often the sweep looks for gaps that are left, at most.
const GAP_INTERVAL: Duration = Duration::from_secs(1);
/// The servers' cursor stays this far behind, which is longer than a dead shard can pass for connected.
const LAG: u64 = span(Duration::from_secs(300));
/// It moves in steps, so that talk which is not for the bot costs few writes.
const STEP: u64 = span(Duration::from_secs(60));
/// Forums and media channels have threads, and no messages.
const WITHOUT_MESSAGES: [u8; 2] = [15, 16];

/// A channel to catch up in its turn, and what to drop when that is done.
pub type Visit = (ChannelId, oneshot::Sender<()>);

/// Visits that are taking long. Each closes when it is done.
type Stragglers = HashMap<ChannelId, oneshot::Receiver<()>>;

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
        tokio::join!(self.search(session), self.retry_gaps());
    }

    async fn search(&self, session: u64) {
        let since = self.reader.search_from(Cursor::Servers).await;
        let mut stragglers = self.visit(self.reader.cursors.recent_channels().await).await;
        let (mut guilds, mut passes) = (Vec::from_iter(self.guilds.iter().copied()), 0_u32);
        loop {
            passes += 1;
            for guild in std::mem::take(&mut guilds) {
                match self.written_in_since(guild, since).await {
                    Ok(channels) => stragglers.extend(self.visit(channels).await),
                    Err(Failure::Refused(why)) => warn!(%guild, "cannot list a Discord server's channels: {why}"),
                    Err(failure) => {
                        if passes.is_power_of_two() {
                            warn!(%guild, "cannot list a Discord server's channels, and will keep trying: {failure}");
                        }
                        guilds.push(guild);
                    }
                }
            }
            if guilds.is_empty() {
                break;
            }
            sleep(backoff(passes)).await;
        }
        futures::future::join_all(stragglers.into_values()).await;
        self.reader.note_swept(session);
    }

    async fn retry_gaps(&self) {
        let (mut stragglers, mut passes) = (Stragglers::new(), 0_u32);
        loop {
            sleep(backoff(passes).max(GAP_INTERVAL)).await;
            stragglers.retain(|_, visited| visited.try_recv() == Err(TryRecvError::Empty));
            let mut channels = self.reader.gaps.due();
            channels.retain(|channel| !stragglers.contains_key(channel));
            passes = if channels.is_empty() { 0 } else { passes + 1 };
            stragglers.extend(self.visit(channels).await);
        }
    }

    /// The server's channels and active threads that have a later message.
    async fn written_in_since(&self, guild_id: GuildId, since: u64) -> Result<Vec<ChannelId>, Failure> {
        #[derive(Deserialize)]
        struct Active {
            threads: Vec<Listing>,
        }

        let api = &self.discord.api;
        let channels: Vec<Listing> = retry_request(TRIES, || api.read(Route::GuildChannels { guild_id }, None)).await?;
        let active: Active = retry_request(TRIES, || api.read(Route::GuildThreadsActive { guild_id }, None)).await?;
        let has_news = |it: &Listing| {
            !WITHOUT_MESSAGES.contains(&it.kind) && it.last_message_id.is_some_and(|last| last.get() > since)
        };
        Ok(channels.into_iter().chain(active.threads).filter(has_news).map(|it| it.id).collect())
    }

    async fn visit(&self, channels: Vec<ChannelId>) -> Stragglers {
        let visit = |channel| {
            let (done, mut visited) = oneshot::channel();
            let _ = self.visits.send((channel, done));
            async move { timeout(PATIENCE, &mut visited).await.is_err().then_some((channel, visited)) }
        };
        futures::stream::iter(channels)
            .map(visit)
            .buffer_unordered(AT_ONCE)
            .filter_map(std::future::ready)
            .collect()
            .await
    }
}
