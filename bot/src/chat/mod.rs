//! Discord and Telegram, over one shared chat layer.

mod settings;

pub use settings::{DiscordSettings, TelegramSettings};
