//! The one YAML reader. A file becomes a JSON value that remembers where each key and value was written.
//!
//! A place in a document is a JSON pointer, such as `/nodes/3/transition`; the whole of it is `""`.

mod diagnostic;
mod fault;
mod parse;
mod reader;
mod recovery;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fmt::Display, io::Read, ops::Range, path::Path, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    diagnostic::{Diagnostic, Diagnostics, Severity, closest, did_you_mean},
    recovery::{Incomplete, Recovery},
};

/// Several times the size of a pipeline of a thousand nodes.
const MAX_FILE_BYTES: usize = 4 << 20;

/// The pointer to a key or an index of the value at `parent`.
pub fn child(parent: &str, step: impl Display) -> String {
    format!("{parent}/{}", step.to_string().replace('~', "~0").replace('/', "~1"))
}

/// A pointer's parent, and its last key or index.
pub fn split(pointer: &str) -> Option<(&str, String)> {
    pointer.rsplit_once('/').map(|(parent, step)| (parent, step.replace("~1", "/").replace("~0", "~")))
}

/// Reads a file of UTF-8 text, unless it is too large.
pub fn read_text(path: &Path) -> Result<String, Diagnostics> {
    let fault = |message: String| Diagnostic::in_file(&path.display().to_string(), message);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(format!("cannot read this file: {error}")))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(fault(too_large()).into());
    }
    String::from_utf8(bytes)
        .map_err(|_| fault("this file is not UTF-8 text".into()).with_help("save it as UTF-8").into())
}

fn too_large() -> String {
    format!("this file is larger than {} MiB", MAX_FILE_BYTES >> 20)
}

#[derive(Clone, Debug)]
struct Place {
    key: Option<Range<usize>>,
    value: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Document {
    file: String,
    source: Arc<str>,
    value: Value,
    places: HashMap<String, Place>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&path.display().to_string(), &read_text(path)?)
    }

    /// `file` is the name that diagnostics show.
    pub fn parse(file: &str, source: &str) -> Result<Self, Diagnostics> {
        Self::parse_as(file, source, false).map(|(document, _)| document)
    }

    /// For other products' files, in which a repeated key replaces the first. Each repeat gives a warning.
    pub fn parse_leniently(file: &str, source: &str) -> Result<(Self, Diagnostics), Diagnostics> {
        Self::parse_as(file, source, true)
    }

    fn parse_as(file: &str, source: &str, lenient: bool) -> Result<(Self, Diagnostics), Diagnostics> {
        if source.len() > MAX_FILE_BYTES {
            return Err(Diagnostic::in_file(file, too_large()).into());
        }
        let source = source.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").into();
        let mut document = Self { file: file.to_owned(), source, value: Value::Null, places: HashMap::new() };
        parse::fill(&mut document, lenient).map(|warnings| (document, warnings))
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The text that spans refer to: without a byte order mark, and with LF for every line ending.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Null for an empty file.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// For changes between parsing and deserializing. Places stay as they were written.
    pub fn value_mut(&mut self) -> &mut Value {
        &mut self.value
    }

    /// Lets `change` edit each string value, given its pointer. What it refuses is reported there.
    pub fn map_strings(&mut self, mut change: impl FnMut(&str, &mut String) -> Result<(), String>) -> Diagnostics {
        let mut pointers: Vec<_> = self.places.iter().map(|(pointer, place)| (place.value.start, pointer)).collect();
        pointers.sort();
        let mut faults = Diagnostics::default();
        for (_, pointer) in pointers {
            if let Some(Value::String(text)) = self.value.pointer_mut(pointer)
                && let Err(message) = change(pointer, text)
            {
                faults.push(self.error(pointer, message));
            }
        }
        faults
    }

    /// The value at `pointer` as a `T`, or every fault in it. Nothing at all reads as an empty map or list.
    pub fn deserialize<T: DeserializeOwned>(&self, pointer: &str) -> Result<T, Diagnostics> {
        let value = self.value.pointer(pointer).cloned().unwrap_or_default();
        let Recovery { typed, faults, .. } = self.recovery(pointer, value, Incomplete::Dropped);
        typed.filter(|_| faults.is_empty()).ok_or(faults)
    }

    /// The place of the pointer, or else of its nearest ancestor, which is marked by its key.
    fn place(&self, pointer: &str) -> Place {
        match (self.places.get(pointer), split(pointer)) {
            (Some(place), _) => place.clone(),
            (None, Some((parent, _))) => Place { key: None, value: self.key_span(parent) },
            (None, None) => Place { key: None, value: 0..0 },
        }
    }

    /// The bytes of a scalar. A list or a map is marked by its key, or else by where it starts.
    pub fn span(&self, pointer: &str) -> Range<usize> {
        self.place(pointer).value
    }

    pub fn key_span(&self, pointer: &str) -> Range<usize> {
        let place = self.place(pointer);
        place.key.unwrap_or(place.value)
    }

    /// Where the bytes `inner` of the string at `pointer` were written, whatever its quotes and folding.
    pub fn span_within(&self, pointer: &str, inner: Range<usize>) -> Range<usize> {
        let whole = self.span(pointer);
        let text = self.value.pointer(pointer).and_then(Value::as_str);
        text.and_then(|text| parse::locate(&self.source, whole.clone(), text, inner)).unwrap_or(whole)
    }

    /// The line of a key, from 1.
    pub fn line(&self, pointer: &str) -> usize {
        self.error_at_key(pointer, "").line
    }

    /// An error about the value at `pointer`.
    pub fn error(&self, pointer: &str, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.span(pointer), message)
    }

    pub fn error_at_key(&self, pointer: &str, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.key_span(pointer), message)
    }

    pub fn error_at(&self, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.file, &self.source, span, message.into())
    }
}
