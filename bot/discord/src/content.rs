//! A message's content, in words and files.

use std::sync::LazyLock;

use baton_engine::inbound::{Body, RemoteFile, moment};
use regex::{Captures, Regex};
use serenity::all::{Attachment, Embed, Message, MessageReferenceKind, StickerItem, User};

use crate::names::Names;

/// What the apps call the file that they make of a text that is too long for a message.
const PASTE_NAME: &str = "message.txt";

/// Code, which the apps leave as it is, or a tag that they draw.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)```.*?```|`[^`]+`|<(?<kind>@[!&]?|#|t:|a?(?<emoji>:\w+:)|(?<command>/[^:<>]+):)(?<id>-?[0-9]+)(?::[a-zA-Z])?>")
        .expect("the pattern is valid")
});

pub fn read(message: &Message, names: &Names) -> Body {
    let mut body = Body::default();
    body.line(readable(&message.content, &message.mentions, names).trim());
    add_files(&mut body, &message.attachments, &message.sticker_items);
    // A person's own embeds are previews of the links in their text.
    if message.author.bot || message.webhook_id.is_some() || message.content.is_empty() {
        message.embeds.iter().for_each(|embed| add_embed(&mut body, embed, names));
    }
    if let Some(poll) = &message.poll {
        body.note(&["poll", poll.question.text.as_deref().unwrap_or_default()]);
        for answer in poll.answers.iter().filter_map(|answer| answer.poll_media.text.as_ref()) {
            body.line(format!("- {answer}"));
        }
    }
    let forwarded = forwarded(message, names);
    if !forwarded.is_empty() {
        body.note(&["forwarded"]);
        body.append(forwarded);
    }
    body
}

/// Whether it forwards something of which nothing can be read, such as another bot's components.
pub fn has_unreadable_forward(message: &Message, names: &Names) -> bool {
    let is_forward = message.message_reference.as_ref().is_some_and(|it| it.kind == MessageReferenceKind::Forward);
    is_forward && forwarded(message, names).is_empty()
}

fn forwarded(message: &Message, names: &Names) -> Body {
    let mut body = Body::default();
    for snapshot in &message.message_snapshots {
        body.line(readable(&snapshot.content, &snapshot.mentions, names).trim());
        add_files(&mut body, &snapshot.attachments, &snapshot.sticker_items);
        snapshot.embeds.iter().for_each(|embed| add_embed(&mut body, embed, names));
    }
    body
}

/// Draws tags as the apps do, and leaves out mentions of the bot. One that cannot be looked up stays as it is.
fn readable(text: &str, mentioned: &[User], names: &Names) -> String {
    let draw = |tag: &Captures| {
        let id = tag.name("id")?.as_str();
        match &tag["kind"] {
            "@" | "@!" if names.me.to_string() == id => Some(String::new()),
            "@&" if names.is_own_role(id) => Some(String::new()),
            // Anybody can take any name, so the account goes with it.
            "@" | "@!" => {
                let user = mentioned.iter().find(|user| user.id.to_string() == id)?;
                let nickname = user.member.as_ref().and_then(|member| member.nick.as_deref());
                Some(format!("@{} (discord:{id})", nickname.unwrap_or(user.display_name())))
            }
            "@&" => Some(format!("@{}", names.role(id)?)),
            "#" => Some(format!("#{}", names.channel(id)?)),
            "t:" => moment(id.parse().ok()?),
            _ => Some(tag.name("emoji").or(tag.name("command"))?.as_str().to_owned()),
        }
    };
    TAG.replace_all(text, |tag: &Captures| draw(tag).unwrap_or_else(|| tag[0].to_owned())).into_owned()
}

pub fn add_files(body: &mut Body, attachments: &[Attachment], stickers: &[StickerItem]) {
    for attachment in attachments {
        if let Some(description) = &attachment.description {
            body.note(&[&attachment.filename, "shows:", description]);
        }
        body.files.push(RemoteFile {
            name: attachment.filename.clone(),
            media_type: attachment.content_type.clone(),
            size: attachment.size.into(),
            source: attachment.url.clone(),
            is_paste: attachment.filename == PASTE_NAME,
        });
    }
    stickers.iter().for_each(|sticker| body.note(&["sticker", &sticker.name]));
}

fn add_embed(body: &mut Body, embed: &Embed, names: &Names) {
    let author = embed.author.as_ref().map(|author| author.name.clone());
    let head = [author, embed.title.clone(), embed.url.clone(), embed.description.clone()];
    let fields = embed.fields.iter().map(|field| format!("{}: {}", field.name, field.value));
    let image = embed.image.as_ref().map(|image| format!("[picture {}]", image.url));
    let footer = embed.footer.as_ref().map(|footer| footer.text.clone());
    for line in head.into_iter().flatten().chain(fields).chain(image).chain(footer) {
        body.line(readable(&line, &[], names));
    }
}
