//! Everything that leaves the process for a node: model turns, tool calls, HTTP requests and JavaScript.
//!
//! A node describes its call as a [`Request`], which is stored before it leaves. The runtime hands it to a [`Caller`],
//! and owns the timeout and the retries.

mod caller;
mod failure;
mod http;
mod live;
mod mcp;
mod model;
mod network;
mod request;
mod secrets;
mod settings;

pub use caller::{CallContext, Caller};
pub use failure::{Failure, FailureKind};
pub use live::{LiveCaller, Probe};
pub use model::Replay;
pub use request::{
    Answer, Ending, Exchange, History, HttpAnswer, HttpRequest, Image, ModelAnswer, ModelRequest, Request, Said,
    ToolAnswer, ToolCall, ToolName, ToolOffer, ToolRequest, Usage,
};
pub use settings::{CallSettings, McpServerSettings, ProviderSettings};
