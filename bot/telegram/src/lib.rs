//! Telegram, on teloxide.

mod actions;
mod content;
mod doctor;
mod errors;
mod intake;
mod joins;
mod markup;
mod payload;
mod poll;
mod rich;
mod settings;
mod updates;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use baton_chat::{
    adapter::Adapter,
    doctor::{Finding, Needs},
    document::Markup,
    http::{http_client, read_at_most},
    inbound::InboundHandler,
    platform::{Failure, File, Look, OPEN, PlatformApi, Post},
    rate_limit::{Rate, RateLimiter},
};
use baton_core::{
    chat::{self, Account, Action, Chat, Destination},
    slash_commands::SlashCommand,
};
use baton_engine::{
    inbound::{Origin, RemoteFile},
    outbox::SentMessage,
};
use baton_text::shorten;
use chrono::{DateTime, Utc};
use teloxide::{
    RequestError,
    net::Download,
    prelude::*,
    types::{
        BotCommand, ChatAction, FileId, InlineKeyboardMarkup, InputFile, MessageId, ParseMode, ReplyParameters,
        ThreadId,
    },
};
use url::Url;

use self::{
    errors::{failure, is_about_formatting, is_not_modified, written_anyway},
    payload::{keyboard, plain, previews, without_links},
};
pub use self::{markup::TelegramHtml, settings::TelegramSettings};

/// Telegram allows about 30 messages a second in all, one a second in a chat, and 20 a minute in a group.
const OVERALL: Rate = Rate(30, Duration::from_secs(1));
const PRIVATE_CHAT: Rate = Rate(3, Duration::from_secs(3));
const GROUP: Rate = Rate(20, Duration::from_secs(60));
const GREETINGS: Rate = Rate(14, GROUP.1);

const PHOTO_BYTES: usize = 10_000_000;
const BAD_TOKEN: &str = "Telegram refuses the bot token. Get the current one from @BotFather and set telegram.token";

pub struct Telegram {
    bot: Bot,
    /// The same bot, with the patience for long polls and files.
    patient: Bot,
    /// By chat; `None` is the bot as a whole.
    limiter: RateLimiter<Option<ChatId>>,
    paced: bool,
    /// Known once Telegram has answered.
    own_link: OnceLock<Url>,
    joins: joins::RecentJoins,
}

impl Telegram {
    pub fn new(settings: &TelegramSettings) -> Self {
        let bot = |patience| {
            let bot = Bot::with_client(settings.token.reveal(), http_client(settings.api_url.as_ref(), patience));
            let Some(mut url) = settings.api_url.clone() else { return bot };
            // teloxide would keep a final slash, and add another.
            url.path_segments_mut().iter_mut().for_each(|path| _ = path.pop_if_empty());
            bot.set_api_url(url)
        };
        Self {
            bot: bot(Duration::ZERO),
            patient: bot(poll::WAIT),
            limiter: RateLimiter::default(),
            paced: settings.paced,
            own_link: OnceLock::new(),
            joins: Default::default(),
        }
    }

    /// Makes a request that counts against the flood limits.
    async fn in_turn<T>(
        &self,
        chat: ChatId,
        request: impl IntoFuture<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        let _here = self
            .limiter
            .turn(&Some(chat), self.paced.then_some(if chat.is_user() { PRIVATE_CHAT } else { GROUP }))
            .await;
        let _overall = self.limiter.shared_turn(&None, self.paced.then_some(OVERALL)).await;
        let outcome = request.await;
        if let Err(RequestError::RetryAfter(pause)) = &outcome {
            self.limiter.hold(&Some(chat), pause.duration());
        }
        outcome
    }

