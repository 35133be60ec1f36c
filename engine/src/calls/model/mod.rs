//! One turn of a model, at any server that speaks OpenAI's chat completions.

mod answer;
mod body;
mod fit;
mod history;
mod provider;
mod tools;

use indexmap::IndexMap;

use self::{body::Prompt, provider::Provider, tools::Toolbox};
use super::{CallContext, Failure, ModelAnswer, ModelRequest, ProviderSettings, mcp::Servers};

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

    pub async fn probe(&self, name: &str) -> Result<String, Failure> {
        self.provider(Some(name))?.probe().await
    }

    pub async fn answer(
        &self,
        request: &ModelRequest,
        servers: &Servers,
        context: &dyn CallContext,
    ) -> Result<ModelAnswer, Failure> {
        let provider = self.provider(request.provider.as_deref())?;
        let model = provider.model(request)?;
        self.check_budget(context).await?;
        let history = history::load(&request.history, provider.settings.images, context).await?;
        let prompt = Prompt { request, model, history, tools: Toolbox::gather(&request.tools, servers).await? };

        // A refused request is mended, not retried: each round sends something that the last did not.
        let mut fit = provider.known_fit(model);
        let mut body = prompt.body(&fit);
        loop {
            let refusal = match provider.complete(&body.json).await {
                Ok(chunks) => {
                    provider.remember_fit(model, &fit);
                    let watcher = request.stream.then_some(context);
                    return answer::read(chunks, &prompt.tools, body.tokens, watcher).await;
                }
                Err(refusal) => refusal,
            };
            fit.learn(&refusal.complaint, body.tokens);
            let mended = prompt.body(&fit);
            if mended.json == body.json {
                return Err(refusal.failure);
            }
            body = mended;
        }
    }

    /// With none named, the one called `default`, or else the only one.
    fn provider(&self, name: Option<&str>) -> Result<&Provider, Failure> {
        let only = self.providers.values().next().filter(|_| name.is_none() && self.providers.len() == 1);
        let name = name.unwrap_or(DEFAULT_PROVIDER);
        self.providers.get(name).or(only).ok_or_else(|| {
            Failure::permanent(format!("there is no model provider `{name}`; add it under `providers` in baton.yaml"))
        })
    }

    async fn check_budget(&self, context: &dyn CallContext) -> Result<(), Failure> {
        match self.daily_tokens {
            Some(budget) if context.tokens_today().await? >= budget => Err(Failure::permanent(format!(
                "today's budget of {budget} tokens is spent; raise `daily_tokens` in baton.yaml, or wait for 00:00 UTC"
            ))),
            _ => Ok(()),
        }
    }
}
