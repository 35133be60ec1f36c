use std::{sync::LazyLock, time::Duration};

use baton_expr::{Expression, Scope, Template};
use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::{
    call::{Answer, HttpBody, HttpRequest, Request},
    named_enum,
    pipeline::{Behaviour, CallOrder, Fault, Next, NodeResult, Outliner, Overlay, Visit, Wake},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const SUMMARY_CHARS: usize = 8_000;

/// Makes one HTTP request.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Http {
    http: Call,
    /// The key that gets the reply's body, parsed if it is JSON.
    output: Option<String>,
    /// Whether the request may be repeated when nobody knows if it took effect. Default: only for GET and HEAD.
    idempotent: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Call {
    /// Default: POST with a body, else GET.
    method: Option<Method>,
    /// Values in it are URL-encoded. Its scheme and host are literal text, or `{{ secrets.NAME }}`.
    url: Template,
    #[serde(default)]
    headers: IndexMap<String, Template>,
    /// The body. Its values are expressions.
    json: Option<Expression>,
    /// Or a form. Its values are expressions, and nested ones are sent as `a[b][0]=`.
    urlencoded: Option<Expression>,
    /// Or any text. Its type is `text/plain` unless a header gives another, for which its values are escaped.
    body: Option<Template>,
}

named_enum! {
    enum Method {
        Get = "GET",
        Head = "HEAD",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

impl Behaviour for Http {
    fn outline(&self, outliner: &mut Outliner) {
        let Call { url, headers, json, urlencoded, body, .. } = &self.http;
        outliner.calls_out();
        outliner.outline.secret_templates.push((Outliner::path(&["http", "url"]), url.clone()));
        if !has_fixed_origin(url.source()) {
            let advice = "the URL must begin with `https://HOST/`, `http://HOST/` or `{{ secrets.NAME }}/`, \
                          so that no value can send the request elsewhere";
            outliner.fault(&["http", "url"], advice);
        }
        for (name, value) in headers {
            let path = ["http", "headers", name];
            outliner.outline.secret_templates.push((Outliner::path(&path), value.clone()));
            if http::HeaderName::try_from(name).is_err() {
                outliner.fault(&path, format!("`{name}` cannot be the name of a header"));
            }
        }
        outliner.expression(&["http", "json"], json);
        outliner.expression(&["http", "urlencoded"], urlencoded);
        outliner.template(&["http", "body"], body);
        if json.iter().chain(urlencoded).count() + body.iter().count() > 1 {
            outliner.fault(&["http"], "a request has one body: `json`, `urlencoded` or `body`");
        }
        self.output.iter().for_each(|key| outliner.writes(&["output"], key));
        outliner.trigger(&[], "done");
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let Call { method, url, headers, json, urlencoded, body } = &self.http;
        let body = match (urlencoded, body) {
            (Some(form), _) => Some(HttpBody::form(&form.evaluate(visit)?)?),
            (_, Some(text)) => {
                let given = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
                let given = given.map(|(_, value)| visit.render(value)).transpose()?.unwrap_or_default();
                Some(HttpBody {
                    text: text.render_body(visit, &given)?,
                    media_type: "text/plain; charset=utf-8".into(),
                })
            }
            _ => None,
        };
        let method = method.unwrap_or(if json.is_some() || body.is_some() { Method::Post } else { Method::Get });
        let reads = headers.values().chain([url]).flat_map(Template::reads);
        let request = HttpRequest {
            method: method.to_string(),
            url: url.source().into(),
            headers: headers.iter().map(|(name, value)| (name.clone(), value.source().into())).collect(),
            values: reads.filter_map(|read| Some((read.name.clone(), visit.get(&read.name)?.into_owned()))).collect(),
            json: json.as_ref().map(|json| json.evaluate(visit)).transpose()?,
            body,
        };
        Ok(Next::Call(CallOrder {
            summary: self.summary(visit, &request)?,
            request: Request::Http(request),
            repeatable: self.idempotent.unwrap_or(matches!(method, Method::Get | Method::Head)),
            timeout: visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT),
        }))
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let body = match wake {
            Wake::Answered(Answer::Http(answer)) => answer.body,
            // What an earlier visit left there must not pass for this one's reply.
            Wake::Skipped => Value::Null,
            wake => return wake.unhandled(visit),
        };
        visit.give(self.output.as_deref(), body)?;
        Ok(Next::done())
    }
}

impl Http {
    /// Each secret appears as its name.
    fn summary(&self, visit: &Visit, request: &HttpRequest) -> Result<String, Fault> {
        let names: Value = request.secrets().into_iter().map(|name| (name.clone(), name)).collect();
        let secrets = Map::from_iter([(Template::SECRETS.into(), names)]);
        let scope = Overlay(&secrets, visit);
        // A URL that cannot be sent fails when the call is made.
        let url = self.http.url.render_url(&scope).or_else(|_| self.http.url.render(&scope))?;
        Ok(baton_text::shorten(&format!("{} {url}", request.method), SUMMARY_CHARS))
    }
}

fn has_fixed_origin(url: &str) -> bool {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{\s*secrets\.\w+\s*\}\}").expect("a valid pattern"));
    static ORIGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?i)https?://[^/?#{\\]+(?:[/?#]|$)").expect("a valid pattern"));
    let url = url.trim();
    let url = match SECRET.find(url).filter(|secret| secret.start() == 0) {
        Some(secret) => format!("https://host{}", &url[secret.end()..]),
        None => url.to_owned(),
    };
    // A digit can stand for part of a host's name as well as for a port.
    ORIGIN.find(&SECRET.replace_all(&url, "1")).is_some_and(|origin| Url::parse(origin.as_str()).is_ok())
}

#[cfg(test)]
mod tests {
    use super::has_fixed_origin;

    #[test]
    fn no_value_can_reach_the_host() {
        let fixed = [
            "https://api.example.com",
            "http://127.0.0.1:{{ secrets.PORT }}/orders/{{ id }}",
            "https://{{ secrets.TENANT }}.example.com?q={{ input }}",
            "{{ secrets.BASE }}/orders/{{ id }}",
            "{{secrets.HOOK}}",
        ];
        let movable = [
            "{{ url }}",
            "https://{{ host }}/",
            "https://example.com{{ path }}",
            "https://example.com{% if a %}/{% endif %}{{ b }}",
            "https:///{{ host }}",
            "{{ secrets.BASE }}{{ path }}",
            "{{ secrets.BASE ~ path }}",
            "file:///notes",
            "example.com/orders",
        ];
        fixed.into_iter().for_each(|url| assert!(has_fixed_origin(url), "{url}"));
        movable.into_iter().for_each(|url| assert!(!has_fixed_origin(url), "{url}"));
    }
}
