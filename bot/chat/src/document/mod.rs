//! Formatted text: read from Markdown, cut into parts that fit, and written in a platform's markup.
//!
//! A [`Document`] is plain text with a style on each stretch. Cutting it anywhere leaves two documents,
//! so every part's markup is balanced whatever the Markdown was.

mod markdown;
mod markup;
mod split;

use std::{ops::Range, sync::Arc};

pub use self::markup::{Mark, Markup};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    text: String,
    /// Where each stretch ends, and its style.
    stretches: Vec<(usize, Style)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Style {
    block: Block,
    bold: bool,
    italic: bool,
    strike: bool,
    code: bool,
    /// A list's own bullet or number, which a platform may take for one.
    is_bullet: bool,
    link: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Block {
    #[default]
    Prose,
    Heading(usize),
    Quote,
    Code {
        language: Arc<str>,
    },
}

impl Document {
    pub fn plain(text: &str) -> Self {
        Self::default().text(text)
    }

    pub fn text(self, text: &str) -> Self {
        self.with(text, &Style::default())
    }

    pub fn bold(self, text: &str) -> Self {
        self.with(text, &Style { bold: true, ..Style::default() })
    }

    pub fn italic(self, text: &str) -> Self {
        self.with(text, &Style { italic: true, ..Style::default() })
    }

    pub fn code(self, text: &str) -> Self {
        self.with(text, &Style { code: true, ..Style::default() })
    }

    pub fn then(mut self, other: &Document) -> Self {
        other.stretches().for_each(|(text, style)| self.push(text, style));
        self
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The first `characters` of it, or `None` if that is all of it.
    pub fn shortened(&self, characters: usize) -> Option<Self> {
        let (end, _) = self.text.char_indices().nth(characters)?;
        let start = self.slice(0..end);
        let style = start.stretches.last().map(|(_, style)| style.clone()).unwrap_or_default();
        Some(start.with("…", &Style { link: None, ..style }))
    }

    fn with(mut self, text: &str, style: &Style) -> Self {
        self.push(text, style);
        self
    }

    fn push(&mut self, text: &str, style: &Style) {
        if text.is_empty() {
            return;
        }
        self.text.push_str(text);
        match self.stretches.last_mut() {
            Some((end, last)) if last == style => *end = self.text.len(),
            _ => self.stretches.push((self.text.len(), style.clone())),
        }
    }

    fn stretches(&self) -> impl Iterator<Item = (&str, &Style)> {
        self.stretches_in(0..self.text.len())
    }

    fn stretches_in(&self, range: Range<usize>) -> impl Iterator<Item = (&str, &Style)> {
        let first = self.stretches.partition_point(|(end, _)| *end <= range.start);
        self.stretches[first..].iter().scan(range.start, move |start, (end, style)| {
            let stretch = *start..range.end.min(*end);
            *start = stretch.end;
            (!stretch.is_empty()).then(|| (&self.text[stretch], style))
        })
    }

    fn slice(&self, range: Range<usize>) -> Self {
        self.stretches_in(range).fold(Self::default(), |part, (text, style)| part.with(text, style))
    }

    fn is_code_block_at(&self, at: usize) -> bool {
        let stretch = self.stretches.get(self.stretches.partition_point(|(end, _)| *end <= at));
        stretch.is_some_and(|(_, style)| matches!(style.block, Block::Code { .. }))
    }
}
