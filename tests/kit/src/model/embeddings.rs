//! Embeddings. Texts are alike when they have the same words, and this fake knows that a few words mean the same.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use axum::{Json, extract::State, http::HeaderMap, response::Response};
use serde_json::{Value, json};

use super::{MODEL, Script, rules};

const SYNONYMS: [(&str, &str); 2] = [("limescale", "descale"), ("reimburse", "refund")];
const DIMENSIONS: usize = 384;
const MOST_TEXTS: usize = 2_048;

pub(super) async fn embed(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, Response> {
    rules::authorize(&script.habits, &headers).map_err(|refusal| script.refuse(refusal))?;
    let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap_or_default();
    if body["model"] != MODEL || !(1..=MOST_TEXTS).contains(&texts.len()) || texts.contains(&String::new()) {
        return Err(script.refuse(rules::Refusal::invalid("'$.input' is invalid.")));
    }
    let data = Vec::from_iter(
        texts.iter().enumerate().map(|(index, text)| json!({ "index": index, "embedding": vector(text) })),
    );
    script.embedded.lock().extend(texts);
    Ok(Json(json!({ "object": "list", "model": MODEL, "data": data })))
}

fn vector(text: &str) -> Vec<f32> {
    let mut sum = vec![0.0; DIMENSIONS];
    for word in text.to_lowercase().split(|it: char| !it.is_alphanumeric()).filter(|word| word.len() > 3) {
        let mut hasher = DefaultHasher::new();
        SYNONYMS.iter().find(|(rare, _)| *rare == word).map_or(word, |(_, usual)| usual).hash(&mut hasher);
        for signs in sum.chunks_mut(64) {
            hasher.write_u8(0);
            let bits = hasher.finish();
            signs.iter_mut().enumerate().for_each(|(bit, it)| *it += if bits >> bit & 1 == 1 { 1.0 } else { -1.0 });
        }
    }
    sum
}
