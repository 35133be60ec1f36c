//! Turns Telegram's updates into what the shared desk understands.

use std::sync::Arc;

use baton_engine::{
    chat::{Chat, Speaker},
    delivery::Shown,
    text::shorten,
};
use chrono::Utc;
use serde_json::Value;
use teloxide::{
    prelude::*,
    types::{FileMeta, InlineKeyboardButtonKind, Me, MessageEntityKind, MessageKind, UpdateKind, User},
};
use tracing::debug;

use super::{Telegram, address};
use crate::chat::desk::{Arguments, Desk, Heard, Origin, Reaction, RemoteFile, Replied};

/// The most that the answer to a press can say.
const ANSWER_CHARACTERS: usize = 200;

/// The parts of a message that Baton cannot do without.
const ESSENTIALS: [&str; 18] = [
    "message_id",
    "message_thread_id",
    "is_topic_message",
    "date",
    "chat",
    "from",
    "sender_chat",
    "forward_origin",
    "reply_to_message",
    "forum_topic_created",
    "text",
    "caption",
    "media_group_id",
    "photo",
    "document",
    "video",
    "audio",
    "voice",
];

/// teloxide reads a message with any part that is newer than it, such as a formatted date, as an empty one.
pub fn parse(raw: &Value) -> Option<Update> {
    let read = |raw: &Value| {
        serde_json::from_str::<Update>(&raw.to_string()).ok().filter(|it| !matches!(it.kind, UpdateKind::Error(_)))
    };
    let is_empty =
        |update: &Update| matches!(&update.kind, UpdateKind::Message(it) if matches!(it.kind, MessageKind::Empty {}));
    read(raw).filter(|update| !is_empty(update)).or_else(|| {
        let mut raw = raw.clone();
        for place in ["/message", "/callback_query/message"] {
            raw.pointer_mut(place).into_iter().for_each(keep_essentials);
        }
        read(&raw)
    })
}

fn keep_essentials(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    fields.retain(|name, _| ESSENTIALS.contains(&name.as_str()));
    fields.get_mut("reply_to_message").into_iter().for_each(keep_essentials);
}

pub async fn handle(telegram: Arc<Telegram>, desk: Arc<Desk>, me: Arc<Me>, update: Update) {
    match update.kind {
        UpdateKind::Message(message) => on_message(&desk, &me, &message).await,
        UpdateKind::CallbackQuery(press) => on_press(telegram, &desk, press).await,
        _ => {}
    }
}

async fn on_message(desk: &Arc<Desk>, me: &Me, message: &Message) {
    let here = address(message.chat.id, None);
    if let Some(new) = message.migrate_to_chat_id() {
        return desk.chat_moved(&here, &address(*new, None)).await;
    }
    if let Some(old) = message.migrate_from_chat_id() {
        return desk.chat_moved(&address(*old, None), &here).await;
    }
    let (text, files) = (words(message), files(message));
    let replied = message.reply_to_message().filter(|replied| replied.forum_topic_created().is_none());
    let replied = replied.map(|replied| Replied {
        id: replied.id.to_string(),
        text: words(replied),
        is_ours: replied.from.as_ref().is_some_and(|author| author.id == me.id),
        button: first_button(replied),
    });
    // Anonymous admins and channels all share one placeholder user, which is nobody in particular.
    if message.sender_chat.is_some() {
        if replied.is_some_and(|replied| replied.is_ours) || command(&text, me).is_some_and(|(_, ours, _)| ours) {
            desk.refuse_anonymous(chat_of(message), message.id.to_string());
        }
        return;
    }
    let Some(user) = message.from.as_ref().filter(|user| !user.is_bot) else { return };
    let origin = Origin {
        speaker: speaker(chat_of(message), user),
        id: message.id.to_string(),
        sent_at: message.date,
        is_direct: message.chat.is_private(),
        roles: None,
    };
    match command(&text, me).filter(|_| message.forward_origin().is_none()) {
        Some((_, false, _)) => {}
        Some((name, true, rest)) => {
            let is_named = text.split_whitespace().next().is_some_and(|word| word.contains('@'));
            // A bare command in a group may be another bot's.
            if origin.is_direct || is_named || desk.has_command(&name) {
                desk.decline_files(&origin, &files);
                desk.typed_command(origin, &name, Arguments::Line(rest.to_owned())).await;
            }
        }
        None if text.is_empty() && files.is_empty() => {}
        None => {
            let (text, mentions_bot) = without_mention(text, me);
            let album = message.media_group_id().map(|album| album.0.clone());
            desk.hear(Heard { origin, text, mentions_bot, replied, files, album }).await;
        }
    }
}

