//! Cuts a document into messages, at the most natural places that fit.

use super::{Document, Markup};

impl Document {
    /// The parts in order, none of them blank. Only white space between them is lost.
    pub fn split(&self, markup: &dyn Markup) -> Vec<Document> {
        let (mut parts, mut start) = (Vec::new(), 0);
        let length = self.text.trim_end().len();
        loop {
            start = self.first_line_from(start);
            if start >= length {
                return parts;
            }
            let most = self.longest_fit(start, length, markup);
            let end = if most == length { length } else { self.best_cut(start, most) };
            // Less text can need more markup: half an address is no longer its own label.
            let end = if end == most || self.part(start, end).fits(markup) { end } else { most };
            parts.extend(Some(self.part(start, end)).filter(|part| !part.is_blank()));
            start = end;
        }
    }

    fn part(&self, start: usize, end: usize) -> Document {
        self.slice(start..start + self.text[start..end].trim_end().len())
    }

    /// Skips blank lines, and keeps the indentation of the next.
    fn first_line_from(&self, start: usize) -> usize {
        let rest = &self.text[start..];
        let space = &rest[..rest.len() - rest.trim_start().len()];
        start + space.rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn longest_fit(&self, start: usize, length: usize, markup: &dyn Markup) -> usize {
        let characters = self.text[start..length].char_indices().take(markup.limit());
        let ends: Vec<_> = characters.map(|(at, character)| start + at + character.len_utf8()).collect();
        let fits = |index: usize| self.part(start, ends[index]).fits(markup);
        let (mut good, mut bad) = (0, ends.len() - 1);
        if fits(bad) {
            return ends[bad];
        }
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            if fits(middle) { good = middle } else { bad = middle }
        }
        ends[good]
    }

    /// Before a code block rather than in it; else after a paragraph, a line, a sentence or a word.
    fn best_cut(&self, start: usize, most: usize) -> usize {
        if self.is_code_block_at(most) {
            let mut ends = self.stretches[..self.stretches.partition_point(|(end, _)| *end <= most)].iter().rev();
            let block_start = ends.find(|(end, _)| !self.is_code_block_at(end - 1)).map(|(end, _)| *end);
            if let Some(block_start) = block_start.filter(|at| *at > start) {
                return block_start;
            }
        }
        let window = &self.text[start..most];
        let late_enough = |at: &usize| *at >= window.len() / 3;
        let cut = ["\n\n", "\n", ". ", "。", " "]
            .iter()
            .find_map(|mark| Some(window.rfind(mark).filter(late_enough)? + mark.len()));
        cut.map_or(most, |cut| start + cut)
    }
}
