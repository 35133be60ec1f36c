//! What has been said in a conversation, as it is stored.

use baton_text::markdown::{Layout, Markdown};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    call::Image,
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

impl Author {
    /// Whether models and `messages` see what they write.
    pub(crate) fn is_in_history(self) -> bool {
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
    /// The member of staff who wrote it, or the chat that it went to.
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
}

impl Message {
    pub fn markdown(&self) -> Markdown {
        self.author.markdown(&self.text, self.layout.as_ref())
    }

    /// What it replies to and what is attached, in words.
    pub fn extras(&self) -> Option<String> {
        describe_extras(self.reply_to.as_deref(), &self.attachments)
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
        let fate = file.missing.as_ref().map_or("You cannot open it".into(), |why| format!("It was not kept: {why}"));
        format!("(The user attached {kind}: {:?}, {}. {fate}.)", file.name, file.media_type)
    });
    Some(quoted.into_iter().chain(files).collect::<Vec<_>>().join("\n")).filter(|words| !words.is_empty())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attachment {
    pub id: Uuid,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// Why there is no copy of it, if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

impl Attachment {
    /// The reason in `missing` for a file of a message that was refused, or that nothing listened to.
    pub const NOT_TAKEN: &str = "its message was not taken";

    fn is_kept_image(&self) -> bool {
        self.media_type.starts_with("image/") && self.missing.is_none()
    }
}

/// Those that a model can be shown.
pub fn images(attachments: &[Attachment]) -> Vec<Image> {
    let images = attachments.iter().filter(|file| file.is_kept_image());
    images.map(|file| Image { id: file.id, media_type: file.media_type.clone(), size: file.size }).collect()
}
