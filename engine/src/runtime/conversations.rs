//! Taking in what users say, and reading it back.

use super::{Engine, flood::Verdict};
use crate::{
    chat::{Attachment, Content, Incoming, Message, Platform, Received, UserCommand},
    error::{Refusal, Result},
    ids::{self, ConversationId, RunId},
    limits,
    machine::{Command, Reply, Waiting},
    store::{self, batch::Target},
    text,
};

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
    pub async fn receive(&self, mut incoming: Incoming) -> Result<Received> {
        let target = Target::Conversation(incoming.speaker.conversation());
        incoming.speaker.user_name = text::clean(incoming.speaker.user_name);
        if let Content::Message(utterance) = &mut incoming.content {
            utterance.text = text::clean(std::mem::take(&mut utterance.text));
            if utterance.text.len() > limits::MESSAGE_BYTES {
                return Err(Refusal::too_long("message", limits::MESSAGE_BYTES).into());
            }
        }
        let command = match (self.screen(&incoming), &incoming.content) {
            (Some(Verdict::Within), _) => Command::Receive(Box::new(incoming)),
            (Some(_), Content::Command { private: true, .. } | Content::Choice { .. }) => {
                return Ok(Received::Answered(self.settings().phrases.too_many_messages.clone()));
            }
            (Some(Verdict::FirstOver), _) => Command::WarnOfFlood(incoming.speaker),
            (Some(Verdict::Over) | None, _) => return Ok(Received::Ignored),
        };
        Ok(match self.submit(target, command).await? {
            Reply::Received(received) => received,
            _ => Received::Ignored,
        })
    }

    /// Whether the bot would take this in, so that nothing is downloaded for a message that it would not.
    /// Asking does not count against the user's limit a second time.
    pub fn would_receive(&self, incoming: &Incoming) -> bool {
        self.screen(incoming) == Some(Verdict::Within)
    }

    /// `None` if it is not meant for the bot.
    fn screen(&self, incoming: &Incoming) -> Option<Verdict> {
        let chat = &incoming.speaker.chat;
        match &incoming.content {
            Content::Message(it)
                if !it.addressed && !self.catalog().listed_chats().any(|listed| listed.covers(chat)) =>
            {
                None
            }
            Content::Command { command: UserCommand::Cancel, .. } => Some(Verdict::Within),
            // Only admins and the operator speak there.
            _ if chat.platform == Platform::Web => Some(Verdict::Within),
            _ => Some(self.flood.lock().judge(incoming, self.settings().limits.messages_per_minute)),
        }
    }

    /// Keeps a copy of a file, for a message that is about to be received. `platform_id` makes a repeat harmless.
    pub async fn keep_attachment(
        &self,
        conversation: ConversationId,
        platform_id: &str,
        name: &str,
        media_type: &str,
        bytes: &[u8],
    ) -> Result<Attachment> {
        let attachment = Attachment {
            id: ids::derive(&["attachment", &conversation.to_string(), platform_id]),
            name: text::clean(name.to_owned()),
            media_type: text::clean(media_type.to_owned()),
            size: bytes.len() as u64,
            missing: None,
        };
        store::messages::keep_attachment(&self.pool, conversation, &attachment, bytes).await?;
        Ok(attachment)
    }

    /// Up to `most` messages of every kind that come after `seq`, oldest first.
    pub async fn messages_after(&self, conversation: ConversationId, seq: i64, most: usize) -> Result<Vec<Message>> {
        Ok(store::messages::after(&self.pool, conversation, seq, most).await?)
    }

    /// The latest question that is still open.
    pub async fn open_question(&self, conversation: ConversationId) -> Result<Option<OpenQuestion>> {
        let questions = store::runs::waiting(&self.pool, conversation).await?.into_iter().filter_map(
            |(run, waiting)| match waiting.0 {
                Waiting::Answer { seq, options } => Some(OpenQuestion { run, seq, options }),
                _ => None,
            },
        );
        Ok(questions.max_by_key(|question| question.seq))
    }
}
