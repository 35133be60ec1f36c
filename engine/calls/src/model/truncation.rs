//! Finding out that a server has read only part of a request. Ollama drops what does not fit, and says nothing.
//!
//! A low count of input tokens is the sign, but a cache or a thrifty tokenizer gives one too. So a request under
//! suspicion is sent again with padding in its oldest message. If the count does not grow, not all of it is being read.

use baton_core::call::Failure;

use super::{
    capabilities::Capabilities,
    items,
    prompt::{Fitted, Message},
    provider::{Provider, is_same_model},
    reply::Reply,
    responses::MIN_OUTPUT_TOKENS,
    turn::Turn,
};

/// No server is run with a smaller context than this, and Ollama cuts a prompt to half of its context at the least.
const SMALLEST_WINDOW: usize = 1_024;

/// The least that Ollama has had by default.
const USUAL_WINDOW: usize = 2_048;

const PADDING: &str = "and ";
const PADDING_WORDS: usize = 100;

pub(super) async fn check(
    turn: &Turn<'_>,
    reply: &Reply,
    sent: &Fitted<'_>,
    fit: &mut Capabilities,
) -> Result<(), Failure> {
    let (read, size) = (reply.counts.input as usize, Size::of(sent));
    // Ollama may drop all but the last message. From any other server, so low a count is no real count.
    if read == 0 || size.at_most <= SMALLEST_WINDOW || (read < SMALLEST_WINDOW / 2 && !reply.from_ollama) {
        return Ok(());
    }
    let window = if reply.from_ollama { ollama_window(turn.provider, sent.model).await } else { None };
    let cached = if reply.from_ollama { 0 } else { reply.counts.cached as usize };
    let is_suspect = match window {
        Some(window) => size.at_most > window,
        None => size.looks_cut_to(read + cached, fit.count_ratio),
    };
    if !is_suspect {
        return Ok(());
    }
    let was_cut = match count_with_padding(turn, sent, fit).await {
        // The first count left out what was cached, so only the second says anything.
        Some(padded) if padded > read + 3 * PADDING_WORDS => size.looks_cut_to(padded, 0.5),
        Some(padded) if padded > read + PADDING_WORDS / 3 => {
            fit.count_ratio = fit.count_ratio.min(0.9 * read as f64 / size.usually_over.max(1) as f64);
            false
        }
        Some(_) => true,
        None => size.looks_cut_to(read, 0.7),
    };
    if !was_cut {
        return Ok(());
    }
    // An eighth of the window is left for the answer.
    let room = window.unwrap_or(read.max(USUAL_WINDOW)) * 7 / 8;
    let tried = fit.context_tokens.min(sent.tokens);
    fit.context_tokens = if room < tried { room } else { tried * 2 / 3 };
    Err(Failure::permanent(format!(
        "{} cut the request to {read} tokens, because it is too long for the model's context; \
         show the model less, or raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)",
        turn.provider.whom
    )))
}

/// A request's size in tokens, whatever the tokenizer.
struct Size {
    usually_over: usize,
    at_most: usize,
}

impl Size {
    fn of(sent: &Fitted) -> Self {
        let (mut tenths, mut dense) = (0, 0);
        for text in sent.texts() {
            let mut previous = None;
            for c in text.chars() {
                // Indentation and rules of dashes cost next to nothing, and a digit or a bracket may be a whole token.
                if previous.replace(c) != Some(c) {
                    tenths += if c.len_utf8() < 3 { 2 } else { 4 };
                }
                dense += usize::from(c.is_ascii_digit() || c.is_ascii_punctuation());
            }
        }
        Self { usually_over: tenths / 10, at_most: sent.tokens + dense * 2 / 3 }
    }

    /// A prompt that was cut only a little shows by ending just at the window, which is mostly a power of two.
    fn looks_cut_to(&self, count: usize, ratio: f64) -> bool {
        let is_at_window = count >= SMALLEST_WINDOW - 1 && (count - 4..=count + 1).any(usize::is_power_of_two);
        (count as f64) < self.usually_over as f64 * ratio || (is_at_window && count < self.at_most)
    }
}

/// The context that the model is loaded with, which Ollama tells only by an API of its own.
async fn ollama_window(provider: &Provider, model: &str) -> Option<usize> {
    let running = provider.look_up(format!("{}/api/ps", provider.base_url().strip_suffix("/v1")?)).await.ok()?;
    let model = items(&running["models"]).iter().find(|it| is_same_model(&it["name"], model))?;
    model["context_length"].as_u64().filter(|tokens| *tokens > 0)?.try_into().ok()
}

async fn count_with_padding(turn: &Turn<'_>, sent: &Fitted<'_>, fit: &Capabilities) -> Option<usize> {
    let mut padded = Fitted { max_tokens: Some(MIN_OUTPUT_TOKENS), stream: false, ..sent.clone() };
    // No cache has seen a request that begins like this.
    let unseen = format!("{:08x} ", rand::random::<u32>());
    if !padded.system.is_empty() {
        padded.system.insert_str(0, &unseen);
    }
    let Some(Message::User { text, .. }) = padded.messages.first_mut() else { return None };
    text.insert_str(0, &format!("{unseen}{}", PADDING.repeat(PADDING_WORDS)));
    let reply = turn.send(&turn.body(&padded, fit), &padded, fit.api).await.ok()?;
    Some(reply.counts.input as usize).filter(|count| *count > 0)
}
