//! One turn of a model, at any server that speaks OpenAI's chat completions or its Responses API.

mod capabilities;
mod chat_completions;
mod doctor;
mod embeddings;
mod errors;
mod history;
mod prompt;
mod provider;
mod reply;
mod responses;
mod tools;
mod transcription;
mod truncation;
mod turn;

use baton_core::{
    call::{Failure, ModelAnswer, ModelRequest},
    pipeline::ModelUse,
};
use indexmap::IndexMap;

use self::{prompt::Prompt, provider::Provider, tools::Toolbox, turn::Turn};
use crate::{caller::CallContext, mcp::Servers, settings::ProviderSettings};

const DEFAULT_PROVIDER: &str = "default";

pub(super) struct Models {
    providers: IndexMap<String, Provider>,
    daily_tokens: Option<u64>,
}

impl Models {
    pub fn new(providers: IndexMap<String, ProviderSettings>, daily_tokens: Option<u64>) -> Self {
        let providers = providers.into_iter().map(|(name, settings)| (name.clone(), Provider::new(&name, settings)));
        Self { providers: providers.collect(), daily_tokens }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.providers.keys()
    }

    /// What a provider serves, and warnings about its own model and those of `used` that are asked of it.
    pub async fn probe(&self, name: &str, used: &[ModelUse]) -> Result<(String, Vec<String>), Failure> {
        let provider = self.provider(Some(name))?;
        let is_here = |it: &&ModelUse| self.provider(it.provider.as_deref()).is_ok_and(|it| std::ptr::eq(it, provider));
        doctor::check(
            provider,
            used.iter()
                .filter(is_here)
                .map(|it| &*it.model)
                .chain(provider.settings.transcription_model.as_deref())
                .collect(),
        )
        .await
    }

    pub async fn answer(
        &self,
        request: &ModelRequest,
        servers: &Servers,
        context: &dyn CallContext,
    ) -> Result<ModelAnswer, Failure> {
        let provider = self.provider(request.provider.as_deref())?;
        let model = provider.model(request)?;
        let history = history::load(&request.history, provider.settings.images, context).await?;
        let prompt = Prompt { request, model, history, tools: Toolbox::gather(&request.tools, servers).await? };
        Turn { provider, prompt, context, daily_tokens: self.daily_tokens }.answer().await
    }

    /// By the first provider that has a `transcription_model`, if one has.
    pub async fn transcribe(&self, media_type: &str, bytes: &[u8]) -> Option<Result<String, Failure>> {
        let (provider, model) =
            self.providers.values().find_map(|it| Some((it, it.settings.transcription_model.as_ref()?)))?;
        Some(transcription::transcribe(provider, model, media_type, bytes).await)
    }

    pub async fn embed(&self, provider: Option<&str>, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        embeddings::embed(self.provider(provider)?, model, texts).await
    }

    pub fn has_default(&self) -> bool {
        self.provider(None).is_ok_and(|provider| provider.settings.model.is_some())
    }

    /// With none named, the one called `default`, or else the only one.
    fn provider(&self, name: Option<&str>) -> Result<&Provider, Failure> {
        let only = self.providers.values().next().filter(|_| name.is_none() && self.providers.len() == 1);
        let name = name.unwrap_or(DEFAULT_PROVIDER);
        self.providers.get(name).or(only).ok_or_else(|| {
            Failure::permanent(format!("there is no model provider `{name}`; add it under `providers` in baton.yaml"))
        })
    }
}

/// The items of a JSON list, and none of anything else.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
