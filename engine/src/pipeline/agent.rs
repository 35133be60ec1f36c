//! A named model set-up that `prompt`, `decision` and `guardrail` nodes share.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::expression::Template;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub system: Option<Template>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
}
