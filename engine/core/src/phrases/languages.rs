//! Phrases for each language.

use std::{collections::HashMap, fmt};

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};

use super::Phrases;

/// The configuration's `phrases`: those for everybody, and among them a section for each language.
#[derive(Clone, Debug, Default)]
pub struct Phrasebook {
    /// For staff's cards, and for users whose language has no section.
    pub default: Phrases,
    languages: HashMap<String, Phrases>,
}

impl Phrasebook {
    /// For `pt-BR`, that section or else `pt`.
    pub fn of(&self, language: Option<&str>) -> &Phrases {
        let Some(tag) = language.filter(|_| self.has_languages()).map(language_tag) else { return &self.default };
        self.languages.get(&tag).or_else(|| self.languages.get(tag.split('-').next()?)).unwrap_or(&self.default)
    }

    pub fn has_languages(&self) -> bool {
        !self.languages.is_empty()
    }
}

fn language_tag(written: &str) -> String {
    let tag = written.to_lowercase().replace('_', "-");
    // Apps differ in what they call Norwegian.
    if tag.split('-').next() == Some("nb") { tag.replacen("nb", "no", 1) } else { tag }
}

impl<'de> Deserialize<'de> for Phrasebook {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Phrasebook {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("phrases by name, or by language")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let reword = |phrases: &mut Phrases, name: &str, text| {
            phrases.reword(name, text).ok_or_else(|| Error::unknown_field(name, Phrases::NAMES))
        };
        let mut sections: Vec<(String, IndexMap<String, String>)> = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let tag = language_tag(&key);
            match !Phrases::NAMES.contains(&&*key) && tag.split('-').next().is_some_and(|it| matches!(it.len(), 2 | 3))
            {
                true => sections.push((tag, map.next_value()?)),
                false => reword(&mut self.default, &key, map.next_value()?)?,
            }
        }
        // A region's section adds to its language's, which adds to the rest.
        sections.sort_by_key(|(tag, _)| tag.len());
        for (tag, section) in sections {
            let mut phrases = self.of(Some(&tag)).clone();
            section.into_iter().try_for_each(|(name, text)| reword(&mut phrases, &name, text))?;
            self.languages.insert(tag, phrases);
        }
        Ok(self)
    }
}
