//! Discord's objects, and the events that people's actions become.

use serde_json::{Value, json};

use super::{
    APPLICATION, GUILD,
    gateway::{DIRECT_MESSAGES, GUILD_MEMBERS, GUILD_MESSAGES, MESSAGE_CONTENT, Outgoing, listeners},
};
use crate::chat::{
    Draft, File, Message,
    world::{ActKind, BOT, Kind, World},
};

/// With Nitro. The apps send a longer text as a file.
const LONGEST_TEXT: usize = 4000;

pub(super) fn user(world: &World, id: i64) -> Value {
    let person = &world.people[&id];
    json!({
        "id": id.to_string(), "username": format!("user{id}"), "global_name": person.name,
        "discriminator": "0", "avatar": null, "bot": person.is_bot,
    })
}

/// A member without its user, as messages carry it.
fn partial_member(world: &World, id: i64) -> Value {
    let roles: Vec<_> = super::members::roles_of(world, id).iter().map(i64::to_string).collect();
    let standing = &world.people[&id].standing;
    json!({
        "roles": roles, "joined_at": standing.joined_at.map_or(json!("2024-01-01T00:00:00Z"), |at| json!(at)),
        "pending": standing.is_pending, "communication_disabled_until": standing.silenced_until,
        "deaf": false, "mute": false, "flags": 0,
    })
}

pub(super) fn member(world: &World, id: i64) -> Value {
    let mut member = partial_member(world, id);
    member["user"] = user(world, id);
    member
}

pub(super) fn channel(world: &World, id: i64) -> Value {
    let place = &world.rooms[&id];
    let last = place.messages.values().rfind(|message| !message.private).map(|message| message.id.to_string());
    let mut channel = json!({"id": id.to_string(), "type": 0, "last_message_id": last});
    if let Kind::Direct { user: other } = place.kind {
        (channel["type"], channel["recipients"]) = (json!(1), json!([user(world, other)]));
        return channel;
    }
    (channel["guild_id"], channel["name"]) = (json!(GUILD.to_string()), json!(place.name));
    if let Kind::Thread { parent } = place.kind {
        (channel["type"], channel["parent_id"]) =
            (json!(if place.readers.is_some() { 12 } else { 11 }), json!(parent.to_string()));
        channel["owner_id"] = json!(place.owner.map(|id| id.to_string()));
        let (archived, locked) = (world.discord.archived.contains(&id), world.discord.locked.contains(&id));
        channel["thread_metadata"] = json!({"archived": archived, "auto_archive_duration": 1440, "locked": locked});
    } else if let Some(readers) = &place.readers {
        let view = (1_u64 << 10).to_string();
        let allowed = |id: &i64| json!({"id": id.to_string(), "type": 1, "allow": view, "deny": "0"});
        let everyone = json!({"id": GUILD.to_string(), "type": 0, "allow": "0", "deny": view});
        channel["permission_overwrites"] = readers.iter().chain([&BOT]).map(allowed).chain([everyone]).collect();
    } else if place.closed {
        channel["permission_overwrites"] = denied(1 << 11);
    } else if world.discord.without_threads.contains(&id) {
        channel["permission_overwrites"] = denied(1 << 35 | 1 << 36);
    }
    channel
}

fn denied(permissions: u64) -> Value {
    json!([{"id": GUILD.to_string(), "type": 0, "allow": "0", "deny": permissions.to_string()}])
}

pub(super) fn attachment(world: &mut World, file: &File) -> Value {
    let id = world.add_file(&file.bytes);
    let url = format!("{}/attachments/{id}?ex=7fffffff", world.url);
    json!({
        "id": id.to_string(), "filename": file.name, "content_type": file.media_type, "size": file.bytes.len(),
        "url": url, "proxy_url": url,
    })
}

