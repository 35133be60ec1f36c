//! Servers and models differ in what they take, and say so only by refusing a request.

use super::{errors::Rejection, prompt::Fitted};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    ChatCompletions,
    Responses,
}

#[derive(Clone)]
pub(super) struct Capabilities {
    /// Every server has chat completions, so that is tried first.
    pub api: Api,
    /// The Responses API was called for and is not there. The model may still take tools with its reasoning off.
    pub lacks_responses: bool,
    pub context_tokens: usize,
    /// The server's count of a whole request has been seen to be as low as this share of the usual.
    pub count_ratio: f64,
    /// Ollama reads only `max_tokens`, and OpenAI's reasoning models only `max_completion_tokens`.
    pub output_cap: &'static str,
    /// Added to `max_tokens`, which servers spend on reasoning first.
    pub reasoning_tokens: u32,
    pub temperature: bool,
    pub images: bool,
    /// Without them, a node that would only offer a search does with its first passages.
    pub tools: bool,
    pub response_format: bool,
    pub stream: bool,
    pub stream_options: bool,
    /// Whether it takes back the fields that it added to earlier turns.
    pub replay: bool,
    /// DeepSeek may want `reasoning_content` even on the messages that it has none for.
    pub blank_reasoning: bool,
}

const TOO_LONG: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "exceeds the maximum number of tokens",
];

/// The first is enough for most questions, and the last is what OpenAI advises for any.
const REASONING_TOKENS: [u32; 2] = [4_000, 25_000];

impl Capabilities {
    pub fn new(context_tokens: usize) -> Self {
        Self {
            api: Api::ChatCompletions,
            lacks_responses: false,
            context_tokens,
            count_ratio: 1.0,
            output_cap: "max_tokens",
            reasoning_tokens: 0,
            temperature: true,
            images: true,
            tools: true,
            response_format: true,
            stream: true,
            stream_options: true,
            replay: true,
            blank_reasoning: false,
        }
    }

    /// The part that holds for every request to the model. One bad picture, schema or hard question says nothing of the next.
    pub fn lasting(&self) -> Self {
        let reasoning_tokens = self.reasoning_tokens.min(REASONING_TOKENS[0]);
        Self { images: true, response_format: true, replay: true, reasoning_tokens, ..self.clone() }
    }

    /// False if the model has had all that it will get.
    pub fn allow_more_reasoning(&mut self) -> bool {
        let more = REASONING_TOKENS.into_iter().find(|tokens| *tokens > self.reasoning_tokens);
        self.reasoning_tokens = more.unwrap_or(self.reasoning_tokens);
        more.is_some()
    }

    /// Gives way on whatever the server complained of in `sent`.
    pub fn learn(&mut self, refusal: &Rejection, sent: &Fitted) {
        let complaint = refusal.complaint.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
        let not_taken = says(&["support", "deprecated", "allowed", "permitted", "accessible"]);
        let refuses_tools = !sent.tools.is_empty() && says(&["reasoning_effort", "tool", "function"]) && not_taken;

        if says(&TOO_LONG) {
            self.context_tokens = self.context_tokens.min(sent.tokens) * 2 / 3;
        } else if sent.has_images() && says(&["image", "multimodal", "vision", "must be a string"]) {
            self.images = false;
        } else if sent.temperature.is_some() && says(&["temperature"]) && not_taken {
            self.temperature = false;
        } else if says(&["max_completion_tokens"]) && not_taken {
            self.output_cap = "max_completion_tokens";
        } else if sent.schema.is_some() && says(&["response_format", "text.format", "json_schema"]) {
            self.response_format = false;
        } else if says(&["stream_options"]) {
            self.stream_options = false;
        } else if sent.stream && says(&["verified to stream"]) {
            self.stream = false;
        } else if says(&["reasoning_content"]) && says(&["missing", "passed back"]) {
            self.blank_reasoning = true;
        } else if self.api == Api::Responses && matches!(refusal.status, Some(401 | 403 | 404 | 405 | 501)) {
            (self.api, self.lacks_responses) = (Api::ChatCompletions, true);
        } else if self.api == Api::ChatCompletions
            && (says(&["/responses", "responses api"]) || (says(&["chat/completions"]) && not_taken))
        {
            self.try_responses();
        } else if says(&["encrypted"]) || sent.replays().any(|replay| replay.is_blamed_in(&complaint)) {
            self.replay = false;
        } else if self.api == Api::ChatCompletions && refuses_tools && !self.lacks_responses {
            self.try_responses();
        } else if refuses_tools || (!sent.tools.is_empty() && says(&["--jinja", "enable-auto-tool-choice"])) {
            (self.tools, self.lacks_responses) = (false, false);
        }
    }

    /// Once only. If that is tried already, the first request comes round again, and its refusal is the one reported.
    fn try_responses(&mut self) {
        if !std::mem::take(&mut self.lacks_responses) {
            self.api = Api::Responses;
        }
    }
}
