//! Joining, and what a bot that moderates can do to a member. A fake has one server or group for this.

use chrono::{DateTime, Utc};

use super::{Draft, FakeChat, Message, Platform, Press, Room, User, world::World};
use crate::{discord, telegram};

#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub is_outside: bool,
    pub is_banned: bool,
    pub is_admin: bool,
    pub silenced_until: Option<DateTime<Utc>>,
    /// They have yet to pass Discord's screening, or their request on Telegram is open.
    pub is_pending: bool,
    pub roles: Vec<i64>,
    pub(crate) joined_at: Option<DateTime<Utc>>,
}

#[derive(Default)]
pub(crate) struct Moderation {
    pub is_allowed: bool,
    pub log: Vec<String>,
    pub hangs_next: bool,
}

impl World {
    pub(crate) fn standing(&mut self, user: i64) -> &mut Standing {
        self.changed.notify_waiters();
        &mut self.people.get_mut(&user).expect("a user of this fake").standing
    }

    /// Notes a request that has been carried out, and says whether its answer is to be lost.
    pub(crate) fn log_action(&mut self, words: String) -> bool {
        self.moderation.log.push(words);
        self.changed.notify_waiters();
        std::mem::take(&mut self.moderation.hangs_next)
    }
}

impl FakeChat {
    /// Somebody who is in no group, and has never written to the bot.
    pub fn outsider(&self, name: &str) -> User {
        let user = self.stranger(name);
        self.shared.lock().standing(user.id()).is_outside = true;
        user
    }

    /// Gives the bot's role the permissions of a moderator, or makes the bot an admin with their rights.
    pub fn let_bot_moderate(&self) {
        self.shared.lock().moderation.is_allowed = true;
    }

    /// The bot's requests that moderate and were carried out, in order. Discord's end with their reason.
    pub fn actions(&self) -> Vec<String> {
        self.shared.lock().moderation.log.clone()
    }

    /// The next of those takes effect, and is never answered.
    pub fn hang_after_action(&self) {
        self.shared.lock().moderation.hangs_next = true;
    }
}

impl User {
    pub fn standing(&self) -> Standing {
        self.shared.lock().people[&self.id()].standing.clone()
    }

    pub async fn becomes(&self, fits: impl Fn(&Standing) -> bool) {
        let look = |world: &mut World| fits(&world.people[&self.id()].standing).then_some(());
        self.shared.expect(None, "a member's standing to change", look).await;
    }

    pub fn make_admin(&self) {
        self.shared.lock().standing(self.id()).is_admin = true;
    }

    /// That of their app, such as `pt-BR`.
    pub fn set_language(&self, language: &str) {
        self.shared.lock().people.get_mut(&self.id()).expect("a user of this fake").language = Some(language.into());
    }

    /// Joins, or gets past Discord's screening.
    pub fn join(&self, group: &Room) {
        self.arrive(group, false);
    }

    /// Joins a Discord server that has a screening, or asks to join a Telegram group.
    pub fn apply(&self, group: &Room) {
        self.arrive(group, true);
    }

    fn arrive(&self, group: &Room, is_pending: bool) {
        let mut world = self.shared.lock();
        match world.platform {
            Platform::Discord => discord::user_joins(&mut world, self.id(), is_pending),
            Platform::Telegram if is_pending => telegram::user_asks_to_join(&mut world, self.id(), group.id()),
            Platform::Telegram => telegram::user_joins(&mut world, self.id(), group.id()),
        }
    }

    /// Uses a command on `message`. On Discord its form, if it has one, is this press's modal.
    pub async fn command_on(&self, message: &Message, name: &str, typed: &str) -> Option<Press> {
        self.shared.expect(None, name, |world| world.commands.contains_key(name).then_some(())).await;
        let mut world = self.shared.lock();
        if world.platform == Platform::Discord {
            let id = discord::user_commands_on(&mut world, self.id(), message, name);
            return Some(Press { shared: self.shared.clone(), id });
        }
        let command = Draft::new(format!("/{name}@{} {typed}", telegram::USERNAME).trim()).replying_to(message);
        telegram::user_sends(&mut world, self.id(), message.room, &command);
        None
    }
}
