//! Keeps secrets out of whatever comes back from a server, which may echo what it was sent.

use std::{cmp::Reverse, sync::LazyLock};

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;
use url::Url;

use crate::settings::CallSettings;

const HIDDEN: &str = "[secret]";

/// Hiding anything shorter would mangle ordinary text.
const MIN_DECLARED_LEN: usize = 4;

/// Keys, headers and variables often hold a plain word, such as Ollama's dummy key `ollama`.
const MIN_INFERRED_LEN: usize = 8;

static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)key|token|secret|pass|credential|auth|cookie").expect("a valid pattern"));

#[derive(Clone, Default)]
pub(super) struct Secrets {
    pub declared: IndexMap<String, String>,
    /// Longest first, as one may hold another.
    spellings: Vec<String>,
}

impl Secrets {
    pub fn new(settings: &CallSettings) -> Self {
        let mut secrets = Self { declared: settings.secrets.clone(), spellings: Vec::new() };
        for value in settings.secrets.values().filter(|value| !is_origin(value)) {
            secrets.add(value, MIN_DECLARED_LEN);
            secrets.add_from_url(value);
        }
        for provider in settings.providers.values() {
            secrets.add_credential(provider.api_key.as_deref().unwrap_or_default());
            secrets.add_from_url(&provider.base_url);
            for (_, value) in provider.extra_body.iter().filter(|(name, _)| SECRET_NAME.is_match(name)) {
                secrets.add_credential(value.as_str().unwrap_or_default());
            }
        }
        for server in settings.mcp.values() {
            server.url.iter().chain(&server.command).for_each(|value| secrets.add_from_url(value));
            for (name, value) in server.headers.iter().chain(&server.env) {
                secrets.add_from_url(value);
                if SECRET_NAME.is_match(name) {
                    secrets.add_credential(value);
                }
            }
        }
        secrets
    }

    /// Adds a value such as `Bearer TOKEN`, of which the last word is the secret.
    pub fn add_credential(&mut self, value: &str) {
        self.add(value.split_whitespace().next_back().unwrap_or_default(), MIN_INFERRED_LEN);
    }

    fn add_from_url(&mut self, value: &str) {
        let Ok(url) = Url::parse(value) else { return };
        self.add(url.password().unwrap_or_default(), MIN_INFERRED_LEN);
        for (_, value) in url.query_pairs().filter(|(name, _)| SECRET_NAME.is_match(name)) {
            self.add(&value, MIN_INFERRED_LEN);
        }
    }

    fn add(&mut self, secret: &str, min_len: usize) {
        if secret.len() < min_len {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = baton_text::percent_encoded(secret).to_string();
        for spelling in [secret, &in_url, in_json, &in_json.replace('/', "\\/")] {
            if !self.spellings.iter().any(|known| known == spelling) {
                self.spellings.push(spelling.to_owned());
            }
        }
        self.spellings.sort_by_key(|spelling| Reverse(spelling.len()));
    }

    pub fn hide(&self, text: &str) -> String {
        let hide = |text: String, spelling: &String| {
            if text.contains(spelling.as_str()) { text.replace(spelling.as_str(), HIDDEN) } else { text }
        };
        self.spellings.iter().fold(text.to_owned(), hide)
    }

    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Number(number) if self.spellings.contains(&number.to_string()) => *value = HIDDEN.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(entries) => {
                *entries = std::mem::take(entries).into_iter().map(|(key, value)| (self.hide(&key), value)).collect();
                entries.values_mut().for_each(|value| self.hide_in(value));
            }
            _ => {}
        }
    }
}

/// A service's address is kept under `secrets` to vary by installation, and its replies may link to itself.
fn is_origin(value: &str) -> bool {
    Url::parse(value).is_ok_and(|url| url.origin().ascii_serialization() == value.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets(declared: &[&str], mcp: Value) -> Secrets {
        let secrets = declared.iter().map(|value| (value.to_string(), value.to_string())).collect();
        Secrets::new(&CallSettings { secrets, mcp: serde_json::from_value(mcp).unwrap(), ..CallSettings::default() })
    }

    #[test]
    fn hides_each_spelling_wherever_it_is() {
        let mut echoed = json!({ "a/b c\"d": ["?k=a%2Fb%20c%22d", r#"{"k":"a\/b c\"d"}"#, 123456] });
        secrets(&["a/b c\"d", "123456"], json!({})).hide_in(&mut echoed);
        assert_eq!(echoed, json!({ "[secret]": ["?k=[secret]", r#"{"k":"[secret]"}"#, "[secret]"] }));
    }

    #[test]
    fn hides_a_servers_credentials_and_leaves_its_plain_settings() {
        let env = json!({ "MODE": "production", "CRM_TOKEN": "tok-12345678", "DB": "postgres://me:hunter2hunter2@db" });
        let secrets = secrets(&["https://pay.example.com"], json!({ "crm": { "command": ["crm"], "env": env } }));
        assert_eq!(
            secrets.hide("production tok-12345678 hunter2hunter2 https://pay.example.com/receipt"),
            "production [secret] [secret] https://pay.example.com/receipt"
        );
    }
}
