//! Reads Markdown. What chat cannot show, such as lists and tables, is laid out as text.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use baton_text::markdown::{Markdown, Masked};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

use super::{Block, Document, Style};

/// A longer address is shown as text, so that one link always fits in a message.
const LINK_BYTES: usize = 900;
/// Deeper lists are indented no further, and wider columns padded no further, so that output stays in proportion.
const INDENTS: usize = 6;
const COLUMN_WIDTH: usize = 32;

static BARE_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"https?://[^\s<>`]*[^\s<>`.,:;!?"')\]*]"#).expect("a valid pattern"));

impl Document {
    pub fn markdown(source: impl Into<Markdown>) -> Self {
        read(&source.into(), Reader::default())
    }

    /// Markdown that may hold a stranger's words. All of it is in a quote, and no link hides where it leads.
    pub fn quoted(source: impl Into<Markdown>) -> Self {
        let style = Style { block: Block::Quote, ..Style::default() };
        read(&source.into(), Reader { style, shows_addresses: true, ..Reader::default() })
    }
}

fn read(markdown: &Markdown, mut reader: Reader) -> Document {
    let masked = Masked::new(markdown);
    let source = masked.source();
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let parser = Parser::new_ext(source, options);
    let definitions = parser.reference_definitions().iter();
    let mut definitions: Vec<_> = definitions.map(|(name, it)| (name.to_lowercase(), it.span.clone())).collect();
    masked.events(parser).for_each(|event| reader.read(event));
    // `[Note]: something` is a link definition to Markdown, and a line of text to whoever wrote it.
    definitions.sort_by_key(|(_, span)| span.start);
    for (name, span) in definitions {
        if !reader.references.contains(&name) {
            reader.gap(1);
            reader.prose(&masked.restore(&source[span]));
        }
    }
    if reader.document.is_blank() {
        Document::default().with(markdown.as_str().trim(), &reader.style)
    } else {
        reader.document
    }
}

#[derive(Default)]
struct Reader {
    document: Document,
    style: Style,
    shows_addresses: bool,
    /// For each open tag, the style outside it; and for a link, the address to write after it and where it began.
    open: Vec<(Style, Option<(String, usize)>)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    table: Option<Vec<Vec<String>>>,
    references: HashSet<String>,
    owed_newlines: usize,
    after_bullet: bool,
}

impl Reader {
    fn read(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.prose(&text),
            Event::Code(text) => self.write(&text, &Style { code: true, ..self.style.clone() }),
            Event::SoftBreak | Event::HardBreak => self.prose("\n"),
            Event::TaskListMarker(done) => self.prose(if done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.gap(2);
                self.prose("———");
                self.gap(2);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let (outside, mut address) = (self.style.clone(), None);
        let quoted = outside.block == Block::Quote;
        match tag {
            Tag::Strong => self.style.bold = true,
            Tag::Emphasis => self.style.italic = true,
            Tag::Strikethrough => self.style.strike = true,
            Tag::Heading { .. } if quoted || self.after_bullet => self.style.bold = true,
            Tag::Heading { level, .. } => self.style.block = Block::Heading(level as usize),
            Tag::BlockQuote(_) => self.style.block = Block::Quote,
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.start_code(&info),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.start_code(""),
            Tag::Table(_) => {
                self.start_code("");
                self.table = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => self.table.iter_mut().for_each(|rows| rows.push(Vec::new())),
            Tag::TableCell => {
                self.table.iter_mut().flat_map(|rows| rows.last_mut()).for_each(|row| row.push(String::new()))
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => self.start_item(),
            Tag::Link { dest_url, id, .. } | Tag::Image { dest_url, id, .. } => {
                self.references.insert(id.to_lowercase());
                self.style.link = link(&dest_url).filter(|_| !self.shows_addresses && self.table.is_none());
                address = Some((dest_url.into_string(), self.document.text.len()));
            }
            _ => {}
        }
        self.open.push((outside, address));
    }

    fn end(&mut self, tag: TagEnd) {
        if tag == TagEnd::Table {
            let rows = self.table.take().unwrap_or_default();
            self.prose(&lay_out(&rows));
        }
        let (outside, address) = self.open.pop().unwrap_or_default();
        let inside = std::mem::replace(&mut self.style, outside);
        if let Some((address, start)) = address {
            let label = self.document.text.get(start..).unwrap_or_default().trim();
            if self.table.is_none() && label.is_empty() {
                self.prose(&address);
            } else if inside.link.is_none() && label != address && !address.is_empty() {
                self.prose(&format!(" ({address})"));
            }
        }
        match tag {
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap(2);
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::BlockQuote(_) | TagEnd::Table => self.gap(2),
            TagEnd::CodeBlock | TagEnd::HtmlBlock => self.gap(2),
            _ => {}
        }
        if inside.block != self.style.block {
            self.gap(1);
        }
    }

    fn start_code(&mut self, info: &str) {
        let is_name =
            |word: &str| word.len() <= 20 && word.chars().all(|c| c.is_ascii_alphanumeric() || "+#_-".contains(c));
        let language = if is_name(info) { info } else { "" };
        // People also start their code on the line of the fence.
        let first_line = if is_name(info) { String::new() } else { format!("{info}\n") };
        if self.style.block == Block::Quote {
            self.style.code = true;
        } else {
            self.style.block = Block::Code { language: language.into() };
        }
        self.gap(1);
        self.prose(&first_line);
    }

    fn start_item(&mut self) {
        let indent = "   ".repeat(self.lists.len().saturating_sub(1).min(INDENTS));
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, number.saturating_add(1))),
            _ => "•".to_owned(),
        };
        self.gap(1);
        self.write(&format!("{indent}{bullet} "), &Style { is_bullet: true, ..self.style.clone() });
        self.after_bullet = true;
    }

