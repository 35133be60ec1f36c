//! Slash commands, presses and modals. Each is acknowledged before the database is asked anything,
//! but for a press that opens a modal, where the modal must be the acknowledgement.

use std::{sync::Arc, time::Duration};

use baton_chat::{
    button::ButtonData,
    document::Document,
    inbound::{Arguments, Form, InboundHandler, Reaction},
    retry::retry_request,
};
use baton_core::{
    chat::{ChatInfo, Speaker},
    field::{Entries, Entry, Field, Kind},
};
use baton_engine::inbound::{Body, InboundMessage, Origin};
use baton_text::{plain, shorten};
use chrono::Utc;
use serde::de::IgnoredAny;
use serenity::all::{
    ActionRowComponent, ApplicationId, ChannelId, CommandInteraction, ComponentInteraction, CreateActionRow,
    CreateInputText, CreateInteractionResponse as Response, CreateInteractionResponseFollowup,
    CreateInteractionResponseMessage, CreateModal, EditInteractionResponse, InputTextStyle, Interaction, InteractionId,
    LightMethod, Member, MessageFlags, ModalInteraction, PartialChannel, Route, User,
};
use tokio::{sync::OwnedMutexGuard, time::timeout};
use tracing::warn;

use super::content;
use crate::{Discord, address, commands, markup::DiscordMarkup, payload::no_pings, reader::Reader};

/// Of the three seconds that Discord allows for a first response, the share in which a form must load.
const FORM_DEADLINE: Duration = Duration::from_secs(2);
const MODAL_INPUTS: usize = 5;
const LABEL_CHARACTERS: usize = 45;
const VALUE_CHARACTERS: usize = 4000;
const PLACEHOLDER_CHARACTERS: usize = 100;

/// The way back to whoever made an interaction.
struct Exchange {
    discord: Arc<Discord>,
    application_id: ApplicationId,
    interaction_id: InteractionId,
    token: String,
    /// Until it is dropped, nothing else follows the interaction up.
    _turn: Option<OwnedMutexGuard<()>>,
}

/// serenity's three kinds of interaction have the same fields and no common type.
macro_rules! open {
    ($discord:expr, $it:expr, $can_be_followed:expr) => {{
        let member: Option<&Member> = $it.member.as_ref().map(std::borrow::Borrow::borrow);
        let mut origin = origin($it.id, $it.channel_id, $it.channel.as_ref(), &$it.user, member);
        origin.chat_info.server = $it.guild_id.map(|guild| guild.to_string());
        origin.chat_info.language = Some(crate::remember(&$discord.languages, $it.user.id, $it.locale.clone()));
        let (token, tokens, mut _turn) = ($it.token.clone(), &$discord.tokens, None);
        if origin.is_direct() {
            tokens.forget($it.user.id);
        } else if $can_be_followed {
            _turn = tokens.keep($it.user.id, $it.channel_id, $it.application_id, &token);
        }
        (
            Exchange { discord: $discord, application_id: $it.application_id, interaction_id: $it.id, token, _turn },
            origin,
        )
    }};
}

fn origin(
    id: InteractionId,
    channel_id: ChannelId,
    channel: Option<&PartialChannel>,
    user: &User,
    member: Option<&Member>,
) -> Origin {
    let chat = address(channel_id, channel.and_then(|channel| channel.thread_metadata.and(channel.parent_id)));
    let name =
        channel.and_then(|channel| channel.name.as_ref()).filter(|_| member.is_some()).map(|name| format!("#{name}"));
    let thread_title = chat.thread.as_ref().and(channel).and_then(|thread| thread.name.clone());
    Origin {
        speaker: Speaker { chat, user_id: user.id.to_string(), user_name: user.display_name().to_owned() },
        id: id.to_string(),
        sent_at: Utc::now(),
        chat_info: ChatInfo { is_direct: member.is_none(), name, thread_title, ..ChatInfo::default() },
        routing: Default::default(),
        target: None,
        roles: member.map(|member| member.roles.iter().map(ToString::to_string).collect()),
    }
}

