//! What an `http` node's request renders to, and what a reply comes to.

use baton_expr::Template;
use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::{Failure, FailureKind, HttpAnswer, HttpBody, HttpRequest};

impl HttpRequest {
    /// The names of the secrets that it reads, those in the URL first.
    pub fn secrets(&self) -> Vec<String> {
        let sources = [&self.url].into_iter().chain(self.headers.values());
        sources.flat_map(|source| Vec::from_iter(Template::new(source).secrets().map(str::to_owned))).collect()
    }

    /// As [`Self::render`]. Each secret stands for itself by its name, unless it is among `stand_ins`.
    pub fn render_without_secrets(&self, stand_ins: &IndexMap<String, String>) -> Result<(Url, HeaderMap), Failure> {
        let stand_in = |(index, name): (usize, String)| {
            let gives_host = index == 0 && self.url.trim_start().starts_with("{{");
            let usual = if gives_host { format!("https://{}.invalid", name.replace('_', "-")) } else { name.clone() };
            let value = stand_ins.get(&name).cloned().unwrap_or(usual);
            (name, value.into())
        };
        self.render(self.secrets().into_iter().enumerate().map(stand_in).rev().collect())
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

impl HttpBody {
    /// Nested as Stripe, Rails and PHP read it. A field that is `nil` is left out.
    pub fn form(fields: &Value) -> Result<Self, String> {
        fn add(form: &mut form_urlencoded::Serializer<String>, name: String, value: &Value) {
            match value {
                Value::Null => {}
                Value::Object(fields) => fields.iter().for_each(|(key, it)| add(form, format!("{name}[{key}]"), it)),
                Value::Array(items) => (0..).zip(items).for_each(|(at, it)| add(form, format!("{name}[{at}]"), it)),
                other => _ = form.append_pair(&name, &baton_text::plain(other)),
            }
        }
        let mut form = form_urlencoded::Serializer::new(String::new());
        let fields = fields.as_object().ok_or("`urlencoded` must give a map of fields")?;
        fields.iter().for_each(|(name, value)| add(&mut form, name.clone(), value));
        Ok(Self { text: form.finish(), media_type: "application/x-www-form-urlencoded".into() })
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
