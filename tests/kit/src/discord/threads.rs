//! Threads that the bot opens, their members, and locking them.

use serde_json::Value;

use super::{
    events,
    gateway::listeners,
    rest::Outcome,
    rules::{Refusal, require, sized},
};
use crate::chat::{
    FakeChat, Room,
    world::{BOT, Kind, Place, World},
};

/// A thread on `message` is public and has that message's id. With none, it is private unless it says otherwise.
pub(super) fn open(world: &mut World, parent: i64, message: Option<i64>, request: &Value) -> Outcome {
    let name = sized(&request["name"], "name", 1..=100)?;
    require([60, 1440, 4320, 10_080].contains(&request["auto_archive_duration"].as_u64().unwrap_or(60)), "duration")?;
    if world.rooms[&parent].kind != Kind::Group {
        return Err(Refusal::mistake(400, 50024, "Cannot execute action on this channel type"));
    } else if world.discord.without_threads.contains(&parent) {
        return Err(Refusal::new(403, 50013, "Missing Permissions"));
    } else if message.is_some_and(|id| world.rooms.contains_key(&id)) {
        return Err(Refusal::new(400, 160_004, "A thread has already been created for this message"));
    }
    let is_private = message.is_none() && request["type"] != 11;
    require(!is_private || request["invitable"] == false, "whoever is in this thread could invite anybody")?;
    let id = message.unwrap_or_else(|| world.next_id());
    let thread =
        Place { owner: Some(BOT), readers: is_private.then(Vec::new), ..Place::new(name, Kind::Thread { parent }) };
    world.rooms.insert(id, thread);
    world.room(parent).changed.notify_waiters();
    Ok(events::channel(world, id))
}

pub(super) fn add_member(world: &mut World, thread: i64, user: &str) -> Outcome {
    let user = user.parse().ok().filter(|id| world.people.contains_key(id));
    let (user, place) = (user.ok_or(Refusal::new(404, 10007, "Unknown Member"))?, world.room(thread));
    place.readers.iter_mut().filter(|readers| !readers.contains(&user)).for_each(|readers| readers.push(user));
    place.changed.notify_waiters();
    Ok(Value::Null)
}

/// An archived thread takes no change but one that unarchives it.
pub(super) fn edit(world: &mut World, thread: i64, request: &Value) -> Outcome {
    let state = &mut world.discord;
    if state.archived.contains(&thread) && request["archived"] != false {
        return Err(Refusal::new(400, 50083, "Thread is archived"));
    }
    for (threads, wanted) in [(&mut state.archived, &request["archived"]), (&mut state.locked, &request["locked"])] {
        wanted.as_bool().map(|is_on| if is_on { threads.insert(thread) } else { threads.remove(&thread) });
    }
    world.room(thread).changed.notify_waiters();
    Ok(events::channel(world, thread))
}

impl FakeChat {
    /// Takes the permissions to create threads from the bot.
    pub fn deny_threads(&self, channel: &Room) {
        self.shared.lock().discord.without_threads.insert(channel.id());
    }

    /// Unless `announced`, only a failed request reveals it.
    pub fn delete_thread(&self, thread: &Room, announced: bool) {
        let world = &mut *self.shared.lock();
        let event = events::channel(world, thread.id());
        listeners(world, thread.id())
            .filter(|_| announced)
            .for_each(|session| session.dispatch("THREAD_DELETE", &event));
        world.discord.deleted.insert(thread.id());
        world.discord.archived.insert(thread.id());
    }

    pub async fn locked(&self, thread: &Room, is_locked: bool) {
        let look = |world: &mut World| (world.discord.locked.contains(&thread.id()) == is_locked).then_some(());
        self.shared.expect(Some(thread.id()), "the thread's lock to change", look).await;
    }
}
