//! The HTTP client under rmcp's streamable transport: its own, except that it reads tools' results itself.

use std::{collections::HashMap, sync::Arc};

use baton_text::json;
use reqwest::{
    Client, Response, StatusCode,
    header::{ACCEPT, HeaderName, HeaderValue, RETRY_AFTER},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::{
        common::http_header::HEADER_SESSION_ID,
        streamable_http_client::{
            HttpStatusError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};

use super::{
    MAX_MESSAGE_BYTES,
    events::{self, Events},
};
use crate::network;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct Streamable(pub &'static Client);

impl StreamableHttpClient for Streamable {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        if !matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_))) {
            return self.0.post_message(uri, message, session, token, headers).await;
        }
        let mut request = self.0.post(&*uri).header(ACCEPT, "application/json, text/event-stream");
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.headers(headers.into_iter().collect()).json(&message).send().await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        read_result(response).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<Events> {
        self.0.get_stream(uri, session, last_event, token, headers).await.map(events::mended)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

async fn read_result(response: Response) -> HttpResult<StreamableHttpPostResponse> {
    let status = response.status().as_u16();
    if status == 202 {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    if status == 200 && network::is_event_stream(&response) {
        return Ok(StreamableHttpPostResponse::Sse(events::of(response), None));
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let too_large = StreamableHttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE_BYTES };
    let body = network::read_at_most(MAX_MESSAGE_BYTES, response).await?.ok_or(too_large)?;
    match (status, json::parse(&body)) {
        // A refusal of the call itself comes with one of these. Any other status is about the server.
        (200, Ok(message)) | (400 | 404, Ok(message @ JsonRpcMessage::Error(_))) => {
            Ok(StreamableHttpPostResponse::Json(message, None))
        }
        (200, Err(_)) => Err(StreamableHttpError::UnexpectedEndOfStream),
        _ => Err(HttpStatusError::new(status, retry_after).into()),
    }
}
