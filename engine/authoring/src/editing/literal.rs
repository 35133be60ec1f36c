//! A key's `default` or one of its `options`: a value that is typed as text, and read by the key's own type.

use baton_core::field::Kind;
use baton_text::{
    plain,
    yaml::{self, Document},
};
use serde_json::Value;

use super::fragment::flow;

#[derive(Clone, Copy, Debug)]
pub struct Literal {
    kind: Kind,
    /// An item that is left empty stays in its list, and a field that is left empty goes.
    is_item: bool,
}

impl Literal {
    /// For the place `at` in `file`. Outside a declaration, a value may have any type.
    pub fn at(file: &Value, at: &str) -> Self {
        let parent = yaml::split(at).map_or("", |(parent, _)| parent);
        let declaration = parent.strip_suffix("/options").filter(|_| file.pointer(parent).is_some_and(Value::is_array));
        let written = file.pointer(declaration.unwrap_or(parent)).unwrap_or(&Value::Null);
        Self::of(written, declaration.is_some())
    }

    fn of(declaration: &Value, is_item: bool) -> Self {
        let kind = declaration.get("type").unwrap_or(declaration).as_str().and_then(|kind| kind.parse().ok());
        // The options of a list are its items.
        Self { kind: kind.filter(|kind| !is_item || *kind != Kind::List).unwrap_or(Kind::Any), is_item }
    }

    /// What does not fit the type stays text, for the checker to explain.
    pub(super) fn read(self, text: &str) -> Value {
        let as_yaml = |text: &str| {
            let value = Document::parse("", text).ok()?.value().clone();
            self.kind.admit(value).ok().filter(|value| value.is_array() || value.is_object())
        };
        let is_bracketed = text.trim_start().starts_with(['[', '{']);
        let meant = match self.kind {
            _ if text.is_empty() => (!self.is_item).then_some(Value::Null),
            _ if let Ok(quoted) = serde_json::from_str::<String>(text) => Some(quoted.into()),
            Kind::String => None,
            Kind::List if !is_bracketed => as_yaml(text).or_else(|| as_yaml(&format!("[{text}]"))),
            Kind::List | Kind::Object => as_yaml(text),
            Kind::Any if is_bracketed => as_yaml(text),
            kind => kind.parse(text).ok().filter(|value| !value.is_null()),
        };
        meant.unwrap_or_else(|| text.into())
    }

    /// The text that reads back as `value`.
    pub fn show(self, value: &Value) -> String {
        match value {
            Value::String(text) if self.read(text) != *value => value.to_string(),
            Value::Array(_) | Value::Object(_) => flow(value),
            _ => plain(value),
        }
    }
}

/// Reads a declaration's default and options again, after its type has changed, where they then fit.
pub(super) fn retype(declaration: &mut Value) {
    let [field, item] = [false, true].map(|is_item| Literal::of(declaration, is_item));
    let convert = |literal: Literal, value: &mut Value| {
        let text = if value.is_string() { plain(value) } else { literal.show(value) };
        let converted = literal.kind.admit(value.clone()).or_else(|_| literal.kind.admit(literal.read(&text)));
        *value = converted.ok().filter(|it| !it.is_null()).unwrap_or(value.take());
    };
    declaration.get_mut("default").into_iter().for_each(|value| convert(field, value));
    let options = declaration.get_mut("options").and_then(Value::as_array_mut);
    options.into_iter().flatten().for_each(|value| convert(item, value));
}
