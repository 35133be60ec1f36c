//! What people do, as updates, and the long poll that fetches them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    USERNAME,
    methods::{Outcome, Refusal},
};
use crate::chat::{
    Draft, Message, Shared,
    world::{BOT, Kind, World},
};

/// The user that every anonymous group admin appears as.
pub(super) const ANONYMOUS_ADMIN: i64 = 1_087_968_824;
/// The apps split a longer text.
const LONGEST_TEXT: usize = 4096;
const PRESS_RETENTION: Duration = Duration::from_secs(150);
const MESSAGE_RETENTION: Duration = Duration::from_secs(24 * 3600);

pub(super) fn user(world: &World, id: i64) -> Value {
    let person = &world.people[&id];
    let username = if id == BOT { USERNAME.to_owned() } else { format!("user{id}") };
    let mut user = json!({"id": id, "is_bot": person.is_bot, "first_name": person.name, "username": username});
    person.language.iter().for_each(|language| user["language_code"] = json!(language.to_lowercase()));
    user
}

/// The chat that a room is, or is a topic of.
pub(super) fn chat_of(world: &World, room: i64) -> i64 {
    if let Kind::Thread { parent } = world.rooms[&room].kind { parent } else { room }
}

pub(super) fn chat(world: &World, room: i64) -> Value {
    let id = chat_of(world, room);
    let place = &world.rooms[&id];
    match place.kind {
        Kind::Direct { .. } => json!({"id": id, "type": "private", "first_name": place.name}),
        _ if id != room => json!({"id": id, "type": "supergroup", "title": place.name, "is_forum": true}),
        _ => {
            json!({"id": id, "type": if id < -1_000_000_000_000 { "supergroup" } else { "group" }, "title": place.name})
        }
    }
}

/// A new message with nothing in it yet.
pub(super) fn envelope(world: &mut World, from: i64, room: i64) -> Value {
    let chat_id = chat_of(world, room);
    let id = *world.telegram.last_message.entry(chat_id).and_modify(|last| *last += 1).or_insert(1);
    let date = (chrono::Utc::now() - world.backdated).timestamp();
    let mut message = json!({"message_id": id, "from": user(world, from), "chat": chat(world, room), "date": date});
    if chat_id != room {
        message["message_thread_id"] = json!(room);
        message["is_topic_message"] = json!(true);
        // A post in a topic replies to the topic's opening message, which the bot made unless a user did.
        let creator = world.telegram.topic_creators.get(&room).copied().unwrap_or(BOT);
        message["reply_to_message"] = json!({
            "message_id": room, "from": user(world, creator), "chat": chat(world, room), "date": date,
            "forum_topic_created": {"name": world.rooms[&room].name, "icon_color": 7_322_096},
        });
    }
    message
}

pub(super) fn push(world: &mut World, kind: &str, content: Value) {
    let state = &mut world.telegram;
    if (state.allowed.is_empty() && kind != "chat_member") || state.allowed.iter().any(|allowed| allowed == kind) {
        state.last_update += 1;
        state.queue.push_back((
            state.last_update,
            Instant::now(),
            json!({"update_id": state.last_update, kind: content}),
        ));
        state.wake();
    }
}

pub(crate) fn user_sends(world: &mut World, from: i64, room: i64, draft: &Draft) -> Message {
    let characters: Vec<_> = text_of(draft).chars().collect();
    if characters.len() <= LONGEST_TEXT {
        return send(world, from, room, draft);
    }
    let (mut rest, mut sent) = (&characters[..], Vec::new());
    while !rest.is_empty() {
        // A part ends with the last line that fits, if that fills half of it.
        let line_end = (LONGEST_TEXT / 2..LONGEST_TEXT).rfind(|at| rest.len() > LONGEST_TEXT && rest[*at] == '\n');
        let (part, after) = rest.split_at(line_end.map_or(LONGEST_TEXT.min(rest.len()), |at| at + 1));
        sent.push(send(world, from, room, &Draft::new(String::from_iter(part).trim())));
        rest = after;
    }
    sent.remove(0)
}

