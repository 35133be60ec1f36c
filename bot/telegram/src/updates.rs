//! Hands each of Telegram's updates to the shared `InboundHandler`.

use std::sync::Arc;

use baton_chat::{
    inbound::{Arguments, InboundHandler, Reaction},
    platform::PlatformApi,
};
use baton_core::{
    chat::{Account, Chat, ChatInfo, Platform, Speaker},
    slash_commands::CommandLine,
};
use baton_engine::{
    inbound::{Body, InboundMessage, Origin, Part, Replied, Unreadable},
    outbox::SentMessage,
};
use baton_text::shorten;
use chrono::{DateTime, Utc};
use serde_json::Value;
use teloxide::{
    prelude::*,
    types::{Me, MessageKind, UpdateKind, User},
};
use tracing::debug;

use crate::{
    Telegram, address,
    content::{self, list, string},
    joins,
};

/// The most that the answer to a press can say.
const ANSWER_CHARACTERS: usize = 200;

/// The apps split a text that is over the limit, at a break in its second half if they find one.
const MESSAGE_UNITS: usize = 4096;
const SHORTEST_PART: usize = 2000;

/// The parts of a message that teloxide must read. Its content is read from the JSON.
const ESSENTIALS: [&str; 9] =
    ["message_id", "message_thread_id", "is_topic_message", "date", "chat", "from", "sender_chat", "text", "caption"];

/// How the fields begin that mark a message as Telegram's own, of those that can come in a private chat or as a reply.
const SERVICE_FIELDS: [&str; 13] = [
    "pinned_message",
    "message_auto_delete_timer_changed",
    "write_access_allowed",
    "connected_website",
    "chat_background_set",
    "proximity_alert_triggered",
    "paid_message_price_changed",
    "managed_bot_created",
    "checklist_tasks_done",
    "poll_option_deleted",
    "giveaway_",
    "forum_topic_",
    "suggested_post_",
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
        for place in ["/message", "/edited_message", "/callback_query/message"] {
            raw.pointer_mut(place).into_iter().for_each(keep_essentials);
        }
        read(&raw)
    })
}

fn keep_essentials(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    fields.retain(|name, _| ESSENTIALS.contains(&name.as_str()));
}

pub async fn handle(telegram: Arc<Telegram>, handler: Arc<InboundHandler>, me: Arc<Me>, update: Update, raw: Value) {
    match update.kind {
        UpdateKind::Message(message) if message.new_chat_members().is_some() => {
            for user in message.new_chat_members().unwrap_or_default() {
                joins::on_join(&telegram, &handler, &message.chat, user, message.date).await;
            }
        }
        UpdateKind::ChatMember(change) => joins::on_change(&telegram, &handler, &change).await,
        UpdateKind::ChatJoinRequest(request) => {
            joins::on_request(&telegram, &handler, &request, raw["chat_join_request"]["query_id"].as_str()).await
        }
        UpdateKind::Message(message) => on_message(&handler, &me, &message, &raw["message"], None).await,
        // A live location is edited every few seconds.
        UpdateKind::EditedMessage(message) if raw["edited_message"].get("location").is_none() => {
            let raw = &raw["edited_message"];
            let edited_at = raw["edit_date"].as_i64().and_then(|date| DateTime::from_timestamp(date, 0));
            on_message(&handler, &me, &message, raw, edited_at.or(Some(message.date))).await;
        }
        UpdateKind::CallbackQuery(press) => on_press(telegram, &handler, press).await,
        _ => {}
    }
}

