//! Taking in what users say, and reading it back.

use baton_core::{
    Refusal,
    chat::{ChatInfo, Content, Inbound, Message, Place, Platform, Received},
    ids::{ConversationId, RunId},
    limits,
    machine::{FindPlace, Preview, Waiting, WarnOfFlood},
    pipeline::Trigger,
};

use super::messages_sql;
use crate::{
    error::Result,
    runs,
    runtime::{Engine, Rate},
};

/// With the reply itself, a quotation still fits a small model's context.
const QUOTED_CHARACTERS: usize = 20_000;

/// A question that waits for the user.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenQuestion {
    pub run: RunId,
    /// The message that asked it.
    pub seq: i64,
    pub options: Vec<String>,
}

impl Engine {
    /// Returns once what the user did, and all that follows from it without a call, is committed.
    pub async fn receive(&self, inbound: Inbound) -> Result<Received> {
        let inbound = tidied(inbound)?;
        match (self.screen(&inbound), &inbound.content) {
            (Some(Rate::Within), _) => self.submit(inbound).await,
            (Some(_), Content::Command { private: true, .. } | Content::Choice { .. } | Content::Rating { .. }) => {
                Ok(Received::Answered(self.settings().phrases_for(&inbound.chat_info).too_many_messages.clone()))
            }
            (Some(Rate::FirstOver), _) => {
                let warning = WarnOfFlood { conversation: inbound.conversation(), speaker: inbound.speaker };
                self.submit(warning).await.map(|()| Received::Ignored)
            }
            (Some(Rate::Over) | None, _) => Ok(Received::Ignored),
        }
    }

    /// Whether this is meant for the bot, and within its user's limit.
    /// Asking does not count against the user's limit a second time.
    pub(crate) fn would_receive(&self, inbound: &Inbound) -> bool {
        self.screen(inbound) == Some(Rate::Within)
    }

    /// `None` if it is not meant for the bot.
    fn screen(&self, inbound: &Inbound) -> Option<Rate> {
        let chat = inbound.routing.began_in.as_ref().unwrap_or(&inbound.speaker.chat);
        match &inbound.content {
            _ if self.directory().blocked.contains(&inbound.speaker.account()) => None,
            Content::Message(it)
                if !it.addressed
                    && !it.is_edit
                    && inbound.routing.conversation.is_none()
                    && !self.catalog().listed_chats().any(|listed| listed.covers(chat)) =>
            {
                None
            }
            // Only admins and the operator speak there.
            _ if chat.platform == Platform::Web => Some(Rate::Within),
            _ => Some(self.flood.lock().judge(inbound, self.settings().limits.messages_per_minute)),
        }
    }

    /// Whether a run or staff would get this message, were it received now. Asking stores nothing.
    pub(crate) async fn would_take(&self, inbound: &Inbound) -> Result<bool> {
        self.submit(Preview(tidied(inbound.clone())?)).await
    }

    /// Where the run that this message would start is to talk.
    pub(crate) async fn place_for(&self, inbound: &Inbound) -> Result<Place> {
        let moves = |trigger: &Trigger| trigger.kind() == "message" && trigger.place() != Place::Here;
        match self.catalog().triggers().any(|(_, trigger)| moves(trigger)) && self.would_receive(inbound) {
            true => self.submit(FindPlace(tidied(inbound.clone())?)).await,
            false => Ok(Place::Here),
        }
    }

    /// Up to `most` messages of every kind that come after `seq`, oldest first.
    pub async fn messages_after(&self, conversation: ConversationId, seq: i64, most: usize) -> Result<Vec<Message>> {
        Ok(messages_sql::after(&self.pool, conversation, seq, most).await?)
    }

    /// The latest message with 👍 and 👎 under it, unless the user has pressed one or has written since.
    pub async fn awaiting_rating(&self, conversation: ConversationId) -> Result<Option<i64>> {
        Ok(messages_sql::awaiting_rating(&self.pool, conversation).await?)
    }

    /// The latest question that is still open.
    pub async fn open_question(&self, conversation: ConversationId) -> Result<Option<OpenQuestion>> {
        let questions =
            runs::sql::waiting(&self.pool, conversation).await?.into_iter().filter_map(
                |(run, waiting)| match waiting.0 {
                    Waiting::Answer { seq, options } => Some(OpenQuestion { run, seq, options }),
                    _ => None,
                },
            );
        Ok(questions.max_by_key(|question| question.seq))
    }
}

/// Makes what the user wrote fit to store.
fn tidied(mut inbound: Inbound) -> Result<Inbound, Refusal> {
    inbound.speaker.user_name = baton_text::clean(inbound.speaker.user_name);
    let ChatInfo { name, thread_title, language, .. } = &mut inbound.chat_info;
    [name, thread_title, language].into_iter().for_each(|text| *text = text.take().map(baton_text::clean));
    if let Content::Message(message) = &mut inbound.content {
        message.text = baton_text::clean(std::mem::take(&mut message.text));
        if message.text.len() > limits::MESSAGE_BYTES {
            return Err(Refusal::MessageTooLong);
        }
        if let Some(quoted) = &mut message.replied_to {
            quoted.text = baton_text::clean(baton_text::shorten(&quoted.text, QUOTED_CHARACTERS));
        }
    }
    Ok(inbound)
}
