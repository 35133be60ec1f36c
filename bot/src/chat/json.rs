//! JSON from a platform.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.").expect("a valid pattern")
});

/// Half of a surrogate pair would make a whole batch of messages unreadable, so it becomes U+FFFD.
pub fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok().or_else(|| {
        let mend = |escape: &Captures| if escape.get(1).is_some() { "\u{FFFD}".into() } else { escape[0].to_owned() };
        serde_json::from_str(&ESCAPE.replace_all(text, mend)).ok()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_surrogates_are_replaced() {
        let text: Option<String> = super::parse(r#""\ud83d \ud83d\ude00 \\ud83d \uDE00""#);
        assert_eq!(text.as_deref(), Some("\u{FFFD} 😀 \\ud83d \u{FFFD}"));
    }
}
