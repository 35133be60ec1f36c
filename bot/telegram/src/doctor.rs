//! Checks the token, the webhook, privacy mode and each chat.

use baton_chat::{
    doctor::{Finding, Needs, Verdict},
    platform::Failure,
};
use baton_core::chat::{ActionKind, Chat};
use teloxide::{
    prelude::*,
    types::{ChatMemberKind, Me},
};

use crate::{
    BAD_TOKEN, Telegram,
    actions::{advice, right_for},
    chat_id,
    errors::failure,
    poll::WEBHOOK_SET,
};

const PRIVACY: &str =
    "send /setprivacy to @BotFather, choose Disable, and add the bot to the group again; or make it an admin there";

pub async fn run(telegram: &Telegram, needs: &Needs) -> Vec<Finding> {
    let me = match telegram.bot.get_me().await.map_err(failure) {
        Ok(me) => me,
        Err(Failure::BadToken) => return vec![Finding::new(Verdict::Fault, "telegram", BAD_TOKEN)],
        Err(why) => {
            return vec![Finding::new(
                Verdict::Fault,
                "telegram",
                format!("{why}; check the network and telegram.api_url"),
            )];
        }
    };
    let mut findings =
        vec![Finding::new(Verdict::Fine, "telegram", format!("signed in as {}, {}", me.mention(), me.tme_url()))];
    if telegram.bot.get_webhook_info().await.is_ok_and(|webhook| webhook.url.is_some()) {
        findings.push(Finding::new(Verdict::Fault, "telegram", WEBHOOK_SET));
    }
    if !me.can_read_all_group_messages {
        let words = format!("in groups the bot hears only commands and replies to it; for mentions too, {PRIVACY}");
        findings.push(Finding::new(Verdict::Note, "telegram", words));
    }
    let anywhere = needs
        .actions
        .iter()
        .filter(|(_, chats)| chats.is_empty())
        .filter_map(|(it, _)| right_for(it.action, &ChatMemberKind::Left));
    for (right, _) in anywhere.collect::<std::collections::BTreeSet<_>>() {
        findings.push(Finding::new(
            Verdict::Note,
            "telegram",
            format!("wherever a pipeline acts, the bot must be an admin with the right \"{right}\""),
        ));
    }
    for chat in needs.chats() {
        let (verdict, words) = check_chat(telegram, &me, chat, needs).await.unwrap_or_else(|why| match why {
            Failure::Moved(new) => (Verdict::Note, format!("this group is now the supergroup {new}; Baton follows it")),
            why => (Verdict::Fault, format!("{why}; add the bot to the chat, and send /whoami there for its id")),
        });
        findings.push(Finding::new(verdict, chat, words));
    }
    findings
}

async fn check_chat(telegram: &Telegram, me: &Me, chat: &Chat, needs: &Needs) -> Result<(Verdict, String), Failure> {
    let id = chat_id(chat)?;
    let member = telegram.bot.get_chat_member(id, me.id).await.map_err(failure)?;
    let is_muted = matches!(&member.kind, ChatMemberKind::Restricted(rights) if !rights.can_send_messages);
    let is_listed = needs.listed.contains(chat);
    let actions = needs.actions.iter().filter(|(_, chats)| chats.contains(chat)).map(|(it, _)| it.action);
    let actions = actions.chain(needs.join_requests.contains(chat).then_some(ActionKind::ApproveJoin));
    let lacking = actions.filter_map(|action| right_for(action, &member.kind)).find(|(_, has_it)| !has_it);
    Ok(if !member.is_present() && !id.is_user() {
        (Verdict::Fault, "the bot is not in this chat; add it".into())
    } else if is_muted {
        (Verdict::Fault, "the bot may not write here; lift its restriction".into())
    } else if is_listed && !id.is_user() && !me.can_read_all_group_messages && !member.is_privileged() {
        (Verdict::Fault, format!("a pipeline listens to every message here, which privacy mode prevents; {PRIVACY}"))
    } else if let Some((right, _)) = lacking {
        (Verdict::Fault, advice(right))
    } else if needs.joins.contains(chat) && !member.is_privileged() {
        (Verdict::Note, "in a large group, only an admin hears of every join; make the bot one".into())
    } else {
        (Verdict::Fine, "the bot can write here".into())
    })
}
