//! Parsing Markdown around its literal stretches.
//!
//! The parser is given a placeholder for each, which it takes for a word, and the text is put back into what it
//! finds. Unlike escapes, that works the same in prose, code, tables and addresses.

use std::cell::Cell;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Parser, Tag, TextMergeStream};

use super::{CLOSE, Markdown, OPEN};

/// A reference link repeats its address, but what is drawn must stay in proportion to what was written.
const MOST_REPEATS: usize = 16;

pub struct Masked<'a> {
    source: String,
    literals: Vec<&'a str>,
    /// How many bytes may yet be put back.
    room: Cell<usize>,
}

impl<'a> Masked<'a> {
    pub fn new(markdown: &'a Markdown) -> Self {
        let text = markdown.as_str();
        let has_references = markdown.stretches().any(|(stretch, is_literal)| !is_literal && stretch.contains("]["));
        let (mut source, mut literals, mut end) = (String::new(), Vec::new(), 0);
        for (stretch, is_literal) in markdown.stretches() {
            let mut start = end;
            end += stretch.len();
            if !is_literal {
                source += &stretch.replace([OPEN, CLOSE], "\u{FFFD}");
                continue;
            }
            // `[Ana]: hello` would define a link, and show nothing. With its colon in the placeholder, it does not.
            let before = source.trim_end_matches([' ', '\n']);
            if before.ends_with("]:") && !(has_references && is_address(stretch)) {
                let colon = before.len() - 1;
                start -= source.len() - colon;
                source.truncate(colon);
            } else if stretch.chars().all(char::is_alphanumeric)
                || (source.ends_with('<') && text[end..].starts_with('>') && is_address(stretch))
            {
                // No markup by itself, but the author's may need it: a list's number, or an address in `<…>`.
                source += stretch;
                continue;
            }
            source += &format!("{OPEN}{}{CLOSE}", literals.len());
            literals.push(&text[start..end]);
        }
        Self { source, literals, room: Cell::new(text.len() * MOST_REPEATS) }
    }

    /// What the parser is to read.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What a parser of [`Self::source`] finds. Text and inline code may have line breaks in them.
    pub fn events<'s>(&'s self, parser: Parser<'s>) -> impl Iterator<Item = Event<'s>> {
        let restore = move |text: CowStr<'s>| if text.contains(OPEN) { self.restore(&text).into() } else { text };
        TextMergeStream::new(parser).map(move |event| match event {
            Event::Text(text) => Event::Text(restore(text)),
            Event::Code(text) => Event::Code(restore(text)),
            Event::Html(text) => Event::Html(restore(text)),
            Event::InlineHtml(text) => Event::InlineHtml(restore(text)),
            Event::Start(mut tag) => {
                if let Tag::Link { dest_url: text, .. }
                | Tag::Image { dest_url: text, .. }
                | Tag::CodeBlock(CodeBlockKind::Fenced(text)) = &mut tag
                {
                    *text = restore(text.clone());
                }
                Event::Start(tag)
            }
            other => other,
        })
    }

    /// A part of [`Self::source`], as it was written.
    pub fn restore(&self, part: &str) -> String {
        let literal = |index: &str| {
            let literal = *self.literals.get(index.parse::<usize>().ok()?)?;
            self.room.set(self.room.get().checked_sub(literal.len())?);
            Some(literal)
        };
        let mut pieces = part.split(OPEN);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |restored, piece| {
            let (index, rest) = piece.split_once(CLOSE).unwrap_or(("", piece));
            restored + literal(index).unwrap_or("…") + rest
        })
    }
}

fn is_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://"))
        && text.chars().all(|next| next.is_ascii_graphic() && !"<>`|".contains(next))
}
