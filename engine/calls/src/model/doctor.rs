//! What `baton doctor` learns from a provider's list of models.

use baton_core::call::Failure;
use chrono::{NaiveDate, Utc};
use indexmap::IndexSet;
use serde_json::Value;

use super::{
    items,
    provider::{Provider, is_same_model},
};

/// What the provider serves, and warnings. `used` are the models that pipelines ask of it by name.
pub(super) async fn check(provider: &Provider, used: Vec<&str>) -> Result<(String, Vec<String>), Failure> {
    let list = provider.look_up(format!("{}/models", provider.base_url())).await?;
    let (models, own) = (items(list.get("data").unwrap_or(&list)), provider.settings.model.as_deref());
    // llama.cpp answers to any name.
    let takes_any = list["data"][0]["owned_by"] == "llamacpp";
    let mut warnings = Vec::new();
    for wanted in own.into_iter().chain(used).collect::<IndexSet<_>>() {
        match models.iter().find(|model| is_same_model(&model["id"], wanted)) {
            Some(model) => warnings.extend(shutdown_warning(model, wanted)?),
            None if takes_any || models.iter().any(|model| is_variant(&model["id"], wanted)) => {}
            None if own == Some(wanted) => {
                let known = models.iter().filter_map(|model| model["id"].as_str()).collect::<Vec<_>>().join(", ");
                return Err(Failure::permanent(format!("it has no model `{wanted}`; set `model` to one of: {known}")));
            }
            None => warnings.push(format!("it does not list `{wanted}`, which a pipeline names")),
        }
    }
    Ok((own.map_or_else(|| format!("{} models", models.len()), |own| format!("serves {own}")), warnings))
}

/// Lists leave out OpenRouter's `name:online`, and the aliases of dated models such as `name-20250929`.
fn is_variant(listed: &Value, wanted: &str) -> bool {
    let is_date = |rest: &str| rest.replace('-', "").parse::<u32>().is_ok_and(|date| date > 20_000_000);
    let date = listed.as_str().and_then(|id| id.strip_prefix(wanted.trim_end_matches("-latest")));
    date.is_some_and(is_date) || wanted.rsplit_once(':').is_some_and(|(name, _)| name.contains('/') && listed == name)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_or_a_variant_of_a_listed_model_is_served() {
        let is_served = |listed: &str, wanted| is_variant(&listed.into(), wanted);
        assert!(is_served("claude-haiku-4-5-20251001", "claude-haiku-4-5"));
        assert!(is_served("maker/model", "maker/model:online"));
        assert!(!is_served("claude-haiku-4-5", "claude-haiku-4") && !is_served("llama3", "llama3:70b"));
    }
}
