//! Telegram's HTML, as strict as the real parser.

use std::sync::LazyLock;

use regex::Regex;

const TAGS: [&str; 17] = [
    "a",
    "b",
    "strong",
    "i",
    "em",
    "u",
    "ins",
    "s",
    "strike",
    "del",
    "code",
    "pre",
    "blockquote",
    "span",
    "tg-spoiler",
    "tg-emoji",
    "tg-time",
];

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^<(/?)([a-zA-Z-]+)((?:\s+[a-z-]+(?:="[^"]*")?)*)\s*>"#).unwrap());
static ENTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^&(lt|gt|amp|quot|#\d{1,7});").unwrap());
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^\w])(@[A-Za-z0-9_]{2,32})").unwrap());
static USER_LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?i)="tg://user\?id=(\d+)"#).unwrap());

/// The text without its markup, and whom it notifies; or why Telegram would refuse it.
pub fn parse_html(html: &str) -> Result<(String, Vec<String>), String> {
    let (mut text, mut prose, mut pings) = (String::new(), String::new(), Vec::new());
    let mut open: Vec<String> = Vec::new();
    let mut rest = html;
    while let Some(mut next) = rest.chars().next() {
        let offset = html.len() - rest.len();
        if next == '<' {
            let tag = TAG.captures(rest).ok_or(format!("Unsupported start tag \"\" at byte offset {offset}"))?;
            let name = tag[2].to_ascii_lowercase();
            if !TAGS.contains(&name.as_str()) {
                return Err(format!("Unsupported start tag \"{name}\" at byte offset {offset}"));
            } else if tag[1].is_empty() {
                pings.extend(USER_LINK.captures(&tag[3]).map(|link| link[1].to_owned()));
                open.push(name);
            } else if open.pop() != Some(name) {
                return Err(format!("Unmatched end tag at byte offset {offset}"));
            }
            rest = &rest[tag[0].len()..];
            continue;
        }
        let mut length = next.len_utf8();
        if let Some(entity) = (next == '&').then(|| ENTITY.captures(rest)).flatten() {
            length = entity[0].len();
            next = match &entity[1] {
                "lt" => '<',
                "gt" => '>',
                "amp" => '&',
                "quot" => '"',
                number => number[1..].parse().ok().and_then(char::from_u32).unwrap_or('\u{FFFD}'),
            };
        }
        text.push(next);
        prose.push(if open.iter().any(|tag| matches!(tag.as_str(), "code" | "pre" | "a")) { ' ' } else { next });
        rest = &rest[length..];
    }
    if let Some(tag) = open.pop() {
        return Err(format!("Can't find end tag corresponding to start tag \"{tag}\""));
    }
    pings.extend(names_in(&prose));
    Ok((text, pings))
}

/// Telegram turns every `@name` outside code and links into a mention.
pub(super) fn names_in(text: &str) -> Vec<String> {
    NAME.captures_iter(text).map(|found| found[1].to_owned()).collect()
}
