//! Putting a test's stand-ins in place of the names and ids of a recorded run.

use baton_core::masking::email_addresses;
use indexmap::IndexMap;
use regex::{Captures, Regex, RegexBuilder};
use serde_json::Value;

#[derive(Default)]
pub struct Pseudonyms(IndexMap<String, String>);

impl Pseudonyms {
    pub fn add(&mut self, real: &str, stand_in: &str) {
        if real.chars().count() > 1 {
            self.0.entry(real.to_lowercase()).or_insert_with(|| stand_in.to_owned());
        }
    }

    /// People are called by a part of their name too.
    pub fn add_name(&mut self, name: &str, stand_in: &str) {
        let parts =
            name.split(|it: char| !it.is_alphanumeric()).filter(|part| part.chars().count() > 2 || !part.is_ascii());
        [name].into_iter().chain(parts).for_each(|part| self.add(part, stand_in));
    }

    /// Replaces them in each of `values`, along with any e-mail address.
    pub fn apply(mut self, values: Vec<&mut Value>) {
        let mut addresses = 0;
        for value in &values {
            baton_text::each_string(value, &mut |text| {
                for address in email_addresses(text) {
                    addresses += usize::from(!self.0.contains_key(&address.to_lowercase()));
                    self.add(address, &format!("user{addresses}@example.com"));
                }
            });
        }
        self.0.sort_by(|one, _, other, _| other.len().cmp(&one.len()));
        // Scripts without spaces have no boundaries between words.
        let edge =
            |end: Option<char>| if end.is_some_and(|it| it.is_alphanumeric() && it < '\u{590}') { r"\b" } else { "" };
        let word = |real: &String| {
            format!("{}{}{}", edge(real.chars().next()), regex::escape(real), edge(real.chars().last()))
        };
        let words = Vec::from_iter(self.0.keys().map(word)).join("|");
        let pattern = RegexBuilder::new(&words).case_insensitive(true).size_limit(usize::MAX).build();
        let pattern = pattern.expect("every word is escaped");
        values.into_iter().filter(|_| !words.is_empty()).for_each(|value| self.replace(&pattern, value));
    }

    fn replace(&self, pattern: &Regex, value: &mut Value) {
        let stand_in = |found: &Captures| self.0.get(&found[0].to_lowercase()).map_or("…", String::as_str).to_owned();
        match value {
            Value::String(text) => *text = pattern.replace_all(text, stand_in).into_owned(),
            Value::Number(number) if let Some(other) = self.0.get(&number.to_string()) => {
                *value = other.parse::<i64>().map_or_else(|_| other.as_str().into(), Value::from);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace(pattern, item)),
            Value::Object(entries) => entries.values_mut().for_each(|item| self.replace(pattern, item)),
            _ => {}
        }
    }
}
