//! What has been said in a conversation, as it is stored.

use baton_text::markdown::{Layout, Markdown};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Phrases,
    ids::{ConversationId, RunId},
    named_enum,
};

named_enum! {
    pub enum Author {
        User = "user",
        Bot = "bot",
        Staff = "staff",
        /// One of the bot's fixed phrases. Models and `messages` do not see these.
        Notice = "notice",
        /// A command that was typed in a test chat. Models and `messages` do not see these either.
        Command = "command",
        /// Sent by a `send` node to another chat.
        Elsewhere = "elsewhere",
    }
}

named_enum! {
    pub enum Rating {
        /// The user has been offered 👍 and 👎, and has pressed neither.
        Asked = "asked",
        Good = "good",
        Bad = "bad",
    }
}

impl Rating {
    pub fn button(is_good: bool) -> &'static str {
        if is_good { "👍" } else { "👎" }
    }
}

impl Author {
    /// Whether models and `messages` see what they write.
    pub fn is_in_history(self) -> bool {
        matches!(self, Self::User | Self::Bot | Self::Staff)
    }

    /// How a message of theirs is drawn. What people type is never Markdown.
    pub fn markdown(self, text: &str, layout: Option<&Layout>) -> Markdown {
        match (self, layout) {
            (Self::User | Self::Staff | Self::Command, _) => Markdown::plain(text),
            (_, Some(layout)) => Markdown::stored(text, layout),
            (_, None) => text.into(),
        }
    }
}

/// A row of a conversation's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Message {
    pub conversation_id: ConversationId,
    pub seq: i64,
    pub at: DateTime<Utc>,
    pub author: Author,
    /// Who wrote it, if that is a member of staff or a guest in the thread; or the chat that it went to.
    pub name: Option<String>,
    pub run_id: Option<RunId>,
    /// As it was written, with no escapes.
    pub text: String,
    #[serde(skip)]
    #[cfg_attr(feature = "sqlx", sqlx(default, json(nullable)))]
    pub layout: Option<Layout>,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub attachments: Vec<Attachment>,
    /// The text of the message that it replies to, unless that is the one just before it.
    #[cfg_attr(feature = "sqlx", sqlx(default))]
    pub reply_to: Option<String>,
    /// It is stored for erasing, and never read back.
    #[serde(skip)]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub reply_to_account: Option<String>,
    /// The account of the guest who wrote it. Likewise.
    #[serde(skip)]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub guest_account: Option<String>,
    #[cfg_attr(feature = "sqlx", sqlx(default))]
    pub rating: Option<Rating>,
}

impl Message {
    pub fn markdown(&self) -> Markdown {
        self.author.markdown(&self.text, self.layout.as_ref())
    }

    /// Which guest wrote it, what it replies to and what is attached, in words.
    pub fn extras(&self) -> Option<String> {
        let lines: Vec<_> = match self.author {
            Author::User => {
                let guest = self.name.iter().map(|name| format!("(Somebody else in the thread, {name:?}, writes:)"));
                guest.chain(describe_extras(self.reply_to.as_deref(), &self.attachments)).collect()
            }
            _ => self.attachments.iter().map(|file| format!("(Sent the file {:?}.)", file.name)).collect(),
        };
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Who wrote it, where the conversation's own user is called `user`.
    pub fn writer<'a>(&'a self, user: &'a str) -> &'a str {
        match self.author {
            Author::User | Author::Command | Author::Staff => self.name.as_deref().unwrap_or(user),
            Author::Bot | Author::Notice | Author::Elsewhere => "Bot",
        }
    }

    /// Its lines are indented, so that no text can pass for a message of somebody else's.
    pub fn in_transcript(&self, user: &str, phrases: &Phrases) -> String {
        let files = self.attachments.iter().map(|file| format!("[file {}]", file.name));
        let body = std::iter::once(self.text.clone()).chain(files).collect::<Vec<_>>().join("\n");
        let lines: String = body.trim().split(['\n', '\r', '\u{2028}']).map(|line| format!("    {line}\n")).collect();
        let role = if self.author == Author::Staff { format!(", {}", phrases.transcript_staff) } else { String::new() };
        let writer = if matches!(self.author, Author::Bot | Author::Notice) {
            &phrases.transcript_bot
        } else {
            self.writer(user)
        };
        let writer = baton_text::one_line(writer);
        format!("[{}{role}] {writer}\n{lines}\n", self.at.format("%Y-%m-%d %H:%M UTC"))
    }

    pub(crate) fn text_with_extras(&self) -> String {
        let text = Some(self.text.clone()).filter(|text| !text.is_empty());
        self.extras().into_iter().chain(text).collect::<Vec<_>>().join("\n")
    }
}

/// Tells a model what a person would see beside a message's text. It is shown the pictures themselves.
pub(crate) fn describe_extras(reply_to: Option<&str>, attachments: &[Attachment]) -> Option<String> {
    let quoted = reply_to.map(|text| format!("(In reply to this message:)\n> {}\n", text.replace('\n', "\n> ")));
    let files = attachments.iter().filter(|file| !file.is_kept_image()).map(|file| {
        let kind = match file.media_type.split('/').next() {
            Some("audio") => "a voice note or other audio",
            Some("video") => "a video",
            Some("image") => "a picture",
            _ => "a file",
        };
        let fate = match (&file.missing, &file.unread, &file.text) {
            (Some(why), ..) => format!("It was not kept: {why}"),
            (_, Some(why), _) => format!("It was kept, but {why}"),
            (_, _, Some(text)) if text.is_empty() => "What it says is the user's message".into(),
            (_, _, Some(_)) => "Its text follows".into(),
            _ => "You cannot open it".into(),
        };
        let text =
            file.text.iter().filter(|text| !text.is_empty()).map(|text| format!("\n> {}", text.replace('\n', "\n> ")));
        format!("(The user attached {kind}: {:?}, {}. {fate}.){}", file.name, file.media_type, String::from_iter(text))
    });
    Some(quoted.into_iter().chain(files).collect::<Vec<_>>().join("\n")).filter(|words| !words.is_empty())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attachment {
    pub id: Uuid,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// Why there is no copy of it, if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
    /// What a document or a recording says. A file that a pipeline has made is only this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Why it has no `text`, or not all of it, although it is of a kind that is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<String>,
    /// It is a copy from the message that was replied to or reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_quoted: bool,
}

impl Attachment {
    /// The reason in `missing` for a file of a message that was refused, or that nothing listened to.
    pub const NOT_TAKEN: &str = "its message was not taken";

    pub(crate) fn is_kept_image(&self) -> bool {
        self.media_type.starts_with("image/") && self.missing.is_none()
    }
}

pub fn has_documents(attachments: &[Attachment]) -> bool {
    attachments.iter().any(|file| file.text.is_some())
}
