//! What a reply to the user may have besides its own words: a saved reply, and files.

use baton_core::{Refusal, chat::Attachment, ids::TaskId, limits, task::Task};
use uuid::Uuid;

use crate::{
    conversations::{self, Sender, files_sql},
    error::Result,
    runtime::Client,
    saved_replies::SavedReply,
};

const NAME_CHARACTERS: usize = 200;

impl Client {
    /// The task, if they may write to its user.
    pub async fn task_to_reply_on(&self, id: TaskId) -> Result<Task> {
        let task = self.task_to_act_on(id).await?.into_inner();
        task.check_decider(&self.principal().await)?;
        Ok(task)
    }

    /// A text that is just `/NAME` stands for that saved reply. A slip must not reach the user, so an unknown name is
    /// refused, unless it is a command that they are being told to use.
    pub(super) async fn with_saved_reply(&self, task: TaskId, text: String) -> Result<String> {
        let Some(name) = SavedReply::name_in(&text).filter(|_| text.trim().starts_with('/')) else { return Ok(text) };
        let (task, saved) = (self.task_to_reply_on(task).await?, self.saved_replies().await?);
        let Some(reply) = saved.iter().find(|reply| reply.name == name) else {
            let names = || saved.iter().map(|reply| &*reply.name);
            let likely = baton_text::yaml::did_you_mean(&name, names()).map(|hint| format!(": {hint}"));
            let refusal = format!("Nothing was sent. There is no saved reply /{name}{}", likely.unwrap_or(".".into()));
            return self.engine.slash_command(&name).map(|_| text).ok_or_else(|| Refusal::Invalid(refusal).into());
        };
        let user = conversations::sql::by_id(&self.engine.pool, task.conversation_id).await?.and_then(|it| it.speaker);
        Ok(reply.text_for(&user.map(|user| user.user_name).unwrap_or_default()))
    }

    /// Keeps a file for a reply that is being written.
    pub async fn upload(&self, task: TaskId, name: &str, media_type: &str, bytes: &[u8]) -> Result<Attachment> {
        let conversation = self.task_to_reply_on(task).await?.conversation_id;
        let user = conversations::sql::by_id(&self.engine.pool, conversation).await?.and_then(|it| it.speaker);
        let platform = user.ok_or_else(|| Refusal::Conflict("No chat is behind this task.".into()))?.chat.platform;
        let [name, media_type] = [name, media_type].map(|text| baton_text::shorten(text.trim(), NAME_CHARACTERS));
        if name.is_empty() || bytes.is_empty() {
            return Err(Refusal::Invalid("A file needs a name, and cannot be empty.".into()).into());
        }
        platform.check_file(&name, bytes.len() as u64)?;
        let (sender, id) = (Sender { conversation, account: None, language: None }, Uuid::new_v4().to_string());
        match self.engine.keep_attachment(&sender, &id, &name, &media_type, bytes).await? {
            Attachment { missing: Some(why), .. } => {
                Err(Refusal::Conflict(format!("{name} was not kept: {why}.")).into())
            }
            kept => Ok(kept),
        }
    }

    /// The files that [`Self::upload`] gave these ids.
    pub async fn uploads(&self, task: TaskId, ids: &[Uuid]) -> Result<Vec<Attachment>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let conversation = self.task_to_reply_on(task).await?.conversation_id;
        let files =
            files_sql::uploads(&self.engine.pool, conversation, &ids[..ids.len().min(limits::REPLY_FILES + 1)]).await?;
        match files.len() == ids.len() || files.len() > limits::REPLY_FILES {
            true => Ok(files),
            false => {
                Err(Refusal::Invalid("One of the files was not uploaded to this chat. Nothing was sent.".into()).into())
            }
        }
    }
}
