//! One configured server: async-openai, over a transport of ours that neither retries nor loses a refusal's details.

use std::{collections::HashMap, time::Duration};

use async_openai::{Client, config::OpenAIConfig, error::OpenAIError, middleware::HttpRequestFactory};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use reqwest::{Request, Response, header::AUTHORIZATION};
use serde_json::{Value, value::RawValue};

use super::fit::Fit;
use crate::{
    calls::{Failure, FailureKind, ModelRequest, ProviderSettings, network},
    json,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(15);

/// A refusal with one of these in its `type` or `code` will not pass by waiting.
const OUT_OF_CREDIT: [&str; 5] = ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_"];

pub(super) struct Provider {
    pub settings: ProviderSettings,
    whom: String,
    config: OpenAIConfig,
    /// By model.
    fits: Mutex<HashMap<String, Fit>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
pub(super) struct Refusal {
    pub failure: Failure,
    /// What the server said was wrong with the request, if anything.
    pub complaint: String,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, complaint: String::new() }
    }
}

impl Provider {
    pub fn new(name: &str, settings: ProviderSettings) -> Self {
        // Every field is set, or it would be taken from OPENAI_* and sent to whichever server this is.
        let config = OpenAIConfig::new()
            .with_api_base(settings.base_url.trim_end_matches('/'))
            .with_api_key(settings.api_key.as_deref().unwrap_or_default().trim())
            .with_org_id("")
            .with_project_id("");
        Self { settings, whom: format!("the model provider `{name}`"), config, fits: Mutex::default() }
    }

    pub fn model<'a>(&'a self, request: &'a ModelRequest) -> Result<&'a str, Failure> {
        request.model.as_deref().or(self.settings.model.as_deref()).ok_or_else(|| {
            Failure::permanent(format!("no model is named; set `model` on the node, its agent or {}", self.whom))
        })
    }

    pub fn known_fit(&self, model: &str) -> Fit {
        self.fits.lock().get(model).cloned().unwrap_or_else(|| Fit::new(self.settings.context_tokens))
    }

    pub fn remember_fit(&self, model: &str, fit: &Fit) {
        self.fits.lock().insert(model.to_owned(), fit.lasting());
    }

    pub async fn complete(
        &self,
        body: &Value,
    ) -> Result<impl Stream<Item = Result<Value, Failure>> + use<'_>, Refusal> {
        self.settings.check().map_err(|fault| Failure::permanent(format!("{}: {fault}", self.whom)))?;
        let whom = self.whom.clone();
        let transport = tower::service_fn(move |request: HttpRequestFactory| {
            let whom = whom.clone();
            async move {
                let request = request.build().await?;
                let events = async { as_events(&whom, send(&whom, request).await?).await };
                events.await.map_err(|refusal| OpenAIError::Boxed(Box::new(refusal)))
            }
        });
        let client = Client::build(network::client()?.clone(), self.config.clone()).with_http_service(transport);
        let chunks = client.chat().create_stream_byot::<_, Box<RawValue>>(body).await;
        let chunks = chunks.map_err(|error| self.refusal(error))?;
        Ok(chunks.map(|chunk| self.read_chunk(&chunk.map_err(|error| self.refusal(error).failure)?)))
    }

    pub async fn probe(&self) -> Result<String, Failure> {
        let url = format!("{}/models", self.settings.base_url.trim_end_matches('/'));
        let key = self.settings.api_key.as_deref().unwrap_or_default().trim();
        let request = network::client()?.get(url).bearer_auth(key).timeout(PROBE_TIMEOUT).build();
        let request = request.map_err(|error| network::failure(&self.whom, &error))?;
        let response = send(&self.whom, request).await.map_err(|refusal| refusal.failure)?;
        let list: Value = json::parse(&network::read_body(&self.whom, response).await?).map_err(|_| self.foreign())?;
        let models: Vec<_> =
            list["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str()).collect();
        let Some(wanted) = &self.settings.model else { return Ok(format!("{} models", models.len())) };
        // Ollama lists `llama3.2` as `llama3.2:latest`, and llama.cpp answers to any name.
        let listed = models.iter().any(|model| model == wanted || model.strip_suffix(":latest") == Some(wanted));
        if listed || list["data"][0]["owned_by"] == "llamacpp" {
            return Ok(format!("serves {wanted}"));
        }
        Err(Failure::permanent(format!("it has no model `{wanted}`; set `model` to one of: {}", models.join(", "))))
    }

    fn read_chunk(&self, chunk: &RawValue) -> Result<Value, Failure> {
        let chunk: Value = json::parse(chunk.get()).map_err(|_| self.foreign())?;
        if chunk["error"].is_null() && chunk["object"] != "error" {
            return Ok(chunk);
        }
        let message = format!("{} failed while answering: {}", self.whom, error_message(&chunk).unwrap_or_default());
        Err(Failure { message, kind: FailureKind::Faulted { retry_after: None } })
    }

    fn refusal(&self, error: OpenAIError) -> Refusal {
        match error {
            OpenAIError::Boxed(error) => error.downcast().map_or_else(|_| self.foreign().into(), |refusal| *refusal),
            OpenAIError::Reqwest(error) => network::failure(&self.whom, &error).into(),
            OpenAIError::StreamError(_) => Failure::unknown(format!("the connection to {} broke", self.whom)).into(),
            _ => self.foreign().into(),
        }
    }

    fn foreign(&self) -> Failure {
        Failure::permanent(format!(
            "{} did not answer in JSON; check its `base_url`, which mostly ends in /v1",
            self.whom
        ))
    }
}

