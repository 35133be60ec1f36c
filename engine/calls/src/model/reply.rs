//! A model's reply while it is put together from its chunks, whichever API they come by.

use baton_core::call::{Ending, ModelAnswer, Usage};
use serde_json::{Map, Value};

use super::{capabilities::Api, chat_completions, prompt::estimate_tokens, responses, tools::Toolbox};

/// How models mark reasoning that they write into the answer itself.
const REASONING_TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thought>", "</thought>")];

/// For a server that does not count. It errs on the high side, as [`estimate_tokens`] does.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Default)]
pub(super) struct Reply {
    pub text: String,
    pub refusal: String,
    pub calls: Vec<PartialCall>,
    /// The provider's own fields of a chat message.
    pub fields: Map<String, Value>,
    /// The finished items of a response.
    pub items: Vec<Value>,
    /// All that the model has written, reasoning included.
    pub bytes: usize,
    /// None until the server has said that the reply is over.
    pub ending: Option<Ending>,
    pub counts: Counts,
    pub from_ollama: bool,
}

#[derive(Default)]
pub(super) struct PartialCall {
    pub index: u64,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// The provider's own.
    pub fields: Map<String, Value>,
}

/// Tokens, as the server reports them. Some leave a count out and some give 0, and both mean that it is not known.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Counts {
    /// Takes what a `usage` object of either API says.
    pub fn update(&mut self, usage: &Value) {
        let count = |places: &[&str]| {
            let given = places.iter().filter_map(|place| usage.pointer(place)?.as_u64());
            given.max().unwrap_or(0).min(u32::MAX.into())
        };
        let (input, output) =
            (count(&["/prompt_tokens", "/input_tokens"]), count(&["/completion_tokens", "/output_tokens"]));
        if input == 0 && output == 0 {
            return;
        }
        let cached = count(&[
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cache_read_input_tokens",
        ]) + count(&["/cache_creation_input_tokens"]);
        let reasoning =
            count(&["/completion_tokens_details/reasoning_tokens", "/output_tokens_details/reasoning_tokens"]);
        // By OpenAI's rule the input includes what was cached, and the output the reasoning. Not every server keeps it.
        let input = if cached > input { input + cached } else { input };
        let unlisted = count(&["/total_tokens"]).saturating_sub(input + output);
        *self = Self { input, cached, output: output + unlisted, reasoning: reasoning.max(unlisted) };
    }
}

impl Reply {
    /// What the request has cost so far. A server that does not count must not escape the budget.
    pub fn usage(&self, estimate: Usage) -> Usage {
        let Counts { input, output, .. } = self.counts;
        let written = if output > 0 { output } else { self.bytes.div_ceil(BYTES_PER_TOKEN) as u64 };
        Usage {
            input_tokens: if input > 0 { input } else { estimate.input_tokens },
            output_tokens: if self.ending.is_some() { written } else { written.max(estimate.output_tokens) },
        }
    }

    /// What may be shown of a reply that is still being written.
    pub fn draft(&self) -> Option<&str> {
        let draft = without_reasoning(&self.text);
        let may_be_a_tag = REASONING_TAGS.iter().any(|(opening, _)| opening.starts_with(draft));
        (self.ending.is_none() && !may_be_a_tag).then_some(draft)
    }

    pub fn is_empty(&self) -> bool {
        self.answer_tokens() == 0
    }

    /// Whether it was cut short by the tokens that went to reasoning, and not by its own length.
    pub fn was_crowded_out(&self, max_tokens: Option<u32>) -> bool {
        let reasoned = self.counts.reasoning > 0
            || self.fields.iter().any(|(name, value)| name.starts_with("reasoning") && *value != "")
            || self.items.iter().any(|item| item["type"] == "reasoning")
            || without_reasoning(&self.text) != self.text.trim();
        self.ending == Some(Ending::CutShort)
            && match max_tokens {
                Some(cap) => self.is_empty() || (reasoned && self.answer_tokens() < cap as usize),
                None => self.is_empty() && reasoned,
            }
    }

    fn answer_tokens(&self) -> usize {
        let Counts { output, reasoning, .. } = self.counts;
        let calls = self.calls.iter().flat_map(|call| [&*call.name, &*call.arguments]);
        match calls.chain([without_reasoning(&self.text)]).map(estimate_tokens).sum() {
            0 => 0,
            _ if reasoning > 0 && output > reasoning => (output - reasoning) as usize,
            estimate => estimate,
        }
    }

    pub fn into_answer(mut self, tools: &Toolbox, api: Api) -> ModelAnswer {
        let replay = match api {
            _ if self.calls.is_empty() => None,
            Api::ChatCompletions => chat_completions::replay(&mut self),
            Api::Responses => responses::replay(std::mem::take(&mut self.items)),
        };
        let refused = !self.refusal.is_empty();
        ModelAnswer {
            ending: if refused { Ending::Refused } else { self.ending.unwrap_or_default() },
            text: if refused { self.refusal } else { without_reasoning(&self.text).to_owned() },
            tool_calls: self.calls.into_iter().map(|call| tools.resolve(&call.name, call.arguments)).collect(),
            replay,
            ..ModelAnswer::default()
        }
    }
}

/// Gives the number of bytes added. Some servers send a call's arguments as an object, and not as its text.
pub(super) fn append(text: &mut String, piece: &Value) -> usize {
    let before = text.len();
    match piece {
        Value::Null => {}
        Value::String(piece) => text.push_str(piece),
        other => text.push_str(&other.to_string()),
    }
    text.len() - before
}

/// Some chat templates write the opening tag themselves, and leave the model only the closing one.
fn without_reasoning(text: &str) -> &str {
    REASONING_TAGS.iter().fold(text.trim(), |text, (opening, closing)| match text.split_once(closing) {
        Some((thought, answer)) if thought.starts_with(opening) => answer.trim_start(),
        Some((thought, _)) if thought.contains(opening) => text,
        Some((thought, answer)) if thought.ends_with('\n') || answer.starts_with("\n\n") => answer.trim_start(),
        None if text.starts_with(opening) => "",
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_with_only_a_closing_tag_is_left_out() {
        assert_eq!(without_reasoning("They want a refund.</think>\n\nOf course."), "Of course.");
        assert_eq!(without_reasoning("It ends with </think> in XML."), "It ends with </think> in XML.");
    }
}
