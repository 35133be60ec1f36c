//! What a person can do in chat.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::{
    File, Message, Platform, Room, Shared,
    world::{ActKind, Kind, LONE_SURROGATE, Person},
};
use crate::{discord, telegram};

#[derive(Clone)]
pub struct User {
    pub(crate) shared: Shared,
    id: i64,
}

/// A message that is about to be sent.
#[derive(Clone, Default)]
pub struct Draft {
    pub(crate) text: String,
    pub(crate) mentions_bot: bool,
    pub(crate) reply_to: Option<i64>,
    pub(crate) files: Vec<File>,
    pub(crate) newer: bool,
    pub(crate) twice: bool,
    pub(crate) garbled: bool,
    pub(crate) anonymous: bool,
    pub(crate) fields: Map<String, Value>,
}

impl Draft {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn mentioning_bot(self) -> Self {
        Self { mentions_bot: true, ..self }
    }

    pub fn replying_to(self, message: &Message) -> Self {
        Self { reply_to: Some(message.id), ..self }
    }

    /// Several files make an album on Telegram.
    pub fn with_file(mut self, name: &str, media_type: &str, bytes: impl Into<Bytes>) -> Self {
        self.files.push(File { name: name.into(), media_type: media_type.into(), bytes: bytes.into() });
        self
    }

    /// Sets fields of the message as the platform's API names them, for what only one platform has.
    pub fn with_fields(self, fields: Value) -> Self {
        Self { fields: serde_json::from_value(fields).expect("an object"), ..self }
    }

    /// Ends the text with half of a surrogate pair.
    pub fn with_lone_surrogate(mut self) -> Self {
        self.text.push(LONE_SURROGATE);
        self
    }

    /// Adds a part that the client libraries do not know, as a newer API would.
    pub fn with_newer_part(self) -> Self {
        Self { newer: true, ..self }
    }

    /// The platform delivers it twice.
    pub fn delivered_twice(self) -> Self {
        Self { twice: true, ..self }
    }

    /// Discord's gateway brings it as a compressed frame that cannot be read. History has it whole.
    pub fn garbled(self) -> Self {
        Self { garbled: true, ..self }
    }

    /// As a Telegram group's anonymous admin, or through a Discord webhook.
    pub fn anonymously(self) -> Self {
        Self { anonymous: true, ..self }
    }
}

impl User {
    pub(super) fn new(shared: &Shared, name: &str, is_bot: bool) -> Self {
        let id = shared.lock().next_id();
        Self::with_id(shared, id, name, is_bot)
    }

    pub(crate) fn with_id(shared: &Shared, id: i64, name: &str, is_bot: bool) -> Self {
        let mut world = shared.lock();
        let direct = world.add_room(name, Kind::Direct { user: id });
        world
            .people
            .insert(id, Person { name: name.to_owned(), is_bot, direct, language: None, standing: Default::default() });
        Self { shared: shared.clone(), id }
    }

    pub fn id(&self) -> i64 {
        self.id
    }

    /// How the configuration names this user.
    pub fn account(&self) -> String {
        format!("{}:{}", self.shared.lock().platform.name(), self.id)
    }

    /// The direct chat with the bot.
    pub fn dm(&self) -> Room {
        Room::new(&self.shared, self.shared.lock().people[&self.id].direct)
    }

    /// Writes to the bot directly.
    pub fn say(&self, text: &str) -> Message {
        self.say_in(&self.dm(), text)
    }

    pub fn say_in(&self, room: &Room, text: &str) -> Message {
        self.send(room, Draft::new(text))
    }

    pub fn mention(&self, room: &Room, text: &str) -> Message {
        self.send(room, Draft::new(text).mentioning_bot())
    }

    pub fn reply(&self, to: &Message, text: &str) -> Message {
        self.send(&Room::new(&self.shared, to.room), Draft::new(text).replying_to(to))
    }

