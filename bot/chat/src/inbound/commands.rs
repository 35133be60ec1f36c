//! Carries out slash commands: the bot's own, and those that pipelines add.

use std::sync::Arc;

use baton_core::{
    Phrases,
    chat::{Destination, Received, UserCommand},
    field::{Entries, Entry},
    slash_commands::CommandKind,
};
use baton_engine::{
    inbound::{Origin, Replied},
    outbox::SentMessage,
    retry_during_outage,
};
use baton_text::shorten;

use super::{InboundHandler, guided_forms::Purpose};
use crate::{document::Document, platform::OPEN, retry::wait_briefly};

const TASKS_LISTED: usize = 10;

pub enum Arguments {
    Named(Entries),
    /// What was typed after the command.
    Line(String),
}

impl InboundHandler {
    /// A command that was typed as a message, and is answered in the chat.
    pub async fn typed_command(
        self: &Arc<Self>,
        origin: Origin,
        name: &str,
        arguments: Arguments,
        replied: Option<&Replied>,
    ) {
        if self.is_blocked(&origin) {
            return;
        }
        let was_unreached = self.reach_again(&origin).await;
        let is_invited = name == "start" && matches!(&arguments, Arguments::Line(line) if line == OPEN);
        if is_invited && (self.accept_invitation(&origin).await || was_unreached) {
            return;
        }
        let placed = match self.prepare(&origin, name, replied).await {
            Ok(placed) => placed,
            Err(error) => return self.answer(&origin, Document::plain(&self.explain(&origin, error))),
        };
        if placed.routing.began_in.is_some() {
            let (platform, command) =
                (self.sender.platform.clone(), SentMessage { chat: origin.speaker.chat, id: origin.id });
            // Only a group's admin may.
            tokio::spawn(async move { platform.delete(&command).await });
        }
        if let Some(answer) = self.command(&placed, name, arguments, false).await {
            self.answer(&placed, answer);
        }
    }

    /// The app may have split this command, and its user is told if the rest follows.
    pub fn expect_rest_of_command(&self, origin: &Origin) {
        self.router.expect_rest_of_command(origin);
    }

    /// A command whose answer only its user sees.
    pub async fn private_command(
        self: &Arc<Self>,
        origin: &Origin,
        name: &str,
        arguments: Arguments,
        replied: Option<&Replied>,
    ) -> Document {
        if self.is_blocked(origin) {
            return Document::markdown(&self.phrases(origin).not_allowed);
        }
        self.reach_again(origin).await;
        let answer = match self.prepare(origin, name, replied).await {
            Ok(placed) => self.command(&placed, name, arguments, true).await,
            Err(error) => Some(Document::markdown(&self.explain(origin, error))),
        };
        answer.filter(|answer| !answer.is_blank()).unwrap_or_else(|| Document::plain("✓"))
    }

    /// Puts a command in its place, with a copy of the message that it is about.
    async fn prepare(&self, origin: &Origin, name: &str, replied: Option<&Replied>) -> baton_engine::Result<Origin> {
        let needs_target =
            origin.target.is_none() && self.client().slash_command(name).is_some_and(|it| it.needs_target);
        let replied = replied.filter(|replied| needs_target && !replied.id.is_empty());
        if needs_target && replied.is_none() {
            return Err(baton_core::Refusal::Invalid(self.phrases(origin).needs_target.clone()).into());
        }
        let mut placed = self.place(origin, name).await?;
        if let Some(replied) = replied {
            placed.target = Some(self.copy_target(&placed, name, replied).await?);
        }
        Ok(placed)
    }

    /// Starts a pipeline whose missing options have been asked for.
    pub(super) async fn start_pipeline(&self, origin: &Origin, name: &str, entries: Entries) {
        let command = UserCommand::Pipeline { name: name.to_owned(), entries, target: origin.target.clone() };
        if let Err(error) = async { self.tell_engine(&self.place(origin, name).await?, command, false).await }.await {
            self.answer(origin, Document::plain(&self.explain(origin, error)));
        }
    }

    async fn command(
        self: &Arc<Self>,
        origin: &Origin,
        name: &str,
        arguments: Arguments,
        private: bool,
    ) -> Option<Document> {
        self.sender.active_chats.note(&origin.speaker.chat);
        let phrases = self.phrases(origin);
        let Some(slash_command) = self.client().slash_command(name) else {
            return Some(Document::markdown(phrases.no_such_command(name)));
        };
        if let Err(error) = self.check_start(origin, name).await {
            return Some(Document::markdown(&self.explain(origin, error)));
        }
        let entries = match arguments {
            Arguments::Named(entries) => entries,
            Arguments::Line(line) => {
                let (form, fault) = slash_command.read(&line, &phrases);
                // Telegram's menu sends a command at once, with no chance to type its options.
                if !form.fields.is_empty() {
                    self.begin_form(origin, Purpose::Command(slash_command.name), format!("/{name}"), form, fault)
                        .await;
                    return None;
                }
                form.entries()
            }
        };
        let answer = match slash_command.kind {
            CommandKind::Cancel if self.cancel_form(origin).await => {
                Ok(Some(Document::markdown(&phrases.form_cancelled)))
            }
            CommandKind::Cancel => self.tell_engine(origin, UserCommand::Cancel, private).await,
            CommandKind::Status => self.tell_engine(origin, UserCommand::Status, private).await,
            CommandKind::New => self.tell_engine(origin, UserCommand::New, private).await,
            CommandKind::Close => self.tell_engine(origin, UserCommand::Close, private).await,
            CommandKind::Human => self.tell_engine(origin, UserCommand::Human, private).await,
            CommandKind::Pipeline => {
                self.tell_engine(
                    origin,
                    UserCommand::Pipeline { name: slash_command.name, entries, target: origin.target.clone() },
                    private,
                )
                .await
            }
            CommandKind::Start => Ok(Some(self.help(&phrases.welcome, origin.chat_info.language.as_deref()))),
            CommandKind::Help => Ok(Some(self.help(&phrases.help, origin.chat_info.language.as_deref()))),
            CommandKind::Link if !private && !origin.is_direct() => {
                self.void_link_code(origin, &entries).await.map(Some)
            }
            _ if !self.may_answer(origin) => Ok(private.then(|| Document::markdown(&phrases.too_many_messages))),
            CommandKind::Reply => Ok(Some(Document::markdown(&phrases.reply_nowhere))),
            CommandKind::WhoAmI => Ok(Some(self.who_am_i(origin).await)),
            CommandKind::Tasks => self.tasks(origin, private).await.map(Some),
            CommandKind::Login => self.login(origin, private).await.map(Some),
            CommandKind::Link => self.link(origin, &entries).await.map(Some),
        };
        answer.unwrap_or_else(|error| Some(Document::plain(&self.explain(origin, error))))
    }

