//! What `baton doctor` learns from a provider's list of models.

use chrono::{NaiveDate, Utc};
use indexmap::IndexSet;
use serde_json::Value;

use super::{
    items,
    provider::{Provider, is_same_model},
};
use crate::calls::Failure;

/// What the provider serves, and warnings. `used` are the models that pipelines ask of it by name.
pub(super) async fn check(provider: &Provider, used: Vec<&str>) -> Result<(String, Vec<String>), Failure> {
    let list = provider.look_up(format!("{}/models", provider.base_url())).await?;
    let (models, own) = (items(&list["data"]), provider.settings.model.as_deref());
    // llama.cpp answers to any name.
    let takes_any = list["data"][0]["owned_by"] == "llamacpp";
    let mut warnings = Vec::new();
    for wanted in own.into_iter().chain(used).collect::<IndexSet<_>>() {
        match models.iter().find(|model| is_same_model(&model["id"], wanted)) {
            Some(model) => warnings.extend(shutdown_warning(model, wanted)?),
            None if takes_any => {}
            None if own == Some(wanted) => {
                let known = models.iter().filter_map(|model| model["id"].as_str()).collect::<Vec<_>>().join(", ");
                return Err(Failure::permanent(format!("it has no model `{wanted}`; set `model` to one of: {known}")));
            }
            None => warnings.push(format!("it does not list `{wanted}`, which a pipeline names")),
        }
    }
    Ok((own.map_or_else(|| format!("{} models", models.len()), |own| format!("serves {own}")), warnings))
}

fn shutdown_warning(model: &Value, name: &str) -> Result<Option<String>, Failure> {
    match model["shutdown_date"].as_str().and_then(|date| date.parse::<NaiveDate>().ok()) {
        Some(date) if date < Utc::now().date_naive() => {
            Err(Failure::permanent(format!("`{name}` was shut down on {date}; set `model` to another")))
        }
        date => {
            Ok(date.map(|date| format!("`{name}` will be shut down on {date}; set `model` to another before then")))
        }
    }
}