async fn on_message(
    handler: &Arc<InboundHandler>,
    me: &Me,
    message: &Message,
    raw: &Value,
    edited_at: Option<DateTime<Utc>>,
) {
    let here = address(message.chat.id, None);
    if let Some(new) = message.migrate_to_chat_id() {
        return handler.chat_moved(&here, &address(*new, None)).await;
    }
    if let Some(old) = message.migrate_from_chat_id() {
        return handler.chat_moved(&address(*old, None), &here).await;
    }
    if let Some(user) = account(&raw["left_chat_member"]) {
        return handler.member_left(&user, &here.id).await;
    }
    let (Body { text, files }, replied) = (content::read(raw), replied(raw, me));
    // Anonymous admins and channels all share one placeholder user, which is nobody in particular.
    if message.sender_chat.is_some() {
        let is_for_bot =
            replied.is_some_and(|replied| replied.is_ours) || command(&text, me).is_some_and(|(_, ours, _)| ours);
        if is_for_bot && edited_at.is_none() {
            handler.refuse_anonymous(chat_of(message), message.id.to_string());
        }
        return;
    }
    let Some(user) = message.from.as_ref().filter(|user| !user.is_bot) else { return };
    let thread_title = raw["reply_to_message"]["forum_topic_created"]["name"].as_str().map(str::to_owned);
    let info = ChatInfo { thread_title, message_id: Some(message.id.to_string()), ..chat_info(&message.chat, user) };
    let origin = Origin::new(speaker(chat_of(message), user), message.id.to_string(), message.date, info);
    let mut is_command = false;
    if let Some((name, is_ours, rest)) = command(&text, me) {
        let is_named = text.split_whitespace().next().is_some_and(|word| word.contains('@'));
        // A bare command in a group may be another bot's.
        if !is_ours || !(origin.is_direct() || is_named || handler.has_command(&name)) {
            return;
        }
        if handler.is_staff_reply(&name) {
            let reply = InboundMessage {
                replied,
                files,
                part: part(raw),
                edited_at,
                ..InboundMessage::new(origin, rest.to_owned())
            };
            return handler.typed_staff_reply(&reply).await;
        }
        if edited_at.is_none() {
            handler.decline_files(&origin, &files);
            if let Some(Part::Text { .. }) = part(raw) {
                handler.expect_rest_of_command(&origin);
            }
            return handler.typed_command(origin, &name, Arguments::Line(rest.to_owned()), replied.as_ref()).await;
        }
        // An edit gives no command again, but staff should see corrected options.
        if rest.is_empty() || name == "link" {
            return;
        }
        is_command = true;
    }
    let is_empty = text.is_empty() && files.is_empty();
    if is_empty && is_service_message(raw) {
        return;
    }
    let (mut text, mentions_bot) = without_mention(text, me);
    if let Some(title) = title(raw).filter(|_| !is_empty) {
        text = format!("{title}\n{text}");
    }
    let (mentions_bot, unreadable) = (mentions_bot || is_command, is_empty.then_some(Unreadable::UnknownKind));
    let began_thread = own_topic(raw).is_some();
    handler
        .receive(InboundMessage {
            origin,
            text,
            mentions_bot,
            began_thread,
            replied,
            files,
            part: part(raw),
            edited_at,
            unreadable,
        })
        .await;
}

fn is_service_message(message: &Value) -> bool {
    let mut fields = message.as_object().into_iter().flat_map(|fields| fields.keys());
    fields.any(|field| SERVICE_FIELDS.iter().any(|start| field.starts_with(start)))
}

/// The topic that the sender opened just before this message.
fn own_topic(message: &Value) -> Option<&Value> {
    let opening = &message["reply_to_message"];
    let is_first = message["message_id"].as_i64()? - 1 == opening["message_id"].as_i64()?;
    opening.get("forum_topic_created").filter(|_| is_first && opening["from"]["id"] == message["from"]["id"])
}

fn title(message: &Value) -> Option<&str> {
    own_topic(message).filter(|topic| topic["is_name_implicit"] != true)?["name"].as_str()
}

fn part(message: &Value) -> Option<Part> {
    if let Some(album) = message["media_group_id"].as_str() {
        return Some(Part::Album(album.to_owned()));
    }
    let text = string(&message["text"]);
    let units = text.encode_utf16().count();
    (units >= SHORTEST_PART).then(|| Part::Text { is_full: [units, text.chars().count()].contains(&MESSAGE_UNITS) })
}

