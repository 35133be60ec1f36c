//! axum's extractors, refusing with a [`Problem`].

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, Uri, header::CONTENT_TYPE, request::Parts},
};
use baton_core::limits::FILE_BYTES;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use crate::{
    BODY_BYTES,
    problem::{Answer, Problem},
    server::{READ_TIMEOUT, Uploads, too_large},
};

/// Room for the longest password and the page to go on to, with their escapes.
const SIGN_IN_BYTES: usize = 32 << 10;
/// The largest file, from a phone.
const UPLOAD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(300);

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await.map_err(|_| Problem::not_found())?;
        Ok(Self(path.0))
    }
}

/// A parameter with no value counts as left out, as a form's empty field means.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let uri: Uri = format!("/{}", query_without(&parts.uri, &[])).parse().map_err(|_| Problem::not_found())?;
        let query = axum::extract::Query::try_from_uri(&uri);
        Ok(Self(query.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error.body_text()))?.0))
    }
}

/// `?` and the parameters that have a value and are not among `names`; or nothing, if none is left.
pub fn query_without(uri: &Uri, names: &[&str]) -> String {
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let kept = pairs.filter(|(name, value)| !value.trim().is_empty() && !names.contains(&&**name));
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish() {
        query if query.is_empty() => query,
        query => format!("?{query}"),
    }
}

async fn in_time<T>(reading: impl Future<Output = T>) -> Answer<T> {
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(|_| {
        let detail = format!("The body did not arrive within {} seconds. Send it again.", READ_TIMEOUT.as_secs());
        Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
    })
}

/// Reads the body of a request whose sender is not known, within the memory that all such share.
pub async fn anonymous_body(request: &mut Request, limit: usize) -> Answer<Vec<u8>> {
    let body = std::mem::take(request.body_mut());
    let uploads: &Uploads =
        request.extensions().get().ok_or_else(|| Problem::internal("no server took this request"))?;
    in_time(uploads.read(body, limit)).await?
}

/// The request again, and a copy of its body. Every form but those for signing in has passed the check of its session.
pub async fn read_form(mut request: Request) -> Answer<(Request, Bytes)> {
    // An upload is no form, and has its token in a header.
    if let ["", "tasks", _, "files"] = Vec::from_iter(request.uri().path().split('/'))[..] {
        return Ok((request, Bytes::new()));
    }
    let body = match request.uri().path().starts_with("/sign-in") {
        true => anonymous_body(&mut request, SIGN_IN_BYTES).await?.into(),
        false => {
            let mut copy = Request::new(std::mem::take(request.body_mut()));
            copy.extensions_mut().clone_from(request.extensions());
            RawBody::from_request(copy, &()).await?.0
        }
    };
    *request.body_mut() = Body::from(body.clone());
    Ok((request, body))
}

pub struct Form<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let form = axum::Form::from_request(read_form(request).await?.0, state).await;
        Ok(Self(form.map_err(|error| Problem::new(error.status(), error.body_text()))?.0))
    }
}

pub struct RawBody(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        in_time(Bytes::from_request(request, state)).await?.map(Self).map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(BODY_BYTES),
            status => Problem::new(status, error.body_text()),
        })
    }
}

/// A file as the whole body, with its name in the query.
pub struct Upload {
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileName {
    name: String,
}

impl<S: Send + Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let (mut parts, body) = request.into_parts();
        let Query(FileName { name }) = Query::from_request_parts(&mut parts, state).await?;
        let media_type =
            parts.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).filter(|it| !it.is_empty());
        let bytes = tokio::time::timeout(UPLOAD_TIMEOUT, axum::body::to_bytes(body, FILE_BYTES)).await;
        let bytes = bytes.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "The file did not arrive in time."))?;
        let media_type = media_type.unwrap_or("application/octet-stream").to_owned();
        Ok(Self { name, media_type, bytes: bytes.map_err(|_| too_large(FILE_BYTES))? })
    }
}

/// A JSON body, whatever its `Content-Type` says. A lone surrogate becomes U+FFFD.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        Self::parse(&RawBody::from_request(request, state).await?.0)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> axum::extract::OptionalFromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Option<Self>> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        (!bytes.trim_ascii().is_empty()).then(|| Self::parse(&bytes)).transpose()
    }
}

impl<T: DeserializeOwned> JsonBody<T> {
    fn parse(bytes: &[u8]) -> Answer<Self> {
        let malformed = |error: &dyn std::fmt::Display| {
            Problem::new(StatusCode::BAD_REQUEST, format!("The body is not JSON: {error}."))
        };
        let text = str::from_utf8(bytes).map_err(|error| malformed(&error))?.trim_start_matches('\u{FEFF}');
        let parsed = baton_text::json::parse(text);
        parsed.map(Self).map_err(|error| match error.is_data() {
            true => Problem::invalid(format!("The body does not fit this route: {error}.")),
            false => malformed(&error),
        })
    }
}
