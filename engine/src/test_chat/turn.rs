//! What becomes of one line in a test chat. It does what the chat layer does for a platform.

use baton_core::{
    Refusal,
    chat::{Author, Content, Inbound, Platform, Rating, Received, Speaker, TargetMessage, UserCommand, UserMessage},
    field::{Field, GuidedForm},
    ids::ConversationId,
    limits,
    pipeline::{ButtonTrigger, Trigger},
    slash_commands::{CommandKind, CommandLine, SlashCommand},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{conversations::messages_sql, error::Result, runs::StartRun, runtime::Engine};

const LOOKED_BACK: usize = 30;
/// Of a line that is no message, only this much is kept to be shown.
const LONGEST_SHOWN: usize = 2_000;

/// A start that waits for its required inputs.
#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    purpose: Purpose,
    pub form: GuidedForm,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Purpose {
    Command(String),
    Trial { pipeline: String, input: String },
}

pub(super) async fn pending(engine: &Engine, conversation: ConversationId) -> Result<Option<Pending>> {
    let forms = engine.platform_client(Platform::Web).guided_forms(GuidedForm::LIFE).await?;
    Ok(forms.into_iter().find(|(of, _)| *of == conversation).and_then(|(_, form)| serde_json::from_value(form).ok()))
}

pub(super) struct Turn<'a> {
    engine: &'a Engine,
    speaker: Speaker,
    text: String,
}

impl<'a> Turn<'a> {
    pub fn new(engine: &'a Engine, speaker: Speaker, text: &str) -> Result<Self, Refusal> {
        match text.trim() {
            "" => Err(Refusal::Invalid("The message is empty.".into())),
            text if text.len() > limits::MESSAGE_BYTES => Err(Refusal::too_long("message", limits::MESSAGE_BYTES)),
            text => Ok(Self { engine, speaker, text: baton_text::clean(text.to_owned()) }),
        }
    }

    /// A message starts `pipeline`, if one is given, and otherwise goes wherever the triggers send it.
    pub async fn take(&self, pipeline: Option<&str>) -> Result<Received> {
        let pending = pending(self.engine, self.speaker.conversation()).await?;
        match (CommandLine::parse(&self.text), pending, pipeline) {
            (Some(line), pending, _) => self.command(line, pending.is_some()).await,
            (None, Some(mut pending), _) => {
                let fault = pending.form.fill(Some(self.text.clone()), &self.engine.settings().phrases.default).err();
                self.advance(pending, fault).await
            }
            (None, None, _) if let Some((id, fields)) = self.pressed_button() => {
                self.advance(Pending { purpose: Purpose::Command(id), form: GuidedForm::new(fields) }, None).await
            }
            (None, None, _) if let Some(rating) = self.rating().await? => self.tell(rating).await,
            (None, None, Some(pipeline)) => {
                let catalog = self.engine.catalog();
                let missing = catalog.get(pipeline).map(|it| it.root().missing_inputs(&Default::default(), "api"));
                let purpose = Purpose::Trial { pipeline: pipeline.to_owned(), input: self.text.clone() };
                self.advance(Pending { purpose, form: GuidedForm::new(missing.unwrap_or_default()) }, None).await
            }
            (None, None, None) => {
                let message = UserMessage { text: self.text.clone(), addressed: true, ..UserMessage::default() };
                self.tell(Content::Message(message)).await
            }
        }
    }

    /// A test chat has no panel, so a button's label stands for a press on it.
    fn pressed_button(&self) -> Option<(String, Vec<Field>)> {
        self.engine.catalog().triggers().find_map(|(bundle, trigger)| match trigger {
            Trigger::Button(button) if button.label.trim() == self.text => {
                Some((ButtonTrigger::id(button.number(&bundle.root().name)), bundle.root().form_of(trigger)))
            }
            _ => None,
        })
    }

    /// Likewise 👍 and 👎, for the latest message that waits for one.
    async fn rating(&self) -> Result<Option<Content>> {
        let Some(is_good) = [false, true].into_iter().find(|is_good| Rating::button(*is_good) == self.text) else {
            return Ok(None);
        };
        let seq = self.engine.awaiting_rating(self.speaker.conversation()).await?;
        Ok(seq.map(|seq| Content::Rating { seq, is_good }))
    }

