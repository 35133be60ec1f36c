//! A phrase with its values, from code that does not know who will read it.

use std::{fmt, sync::LazyLock};

use super::Phrases;

/// Picks one phrase from those of any language.
pub type Phrase = fn(&Phrases) -> &String;

/// Words that are put in their reader's language only once that is known. They display in English.
#[derive(Clone, Debug)]
pub enum Wording {
    Phrase(Phrase, Vec<(&'static str, String)>),
    /// For a program, or for an author.
    Fixed(String),
}

pub(crate) static ENGLISH: LazyLock<Phrases> = LazyLock::new(Phrases::default);

impl Wording {
    pub fn of(phrase: Phrase) -> Self {
        Self::Phrase(phrase, Vec::new())
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Self::Phrase(_, values) = &mut self {
            values.push((name, value.to_string()));
        }
        self
    }

    pub fn say(&self, phrases: &Phrases) -> String {
        match self {
            Self::Fixed(text) => text.clone(),
            Self::Phrase(phrase, values) => {
                Phrases::fill(phrase(phrases), &Vec::from_iter(values.iter().map(|(name, value)| (*name, &**value))))
            }
        }
    }
}

impl From<String> for Wording {
    fn from(text: String) -> Self {
        Self::Fixed(text)
    }
}

impl PartialEq for Wording {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl fmt::Display for Wording {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.say(&ENGLISH))
    }
}
