//! Which Discord roles somebody holds at this moment.

use std::collections::HashSet;

use async_trait::async_trait;
use baton_chat::{platform::Failure, retry::retry_request};
use baton_core::{
    chat::{Account, Platform},
    people::{Member, Roles},
};
use baton_engine::{HeldRoles, PlatformRoles};
use serde::Deserialize;
use serenity::all::{RoleId, Route};
use tracing::warn;

use crate::{Discord, channel_of, parse_id};

#[async_trait]
impl PlatformRoles for Discord {
    async fn held(&self, account: &Account, roles: &Roles) -> HeldRoles {
        fetch(self, account, roles).await
    }
}

/// A role's id does not tell its server, so the servers are those of the channels that go with it.
async fn fetch(discord: &Discord, account: &Account, roles: &Roles) -> HeldRoles {
    #[derive(Deserialize)]
    struct Membership {
        roles: Vec<RoleId>,
    }

    let by_discord = roles
        .values()
        .filter(|role| role.members.iter().any(|member| matches!(member, Member::PlatformRole(Platform::Discord, _))));
    let chats: Vec<_> =
        by_discord.flat_map(|role| &role.channels).filter(|chat| chat.platform == Platform::Discord).collect();
    let (mut asked, mut held, mut is_complete) = (HashSet::new(), Vec::new(), true);
    for chat in chats {
        let fetched = async {
            let (channel, user_id) = (channel_of(chat)?, parse_id(&account.id)?);
            let guild = retry_request(2, || discord.place(channel)).await?.guild;
            let Some(guild_id) = guild.filter(|guild| asked.insert(*guild)) else { return Ok(Vec::new()) };
            let member: Membership =
                retry_request(2, || discord.api.get(Route::GuildMember { guild_id, user_id })).await?;
            Ok(member.roles.iter().map(RoleId::to_string).collect())
        };
        match fetched.await {
            Ok(roles) => held.extend(roles),
            // They are not a member.
            Err(Failure::Refused(_)) => {}
            Err(failure) => {
                warn!("cannot ask Discord for somebody's roles, so none of those count: {failure}");
                is_complete = false;
            }
        }
    }
    HeldRoles { ids: held, is_complete }
}
