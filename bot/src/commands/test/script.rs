//! Answers a pipeline's calls from a test's steps. Only JavaScript really runs, and searches that no step answers.

use async_trait::async_trait;
use baton_calls::{CallContext, Caller, Workers};
use baton_core::call::{
    Answer, Exchange, Failure, FailureKind, History, HttpAnswer, HttpRequest, ModelAnswer, ModelRequest, Request,
    Search, ToolAnswer, ToolCall, ToolName, ToolOffer, ToolRequest,
};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    compare::{Comparison, Mismatch, containing, contains, same},
    file::{CallFailure, HttpReply, ModelReply, ModelToolCall, NodeReply, TestStep, ToolReply},
};

pub struct Script {
    workers: Workers,
    secrets: IndexMap<String, String>,
    waiting: Mutex<Vec<ScriptedReply>>,
    /// The first call that went against the script, and the step that it was held against.
    fault: Mutex<Option<(Option<usize>, Mismatch)>>,
}

/// A step that answers calls.
#[derive(Clone)]
struct ScriptedReply {
    step: usize,
    node: Option<String>,
    uses_left: u16,
    fails: Option<CallFailure>,
    reply: Reply,
}

#[derive(Clone)]
enum Reply {
    Model(ModelReply),
    Tool(ToolReply),
    Http(HttpReply),
    Node(NodeReply),
}

impl Script {
    pub fn new(workers: Workers, secrets: IndexMap<String, String>) -> Self {
        Self { workers, secrets, waiting: Mutex::default(), fault: Mutex::default() }
    }

    /// Makes a step ready to answer, if it is one that answers.
    pub fn queue(&self, index: usize, step: &TestStep) {
        let (node, times, fails, reply) = match step {
            TestStep::Model(it) => (&it.node, it.times, it.fails, Reply::Model(it.clone())),
            TestStep::Tool(it) => (&it.node, it.times, it.fails, Reply::Tool(it.clone())),
            TestStep::Http(it) => (&it.node, it.times, it.fails, Reply::Http(it.clone())),
            TestStep::Call(it) => (&it.node, it.times, it.fails, Reply::Node(it.clone())),
            _ => return,
        };
        let uses_left = times.map_or(1, u16::from);
        self.waiting.lock().push(ScriptedReply { step: index, node: node.clone(), uses_left, fails, reply });
    }

    pub fn was_used(&self, step: usize) -> Comparison {
        match self.waiting.lock().iter().find(|scripted| scripted.step == step) {
            None => Ok(()),
            Some(ScriptedReply { uses_left: 1, .. }) => Err(Mismatch::new("the pipeline did not make this call")),
            Some(scripted) => {
                Err(Mismatch::new(format!("the pipeline made this call {} times too few", scripted.uses_left)))
            }
        }
    }

    fn has_search(&self) -> bool {
        self.waiting.lock().iter().any(|it| matches!(&it.reply, Reply::Node(reply) if reply.kind == Search::KIND))
    }

    pub fn take_fault(&self) -> Option<(Option<usize>, Mismatch)> {
        self.fault.lock().take()
    }

    /// The first step of the call's kind that is not kept for another node.
    fn next_reply(&self, request: &Request, node: &str) -> Option<ScriptedReply> {
        let fits = |scripted: &ScriptedReply| {
            let kinds = (&scripted.reply, request);
            let same_kind = matches!(
                kinds,
                (Reply::Model(_), Request::Model(_))
                    | (Reply::Tool(_), Request::Tool(_))
                    | (Reply::Http(_), Request::Http(_))
            ) || matches!(kinds, (Reply::Node(reply), Request::Node(request)) if reply.kind == request.kind);
            same_kind && scripted.node.as_deref().is_none_or(|wanted| wanted == node)
        };
        let mut waiting = self.waiting.lock();
        let index = waiting.iter().position(fits)?;
        waiting[index].uses_left -= 1;
        Some(if waiting[index].uses_left == 0 { waiting.remove(index) } else { waiting[index].clone() })
    }

    fn refuse(&self, step: Option<usize>, mismatch: Mismatch) -> Result<Answer, Failure> {
        self.fault.lock().get_or_insert((step, mismatch));
        Err(Failure::permanent("the test did not expect this call"))
    }

    fn url(&self, request: &HttpRequest) -> Result<url::Url, Failure> {
        Ok(request.render_without_secrets(&self.secrets)?.0)
    }
}

#[async_trait]
impl Caller for Script {
    async fn read_pdf(&self, bytes: &[u8]) -> Option<Vec<String>> {
        self.workers.read_pdf(bytes).await
    }

