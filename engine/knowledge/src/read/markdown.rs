//! Markdown and MDX, without what their readers never see: front matter, comments, imports and tags.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::LazyLock,
};

use baton_text::{plain, yaml};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use super::{BlockKind, Document, one_line};
use crate::settings::is_web_address;

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_HEADING_ATTRIBUTES);

pub(super) fn read_file(text: &str, is_mdx: bool) -> Result<Document, String> {
    static FRONT_MATTER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?ms)\A\s*(?:---[ \t]*\n.*?^(?:---|\.\.\.)|\+\+\+[ \t]*\n.*?^\+\+\+|\{\s*".*?^\})[ \t]*$"#)
            .expect("a valid pattern")
    });
    // Between two rules, there may be only prose.
    let Some(found) = FRONT_MATTER.captures(text).filter(|it| it[0].contains([':', '='])) else {
        return Ok(read(text, is_mdx));
    };
    // Line by line, since sites take much that is no valid YAML, and TOML and JSON too.
    let value = |key: &str| {
        let written = found[0]
            .lines()
            .find_map(|line| {
                let in_json = || line.trim_start().strip_prefix('"')?.strip_prefix(key)?.strip_prefix('"');
                line.strip_prefix(key).or_else(in_json)?.trim_start().strip_prefix([':', '='])
            })?
            .trim()
            .trim_end_matches(',');
        let parsed = yaml::Document::parse(key, &format!("it: {written}")).map(|it| plain(&it.value()["it"]));
        Some(parsed.unwrap_or_else(|_| written.to_owned())).filter(|it| !it.is_empty())
    };
    let says = |key, word: &str| value(key).is_some_and(|it| it.eq_ignore_ascii_case(word));
    if says("draft", "true") || says("draft", "yes") || says("unlisted", "true") || says("published", "false") {
        return Ok(Document::default());
    }
    let (title, url) = (value("title").map(|it| one_line(&it)), value("url").filter(|it| is_web_address(it)));
    Ok(Document { title, url, slug: value("slug"), ..read(&text[found[0].len()..], is_mdx) })
}

pub(crate) fn read(text: &str, is_mdx: bool) -> Document {
    let (text, mut document, mut anchors) = (visible(text, is_mdx), Document::default(), HashMap::new());
    let mut events = Parser::new_ext(&text, OPTIONS).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let (mut depth, mut words) = (1, String::new());
        while let Some((inner, _)) = (depth > 0).then(|| events.next()).flatten() {
            match inner {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                Event::Text(text) | Event::Code(text) if matches!(tag, Tag::Heading { .. }) => words += &text,
                _ => {}
            }
        }
        match tag {
            Tag::Heading { level, id, attrs, .. } => {
                // As in `/users/{id}`, which is no attribute.
                words.extend(
                    attrs
                        .iter()
                        .filter(|(_, value)| value.is_none() && id.is_none())
                        .map(|(name, _)| format!("{{{name}}}")),
                );
                let anchor = id.map_or_else(|| anchor(&words, &mut anchors), |id| id.to_string());
                document.begin_section(level as u8, &words, Some(anchor));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => document.add(BlockKind::Code, &text[range]),
            Tag::Table(_) => document.add(BlockKind::Table, &text[range]),
            _ => document.add(BlockKind::Prose, &text[range]),
        }
    }
    document
}

/// As GitHub and most site generators make it.
fn anchor(heading: &str, taken: &mut HashMap<String, usize>) -> String {
    let is_kept = |it: &char| it.is_alphanumeric() || "-_ ".contains(*it);
    let anchor = String::from_iter(heading.trim().to_lowercase().chars().filter(is_kept)).replace(' ', "-");
    match *taken.entry(anchor.clone()).and_modify(|count| *count += 1).or_default() {
        0 => anchor,
        count => format!("{anchor}-{count}"),
    }
}

/// A picture leaves its description, and a tag its `title` or `label`. Code stays as it is.
fn visible(text: &str, is_mdx: bool) -> String {
    static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = [
            r"(?s:<!--.*?(?:-->|\z)|\{/\*.*?\*/\}|<script\b.*?</script>|<style\b.*?</style>)",
            r"(?m:^\[(?://|comment)\]:.*$)",
            r"(?s:\{%-?\s*comment\s*-?%\}.*?(?:\{%-?\s*endcomment\s*-?%\}|\z))",
            r#"(?m:^(?<module>import (?:[{*'"]|\w+(?:,| from ['"]))|export (?:\{|const|let|default|function))(?s:.*?)(?:\n\n|\z))"#,
            r"!\[(?<picture>[^\]\n]*)\]\([^)\n]*\)",
            r#"</?(?<tag>[A-Za-z][\w.-]*)(?:\s(?:[^<>]*?\b(?:title|label)="(?<label>[^"]*)")?[^<>]*)?/?>"#,
        ];
        Regex::new(&kinds.join("|")).expect("a valid pattern")
    });
    if !UNSEEN.is_match(text) {
        return text.to_owned();
    }
    let is_code =
        |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
    let code: Vec<Range<usize>> =
        Parser::new_ext(text, OPTIONS).into_offset_iter().filter(|it| is_code(&it.0)).map(|it| it.1).collect();
    let closed: HashSet<_> =
        text.split("</").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)).chain(["br", "hr"]).collect();
    let (mut shown, mut done, mut from) = (String::new(), 0, 0);
    while let Some(found) = UNSEEN.captures_at(text, from) {
        let whole = found.get_match().range();
        match code.get(code.partition_point(|it| it.end <= whole.start)).filter(|it| it.start <= whole.start) {
            Some(code) => from = code.end,
            None if !is_mdx && found.name("module").is_some() => from = whole.start + 1,
            // As in `List<String>` and `<your-name>`.
            None if found
                .name("tag")
                .is_some_and(|it| it.len() + 2 == whole.len() && !closed.contains(it.as_str())) =>
            {
                from = whole.end
            }
            None if let Some(end) = found.name("tag").and_then(|name| end_of_hidden(text, &whole, name.as_str())) => {
                shown += &text[done..whole.start];
                (done, from) = (end, end);
            }
            None => {
                let left = found.name("picture").or(found.name("label")).map_or("", |it| it.as_str());
                let is_break = ["<br", "</td", "</th", "</li", "</summary", "</p>", "</div"]
                    .iter()
                    .any(|it| found[0].starts_with(it));
                let left = if &found[0] == "<sup>" { "^" } else { left };
                shown.extend([&text[done..whole.start], if is_break { " " } else { left }]);
                (done, from) = (whole.end, whole.end);
            }
        }
    }
    shown + &text[done..]
}

/// Where the element that `tag` opens ends, if its readers do not see it.
fn end_of_hidden(text: &str, tag: &Range<usize>, name: &str) -> Option<usize> {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)^<\w+(?:[^"']|"[^"]*"|'[^']*')*?\shidden[\s=>]|display:\s*['"]?none"#)
            .expect("a valid pattern")
    });
    let opening = &text[tag.clone()];
    if !HIDDEN.is_match(opening) || opening.ends_with("/>") || super::html::EMPTY.contains(&name) {
        return None;
    }
    let (rest, mut depth) = (&text[tag.end..], 1);
    let closing = rest.match_indices(name).find(|(at, _)| {
        if rest[at + name.len()..].starts_with(['>', ' ', '\n']) {
            depth += i32::from(rest[..*at].ends_with('<')) - i32::from(rest[..*at].ends_with("</"));
        }
        depth == 0
    });
    Some(closing.map_or(text.len(), |(at, _)| tag.end + at + name.len() + 1))
}
