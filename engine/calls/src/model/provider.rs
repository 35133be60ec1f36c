//! One configured server: async-openai, over a transport of ours that neither retries nor loses a refusal's details.

use std::{collections::HashMap, time::Duration};

use async_openai::{Client, config::OpenAIConfig, error::OpenAIError, middleware::HttpRequestFactory};
use baton_core::call::{Failure, ModelRequest};
use baton_text::json;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use reqwest::{Request, Response, header::AUTHORIZATION};
use serde_json::{Value, value::RawValue};

use super::{
    capabilities::{Api, Capabilities},
    errors::Rejection,
};
use crate::{network, settings::ProviderSettings};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Provider {
    pub settings: ProviderSettings,
    pub whom: String,
    config: OpenAIConfig,
    /// By model.
    fits: Mutex<HashMap<String, Capabilities>>,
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

    pub fn base_url(&self) -> &str {
        self.settings.base_url.trim_end_matches('/')
    }

    pub fn model<'a>(&'a self, request: &'a ModelRequest) -> Result<&'a str, Failure> {
        self.settings.check().map_err(|fault| Failure::permanent(format!("{}: {fault}", self.whom)))?;
        request.model.as_deref().or(self.settings.model.as_deref()).ok_or_else(|| {
            Failure::permanent(format!("no model is named; set `model` on the node, its agent or {}", self.whom))
        })
    }

    pub fn known_capabilities(&self, model: &str) -> Capabilities {
        self.fits.lock().get(model).cloned().unwrap_or_else(|| Capabilities::new(self.settings.context_tokens))
    }

    pub fn remember_fit(&self, model: &str, fit: &Capabilities) {
        self.fits.lock().insert(model.to_owned(), fit.lasting());
    }

    pub async fn complete(
        &self,
        api: Api,
        body: &Value,
    ) -> Result<impl Stream<Item = Result<Value, Failure>> + use<'_>, Rejection> {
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
        let chunks = match api {
            Api::ChatCompletions => client.chat().create_stream_byot::<_, Box<RawValue>>(body).await,
            Api::Responses => client.responses().create_stream_byot::<_, Box<RawValue>>(body).await,
        };
        let chunks = chunks.map_err(|error| self.refusal(error))?;
        Ok(chunks.map(|chunk| self.parse(chunk.map_err(|error| self.refusal(error).failure)?.get())))
    }

    /// Reads something that the server tells for free.
    pub async fn look_up(&self, url: String) -> Result<Value, Failure> {
        self.ask(network::client()?.get(url).timeout(LOOKUP_TIMEOUT)).await
    }

    /// Makes a request whose answer is one JSON document.
    pub async fn ask(&self, request: reqwest::RequestBuilder) -> Result<Value, Failure> {
        self.parse(&network::read_body(&self.whom, self.respond_to(request).await?).await?)
    }

    pub async fn respond_to(&self, request: reqwest::RequestBuilder) -> Result<Response, Failure> {
        let request = request.bearer_auth(self.settings.api_key.as_deref().unwrap_or_default().trim()).build();
        let request = request.map_err(|error| network::failure(&self.whom, &error))?;
        send(&self.whom, request).await.map_err(|refusal| refusal.failure)
    }

    fn parse(&self, text: &str) -> Result<Value, Failure> {
        json::parse(text).map_err(|_| self.foreign())
    }

    fn refusal(&self, error: OpenAIError) -> Rejection {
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

/// Whether a server's `id` names the model that is asked for as `wanted`.
/// Ollama lists `llama3.2` as `llama3.2:latest`, and Gemini lists `gemini-3` as `models/gemini-3`.
pub(super) fn is_same_model(id: &Value, wanted: &str) -> bool {
    fn bare(name: &str) -> &str {
        name.trim_start_matches("models/").trim_end_matches(":latest")
    }
    id.as_str().is_some_and(|id| bare(id) == bare(wanted))
}

async fn send(whom: &str, mut request: Request) -> Result<Response, Rejection> {
    if request.headers().get(AUTHORIZATION).is_some_and(|value| value == "Bearer ") {
        request.headers_mut().remove(AUTHORIZATION);
    }
    let response = network::client()?.execute(request).await.map_err(|error| network::failure(whom, &error))?;
    if response.status().is_success() { Ok(response) } else { Err(Rejection::of_response(whom, response).await) }
}

/// A whole reply becomes a stream of one event, so that it matters nowhere else whether the server streamed.
async fn as_events(whom: &str, response: Response) -> Result<Response, Rejection> {
    if network::is_event_stream(&response) {
        return Ok(response);
    }
    let line = network::read_body(whom, response).await?.replace(['\r', '\n'], " ");
    Ok(http::Response::new(format!("data: {line}\n\n")).into())
}
