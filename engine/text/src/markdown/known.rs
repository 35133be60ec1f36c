//! Which of a run's texts are Markdown, because a model or the author wrote them.
//!
//! They are known by their content, not by their key, so a text stays Markdown when it is copied into a list or a
//! child, and whatever a person then writes over it does not.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Layout, Markdown};

/// They are stored with the run at each commit. An older text that is forgotten shows as it was written.
const MOST: usize = 1_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KnownMarkdown(IndexMap<String, Layout>);

impl KnownMarkdown {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, text: &Markdown) {
        if text.stretches().any(|(stretch, is_literal)| !is_literal && may_be_markup(stretch)) {
            self.insert(fingerprint(&text.text), text.layout.clone());
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(fingerprint, layout)| self.insert(fingerprint.clone(), layout.clone()));
    }

    pub fn get(&self, text: &str) -> Option<Markdown> {
        let layout = (!self.is_empty() && may_be_markup(text)).then(|| self.0.get(&fingerprint(text)))??;
        Some(Markdown::stored(text, layout))
    }

    /// Whether it is known, and has no literal stretch. What is made of such a text is Markdown too.
    pub fn is_all_markdown(&self, text: &str) -> bool {
        self.get(text).is_some_and(|known| known.layout.is_all_markdown())
    }

    /// Those that occur in `values`.
    pub fn among<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut found = Self::default();
        for value in values.into_iter().take_while(|_| !self.is_empty()) {
            crate::each_string(value, &mut |text| self.get(text).iter().for_each(|known| found.add(known)));
        }
        found
    }

    fn insert(&mut self, fingerprint: String, layout: Layout) {
        self.0.shift_remove(&fingerprint);
        self.0.insert(fingerprint, layout);
        if self.0.len() > MOST {
            self.0.shift_remove_index(0);
        }
    }
}

/// Anything else looks the same whether it is read as Markdown or not.
fn may_be_markup(text: &str) -> bool {
    text.starts_with(['-', '+']) || text.contains(['\\', '*', '_', '`', '~', '[', '<', '>', '#', '|', '&', '\n'])
}

/// A form that is sent back untouched may still differ in its line ends and outer spaces.
fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text.trim().replace('\r', ""))[..8])
}
