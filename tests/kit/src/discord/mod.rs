//! A fake Discord, REST and gateway, which refuses what the real one refuses. Start it with [`FakeChat::start`].

mod events;
mod gateway;
mod interactions;
mod members;
mod rest;
mod rules;
mod threads;

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use serde_json::Value;

use self::gateway::{Outgoing, Session};
pub use self::interactions::Modal;
pub(crate) use self::{
    events::{
        user_commands, user_commands_on, user_commands_with, user_edits, user_leaves, user_posts, user_presses,
        user_sends,
    },
    members::user_joins,
    rest::routes,
};
use crate::chat::{FakeChat, Room, User};

pub const TOKEN: &str = "NzAwMDAwMDAwMQ.Gfake0.discord-token_for-the-tests";

/// The one server. With two shards it is on the second, while direct messages stay on the first.
const GUILD: i64 = (1 << 22) + 1;
const APPLICATION: i64 = 7_000_000_002;
/// The role that Discord makes for a bot, with the bot's name.
pub const BOT_ROLE: i64 = 7_000_000_003;

pub(crate) fn snowflake_now() -> i64 {
    (chrono::Utc::now().timestamp_millis() - 1_420_070_400_000) << 22
}

#[derive(Default)]
pub(crate) struct State {
    sessions: HashMap<String, Session>,
    extra_shards: u64,
    identifies: usize,
    resumes: usize,
    /// With their names and positions.
    roles: HashMap<i64, (String, i64)>,
    nonces: HashMap<(i64, String), (i64, Instant)>,
    /// For a deferred interaction, whether its answer is private; then the message that the answer became.
    deferred: HashMap<i64, bool>,
    originals: HashMap<i64, i64>,
    archived: HashSet<i64>,
    locked: HashSet<i64>,
    deleted: HashSet<i64>,
    without_threads: HashSet<i64>,
    /// The private answers to presses, which are in no room.
    answers: HashSet<i64>,
    /// Where the bot lacks View Channel, and where it lacks Read Message History.
    hidden: HashSet<i64>,
    without_history: HashSet<i64>,
    gateway_blocked: bool,
    /// The status that a proxy gives for a channel's history, and for the server's list of channels.
    history_faults: HashMap<i64, u16>,
    listing_fault: Option<u16>,
    history_requests: HashMap<i64, usize>,
}

impl State {
    fn shards(&self) -> u64 {
        self.extra_shards + 1
    }

    pub(crate) fn is_connected(&self) -> bool {
        (0..self.shards()).all(|shard| self.sessions.values().any(|s| s.shard == shard && s.connection.is_some()))
    }

    pub(crate) fn drop_connections(&mut self) {
        self.sessions.values_mut().for_each(|session| session.connection = None);
    }
}

/// What only Discord has.
impl FakeChat {
    /// A role of the server, as `discord_role:ID`.
    pub fn discord_role(&self) -> String {
        format!("discord_role:{}", self.shared.lock().next_id())
    }

    pub fn set_shards(&self, count: u64) {
        self.shared.lock().discord.extra_shards = count - 1;
    }

    /// Breaks the gateway's connections. The sessions can be resumed.
    pub fn drop_gateway(&self) {
        self.shared.lock().discord.drop_connections();
    }

    /// While set, a firewall refuses new connections to the gateway, and lets REST through.
    pub fn block_gateway(&self, blocked: bool) {
        self.shared.lock().discord.gateway_blocked = blocked;
    }

    /// Ends every session for good, so that what happens until the next one is never replayed.
    pub fn forget_sessions(&self) {
        self.shared.lock().discord.sessions.clear();
    }

    /// Closes the gateway with `code`, and ends its sessions.
    pub fn close_gateway(&self, code: u16) {
        self.shared.lock().discord.sessions.drain().for_each(|(_, session)| session.send(Outgoing::Close(code)));
    }

    pub fn identifies(&self) -> usize {
        self.shared.lock().discord.identifies
    }

    pub fn resumes(&self) -> usize {
        self.shared.lock().discord.resumes
    }

    pub fn archive(&self, thread: &Room) {
        self.shared.lock().discord.archived.insert(thread.id());
    }

    /// Archives a thread, so that only a moderator can open it again.
    pub fn lock(&self, thread: &Room) {
        self.archive(thread);
        self.shared.lock().discord.locked.insert(thread.id());
    }

    /// Takes View Channel from the bot. The server still lists the channel.
    pub fn hide(&self, channel: &Room) {
        self.shared.lock().discord.hidden.insert(channel.id());
    }

    pub fn reveal(&self, channel: &Room) {
        self.shared.lock().discord.hidden.remove(&channel.id());
    }

    /// Requests for the channel's history get this status, and none of Discord's codes.
    pub fn break_history(&self, channel: &Room, status: u16) {
        self.shared.lock().discord.history_faults.insert(channel.id(), status);
    }

    pub fn mend_history(&self, channel: &Room) {
        self.shared.lock().discord.history_faults.remove(&channel.id());
    }

    /// Likewise for the server's list of channels.
    pub fn set_listing_fault(&self, status: Option<u16>) {
        self.shared.lock().discord.listing_fault = status;
    }

    pub fn history_requests(&self, channel: &Room) -> usize {
        self.shared.lock().discord.history_requests.get(&channel.id()).copied().unwrap_or_default()
    }

    /// Takes Read Message History from the bot.
    pub fn deny_history(&self, channel: &Room) {
        self.shared.lock().discord.without_history.insert(channel.id());
    }

    /// Later ids say that they were made this much later.
    pub fn pass_time(&self, time: Duration) {
        let mut world = self.shared.lock();
        world.last_id = world.next_id() + ((time.as_millis() as i64) << 22);
    }

    /// While set, asking about a member fails, on Telegram too.
    pub fn set_members_unavailable(&self, unavailable: bool) {
        self.shared.lock().members_unavailable = unavailable;
    }

    /// Every interaction's token lapses, as after a quarter of an hour.
    pub fn expire_interactions(&self) {
        self.shared.lock().acts.values_mut().for_each(|act| act.has_lapsed = true);
    }

    /// A command as the bot registered it.
    pub fn registered(&self, name: &str) -> Option<Value> {
        self.shared.lock().commands.get(name).cloned()
    }
}

impl User {
    /// Replaces this member's roles with ones from [`FakeChat::discord_role`].
    pub fn set_discord_roles(&self, roles: &[&str]) {
        let ids = roles.iter().map(|role| role.trim_start_matches("discord_role:").parse().expect("a role's id"));
        self.shared.lock().standing(self.id()).roles = ids.collect();
    }
}