    async fn command(&self, line: CommandLine<'_>, is_asking: bool) -> Result<Received> {
        let settings = self.engine.settings();
        let phrases = &settings.phrases.default;
        let Some(slash_command) = self.engine.slash_command(&line.name) else {
            return self.answer(phrases.no_such_command(&line.name).to_owned()).await;
        };
        if is_asking && matches!(slash_command.kind, CommandKind::Cancel | CommandKind::New) {
            self.keep(None).await?;
        }
        let help = |opening: &str| format!("{opening}{}", SlashCommand::list(&self.engine.test_chat_slash_commands()));
        match slash_command.kind {
            CommandKind::Pipeline => {
                let (form, fault) = slash_command.read(line.rest, phrases);
                self.advance(Pending { form, purpose: Purpose::Command(slash_command.name) }, fault).await
            }
            CommandKind::Cancel if is_asking => self.answer(phrases.form_cancelled.clone()).await,
            CommandKind::Cancel => self.run_command(UserCommand::Cancel).await,
            CommandKind::Status if is_asking => self.answer(phrases.status_asking.clone()).await,
            CommandKind::Status => self.run_command(UserCommand::Status).await,
            CommandKind::New => self.run_command(UserCommand::New).await,
            CommandKind::Close => self.run_command(UserCommand::Close).await,
            CommandKind::Human => self.run_command(UserCommand::Human).await,
            CommandKind::Start => self.answer(help(&phrases.welcome)).await,
            CommandKind::Help => self.answer(help(&phrases.help)).await,
            CommandKind::Reply | CommandKind::Tasks | CommandKind::Login | CommandKind::Link | CommandKind::WhoAmI => {
                self.answer(
                    "That command is about an account on a chat platform, and the test customer has none.".into(),
                )
                .await
            }
        }
    }

    /// Asks for the next field, or with none left, starts the run.
    async fn advance(&self, pending: Pending, fault: Option<String>) -> Result<Received> {
        if let Some(field) = pending.form.fields.first() {
            let lines = fault.into_iter().chain([format!("**{}**", field.label)]).chain(field.description.clone());
            let question = lines.collect::<Vec<_>>().join("\n");
            self.keep(Some(&pending)).await?;
            return self.answer(question).await;
        }
        self.keep(None).await?;
        let entries = pending.form.entries();
        match pending.purpose {
            Purpose::Command(name) => {
                let needs_target = self.engine.slash_command(&name).is_some_and(|it| it.needs_target);
                let target = if needs_target { self.message_before_command().await? } else { None };
                self.run_command(UserCommand::Pipeline { name, entries, target }).await
            }
            Purpose::Trial { pipeline, input } => {
                if !entries.is_empty() {
                    self.answer(String::new()).await?;
                }
                let (input, speaker) = (Some(input), Some(self.speaker.clone()));
                let request = StartRun { pipeline, input, state: entries, speaker, ..StartRun::default() };
                self.engine.operator().start_run(request).await.map(|_| Received::Stored)
            }
        }
    }

    /// A test chat has no way to choose a message.
    async fn message_before_command(&self) -> Result<Option<Box<TargetMessage>>> {
        let Speaker { chat, user_id, user_name } = self.speaker.clone();
        let span = [(self.speaker.conversation(), (0, i64::MAX))];
        let said = messages_sql::histories(&self.engine.pool, &span, LOOKED_BACK).await?.into_iter().flatten();
        let mut own = said.filter(|it| it.author == Author::User && !it.text.starts_with('/'));
        Ok(own.next_back().map(|it| {
            Box::new(TargetMessage {
                user_id: Some(user_id),
                user_name,
                chat_id: chat.id,
                message_id: it.seq.to_string(),
                text: it.text,
                ..TargetMessage::default()
            })
        }))
    }

    async fn keep(&self, pending: Option<&Pending>) -> Result<()> {
        self.engine.platform_client(Platform::Web).keep_guided_form(self.speaker.conversation(), json!(pending)).await
    }

    async fn run_command(&self, command: UserCommand) -> Result<Received> {
        self.tell(Content::TypedCommand { command, line: baton_text::shorten(&self.text, LONGEST_SHOWN) }).await
    }

    async fn answer(&self, answer: String) -> Result<Received> {
        self.tell(Content::Aside {
            line: baton_text::shorten(&self.text, LONGEST_SHOWN),
            answer: baton_text::clean(answer),
        })
        .await
    }

    async fn tell(&self, content: Content) -> Result<Received> {
        let (speaker, id, sent_at) = (self.speaker.clone(), Uuid::new_v4().to_string(), self.engine.clock().now());
        self.engine.receive(Inbound::new(speaker, id, sent_at, content)).await
    }
}
