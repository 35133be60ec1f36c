//! Everything that leaves the process for a node: model turns, tool calls, HTTP requests and JavaScript.
//!
//! A node describes its call as a [`Request`], which is stored before it leaves. The runtime hands it to a [`Caller`],
//! and owns the timeout and the retries.

mod caller;
mod documents;
mod http;
mod javascript;
mod live;
mod mcp;
mod model;
mod network;
mod secrets;
mod settings;

pub use self::{
    caller::{CallContext, Caller},
    documents::{FileText, serve_pdf_worker},
    javascript::{Workers, serve_worker},
    live::LiveCaller,
    settings::{CallSettings, McpServerSettings, ProviderSettings},
};
