//! Each admin's own chat with the bot, in which they speak as an anonymous customer.

mod turn;

use std::{path::Path, time::Duration};

use baton_core::{
    Refusal,
    chat::{Author, Chat, Message, Platform, Rating, Received, Speaker},
    ids::{self, ConversationId, RunId},
    people::Principal,
    pipeline::Source,
    slash_commands::{CommandKind, SlashCommand},
    task::Task,
};
use uuid::Uuid;

use self::turn::Turn;
use crate::{
    error::Result,
    runs,
    runtime::{Client, Engine},
    timeline::{MESSAGES_AT_ONCE, sql as rows},
};

/// Open tasks are among a conversation's newest.
const TASKS_LOOKED_AT: i64 = 10;
/// Many times what the server takes to notice that a file has changed.
const RELOAD_PATIENCE: Duration = Duration::from_secs(10);
const RELOAD_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct TestChat {
    /// The last of those since `/new`.
    pub messages: Vec<Message>,
    /// What can be pressed: the answers that an open question offers, or else 👍, 👎 and the panel's buttons.
    pub options: Vec<String>,
    pub working: bool,
    pub open_tasks: Vec<Task>,
}

pub(crate) fn customer(admin: &Principal) -> Speaker {
    let id = format!("test-{}", ids::derive(&["test chat", &admin.who.identity.to_string()]).simple());
    let chat = Chat { platform: Platform::Web, id: id.clone(), thread: None };
    Speaker { chat, user_id: id, user_name: "Test customer".into() }
}

/// A message that first led to questions about inputs was shown then, and is filed again when its run starts.
fn without_echoes(mut messages: Vec<Message>) -> Vec<Message> {
    let mut shown = Vec::new();
    messages.retain(|message| match message.author {
        Author::Command => {
            shown.push(message.text.clone());
            true
        }
        Author::User => !std::mem::take(&mut shown).contains(&message.text) || message.text.starts_with('/'),
        _ => true,
    });
    messages
}

impl Client {
    pub async fn test_chat(&self) -> Result<TestChat> {
        let conversation = customer(&self.admin()?).conversation();
        let (start, end, working) = rows::span(&self.engine.pool, conversation).await?.unwrap_or_default();
        let mut open_tasks = self.conversation_tasks(conversation, None, TASKS_LOOKED_AT).await?;
        open_tasks.retain(Task::is_open);
        let options = match turn::pending(&self.engine, conversation).await? {
            Some(pending) => pending.form.options(&self.engine.settings().phrases.default),
            None => {
                // A question from before `/new` is no longer shown, and neither are its buttons.
                let question = self.engine.open_question(conversation).await?.filter(|question| question.seq > start);
                match question {
                    Some(question) => question.options,
                    None => self.idle_buttons(conversation, start, working || !open_tasks.is_empty()).await?,
                }
            }
        };
        let after = start.max(end - MESSAGES_AT_ONCE as i64);
        Ok(TestChat {
            messages: without_echoes(self.engine.messages_after(conversation, after, MESSAGES_AT_ONCE).await?),
            options,
            working,
            open_tasks,
        })
    }

    async fn idle_buttons(&self, conversation: ConversationId, start: i64, is_busy: bool) -> Result<Vec<String>> {
        let is_asked = self.engine.awaiting_rating(conversation).await?.is_some_and(|seq| seq > start);
        let ratings = [true, false].into_iter().filter(|_| is_asked).map(|is_good| Rating::button(is_good).to_owned());
        let catalog = self.engine.catalog();
        Ok(ratings.chain(catalog.buttons().filter(|_| !is_busy).map(|(_, button)| button.label.clone())).collect())
    }

    /// `text` is a message, a command such as `/refund 40`, or the answer to a question about a command's option.
    pub async fn say_in_test_chat(&self, text: &str) -> Result<Received> {
        Turn::new(&self.engine, customer(&self.admin()?), text)?.take(None).await
    }

    /// As [`Self::say_in_test_chat`], and gives the run of `pipeline` that this started, if any. With `starts`, a
    /// message starts that pipeline whatever its triggers, once the inputs that it needs have been asked for.
    pub async fn try_pipeline(&self, pipeline: &str, starts: bool, text: &str) -> Result<Option<RunId>> {
        let (speaker, before) = (customer(&self.admin()?), RunId(Uuid::now_v7()));
        let conversation = speaker.conversation();
        Turn::new(&self.engine, speaker, text)?.take(starts.then_some(pipeline)).await?;
        Ok(runs::sql::started_since(&self.engine.pool, before, conversation, pipeline).await?)
    }

    /// The name of the pipeline in a file that has been saved, once that is being served.
    pub async fn served_name(&self, saved: &Source) -> Result<String> {
        let is_saved = |source: &Source| source.text == saved.text && Path::new(&source.file).ends_with(&saved.file);
        self.admin()?;
        let served = async {
            loop {
                let catalog = self.engine.catalog();
                match catalog.bundles().find(|bundle| is_saved(&bundle.root().source)) {
                    Some(bundle) => break bundle.root().name.clone(),
                    None => tokio::time::sleep(RELOAD_POLL).await,
                }
            }
        };
        let late = |_| Refusal::Conflict("The saved file is not being served yet. Try again shortly.".into()).into();
        tokio::time::timeout(RELOAD_PATIENCE, served).await.map_err(late)
    }

    /// As they are typed, the pipelines' first.
    pub fn test_chat_commands(&self) -> Vec<String> {
        let listed = self
            .engine
            .test_chat_slash_commands()
            .into_iter()
            .filter(|slash_command| slash_command.kind != CommandKind::Start);
        listed.map(|slash_command| format!("/{}", slash_command.name)).collect()
    }
}

impl Engine {
    /// The commands that work in a test chat: all but those about an account, which its customer does not have.
    fn test_chat_slash_commands(&self) -> Vec<SlashCommand> {
        use CommandKind::{Link, Login, Reply, Tasks, WhoAmI};
        self.slash_commands()
            .into_iter()
            .filter(|slash_command| !matches!(slash_command.kind, Tasks | Login | Link | Reply | WhoAmI))
            .collect()
    }
}
