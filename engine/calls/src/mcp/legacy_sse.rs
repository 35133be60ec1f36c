//! MCP's first HTTP transport, which rmcp lacks: answers come on one long stream, which names the URL to post to.

use futures::StreamExt;
use reqwest::{
    Client,
    header::{ACCEPT, HeaderMap},
};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{
        Transport,
        streamable_http_client::{HttpStatusError, StreamableHttpError},
    },
};
use url::Url;

use super::events::{self, Events};
use crate::network;

pub(super) struct LegacySse {
    client: &'static Client,
    endpoint: Url,
    headers: HeaderMap,
    events: Events,
}

impl LegacySse {
    /// None if no such server is there.
    pub async fn open(url: &str, headers: HeaderMap) -> Option<Self> {
        let client = network::client().ok()?;
        let request = client.get(url).headers(headers.clone()).header(ACCEPT, "text/event-stream");
        let response = request.send().await.ok()?.error_for_status().ok()?;
        let url = response.url().clone();

        let mut events = events::of(response);
        let endpoint = loop {
            let event = events.next().await?.ok()?;
            if event.event.as_deref() == Some("endpoint") {
                break url.join(&event.data?).ok()?;
            }
        };
        // The headers hold credentials, which are for this origin alone.
        (endpoint.origin() == url.origin()).then_some(Self { client, endpoint, headers, events })
    }
}

impl Transport<RoleClient> for LegacySse {
    // The other HTTP transport's, so that both are understood in one place.
    type Error = StreamableHttpError<reqwest::Error>;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let request = self.client.post(self.endpoint.clone()).headers(self.headers.clone()).json(&message);
        async move {
            match request.send().await.map_err(StreamableHttpError::Client)?.status().as_u16() {
                200..300 => Ok(()),
                404 => Err(StreamableHttpError::SessionExpired),
                status => Err(HttpStatusError::new(status, None).into()),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
