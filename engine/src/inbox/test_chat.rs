//! Each admin's own chat with the bot, in which they speak as a customer who is nobody in particular.

use std::{path::Path, time::Duration};

use uuid::Uuid;

use super::{require_admin, timeline::MESSAGES_AT_ONCE};
use crate::{
    Engine, RunView, StartRun,
    chat::{Chat, Content, Incoming, Message, Platform, Received, Speaker, UserCommand, Utterance},
    error::{Refusal, Result},
    ids,
    people::Standing,
    pipeline::{CommandTrigger, Entries, Entry, Source},
    store::inbox::timeline as rows,
    task::Task,
    text,
};

/// Open tasks are among a conversation's newest.
const TASKS_LOOKED_AT: i64 = 10;
/// Of a command's line, only this much is kept to be shown.
const LONGEST_COMMAND: usize = 2_000;
/// Many times what the server takes to notice that a file has changed.
const RELOAD_PATIENCE: Duration = Duration::from_secs(10);
const RELOAD_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct TestChat {
    /// The last of those since `/new`.
    pub messages: Vec<Message>,
    /// The answers that an open question offers.
    pub options: Vec<String>,
    pub working: bool,
    pub open_tasks: Vec<Task>,
}

pub(crate) fn customer(admin: &Standing) -> Result<Speaker, Refusal> {
    require_admin(admin)?;
    let id = format!("test-{}", ids::derive(&["test chat", &admin.who.identity.to_string()]).simple());
    let chat = Chat { platform: Platform::Web, id: id.clone(), thread: None };
    Ok(Speaker { chat, user_id: id, user_name: "Test customer".into() })
}

impl Engine {
    pub async fn test_chat(&self, admin: &Standing) -> Result<TestChat> {
        let conversation = customer(admin)?.conversation();
        let (start, end, working) = rows::span(&self.pool, conversation).await?.unwrap_or_default();
        let mut open_tasks = self.conversation_tasks(admin, conversation, None, TASKS_LOOKED_AT).await?;
        open_tasks.retain(Task::is_open);
        Ok(TestChat {
            messages: self
                .messages_after(conversation, start.max(end - MESSAGES_AT_ONCE as i64), MESSAGES_AT_ONCE)
                .await?,
            options: self.open_question(conversation).await?.map(|question| question.options).unwrap_or_default(),
            working,
            open_tasks,
        })
    }

    /// `text` is a message, or a command such as `/status` or `/refund amount=40`.
    pub async fn say_in_test_chat(&self, admin: &Standing, text: &str) -> Result<Received> {
        let speaker = customer(admin)?;
        let content = match text.trim() {
            "" => return Err(Refusal::Invalid("The message is empty.".into()).into()),
            text => match self.command_in(text)? {
                Some(command) => Content::TypedCommand {
                    command,
                    line: text::shorten(&text::clean(text.to_owned()), LONGEST_COMMAND),
                },
                None => Content::Message(Utterance { text: text.to_owned(), addressed: true, ..Utterance::default() }),
            },
        };
        let (id, sent_at) = (Uuid::new_v4().to_string(), self.clock().now());
        self.receive(Incoming { speaker, id, sent_at, platform_roles: Vec::new(), content }).await
    }

    /// Starts the pipeline that is being served from `saved`, whatever its triggers, in the admin's test chat.
    pub async fn try_pipeline(&self, admin: &Standing, saved: &Source, input: String) -> Result<RunView> {
        let speaker = customer(admin)?;
        let is_saved = |source: &Source| source.text == saved.text && Path::new(&source.file).ends_with(&saved.file);
        let served = async {
            loop {
                let catalog = self.catalog();
                match catalog.bundles().find(|bundle| is_saved(&bundle.root().source)) {
                    Some(bundle) => break bundle.root().name.clone(),
                    None => tokio::time::sleep(RELOAD_POLL).await,
                }
            }
        };
        let pipeline = tokio::time::timeout(RELOAD_PATIENCE, served).await.map_err(|_| {
            Refusal::Conflict("The saved file is not being served: it has errors, or there is a higher version.".into())
        })?;
        self.start_run(StartRun { pipeline, input: Some(input), speaker: Some(speaker), ..StartRun::default() }).await
    }

    /// How to write each command that works in a test chat, the pipelines' first.
    pub fn test_chat_commands(&self) -> Vec<String> {
        let own = ["/status", "/cancel", "/new", "/human"].map(String::from);
        self.catalog().commands().map(|(_, command)| usage(command)).chain(own).collect()
    }

    fn command_in(&self, text: &str) -> Result<Option<UserCommand>, Refusal> {
        let mut words = text.strip_prefix('/').unwrap_or_default().split_whitespace();
        let (name, catalog) = (words.next().unwrap_or_default(), self.catalog());
        let added = catalog.commands().map(|(_, command)| command).find(|command| command.name == name);
        Ok(Some(match (name, added) {
            ("status", _) => UserCommand::Status,
            ("cancel", _) => UserCommand::Cancel,
            ("new", _) => UserCommand::New,
            ("human", _) => UserCommand::Human,
            (_, Some(command)) => {
                let misspelt = || Refusal::Invalid(format!("Write it as {}", usage(command)));
                UserCommand::Pipeline { name: name.to_owned(), entries: named_values(words).ok_or_else(misspelt)? }
            }
            ("help", None) => {
                let commands = self.test_chat_commands().join(", ");
                return Err(Refusal::Invalid(format!("The commands that work here are {commands}")));
            }
            _ => return Ok(None),
        }))
    }
}

/// `/refund amount=…`
fn usage(command: &CommandTrigger) -> String {
    let fields: String = command.form.iter().map(|field| format!(" {field}=…")).collect();
    format!("/{}{fields}", command.name)
}

/// A value runs up to the next `name=`. `None` if a word comes before any name.
fn named_values<'a>(words: impl Iterator<Item = &'a str>) -> Option<Entries> {
    let mut pairs: Vec<(&str, Vec<&str>)> = Vec::new();
    for word in words {
        match word.split_once('=') {
            Some((field, value)) => pairs.push((field, vec![value])),
            None => pairs.last_mut()?.1.push(word),
        }
    }
    Some(pairs.into_iter().map(|(field, value)| (field.to_owned(), Entry::Text(value.join(" ")))).collect())
}
