//! The sections of the configuration that say where calls go.

use std::{fmt, path::PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

/// Leaves room for an answer in the 16k to 32k windows that small local models are usually served with.
const DEFAULT_CONTEXT_TOKENS: usize = 12_000;

/// The fields of a request that decide what the model is asked, and how its answer comes back.
const OWN_FIELDS: [&str; 9] =
    ["model", "messages", "input", "instructions", "tools", "response_format", "stream", "stream_options", "n"];

#[derive(Clone, Default)]
pub struct CallSettings {
    pub providers: IndexMap<String, ProviderSettings>,
    pub mcp: IndexMap<String, McpServerSettings>,
    pub secrets: IndexMap<String, String>,
    pub daily_tokens: Option<u64>,
}

/// A server that speaks OpenAI's chat completions, its Responses API, or both.
#[derive(Deserialize, Clone)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub base_url: String,
    pub api_key: Option<String>,
    /// Used where neither the node nor its agent names one.
    pub model: Option<String>,
    /// Turns voice messages into text.
    pub transcription_model: Option<String>,
    /// History is trimmed so that a request stays within about this many tokens.
    #[serde(default = "default_context_tokens")]
    pub context_tokens: usize,
    /// Whether users' pictures are sent. A model that turns them down is asked again without.
    #[serde(default = "yes")]
    pub images: bool,
    /// Fields to add to each request, as chat completions takes them. What a node or its agent sets comes first.
    #[serde(default)]
    pub extra_body: Map<String, Value>,
}

/// An MCP server: a program to start, or a URL.
#[derive(Deserialize, Clone, Default)]
#[serde(deny_unknown_fields, default)]
pub struct McpServerSettings {
    pub command: Vec<String>,
    /// The program's whole environment, apart from `PATH`.
    pub env: IndexMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: IndexMap<String, String>,
}

fn default_context_tokens() -> usize {
    DEFAULT_CONTEXT_TOKENS
}

fn yes() -> bool {
    true
}

impl ProviderSettings {
    pub fn new(base_url: String, api_key: Option<String>, model: Option<String>) -> Self {
        Self {
            base_url,
            api_key,
            model,
            transcription_model: None,
            context_tokens: DEFAULT_CONTEXT_TOKENS,
            images: true,
            extra_body: Map::new(),
        }
    }

    /// What is wrong with the section, in words that quote none of it.
    pub fn check(&self) -> Result<(), String> {
        check_url("base_url", &self.base_url)?;
        if let Some(field) = OWN_FIELDS.iter().find(|field| self.extra_body.contains_key(**field)) {
            return Err(format!("`extra_body` cannot set `{field}`, because Baton sets that for each request"));
        }
        self.api_key.iter().try_for_each(|key| check_header("api_key", "authorization", key))
    }
}

impl McpServerSettings {
    /// What is wrong with the section, in words that quote none of it.
    pub fn check(&self) -> Result<(), String> {
        match (&self.url, self.command.is_empty()) {
            (None, true) | (Some(_), false) => Err("give either `command` or `url`".into()),
            (None, false) if !self.headers.is_empty() => Err("`headers` goes with `url`; a program takes `env`".into()),
            (None, false) => Ok(()),
            (Some(_), true) if !self.env.is_empty() => Err("`env` goes with `command`; a URL takes `headers`".into()),
            (Some(url), true) => {
                check_url("url", url)?;
                self.headers.iter().try_for_each(|(name, value)| check_header(name, name, value))
            }
        }
    }
}

fn check_url(field: &str, url: &str) -> Result<(), String> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err(format!("`{field}` must be a URL that starts with http:// or https://")),
    }
}

fn check_header(field: &str, name: &str, value: &str) -> Result<(), String> {
    use reqwest::header::{HeaderName, HeaderValue};
    if HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok() {
        return Ok(());
    }
    Err(format!("`{field}` cannot go in an HTTP header; look for a space in its name or a line break in its value"))
}

// Any of the values may be a secret, or hold one.
impl fmt::Debug for CallSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallSettings")
            .field("providers", &self.providers)
            .field("mcp", &self.mcp)
            .field("daily_tokens", &self.daily_tokens)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ProviderSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderSettings").field("model", &self.model).finish_non_exhaustive()
    }
}

impl fmt::Debug for McpServerSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServerSettings").field("program", &self.command.first()).finish_non_exhaustive()
    }
}
