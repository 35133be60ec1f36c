//! Turns Discord's messages into inbound messages.

use baton_core::chat::{Account, ChatInfo, Platform, Speaker};
use baton_engine::inbound::{Body, InboundMessage, Origin, Replied, Unreadable};
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::{ActionRowComponent, ButtonKind, Message, MessageType};

use crate::{Place, address, content, names::Names};

/// Parts of a message that Discord keeps adding to, and that Baton can do without.
const EXTRAS: [&str; 11] = [
    "embeds",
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
pub fn parse(raw: Value) -> Option<Message> {
    let without = |extras: &[&str]| {
        let mut raw = raw.clone();
        strip(&mut raw, extras);
        Message::deserialize(raw).ok()
    };
    Message::deserialize(&raw).ok().or_else(|| EXTRAS.chunks(1).find_map(without)).or_else(|| without(&EXTRAS))
}

fn strip(message: &mut Value, extras: &[&str]) {
    let Some(fields) = message.as_object_mut() else { return };
    fields.retain(|name, _| !extras.contains(&name.as_str()));
    fields.entry("embeds").or_insert(json!([]));
    fields.get_mut("referenced_message").into_iter().for_each(|replied| strip(replied, extras));
}

/// Whether it is by the bot, to the bot, or in reply to the bot.
pub fn involves(message: &Message, names: &Names) -> bool {
    let replied_to = message.referenced_message.iter().map(|replied| &replied.author);
    mentions_bot(message, names) || replied_to.chain([&message.author]).any(|user| user.id == names.me)
}

fn mentions_bot(message: &Message, names: &Names) -> bool {
    message.mentions_user_id(names.me) || message.mention_roles.iter().any(|role| names.is_own_role(&role.to_string()))
}

fn is_speech(message: &Message) -> bool {
    matches!(message.kind, MessageType::Regular | MessageType::InlineReply)
}

pub fn as_replied(message: &Message, names: &Names) -> Replied {
    Replied {
        id: message.id.to_string(),
        body: content::read(message, names),
        excerpt: None,
        author: message
            .webhook_id
            .is_none()
            .then(|| Account { platform: Platform::Discord, id: message.author.id.to_string() }),
        author_name: message.author.display_name().to_owned(),
        is_ours: message.author.id == names.me,
        button: first_button(message),
    }
}

/// `None` unless a person has said or sent something. A forum post has a `title`.
pub fn read(message: &Message, place: Place, names: &Names, title: Option<String>) -> Option<InboundMessage> {
    if !is_speech(message) || message.author.bot || message.author.system || message.webhook_id.is_some() {
        return None;
    }
    let original = message.referenced_message.as_deref();
    let replied = original.map(|replied| as_replied(replied, names));
    let content = content::read(message, names);
    let is_blank = |message: &Message, body: &Body| is_speech(message) && message.content.is_empty() && body.is_empty();
    let quotes_blank = original.zip(replied.as_ref()).is_some_and(|(original, it)| is_blank(original, &it.body));
    let unreadable = if content::has_unreadable_forward(message, names) {
        Some(Unreadable::UnknownKind)
    } else {
        // Without Message Content Intent, a server's messages come empty unless they mention the bot itself.
        let cause = if place.guild.is_some() { Unreadable::Hidden } else { Unreadable::UnknownKind };
        (is_blank(message, &content) || quotes_blank).then_some(cause)
    };
    let mut body = Body { text: title.filter(|_| unreadable.is_none()).unwrap_or_default(), files: Vec::new() };
    body.append(content);
    let speaker = Speaker {
        chat: address(message.channel_id, place.parent),
        user_id: message.author.id.to_string(),
        user_name: message.author.display_name().to_owned(),
    };
    let origin = Origin {
        speaker,
        id: message.id.to_string(),
        sent_at: *message.timestamp,
        chat_info: ChatInfo {
            is_direct: place.guild.is_none(),
            server: place.guild.map(|it| it.to_string()),
            message_id: Some(message.id.to_string()),
            ..ChatInfo::default()
        },
        routing: Default::default(),
        target: None,
        roles: message.member.as_ref().map(|member| member.roles.iter().map(ToString::to_string).collect()),
    };
    let (Body { text, files }, mentions_bot) = (body, mentions_bot(message, names));
    let began_thread = place.owner.is_none_or(|owner| owner == message.author.id);
    Some(InboundMessage {
        origin,
        text,
        mentions_bot,
        began_thread,
        replied,
        files,
        part: None,
        edited_at: None,
        unreadable,
    })
}

fn first_button(message: &Message) -> Option<String> {
    match message.components.first()?.components.first()? {
        ActionRowComponent::Button(button) if let ButtonKind::NonLink { custom_id, .. } = &button.data => {
            Some(custom_id.clone())
        }
        _ => None,
    }
}