    async fn call(&self, request: &Request, context: &dyn CallContext) -> Result<Answer, Failure> {
        let (kind, call) = match request {
            Request::Code(job) => return Ok(Answer::Code(self.workers.run(job).await?)),
            Request::Node(request) if request.kind == Search::KIND && !self.has_search() => {
                return Ok(Answer::Node(baton_core::nodes::perform(request, context).await?));
            }
            Request::Model(request) => ("model", shown(request, context).await?),
            Request::Tool(request) => {
                ("tool", format!("{}.{} {}", request.server, request.name, json!(request.arguments)))
            }
            Request::Node(request) => (&*request.kind, request.arguments.to_string()),
            Request::Http(request) => ("http", format!("{} {}", request.method, self.url(request)?)),
        };
        let Some(scripted) = self.next_reply(request, context.node()) else {
            let message = format!("after this, `{}` made a call that no `{kind}` step answers", context.node());
            return self.refuse(None, Mismatch::new(message).with("call", baton_text::shorten(&call, 300)));
        };
        let answer = match (&scripted.reply, request) {
            (Reply::Model(reply), Request::Model(request)) => as_model(reply, request, &call).map(Ok),
            (Reply::Tool(reply), Request::Tool(request)) => as_tool(reply, request).map(Ok),
            (Reply::Http(reply), Request::Http(request)) => as_server(reply, request, &self.url(request)?),
            (Reply::Node(reply), Request::Node(request)) => {
                same("the call", &Some(&reply.arguments), &request.arguments).map(|()| {
                    reply
                        .error
                        .as_ref()
                        .map_or_else(|| Ok(Answer::Node(reply.result.clone())), |error| Err(Failure::permanent(error)))
                })
            }
            _ => unreachable!("a step is chosen by its kind"),
        };
        match (answer, scripted.fails) {
            (Err(mismatch), _) => self.refuse(Some(scripted.step), mismatch),
            (Ok(_), Some(CallFailure::Unreachable)) => Err(Failure::not_done("cannot reach the server")),
            (Ok(_), Some(CallFailure::NoAnswer)) => Err(Failure::unknown("the connection broke")),
            (Ok(_), Some(CallFailure::Timeout)) => {
                Err(Failure { message: "no answer came in time".into(), kind: FailureKind::TimedOut })
            }
            (Ok(_), Some(CallFailure::Refused)) => Err(Failure::permanent("the server refused the request")),
            (Ok(answer), None) => answer,
        }
    }
}

/// All the text that the model would be given.
async fn shown(request: &ModelRequest, context: &dyn CallContext) -> Result<String, Failure> {
    let history = match &request.history {
        History::Hidden | History::LatestImages => Vec::new(),
        History::Transcript => context.transcript(History::MAX_MESSAGES).await?,
        History::Rewritten(messages) => messages.clone(),
    };
    let mut texts = vec![request.system.as_str()];
    texts.extend(history.iter().map(|said| said.content.as_str()).chain([&*request.passages, &*request.question]));
    for exchange in &request.exchanges {
        match exchange {
            Exchange::Tools { results, .. } => texts.extend(results.iter().map(|(_, result)| result.as_str())),
            Exchange::Correction { complaint, .. } => texts.push(complaint),
        }
    }
    texts.retain(|text| !text.is_empty());
    Ok(texts.join("\n"))
}

fn as_model(reply: &ModelReply, request: &ModelRequest, shown: &str) -> Result<Answer, Mismatch> {
    const WHAT: &str = "what the model is shown";
    reply.sees.iter().try_for_each(|part| contains(WHAT, Some(part), shown))?;
    if let Some(part) = reply.never_sees.iter().find(|part| shown.contains(*part)) {
        return Err(Mismatch::between(WHAT, format!("no {}", containing(part)), json!(shown)));
    }
    let tool_calls = reply.calls.iter().map(|call| tool_call(call, &request.tools)).collect::<Result<_, _>>()?;
    // With `knowledge`, a text alone stands for an answer from the best passage.
    let is_sourced = reply.answer.is_string() && !request.passages.is_empty();
    let sourced = is_sourced.then(|| json!({ "basis": "passages", "sources": [1], "reply": reply.answer }));
    Ok(Answer::Model(ModelAnswer {
        text: baton_text::plain(sourced.as_ref().unwrap_or(&reply.answer)),
        tool_calls,
        ..ModelAnswer::default()
    }))
}

fn tool_call(call: &ModelToolCall, offers: &[ToolOffer]) -> Result<ToolCall, Mismatch> {
    let offered = |offer: &ToolOffer| match (offer, call.name.split_once('.')) {
        (ToolOffer::Mcp { server, name }, Some((wanted, tool))) if server == wanted => {
            let tool_name = ToolName::Mcp { server: server.clone(), name: tool.into() };
            name.as_ref().is_none_or(|name| name == tool).then_some(tool_name)
        }
        (ToolOffer::Pipeline { name, .. }, None) => (*name == call.name).then(|| ToolName::Pipeline(name.clone())),
        (ToolOffer::Search, None) => Some(ToolName::Search).filter(|it| it.to_string() == call.name),
        _ => None,
    };
    let tool = offers.iter().find_map(offered);
    let tool = tool.ok_or_else(|| Mismatch::new(format!("the model is not offered a tool `{}`", call.name)))?;
    Ok(ToolCall { tool, arguments: call.arguments.clone().into(), parameters: Value::Null, repeatable: false })
}

fn as_tool(reply: &ToolReply, request: &ToolRequest) -> Result<Answer, Mismatch> {
    same("the tool", &reply.name, format!("{}.{}", request.server, request.name))?;
    same("the tool's `arguments`", &reply.arguments, &request.arguments)?;
    let value = reply.error.clone().map_or_else(|| reply.result.clone(), Value::from);
    Ok(Answer::Tool(ToolAnswer { value, is_error: reply.error.is_some() }))
}

fn as_server(reply: &HttpReply, request: &HttpRequest, url: &url::Url) -> Result<Result<Answer, Failure>, Mismatch> {
    same("the request's `method`", &reply.method, &request.method)?;
    contains("the request's `url`", reply.url.as_deref(), url.as_str())?;
    same("the request's `json`", &reply.json, &request.json)?;
    contains("the request's body", reply.sent.as_deref(), request.body.as_ref().map_or("", |body| &body.text))?;
    let (host, status) = (url.host_str().unwrap_or_default(), reply.status.unwrap_or(200));
    Ok(HttpAnswer::of_reply(host, status, reply.body.clone(), None).map(Answer::Http))
}
