//! A named model set-up that `prompt`, `decision` and `guardrail` nodes share.

use baton_expr::Template;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// A name under `providers` in the configuration. Default: `default`.
    pub provider: Option<String>,
    /// Default: the provider's.
    pub model: Option<String>,
    /// Comes before each node's instructions.
    pub system: Option<Template>,
    pub temperature: Option<f64>,
    /// The longest answer.
    pub max_tokens: Option<u32>,
    /// What it may call, in a `prompt` node.
    pub tools: Vec<ToolGrant>,
}

/// An MCP server (`crm`), one of its tools (`crm.refund`), or a pipeline.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a name, or a map of `name` and `approval`")]
pub enum ToolGrant {
    Free(String),
    Approved {
        name: String,
        /// The role that must approve each call.
        approval: String,
    },
}

impl ToolGrant {
    pub fn name(&self) -> &str {
        match self {
            Self::Free(name) | Self::Approved { name, .. } => name,
        }
    }

    pub fn approval(&self) -> Option<&str> {
        match self {
            Self::Free(_) => None,
            Self::Approved { approval, .. } => Some(approval),
        }
    }
}