fn replied(message: &Value, me: &Me) -> Option<Replied> {
    let quote = message.get("quote").map(|quote| content::formatted(quote, "text", "entities"));
    if let Some(story) = message.get("reply_to_story") {
        return Some(Replied { excerpt: Some(content::describe_story(story)), ..Replied::default() });
    }
    if let Some(external) = message.get("external_reply") {
        // Of its text, Telegram gives only the quote.
        let mut body = content::read(external);
        body.line(quote.unwrap_or_default());
        return Some(Replied { body, author: account(&external["origin"]["sender_user"]), ..Replied::default() });
    }
    let replied = message.get("reply_to_message").filter(|replied| replied.get("forum_topic_created").is_none())?;
    let item = |items: &Value, id: &str, wanted: &str| {
        let wanted = message.get(wanted)?;
        list(items).iter().find(|item| item[id] == *wanted).map(|item| string(&item["text"]).to_owned())
    };
    let task = item(&replied["checklist"]["tasks"], "id", "reply_to_checklist_task_id");
    let option = item(&replied["poll"]["options"], "persistent_id", "reply_to_poll_option_id");
    Some(Replied {
        id: replied["message_id"].to_string(),
        body: content::read(replied),
        excerpt: quote.or(task).or(option),
        author: account(&replied["from"]).filter(|_| replied.get("sender_chat").is_none()),
        author_name: match replied.get("sender_chat") {
            Some(chat) => string(&chat["title"]).to_owned(),
            None => {
                [&replied["from"]["first_name"], &replied["from"]["last_name"]].map(string).join(" ").trim().to_owned()
            }
        },
        is_ours: replied["from"]["id"] == me.id.0,
        button: replied["reply_markup"]["inline_keyboard"][0][0]["callback_data"].as_str().map(str::to_owned),
    })
}

fn account(user: &Value) -> Option<Account> {
    Some(Account { platform: Platform::Telegram, id: user["id"].as_i64()?.to_string() })
}

async fn on_press(telegram: Arc<Telegram>, handler: &Arc<InboundHandler>, press: CallbackQuery) {
    let mut answer = telegram.bot.answer_callback_query(press.id.clone());
    if let (Some(message), Some(data)) = (&press.message, &press.data) {
        let chat = message.regular_message().map_or_else(|| address(message.chat().id, None), chat_of);
        let origin = Origin::new(
            speaker(chat, &press.from),
            format!("press {}", press.id),
            Utc::now(),
            chat_info(message.chat(), &press.from),
        );
        let mut reaction = match press.from.id.is_anonymous() || press.from.id.is_channel() {
            true => Reaction::Refused(handler.phrases(&origin).anonymous.clone()),
            false => handler.press(&origin, data).await,
        };
        if let Reaction::Form(form) = reaction {
            reaction = handler.guide_through(&origin, *form).await;
        }
        let (handler, data) = (handler.clone(), data.clone());
        let pressed = SentMessage { chat: origin.speaker.chat.clone(), id: message.id().to_string() };
        tokio::spawn(async move { handler.close_stray_card(&origin, pressed, &data).await });
        answer.url = telegram.invitation().filter(|_| matches!(reaction, Reaction::Moved));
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

pub fn chat_info(chat: &teloxide::types::Chat, user: &User) -> ChatInfo {
    let server = (!chat.is_private()).then(|| chat.id.to_string());
    ChatInfo {
        is_direct: chat.is_private(),
        name: chat.title().map(str::to_owned),
        server,
        language: user.language_code.clone(),
        ..ChatInfo::default()
    }
}

pub fn speaker(chat: Chat, user: &User) -> Speaker {
    Speaker { chat, user_id: user.id.to_string(), user_name: user.full_name() }
}

/// A command's name, whether it may be meant for this bot, and what follows it.
fn command<'a>(text: &'a str, me: &Me) -> Option<(String, bool, &'a str)> {
    let CommandLine { name, bot, rest } = CommandLine::parse(text)?;
    Some((name, bot.is_none_or(|bot| bot.eq_ignore_ascii_case(me.username())), rest))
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
