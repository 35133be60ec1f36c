//! A chat as the people in it see it.

use std::{collections::BTreeSet, time::Instant};

use serde_json::Value;

use super::{
    File, Platform, Shared,
    world::{BOT, Kind, Place},
};

#[derive(Clone, Debug)]
pub struct Message {
    pub id: i64,
    pub room: i64,
    pub author: i64,
    /// What a reader sees: Telegram's text without its tags, Discord's content and embeds without escapes.
    pub text: String,
    /// The markup as it was sent.
    pub source: String,
    pub buttons: Vec<Button>,
    pub files: Vec<File>,
    /// Its file shows as a picture.
    pub is_picture: bool,
    /// Who got a notification: ids, `everyone`, or Telegram's `@name`.
    pub pings: Vec<String>,
    /// It was sent without a notification.
    pub silent: bool,
    pub reply_to: Option<i64>,
    /// Shown to one user alone.
    pub private: bool,
    /// The text before each edit.
    pub earlier: Vec<String>,
    /// When the request arrived.
    pub at: Instant,
    /// The platform's own form of it.
    pub(crate) wire: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    /// What a press sends; a link has none.
    pub data: Option<String>,
    pub url: Option<String>,
}

impl Message {
    pub(crate) fn new(id: i64, room: i64, author: i64, text: &str) -> Self {
        Self {
            id,
            room,
            author,
            text: text.to_owned(),
            source: text.to_owned(),
            buttons: Vec::new(),
            files: Vec::new(),
            is_picture: false,
            pings: Vec::new(),
            silent: false,
            reply_to: None,
            private: false,
            earlier: Vec::new(),
            at: Instant::now(),
            wire: Value::Null,
        }
    }

    /// The labels of the buttons that do something when pressed, which leaves out links.
    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().filter(|button| button.data.is_some()).map(|button| button.label.as_str()).collect()
    }
}

#[derive(Clone)]
pub struct Room {
    pub(crate) shared: Shared,
    id: i64,
}

impl Room {
    pub(crate) fn new(shared: &Shared, id: i64) -> Self {
        Self { shared: shared.clone(), id }
    }

    pub fn id(&self) -> i64 {
        self.id
    }

    /// How the configuration and pipelines name this room.
    pub fn address(&self) -> String {
        let world = self.shared.lock();
        match (world.platform, world.rooms[&self.id].kind) {
            (Platform::Telegram, Kind::Thread { parent }) => format!("telegram:{parent}/{}", self.id),
            (platform, _) => format!("{}:{}", platform.name(), self.id),
        }
    }

    /// A Discord thread or a Telegram topic in this group.
    pub fn thread(&self, name: &str) -> Room {
        let id = self.shared.lock().add_room(name, Kind::Thread { parent: self.id });
        Room::new(&self.shared, id)
    }

    /// Waits until the bot has opened at least `count` threads here, and gives them all, oldest first.
    pub async fn threads(&self, count: usize) -> Vec<Room> {
        let look = |world: &mut super::World| {
            let is_ours = |place: &Place| place.kind == Kind::Thread { parent: self.id } && place.owner == Some(BOT);
            let ids: BTreeSet<_> = world.rooms.iter().filter(|(_, it)| is_ours(it)).map(|(id, _)| *id).collect();
            (ids.len() >= count).then(|| ids.into_iter().map(|id| Room::new(&self.shared, id)).collect())
        };
        self.shared.expect(Some(self.id), "a thread", look).await
    }

    /// Waits for Discord's thread on `message`.
    pub async fn thread_on(&self, message: &Message) -> Room {
        let look = |world: &mut super::World| world.rooms.contains_key(&message.id).then_some(());
        self.shared.expect(Some(self.id), "a thread on the message", look).await;
        Room::new(&self.shared, message.id)
    }

    /// Who can read it besides the bot, if not everybody.
    pub fn readers(&self) -> Option<Vec<i64>> {
        self.shared.lock().room(self.id).readers.clone()
    }

    /// The texts that everybody here can read, whoever wrote them.
    pub fn public_texts(&self) -> Vec<String> {
        self.shared.lock().room(self.id).messages.values().filter(|it| !it.private).map(|it| it.text.clone()).collect()
    }

    /// Waits until one of the bot's messages here has a file of this name.
    pub async fn file(&self, name: &str) -> Message {
        let has_it = |it: &&Message| it.author == BOT && it.files.iter().any(|file| file.name == name);
        self.shared
            .expect(Some(self.id), name, |world| world.room(self.id).messages.values().find(has_it).cloned())
            .await
    }

    /// The bot's next message here, as it was first sent.
    pub async fn next(&self) -> Message {
        self.shared
            .expect(Some(self.id), "the bot's next message", |world| world.room(self.id).unread.pop_front())
            .await
    }

    /// Waits until `message` is edited to fit.
    pub async fn edited(&self, message: &Message, fits: impl Fn(&Message) -> bool) -> Message {
        let look =
            |world: &mut super::World| world.room(self.id).messages.get(&message.id).filter(|m| fits(m)).cloned();
        self.shared.expect(Some(self.id), "an edit", look).await
    }

    /// Waits until the bot's messages here, as they now stand, fit.
    pub async fn until(&self, fits: impl Fn(&[Message]) -> bool) -> Vec<Message> {
        let look = |world: &mut super::World| Some(sent(world, self.id)).filter(|all| fits(all));
        self.shared.expect(Some(self.id), "the room to fit", look).await
    }

    /// Waits until one of the bot's messages here contains `text`.
    pub async fn shows(&self, text: &str) -> Message {
        let look = |world: &mut super::World| {
            world.room(self.id).messages.values().find(|m| m.author == BOT && m.text.contains(text)).cloned()
        };
        self.shared.expect(Some(self.id), text, look).await
    }

    pub async fn typing(&self) {
        self.shared.expect(Some(self.id), "typing", |world| (world.room(self.id).typing > 0).then_some(())).await;
    }

    /// The bot's messages here, as they now stand.
    pub fn sent(&self) -> Vec<Message> {
        sent(&self.shared.lock(), self.id)
    }

    pub fn texts(&self) -> Vec<String> {
        self.sent().into_iter().map(|message| message.text).collect()
    }

    pub fn delete(&self, message: &Message) {
        self.shared.lock().delete(self.id, message.id);
    }

    /// The user blocks the bot, or the group takes away its right to write.
    pub fn set_closed(&self, closed: bool) {
        self.shared.lock().room(self.id).closed = closed;
    }

    /// Makes it a private channel or group, which only these people can read.
    pub fn set_readers(&self, readers: &[&super::User]) {
        self.shared.lock().room(self.id).readers = Some(readers.iter().map(|user| user.id()).collect());
    }
}

fn sent(world: &super::World, room: i64) -> Vec<Message> {
    world.rooms[&room].messages.values().filter(|message| message.author == BOT).cloned().collect()
}
