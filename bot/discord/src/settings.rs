//! The `discord` section of the configuration.

use baton_chat::settings::{Token, web_address, yes};
use serde::Deserialize;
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
