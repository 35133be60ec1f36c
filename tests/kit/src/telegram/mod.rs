//! A fake Telegram Bot API, which refuses what the real one refuses. Start it with [`FakeChat::start`].

mod html;
mod members;
mod methods;
mod updates;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use serde_json::{Value, json};
use tokio::sync::Notify;

pub use self::html::parse_html;
pub(crate) use self::{
    members::{user_asks_to_join, user_joins},
    methods::routes,
    updates::{user_commands, user_edits, user_leaves, user_posts, user_presses, user_sends},
};
use crate::chat::{
    FakeChat, Room, User,
    world::{BOT, Kind, Place},
};

pub const TOKEN: &str = "7000000001:AAfake-telegram-token_for-the-tests00";
pub const USERNAME: &str = "baton_test_bot";

#[derive(Default)]
pub(crate) struct State {
    /// Updates that no poll has confirmed yet.
    queue: VecDeque<(i64, Instant, Value)>,
    last_update: i64,
    /// Message ids count up in each chat by itself.
    last_message: HashMap<i64, i64>,
    last_poll: u64,
    waiting_polls: usize,
    arrived: Arc<Notify>,
    allowed: Vec<String>,
    webhook: String,
    moved: HashMap<i64, i64>,
    /// Who opened each topic that the bot did not.
    topic_creators: HashMap<i64, i64>,
    conflicts: usize,
}

impl State {
    pub(crate) fn is_polled(&self) -> bool {
        self.waiting_polls > 0
    }

    pub(crate) fn wake(&self) {
        self.arrived.notify_waiters();
    }
}

/// What only Telegram has.
impl FakeChat {
    /// Turns a group into a supergroup, which has a new id. Unless `announced`, only a failed send reveals it.
    pub fn upgrade_to_supergroup(&self, group: &Room, announced: bool) -> Room {
        let mut world = self.shared.lock();
        let new = -1_000_000_000_000 + group.id();
        let place = Place::new(&world.room(group.id()).name, Kind::Group);
        world.rooms.insert(new, place);
        world.telegram.moved.insert(group.id(), new);
        if announced {
            let mut message = updates::envelope(&mut world, BOT, group.id());
            message["migrate_to_chat_id"] = json!(new);
            updates::push(&mut world, "message", message);
        }
        Room::new(&self.shared, new)
    }

    /// The placeholder that every anonymous group admin appears as.
    pub fn anonymous_admin(&self) -> User {
        User::with_id(&self.shared, updates::ANONYMOUS_ADMIN, "Group", true)
    }

    /// While a webhook is set, polls fail.
    pub fn set_webhook(&self, url: &str) {
        self.shared.lock().telegram.webhook = url.to_owned();
    }

    /// Numbers the next updates from `first`, as happens after an idle week.
    pub fn restart_update_ids(&self, first: i64) {
        self.shared.lock().telegram.last_update = first - 1;
    }

    /// Waits until the bot has confirmed every update.
    pub async fn drained(&self) {
        self.shared
            .expect(None, "every update to be confirmed", |world| world.telegram.queue.is_empty().then_some(()))
            .await;
    }

    /// How many polls were ended by another.
    pub fn poll_conflicts(&self) -> usize {
        self.shared.lock().telegram.conflicts
    }
}
