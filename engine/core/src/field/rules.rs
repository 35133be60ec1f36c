//! A field's `min`, `max`, `options` and `pattern`.

use std::cmp::Ordering;

use baton_expr::Number;
use baton_text::json::same;
use regex::Regex;
use serde_json::Value;

use super::Field;
use crate::phrases::{Phrase, Wording};

impl Field {
    /// All but the type and `required`.
    pub(crate) fn obeys_rules(&self, value: &Value) -> Result<(), Wording> {
        let (size, bounds): (_, [Phrase; 2]) = match value {
            Value::Null => return Ok(()),
            Value::String(text) if text.is_empty() => return Ok(()),
            Value::String(text) => {
                (Some(Number::int(text.chars().count() as i128)), [|it| &it.answer_too_short, |it| &it.answer_too_long])
            }
            Value::Array(items) => {
                (Some(Number::int(items.len() as i128)), [|it| &it.answer_too_few, |it| &it.answer_too_many])
            }
            other => (other.as_number().map(Number::from), [|it| &it.answer_too_small, |it| &it.answer_too_large]),
        };
        let against = |bound: f64| Some(size.as_ref()?.cmp(&Number::float(bound).ok()?));
        if let Some(min) = self.min.filter(|min| against(*min) == Some(Ordering::Less)) {
            return Err(Wording::of(bounds[0]).with("limit", min));
        }
        if let Some(max) = self.max.filter(|max| against(*max) == Some(Ordering::Greater)) {
            return Err(Wording::of(bounds[1]).with("limit", max));
        }
        let chosen = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if let Some(options) = self
            .options
            .as_ref()
            .filter(|options| !chosen.iter().all(|one| options.iter().any(|option| same(one, option))))
        {
            return Err(Wording::of(|it| &it.answer_not_option)
                .with("options", options.iter().map(baton_text::plain).collect::<Vec<_>>().join(", ")));
        }
        match (&self.pattern, value) {
            (Some(pattern), Value::String(text)) => match Regex::new(&format!("^(?:{pattern})$")) {
                Ok(regex) if regex.is_match(text) => Ok(()),
                _ => Err(Wording::of(|it| &it.answer_not_pattern)),
            },
            _ => Ok(()),
        }
    }
}
