//! Turning what the engine gives into what people read. The words are staff's, not the engine's.

pub mod audit;
pub mod calls;
pub mod clock;
mod drawing;
pub mod form;
pub mod markdown;
pub mod replay;
pub mod spreadsheet;
pub mod task;
pub mod timeline;
pub mod upgrade;

use baton_core::{
    RunStatus,
    chat::{Attachment, Platform, Readers, Surface},
};
pub use baton_text::label;
use serde::Serialize;

pub use self::drawing::drawing;

/// A value can be megabytes long. The API has the whole of it.
const LONGEST_VALUE: usize = 20_000;

/// An icon of `parts/sprite.html`, and the class that colours it.
#[derive(Clone, Copy)]
pub struct Mark {
    pub icon: &'static str,
    pub tone: &'static str,
}

pub const fn mark(icon: &'static str, tone: &'static str) -> Mark {
    Mark { icon, tone }
}

pub fn run_mark(status: &RunStatus) -> Mark {
    match status {
        RunStatus::Running => mark("held", "accent"),
        RunStatus::Waiting => mark("clock", "warn"),
        RunStatus::Completed => mark("done", "good"),
        RunStatus::Rejected => mark("refused", "faint"),
        RunStatus::Failed => mark("problem", "bad"),
        RunStatus::Cancelled => mark("cancelled", "faint"),
    }
}

pub fn initial(name: &str) -> String {
    name.chars().find(|letter| letter.is_alphanumeric()).unwrap_or('?').to_uppercase().collect()
}

/// Which of the eight avatar colours a name has.
pub fn hue(name: &str) -> u8 {
    name.bytes().fold(0_u8, |sum, byte| sum.wrapping_mul(3).wrapping_add(byte)) % 8
}

/// "on Discord"
pub fn place(surface: &Surface) -> String {
    match surface {
        Surface::Api => "through the API".into(),
        Surface::CommandLine => "on the command line".into(),
        other => other.platform().map_or_else(|| "in the inbox".into(), |platform| format!("on {}", platform.title())),
    }
}

/// "Telegram"
pub fn platform(platform: &Platform) -> &'static str {
    if *platform == Platform::Web { "Try it" } else { platform.title() }
}

/// "Everybody in #support"
pub fn readers(readers: &Readers, user: &str, chat_name: &Option<String>) -> String {
    match readers {
        Readers::User => format!("Only {user}"),
        Readers::Ticket => format!("{user} and staff, in the ticket's thread"),
        Readers::Everybody => format!("Everybody in {}", chat_name.as_deref().unwrap_or("this chat")),
    }
}

/// "Ticket"
pub fn chat(readers: &Readers, chat_name: &Option<String>) -> String {
    match readers {
        Readers::User => "Direct".into(),
        Readers::Ticket => "Ticket".into(),
        Readers::Everybody => chat_name.clone().unwrap_or_else(|| "Group".into()),
    }
}

/// A run's error, for a place that names the node already.
pub fn cause<'a>(error: &'a str, node: &str) -> &'a str {
    error.strip_prefix(&format!("node `{node}`: ")).unwrap_or(error)
}

/// 950, 12.3k, 4.5M
pub fn compact(number: &i64) -> String {
    match *number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{:.1}k", *number as f64 / 1e3),
        _ => format!("{:.1}M", *number as f64 / 1e6),
    }
}

pub fn json(value: &impl Serialize) -> String {
    baton_text::shorten(&serde_json::to_string_pretty(value).unwrap_or_default(), LONGEST_VALUE)
}

/// Pictures that cannot hold a script. Everything else, SVG included, is only ever saved.
pub fn is_picture(attachment: &Attachment) -> bool {
    matches!(&*attachment.media_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
}

/// Templates pass each value by reference.
pub fn counted(count: &usize, noun: &str) -> String {
    baton_text::count(*count, noun)
}
