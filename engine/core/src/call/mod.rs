//! A call to a model, a tool, a server or a script, as plain data. A node describes one, and `baton-calls` makes it.

mod failure;
mod http;
mod replay;
mod request;

pub use self::{
    failure::{Failure, FailureKind},
    replay::Replay,
    request::{
        Answer, Ending, Exchange, History, HttpAnswer, HttpRequest, Image, ModelAnswer, ModelRequest, PromptMessage,
        Request, ToolAnswer, ToolCall, ToolName, ToolOffer, ToolRequest, Usage,
    },
};