/// A topic has the id of the service message that opens it.
pub(crate) fn user_posts(world: &mut World, from: i64, topic: i64, draft: &Draft) {
    world.telegram.topic_creators.insert(topic, from);
    let chat = chat_of(world, topic);
    world.telegram.last_message.insert(chat, topic);
    send(world, from, topic, draft);
}

pub(crate) fn user_edits(world: &mut World, message: &Message, draft: &Draft) {
    let mut message = Message { text: text_of(draft), ..message.clone() };
    let key = if message.wire.get("text").is_some() { "text" } else { "caption" };
    message.wire[key] = json!(message.text);
    message.wire["edit_date"] = json!(chrono::Utc::now().timestamp());
    (0..=u8::from(draft.twice)).for_each(|_| push(world, "edited_message", message.wire.clone()));
    world.put(message);
}

fn text_of(draft: &Draft) -> String {
    if draft.mentions_bot { format!("@{USERNAME} {}", draft.text) } else { draft.text.clone() }
}

fn send(world: &mut World, from: i64, room: i64, draft: &Draft) -> Message {
    let text = text_of(draft);
    let replied = draft.reply_to.and_then(|id| world.rooms[&room].messages.get(&id)).cloned();
    let delivered = world.reads_everything
        || world.moderation.is_allowed
        || passes_privacy_mode(world, room, &text, replied.as_ref());
    let album = (draft.files.len() > 1).then(|| world.next_id().to_string());
    let mut first = None;
    for index in 0..draft.files.len().max(1) {
        let mut wire = envelope(world, from, room);
        let (text_key, entities_key) =
            if draft.files.is_empty() { ("text", "entities") } else { ("caption", "caption_entities") };
        if index == 0 && !text.is_empty() {
            wire[text_key] = json!(text);
            let word = text.split_whitespace().next().unwrap_or_default().encode_utf16().count();
            if draft.mentions_bot || text.starts_with('/') {
                let kind = if draft.mentions_bot { "mention" } else { "bot_command" };
                wire[entities_key] = json!([{"type": kind, "offset": 0, "length": word}]);
            }
        }
        if draft.newer {
            wire[entities_key] = json!([{"type": "date_time", "offset": 0, "length": 1, "unix_time": 0}]);
        }
        if let Some(file) = draft.files.get(index) {
            let id = world.add_file(&file.bytes).to_string();
            let mut about = json!({"file_id": id, "file_unique_id": id, "file_size": file.bytes.len()});
            if file.media_type == "image/jpeg" {
                (about["width"], about["height"]) = (json!(800), json!(600));
                let thumbnail =
                    json!({"file_id": "0", "file_unique_id": "0", "file_size": 1, "width": 90, "height": 60});
                wire["photo"] = json!([thumbnail, about]);
            } else if file.media_type == "audio/ogg" {
                (about["duration"], about["mime_type"]) = (json!(3), json!(file.media_type));
                wire["voice"] = about;
            } else {
                (about["file_name"], about["mime_type"]) = (json!(file.name), json!(file.media_type));
                wire["document"] = about;
            }
        }
        if let Some(album) = &album {
            wire["media_group_id"] = json!(album);
        }
        if let Some(replied) = &replied {
            wire["reply_to_message"] = replied.wire.clone();
            // A reply thread has an id too, though it is no topic.
            if wire.get("message_thread_id").is_none() && !world.rooms[&room].is_direct() {
                wire["message_thread_id"] = json!(replied.id);
            }
        }
        if draft.anonymous {
            wire["from"] = json!({"id": ANONYMOUS_ADMIN, "is_bot": true, "first_name": "Group"});
            wire["sender_chat"] = chat(world, room);
        }
        draft.fields.iter().for_each(|(name, value)| wire[name] = value.clone());
        for _ in 0..usize::from(delivered) * (1 + usize::from(draft.twice)) {
            push(world, "message", wire.clone());
        }
        let id = wire["message_id"].as_i64().unwrap_or_default();
        let message = Message { wire, reply_to: draft.reply_to, ..Message::new(id, room, from, &text) };
        world.put(message.clone());
        first.get_or_insert(message);
    }
    first.expect("at least one message")
}

