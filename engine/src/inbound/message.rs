//! A message as a person would read it, whichever platform it came from.

use baton_core::{
    chat::{Account, Chat, ChatInfo, RepliedTo, Routing, Speaker, TargetMessage},
    ids::ConversationId,
    people::Actor,
};
use chrono::{DateTime, Utc};
use uuid::Uuid;

const TARGET_CHARACTERS: usize = 20_000;

/// Who did something, where and when.
#[derive(Clone)]
pub struct Origin {
    pub speaker: Speaker,
    /// The platform's id of the message or press.
    pub id: String,
    pub sent_at: DateTime<Utc>,
    pub chat_info: ChatInfo,
    pub routing: Routing,
    /// The message that its command is about.
    pub target: Option<Box<TargetMessage>>,
    /// Their roles on the platform, if those came with it.
    pub roles: Option<Vec<String>>,
}

impl Origin {
    pub fn new(speaker: Speaker, id: String, sent_at: DateTime<Utc>, chat_info: ChatInfo) -> Self {
        Self { speaker, id, sent_at, chat_info, routing: Routing::default(), target: None, roles: None }
    }

    pub fn is_direct(&self) -> bool {
        self.chat_info.is_direct
    }

    pub fn conversation(&self) -> ConversationId {
        self.routing.conversation.unwrap_or_else(|| self.speaker.conversation())
    }

    /// The same act, for the user's conversation in another chat.
    pub fn moved_to(&self, chat: Chat, is_direct: bool) -> Self {
        Self {
            speaker: Speaker { chat, ..self.speaker.clone() },
            id: self.once(),
            chat_info: ChatInfo { is_direct, ..self.chat_info.clone() },
            routing: Routing { began_in: Some(self.speaker.chat.clone()), ..Routing::default() },
            ..self.clone()
        }
    }

    pub fn actor(&self) -> Actor {
        Actor::account(self.speaker.account(), self.speaker.user_name.clone(), self.roles.clone())
    }

    /// Unique across chats, since a message's id may not be.
    pub fn once(&self) -> String {
        format!("{} {}", self.speaker.chat, self.id)
    }
}

/// A file that is still on the platform.
pub struct RemoteFile {
    pub name: String,
    pub media_type: Option<String>,
    /// As the platform states it.
    pub size: u64,
    /// What the platform needs to fetch it. It may be a secret.
    pub source: String,
    /// The user pasted a long text, and their app made this of it.
    pub is_paste: bool,
}

pub struct InboundMessage {
    pub origin: Origin,
    /// Without the mention of the bot.
    pub text: String,
    pub mentions_bot: bool,
    /// As far as the platform tells, its writer began the thread that it is in.
    pub began_thread: bool,
    pub replied: Option<Replied>,
    pub files: Vec<RemoteFile>,
    pub part: Option<Part>,
    /// Set if this is an edit of the message.
    pub edited_at: Option<DateTime<Utc>>,
    /// Why some or all of it could not be read.
    pub unreadable: Option<Unreadable>,
}

/// What the user sent as one thing, and their app as several messages.
pub enum Part {
    Album(String),
    /// It is long enough to be a piece of a longer text. One that fills a message was cut wherever that ended.
    Text {
        is_full: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Unreadable {
    UnknownKind,
    /// The platform does not show it to the bot.
    Hidden,
}

#[derive(Default)]
pub struct Replied {
    /// Empty for a message of another chat.
    pub id: String,
    pub body: Body,
    /// The piece of it that the user picked out.
    pub excerpt: Option<String>,
    pub author: Option<Account>,
    pub author_name: String,
    pub is_ours: bool,
    /// The data of its first button.
    pub button: Option<String>,
}

/// A message's content. What is not text is put into words, in square brackets.
#[derive(Default)]
pub struct Body {
    pub text: String,
    pub files: Vec<RemoteFile>,
}

impl Body {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.files.is_empty()
    }

    /// Adds a line, unless it is blank.
    pub fn line(&mut self, line: impl AsRef<str>) {
        if !line.as_ref().trim().is_empty() {
            self.text.extend((!self.text.is_empty()).then_some('\n'));
            self.text += line.as_ref();
        }
    }

    /// Adds a line such as `[dice 🎲 4]`, without the words that are empty.
    pub fn note(&mut self, words: &[&str]) {
        let words: Vec<_> = words.iter().copied().filter(|word| !word.is_empty()).collect();
        self.line(format!("[{}]", words.join(" ")));
    }

    pub fn append(&mut self, other: Self) {
        self.line(other.text);
        self.files.extend(other.files);
    }
}

impl InboundMessage {
    /// Only text.
    pub fn new(origin: Origin, text: String) -> Self {
        let (mentions_bot, began_thread, replied, files, part, edited_at, unreadable) = Default::default();
        Self { origin, text, mentions_bot, began_thread, replied, files, part, edited_at, unreadable }
    }

    pub fn is_addressed(&self) -> bool {
        self.origin.is_direct() || self.mentions_bot || self.replied.as_ref().is_some_and(|it| it.is_ours)
    }

    /// On Discord a reply to the bot mentions it too.
    pub(super) fn calls_bot(&self) -> bool {
        self.mentions_bot && !self.replied.as_ref().is_some_and(|it| it.is_ours)
    }

    /// It changes when an edit changes the text or the files.
    pub(super) fn digest(&self) -> u32 {
        let files = self.files.iter().map(|file| format!("\0{} {}", file.name, file.size));
        let content: String = std::iter::once(self.text.clone()).chain(files).collect();
        Uuid::new_v5(&Uuid::NAMESPACE_OID, content.as_bytes()).as_fields().0
    }
}

/// A time that the apps show in each reader's own zone.
pub fn moment(unix_time: i64) -> Option<String> {
    Some(DateTime::from_timestamp(unix_time, 0)?.format("%Y-%m-%d %H:%M UTC").to_string())
}

impl Replied {
    /// No run may be told of a message that has a sign-in link.
    pub(super) fn is_secret(&self) -> bool {
        self.body.text.contains("/sign-in/link/")
    }

    /// Without its files. `origin` is that of the reply.
    pub(super) fn target(&self, origin: &Origin) -> TargetMessage {
        let chat = origin.routing.began_in.as_ref().unwrap_or(&origin.speaker.chat);
        TargetMessage {
            user_id: self.author.as_ref().map(|author| author.id.clone()),
            user_name: baton_text::clean(self.author_name.clone()),
            chat_id: chat.id_for_messages().to_owned(),
            message_id: self.id.clone(),
            text: baton_text::clean(baton_text::shorten(&self.body.text, TARGET_CHARACTERS)),
            link: chat.link_to_message(origin.chat_info.server.as_deref(), &self.id),
            attachments: Vec::new(),
        }
    }

    pub(super) fn quotation(&self, seq: Option<i64>) -> RepliedTo {
        let text = Some(self.body.text.clone()).filter(|text| !text.is_empty());
        let files = self.body.files.iter().map(|file| format!("[file {}]", file.name));
        let whole = || text.into_iter().chain(files).collect::<Vec<_>>().join("\n");
        RepliedTo { text: self.excerpt.clone().unwrap_or_else(whole), seq }
    }
}
