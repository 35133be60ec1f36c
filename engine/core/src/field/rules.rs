//! A field's `min`, `max`, `options` and `pattern`.

use std::cmp::Ordering;

use baton_expr::Number;
use baton_text::json::same;
use regex::Regex;
use serde_json::Value;

use super::Field;

impl Field {
    /// All but the type and `required`.
    pub(crate) fn obeys_rules(&self, value: &Value) -> Result<(), String> {
        let (size, unit) = match value {
            Value::Null => return Ok(()),
            Value::String(text) if text.is_empty() => return Ok(()),
            Value::String(text) => (Some(Number::int(text.chars().count() as i128)), " characters long"),
            Value::Array(items) => (Some(Number::int(items.len() as i128)), " items long"),
            other => (other.as_number().map(Number::from), ""),
        };
        let against = |bound: f64| Some(size.as_ref()?.cmp(&Number::float(bound).ok()?));
        if let Some(min) = self.min.filter(|min| against(*min) == Some(Ordering::Less)) {
            return Err(format!("must be at least {min}{unit}"));
        }
        if let Some(max) = self.max.filter(|max| against(*max) == Some(Ordering::Greater)) {
            return Err(format!("must be at most {max}{unit}"));
        }
        let chosen = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if let Some(options) = self
            .options
            .as_ref()
            .filter(|options| !chosen.iter().all(|one| options.iter().any(|option| same(one, option))))
        {
            return Err(format!(
                "must be one of: {}",
                options.iter().map(baton_text::plain).collect::<Vec<_>>().join(", ")
            ));
        }
        match (&self.pattern, value) {
            (Some(pattern), Value::String(text)) => match Regex::new(&format!("^(?:{pattern})$")) {
                Ok(regex) if regex.is_match(text) => Ok(()),
                _ => Err("is not in the expected form".into()),
            },
            _ => Ok(()),
        }
    }
}
