//! Texts as vectors, from any server with OpenAI's `/embeddings`.

use baton_core::call::Failure;
use serde::Deserialize;
use serde_json::json;

use super::provider::Provider;
use crate::network;

const REPLY_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    /// Gemini leaves out a 0.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

pub(super) async fn embed(provider: &Provider, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
    let request = network::client()?.post(format!("{}/embeddings", provider.base_url()));
    let response = provider.respond_to(request.json(&json!({ "model": model, "input": texts }))).await?;
    let body =
        network::read_bytes(REPLY_BYTES, response).await.map_err(|error| network::failure(&provider.whom, &error))?;
    let reply = body.and_then(|body| serde_json::from_slice::<Reply>(&body).ok());
    let is_whole = |it: &Reply| it.data.len() == texts.len() && it.data.iter().all(|it| !it.embedding.is_empty());
    let mut reply = reply
        .filter(is_whole)
        .ok_or_else(|| Failure::permanent(format!("{} did not give a vector for each text", provider.whom)))?;
    reply.data.sort_by_key(|it| it.index);
    Ok(reply.data.into_iter().map(|it| it.embedding).collect())
}
