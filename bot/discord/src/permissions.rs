//! What somebody may do in a channel, worked out from the server's roles and the channel's overwrites.

use baton_chat::platform::Failure;
use baton_core::chat::Chat;
use serenity::all::{Channel, GuildChannel, LightMethod, Member, PartialGuild, Permissions, Route, UserId};

use crate::{Discord, api, channel_of};

/// An unknown member, and an unknown user.
const NOT_IN_THE_SERVER: [u32; 2] = [10007, 10013];

/// The channel's server, and what the user holds there. `None` if the chat belongs to no server.
pub async fn held_in(
    discord: &Discord,
    chat: &Chat,
    user_id: UserId,
) -> Result<Option<(PartialGuild, Permissions)>, api::Error> {
    let Channel::Guild(mut channel) = discord.api.get(Route::Channel { channel_id: channel_of(chat)? }).await? else {
        return Ok(None);
    };
    // A thread has its channel's permissions.
    if let Some(channel_id) = channel.thread_metadata.and(channel.parent_id) {
        channel = discord.api.get::<GuildChannel>(Route::Channel { channel_id }).await?;
    }
    let guild_id = channel.guild_id;
    let member: Member =
        discord.api.call(LightMethod::Get, Route::GuildMember { guild_id, user_id }, None, None).await?;
    let guild: PartialGuild = discord.api.get(Route::Guild { guild_id }).await?;
    let held = guild.user_permissions_in(&channel, &member);
    Ok(Some((guild, held)))
}

/// Whoever can see a private thread's channel may be added to the thread, and so counts as a reader.
pub async fn can_read(discord: &Discord, chat: &Chat, user: UserId) -> Result<bool, Failure> {
    match held_in(discord, chat, user).await {
        Ok(Some((_, held))) => Ok(held.view_channel()),
        Ok(None) => Ok(discord.direct_channel(user).await.is_ok_and(|direct| channel_of(chat) == Ok(direct))),
        Err(error) if NOT_IN_THE_SERVER.contains(&error.code) => Ok(false),
        Err(error) => Err(error.failure),
    }
}
