//! What the platforms' sections of the configuration have in common.

use std::fmt;

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

/// A bot token, which never shows in `Debug` output.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    pub fn reveal(&self) -> &str {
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

pub fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    match Url::parse(&String::deserialize(deserializer)?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(D::Error::custom("api_url must be a whole address that starts with http:// or https://")),
    }
}

pub fn yes() -> bool {
    true
}