async fn send(whom: &str, mut request: Request) -> Result<Response, Refusal> {
    if request.headers().get(AUTHORIZATION).is_some_and(|value| value == "Bearer ") {
        request.headers_mut().remove(AUTHORIZATION);
    }
    let response = network::client()?.execute(request).await.map_err(|error| network::failure(whom, &error))?;
    let (status, retry_after) = (response.status().as_u16(), network::retry_after(&response));
    if response.status().is_success() {
        return Ok(response);
    }
    let body = network::read_body(whom, response).await.unwrap_or_default();
    let parsed = json::parse(&body).unwrap_or_default();
    let kind =
        if is_out_of_credit(&parsed) { FailureKind::Permanent } else { FailureKind::of_status(status, retry_after) };
    let advice = match status {
        401 | 403 => " (check its `api_key`)",
        404 => " (check its `base_url` and `model`)",
        _ => "",
    };
    let said = error_message(&parsed).unwrap_or(&body);
    let failure = Failure { message: format!("{whom} answered {status}{advice}: {said}"), kind };
    // llama.cpp and Ollama answer 500 to some requests that they cannot take.
    Err(Refusal { failure, complaint: if matches!(status, 400 | 422 | 500) { body } else { String::new() } })
}

/// A whole reply becomes a stream of one event, so that it matters nowhere else whether the server streamed.
async fn as_events(whom: &str, response: Response) -> Result<Response, Refusal> {
    if network::is_event_stream(&response) {
        return Ok(response);
    }
    let line = network::read_body(whom, response).await?.replace(['\r', '\n'], " ");
    Ok(http::Response::new(format!("data: {line}\n\n")).into())
}

/// Older versions of vLLM leave out the wrapper.
fn error_in(body: &Value) -> &Value {
    body.get("error").unwrap_or(body)
}

fn error_message(body: &Value) -> Option<&str> {
    error_in(body).as_str().or(error_in(body)["message"].as_str())
}

fn is_out_of_credit(body: &Value) -> bool {
    let mut labels = ["type", "code"].into_iter().filter_map(|key| error_in(body)[key].as_str());
    labels.any(|label| OUT_OF_CREDIT.iter().any(|words| label.contains(words)))
}
