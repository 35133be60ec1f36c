//! How far Baton has read. Each place is a Discord id, which tells the time at which it was made.

use std::{collections::HashMap, fmt, time::Duration};

use baton_engine::{PlatformClient, retry_during_outage};
use chrono::Utc;
use parking_lot::Mutex;
use serenity::all::ChannelId;

/// An id is the milliseconds since this moment, shifted left by 22 bits.
const SNOWFLAKE_EPOCH: i64 = 1_420_070_400_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cursor {
    /// The last message read in a channel that Baton follows.
    Channel(ChannelId),
    /// Up to here, nothing was for Baton in the servers' other channels.
    Servers,
    /// When Baton first connected. It never moves.
    FirstStart,
    /// When a trigger first listed this channel. It never moves.
    Listed(ChannelId),
    /// Likewise for a `member_joined` trigger.
    Joins(ChannelId),
}

pub struct Cursors {
    client: PlatformClient,
    unsaved: Mutex<HashMap<Cursor, u64>>,
    /// Those that never move are read once. A query for each join of a raid would hold up every other user's.
    fixed: Mutex<HashMap<Cursor, u64>>,
}

/// How much ids grow in this time.
pub const fn span(time: Duration) -> u64 {
    (time.as_millis() as u64) << 22
}

/// The id of something made now.
pub fn now() -> u64 {
    ((Utc::now().timestamp_millis() - SNOWFLAKE_EPOCH) << 22) as u64
}

impl Cursors {
    pub fn new(client: PlatformClient) -> Self {
        Self { client, unsaved: Mutex::default(), fixed: Mutex::default() }
    }

    pub async fn get(&self, cursor: Cursor) -> Option<u64> {
        let name = cursor.to_string();
        retry_during_outage(|| self.client.cursor(&name)).await.ok()??.try_into().ok()
    }

    /// One that does not exist yet begins now, so that older history is never read.
    pub async fn get_or_begin(&self, cursor: Cursor) -> u64 {
        if let Some(place) = self.fixed.lock().get(&cursor) {
            return *place;
        }
        if let Some(place) = self.get(cursor).await {
            if matches!(cursor, Cursor::FirstStart | Cursor::Listed(_) | Cursor::Joins(_)) {
                self.fixed.lock().insert(cursor, place);
            }
            return place;
        }
        let place = now();
        self.begin(cursor, place).await;
        place
    }

    pub async fn begin(&self, cursor: Cursor, place: u64) {
        self.store([(cursor, place)].into()).await;
    }

    /// It is stored by the next [`Self::save`].
    pub fn advance(&self, cursor: Cursor, place: u64) {
        self.unsaved.lock().insert(cursor, place);
    }

    pub async fn save(&self) {
        let moved = std::mem::take(&mut *self.unsaved.lock());
        if !moved.is_empty() {
            self.store(moved).await;
        }
    }

    /// The followed channels that were busy lately, the latest first.
    pub async fn recent_channels(&self) -> Vec<ChannelId> {
        let names = retry_during_outage(|| self.client.recent_channels()).await.unwrap_or_default();
        names.iter().filter_map(|name| name.parse().ok()).collect()
    }

    async fn store(&self, places: HashMap<Cursor, u64>) {
        let rows: Vec<_> = places.iter().map(|(cursor, place)| (cursor.to_string(), *place as i64)).collect();
        let _ = retry_during_outage(|| self.client.advance_cursors(&rows)).await;
    }
}

/// These names are stored.
impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Channel(channel) => write!(out, "{channel}"),
            Self::Servers => out.write_str("servers"),
            Self::FirstStart => out.write_str("first start"),
            Self::Listed(channel) => write!(out, "listed {channel}"),
            Self::Joins(channel) => write!(out, "joins {channel}"),
        }
    }
}
