//! Discord's own dialect of Markdown.

use std::sync::LazyLock;

use baton_chat::document::{Mark, Markup};
use regex::{Captures, Regex};

/// A server's own emoji, which must stay as it is; or a character that Discord would read as markup.
static SPECIAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(<a?:[A-Za-z0-9_]+:[0-9]+>)|[\\*_~`|\[\]]|^[#>-]").expect("a valid pattern"));

/// Discord would make a list of such lines, and number them afresh.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([0-9]+)\.(\s|$)").expect("a valid pattern"));

pub struct DiscordMarkup {
    limit: usize,
}

impl DiscordMarkup {
    pub const MESSAGE: Self = Self { limit: 2000 };
    /// A card is an embed's description.
    pub const CARD: Self = Self { limit: 4096 };
}

/// Code has no escapes, so a zero-width space keeps backticks from closing it.
fn part_backticks(text: &str) -> String {
    text.replace("``", "`\u{200B}`").replace("``", "`\u{200B}`")
}

impl Markup for DiscordMarkup {
    fn limit(&self) -> usize {
        self.limit
    }

    fn fits(&self, written: &str, _: &str) -> bool {
        written.chars().count() <= self.limit
    }

    fn mark(&self, mark: Mark) -> (String, String) {
        let both = |sign: &str| (sign.to_owned(), sign.to_owned());
        match mark {
            Mark::Bold => both("**"),
            Mark::Italic => both("*"),
            Mark::Strike => both("~~"),
            Mark::Link(address) => ("[".into(), format!("](<{address}>)")),
        }
    }

    fn escape(&self, text: &str, _: bool) -> String {
        let escape =
            |found: &Captures| if found.get(1).is_some() { found[0].to_owned() } else { format!("\\{}", &found[0]) };
        NUMBERED.replace(&SPECIAL.replace_all(text, escape), r"${1}\.${2}").into_owned()
    }

    fn inline_code(&self, text: &str) -> String {
        if text.contains('`') { format!("`` {} ``", part_backticks(text)) } else { format!("`{text}`") }
    }

    fn bare_link(&self, address: &str) -> String {
        address.to_owned()
    }

    fn heading(&self, level: usize, written: &str) -> String {
        format!("{} {written}", "#".repeat(level.min(3)))
    }

    fn quote(&self, written: &str) -> String {
        format!("> {}", written.replace('\n', "\n> "))
    }

    fn code_block(&self, language: &str, text: &str) -> String {
        let text = if text.contains("```") { part_backticks(text) } else { text.to_owned() };
        format!("```{language}\n{text}\n```")
    }
}
