//! A group's members, and what only an admin may do to them.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{
    methods::Refusal,
    updates::{self, chat, envelope, push},
};
use crate::chat::world::{BOT, World};

const ADMIN_RIGHTS: [&str; 14] = [
    "can_be_edited",
    "can_manage_chat",
    "can_change_info",
    "can_delete_messages",
    "can_manage_video_chats",
    "can_invite_users",
    "can_restrict_members",
    "can_pin_messages",
    "can_manage_topics",
    "can_promote_members",
    "can_post_stories",
    "can_edit_stories",
    "can_delete_stories",
    "can_post_messages",
];
const PERMISSIONS: [&str; 14] = [
    "can_send_messages",
    "can_send_audios",
    "can_send_documents",
    "can_send_photos",
    "can_send_videos",
    "can_send_video_notes",
    "can_send_voice_notes",
    "can_send_other_messages",
    "can_add_web_page_previews",
    "can_change_info",
    "can_invite_users",
    "can_pin_messages",
    "can_manage_topics",
    "can_send_polls",
];

pub(super) fn member(world: &World, id: i64) -> Value {
    let standing = &world.people[&id].standing;
    let with = |mut member: Value, names: [&str; 14], is_on: bool| {
        names.into_iter().for_each(|name| member[name] = json!(is_on));
        member
    };
    let mut member = match standing.silenced_until {
        _ if standing.is_admin || (id == BOT && world.moderation.is_allowed) => {
            with(json!({"status": "administrator", "is_anonymous": false}), ADMIN_RIGHTS, true)
        }
        _ if standing.is_banned => json!({"status": "kicked", "until_date": 0}),
        Some(until) => {
            let restricted =
                json!({"status": "restricted", "until_date": until.timestamp(), "is_member": !standing.is_outside});
            with(restricted, PERMISSIONS, false)
        }
        None => json!({"status": if standing.is_outside { "left" } else { "member" }}),
    };
    member["user"] = updates::user(world, id);
    member
}

/// Carries out a method that is about a member, and gives what it was.
pub(super) fn moderate(world: &mut World, method: &str, group: i64, request: &Value) -> Result<&'static str, Refusal> {
    let user = request["user_id"].as_i64().filter(|id| world.people.contains_key(id));
    let (user, is_request) = (user.ok_or(Refusal::bad("user not found"))?, method.ends_with("joinrequest"));
    if !world.moderation.is_allowed {
        return Err(Refusal::bad(if is_request {
            "CHAT_ADMIN_REQUIRED"
        } else {
            "not enough rights to restrict/unrestrict chat member"
        }));
    }
    let standing = world.standing(user);
    if is_request && !std::mem::take(&mut standing.is_pending) {
        return Err(Refusal::bad("HIDE_REQUESTER_MISSING"));
    } else if standing.is_admin {
        return Err(Refusal::bad("user is an administrator of the chat"));
    }
    Ok(match method {
        "approvechatjoinrequest" => {
            user_joins(world, user, group);
            "approve_join"
        }
        "declinechatjoinrequest" => "decline_join",
        "restrictchatmember" => {
            let until = request["until_date"].as_i64().and_then(|at| DateTime::from_timestamp(at, 0));
            let is_limited = |at: &DateTime<Utc>| (30..=366 * 86_400).contains(&(*at - Utc::now()).num_seconds());
            standing.silenced_until =
                Some(until.filter(is_limited).ok_or(Refusal::mistake("this would last for ever"))?);
            standing.is_banned = false;
            "timeout"
        }
        "banchatmember" => {
            (standing.is_banned, standing.is_outside) = (true, true);
            "ban"
        }
        _ => {
            standing.is_outside |= request["only_if_banned"] != true;
            standing.is_banned = false;
            "unban"
        }
    })
}

/// An admin bot hears of it twice.
pub(crate) fn user_joins(world: &mut World, user: i64, group: i64) {
    let before = member(world, user);
    world.standing(user).is_outside = false;
    let mut message = envelope(world, user, group);
    if world.moderation.is_allowed {
        let change = json!({
            "chat": message["chat"], "from": message["from"], "date": message["date"],
            "old_chat_member": before, "new_chat_member": member(world, user),
        });
        push(world, "chat_member", change);
    }
    message["new_chat_members"] = json!([message["from"]]);
    push(world, "message", message);
}

pub(crate) fn user_asks_to_join(world: &mut World, user: i64, group: i64) {
    world.standing(user).is_pending = true;
    let (from, date) = (updates::user(world, user), (Utc::now() - world.backdated).timestamp());
    if world.moderation.is_allowed {
        push(
            world,
            "chat_join_request",
            json!({"chat": chat(world, group), "from": from, "user_chat_id": user, "date": date}),
        );
    }
}