    /// A picture shows as one, unless Telegram finds fault with its size or shape.
    async fn send_file(
        &self,
        chat: &Chat,
        file: &File,
        reply: Option<ReplyParameters>,
        is_silent: bool,
    ) -> Result<MessageId, RequestError> {
        let (id, input) = (
            ChatId(chat.id.parse().unwrap_or_default()),
            InputFile::memory(file.bytes.clone()).file_name(file.name.clone()),
        );
        let sent = |outcome: Result<Message, _>| {
            outcome.map(|message| message.id).or_else(|error| written_anyway(&error).ok_or(error))
        };
        if matches!(&*file.media_type, "image/jpeg" | "image/png" | "image/webp") && file.bytes.len() <= PHOTO_BYTES {
            let mut request = self.patient.send_photo(id, input.clone());
            (request.message_thread_id, request.reply_parameters) = (topic(chat), reply.clone());
            request.disable_notification = is_silent.then_some(true);
            match sent(self.in_turn(id, request).await) {
                Err(error) if errors::is_bad_request(&error) => {}
                outcome => return outcome,
            }
        }
        let mut request = self.patient.send_document(id, input);
        (request.message_thread_id, request.reply_parameters) = (topic(chat), reply);
        request.disable_notification = is_silent.then_some(true);
        sent(self.in_turn(id, request).await)
    }

    /// Sends or edits. Telegram has the last word on addresses and markup, so what it refuses is tried
    /// without link buttons, and then as plain text.
    async fn write<R: IntoFuture<Output = Result<Message, RequestError>>>(
        &self,
        chat: ChatId,
        post: &Post,
        request: impl Fn(String, Option<ParseMode>, Option<InlineKeyboardMarkup>) -> R,
    ) -> Result<MessageId, RequestError> {
        let html = |buttons| request(post.body.write(&TelegramHtml), Some(ParseMode::Html), buttons);
        let mut outcome = self.in_turn(chat, html(keyboard(post))).await;
        if outcome.as_ref().is_err_and(is_about_formatting) {
            let unlinked = keyboard(&without_links(post));
            if unlinked != keyboard(post) {
                outcome = self.in_turn(chat, html(unlinked.clone())).await;
            }
            if outcome.as_ref().is_err_and(is_about_formatting) {
                outcome = self.in_turn(chat, request(plain(post), None, unlinked)).await;
            }
        }
        outcome.map(|message| message.id).or_else(|error| written_anyway(&error).ok_or(error))
    }
}

#[async_trait]
impl Adapter for Telegram {
    async fn listen(self: Arc<Self>, handler: Arc<InboundHandler>) -> String {
        let Err(fault) = poll::run(self, handler).await;
        fault
    }

    async fn check(&self, needs: &Needs) -> Vec<Finding> {
        doctor::run(self, needs).await
    }
}

#[async_trait]
impl PlatformApi for Telegram {
    fn name(&self) -> chat::Platform {
        chat::Platform::Telegram
    }

    fn markup(&self, _: Look) -> &dyn Markup {
        &TelegramHtml
    }

    fn time(&self, at: DateTime<Utc>) -> String {
        at.format("%-d %b %Y, %H:%M UTC").to_string()
    }