    /// A text that is too long for one message is a file on Discord, and several messages on Telegram.
    pub fn send(&self, room: &Room, draft: Draft) -> Message {
        let mut world = self.shared.lock();
        world.room(room.id()).is_unopened = false;
        match world.platform {
            Platform::Discord => discord::user_sends(&mut world, self.id, room.id(), &draft),
            Platform::Telegram => telegram::user_sends(&mut world, self.id, room.id(), &draft),
        }
    }

    /// Gives the message a new text. The platforms report an edit even if that is the same.
    pub fn edit(&self, message: &Message, draft: Draft) {
        let mut world = self.shared.lock();
        match world.platform {
            Platform::Discord => discord::user_edits(&mut world, message, &draft),
            Platform::Telegram => telegram::user_edits(&mut world, message, &draft),
        }
    }

    /// Opens a forum post or a topic in `forum`, and writes its first message.
    pub fn post(&self, forum: &Room, title: &str, draft: Draft) -> Room {
        let mut world = self.shared.lock();
        let id = world.add_room(title, Kind::Thread { parent: forum.id() });
        world.room(id).owner = Some(self.id);
        match world.platform {
            Platform::Discord => discord::user_posts(&mut world, self.id, id, &draft),
            Platform::Telegram => telegram::user_posts(&mut world, self.id, id, &draft),
        }
        Room::new(&self.shared, id)
    }

    /// Uses a registered command: with typed options on Discord, and with their values after it on Telegram.
    /// The answer comes as a message in the room.
    pub async fn command(&self, room: &Room, name: &str, options: &[(&str, Value)]) {
        self.shared.expect(None, name, |world| world.commands.contains_key(name).then_some(())).await;
        let mut world = self.shared.lock();
        match world.platform {
            Platform::Discord => discord::user_commands(&mut world, self.id, room.id(), name, options),
            Platform::Telegram => telegram::user_commands(&mut world, self.id, room.id(), name, options),
        }
    }

    /// Leaves the Discord server, or the Telegram group.
    pub fn leave(&self, group: &Room) {
        let mut world = self.shared.lock();
        match world.platform {
            Platform::Discord => discord::user_leaves(&mut world, self.id, group.id()),
            Platform::Telegram => telegram::user_leaves(&mut world, self.id, group.id()),
        }
    }

    /// The bot's own `/reply`, under `card`: in its thread on Discord, and as a reply to it on Telegram.
    pub fn reply_to_user(&self, card: &Message, draft: Draft) {
        let mut world = self.shared.lock();
        match world.platform {
            Platform::Discord => discord::user_commands_with(&mut world, self.id, card.id, "reply", &draft),
            Platform::Telegram => {
                let draft = Draft { text: format!("/reply {}", draft.text), ..draft.replying_to(card) };
                telegram::user_sends(&mut world, self.id, card.room, &draft);
            }
        }
    }

    /// Presses a button of `message` as given, even if the message has changed since.
    pub fn press(&self, message: &Message, label: &str) -> Press {
        let button = message.buttons.iter().find(|button| button.label == label);
        let data = button.and_then(|button| button.data.as_deref());
        self.press_data(message, data.unwrap_or_else(|| panic!("no button {label:?} among {:?}", message.labels())))
    }

    /// Sends any data as a press on `message`, as a changed client can.
    pub fn press_data(&self, message: &Message, data: &str) -> Press {
        let mut world = self.shared.lock();
        let id = world.add_act(self.id, message.room, ActKind::Press { message: message.id });
        match world.platform {
            Platform::Discord => discord::user_presses(&mut world, id, message, data),
            Platform::Telegram => telegram::user_presses(&mut world, id, message, data),
        }
        Press { shared: self.shared.clone(), id }
    }
}

pub struct Press {
    pub(crate) shared: Shared,
    pub(crate) id: i64,
}

impl Press {
    /// What the presser alone is told.
    pub async fn answer(&self) -> String {
        self.shared
            .expect(None, "the answer to a press", |world| world.acts.get_mut(&self.id)?.answers.pop_front())
            .await
    }

    /// Waits until the button stops spinning.
    pub async fn acknowledged(&self) {
        self.shared.expect(None, "an acknowledgement", |world| world.acts[&self.id].acknowledged.then_some(())).await;
    }
}
