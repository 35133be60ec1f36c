//! A file as sections of blocks, whatever its format.

mod html;
mod markdown;

use std::path::Path;

pub(crate) use self::markdown::read as markdown;

/// Of a heading, and of a title.
const HEADING_CHARACTERS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Markdown,
    Mdx,
    Html,
    Text,
    Pdf,
}

#[derive(Debug, Default)]
pub(crate) struct Document {
    pub title: Option<String>,
    /// In place of the one that its path gives.
    pub url: Option<String>,
    /// In place of the file's name in its address, or of its whole path if it begins with `/`.
    pub slug: Option<String>,
    pub sections: Vec<Section>,
}

#[derive(Debug, Default)]
pub(crate) struct Section {
    /// Its own and those above it, outermost first, each with its level.
    pub headings: Vec<(u8, String)>,
    pub anchor: Option<String>,
    pub blocks: Vec<Block>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub text: String,
    pub kind: BlockKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BlockKind {
    Prose,
    Code,
    Table,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match &*path.extension()?.to_str()?.to_lowercase() {
            "md" | "markdown" => Self::Markdown,
            "mdx" => Self::Mdx,
            "html" | "htm" => Self::Html,
            "txt" => Self::Text,
            "pdf" => Self::Pdf,
            _ => return None,
        })
    }

    pub fn read(self, bytes: &[u8], read_pdf: crate::ReadPdf) -> Result<Document, String> {
        let text = || match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
            _ => Err("it is not UTF-8; save it in that encoding".to_owned()),
        };
        match self {
            Self::Markdown | Self::Mdx => markdown::read_file(&text()?, self == Self::Mdx),
            Self::Html => Ok(html::read(&text()?)),
            Self::Text => Ok(Document::default().with_paragraphs(&text()?)),
            Self::Pdf => pages(&read_pdf(bytes).ok_or("it is damaged, has a password, or takes too long to read")?),
        }
    }
}

fn pages(pages: &[String]) -> Result<Document, String> {
    if pages.iter().all(|page| page.trim().is_empty()) {
        return Err("it has no text, as with a scan".into());
    }
    Ok((1..).zip(pages).fold(Document::default(), |mut document, (number, page)| {
        document.sections.push(Section { anchor: Some(format!("page={number}")), ..Section::default() });
        document.with_paragraphs(page)
    }))
}

impl Document {
    fn with_paragraphs(mut self, text: &str) -> Self {
        let lines = Vec::from_iter(text.lines().map(str::trim_end));
        lines.split(|line| line.is_empty()).for_each(|lines| self.add(BlockKind::Prose, &lines.join("\n")));
        self
    }

    fn begin_section(&mut self, level: u8, heading: &str, anchor: Option<String>) {
        let mut headings = self.sections.last().map(|it| it.headings.clone()).unwrap_or_default();
        headings.retain(|(above, _)| *above < level);
        headings.extend(Some((level, one_line(heading))).filter(|(_, it)| !it.is_empty()));
        self.sections.push(Section { headings, anchor, blocks: Vec::new() });
    }

    fn add(&mut self, kind: BlockKind, text: &str) {
        if text.contains(char::is_alphanumeric) {
            let mut section = self.sections.pop().unwrap_or_default();
            section.blocks.push(Block { text: text.trim().to_owned(), kind });
            self.sections.push(section);
        }
    }
}

pub(crate) fn one_line(text: &str) -> String {
    baton_text::shorten(&baton_text::one_line(text), HEADING_CHARACTERS)
}