    fn typing_interval(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn draft_interval(&self, chat: &Chat) -> Duration {
        Duration::from_millis(if chat.id.starts_with('-') { 6000 } else { 1500 })
    }

    async fn set_commands(&self, commands: &[SlashCommand]) -> Result<(), Failure> {
        let commands = commands
            .iter()
            .map(|slash_command| BotCommand::new(&slash_command.name, shorten(&slash_command.description, 256)));
        self.bot.set_my_commands(commands).await.map(drop).map_err(failure)
    }

    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, Failure> {
        let found = self.bot.get_file(FileId(file.source.clone())).await.map_err(failure)?;
        read_at_most(self.patient.download_file_stream(&found.path), limit).await
    }

    fn greeting_rate(&self) -> Option<Rate> {
        self.paced.then_some(GREETINGS)
    }

    async fn act(&self, action: &Action) -> Result<(), Failure> {
        self.carry_out(action).await
    }

    async fn direct_chat(&self, origin: &Origin) -> Result<Chat, Failure> {
        Ok(Chat { platform: self.name(), id: origin.speaker.user_id.clone(), thread: None })
    }

    fn invitation(&self) -> Option<Url> {
        let mut link = self.own_link.get()?.clone();
        link.query_pairs_mut().append_pair("start", OPEN);
        Some(link)
    }

    async fn can_read(&self, chat: &Chat, account: &Account) -> Result<bool, Failure> {
        let Ok(user) = account.id.parse().map(UserId) else { return Ok(false) };
        match self.bot.get_chat_member(chat_id(chat)?, user).await.map_err(failure) {
            Ok(member) => Ok(member.is_present()),
            // Any other refusal, such as of a bot that is no admin, leaves it open, and then they may be reading.
            Err(Failure::Refused(why)) => Ok(!errors::says_no_such_member(&why)),
            Err(Failure::Moved(new)) => self.can_read(&new, account).await,
            Err(failure) => Err(failure),
        }
    }

    async fn send(&self, to: &Destination, post: &Post, _: &str) -> Result<SentMessage, Failure> {
        let chat = match to {
            Destination::Chat(chat) => chat.clone(),
            Destination::Direct(account) => Chat { platform: account.platform, id: account.id.clone(), thread: None },
        };
        let id = chat_id(&chat)?;
        let answered = post.reply_to.as_ref().filter(|_| !id.is_user()).and_then(|message| message.parse().ok());
        let reply = answered.map(|message| ReplyParameters::new(MessageId(message)).allow_sending_without_reply());
        let request = |text, parse_mode, buttons: Option<InlineKeyboardMarkup>| {
            let mut request = self.bot.send_message(id, text);
            request.parse_mode = parse_mode;
            request.message_thread_id = topic(&chat);
            request.disable_notification = post.is_silent.then_some(true);
            request.reply_markup = buttons.map(Into::into);
            request.link_preview_options = previews(post);
            request.reply_parameters = reply.clone();
            request
        };
        let sent = match &post.file {
            Some(file) => self.send_file(&chat, file, reply.clone(), post.is_silent).await,
            None => self.write(id, post, request).await,
        };
        Ok(SentMessage { id: sent.map_err(failure)?.to_string(), chat })
    }

    async fn edit(&self, sent: &SentMessage, post: &Post) -> Result<(), Failure> {
        let (chat, message) = (chat_id(&sent.chat)?, message_id(sent)?);
        let request = |text, parse_mode, buttons: Option<InlineKeyboardMarkup>| {
            let mut request = self.bot.edit_message_text(chat, message, text);
            request.parse_mode = parse_mode;
            request.reply_markup = Some(buttons.unwrap_or_default());
            request.link_preview_options = previews(post);
            request
        };
        match self.write(chat, post, request).await {
            Err(error) if is_not_modified(&error) => Ok(()),
            other => other.map(drop).map_err(failure),
        }
    }

    async fn delete(&self, sent: &SentMessage) -> Result<(), Failure> {
        self.bot.delete_message(chat_id(&sent.chat)?, message_id(sent)?).await.map(drop).map_err(failure)
    }

    async fn typing(&self, chat: &Chat) -> Result<(), Failure> {
        let mut request = self.bot.send_chat_action(chat_id(chat)?, ChatAction::Typing);
        request.message_thread_id = topic(chat);
        request.await.map(drop).map_err(failure)
    }
}

fn chat_id(chat: &Chat) -> Result<ChatId, Failure> {
    chat.id.parse().map(ChatId).map_err(|_| Failure::Refused(format!("{chat} is not a Telegram chat")))
}

fn message_id(sent: &SentMessage) -> Result<MessageId, Failure> {
    sent.id.parse().map(MessageId).map_err(|_| Failure::Gone)
}

/// The General topic is 1 in links, and must not be named in a request.
fn topic(chat: &Chat) -> Option<ThreadId> {
    chat.thread.as_ref()?.parse().ok().filter(|topic| *topic != 1).map(|topic| ThreadId(MessageId(topic)))
}

fn address(chat: ChatId, topic: Option<ThreadId>) -> Chat {
    Chat { platform: chat::Platform::Telegram, id: chat.to_string(), thread: topic.map(|topic| topic.to_string()) }
}
