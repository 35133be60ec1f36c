//! Somebody joins a group, leaves it, or asks to join it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use baton_chat::{inbound::InboundHandler, pruning::make_room};
use baton_core::chat::{Account, Platform};
use baton_engine::inbound::Origin;
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use serde::Serialize;
use teloxide::{
    requests::{JsonRequest, Payload},
    types::{Chat, ChatId, ChatJoinRequest, ChatMemberUpdated, True, User, UserId},
};

use crate::{
    Telegram,
    updates::{chat_info, speaker},
};

/// An admin bot hears of a join twice, and the two times may differ by this much.
const SAME_JOIN: TimeDelta = TimeDelta::seconds(2);
const REMEMBERED: Duration = Duration::from_secs(600);

pub type RecentJoins = Mutex<HashMap<(ChatId, UserId), (Instant, DateTime<Utc>)>>;

/// teloxide is older than this method.
#[derive(Serialize)]
struct AnswerQuery {
    chat_join_request_query_id: String,
    result: &'static str,
}

impl Payload for AnswerQuery {
    type Output = True;
    const NAME: &'static str = "answerChatJoinRequestQuery";
}

pub async fn on_join(telegram: &Telegram, handler: &InboundHandler, group: &Chat, user: &User, date: DateTime<Utc>) {
    let date = {
        let (mut recent, key) = (telegram.joins.lock(), (group.id, user.id));
        let first = recent
            .get(&key)
            .map(|(_, at)| *at)
            .filter(|at| date.signed_duration_since(at).abs() <= SAME_JOIN)
            .unwrap_or(date);
        make_room(&mut recent, &key, |(heard, _)| heard.elapsed() < REMEMBERED);
        recent.insert(key, (Instant::now(), first));
        first
    };
    start(handler, "member_joined", group, user, date).await;
}

pub async fn on_change(telegram: &Telegram, handler: &InboundHandler, change: &ChatMemberUpdated) {
    let user = &change.new_chat_member.user;
    match (change.old_chat_member.is_present(), change.new_chat_member.is_present()) {
        (false, true) => on_join(telegram, handler, &change.chat, user, change.date).await,
        (true, false) => {
            let account = Account { platform: Platform::Telegram, id: user.id.to_string() };
            handler.member_left(&account, &change.chat.id.to_string()).await;
        }
        _ => {}
    }
}

pub async fn on_request(telegram: &Telegram, handler: &InboundHandler, request: &ChatJoinRequest, query: Option<&str>) {
    // It must be answered within ten seconds. This leaves the request open, for the pipeline or an admin.
    if let Some(id) = query {
        let _ = JsonRequest::new(
            telegram.bot.clone(),
            AnswerQuery { chat_join_request_query_id: id.into(), result: "queue" },
        )
        .await;
    }
    start(handler, "join_request", &request.chat, &request.from, request.date).await;
}

async fn start(handler: &InboundHandler, kind: &str, group: &Chat, user: &User, date: DateTime<Utc>) {
    for (trigger, chat) in
        handler.join_triggers(kind).into_iter().filter(|(_, it)| it.id == group.id.to_string() && !user.is_bot)
    {
        handler.joined(&trigger, Origin::new(speaker(chat, user), String::new(), date, chat_info(group, user))).await;
    }
}
