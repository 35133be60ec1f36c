//! What a provider adds to a turn of tool calls, and wants back with their results: reasoning, or a signature of it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A text that starts like this much of a private one is taken to quote it.
const QUOTE_CHARS: usize = 16;

/// Stored with the node's progress until the node ends. It goes to the provider and nowhere else.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum ProviderState {
    /// The fields that are not OpenAI's: those of the message, and those of each tool call along with its `id`.
    ChatCompletions { message: Map<String, Value>, calls: Vec<Map<String, Value>> },
    /// The output's items, as they came.
    Responses(Vec<Value>),
}

impl ProviderState {
    /// The provider's id of a call, to which its other fields may refer.
    pub fn call_id(&self, index: usize) -> Option<&str> {
        let id = match self {
            Self::ChatCompletions { calls, .. } => calls.get(index)?.get("id")?,
            Self::Responses(items) => {
                &items.iter().filter(|item| item["type"] == "function_call").nth(index)?["call_id"]
            }
        };
        id.as_str().filter(|id| !id.is_empty())
    }

    /// Whether a complaint, in lower case, is about one of these fields. Some servers refuse what they sent themselves.
    pub fn is_blamed_in(&self, complaint: &str) -> bool {
        let Self::ChatCompletions { message, calls } = self else { return false };
        let mut names = calls.iter().chain([message]).flat_map(Map::keys).filter(|name| *name != "id");
        complaint.contains("signature") || names.any(|name| complaint.contains(&name.to_lowercase()))
    }

    /// A server's error may quote the request, and goes into the trace. It is cut where it quotes any of this.
    pub fn hide_in(&self, mut error: String) -> String {
        for text in self.private_texts() {
            // A quotation may have escaped any other character.
            let is_plain = |c: char| c.is_alphanumeric() || c == ' ';
            let pieces = text.split(|c| !is_plain(c)).map(|piece| String::from_iter(piece.chars().take(QUOTE_CHARS)));
            let telling = pieces.filter(|piece| piece.chars().count() >= QUOTE_CHARS / 2).take(QUOTE_CHARS);
            if let Some(at) = telling.filter_map(|piece| error.find(&piece)).min() {
                error.replace_range(at.., "…");
            }
        }
        error
    }

    pub fn private_texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        match self {
            Self::ChatCompletions { message, calls } => {
                calls.iter().chain([message]).for_each(|fields| texts_in_fields(fields, &mut texts));
            }
            Self::Responses(items) => {
                items.iter().filter(|item| item["type"] == "reasoning").for_each(|item| texts_in(item, &mut texts));
            }
        }
        texts
    }
}

fn texts_in<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| texts_in(item, texts)),
        Value::Object(fields) => texts_in_fields(fields, texts),
        _ => {}
    }
}

fn texts_in_fields<'a>(fields: &'a Map<String, Value>, texts: &mut Vec<&'a str>) {
    let private = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "id" | "type" | "format" | "status"));
    private.for_each(|(_, value)| texts_in(value, texts));
}
