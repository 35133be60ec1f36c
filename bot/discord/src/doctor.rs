//! Checks the token, the gateway, the intent, each channel's permissions and each role, and makes the invite link.

use std::collections::BTreeSet;

use baton_chat::{
    doctor::{Finding, Needs, Verdict},
    platform::Failure,
};
use baton_core::chat::Chat;
use serenity::all::{BotGateway, PartialCurrentApplicationInfo, Permissions, RoleId, Route, User};

use super::{
    actions::{permission_for, rank_fault},
    listen::{NO_SERVER_MEMBERS, has_server_members},
};
use crate::{
    Discord,
    gateway::{BAD_TOKEN, NO_MESSAGE_CONTENT},
    listen::has_message_content,
    permissions, probe,
};

/// To see channels, write in them and their threads, draw cards, and reply and catch up.
const PERMISSIONS: Permissions = Permissions::VIEW_CHANNEL
    .union(Permissions::SEND_MESSAGES)
    .union(Permissions::SEND_MESSAGES_IN_THREADS)
    .union(Permissions::EMBED_LINKS)
    .union(Permissions::READ_MESSAGE_HISTORY);

const FOR_TICKETS: Permissions =
    Permissions::CREATE_PRIVATE_THREADS.union(Permissions::MANAGE_THREADS).union(Permissions::ATTACH_FILES);
/// For the relay's thread on a card, and for files both ways.
const FOR_LIVE_CHATS: Permissions = Permissions::CREATE_PUBLIC_THREADS.union(Permissions::ATTACH_FILES);

/// What the pipelines need in `chat`, or with `None` anywhere.
fn needed(needs: &Needs, chat: Option<&Chat>) -> Permissions {
    let threads = needs.threads.iter().filter(|(_, chats)| chat.is_none_or(|chat| chats.contains(chat)));
    let threads =
        threads.map(|(is_ticket, _)| if *is_ticket { FOR_TICKETS } else { Permissions::CREATE_PUBLIC_THREADS });
    let has_cards = needs.has_live_chats && chat.is_none_or(|chat| needs.channels.contains(chat));
    let actions =
        needs.actions.iter().filter(|(_, chats)| chat.is_none_or(|chat| chats.contains(chat) || chats.is_empty()));
    let files = needs.sends_files.then_some(Permissions::ATTACH_FILES);
    threads
        .chain(actions.map(|(it, _)| permission_for(it.action)))
        .chain(files)
        .chain(has_cards.then_some(FOR_LIVE_CHATS))
        .fold(PERMISSIONS, Permissions::union)
}

