//! One attempt at one call, through the real clients.

mod everything;
mod http;
mod mcp;
mod models;
mod providers;
mod truncation;

use async_trait::async_trait;
use baton_calls::{CallContext, CallSettings, Caller, LiveCaller, Workers};
use baton_core::{
    call::{Answer, Failure, PromptMessage, Request, Services, ToolAnswer, ToolRequest, Usage},
    chat::{Action, Attachment},
};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;
use uuid::Uuid;

fn caller(settings: CallSettings) -> LiveCaller {
    LiveCaller::new(settings, Workers::new(env!("CARGO_BIN_EXE_baton").into()))
}

fn caller_with_server(name: &str, server: Value) -> LiveCaller {
    let mcp = [(name.to_owned(), serde_json::from_value(server).unwrap())].into();
    caller(CallSettings { mcp, ..CallSettings::default() })
}

async fn use_tool(caller: &LiveCaller, tool: &str, arguments: Value) -> Result<ToolAnswer, Failure> {
    let (server, name) = tool.split_once('.').unwrap();
    let arguments = serde_json::from_value(arguments).unwrap();
    let request = Request::Tool(ToolRequest { server: server.into(), name: name.into(), arguments });
    let Answer::Tool(answer) = caller.call(&request, &Context::default()).await? else { panic!("not a tool's answer") };
    Ok(answer)
}

#[derive(Default)]
struct Context {
    transcript: Vec<PromptMessage>,
    /// What each request to a model has cost.
    bill: Mutex<Vec<Usage>>,
    drafts: Mutex<Vec<String>>,
}

#[async_trait]
impl Services for Context {
    async fn act(&self, action: &Action) -> Result<(), Failure> {
        panic!("no chat is here to carry out {action:?}")
    }
}

#[async_trait]
impl CallContext for Context {
    fn idempotency_key(&self) -> String {
        "key-1".into()
    }

    fn pipeline(&self) -> &str {
        "pipeline"
    }

    fn node(&self) -> &str {
        "node"
    }

    async fn transcript(&self, newest: usize) -> Result<Vec<PromptMessage>, Failure> {
        Ok(self.transcript[self.transcript.len().saturating_sub(newest)..].to_vec())
    }

    async fn attachment(&self, _: Uuid) -> Result<Option<Bytes>, Failure> {
        Ok(Some(Bytes::from_static(b"picture")))
    }

    async fn keep_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Result<Attachment, Failure> {
        Ok(Attachment {
            name: name.into(),
            media_type: media_type.into(),
            size: bytes.len() as u64,
            ..Attachment::default()
        })
    }

    async fn charge_tokens(&self, estimate: Usage, _: Option<u64>) -> Result<(), Failure> {
        self.bill.lock().push(estimate);
        Ok(())
    }

    fn report_tokens(&self, usage: Usage) {
        *self.bill.lock().last_mut().unwrap() = usage;
    }

    fn draft(&self, text_so_far: &str) {
        self.drafts.lock().push(text_so_far.into());
    }
}
