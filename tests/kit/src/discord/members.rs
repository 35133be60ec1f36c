//! The server's roles and members, and the rules on who may do what to whom.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{
    BOT_ROLE, GUILD, events,
    gateway::{GUILD_MEMBERS, in_server},
    rest::Outcome,
    rules::{Refusal, require},
};
use crate::chat::{
    FakeChat,
    world::{BOT, World},
};

const ADMIN_ROLE: i64 = 7_000_000_004;
const BOT_POSITION: i64 = 5;
const ADMINISTRATOR: u64 = 1 << 3;
/// Kick, ban, manage messages, manage roles, and time out.
const MODERATE: u64 = 1 << 1 | 1 << 2 | 1 << 13 | 1 << 28 | 1 << 40;
/// View, send, embed, attach and read history, and create, manage and write in threads.
const EVERYDAY: u64 = 1 << 10 | 1 << 11 | 1 << 14 | 1 << 15 | 1 << 16 | 1 << 34 | 1 << 35 | 1 << 36 | 1 << 38;

pub(super) fn roles_of(world: &World, id: i64) -> Vec<i64> {
    let standing = &world.people[&id].standing;
    let special = [(id == BOT).then_some(BOT_ROLE), standing.is_admin.then_some(ADMIN_ROLE)];
    standing.roles.iter().copied().chain(special.into_iter().flatten()).collect()
}

pub(super) fn roles(world: &World) -> Value {
    let role = |id: i64, name: &str, position: i64, permissions: u64| {
        json!({
            "id": id.to_string(), "name": name, "permissions": permissions.to_string(), "position": position, "color": 0,
            "colors": {"primary_color": 0}, "hoist": false, "managed": id == BOT_ROLE, "mentionable": true,
        })
    };
    let mut own =
        role(BOT_ROLE, &world.people[&BOT].name, BOT_POSITION, MODERATE * u64::from(world.moderation.is_allowed));
    own["tags"] = json!({"bot_id": BOT.to_string()});
    let named = &world.discord.roles;
    let held = world.people.values().flat_map(|it| &it.standing.roles).filter(|id| !named.contains_key(id));
    held.map(|id| role(*id, "role", 1, 0))
        .chain(named.iter().map(|(id, (name, position))| role(*id, name, *position, 0)))
        .chain([own, role(ADMIN_ROLE, "Admins", 2, ADMINISTRATOR), role(GUILD, "@everyone", 0, EVERYDAY)])
        .collect()
}

pub(super) fn member_named(world: &World, id: &str) -> Result<i64, Refusal> {
    let id = id.parse().ok().filter(|id| world.people.get(id).is_some_and(|it| !it.standing.is_outside));
    id.ok_or(Refusal::new(404, 10007, "Unknown Member"))
}

pub(super) fn list(world: &World, after: i64, limit: i64) -> Outcome {
    require((1..=1000).contains(&limit), "limit")?;
    if !world.reads_everything {
        return Err(Refusal::new(403, 50001, "Missing Access"));
    }
    let members = world.people.iter().filter(|(id, it)| **id > after && !it.standing.is_outside);
    let ids: std::collections::BTreeSet<_> = members.map(|(id, _)| *id).collect();
    Ok(ids.into_iter().take(limit as usize).map(|id| events::member(world, id)).collect())
}

/// A missing permission and the order of roles get the same answer.
pub(super) fn check_power(world: &World, over: &[i64]) -> Result<(), Refusal> {
    let is_above = |id| world.discord.roles.get(id).is_some_and(|(_, position)| *position >= BOT_POSITION);
    let is_allowed = world.moderation.is_allowed && !over.iter().any(is_above);
    is_allowed.then_some(()).ok_or(Refusal::new(403, 50013, "Missing Permissions"))
}

/// Carries out a request under `/guilds/ID/`, and gives what it was.
pub(super) fn moderate(world: &mut World, method: &str, path: &[&str], body: &Value) -> Result<&'static str, Refusal> {
    if let ["bans", user] = path {
        let user = user.parse().ok().filter(|id| world.people.contains_key(id));
        return ban(world, user.ok_or(Refusal::new(404, 10013, "Unknown User"))?, method == "PUT");
    }
    let user = member_named(world, path[1])?;
    match (method, &path[2..]) {
        ("PUT" | "DELETE", ["roles", role]) => {
            let role = role.parse().ok().filter(|id| world.discord.roles.contains_key(id));
            let role = role.ok_or(Refusal::new(404, 10011, "Unknown Role"))?;
            check_power(world, &[role])?;
            let roles = &mut world.standing(user).roles;
            roles.retain(|held| *held != role);
            roles.extend((method == "PUT").then_some(role));
            announce(world, "GUILD_MEMBER_UPDATE", user);
            Ok(if method == "PUT" { "add_role" } else { "remove_role" })
        }
        ("PATCH", []) => {
            let until: Option<DateTime<Utc>> =
                serde_json::from_value(body["communication_disabled_until"].clone()).ok();
            require(until.is_some_and(|at| at <= Utc::now() + TimeDelta::days(28)), "communication_disabled_until")?;
            check_power(world, &roles_of(world, user))?;
            if world.standing(user).is_admin {
                return Err(Refusal::new(403, 50013, "Missing Permissions"));
            }
            world.standing(user).silenced_until = until;
            announce(world, "GUILD_MEMBER_UPDATE", user);
            Ok("timeout")
        }
        ("DELETE", []) => {
            check_power(world, &roles_of(world, user))?;
            world.standing(user).is_outside = true;
            Ok("kick")
        }
        _ => Err(Refusal::mistake(404, 0, "404: Not Found")),
    }
}

fn ban(world: &mut World, user: i64, is_banned: bool) -> Result<&'static str, Refusal> {
    check_power(world, &roles_of(world, user))?;
    let standing = world.standing(user);
    if !is_banned && !standing.is_banned {
        return Err(Refusal::new(404, 10026, "Unknown Ban"));
    }
    (standing.is_banned, standing.is_outside) = (is_banned, true);
    Ok(if is_banned { "ban" } else { "unban" })
}

pub(crate) fn user_joins(world: &mut World, user: i64, is_pending: bool) {
    let standing = world.standing(user);
    let is_new = std::mem::take(&mut standing.is_outside);
    standing.is_pending = is_pending;
    if is_new {
        standing.joined_at = Some(Utc::now());
    }
    announce(world, if is_new { "GUILD_MEMBER_ADD" } else { "GUILD_MEMBER_UPDATE" }, user);
}

fn announce(world: &mut World, event: &str, user: i64) {
    let mut member = events::member(world, user);
    member["guild_id"] = json!(GUILD.to_string());
    for session in in_server(world).filter(|session| session.intents & GUILD_MEMBERS != 0) {
        session.dispatch(event, &member);
    }
}

impl FakeChat {
    /// A role that nobody holds yet, and its id.
    pub fn server_role(&self, name: &str, is_above_bot: bool) -> i64 {
        let mut world = self.shared.lock();
        let id = world.next_id();
        world.discord.roles.insert(id, (name.to_owned(), if is_above_bot { BOT_POSITION + 1 } else { 1 }));
        id
    }
}