/// Defers at once, and gives the rest of the work, which waits its turn behind the channel's messages.
pub fn on_command(
    discord: Arc<Discord>,
    handler: Arc<InboundHandler>,
    command: CommandInteraction,
) -> impl Future<Output = ()> {
    let (exchange, origin) = open!(discord, command, true);
    let deferred = tokio::spawn(async move {
        exchange.respond(&Response::Defer(CreateInteractionResponseMessage::new().ephemeral(true))).await;
        exchange
    });
    async move {
        let fields = handler
            .slash_commands()
            .into_iter()
            .find(|offer| offer.name == command.data.name)
            .map(|offer| offer.fields);
        let arguments = commands::arguments(&command.data, &fields.unwrap_or_default());
        let answer = match &arguments {
            Arguments::Named(entries) if handler.is_staff_reply(&command.data.name) => {
                let mut body = Body::default();
                content::add_files(&mut body, &Vec::from_iter(command.data.resolved.attachments.into_values()), &[]);
                let text = if let Some(Entry::Text(text)) = entries.get("text") { text.clone() } else { String::new() };
                body.files.iter_mut().for_each(|file| file.is_paste = false);
                handler.staff_reply(&InboundMessage { files: body.files, ..InboundMessage::new(origin, text) }).await
            }
            _ => handler.private_command(&origin, &command.data.name, arguments, None).await,
        };
        tokio::spawn(async move {
            if let Ok(exchange) = deferred.await {
                exchange.tell(&answer, true).await;
            }
        });
    }
}

/// A form can only be the first response, so the message is copied while its user fills that in.
pub async fn on_message_command(
    discord: Arc<Discord>,
    handler: Arc<InboundHandler>,
    reader: Arc<Reader>,
    command: CommandInteraction,
) {
    let (name, number) = (&command.data.name, command.id.get());
    let has_form = handler.client().slash_command(name).is_some_and(|it| !it.fields.is_empty());
    let (exchange, origin) = open!(discord, command, !has_form);
    let form = timeout(FORM_DEADLINE, handler.form_about(&origin, name, number)).await.ok().flatten();
    let (response, copying) = match form.and_then(|(form, copying)| Some((modal(&form)?, copying))) {
        Some((modal, copying)) => (Response::Modal(modal), Some(copying)),
        None => (Response::Defer(CreateInteractionResponseMessage::new().ephemeral(true)), None),
    };
    let ((), target) = tokio::join!(exchange.respond(&response), reader.target_of(&command));
    match (copying, target) {
        (Some(copying), Some(target)) => handler.keep_target(&origin, (name, number), &target, copying).await,
        (_, target) => {
            let answer =
                handler.private_command(&origin, name, Arguments::Named(Entries::new()), target.as_ref()).await;
            exchange.tell(&answer, true).await;
        }
    }
}

pub async fn on_press(discord: Arc<Discord>, handler: Arc<InboundHandler>, press: ComponentInteraction) {
    let button = press.data.custom_id.parse::<ButtonData>();
    let opens_form = button.is_ok_and(ButtonData::opens_form);
    let (exchange, origin) = open!(discord, press, !opens_form);
    if press.message.flags.is_some_and(|flags| flags.contains(MessageFlags::EPHEMERAL)) {
        exchange.discord.tokens.prefer(press.user.id);
    }
    let reaction = handler.press(&origin, &press.data.custom_id);
    if !opens_form {
        return exchange.acknowledge_and_tell(reaction).await;
    }
    let phrases = handler.phrases(&origin);
    let text = match timeout(FORM_DEADLINE, reaction).await {
        Ok(Reaction::Form(form)) => match modal(&form) {
            Some(modal) => return exchange.respond(&Response::Modal(modal)).await,
            None => handler.form_in_inbox(&origin, &form),
        },
        Ok(other) => other.text().unwrap_or_default().to_owned(),
        Err(_) => phrases.try_again.clone(),
    };
    exchange.respond_privately(&text).await;
}

/// Too much is waiting already.
pub async fn turn_away(discord: Arc<Discord>, handler: Arc<InboundHandler>, interaction: Interaction) {
    let (application_id, interaction_id) = (interaction.application_id(), interaction.id());
    let exchange =
        Exchange { discord, application_id, interaction_id, token: interaction.token().to_owned(), _turn: None };
    exchange.respond_privately(&handler.phrases_in(None).try_again).await;
}

pub async fn on_submit(discord: Arc<Discord>, handler: Arc<InboundHandler>, modal: ModalInteraction) {
    let (exchange, origin) = open!(discord, modal, true);
    let inputs = modal.data.components.iter().flat_map(|row| &row.components).filter_map(|component| match component {
        ActionRowComponent::InputText(input) => {
            Some((input.custom_id.clone(), Entry::Text(input.value.clone().unwrap_or_default())))
        }
        _ => None,
    });
    let entries: Entries = inputs.collect();
    let reaction = handler.submit(&origin, &modal.data.custom_id, entries);
    if modal.message.is_some() {
        exchange.acknowledge_and_tell(reaction).await
    } else {
        exchange.defer_and_tell(reaction).await
    }
}

