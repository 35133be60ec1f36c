//! Roles, timeouts, kicks, bans and deletions, and what to mend when Discord refuses one.

use baton_chat::platform::{Failure, Threads};
use baton_core::chat::{Action, ActionKind};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::json;
use serenity::all::{GuildId, LightMethod, Member, PartialGuild, Permissions, RoleId, Route, User};

use crate::{Discord, api, channel_of, parse_id};

const UNKNOWN_MEMBER: u32 = 10007;
const UNKNOWN_MESSAGE: u32 = 10008;
const UNKNOWN_ROLE: u32 = 10011;
const UNKNOWN_USER: u32 = 10013;
const UNKNOWN_BAN: u32 = 10026;
const MISSING_PERMISSIONS: u32 = 50013;
/// Discord refuses a timeout that by its own clock ends more than 28 days away.
const LONGEST_TIMEOUT: TimeDelta = TimeDelta::minutes(28 * 24 * 60 - 1);

pub fn permission_for(action: ActionKind) -> Permissions {
    match action {
        ActionKind::AddRole | ActionKind::RemoveRole => Permissions::MANAGE_ROLES,
        ActionKind::Timeout => Permissions::MODERATE_MEMBERS,
        ActionKind::Kick => Permissions::KICK_MEMBERS,
        ActionKind::Ban | ActionKind::Unban => Permissions::BAN_MEMBERS,
        ActionKind::DeleteMessage => Permissions::MANAGE_MESSAGES,
        ActionKind::CloseThread => Permissions::MANAGE_THREADS,
        ActionKind::ApproveJoin | ActionKind::DeclineJoin => Permissions::empty(),
    }
}

/// What to mend, unless `bot` ranks above all of `roles`.
pub fn rank_fault(guild: &PartialGuild, bot: &Member, roles: &[RoleId]) -> Option<String> {
    let highest =
        |ids: &[RoleId]| ids.iter().filter_map(|id| guild.roles.get(id)).max_by_key(|role| role.position).cloned();
    let role = highest(roles).filter(|role| highest(&bot.roles).is_none_or(|own| own.position <= role.position))?;
    Some(format!("Move the bot's role above {}, under Roles in the server's settings", role.name))
}

fn refused(why: impl Into<String>) -> Failure {
    Failure::Refused(why.into())
}

pub async fn act(discord: &Discord, action: &Action) -> Result<(), Failure> {
    let (kind, channel_id) = (action.action, channel_of(&action.chat)?);
    let place = discord.place(channel_id).await?;
    let guild_id = place
        .guild
        .ok_or_else(|| refused("A direct chat belongs to no server, so give the action a `chat` that does"))?;
    let user = || parse_id(&action.user);
    let (method, route, body) = match kind {
        ActionKind::AddRole | ActionKind::RemoveRole => {
            let method = if kind == ActionKind::AddRole { LightMethod::Put } else { LightMethod::Delete };
            (method, Route::GuildMemberRole { guild_id, user_id: user()?, role_id: parse_id(&action.role)? }, None)
        }
        ActionKind::Timeout => {
            let (route, until) = (
                Route::GuildMember { guild_id, user_id: user()? },
                Utc::now() + TimeDelta::seconds(action.seconds as i64).min(LONGEST_TIMEOUT),
            );
            if discord.api.get(route).await.is_ok_and(|it: Silenced| it.communication_disabled_until > Some(until)) {
                return Ok(());
            }
            (LightMethod::Patch, route, Some(json!({ "communication_disabled_until": until })))
        }
        ActionKind::Kick => (LightMethod::Delete, Route::GuildMember { guild_id, user_id: user()? }, None),
        ActionKind::Ban => (LightMethod::Put, Route::GuildBan { guild_id, user_id: user()? }, Some(json!({}))),
        ActionKind::Unban => (LightMethod::Delete, Route::GuildBan { guild_id, user_id: user()? }, None),
        ActionKind::DeleteMessage => {
            (LightMethod::Delete, Route::ChannelMessage { channel_id, message_id: parse_id(&action.message)? }, None)
        }
        ActionKind::CloseThread if place.parent.is_none() => return Err(refused("This chat is no thread")),
        ActionKind::CloseThread => return discord.set_locked(&action.chat, true).await,
        ActionKind::ApproveJoin | ActionKind::DeclineJoin => {
            return Err(refused("Discord has no requests to join; give a role instead"));
        }
    };
    let request = || discord.api.moderate(method, route, body.as_ref(), &action.reason);
    let Err(error) = discord.unarchiving(channel_id, request).await else { return Ok(()) };
    match (error.code, kind) {
        (UNKNOWN_MEMBER, ActionKind::Kick | ActionKind::RemoveRole) | (UNKNOWN_BAN | UNKNOWN_MESSAGE, _) => Ok(()),
        (UNKNOWN_MEMBER | UNKNOWN_USER, _) => {
            Err(refused(format!("{} is not a member of the server", action.member())))
        }
        (UNKNOWN_ROLE, _) => {
            Err(refused(format!("The server has no role {}; /whoami lists your roles' ids", action.role)))
        }
        (MISSING_PERMISSIONS, _) => Err(refused(why_refused(discord, guild_id, action).await?)),
        _ => Err(error.failure),
    }
}

#[derive(Deserialize)]
struct Silenced {
    communication_disabled_until: Option<DateTime<Utc>>,
}

/// Discord gives the same answer for a missing permission and for the order of roles.
async fn why_refused(discord: &Discord, guild_id: GuildId, action: &Action) -> Result<String, api::Error> {
    let (api, needed) = (&discord.api, permission_for(action.action));
    let (guild, me): (PartialGuild, User) =
        tokio::try_join!(api.get(Route::Guild { guild_id }), api.get(Route::UserMe))?;
    let bot: Member = api.get(Route::GuildMember { guild_id, user_id: me.id }).await?;
    let missing = format!("Give the bot the permission {}", needed.get_permission_names().join(", "));
    if !action.action.is_on_a_member() || !guild.member_permissions(&bot).contains(needed) {
        return Ok(missing);
    } else if let Ok(role) = action.role.parse() {
        return Ok(rank_fault(&guild, &bot, &[role])
            .unwrap_or("This role belongs to an app, so no bot can give or take it".into()));
    }
    let member: Member = api.get(Route::GuildMember { guild_id, user_id: parse_id(&action.user)? }).await?;
    Ok(match rank_fault(&guild, &bot, &member.roles) {
        _ if guild.owner_id == member.user.id => "Discord lets nobody do this to the server's owner".into(),
        _ if action.action == ActionKind::Timeout && guild.member_permissions(&member).administrator() => {
            "Discord lets nobody time out an administrator".into()
        }
        fault => fault.unwrap_or(missing),
    })
}