/// A new message with nothing in it yet.
pub(super) fn blank(world: &mut World, author: i64, room: i64, reply_to: Option<i64>) -> Message {
    let mut message = Message::new(world.next_id(), room, author, "");
    message.wire = json!({
        "id": message.id.to_string(), "channel_id": room.to_string(), "author": user(world, author), "content": "",
        "timestamp": (chrono::Utc::now() - world.backdated).to_rfc3339(), "edited_timestamp": null,
        "tts": false, "pinned": false, "type": 0,
        "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [], "embeds": [], "components": [],
    });
    if let Some(replied) = reply_to.and_then(|id| world.rooms[&room].messages.get(&id)) {
        let mut referenced = replied.wire.clone();
        referenced.as_object_mut().map(|fields| fields.remove("referenced_message"));
        message.reply_to = reply_to;
        message.wire["type"] = json!(19);
        message.wire["message_reference"] =
            json!({"message_id": replied.id.to_string(), "channel_id": room.to_string()});
        message.wire["referenced_message"] = referenced;
    }
    message
}

/// A message as a bot without the message content intent gets it.
pub(super) fn without_content(world: &World, message: &Message) -> Value {
    let mut wire = message.wire.clone();
    let mentioned = wire["mentions"].as_array().is_some_and(|mentions| !mentions.is_empty());
    if !(mentioned || message.author == BOT || world.rooms[&message.room].is_direct()) {
        wire["content"] = json!("");
        ["attachments", "embeds", "components"].into_iter().for_each(|part| wire[part] = json!([]));
        wire.as_object_mut().map(|fields| fields.remove("poll"));
    }
    wire
}

pub(super) fn announce(world: &mut World, message: &Message) {
    dispatch(world, "MESSAGE_CREATE", message);
}

fn dispatch(world: &mut World, event: &str, message: &Message) {
    let direct = world.rooms[&message.room].is_direct();
    let blind = world.discord.sessions.values().any(|session| session.intents & MESSAGE_CONTENT == 0);
    let mut wire = if blind { without_content(world, message) } else { message.wire.clone() };
    if !direct {
        wire["guild_id"] = json!(GUILD.to_string());
        if wire.get("webhook_id").is_none() {
            wire["member"] = partial_member(world, message.author);
        }
    }
    let intent = if direct { DIRECT_MESSAGES } else { GUILD_MESSAGES };
    for session in listeners(world, message.room).filter(|session| session.intents & intent != 0) {
        session.dispatch(event, &wire);
    }
}

pub(crate) fn user_sends(world: &mut World, from: i64, room: i64, draft: &Draft) -> Message {
    let message = blank(world, from, room, draft.reply_to);
    if draft.text.chars().count() <= LONGEST_TEXT {
        return send(world, message, draft);
    }
    let pasted = Draft { text: String::new(), ..draft.clone() };
    send(world, message, &pasted.with_file("message.txt", "text/plain; charset=utf-8", draft.text.clone()))
}

/// A post's first message has the id of its thread.
pub(crate) fn user_posts(world: &mut World, from: i64, thread: i64, draft: &Draft) {
    let mut message = Message { id: thread, ..blank(world, from, thread, None) };
    message.wire["id"] = json!(thread.to_string());
    send(world, message, draft);
}

pub(crate) fn user_edits(world: &mut World, message: &Message, draft: &Draft) {
    let mut message = message.clone();
    write_text(world, &mut message, draft);
    message.wire["edited_timestamp"] = json!(chrono::Utc::now().to_rfc3339());
    (0..=u8::from(draft.twice)).for_each(|_| dispatch(world, "MESSAGE_UPDATE", &message));
    world.put(message);
}

fn write_text(world: &World, message: &mut Message, draft: &Draft) {
    message.text = if draft.mentions_bot { format!("<@{BOT}> {}", draft.text) } else { draft.text.clone() };
    message.wire["content"] = json!(message.text);
    if draft.mentions_bot || message.wire["referenced_message"]["author"]["id"] == BOT.to_string().as_str() {
        message.wire["mentions"] = json!([user(world, BOT)]);
    }
}

fn send(world: &mut World, mut message: Message, draft: &Draft) -> Message {
    let (from, room) = (message.author, message.room);
    write_text(world, &mut message, draft);
    if draft.newer {
        message.wire["poll"] = json!({"layout_type": "unheard of"});
    }
    if draft.anonymous {
        message.wire["webhook_id"] = json!(from.to_string());
    }
    message.wire["attachments"] = draft.files.iter().map(|file| attachment(world, file)).collect();
    draft.fields.iter().for_each(|(name, value)| message.wire[name] = value.clone());
    world.discord.archived.remove(&room);
    if draft.garbled {
        listeners(world, room).for_each(|session| session.send(Outgoing::Garbage));
    } else {
        (0..=u8::from(draft.twice)).for_each(|_| announce(world, &message));
    }
    // A link's preview comes afterwards, as an update that is no edit.
    if draft.text.contains("https://") {
        message.wire["embeds"] = json!([{"type": "link", "title": "A page"}]);
        dispatch(world, "MESSAGE_UPDATE", &message);
    }
    world.put(message.clone());
    message
}

