//! What staff write under a card: private notes, and `/reply`, which alone reaches the user.

use baton_core::{
    Refusal,
    ids::TaskId,
    task::{StaffReply, TaskAction},
};

use super::{BotMessage, InboundMessage, MessageSource, Router};
use crate::{conversations::Sender, error::Result, runtime::retry_during_outage};

impl Router {
    /// Whatever it says, it decides nothing. In a card's own thread everything is a note, so that goes without saying.
    pub(super) async fn comment(
        &self,
        message: &InboundMessage,
        (task, is_confirmed): (TaskId, bool),
        source: &dyn MessageSource,
    ) -> Result<()> {
        let (origin, settings) = (&message.origin, self.client.settings());
        if self.parts.continues_reply(message) {
            return self.send_reply(message, task, source).await;
        }
        let (text, once) = match message.edited_at {
            Some(_) => (format!("[Edited] {}", message.text), format!("{} {}", origin.once(), message.digest())),
            None => (message.text.clone(), origin.once()),
        };
        if !text.trim().is_empty() {
            let (author, comment) = (self.client.client(origin.actor()), TaskAction::Comment(text));
            retry_during_outage(|| author.act_once(task, comment.clone(), Some(once.clone()))).await?;
            if is_confirmed {
                source.answer(&settings.phrases_for(&origin.chat_info).commented_by_reply);
            }
        }
        if !message.files.is_empty() {
            source.answer(&settings.phrases_for(&origin.chat_info).note_has_no_files);
        }
        Ok(())
    }

    /// `/reply`: as a reply to a card or to its relay, in a card's thread, or in the thread of the conversation itself.
    pub async fn reply(
        &self,
        message: &InboundMessage,
        replied: Option<BotMessage>,
        source: &dyn MessageSource,
    ) -> Result<()> {
        let origin = &message.origin;
        let task = match self.subject_of(replied).await?.0.or(self.card_above(origin).await?) {
            Some(task) => task,
            None => {
                let nowhere =
                    || Refusal::Invalid(self.client.settings().phrases_for(&origin.chat_info).reply_nowhere.clone());
                let (conversation, _) = self.route_of(origin).await?.ok_or_else(nowhere)?;
                let author = self.client.client(origin.actor());
                retry_during_outage(|| author.take_over(conversation)).await?.task.id
            }
        };
        self.send_reply(message, task, source).await?;
        self.parts.note_reply(message);
        Ok(())
    }

    async fn send_reply(&self, message: &InboundMessage, task: TaskId, source: &dyn MessageSource) -> Result<()> {
        let (origin, author) = (&message.origin, self.client.client(message.origin.actor()));
        let conversation = retry_during_outage(|| author.task_to_reply_on(task)).await?.conversation_id;
        let (sender, files) = (Sender { conversation, account: None, language: None }, Vec::from_iter(&message.files));
        let files = self.keep_files(source, &sender, &origin.once(), &files).await?;
        if let Some((name, why)) = files.iter().find_map(|file| Some((&file.name, file.missing.as_ref()?))) {
            return Err(Refusal::Invalid(format!("Nothing was sent, since {name} was not kept: {why}.")).into());
        }
        let reply = TaskAction::Reply(StaffReply { text: message.text.clone(), files, privately: false });
        retry_during_outage(|| author.act_once(task, reply.clone(), Some(origin.once()))).await.map(drop)
    }
}
