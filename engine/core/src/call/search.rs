//! A search of knowledge bases, and what it finds. Both are stored as JSON, so their names are fixed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub bases: Vec<String>,
    pub query: String,
    pub limit: usize,
    /// The query may be a follow-up, which makes sense only with the user's earlier words.
    pub in_conversation: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Passage {
    /// The file's path in its folder, or `.articles/ID`.
    pub source: String,
    /// The document's title and the headings above the passage.
    pub title: String,
    pub text: String,
    /// Of its section.
    pub url: Option<String>,
    /// Up to 1. It only orders the passages of one search.
    pub score: f32,
}

impl Search {
    /// The type of node that carries it out.
    pub const KIND: &str = "search";
    /// As many as a model is shown: about a thousand tokens.
    pub const USUAL_LIMIT: usize = 6;
    /// Enough of the conversation to hold what a follow-up refers to.
    pub const MESSAGES: usize = 10;
}

impl Passage {
    /// As a model is shown them, numbered from `first`. As JSON, no document can pass for more than a document.
    pub fn listed(passages: &[Self], first: usize) -> String {
        let line = |(number, it): (usize, &Self)| {
            serde_json::json!({ "number": number, "title": it.title, "text": it.text }).to_string()
        };
        format!(
            "<passages>\n{}\n</passages>",
            Vec::from_iter((first..).zip(passages).map(line)).join("\n").replace("</passages", "<\\/passages")
        )
    }
}
