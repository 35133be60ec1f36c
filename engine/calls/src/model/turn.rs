//! The requests that it takes to get one answer. One that fails is adjusted and sent again, for as long as that gives a
//! request which has not failed yet. Each is charged before it leaves.

use baton_core::call::{Exchange, Failure, ModelAnswer, ProviderState, Usage};
use futures::TryStreamExt;
use serde_json::Value;

use super::{
    capabilities::{Api, Capabilities},
    chat_completions,
    errors::Rejection,
    prompt::{Fitted, Prompt, estimate_tokens},
    provider::Provider,
    reply::Reply,
    responses, truncation,
};
use crate::{
    caller::CallContext,
    network::{MAX_REPLY_BYTES, too_large},
};

/// What an answer is taken to cost until the server has said. It may go on writing after we have hung up.
const ASSUMED_OUTPUT_TOKENS: u32 = 500;

pub(super) struct Turn<'a> {
    pub provider: &'a Provider,
    pub prompt: Prompt<'a>,
    pub context: &'a dyn CallContext,
    pub daily_tokens: Option<u64>,
}

impl Turn<'_> {
    pub async fn answer(&self) -> Result<ModelAnswer, Failure> {
        let mut fit = self.provider.known_capabilities(self.prompt.model);
        if self.replays().any(|replay| matches!(replay, ProviderState::Responses(_))) {
            fit.api = Api::Responses;
        }
        let mut failed: Vec<(Value, Failure)> = Vec::new();
        loop {
            let fitted = self.prompt.fit(&fit);
            let body = self.body(&fitted, &fit);
            if let Some((_, failure)) = failed.iter().find(|(earlier, _)| *earlier == body) {
                let message = self.replays().fold(failure.message.clone(), |message, replay| replay.hide_in(message));
                return Err(Failure { message, kind: failure.kind });
            }
            let failure = match self.send(&body, &fitted, fit.api).await {
                Ok(reply) => match self.judge(&reply, &fitted, &mut fit).await {
                    Ok(()) => {
                        self.provider.remember_fit(self.prompt.model, &fit);
                        let (model, was_shown_less) = (self.prompt.model.to_owned(), fitted.is_cut);
                        return Ok(ModelAnswer {
                            model,
                            was_shown_less,
                            ..reply.into_answer(&self.prompt.tools, fit.api)
                        });
                    }
                    Err(failure) => failure,
                },
                Err(refusal) => {
                    fit.learn(&refusal, &fitted);
                    refusal.failure
                }
            };
            failed.push((body, failure));
        }
    }

    /// Rejects a reply that only looks like an answer, and adjusts `fit` so that the next may be one.
    async fn judge(&self, reply: &Reply, fitted: &Fitted<'_>, fit: &mut Capabilities) -> Result<(), Failure> {
        truncation::check(self, reply, fitted, fit).await?;
        if reply.was_crowded_out(self.prompt.request.max_tokens) && (fit.allow_more_reasoning() || reply.is_empty()) {
            return Err(Failure::permanent(
                "the model used up its tokens on reasoning, and gave no answer; raise the agent's `max_tokens`, \
                 or lower `reasoning_effort` in the provider's `extra_body`",
            ));
        }
        Ok(())
    }

    pub fn body(&self, fitted: &Fitted, fit: &Capabilities) -> Value {
        let mut extra = self.provider.settings.extra_body.clone();
        // OpenAI refuses these in a request that has no tools.
        extra.retain(|name, _| !fitted.tools.is_empty() || !matches!(&**name, "tool_choice" | "parallel_tool_calls"));
        let (mut body, extra) = match fit.api {
            Api::ChatCompletions => (chat_completions::body(fitted, fit), extra.into()),
            Api::Responses => (responses::body(fitted, fit), responses::translate(extra)),
        };
        fill_in(&mut body, extra);
        body
    }

    pub async fn send(&self, body: &Value, fitted: &Fitted<'_>, api: Api) -> Result<Reply, Rejection> {
        let estimate = Usage {
            input_tokens: (fitted.tokens
                + fitted.replays().flat_map(ProviderState::private_texts).map(estimate_tokens).sum::<usize>())
                as u64,
            output_tokens: fitted.max_tokens.unwrap_or(u32::MAX).min(ASSUMED_OUTPUT_TOKENS).into(),
        };
        self.context.charge_tokens(estimate, self.daily_tokens).await?;
        let chunks = self.provider.complete(api, body).await.inspect_err(|refusal| {
            if refusal.cost_nothing() {
                self.context.report_tokens(Usage::default());
            }
        })?;

        let (mut chunks, mut reply) = (std::pin::pin!(chunks), Reply::default());
        while let Some(chunk) = chunks.try_next().await? {
            let before = reply.text.len();
            match api {
                Api::ChatCompletions => chat_completions::read(&chunk, &mut reply),
                Api::Responses => responses::read(&chunk, &mut reply),
            }
            self.context.report_tokens(reply.usage(estimate));
            if let Some(refusal) = Rejection::in_chunk(&self.provider.whom, &chunk) {
                return Err(refusal);
            }
            if reply.bytes > MAX_REPLY_BYTES {
                return Err(too_large("the model").into());
            }
            if fitted.stream
                && reply.text.len() > before
                && let Some(draft) = reply.draft()
            {
                self.context.draft(draft);
            }
        }
        match reply.ending {
            Some(_) => Ok(reply),
            None => Err(Failure::unknown("the model's answer broke off").into()),
        }
    }

    fn replays(&self) -> impl Iterator<Item = &ProviderState> {
        self.prompt.request.exchanges.iter().filter_map(|exchange| match exchange {
            Exchange::Tools { replay, .. } => replay.as_ref(),
            Exchange::Correction { .. } => None,
        })
    }
}

/// Adds what `body` does not say itself, at any depth.
fn fill_in(body: &mut Value, extra: Value) {
    match (body, extra) {
        (Value::Object(body), Value::Object(extra)) => {
            extra.into_iter().for_each(|(name, value)| fill_in(body.entry(name).or_insert(Value::Null), value));
        }
        (unset @ Value::Null, extra) => *unset = extra,
        _ => {}
    }
}
