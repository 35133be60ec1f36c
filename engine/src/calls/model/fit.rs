//! Servers and models differ in what they take, and say so only by refusing a request.

#[derive(Clone)]
pub(super) struct Fit {
    pub context_tokens: usize,
    /// Ollama reads only `max_tokens`, and OpenAI's reasoning models only `max_completion_tokens`.
    pub output_cap: &'static str,
    pub temperature: bool,
    pub images: bool,
    pub response_format: bool,
    pub stream_options: bool,
}

const TOO_LONG: [&str; 4] = ["context_length_exceeded", "exceed_context_size", "context length", "context size"];

impl Fit {
    pub fn new(context_tokens: usize) -> Self {
        Self {
            context_tokens,
            output_cap: "max_tokens",
            temperature: true,
            images: true,
            response_format: true,
            stream_options: true,
        }
    }

    /// The part that holds for every request to the model. One bad picture or schema says nothing of the next.
    pub fn lasting(&self) -> Self {
        Self { images: true, response_format: true, ..self.clone() }
    }

    /// Gives way on whatever the server complained of, in a request of about `tokens`.
    pub fn learn(&mut self, complaint: &str, tokens: usize) {
        let complaint = complaint.to_lowercase();
        let mentions = |words: &str| complaint.contains(words);
        if TOO_LONG.into_iter().any(mentions) {
            self.context_tokens = self.context_tokens.min(tokens) * 2 / 3;
        } else if mentions("max_completion_tokens") && mentions("support") {
            self.output_cap = "max_completion_tokens";
        } else {
            self.temperature &= !(mentions("temperature") && mentions("support"));
            self.images &= !(mentions("image") || mentions("multimodal"));
            self.response_format &= !mentions("response_format");
            self.stream_options &= !mentions("stream_options");
        }
    }
}
