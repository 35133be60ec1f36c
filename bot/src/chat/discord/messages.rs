//! Turns Discord's messages into what the shared desk understands.

use baton_engine::chat::Speaker;
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::{ActionRowComponent, ButtonKind, Message, MessageType, UserId};

use super::{Place, address};
use crate::chat::desk::{Heard, Origin, RemoteFile, Replied};

/// Parts of a message that Discord keeps adding to, and that Baton can do without.
const EXTRAS: [&str; 10] = [
    "components",
    "poll",
    "thread",
    "reactions",
    "activity",
    "application",
    "interaction",
    "interaction_metadata",
    "message_snapshots",
    "sticker_items",
];

/// One part of a newer shape must not cost the whole message.
pub fn parse(mut raw: Value) -> Option<Message> {
    Message::deserialize(&raw).ok().or_else(|| {
        strip(&mut raw);
        Message::deserialize(&raw).ok()
    })
}

fn strip(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    fields.retain(|name, _| !EXTRAS.contains(&name.as_str()));
    fields.insert("embeds".into(), json!([]));
    fields.get_mut("referenced_message").into_iter().for_each(strip);
}

/// Whether it is by the bot, to the bot, or in reply to the bot.
pub fn involves(message: &Message, me: UserId) -> bool {
    let replied_to = message.referenced_message.iter().map(|replied| &replied.author);
    message.mentions.iter().chain(replied_to).chain([&message.author]).any(|user| user.id == me)
}

/// `None` unless a person has said or sent something.
pub fn heard(message: &Message, place: Place, me: UserId) -> Option<Heard> {
    let is_speech = matches!(message.kind, MessageType::Regular | MessageType::InlineReply);
    if !is_speech || message.author.bot || message.author.system || message.webhook_id.is_some() {
        return None;
    }
    let replied = message.referenced_message.as_ref().map(|replied| Replied {
        id: replied.id.to_string(),
        text: replied.content.clone(),
        is_ours: replied.author.id == me,
        button: first_button(replied),
    });
    let forwarded = || message.message_snapshots.iter();
    let attachments = message.attachments.iter().chain(forwarded().flat_map(|snapshot| &snapshot.attachments));
    let files = attachments.map(|attachment| RemoteFile {
        name: attachment.filename.clone(),
        media_type: attachment.content_type.clone(),
        size: attachment.size.into(),
        source: attachment.url.clone(),
    });
    let mut text = forwarded().fold(message.content.clone(), |text, snapshot| format!("{text}\n{}", snapshot.content));
    text.extend(message.sticker_items.iter().map(|sticker| format!("\n[sticker {}]", sticker.name)));
    let text = text.replace(&format!("<@{me}>"), "").replace(&format!("<@!{me}>"), "").trim().to_owned();
    let speaker = Speaker {
        chat: address(message.channel_id, place.parent),
        user_id: message.author.id.to_string(),
        user_name: message.author.display_name().to_owned(),
    };
    let origin = Origin {
        speaker,
        id: message.id.to_string(),
        sent_at: *message.timestamp,
        is_direct: place.guild.is_none(),
        roles: message.member.as_ref().map(|member| member.roles.iter().map(ToString::to_string).collect()),
    };
    let mentions_bot = message.mentions_user_id(me);
    let heard = Heard { origin, text, mentions_bot, replied, files: files.collect(), album: None };
    (!heard.text.is_empty() || !heard.files.is_empty() || mentions_bot).then_some(heard)
}

fn first_button(message: &Message) -> Option<String> {
    match message.components.first()?.components.first()? {
        ActionRowComponent::Button(button) if let ButtonKind::NonLink { custom_id, .. } = &button.data => {
            Some(custom_id.clone())
        }
        _ => None,
    }
}