impl Exchange {
    async fn respond(&self, response: &Response) {
        let route = Route::InteractionResponse { interaction_id: self.interaction_id, token: &self.token };
        if let Err(error) = self.discord.api.write::<IgnoredAny>(LightMethod::Post, route, response).await {
            warn!("Discord did not take the response to an interaction: {}", error.failure);
        }
    }

    async fn respond_privately(&self, text: &str) {
        let content = linked(&shorten(text, 900)).write(&DiscordMarkup::MESSAGE);
        let message =
            CreateInteractionResponseMessage::new().content(content).ephemeral(true).allowed_mentions(no_pings());
        self.respond(&Response::Message(message)).await;
    }

    /// A form that a command has opened is on no message, so its answer takes the place of "thinking…".
    async fn defer_and_tell(&self, reaction: impl Future<Output = Reaction>) {
        let deferral = Response::Defer(CreateInteractionResponseMessage::new().ephemeral(true));
        match tokio::join!(self.respond(&deferral), reaction).1 {
            Reaction::Answered(answer) => self.tell(&answer, true).await,
            other => self.tell(&linked(other.text().unwrap_or("✓")), true).await,
        }
    }

    async fn acknowledge_and_tell(&self, reaction: impl Future<Output = Reaction>) {
        let ((), reaction) = tokio::join!(self.respond(&Response::Acknowledge), reaction);
        if let Some(text) = reaction.text() {
            self.tell(&linked(text), false).await;
        }
    }

    /// Answers for this user's eyes only. With `deferred`, the answer takes the place of "thinking…".
    async fn tell(&self, answer: &Document, deferred: bool) {
        let (api, application_id, token) = (&self.discord.api, self.application_id, &*self.token);
        let parts = answer.split(&DiscordMarkup::MESSAGE);
        for (index, content) in parts.iter().map(|part| part.write(&DiscordMarkup::MESSAGE)).enumerate() {
            let told = retry_request(4, || async {
                let _: IgnoredAny = if deferred && index == 0 {
                    let edit = EditInteractionResponse::new().content(&content).allowed_mentions(no_pings());
                    api.write(
                        LightMethod::Patch,
                        Route::WebhookOriginalInteractionResponse { application_id, token },
                        &edit,
                    )
                    .await?
                } else {
                    let more = CreateInteractionResponseFollowup::new()
                        .content(&content)
                        .ephemeral(true)
                        .allowed_mentions(no_pings());
                    api.write(LightMethod::Post, Route::WebhookFollowupMessages { application_id, token }, &more)
                        .await?
                };
                Ok(())
            });
            if let Err(failure) = told.await {
                return warn!("Discord did not take the answer to an interaction: {failure}");
            }
        }
    }
}

/// Plain text, but for a link to a ticket at its end.
fn linked(text: &str) -> Document {
    match text.rsplit_once(' ').filter(|(_, last)| last.starts_with("https://discord.com/channels/")) {
        Some((words, link)) => Document::plain(words).text(" ").then(&Document::markdown(link)),
        None => Document::plain(text),
    }
}

/// The form as a modal, if it fits in one.
fn modal(form: &Form) -> Option<CreateModal> {
    let fits = |field: &Field| field.text().chars().count() <= VALUE_CHARACTERS && field.name.len() <= 100;
    let rows = form.fields.iter().map(|field| CreateActionRow::InputText(input(field)));
    let modal = CreateModal::new(form.action.to_string(), shorten(&form.title, LABEL_CHARACTERS));
    (form.fields.len() <= MODAL_INPUTS && form.fields.iter().all(fits)).then(|| modal.components(rows.collect()))
}

fn input(field: &Field) -> CreateInputText {
    let value = field.text();
    let is_long = field.multiline || value.contains('\n') || matches!(field.kind, Kind::List | Kind::Object);
    let style = if is_long { InputTextStyle::Paragraph } else { InputTextStyle::Short };
    let hint = match (&field.options, field.kind) {
        (Some(options), _) => Some(options.iter().map(plain).collect::<Vec<_>>().join(" / ")),
        (None, Kind::Boolean) => Some("yes / no".into()),
        (None, _) => field.description.clone(),
    };
    let mut input =
        CreateInputText::new(style, shorten(&field.label, LABEL_CHARACTERS), &field.name).required(field.required);
    if let Some(hint) = hint {
        input = input.placeholder(shorten(&hint, PLACEHOLDER_CHARACTERS));
    }
    if value.is_empty() { input } else { input.value(value) }
}