    /// Asks for line breaks before whatever comes next. A list stays close together.
    fn gap(&mut self, newlines: usize) {
        self.owed_newlines = self.owed_newlines.max(if self.lists.is_empty() { newlines } else { 1 });
    }

    fn prose(&mut self, text: &str) {
        let style = self.style.clone();
        let mut written = 0;
        if style.link.is_none() && !style.code && !matches!(style.block, Block::Code { .. }) {
            for found in BARE_LINK.find_iter(text) {
                self.write(&text[written..found.start()], &style);
                self.write(found.as_str(), &Style { link: link(found.as_str()), ..style.clone() });
                written = found.end();
            }
        }
        self.write(&text[written..], &style);
    }

    fn write(&mut self, text: &str, style: &Style) {
        if let Some(cell) = self.table.as_mut().and_then(|rows| rows.last_mut()?.last_mut()) {
            return cell.push_str(text);
        }
        if text.is_empty() {
            return;
        }
        if let Some((_, before)) = self.document.stretches.last() {
            // Each kind of block has lines of its own.
            let owed = self.owed_newlines.max(usize::from(before.block != style.block));
            let present = self.document.text.bytes().rev().take(2).take_while(|byte| *byte == b'\n').count();
            let block =
                if before.block == Block::Quote && style.block == Block::Quote { Block::Quote } else { Block::Prose };
            self.document.push(&"\n".repeat(owed.saturating_sub(present)), &Style { block, ..Style::default() });
        }
        (self.owed_newlines, self.after_bullet) = (0, false);
        self.document.push(text, style);
    }
}

/// Only web addresses become links: `tg://user` would notify somebody.
fn link(address: &str) -> Option<Arc<str>> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let is_local = url.host_str() == Some("localhost") && !address.contains('@');
    let usable = (is_local || url.host_str()?.contains('.')) && url.as_str().len() <= LINK_BYTES;
    let is_tidy =
        address.chars().all(|c| c.is_ascii_graphic() && !"<>\"`\\".contains(c)) && address.starts_with("http");
    usable.then(|| if is_tidy { address } else { url.as_str() }.into())
}

fn lay_out(rows: &[Vec<String>]) -> String {
    let columns = rows.first().map_or(0, Vec::len);
    let widest = |column| {
        rows.iter().filter_map(|row: &Vec<String>| row.get(column)).map(|cell: &String| cell.chars().count()).max()
    };
    let widths: Vec<_> = (0..columns).map(|column| widest(column).unwrap_or(0).min(COLUMN_WIDTH)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