fn passes_privacy_mode(world: &World, room: i64, text: &str, replied: Option<&Message>) -> bool {
    let place = &world.rooms[&room];
    let command = text.split_whitespace().next().filter(|word| word.starts_with('/'));
    let last_bot = place.messages.values().rev().find(|message| world.people[&message.author].is_bot);
    place.is_direct()
        || replied.is_some_and(|message| message.author == BOT)
        || command.is_some_and(|word| match word.split_once('@') {
            Some((_, name)) => name.eq_ignore_ascii_case(USERNAME),
            None => last_bot.is_some_and(|message| message.author == BOT),
        })
}

pub(crate) fn user_commands(world: &mut World, from: i64, room: i64, name: &str, options: &[(&str, Value)]) {
    let mut text = if world.rooms[&room].is_direct() { format!("/{name}") } else { format!("/{name}@{USERNAME}") };
    for (_, value) in options {
        text += &format!(" {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    user_sends(world, from, room, &Draft::new(&text));
}

pub(crate) fn user_leaves(world: &mut World, from: i64, room: i64) {
    let mut message = envelope(world, from, room);
    message["left_chat_member"] = user(world, from);
    push(world, "message", message);
}

pub(crate) fn user_presses(world: &mut World, act: i64, message: &Message, data: &str) {
    let shown = match world.rooms[&message.room].messages.get(&message.id) {
        Some(current) => current.wire.clone(),
        None => json!({"message_id": message.id, "chat": chat(world, message.room), "date": 0}),
    };
    let from = user(world, world.acts[&act].user);
    let query = json!({"id": act.to_string(), "from": from, "message": shown, "chat_instance": "1", "data": data});
    push(world, "callback_query", query);
}

/// Counts a poll as waiting until it is answered or its client goes away.
struct Waiting<'a>(&'a Shared);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().telegram.waiting_polls -= 1;
    }
}

pub(super) async fn get_updates(shared: &Shared, request: &Value) -> Outcome {
    let (poll, arrived) = begin_poll(&mut shared.lock(), request)?;
    let _waiting = Waiting(shared);
    let limit = request["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    let timeout = Duration::from_secs(request["timeout"].as_u64().unwrap_or(0).min(50));
    let found = shared.watch(&arrived, |world| {
        let state = &mut world.telegram;
        if world.down {
            return Some(Err(Refusal::down()));
        }
        if state.last_poll != poll {
            state.conflicts += 1;
            let why =
                "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
            return Some(Err(Refusal::new(409, why)));
        }
        let updates: Vec<_> = state.queue.iter().take(limit).map(|(_, _, update)| update.clone()).collect();
        (!updates.is_empty()).then_some(Ok(Value::Array(updates)))
    });
    tokio::time::timeout(timeout, found).await.unwrap_or(Ok(json!([])))
}

fn begin_poll(world: &mut World, request: &Value) -> Result<(u64, std::sync::Arc<tokio::sync::Notify>), Refusal> {
    let state = &mut world.telegram;
    if !state.webhook.is_empty() {
        let why = "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first";
        return Err(Refusal::new(409, why));
    }
    if let Some(allowed) = request["allowed_updates"].as_array() {
        state.allowed = allowed.iter().filter_map(Value::as_str).map(str::to_owned).collect();
    }
    // An offset far beyond the queue is ignored.
    let offset = request["offset"].as_i64().filter(|offset| *offset <= state.last_update + 10).unwrap_or(0);
    state.queue.retain(|(id, at, update)| {
        let retention = if update.get("callback_query").is_some() { PRESS_RETENTION } else { MESSAGE_RETENTION };
        *id >= offset && at.elapsed() < retention
    });
    state.last_poll += 1;
    state.waiting_polls += 1;
    state.wake();
    world.changed.notify_waiters();
    Ok((state.last_poll, state.arrived.clone()))
}
