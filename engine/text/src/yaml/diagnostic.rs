//! Findings about a file, shown as a compiler shows them.

use std::{
    fmt,
    ops::{Deref, Range},
    sync::Arc,
};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One finding. It displays as one line, which quotes nothing of the file; [`Self::render`] adds the snippet.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    /// From 1, or 0 when it is about the file as a whole.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    pub span: Range<usize>,
    pub message: String,
    pub help: Option<String>,
    #[serde(skip)]
    source: Option<Arc<str>>,
}

impl Diagnostic {
    /// An error about a file as a whole.
    pub fn in_file(file: &str, message: impl Into<String>) -> Self {
        let (file, message) = (file.to_owned(), message.into());
        Self { severity: Severity::Error, file, line: 0, column: 0, span: 0..0, message, help: None, source: None }
    }

    pub(super) fn at(file: &str, source: &Arc<str>, span: Range<usize>, message: String) -> Self {
        let start = source.floor_char_boundary(span.start);
        let span = start..source.ceil_char_boundary(span.end.clamp(start, source.len()));
        let before = &source[..start];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.rsplit('\n').next().unwrap_or_default().chars().count();
        Self { line, column, span, source: Some(source.clone()), ..Self::in_file(file, message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds [`did_you_mean`] as its help.
    pub fn suggesting<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { help: did_you_mean(word, known).or(self.help), ..self }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn render(&self, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let group = Group::with_title(level.primary_title(&self.message));
        let group = match self.source.as_deref() {
            Some(source) => {
                // Only the line where it starts, however long the file or the value.
                let start = source[..self.span.start].rfind('\n').map_or(0, |at| at + 1);
                let line = source[start..].split('\n').next().unwrap_or_default();
                let marked =
                    AnnotationKind::Primary.span(self.span.start - start..(self.span.end - start).min(line.len()));
                group.element(Snippet::source(line).line_start(self.line).path(&self.file).annotation(marked))
            }
            None => group.element(Origin::path(&self.file)),
        };
        let group = group.elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.file)?;
        if self.line > 0 {
            write!(formatter, ":{}:{}", self.line, self.column)?;
        }
        write!(formatter, ": {}", self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, " ({help})"))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.severity)
    }
}

/// Findings, which display with their snippets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(Diagnostic::is_error)
    }

    /// Puts them in the order of their files and lines, each once.
    pub fn sort(&mut self) {
        self.0.sort_by(|a, b| (&a.file, a.span.start, &a.message).cmp(&(&b.file, b.span.start, &b.message)));
        self.0.dedup_by(|a, b| (&a.file, &a.span, &a.message) == (&b.file, &b.span, &b.message));
    }

    pub fn render(&self, colour: bool) -> String {
        self.iter().map(|diagnostic| diagnostic.render(colour)).collect::<Vec<_>>().join("\n\n")
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostics {}

/// No name is longer, and comparing two words takes the product of their lengths.
const MAX_COMPARED_BYTES: usize = 128;
/// A longer list of choices is no help.
const MAX_LISTED: usize = 24;

/// The known word that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = (word.chars().count() + 1) / 3;
    known
        .into_iter()
        .filter(|known| word.len() <= MAX_COMPARED_BYTES && known.len().abs_diff(word.len()) <= tolerance)
        .map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

/// Suggests the closest known word, or else lists them if they are few.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<_> = known.into_iter().collect();
    match closest(word, known.iter().copied()) {
        Some(closest) => Some(format!("did you mean `{closest}`?")),
        None if known.is_empty() || known.len() > MAX_LISTED => None,
        None => Some(format!("the choices are `{}`", known.join("`, `"))),
    }
}
