//! The request of an `http` node.

use reqwest::{
    Method,
    header::{ACCEPT, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Map, Value};
use url::Url;

use super::{Failure, FailureKind, HttpAnswer, HttpRequest, network, secrets::Secrets};
use crate::{expression::Template, json};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

impl HttpRequest {
    /// The names of the secrets that it reads, those in the URL first.
    pub fn secrets(&self) -> Vec<String> {
        let sources = [&self.url].into_iter().chain(self.headers.values());
        sources.flat_map(|source| Vec::from_iter(Template::new(source).secrets().map(str::to_owned))).collect()
    }

    /// The URL and the headers, with these values for the secrets.
    pub fn render(&self, secrets: Map<String, Value>) -> Result<(Url, HeaderMap), Failure> {
        // It would render as nothing, and the request would leave without its credentials.
        if let Some(name) = self.secrets().into_iter().find(|name| !secrets.contains_key(name)) {
            return Err(Failure::permanent(format!(
                "there is no secret `{name}`; add it under `secrets` in baton.yaml"
            )));
        }
        let mut scope = self.values.clone();
        scope.insert(Template::SECRETS.into(), secrets.into());

        let url = Template::new(&self.url).render_url(&scope).map_err(|error| Failure::permanent(error.to_string()))?;
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Failure::permanent("the request's `url` does not give an address that starts with http:// or https://")
        })?;
        let mut headers = HeaderMap::new();
        for (name, source) in &self.headers {
            let value = Template::new(source).render(&scope).map_err(|error| Failure::permanent(error.to_string()))?;
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
                return Err(Failure::permanent(format!(
                    "the header `{name}` holds a line break or a control character"
                )));
            };
            headers.insert(name, value);
        }
        Ok((url, headers))
    }
}

impl HttpAnswer {
    /// What a reply from `host` comes to.
    pub fn of_reply(
        host: &str,
        status: u16,
        body: Value,
        retry_after: Option<std::time::Duration>,
    ) -> Result<Self, Failure> {
        let detail = match (status, body) {
            (200..300, body) => return Ok(Self { body }),
            (300..400, _) => ", a redirect that is not safe to follow; put its target in `url`".to_owned(),
            (_, Value::Null) => String::new(),
            (_, Value::String(text)) => format!(": {text}"),
            (_, body) => format!(": {body}"),
        };
        Err(Failure {
            message: format!("{host} answered {status}{detail}"),
            kind: FailureKind::of_status(status, retry_after),
        })
    }
}

pub(super) async fn send(
    request: &HttpRequest,
    secrets: &Secrets,
    idempotency_key: String,
) -> Result<HttpAnswer, Failure> {
    let method: Method = request.method.parse().map_err(|_| Failure::permanent("the request has no valid method"))?;
    let declared = secrets.declared.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
    let (url, mut headers) = request.render(declared.collect())?;

    // A filter may have turned a secret into something that would not be recognised.
    let mut secrets = secrets.clone();
    for (name, _) in request.headers.iter().filter(|(_, source)| Template::new(source).secrets().next().is_some()) {
        secrets.add_credential(headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default());
    }

    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.8"));
    let host = url.host_str().unwrap_or_default().to_owned();
    let client = if method.is_safe() { network::reading_client()? } else { network::client()? };
    let mut outgoing = client.request(method.clone(), url);
    if !method.is_safe() && !headers.contains_key(IDEMPOTENCY_KEY) {
        outgoing = outgoing.header(IDEMPOTENCY_KEY, idempotency_key);
    }
    if let Some(json) = &request.json {
        outgoing = outgoing.json(json);
    }
    let response = outgoing.headers(headers).send().await.map_err(|error| network::failure(&host, &error))?;

    let (status, retry_after) = (response.status(), network::retry_after(&response));
    let text = match network::read_body(&host, response).await {
        Err(_) if !status.is_success() => String::new(),
        text => text?,
    };
    let mut body = if text.trim().is_empty() { Value::Null } else { json::parse_or_text(text) };
    secrets.hide_in(&mut body);
    HttpAnswer::of_reply(&host, status.as_u16(), body, retry_after)
}
