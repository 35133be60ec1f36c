//! Writes a document in a platform's markup. The platform says how each piece is spelt.

use super::{Block, Document, Style};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark<'a> {
    Bold,
    Italic,
    Strike,
    Link(&'a str),
}

pub trait Markup: Send + Sync {
    /// No message holds more characters than this.
    fn limit(&self) -> usize;
    /// Whether one message can be `written`, which reads as `text`.
    fn fits(&self, written: &str, text: &str) -> bool;
    /// What opens and what closes a mark.
    fn mark(&self, mark: Mark) -> (String, String);
    /// Text on one line, such that none of it is taken for markup.
    fn escape(&self, text: &str, in_link: bool) -> String;
    fn inline_code(&self, text: &str) -> String;
    /// An address that is its own label.
    fn bare_link(&self, address: &str) -> String;
    fn heading(&self, level: usize, written: &str) -> String;
    fn quote(&self, written: &str) -> String;
    fn code_block(&self, language: &str, text: &str) -> String;
}

impl Document {
    pub fn write(&self, markup: &dyn Markup) -> String {
        let stretches: Vec<_> = self.stretches().collect();
        let mut out = String::with_capacity(self.text.len());
        for block in stretches.chunk_by(|(_, a), (_, b)| a.block == b.block) {
            let kind = &block[0].1.block;
            let inner = match kind {
                Block::Code { .. } => block.iter().map(|(text, _)| *text).collect(),
                _ => write_inline(block, markup),
            };
            let body = inner.trim_end_matches('\n');
            out += &match kind {
                _ if body.trim().is_empty() => body.to_owned(),
                Block::Prose => body.to_owned(),
                Block::Heading(level) => markup.heading(*level, body),
                Block::Quote => markup.quote(body),
                Block::Code { language } => markup.code_block(language, body),
            };
            out += &inner[body.len()..];
        }
        out
    }

    pub fn fits(&self, markup: &dyn Markup) -> bool {
        markup.fits(&self.write(markup), &self.text)
    }
}

/// Marks hug their words and end with their line, since Discord reads them no other way.
fn write_inline(stretches: &[(&str, &Style)], markup: &dyn Markup) -> String {
    let mut line = Line { out: String::new(), open: Vec::new(), space: String::new(), markup };
    for (text, style) in stretches {
        for piece in text.split_inclusive('\n') {
            let words = piece.trim();
            let (before, after) = piece.split_at(piece.len() - piece.trim_start().len());
            line.space += before;
            if !words.is_empty() {
                line.write(words, style);
                line.space += &after[words.len()..];
            }
            if piece.ends_with('\n') {
                line.switch_to(&[]);
            }
        }
    }
    line.switch_to(&[]);
    line.out
}

struct Line<'a> {
    out: String,
    open: Vec<Mark<'a>>,
    /// Held back until it is known which marks end before it.
    space: String,
    markup: &'a dyn Markup,
}

impl<'a> Line<'a> {
    fn write(&mut self, words: &str, style: &'a Style) {
        let is_bare = !style.code && style.link.as_deref() == Some(words);
        let link = style.link.as_deref().filter(|_| !is_bare).map(Mark::Link);
        let marks = [
            link,
            style.bold.then_some(Mark::Bold),
            style.italic.then_some(Mark::Italic),
            style.strike.then_some(Mark::Strike),
        ];
        self.switch_to(&marks.into_iter().flatten().collect::<Vec<_>>());
        self.out += &match style.code {
            true => self.markup.inline_code(words),
            false if style.is_bullet => words.to_owned(),
            false if is_bare => self.markup.bare_link(words),
            false => self.markup.escape(words, link.is_some()),
        };
    }

    fn switch_to(&mut self, wanted: &[Mark<'a>]) {
        let kept = self.open.iter().take_while(|mark| wanted.contains(mark)).count();
        for mark in self.open.drain(kept..).rev() {
            self.out += &self.markup.mark(mark).1;
        }
        self.out += &std::mem::take(&mut self.space);
        for mark in wanted {
            if !self.open.contains(mark) {
                self.out += &self.markup.mark(*mark).0;
                self.open.push(*mark);
            }
        }
    }
}
