//! Why a value does not fit a type, in an author's words and not serde's.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use super::{Diagnostic, Document, child};

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    UnknownKey(String, &'static [&'static str]),
    UnknownChoice(String, &'static [&'static str]),
    Missing(&'static str),
    Mismatch(String),
    Other(String),
}

impl Kind {
    pub fn diagnose(&self, document: &Document, at: &str) -> Diagnostic {
        match self {
            Self::UnknownKey(key, known) => {
                document.error_at_key(at, format!("unknown key `{key}`")).suggesting(key, known.iter().copied())
            }
            Self::UnknownChoice(word, known) => {
                document.error(at, format!("`{word}` is not a choice here")).suggesting(word, known.iter().copied())
            }
            Self::Missing(key) => document.error_at_key(at, format!("`{key}` is missing")),
            Self::Mismatch(message) | Self::Other(message) => document.error(at, message),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{kind:?}")]
pub(super) struct Fault {
    pub kind: Kind,
    pub at: String,
    /// Whether it is at `at` itself, and not perhaps inside it.
    pub is_exact: bool,
}

impl Fault {
    fn new(kind: Kind) -> Self {
        Self { kind, at: String::new(), is_exact: false }
    }

    pub fn under(self, step: impl fmt::Display) -> Self {
        Self { at: child("", step) + self.at.as_str(), ..self }
    }

    /// For a fault that a visitor raised about the value that it was reading directly.
    pub fn exact(self) -> Self {
        Self { is_exact: self.is_exact || self.at.is_empty(), ..self }
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        Self::new(match message.strip_prefix("unknown field `").and_then(|rest| rest.strip_suffix('`')) {
            Some(key) => Kind::UnknownKey(key.to_owned(), &[]),
            None if message.contains("untagged enum") => {
                Kind::Other("this is not one of the forms allowed here".into())
            }
            None => Kind::Other(message),
        })
    }

    /// Never quotes the value, which may be a secret.
    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "`true` or `false`",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Str(_) | Unexpected::Char(_) => "text",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "nothing",
        };
        Self::new(Kind::Mismatch(format!("expected {}, found {found}", in_plain_words(expected))))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(Kind::Mismatch(format!("expected {}", in_plain_words(expected))))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(Kind::UnknownChoice(word.to_owned(), known))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::new(Kind::UnknownKey(key.to_owned(), known))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(Kind::Missing(key))
    }
}

fn in_plain_words(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    let plain = match expected.as_str() {
        "a string" | "path string" | "a borrowed string" | "variant identifier" => "text",
        "a boolean" => "`true` or `false`",
        "a sequence" => "a list",
        "f32" | "f64" => "a number",
        "i32" | "i64" => "a whole number",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        other if other.starts_with("a nonzero") => "a whole number, 1 or more",
        other if other.starts_with("struct ") || other.starts_with("internally tagged") => "a map of keys and values",
        other if other.starts_with("enum ") => "one word",
        other => other,
    };
    plain.to_owned()
}
