//! Restricting, banning and admitting members, and what to mend when Telegram refuses.

use baton_chat::platform::Failure;
use baton_core::chat::{Action, ActionKind};
use chrono::Utc;
use teloxide::{
    RequestError,
    prelude::*,
    types::{ChatMemberKind, ChatPermissions, MessageId, UntilDate},
};

use crate::{
    OVERALL, Telegram, chat_id,
    errors::{failure, says_no_such_member},
    topic,
};

/// A kick is a ban that is lifted at once. If Baton stops in between, this lifts it.
const KICK: std::time::Duration = std::time::Duration::from_secs(120);

/// The right of an admin that it needs, as the app names it, and whether `bot` has that.
pub fn right_for(action: ActionKind, bot: &ChatMemberKind) -> Option<(&'static str, bool)> {
    let admin = if let ChatMemberKind::Administrator(admin) = bot { Some(admin) } else { None };
    Some(match action {
        ActionKind::AddRole | ActionKind::RemoveRole => return None,
        ActionKind::Timeout | ActionKind::Kick | ActionKind::Ban | ActionKind::Unban => {
            ("Ban users", bot.can_restrict_members())
        }
        ActionKind::ApproveJoin | ActionKind::DeclineJoin => {
            ("Invite users via link", admin.is_some_and(|it| it.can_invite_users))
        }
        ActionKind::DeleteMessage => ("Delete messages", bot.can_delete_messages()),
        ActionKind::CloseThread => ("Manage topics", admin.is_some_and(|it| it.can_manage_topics)),
    })
}

pub fn advice(right: &str) -> String {
    format!("Make the bot an admin of the group, with the right \"{right}\"")
}

fn refused<T>(why: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Refused(why.into()))
}

impl Telegram {
    pub(super) async fn carry_out(&self, action: &Action) -> Result<(), Failure> {
        let says = |why: &str, words: &[&str]| words.iter().any(|word| why.contains(word));
        match self.try_action(action).await {
            Err(Failure::Gone) => Ok(()),
            Err(Failure::Refused(why)) if says(&why, &["TOPIC_NOT_MODIFIED", "USER_ALREADY_PARTICIPANT"]) => Ok(()),
            Err(Failure::Refused(why)) if why.contains("HIDE_REQUESTER_MISSING") => {
                match (self.status_of(action).await?.is_present(), action.action == ActionKind::ApproveJoin) {
                    (true, false) => refused("They have been let in meanwhile"),
                    (false, true) => refused("Their request to join is no longer open"),
                    _ => Ok(()),
                }
            }
            Err(Failure::Refused(why)) if says(&why, &["enough rights", "CHAT_ADMIN_REQUIRED", "can't be deleted"]) => {
                let advice =
                    right_for(action.action, &ChatMemberKind::Left).map(|(right, _)| advice(right)).unwrap_or(why);
                let age = if action.action == ActionKind::DeleteMessage {
                    ". No bot can delete a message after 48 hours"
                } else {
                    ""
                };
                refused(advice + age)
            }
            outcome => outcome,
        }
    }

    async fn try_action(&self, action: &Action) -> Result<(), Failure> {
        let (bot, chat, user) = (&self.bot, chat_id(&action.chat)?, UserId(action.user.parse().unwrap_or_default()));
        if chat.is_user() && action.action.is_on_a_member() {
            return refused("A direct chat has no members, so give the action the group as its `chat`");
        }
        let until = Utc::now() + action.duration();
        let status = if action.action.punishes() { self.status_of(action).await? } else { ChatMemberKind::Left };
        match (action.action, &status) {
            _ if status.is_privileged() => refused("Telegram lets no bot do this to an admin of the group"),
            (ActionKind::AddRole | ActionKind::RemoveRole, _) => refused("Telegram has no roles"),
            // Either would lift the ban.
            (ActionKind::Timeout | ActionKind::Kick, ChatMemberKind::Banned(_)) => Ok(()),
            (ActionKind::Timeout, ChatMemberKind::Restricted(now))
                if !now.can_send_messages && !matches!(now.until_date, UntilDate::Date(end) if end < until) =>
            {
                Ok(())
            }
            (ActionKind::Timeout, _) => self
                .paced(bot.restrict_chat_member(chat, user, ChatPermissions::empty()).until_date(until))
                .await
                .map(drop),
            (ActionKind::Kick, _) if !status.is_present() => Ok(()),
            (ActionKind::Kick, _) => {
                self.paced(bot.ban_chat_member(chat, user).until_date(Utc::now() + KICK)).await?;
                // A basic group keeps no bans, and says so.
                self.paced(bot.unban_chat_member(chat, user).only_if_banned(true)).await.map(drop).or(Ok(()))
            }
            (ActionKind::Ban, _) => self.paced(bot.ban_chat_member(chat, user)).await.map(drop),
            (ActionKind::Unban, _) => {
                self.paced(bot.unban_chat_member(chat, user).only_if_banned(true)).await.map(drop)
            }
            (ActionKind::ApproveJoin, _) => self.paced(bot.approve_chat_join_request(chat, user)).await.map(drop),
            (ActionKind::DeclineJoin, _) => self.paced(bot.decline_chat_join_request(chat, user)).await.map(drop),
            (ActionKind::DeleteMessage, _) => match action.message.parse() {
                Ok(message) => self.paced(bot.delete_message(chat, MessageId(message))).await.map(drop),
                Err(_) => refused(format!("{} is not the id of a Telegram message", action.message)),
            },
            (ActionKind::CloseThread, _) => match topic(&action.chat) {
                Some(topic) => self.paced(bot.close_forum_topic(chat, topic)).await.map(drop),
                None => refused("This chat is no topic"),
            },
        }
    }

    async fn status_of(&self, action: &Action) -> Result<ChatMemberKind, Failure> {
        match self
            .paced(self.bot.get_chat_member(chat_id(&action.chat)?, UserId(action.user.parse().unwrap_or_default())))
            .await
        {
            Err(Failure::Refused(why)) if says_no_such_member(&why) => Ok(ChatMemberKind::Left),
            member => member.map(|member| member.kind),
        }
    }

    /// It is no message, so only the overall limit holds for it.
    async fn paced<T>(&self, request: impl IntoFuture<Output = Result<T, RequestError>>) -> Result<T, Failure> {
        let _turn = self.limiter.shared_turn(&None, self.paced.then_some(OVERALL)).await;
        request.await.map_err(failure)
    }
}
