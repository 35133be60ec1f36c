//! The `telegram` section of the configuration.

use baton_chat::settings::{Token, web_address, yes};
use serde::Deserialize;
use url::Url;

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