    async fn tell_engine(
        &self,
        origin: &Origin,
        command: UserCommand,
        private: bool,
    ) -> baton_engine::Result<Option<Document>> {
        Ok(match self.router.command(origin, command, private).await? {
            Received::Answered(answer) if private => Some(Document::markdown(&answer)),
            _ => None,
        })
    }

    async fn who_am_i(&self, origin: &Origin) -> Document {
        let principal = self.client_of(origin).principal().await;
        let phrases = self.phrases(origin);
        let mut lines = Document::plain(&phrases.whoami_user).text(" ").code(&origin.speaker.account().to_string());
        lines = lines
            .text(&format!("\n{} ", phrases.whoami_chat))
            .code(&self.sender.platform.as_sent_to(&origin.speaker.chat).to_string());
        let platform = self.sender.platform.name();
        for role in origin.roles.iter().flatten() {
            lines =
                lines.text(&format!("\n{} ", phrases.whoami_platform_role)).code(&format!("{platform}_role:{role}"));
        }
        let roles = principal.roles.into_iter().collect::<Vec<_>>().join(", ");
        lines.text(&format!("\n{} ", phrases.whoami_roles)).text(if roles.is_empty() {
            &phrases.whoami_none
        } else {
            &roles
        })
    }

    async fn tasks(&self, origin: &Origin, private: bool) -> baton_engine::Result<Document> {
        let (phrases, client) = (self.phrases(origin), self.client_of(origin));
        let tasks = retry_during_outage(|| client.open_tasks(TASKS_LISTED + 1)).await?;
        if tasks.is_empty() {
            return Ok(Document::markdown(&phrases.no_tasks));
        }
        let mut list = tasks.iter().take(TASKS_LISTED).fold(Document::default(), |list, task| {
            list.bold(&shorten(&task.title, 100))
                .text("\n")
                .then(&Document::markdown(&self.sender.task_link(task.id)))
                .text("\n\n")
        });
        if tasks.len() > TASKS_LISTED {
            list = list.then(&Document::markdown(&format!("{} {}", phrases.more_tasks, self.sender.inbox_url)));
        }
        Ok(if private || origin.is_direct() { list } else { self.send_directly(origin, list, false).await })
    }

    async fn login(&self, origin: &Origin, private: bool) -> baton_engine::Result<Document> {
        let client = self.client_of(origin);
        let path = retry_during_outage(|| client.own_sign_in_link()).await?;
        let link = Document::markdown(&format!("<{}{path}>", self.sender.inbox_url));
        let words = Document::markdown(&self.phrases(origin).sign_in_link).text("\n").then(&link);
        Ok(if origin.is_direct() { words } else { self.send_directly(origin, words, private).await })
    }

    async fn link(&self, origin: &Origin, entries: &Entries) -> baton_engine::Result<Document> {
        let (phrases, client) = (self.phrases(origin), self.client_of(origin));
        let Some(Entry::Text(code)) = entries.get("code") else {
            return Ok(Document::default().code("/link CODE").text("\n").text(&phrases.link_code));
        };
        let name = retry_during_outage(|| client.redeem_link_code(code)).await?;
        Ok(Document::plain(&Phrases::fill(&phrases.linked, &[("name", &name)])))
    }

    /// Everybody in the group has read the code, and any of them could use it.
    async fn void_link_code(&self, origin: &Origin, entries: &Entries) -> baton_engine::Result<Document> {
        if let Some(Entry::Text(line)) = entries.get("code") {
            let code = line.split_whitespace().next().unwrap_or_default();
            let client = self.client_of(origin);
            retry_during_outage(|| client.void_link_code(code)).await?;
        }
        Ok(Document::markdown(&self.phrases(origin).link_in_group))
    }

    /// Sends what is not for the whole group as a direct message, and gives what to say where it was asked for.
    async fn send_directly(&self, origin: &Origin, words: Document, private: bool) -> Document {
        let (sender, to, sent) = (self.sender.clone(), Destination::Direct(origin.speaker.account()), words.clone());
        match wait_briefly(async move { sender.tell(&to, &sent, None).await }).await.unwrap_or(Ok(())) {
            Ok(()) => Document::markdown(&self.phrases(origin).sent_directly),
            Err(_) if private => words,
            Err(_) => Document::markdown(&self.phrases(origin).cannot_send_directly),
        }
    }
}
