//! A web page's own text, without its menus, its scripts and what it hides. It builds no tree, so no nesting is too deep.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::{BlockKind, Document, one_line};

const UNSEEN: [&str; 10] =
    ["script", "style", "nav", "footer", "template", "noscript", "svg", "select", "iframe", "dialog"];
pub(super) const EMPTY: [&str; 10] = ["br", "hr", "img", "input", "meta", "link", "source", "wbr", "col", "embed"];
const BLOCKS: [&str; 14] = [
    "p",
    "div",
    "section",
    "article",
    "main",
    "header",
    "aside",
    "blockquote",
    "ul",
    "ol",
    "dl",
    "details",
    "summary",
    "hr",
];

#[derive(Default)]
struct Reader {
    document: Document,
    text: String,
    /// The element whose content is being left out, and how many of its name are open.
    unseen: Option<(String, usize)>,
    /// The open heading's id; or else the latest one, which may be that of the section around the next heading.
    anchor: Option<String>,
    is_in_heading: bool,
    is_in_code: bool,
    /// The cells of the open table's row so far, and its finished rows.
    table: Option<(usize, usize)>,
    link: Option<String>,
}

pub(super) fn read(html: &str) -> Document {
    let (mut emitter, mut reader) = (DefaultEmitter::<()>::default(), Reader::default());
    emitter.naively_switch_states(true);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        match token {
            Token::StartTag(tag) => reader.open(&String::from_utf8_lossy(&tag.name), &tag),
            Token::EndTag(tag) => reader.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if reader.unseen.is_none() => reader.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    reader.flush(BlockKind::Prose);
    reader.document
}

fn heading_level(name: &str) -> Option<u8> {
    name.strip_prefix('h')?.parse().ok()
}

impl Reader {
    fn open(&mut self, name: &str, tag: &StartTag<()>) {
        let attribute =
            |name: &str| tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it).into_owned());
        let has_content = !tag.self_closing && !EMPTY.contains(&name);
        if let Some((unseen, depth)) = &mut self.unseen {
            return *depth += usize::from(unseen == name && has_content);
        }
        let is_hidden = attribute("hidden").is_some()
            || attribute("role").is_some_and(|it| it == "navigation")
            || attribute("style").is_some_and(|it| it.replace(' ', "").to_lowercase().contains("display:none"));
        let is_permalink = self.is_in_heading && attribute("class").is_some_and(|it| it.contains("headerlink"));
        if has_content && (is_hidden || is_permalink || UNSEEN.contains(&name)) {
            return self.unseen = Some((name.to_owned(), 1));
        }
        match (name, &mut self.table) {
            ("td" | "th", Some((cells, _))) => {
                self.text += if *cells == 0 { "| " } else { " | " };
                *cells += 1;
            }
            ("tr", Some(_)) => self.end_row(),
            ("a", _) => self.link = attribute("href").filter(|it| it.starts_with("http") && !self.is_in_heading),
            (_, Some(_)) if heading_level(name).is_none() => {
                self.write(if BLOCKS.contains(&name) || name == "br" { " " } else { "" })
            }
            ("br" | "dt" | "dd", _) => self.text.push('\n'),
            ("sup", _) => self.text.push('^'),
            ("li", _) => self.text += "\n- ",
            _ if matches!(name, "table" | "pre" | "title") || heading_level(name).is_some() => {
                self.flush(BlockKind::Prose);
                (self.table, self.is_in_code) = ((name == "table").then_some((0, 0)), name == "pre");
                self.is_in_heading = heading_level(name).is_some();
            }
            _ if BLOCKS.contains(&name) && !self.is_in_code && !self.is_in_heading => self.flush(BlockKind::Prose),
            _ => {}
        }
        if let Some(id) = attribute("id").or(attribute("name").filter(|_| name == "a")) {
            self.anchor = Some(id);
        }
    }

    fn close(&mut self, name: &str) {
        if let Some((unseen, depth)) = &mut self.unseen {
            *depth -= usize::from(unseen == name);
            return drop(self.unseen.take_if(|(_, depth)| *depth == 0));
        }
        match (name, heading_level(name)) {
            (_, Some(level)) if std::mem::take(&mut self.is_in_heading) => {
                let heading = std::mem::take(&mut self.text).replace(['¶', '\u{200B}'], "");
                self.document.begin_section(level, heading.trim().trim_matches('#'), self.anchor.take());
            }
            ("title", _) => {
                self.document.title = Some(one_line(&std::mem::take(&mut self.text))).filter(|it| !it.is_empty())
            }
            ("a", _) => {
                self.text.extend(self.link.take().filter(|it| !self.text.ends_with(it)).map(|it| format!(" ({it})")))
            }
            ("pre", _) if std::mem::take(&mut self.is_in_code) => {
                self.text = format!("```\n{}\n```", self.text.trim_matches('\n'));
                self.flush(BlockKind::Code);
            }
            ("table", _) => {
                self.end_row();
                self.flush(BlockKind::Table);
                self.table = None;
            }
            _ if BLOCKS.contains(&name) && self.table.is_none() && !self.is_in_code && !self.is_in_heading => {
                self.flush(BlockKind::Prose)
            }
            _ => {}
        }
    }

    fn end_row(&mut self) {
        if let Some((cells @ 1.., rows)) = self.table {
            self.text += " |\n";
            if rows == 0 {
                self.text += &format!("{}|\n", "|---".repeat(cells));
            }
            self.table = Some((0, rows + 1));
        }
    }

    fn write(&mut self, text: &str) {
        if !self.is_in_heading && !text.trim().is_empty() {
            self.anchor = None;
        }
        for next in text.chars() {
            match next {
                _ if self.is_in_code || !next.is_whitespace() => self.text.push(next),
                _ if !self.text.is_empty() && !self.text.ends_with([' ', '\n']) => self.text.push(' '),
                _ => {}
            }
        }
    }

    fn flush(&mut self, kind: BlockKind) {
        self.document.add(kind, &std::mem::take(&mut self.text));
    }
}
