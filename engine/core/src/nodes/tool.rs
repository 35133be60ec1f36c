use std::time::Duration;

use baton_expr::Expression;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    call::{Answer, Request, ToolRequest},
    field::Kind,
    pipeline::{Behaviour, CallOrder, Fault, Next, NodeResult, Outliner, Visit, Wake, evaluate_all},
};

/// Includes starting the server, if this is its first call.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

const QUOTED_CHARS: usize = 500;

/// Calls one tool of an MCP server.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tool {
    tool: Call,
    /// The key that gets the result.
    output: Option<String>,
    /// Whether the call may be repeated when nobody knows if it took effect.
    #[serde(default)]
    idempotent: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Call {
    /// A name under `mcp` in the configuration.
    server: String,
    name: String,
    /// Expressions. One that gives `nil` is left out.
    #[serde(default)]
    arguments: IndexMap<String, Expression>,
}

impl Behaviour for Tool {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.calls_out();
        outliner.outline.servers.push((Outliner::path(&["tool", "server"]), self.tool.server.clone()));
        outliner.expressions(&["tool", "arguments"], &self.tool.arguments);
        self.output.iter().for_each(|key| outliner.writes(&["output"], key));
        outliner.trigger(&[], "done");
    }

    fn enter(&self, visit: &mut Visit) -> NodeResult {
        let mut arguments = evaluate_all(&self.tool.arguments, visit)?;
        arguments.retain(|_, value| !value.is_null());
        let request = ToolRequest { server: self.tool.server.clone(), name: self.tool.name.clone(), arguments };
        call(visit, request, self.idempotent)
    }

    fn resume(&self, visit: &mut Visit, wake: Wake) -> NodeResult {
        let value = match wake {
            Wake::Answered(Answer::Tool(answer)) if answer.is_error => {
                let (Call { server, name, .. }, said) = (&self.tool, baton_text::plain(&answer.value));
                return Err(Fault(format!(
                    "the tool `{server}.{name}` failed: {}",
                    baton_text::shorten(&said, QUOTED_CHARS)
                )));
            }
            Wake::Answered(Answer::Tool(answer)) => answer.value,
            Wake::Skipped => Value::Null,
            wake => return wake.unhandled(visit),
        };
        // Most tools answer in text, so the key's type says how to read it.
        let kind = self.output.as_ref().and_then(|key| visit.context.pipeline.header.key(key)).map(|key| key.kind);
        let value = match (kind, value) {
            (Some(kind), Value::String(text)) if kind != Kind::Any => kind.parse(&text).unwrap_or(text.into()),
            (Some(Kind::String), value) if !value.is_null() => value.to_string().into(),
            (_, value) => value,
        };
        visit.give(self.output.as_deref(), value)?;
        Ok(Next::done())
    }
}

pub(super) fn call(visit: &Visit, request: ToolRequest, repeatable: bool) -> NodeResult {
    Ok(Next::Call(CallOrder {
        summary: format!("{}.{}", request.server, request.name),
        request: Request::Tool(request),
        repeatable,
        timeout: visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT),
    }))
}
