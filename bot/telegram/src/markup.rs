//! Telegram's HTML.

use std::sync::LazyLock;

use baton_chat::document::{Mark, Markup};
use regex::Regex;

/// In UTF-16 units, which is never less than the code points that Telegram counts.
const TEXT_UNITS: usize = 4096;
const HTML_BYTES: usize = 32_768;
/// Telegram ignores the formatting beyond a message's first hundred entities.
const ENTITIES: usize = 100;

/// Outside code and links, Telegram makes every `@name` a mention that notifies its owner.
static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\B)@[A-Za-z0-9_@]*").expect("a valid pattern"));

pub struct TelegramHtml;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Markup for TelegramHtml {
    fn limit(&self) -> usize {
        TEXT_UNITS
    }

    fn fits(&self, written: &str, text: &str) -> bool {
        written.len() <= HTML_BYTES
            && text.encode_utf16().count() <= TEXT_UNITS
            && written.matches("</").count() <= ENTITIES
    }

    fn mark(&self, mark: Mark) -> (String, String) {
        let tag = |name: &str| (format!("<{name}>"), format!("</{name}>"));
        match mark {
            Mark::Bold => tag("b"),
            Mark::Italic => tag("i"),
            Mark::Strike => tag("s"),
            Mark::Link(address) => (format!("<a href=\"{}\">", escape(address)), "</a>".into()),
        }
    }

    fn escape(&self, text: &str, in_link: bool) -> String {
        if in_link { escape(text) } else { MENTION.replace_all(&escape(text), "<code>$0</code>").into_owned() }
    }

    fn inline_code(&self, text: &str) -> String {
        format!("<code>{}</code>", escape(text))
    }

    fn bare_link(&self, address: &str) -> String {
        format!("<a href=\"{0}\">{0}</a>", escape(address))
    }

    fn heading(&self, _: usize, written: &str) -> String {
        format!("<b>{written}</b>")
    }

    fn quote(&self, written: &str) -> String {
        format!("<blockquote>{written}</blockquote>")
    }

    fn code_block(&self, language: &str, text: &str) -> String {
        match language {
            "" => format!("<pre>{}</pre>", escape(text)),
            _ => format!("<pre><code class=\"language-{language}\">{}</code></pre>", escape(text)),
        }
    }
}