pub(crate) fn user_commands(world: &mut World, from: i64, room: i64, name: &str, options: &[(&str, Value)]) {
    let command = &world.commands[name];
    let declared = command["options"].as_array().cloned().unwrap_or_default();
    for option in declared.iter().filter(|option| option["required"] == true) {
        assert!(options.iter().any(|(name, _)| option["name"] == *name), "Discord asks for {}", option["name"]);
    }
    let options = options.iter().map(|(name, value)| {
        let option = declared.iter().find(|option| option["name"] == *name).expect("a registered option");
        json!({"name": name, "type": option["type"], "value": value})
    });
    let data = json!({"id": command["id"], "name": name, "type": 1, "options": options.collect::<Value>()});
    let act = world.add_act(from, room, ActKind::Command);
    interact(world, act, 2, data, None);
}

/// A command whose options are the draft's `text`, and its `file` if it has one.
pub(crate) fn user_commands_with(world: &mut World, from: i64, room: i64, name: &str, draft: &Draft) {
    let options = json!([{"name": "text", "type": 3, "value": draft.text}]);
    let mut data = json!({"id": world.commands[name]["id"], "name": name, "type": 1, "options": options});
    if let Some(file) = draft.files.first().map(|file| attachment(world, file)) {
        data["options"] = json!([options[0], {"name": "file", "type": 11, "value": file["id"]}]);
        data["resolved"]["attachments"][file["id"].as_str().unwrap_or_default()] = file.clone();
    }
    let act = world.add_act(from, room, ActKind::Command);
    interact(world, act, 2, data, None);
}

/// A command from the menu on `message`.
pub(crate) fn user_commands_on(world: &mut World, from: i64, message: &Message, name: &str) -> i64 {
    let (command, id) = (&world.commands[name], message.id.to_string());
    assert_eq!(command["type"], 3, "{name} is not in the menu on a message");
    let resolved = json!({"messages": {&id: message.wire}});
    let data = json!({"id": command["id"], "name": name, "type": 3, "target_id": id, "resolved": resolved});
    let act = world.add_act(from, message.room, ActKind::Command);
    interact(world, act, 2, data, None);
    act
}

pub(crate) fn user_leaves(world: &mut World, from: i64, room: i64) {
    let event = json!({"guild_id": GUILD.to_string(), "user": user(world, from)});
    for session in listeners(world, room).filter(|session| session.intents & GUILD_MEMBERS != 0) {
        session.dispatch("GUILD_MEMBER_REMOVE", &event);
    }
}

pub(crate) fn user_presses(world: &mut World, act: i64, message: &Message, data: &str) {
    interact(world, act, 3, json!({"custom_id": data, "component_type": 2}), Some(message.wire.clone()));
}

pub(super) fn interact(world: &mut World, act: i64, kind: u8, data: Value, message: Option<Value>) {
    let (from, room) = (world.acts[&act].user, world.acts[&act].room);
    let language = world.people[&from].language.as_deref().unwrap_or("en-GB");
    let mut interaction = json!({
        "id": act.to_string(), "application_id": APPLICATION.to_string(), "type": kind, "data": data,
        "token": format!("interaction-token-{act}"), "version": 1, "channel_id": room.to_string(),
        "channel": channel(world, room), "locale": language, "entitlements": [], "attachment_size_limit": 10_485_760,
    });
    if world.rooms[&room].is_direct() {
        interaction["user"] = user(world, from);
    } else {
        (interaction["guild_id"], interaction["member"]) = (json!(GUILD.to_string()), member(world, from));
    }
    if let Some(message) = message {
        interaction["message"] = message;
    }
    listeners(world, room).for_each(|session| session.dispatch("INTERACTION_CREATE", &interaction));
}
