//! The tool calls of one model turn, made one after another. Each result is stored before the next call leaves.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{approval, toolset::Toolset};
use crate::{
    call::{Answer, Exchange, ModelAnswer, Passage, ProviderState, Search, ToolCall, ToolName, ToolRequest},
    nodes::{search, tool},
    pipeline::{ChildEnd, ChildOrder, Fault, Next, Verdict, Visit, Wake},
    run_status::RunStatus,
};

/// Each may open a task. The model can ask for the rest in its next turn.
const MAX_CALLS: usize = 16;

/// Several pages. Results are stored again with each later turn, and more would crowd out the conversation.
const MAX_RESULT_CHARS: usize = 16_000;

const LOGGED_CHARS: usize = 300;

#[derive(Serialize, Deserialize)]
pub(super) struct Turn {
    text: String,
    results: Vec<(ToolCall, String)>,
    /// The first is under way.
    waiting: VecDeque<ToolCall>,
    /// The first one's arguments as approved, if they are not the model's.
    edited: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replay: Option<ProviderState>,
}

impl Turn {
    pub fn new(answer: ModelAnswer) -> Self {
        let waiting = answer.tool_calls.into_iter().take(MAX_CALLS).collect();
        Self { text: answer.text, results: Vec::new(), waiting, edited: None, replay: answer.replay }
    }

    pub fn into_exchange(self) -> Exchange {
        Exchange::Tools { text: self.text, results: self.results, replay: self.replay }
    }

    /// Starts the next call, or asks for its approval. None when every call has its result.
    pub fn advance(&mut self, visit: &mut Visit, tools: &Toolset) -> Result<Option<Next>, Fault> {
        while let Some(call) = self.waiting.front() {
            match (tools.objection(call), tools.approver(&call.tool)) {
                (Some(objection), _) => self.record_result(visit, format!("Not called. {objection}")),
                (None, Some(role)) => return Ok(Some(approval::task(call, role, tools.form(&call.tool)))),
                (None, None) => return start(visit, tools, &call.tool, &call.arguments, call.repeatable).map(Some),
            }
        }
        Ok(None)
    }

    /// What a search finds is added to `shown`.
    pub fn resume(
        &mut self,
        visit: &mut Visit,
        tools: &Toolset,
        shown: &mut Vec<Passage>,
        wake: Wake,
    ) -> Result<Option<Next>, Fault> {
        let result = match wake {
            Wake::Decided(verdict) if verdict.outcome == "approve" => {
                return self.start_approved(visit, tools, verdict);
            }
            // The approver's comment is for colleagues, and the model would pass it on to the user.
            Wake::Decided(_) => {
                self.edited = None;
                "Not called. A person rejected this call.".into()
            }
            Wake::Answered(Answer::Tool(answer)) if answer.is_error => {
                format!("Error: {}", baton_text::plain(&answer.value))
            }
            Wake::Answered(Answer::Tool(answer)) => result_text(&answer.value),
            Wake::Answered(Answer::Node(found)) => {
                let (mut found, first) = (search::read_found(found)?, shown.len() + 1);
                found.retain(|new| !shown.iter().any(|it| (&it.source, &it.text) == (&new.source, &new.text)));
                shown.extend_from_slice(&found);
                if found.is_empty() { "Nothing more was found.".into() } else { Passage::listed(&found, first) }
            }
            Wake::ChildEnded(child) => child_result(visit, child),
            _ => "The call was made, but nobody knows whether it took effect. Do not make it again.".into(),
        };
        self.record_result(visit, result);
        self.advance(visit, tools)
    }

    fn start_approved(&mut self, visit: &Visit, tools: &Toolset, verdict: Verdict) -> Result<Option<Next>, Fault> {
        let Some(call) = self.waiting.front() else { return Ok(None) };
        let arguments = approval::arguments(call, verdict.fields);
        // One approval is good for one call, whatever the server says of repeating it.
        let next = start(visit, tools, &call.tool, &arguments, false)?;
        self.edited = (arguments != call.arguments).then_some(arguments);
        Ok(Some(next))
    }

    fn record_result(&mut self, visit: &mut Visit, mut result: String) {
        let Some(call) = self.waiting.pop_front() else { return };
        if let Some(edited) = self.edited.take() {
            result = format!("A person approved this call with its arguments changed to {edited}. Result: {result}");
        }
        let brief = |text: &str| baton_text::shorten(text, LOGGED_CHARS);
        visit.step.logs.push(format!("{}({}): {}", call.tool, brief(&call.arguments.to_string()), brief(&result)));
        self.results
            .push((ToolCall { parameters: Value::Null, ..call }, baton_text::shorten(&result, MAX_RESULT_CHARS)));
    }
}

fn start(visit: &Visit, tools: &Toolset, name: &ToolName, arguments: &Value, repeatable: bool) -> Result<Next, Fault> {
    let mut arguments = arguments.as_object().cloned().unwrap_or_default();
    match name.clone() {
        ToolName::Mcp { server, name } => tool::call(visit, ToolRequest { server, name, arguments }, repeatable),
        ToolName::Pipeline(name) => {
            // A null would replace the input's default.
            arguments.retain(|_, value| !value.is_null());
            Ok(Next::Children(
                vec![ChildOrder { slot: 0, name, version: None, queued_at: None, inputs: arguments }],
                None,
            ))
        }
        ToolName::Search => {
            let query = arguments.get("query").map(baton_text::plain).unwrap_or_default();
            search::order(
                visit,
                Search { bases: tools.bases.to_vec(), query, limit: Search::USUAL_LIMIT, in_conversation: false },
            )
        }
        ToolName::Unknown(name) => Err(Fault(format!("there is no tool `{name}`"))),
    }
}

fn child_result(visit: &mut Visit, child: ChildEnd) -> String {
    visit.step.logs.extend(child.error);
    match child.status {
        RunStatus::Completed => result_text(&child.output),
        RunStatus::Rejected => "The request was refused.".into(),
        status => format!("Error: it ended as {status}."),
    }
}

fn result_text(value: &Value) -> String {
    Some(baton_text::plain(value)).filter(|text| !text.is_empty()).unwrap_or_else(|| "Done.".into())
}
