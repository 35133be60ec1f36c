//! A small client of the HTTP API.

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use super::{DEADLINE, eventually};

#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON is given as a string.
    pub body: Value,
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        #[expect(deprecated, reason = "ring is the one provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // It speaks plain HTTP, so it need not read the system's certificates.
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build().expect("a client");
        Self { client, url: url.to_owned(), token: token.to_owned() }
    }

    /// The same connections, with another token.
    pub fn acting_as(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// For a request that needs more; finish it with [`Reply::to`]. `path` starts with `/api/v1`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PATCH, path).json(&body)).await
    }

    /// Starts a run, and gives it once it has ended or is waiting.
    pub async fn start(&self, pipeline: &str, state: Value) -> Value {
        self.post("/api/v1/runs?wait=true", json!({"pipeline": pipeline, "state": state})).await.expect(201)
    }

    /// The run, read again once it has this status.
    pub async fn run_when(&self, run: &Value, status: &str) -> Value {
        let path = format!("/api/v1/runs/{}", run["id"].as_str().expect("a run"));
        let read = async || Some(self.get(&path).await.body).filter(|run| run["status"] == status);
        eventually(&format!("{path} to be {status}"), read).await
    }

    /// The open tasks that this person sees, once there are `count` of them.
    pub async fn open_tasks(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} open tasks"), async || {
            let page = self.get("/api/v1/tasks?status=open").await.expect(200);
            page["items"].as_array().filter(|tasks| tasks.len() == count).cloned()
        })
        .await
    }

    /// Decides a task, and answers once its run has ended or waits again.
    pub async fn decide(&self, task_id: &Value, outcome: &str) -> Reply {
        let path = format!("/api/v1/tasks/{}/decision?wait=true", task_id.as_str().expect("a task's id"));
        self.post(&path, json!({"outcome": outcome})).await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("the server answers")
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
    }

    /// The body, of a reply that must have this status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:#}", self.body);
        self.body
    }
}
