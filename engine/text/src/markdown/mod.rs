//! Markdown in which some stretches, such as a user's words, are only text.
//!
//! Nothing is escaped. The text is stored as it was written, which is what models, programs and search read, and a
//! [`Layout`] beside it says which stretches are literal. Only what draws the text reads the layout, by [`Masked`].

mod known;
mod masked;

use serde::{Deserialize, Serialize};

pub use self::{known::KnownMarkdown, masked::Masked};
use crate::clean;

/// Two of the code points that Unicode sets aside for a program's own use. They are never stored or shown.
const OPEN: char = '\u{FDD0}';
const CLOSE: char = '\u{FDD1}';

/// The lengths in bytes of a text's stretches, which are Markdown and literal by turns. With none, all is Markdown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout(Vec<usize>);

impl Layout {
    pub fn is_all_markdown(&self) -> bool {
        self.0.is_empty()
    }

    fn fits(&self, text: &str) -> bool {
        let advance =
            |start: usize, length: &usize| start.checked_add(*length).filter(|end| text.is_char_boundary(*end));
        self.is_all_markdown() || self.0.iter().try_fold(0, advance) == Some(text.len())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markdown {
    text: String,
    layout: Layout,
}

/// All of it is Markdown.
impl<T: AsRef<str> + ?Sized> From<&T> for Markdown {
    fn from(source: &T) -> Self {
        Self::default().markdown(source.as_ref())
    }
}

impl Markdown {
    /// None of it is Markdown.
    pub fn plain(text: &str) -> Self {
        Self::default().literal(text)
    }

    /// If the text has changed since, as it does when somebody is erased from it, all of it is literal.
    pub fn stored(text: &str, layout: &Layout) -> Self {
        if layout.fits(text) { Self { text: text.to_owned(), layout: layout.clone() } } else { Self::plain(text) }
    }

    pub fn markdown(self, source: &str) -> Self {
        self.with(source, false)
    }

    pub fn literal(self, text: &str) -> Self {
        self.with(text, true)
    }

    pub fn then(self, other: &Self) -> Self {
        other.stretches().fold(self, |whole, (text, is_literal)| whole.with(text, is_literal))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn into_parts(self) -> (String, Layout) {
        (self.text, self.layout)
    }

    fn with(mut self, text: &str, is_literal: bool) -> Self {
        let (text, lengths) = (clean(text.to_owned()), &mut self.layout.0);
        if is_literal && !text.is_empty() && lengths.is_empty() {
            lengths.push(self.text.len());
        }
        let ends_literal = lengths.len().is_multiple_of(2);
        match lengths.last_mut() {
            Some(last) if ends_literal == is_literal => *last += text.len(),
            Some(_) if !text.is_empty() => lengths.push(text.len()),
            _ => {}
        }
        self.text += &text;
        self
    }

    /// Each stretch, and whether it is literal.
    pub fn stretches(&self) -> impl Iterator<Item = (&str, bool)> {
        let whole = self.layout.is_all_markdown().then_some(self.text.len());
        let lengths = self.layout.0.iter().copied().chain(whole);
        lengths.enumerate().scan(self.as_str(), |rest, (index, length)| {
            let stretch;
            (stretch, *rest) = rest.split_at(length);
            Some((stretch, index % 2 == 1))
        })
    }

    /// The text with a mark on each side of its Markdown, in which form it can pass through a template.
    pub fn to_marked(&self) -> String {
        let mark = |(text, is_literal): (&str, bool)| match is_literal || text.is_empty() {
            true => text.to_owned(),
            false => format!("{OPEN}{text}{CLOSE}"),
        };
        self.stretches().map(mark).collect()
    }

    /// `text`, laid out as in `marked`. If the two differ by more than marks, because a value held a mark or a filter
    /// cut one off, all of it is literal.
    pub fn from_marked(text: &str, marked: &str) -> Self {
        let (mut read, mut depth) = (Self::default(), 0);
        for piece in marked.split_inclusive([OPEN, CLOSE]) {
            read = read.with(piece.trim_end_matches([OPEN, CLOSE]), depth <= 0);
            depth += i32::from(piece.ends_with(OPEN)) - i32::from(piece.ends_with(CLOSE));
        }
        if depth == 0 && read.text == text { read } else { Self::plain(text) }
    }
}
