//! The one error of every handler. The API sends it as RFC 9457 problem details, and pages show it.

use std::panic::AssertUnwindSafe;

use axum::{
    Json,
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use baton_core::{Refusal, field::FieldFault};
use baton_engine::Error;
use futures::FutureExt;
use serde::Serialize;

pub type Answer<T = Response> = Result<T, Problem>;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    pub title: &'static str,
    pub status: u16,
    /// What went wrong, for a person to read.
    pub detail: String,
    /// The form's fields that were refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FieldFault>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { r#type: "about:blank", title, status: status.as_u16(), detail: detail.into(), errors: Vec::new() }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is nothing at this address.")
    }

    /// Our own failure, whose cause goes to the log and not to the visitor.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("a request failed: {cause}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong in Baton. Its log has the cause.")
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound(_) => StatusCode::NOT_FOUND,
            Refusal::NotAllowed | Refusal::OwnRequest => StatusCode::FORBIDDEN,
            Refusal::Closed(_)
            | Refusal::Changed
            | Refusal::Claimed(_)
            | Refusal::Conflict(_)
            | Refusal::TooManyAttempts => StatusCode::CONFLICT,
            Refusal::Invalid(_) | Refusal::MessageTooLong | Refusal::WrongCode | Refusal::Fields(_) => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Refusal::BadSignature(_) => StatusCode::UNAUTHORIZED,
        };
        let problem = Self::new(status, refusal.to_string());
        match refusal {
            Refusal::Fields(errors) => Self { errors, ..problem },
            _ => problem,
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            Error::Stopped => Self::new(StatusCode::SERVICE_UNAVAILABLE, "Baton is shutting down. Try again shortly."),
            Error::Database(_) | Error::Unreachable(_) => {
                tracing::error!("a request failed: {error}");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "The database did not answer. Try again shortly.")
            }
            other => Self::internal(other),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let kind = [(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"))];
        let mut response = (self.status(), kind, Json(&self)).into_response();
        if self.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// Answers a request whose handler panics like any other failure of ours, and keeps its connection.
pub async fn catch_panic(request: Request, next: Next) -> Response {
    let answer = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    answer.unwrap_or_else(|_| Problem::internal("its handler panicked").into_response())
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::Body, middleware, routing::get};
    use hyper::service::Service;
    use hyper_util::service::TowerToHyperService;

    use super::*;

    #[tokio::test]
    async fn a_panic_is_answered_as_a_problem_that_keeps_its_cause_to_itself() {
        async fn faulty() {
            panic!("a secret");
        }
        let routes: Router = Router::new().route("/", get(faulty)).layer(middleware::from_fn(catch_panic));
        let response = TowerToHyperService::new(routes).call(Request::new(Body::empty())).await.unwrap();
        assert_eq!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
        assert!(!response.extensions().get::<Problem>().unwrap().detail.contains("secret"));
    }
}
