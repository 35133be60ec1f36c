//! What both platforms are made of: people, rooms, messages, presses and files.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::Notify;

use super::{Fault, Message, Platform, Standing, Window, members::Moderation};
use crate::{discord, telegram};

/// The bot's own user id, on both platforms.
pub(crate) const BOT: i64 = 7_000_000_001;

pub(crate) struct World {
    pub platform: Platform,
    pub url: String,
    pub people: HashMap<i64, Person>,
    pub rooms: HashMap<i64, Place>,
    pub acts: HashMap<i64, Act>,
    pub files: HashMap<i64, Bytes>,
    pub commands: BTreeMap<String, Value>,
    pub refusals: Vec<String>,
    pub rate_limits: bool,
    pub reads_everything: bool,
    pub down: bool,
    pub backdated: Duration,
    pub downloads: usize,
    pub broken_downloads: usize,
    pub members_unavailable: bool,
    pub downloads_stall: bool,
    pub moderation: Moderation,
    pub overall: Window,
    pub changed: Arc<Notify>,
    pub discord: discord::State,
    pub telegram: telegram::State,
    pub last_id: i64,
}

pub(crate) struct Person {
    pub name: String,
    pub is_bot: bool,
    pub direct: i64,
    pub language: Option<String>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Direct {
        user: i64,
    },
    Group,
    /// A Discord thread or a Telegram topic.
    Thread {
        parent: i64,
    },
}

pub(crate) struct Place {
    pub name: String,
    pub kind: Kind,
    pub messages: BTreeMap<i64, Message>,
    /// The bot's messages that the test has not read yet, as they were first sent.
    pub unread: VecDeque<Message>,
    pub typing: usize,
    /// The user blocked the bot, or the bot may not write here.
    pub closed: bool,
    /// A direct chat in which the user has never written.
    pub is_unopened: bool,
    /// Who began the thread.
    pub owner: Option<i64>,
    /// Who can read it, besides the bot. `None` is everybody.
    pub readers: Option<Vec<i64>>,
    pub faults: Option<(Fault, usize)>,
    pub window: Window,
    pub changed: Arc<Notify>,
}

/// A press, a submitted modal or a slash command, and what came of it.
pub(crate) struct Act {
    pub user: i64,
    pub room: i64,
    pub kind: ActKind,
    pub at: Instant,
    pub acknowledged: bool,
    pub has_lapsed: bool,
    /// What only this user was shown, or the link that they were taken to.
    pub answers: VecDeque<String>,
    pub modal: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ActKind {
    Command,
    Press { message: i64 },
    Submit { message: Option<i64> },
}

impl World {
    pub fn new(platform: Platform, url: String) -> Self {
        let bot =
            Person { name: "Baton".into(), is_bot: true, direct: 0, language: None, standing: Standing::default() };
        Self {
            platform,
            url,
            people: HashMap::from([(BOT, bot)]),
            rooms: HashMap::new(),
            acts: HashMap::new(),
            files: HashMap::new(),
            commands: BTreeMap::new(),
            refusals: Vec::new(),
            rate_limits: false,
            reads_everything: true,
            down: false,
            backdated: Duration::ZERO,
            downloads: 0,
            broken_downloads: 0,
            members_unavailable: false,
            downloads_stall: false,
            moderation: Moderation::default(),
            overall: Window::default(),
            changed: Arc::default(),
            discord: discord::State::default(),
            telegram: telegram::State::default(),
            last_id: 1000,
        }
    }

    /// A fresh id. Discord's are snowflakes, which tell the time.
    pub fn next_id(&mut self) -> i64 {
        let floor = if self.platform == Platform::Discord { discord::snowflake_now() } else { 0 };
        self.last_id = floor.max(self.last_id + 1);
        self.last_id
    }

    pub fn add_room(&mut self, name: &str, kind: Kind) -> i64 {
        let id = match (self.platform, kind) {
            (Platform::Telegram, Kind::Direct { user }) => user,
            (Platform::Telegram, Kind::Group) => -self.next_id(),
            _ => self.next_id(),
        };
        self.rooms.insert(id, Place::new(name, kind));
        id
    }

    pub fn room(&mut self, id: i64) -> &mut Place {
        self.rooms.get_mut(&id).expect("a room of this fake")
    }

    pub fn signal(&self, room: Option<i64>) -> Arc<Notify> {
        room.map_or(&self.changed, |id| &self.rooms[&id].changed).clone()
    }

    /// Stores a new message or the new look of an old one.
    pub fn put(&mut self, mut message: Message) {
        let place = self.room(message.room);
        match place.messages.remove(&message.id) {
            Some(before) => {
                message.earlier = before.earlier;
                message.earlier.push(before.text);
            }
            None if message.author == BOT => place.unread.push_back(message.clone()),
            None => {}
        }
        place.messages.insert(message.id, message);
        place.changed.notify_waiters();
    }

    pub fn delete(&mut self, room: i64, message: i64) -> bool {
        let place = self.room(room);
        place.changed.notify_waiters();
        place.messages.remove(&message).is_some()
    }

    pub fn show_typing(&mut self, room: i64) {
        let place = self.room(room);
        place.typing += 1;
        place.changed.notify_waiters();
    }

    pub fn add_act(&mut self, user: i64, room: i64, kind: ActKind) -> i64 {
        let id = self.next_id();
        let (at, answers) = (Instant::now(), VecDeque::new());
        self.acts
            .insert(id, Act { user, room, kind, at, acknowledged: false, has_lapsed: false, answers, modal: None });
        id
    }

    pub fn add_file(&mut self, bytes: &Bytes) -> i64 {
        let id = self.next_id();
        self.files.insert(id, bytes.clone());
        id
    }
}

impl Place {
    pub fn new(name: &str, kind: Kind) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            messages: BTreeMap::new(),
            unread: VecDeque::new(),
            typing: 0,
            closed: false,
            is_unopened: false,
            owner: None,
            readers: None,
            faults: None,
            window: Window::default(),
            changed: Arc::default(),
        }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.kind, Kind::Direct { .. })
    }
}

/// Stands for a lone surrogate, which a Rust string cannot hold, until the JSON is written.
pub(crate) const LONE_SURROGATE: char = '\u{F8FF}';

pub(crate) fn to_wire(value: &Value) -> String {
    let text = value.to_string();
    if text.contains(LONE_SURROGATE) { text.replace(LONE_SURROGATE, "\\ud83d") } else { text }
}
