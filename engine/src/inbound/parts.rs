//! Albums and long texts come as several messages, of which only one mentions the bot.

use std::{collections::VecDeque, time::Duration};

use baton_core::ids::ConversationId;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::{InboundMessage, Origin, Part};

/// The parts come together, so few need to be remembered.
const ALBUMS: usize = 256;
const TEXTS: usize = 64;
/// The parts of a text are sent one after another, and their times count whole seconds.
const TEXT_GAP: Duration = Duration::from_secs(3);
/// More than this is no message that the engine would take.
const HELD_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct RecentParts {
    addressed_albums: Mutex<VecDeque<String>>,
    /// Only the first part of an album or of a long text has the `/reply`.
    split_replies: Mutex<VecDeque<(String, DateTime<Utc>)>>,
    texts: Mutex<VecDeque<OpenText>>,
    long_commands: Mutex<VecDeque<(ConversationId, DateTime<Utc>)>>,
}

struct OpenText {
    conversation: ConversationId,
    sent_at: DateTime<Utc>,
    /// The text so far, if none of it has been addressed to the bot.
    held: Option<String>,
}

impl RecentParts {
    /// Notes a command that is long enough to be the first piece of a longer one.
    pub fn note_long_command(&self, origin: &Origin) {
        let mut commands = self.long_commands.lock();
        commands.push_front((origin.speaker.conversation(), origin.sent_at));
        commands.truncate(TEXTS);
    }

    /// True once, for the message that comes straight after such a command.
    pub fn continues_command(&self, origin: &Origin) -> bool {
        let (mut commands, conversation) = (self.long_commands.lock(), origin.speaker.conversation());
        let command = commands.iter().position(|(of, _)| *of == conversation).and_then(|at| commands.remove(at));
        command.is_some_and(|(_, sent_at)| origin.sent_at <= sent_at + TEXT_GAP)
    }

    pub fn note_reply(&self, message: &InboundMessage) {
        let mut replies = self.split_replies.lock();
        if message.part.is_some() {
            replies.push_front((whole_of(message), message.origin.sent_at));
        }
        replies.truncate(ALBUMS);
    }

    pub fn continues_reply(&self, message: &InboundMessage) -> bool {
        let (whole, is_album) = (whole_of(message), matches!(message.part, Some(Part::Album(_))));
        let is_it =
            |(of, at): &(String, DateTime<Utc>)| *of == whole && (is_album || message.origin.sent_at <= *at + TEXT_GAP);
        message.edited_at.is_none() && self.split_replies.lock().iter().any(is_it)
    }

    /// Whether the message counts as addressed, and its text with any earlier parts that did not.
    pub fn join(&self, message: &InboundMessage, mut addressed: bool) -> (bool, String) {
        let (conversation, sent_at) = (message.origin.speaker.conversation(), message.origin.sent_at);
        if let Some(Part::Album(album)) = &message.part {
            let mut albums = self.addressed_albums.lock();
            if addressed {
                albums.push_front(album.clone());
                albums.truncate(ALBUMS);
            }
            return (albums.contains(album), message.text.clone());
        }
        let mut texts = self.texts.lock();
        let earlier = texts.iter().position(|open| open.conversation == conversation).and_then(|at| texts.remove(at));
        let mut text = message.text.clone();
        match earlier.filter(|open| sent_at <= open.sent_at + TEXT_GAP).map(|open| open.held) {
            Some(Some(held)) => text.insert_str(0, &held),
            Some(None) => addressed = true,
            None => {}
        }
        if let Some(Part::Text { is_full }) = message.part.as_ref().filter(|_| text.len() <= HELD_BYTES) {
            let held = (!addressed).then(|| if *is_full { text.clone() } else { format!("{text}\n") });
            texts.push_front(OpenText { conversation, sent_at, held });
            texts.truncate(TEXTS);
        }
        (addressed, text)
    }
}

/// What the parts of one album or text have in common.
fn whole_of(message: &InboundMessage) -> String {
    match &message.part {
        Some(Part::Album(album)) => album.clone(),
        _ => message.origin.speaker.conversation().to_string(),
    }
}
