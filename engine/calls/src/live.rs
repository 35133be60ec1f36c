//! The caller that really calls.

use async_trait::async_trait;
use baton_core::{
    Wording,
    call::{Answer, Failure, Request},
    nodes,
    pipeline::ModelUse,
};
use futures::future::{join, join_all};

use crate::{
    caller::{CallContext, Caller},
    documents, http,
    javascript::Workers,
    mcp::Servers,
    model::Models,
    secrets::Secrets,
    settings::CallSettings,
};

/// Enough of a server's complaint to act on.
const MAX_FAILURE_CHARS: usize = 600;

pub struct LiveCaller {
    models: Models,
    servers: Servers,
    secrets: Secrets,
    workers: Workers,
}

/// How one provider or MCP server responded to a question that costs nothing.
#[derive(Debug)]
pub struct Probe {
    pub subject: String,
    /// What was found, or what is wrong and how to mend it.
    pub outcome: Result<String, String>,
    /// What works today and may not for long.
    pub warnings: Vec<String>,
}

impl LiveCaller {
    /// Connects to nothing until it is needed.
    pub fn new(settings: CallSettings, workers: Workers) -> Self {
        Self {
            secrets: Secrets::new(&settings),
            models: Models::new(settings.providers, settings.daily_tokens),
            servers: Servers::new(settings.mcp),
            workers,
        }
    }

    /// `used` are the models that pipelines name.
    pub async fn probe(&self, used: &[ModelUse]) -> Vec<Probe> {
        let report = |subject, outcome: Result<(String, Vec<String>), Failure>| match outcome {
            Ok((found, warnings)) => Probe { subject, outcome: Ok(found), warnings },
            Err(failure) => Probe { subject, outcome: Err(self.presentable(failure).message), warnings: Vec::new() },
        };
        let providers = (self.models.names())
            .map(async |name| report(format!("provider {name}"), self.models.probe(name, used).await));
        let servers = self.servers.names().map(async |name| {
            let found = self.servers.tools(name).await.map(|tools| (format!("{} tools", tools.len()), Vec::new()));
            report(format!("MCP server {name}"), found)
        });
        let (providers, servers) = join(join_all(providers), join_all(servers)).await;
        providers.into_iter().chain(servers).collect()
    }

    async fn attempt(&self, request: &Request, context: &dyn CallContext) -> Result<Answer, Failure> {
        Ok(match request {
            Request::Code(job) => Answer::Code(self.workers.run(job).await?),
            Request::Model(request) => Answer::Model(self.models.answer(request, &self.servers, context).await?),
            Request::Tool(request) => {
                let mut answer = self.servers.call(request, context.idempotency_key()).await?;
                self.secrets.hide_in(&mut answer.value);
                Answer::Tool(answer)
            }
            Request::Http(request) => Answer::Http(http::send(request, &self.secrets, context).await?),
            Request::Node(request) => Answer::Node(nodes::perform(request, context).await?),
        })
    }

    // Shortened last, since half a secret would not be recognised.
    fn presentable(&self, failure: Failure) -> Failure {
        let message = baton_text::clean(self.secrets.hide(&failure.message));
        Failure { message: baton_text::shorten(message.trim(), MAX_FAILURE_CHARS), kind: failure.kind }
    }
}

#[async_trait]
impl Caller for LiveCaller {
    async fn call(&self, request: &Request, context: &dyn CallContext) -> Result<Answer, Failure> {
        self.attempt(request, context).await.map_err(|failure| self.presentable(failure))
    }

    async fn read_pdf(&self, bytes: &[u8]) -> Option<Vec<String>> {
        self.workers.read_pdf(bytes).await
    }

    async fn embed(&self, provider: Option<&str>, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        self.models.embed(provider, model, texts).await.map_err(|failure| self.presentable(failure))
    }

    fn has_model(&self) -> bool {
        self.models.has_default()
    }

    async fn read_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Option<documents::FileText> {
        if !media_type.starts_with("audio/") {
            return documents::read(self.workers.program(), name, media_type, bytes).await;
        }
        Some(match self.models.transcribe(media_type, bytes).await? {
            Ok(words) => (words, None),
            Err(failure) => {
                tracing::warn!("a recording was not transcribed: {}", self.presentable(failure));
                (String::new(), Some(Wording::of(|it| &it.file_not_transcribed)))
            }
        })
    }
}
