//! From a value to a Rust type, with every fault and its place.
//!
//! serde stops at the first fault. So each fault is noted, the part at fault is dropped, and the rest is read again.

use std::collections::HashSet;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, Unexpected, Visitor};
use serde_json::Value;

use super::{Diagnostic, Diagnostics, Document, child, closest, split};

/// Each fault costs one more reading, and nobody mends more than this at once.
pub(super) const MAX_FAULTS: usize = 50;

pub(super) fn salvage<T: DeserializeOwned>(
    document: &Document,
    pointer: &str,
    mut value: Value,
    faults: &mut Diagnostics,
) -> Option<T> {
    // Places whose fault has been reported, so that their absence is not reported too.
    let mut excused = HashSet::new();
    // Items dropped from lists, which moved those after them.
    let mut dropped = Vec::new();
    for _ in 0..MAX_FAULTS {
        let fault = match read::<T>(&value) {
            Ok(typed) => return Some(typed),
            Err(fault) => fault,
        };
        let at = if fault.is_exact { fault.at.clone() } else { narrow::<T>(&value, &fault) };
        let written =
            dropped.iter().rev().fold(at.clone(), |at, (list, index): &(String, _)| unshift(at, list, *index));
        match &fault.kind {
            Kind::Missing(key) if excused.contains(&child(&written, key)) => {}
            Kind::Other(_) if excused.iter().any(|inner: &String| inner.starts_with(&format!("{written}/"))) => {}
            kind => faults.push(kind.diagnose(document, &format!("{pointer}{written}"))),
        }
        if let (Kind::UnknownKey(key, known), Some((parent, _))) = (&fault.kind, split(&written)) {
            excused.extend(closest(key, known.iter().copied()).map(|meant| child(parent, meant)));
        }
        excused.insert(written);
        dropped.extend(remove(&mut value, &at)?);
    }
    None
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    T::deserialize(Reader(value))
}

/// Removes a part, and tells the list and index if it was an item. `None` for the whole.
fn remove(value: &mut Value, pointer: &str) -> Option<Option<(String, usize)>> {
    let (parent, step) = split(pointer)?;
    match value.pointer_mut(parent)? {
        Value::Object(entries) => entries.shift_remove(&step).map(|_| None),
        Value::Array(items) => {
            let index = step.parse().ok().filter(|index| *index < items.len())?;
            items.remove(index);
            Some(Some((parent.to_owned(), index)))
        }
        _ => None,
    }
}

/// What a pointer was before an item was dropped from `list`.
fn unshift(pointer: String, list: &str, dropped: usize) -> String {
    let Some(rest) = pointer.strip_prefix(list).and_then(|rest| rest.strip_prefix('/')) else { return pointer };
    let (index, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match index.parse::<usize>() {
        Ok(index) if index >= dropped => format!("{list}/{}{rest}", index + 1),
        _ => pointer,
    }
}

/// Tagged and flattened types read a copy of their value, so a fault is known only to be somewhere inside it. It is in
/// the innermost part without which it goes away.
fn narrow<T: DeserializeOwned>(whole: &Value, fault: &Fault) -> String {
    let mut at = fault.at.clone();
    loop {
        let mut parts: Vec<_> = match whole.pointer(&at) {
            Some(Value::Object(entries)) => entries.iter().map(|(key, value)| (child(&at, key), value)).collect(),
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (child(&at, index), item)).collect()
            }
            _ => return at,
        };
        // Without its tag, a value has another fault wherever this one is.
        let is_tag = |pointer: &str| pointer.ends_with("/type");
        parts.sort_by_key(|(pointer, _)| is_tag(pointer));
        let is_culprit = |(pointer, part): &(String, &Value)| {
            let is_possible = match &fault.kind {
                Kind::Missing(_) => part.is_object() || part.is_array(),
                Kind::UnknownKey(key, _) if *pointer == child(&at, key) => return true,
                Kind::UnknownKey(..) => part.is_object() || part.is_array(),
                Kind::Other(_) => !is_tag(pointer),
                Kind::UnknownChoice(..) | Kind::Mismatch(_) => true,
            };
            let mut without = whole.clone();
            is_possible
                && remove(&mut without, pointer).is_some()
                && read::<T>(&without).err().is_none_or(|other| other.kind != fault.kind || other.at != fault.at)
        };
        match (parts.into_iter().take(MAX_FAULTS).find(is_culprit), &fault.kind) {
            (Some((pointer, _)), Kind::UnknownKey(key, _)) if pointer == child(&at, key) => return pointer,
            (Some((pointer, _)), _) => at = pointer,
            (None, _) => return at,
        }
    }
}

#[derive(Debug, PartialEq)]
enum Kind {
    UnknownKey(String, &'static [&'static str]),
    UnknownChoice(String, &'static [&'static str]),
    Missing(&'static str),
    Mismatch(String),
    Other(String),
}

impl Kind {
    fn diagnose(&self, document: &Document, at: &str) -> Diagnostic {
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
struct Fault {
    kind: Kind,
    at: String,
    /// Whether it is at `at` itself, and not perhaps inside it.
    is_exact: bool,
}

impl Fault {
    fn new(kind: Kind) -> Self {
        Self { kind, at: String::new(), is_exact: false }
    }

    fn under(self, step: impl fmt::Display) -> Self {
        Self { at: child("", step) + self.at.as_str(), ..self }
    }

    /// For a fault that a visitor raised about the value that it was reading directly.
    fn exact(self) -> Self {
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

/// Reads a value as YAML means it: `name: 7` is text where text is wanted, and `state:` alone is an empty map.
struct Reader<'a>(&'a Value);

/// A value put in by `${NAME}` is text whatever it holds.
macro_rules! scalars_from_text {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            let scalar = self.0.as_str().and_then(|text| text.parse::<Value>().ok());
            Reader(scalar.as_ref().filter(|value| value.is_number() || value.is_boolean()).unwrap_or(self.0))
                .deserialize_any(visitor)
                .map_err(Fault::exact)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(entries) => visitor.visit_map(Entries { entries: entries.iter(), current: None }),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            _ => self.deserialize_any(visitor).map_err(Fault::exact),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_string(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let empty = Value::Array(Vec::new());
        Reader(if self.0.is_null() { &empty } else { self.0 }).deserialize_any(visitor).map_err(Fault::exact)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let empty = Value::Object(serde_json::Map::new());
        match self.0 {
            Value::Null => Reader(&empty).deserialize_any(visitor),
            Value::Array(_) => Err(<Fault as de::Error>::invalid_type(Unexpected::Seq, &visitor).exact()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor).map_err(Fault::exact)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::String(word) => visitor.visit_enum(StrDeserializer::new(word)),
            Value::Object(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries { entries: entries.iter(), current: None }))
            }
            Value::Object(_) => Err(<Fault as de::Error>::custom("expected exactly one key here").exact()),
            _ => self.deserialize_any(visitor),
        }
    }

    scalars_from_text! {
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    serde::forward_to_deserialize_any! { i8 i16 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.0
            .next()
            .map(|(index, item)| seed.deserialize(Reader(item)).map_err(|fault| fault.under(index)))
            .transpose()
    }
}

struct Entries<'a> {
    entries: serde_json::map::Iter<'a>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.current = self.entries.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        seed.deserialize(Reader(&key.as_str().into())).map(Some).map_err(|fault| fault.exact().under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let (key, value) = self.current.take().ok_or_else(|| <Fault as de::Error>::custom("a value has no key"))?;
        seed.deserialize(Reader(value)).map_err(|fault| fault.under(key))
    }
}
