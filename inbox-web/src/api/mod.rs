//! The JSON API under `/api/v1`, and webhooks. A route is registered with its documentation, so the two cannot differ.

mod audit;
mod caller;
mod contacts;
mod conversations;
mod events;
mod knowledge;
mod overview;
mod people;
mod pipelines;
mod problems;
mod runs;
mod saved_replies;
mod tasks;
mod test_chat;

use std::time::Duration;

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use baton_core::field::{Entries, Entry};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use crate::{
    App,
    problem::{Answer, Problem},
};

/// How long `?wait=true` waits. Proxies commonly give up after a minute.
const PATIENCE: Duration = Duration::from_secs(55);

#[derive(OpenApi)]
#[openapi(
    info(title = "Baton", description = "Runs, tasks, conversations, events and people. A token acts as the person it was made for."),
    components(schemas(Problem)),
    security(("token" = []))
)]
struct Document;

pub fn routes() -> Router<App> {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(runs::routes())
        .merge(tasks::routes())
        .merge(conversations::routes())
        .merge(contacts::routes())
        .merge(saved_replies::routes())
        .merge(knowledge::routes())
        .merge(events::routes())
        .merge(people::routes())
        .merge(pipelines::routes())
        .merge(problems::routes())
        .merge(test_chat::routes())
        .merge(audit::routes())
        .merge(overview::routes())
        .split_for_parts();
    describe_what_all_share(&mut document);
    router.route("/api/v1/openapi.json", get(async move || Json(document))).method_not_allowed_fallback(async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This address takes another method.")
    })
}

fn describe_what_all_share(document: &mut utoipa::openapi::OpenApi) {
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem =
        ResponseBuilder::new().description("Refused or failed").content("application/problem+json", content).build();
    for item in document.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Answer once the run has ended or is waiting, or after 55 seconds.
    #[serde(default)]
    wait: bool,
}

/// The value of a header that is there and not blank.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Answer<Option<&'a str>> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    let text = text.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, format!("The header {name} is not UTF-8.")))?;
    Ok(text.filter(|text| !text.is_empty()))
}

fn entries(values: Option<Map<String, Value>>) -> Entries {
    values.into_iter().flatten().map(|(name, value)| (name, Entry::Value(value))).collect()
}
