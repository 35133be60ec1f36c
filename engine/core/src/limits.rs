//! The limits of a run. Those of expressions, JavaScript and calls stand beside their code.

use serde_json::{Map, Value};

/// The whole state is written at each commit that changes it.
pub(crate) const STATE_BYTES: usize = 16 << 20;
/// Deeper values could not be read back: the JSON reader stops at 128 levels.
pub(crate) const VALUE_DEPTH: usize = 64;
/// One message, in or out. Chat platforms show a few thousand characters at a time.
pub const MESSAGE_BYTES: usize = 256 << 10;
/// One event's payload.
pub const EVENT_BYTES: usize = 1 << 20;
/// Event names and trigger keys are indexed, and an index entry must fit a page.
pub(crate) const NAME_BYTES: usize = 256;
/// How long a chain of children, or of runs started by each other's events, may grow.
pub(crate) const CHAIN_DEPTH: u8 = 16;
/// A conversation's active runs are loaded together.
pub(crate) const ACTIVE_RUNS_PER_CONVERSATION: usize = 1_000;
/// The branches of one `parallel` node.
pub(crate) const BRANCHES: usize = 10_000;
/// The newest messages that `messages` holds.
pub const TRANSCRIPT_MESSAGES: usize = 10_000;
/// The most options that both chat platforms can show.
pub const OPTIONS: usize = 25;
/// A task's outcomes. With one row for the other buttons, they fill a Discord message.
pub(crate) const OUTCOMES: usize = 20;
/// The files that a pipeline makes of text, for one message.
pub const MADE_FILE_BYTES: usize = 4 << 20;
/// The text that is read from the files of one message.
pub const FILE_TEXT_BYTES: usize = 512 << 10;
/// The requests that a `key` gathers into one run, and those of them that keep their fields.
pub const REQUESTS: usize = 5_000;
pub const REQUESTS_WITH_FIELDS: usize = 100;
/// The files of one message from staff or a pipeline.
pub const REPLY_FILES: usize = 10;
/// One file, in or out. It is the most that Telegram lets a bot download.
pub const FILE_BYTES: usize = 20 << 20;
/// A comment on a task.
pub const COMMENT_BYTES: usize = 16 << 10;
/// Commands waiting for the commit loop. Beyond it callers wait, so overload slows intake.
pub const QUEUED_COMMANDS: usize = 4_096;
/// Calls that one process runs at once. The rest wait as rows.
pub const CALLS_IN_FLIGHT: usize = 2_048;
/// One file of a knowledge base.
pub const DOCUMENT_BYTES: usize = 50 << 20;
/// What one search gives.
pub const PASSAGES: usize = 100;
/// A longer query is searched by its start.
pub const QUERY_CHARACTERS: usize = 1_000;
pub const ARTICLE_TITLE_CHARACTERS: usize = 200;
/// One request's body or one reply, in the trace.
pub(crate) const RECORDED_BYTES: usize = 1 << 20;

/// About how many bytes of JSON `value` makes, if it is no deeper than `depth`.
pub(crate) fn weigh(value: &Value, depth: usize) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.len() + 3),
        Value::Array(items) => items.iter().try_fold(2, |sum, item| Some(sum + weigh(item, depth.checked_sub(1)?)?)),
        Value::Object(entries) => weigh_entries(entries, depth.checked_sub(1)?),
        _ => Some(8),
    }
}

pub(crate) fn weigh_entries(entries: &Map<String, Value>, depth: usize) -> Option<usize> {
    entries.iter().try_fold(2, |sum, (key, value)| Some(sum + key.len() + 3 + weigh(value, depth)?))
}
