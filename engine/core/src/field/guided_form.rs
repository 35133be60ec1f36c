//! A form that is filled in one reply at a time.

use std::time::Duration;

use baton_text::plain;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Entries, Entry, Field, Kind};
use crate::phrases::Phrases;

const MOST_OPTIONS: usize = 25;

/// Stored as JSON, so its names are fixed.
#[derive(Clone, Serialize, Deserialize)]
pub struct GuidedForm {
    /// Those still to be asked for.
    pub fields: Vec<Field>,
    pub answers: IndexMap<String, String>,
}

impl GuidedForm {
    /// One that is left alone for this long is dropped, so that it cannot swallow a later message.
    pub const LIFE: Duration = Duration::from_secs(15 * 60);

    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, answers: IndexMap::new() }
    }

    /// Takes `typed` for the next field, or with `None` leaves that as it is.
    pub fn fill(&mut self, typed: Option<String>, phrases: &Phrases) -> Result<(), String> {
        let Some(field) = self.fields.first() else { return Ok(()) };
        let entry = typed.map_or_else(|| Entry::Value(field.value.clone()), |typed| field.understand(typed, phrases));
        field.accept(&entry).map_err(|fault| fault.say(phrases))?;
        let name = self.fields.remove(0).name;
        if let Entry::Text(text) = entry {
            self.answers.insert(name, text);
        }
        Ok(())
    }

    /// The buttons for the next field.
    pub fn options(&self, phrases: &Phrases) -> Vec<String> {
        match self.fields.first().map(|field| (&field.options, field.kind)) {
            Some((Some(options), kind)) if kind != Kind::List && options.len() <= MOST_OPTIONS => {
                options.iter().map(plain).filter(|option| !option.trim().is_empty()).collect()
            }
            Some((None, Kind::Boolean)) => vec![phrases.answer_yes.clone(), phrases.answer_no.clone()],
            _ => Vec::new(),
        }
    }

    pub fn entries(&self) -> Entries {
        self.answers.iter().map(|(name, text)| (name.clone(), Entry::Text(text.clone()))).collect()
    }
}
