//! The `discord` and `telegram` sections of the configuration.

use std::fmt;

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiscordSettings {
    pub token: Token,
    /// Stands in for `https://discord.com`.
    #[serde(default, deserialize_with = "web_address")]
    pub api_url: Option<Url>,
    /// With `api_url`, the only other hosts that the gateway and attachments may be on.
    #[serde(default)]
    pub other_hosts: Vec<String>,
    /// `false` leaves pacing to the server. Its 429s are honoured either way.
    #[serde(default = "yes")]
    pub paced: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TelegramSettings {
    pub token: Token,
    /// Stands in for `https://api.telegram.org`.
    #[serde(default, deserialize_with = "web_address")]
    pub api_url: Option<Url>,
    /// `false` leaves pacing to the server. Its 429s are honoured either way.
    #[serde(default = "yes")]
    pub paced: bool,
}

/// A bot token, which never shows in `Debug` output.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    pub(super) fn reveal(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let token = text.trim().trim_start_matches("Bot ");
        if token.is_empty() {
            return Err("the bot token is empty; set it, or leave this platform's section out");
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("the bot token has a space or a character that no token has; copy it again");
        }
        Ok(Self(token.to_owned()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(hidden)")
    }
}

fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    match Url::parse(&String::deserialize(deserializer)?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(D::Error::custom("api_url must be a whole address that starts with http:// or https://")),
    }
}

fn yes() -> bool {
    true
}
