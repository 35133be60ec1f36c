//! A call to a model, a tool, a server or a script, as plain data. A node describes one, and `baton-calls` makes it.

mod failure;
mod http;
mod provider_state;
mod record;
mod request;
mod search;
mod services;

pub use self::{
    failure::{Failure, FailureKind},
    provider_state::ProviderState,
    record::{CallRecord, Outcome, RecordedPrompt, RecordedRequest},
    request::{
        Answer, Ending, Exchange, History, HttpAnswer, HttpBody, HttpRequest, Image, ModelAnswer, ModelRequest,
        NodeRequest, PromptMessage, Request, ToolAnswer, ToolCall, ToolName, ToolOffer, ToolRequest, Usage,
    },
    search::{Passage, Search},
    services::Services,
};