pub async fn run(discord: &Discord, needs: &Needs) -> Vec<Finding> {
    let identity = async {
        let me: User = discord.api.get(Route::UserMe).await?;
        Ok((me, discord.api.get::<PartialCurrentApplicationInfo>(Route::Oauth2ApplicationCurrent).await?))
    };
    let (me, application) = match identity.await {
        Ok(identity) => identity,
        Err(Failure::BadToken) => return vec![Finding::new(Verdict::Fault, "discord", BAD_TOKEN)],
        Err(why) => {
            return vec![Finding::new(
                Verdict::Fault,
                "discord",
                format!("{why}; check the network and discord.api_url"),
            )];
        }
    };
    let (id, permissions) = (application.id, needed(needs, None).bits());
    let invite = format!(
        "https://discord.com/oauth2/authorize?client_id={id}&scope=bot+applications.commands&permissions={permissions}"
    );
    let mut findings = vec![
        Finding::new(Verdict::Fine, "discord", format!("signed in as {}", me.display_name())),
        Finding::new(Verdict::Note, "discord", format!("to add the bot to a server, open {invite}")),
    ];
    findings.push(match reach_gateway(discord).await {
        Ok(()) => Finding::new(Verdict::Fine, "discord", "the gateway answers"),
        Err(why) => Finding::new(Verdict::Fault, "discord", why),
    });
    if !has_message_content(&application) {
        findings.push(match needs.listed.is_empty() && needs.threads.is_empty() {
            true => Finding::new(
                Verdict::Note,
                "discord",
                "without Message Content Intent, the bot reads direct messages, mentions and replies that ping it",
            ),
            false => Finding::new(Verdict::Fault, "discord", NO_MESSAGE_CONTENT),
        });
    }
    if !needs.joins.is_empty() && !has_server_members(&application) {
        findings.push(Finding::new(Verdict::Fault, "discord", NO_SERVER_MEMBERS));
    } else if needs.threads.iter().any(|(is_ticket, _)| *is_ticket) && !has_server_members(&application) {
        let words = "without Server Members Intent, a ticket does not close when its owner leaves the server";
        findings.push(Finding::new(Verdict::Note, "discord", words));
    }
    let mut guilds = Vec::new();
    for chat in needs.chats() {
        findings.push(match permissions::held_in(discord, chat, me.id).await {
            Ok(found) => {
                let held = found.as_ref().map_or(Permissions::all(), |(_, held)| *held);
                guilds.extend(found.map(|(guild, _)| (chat, guild)));
                match (needed(needs, Some(chat)) - held).get_permission_names().join(", ") {
                    missing if missing.is_empty() => {
                        Finding::new(Verdict::Fine, chat, "the bot has the permissions that it needs")
                    }
                    missing => Finding::new(
                        Verdict::Fault,
                        chat,
                        format!("allow the bot these, on its role or in the channel's settings: {missing}"),
                    ),
                }
            }
            Err(crate::api::Error { code: 1.., failure: Failure::Refused(_) }) => Finding::new(
                Verdict::Fault,
                chat,
                "the bot cannot see this channel; invite it, allow it View Channel, and use /whoami there for the id",
            ),
            Err(error) => Finding::new(Verdict::Fault, chat, error.failure),
        });
    }
    for id in needs.actions.iter().filter_map(|(it, _)| it.role.as_ref()?.parse().ok()).collect::<BTreeSet<RoleId>>() {
        let Some((guild, role)) = guilds.iter().find_map(|(_, guild)| Some((guild, guild.roles.get(&id)?))) else {
            let words = "an action names this role, and no server of the listed channels has it";
            findings.push(Finding::new(Verdict::Fault, format!("discord_role:{id}"), words));
            continue;
        };
        let bot = discord.api.get(Route::GuildMember { guild_id: guild.id, user_id: me.id }).await;
        let (verdict, words) = match bot.map(|bot| rank_fault(guild, &bot, &[id])) {
            Ok(None) => (Verdict::Fine, format!("the bot ranks above @{}", role.name)),
            Ok(Some(fault)) => (Verdict::Fault, fault),
            Err(why) => (Verdict::Fault, why.to_string()),
        };
        findings.push(Finding::new(verdict, format!("discord_role:{id}"), words));
    }
    for (id, channels) in &needs.roles {
        let mut roles =
            guilds.iter().filter(|(chat, _)| channels.contains(chat)).flat_map(|(_, guild)| guild.roles.values());
        let (verdict, words) = match roles.find(|role| role.id.to_string() == *id) {
            Some(role) if role.mentionable => (Verdict::Fine, format!("this is @{}", role.name)),
            Some(role) => {
                (Verdict::Note, format!("cards cannot ping @{} until the role allows anyone to mention it", role.name))
            }
            None => (
                Verdict::Fault,
                "no server of this role's Discord channels has it; /whoami there lists your roles".into(),
            ),
        };
        findings.push(Finding::new(verdict, format!("discord_role:{id}"), words));
    }
    findings
}

async fn reach_gateway(discord: &Discord) -> Result<(), String> {
    let found = discord.api.get::<BotGateway>(Route::GatewayBot).await;
    let address = found.map_err(|why| format!("cannot ask where the gateway is: {why}"))?.url;
    discord.api.check_host(&address)?;
    probe::gateway(&address).await
}