async fn on_press(telegram: Arc<Telegram>, desk: &Arc<Desk>, press: CallbackQuery) {
    let mut answer = telegram.bot.answer_callback_query(press.id.clone());
    if let (Some(message), Some(data)) = (&press.message, &press.data) {
        let chat = message.regular_message().map_or_else(|| address(message.chat().id, None), chat_of);
        let origin = Origin {
            speaker: speaker(chat, &press.from),
            id: format!("press {}", press.id),
            sent_at: Utc::now(),
            is_direct: message.chat().is_private(),
            roles: None,
        };
        let mut reaction = match press.from.id.is_anonymous() || press.from.id.is_channel() {
            true => Reaction::Refused(desk.phrases().anonymous.clone()),
            false => desk.press(&origin, data).await,
        };
        if let Reaction::Form(form) = reaction {
            reaction = desk.guide_through(&origin, *form).await;
        }
        let (desk, data) = (desk.clone(), data.clone());
        let pressed = Shown { chat: origin.speaker.chat.clone(), id: message.id().to_string() };
        tokio::spawn(async move { desk.close_stray_card(&origin, pressed, &data).await });
        answer.show_alert = Some(matches!(reaction, Reaction::Refused(_)));
        answer.text = reaction.text().map(|text| shorten(text, ANSWER_CHARACTERS));
    }
    // The press is committed, so a late or lost answer costs nothing but a spinner.
    tokio::spawn(async move {
        if answer.await.is_err() {
            debug!("Telegram did not take the answer to a press");
        }
    });
}

/// A reply thread has an id too, and only a topic's may be used.
fn chat_of(message: &Message) -> Chat {
    address(message.chat.id, message.thread_id.filter(|_| message.is_topic_message))
}

fn speaker(chat: Chat, user: &User) -> Speaker {
    Speaker { chat, user_id: user.id.to_string(), user_name: user.full_name() }
}

/// A command's name, whether it may be meant for this bot, and what follows it.
fn command<'a>(text: &'a str, me: &Me) -> Option<(String, bool, &'a str)> {
    let line = text.strip_prefix('/')?;
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (name, bot) = word.split_once('@').unwrap_or((word, me.username()));
    let is_name =
        (1..=32).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| (name.to_ascii_lowercase(), bot.eq_ignore_ascii_case(me.username()), rest.trim()))
}

fn without_mention(text: String, me: &Me) -> (String, bool) {
    let mention = me.mention().to_ascii_lowercase();
    let lower = text.to_ascii_lowercase();
    let ends_there =
        |at: &usize| !lower[at + mention.len()..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    match lower.match_indices(&mention).map(|(at, _)| at).find(ends_there) {
        Some(at) => {
            ([text[..at].trim_end(), text[at + mention.len()..].trim_start()].join(" ").trim().to_owned(), true)
        }
        None => (text, false),
    }
}

/// The text or caption with any hidden link's address; or a few words for what has neither.
fn words(message: &Message) -> String {
    if let Some(text) = message.text().or(message.caption()) {
        let entities = message.entities().or(message.caption_entities()).unwrap_or_default();
        return entities.iter().fold(text.to_owned(), |text, entity| match &entity.kind {
            MessageEntityKind::TextLink { url } => format!("{text}\n{url}"),
            _ => text,
        });
    }
    let location = message.location().or(message.venue().map(|venue| &venue.location));
    let sticker = || Some(message.sticker()?.emoji.clone().unwrap_or_else(|| "[sticker]".into()));
    let place = || location.map(|place| format!("[location {}, {}]", place.latitude, place.longitude));
    let contact =
        || message.contact().map(|contact| format!("[contact {} {}]", contact.first_name, contact.phone_number));
    sticker().or_else(place).or_else(contact).unwrap_or_default()
}

fn files(message: &Message) -> Vec<RemoteFile> {
    let file = |file: &FileMeta, name: Option<&str>, usual_name: &str, media_type: Option<&str>| RemoteFile {
        name: name.unwrap_or(usual_name).to_owned(),
        media_type: media_type.map(str::to_owned),
        // teloxide's stand-in for an unknown size.
        size: if file.size == u32::MAX { 0 } else { file.size.into() },
        source: file.id.0.clone(),
    };
    macro_rules! named {
        ($media:expr, $usual_name:literal) => {
            $media.map(|it| {
                file(&it.file, it.file_name.as_deref(), $usual_name, it.mime_type.as_ref().map(AsRef::as_ref))
            })
        };
    }
    let largest = message.photo().and_then(|sizes| sizes.iter().max_by_key(|size| size.width));
    let found = [
        largest.map(|photo| file(&photo.file, None, "photo.jpg", Some("image/jpeg"))),
        message.voice().map(|voice| file(&voice.file, None, "voice.ogg", Some("audio/ogg"))),
        message.video_note().map(|note| file(&note.file, None, "video.mp4", Some("video/mp4"))),
        named!(message.document(), "file"),
        named!(message.video(), "video.mp4"),
        named!(message.audio(), "audio"),
        named!(message.animation(), "animation.mp4"),
    ];
    found.into_iter().flatten().collect()
}

fn first_button(message: &Message) -> Option<String> {
    match &message.reply_markup()?.inline_keyboard.first()?.first()?.kind {
        InlineKeyboardButtonKind::CallbackData(data) => Some(data.clone()),
        _ => None,
    }
}
