//! A run that waits in each of the ways there are, and what lets it finish.

use std::{sync::Arc, time::Duration};

use baton_calls::{CallContext, Caller};
use baton_core::call::{Answer, Failure, HttpAnswer, ModelAnswer, Request, ToolAnswer, ToolCall, ToolName};
use baton_engine::runs::StartRun;
use baton_testkit::baton::Project;
use serde_json::{Value, json};

use super::{customer, open, run_of, say, serve, vote, words};
use crate::operating::count;

/// Each pipeline's one waiting node.
const WAITS: [(&str, &str); 13] = [
    ("answer", "type: ask, text: How many?"),
    ("form", "type: ask, text: Tell me, form: [first, second]"),
    ("task", "type: hitl, assignee: admins, title: Two must agree, quorum: 2, remind: 20d"),
    ("timer", "type: wait, timeout: 30d"),
    ("event", "type: wait, event: paid, match: { order: '7' }"),
    ("condition", "type: wait, condition: ready"),
    ("child", "type: subprocess, subprocess: { name: event }"),
    ("branches", "type: parallel, for_each: '[1, 2, 3]', as: item, subprocess: { name: event }, max_concurrency: 2"),
    ("retry", "type: http, http: { method: GET, url: 'https://example.invalid' }, retry: { backoff: 30d }"),
    ("ruling", "type: http, http: { method: POST, url: 'https://example.invalid' }"),
    ("tool", "type: tool, tool: { server: crm, name: find }, idempotent: true, retry: { backoff: 30d }"),
    ("model", "type: prompt, instructions: Greet, retry: { backoff: 30d }"),
    ("agent", "type: prompt, instructions: Refund, tools: [{ name: crm.refund, approval: admins }]"),
];

/// Stands in for every outside service. Until it is mended its connections drop, but for the agent's first turn.
pub struct Service {
    pub is_mended: bool,
}

#[async_trait::async_trait]
impl Caller for Service {
    async fn call(&self, request: &Request, _: &dyn CallContext) -> Result<Answer, Failure> {
        Ok(match request {
            Request::Model(turn) if !turn.tools.is_empty() && turn.exchanges.is_empty() => {
                let tool = ToolName::Mcp { server: "crm".into(), name: "refund".into() };
                let call = ToolCall { tool, arguments: json!({"sum": 5}), parameters: Value::Null, repeatable: false };
                Answer::Model(ModelAnswer { tool_calls: vec![call], ..ModelAnswer::default() })
            }
            _ if !self.is_mended => return Err(Failure::unknown("it dropped")),
            Request::Model(_) => Answer::Model(ModelAnswer { text: "Done".into(), ..ModelAnswer::default() }),
            Request::Tool(call) => Answer::Tool(ToolAnswer { value: call.arguments.clone().into(), is_error: false }),
            _ => Answer::Http(HttpAnswer { body: json!({}) }),
        })
    }
}

fn chat_of(pipeline: &str) -> Option<u32> {
    [("answer", 100), ("form", 101)].into_iter().find(|(name, _)| *name == pipeline).map(|(_, chat)| chat)
}

fn files(last_word: &str) -> [(&'static str, String); WAITS.len()] {
    let file = |node| {
        format!(
            "state: {{ ready: {{ type: boolean, default: false }} }}\ninputs: {{ first: integer, second: integer }}\n\
             entry_point: wait\nnodes:\n\
             - {{ name: wait, {node}, transition: done }}\n- {{ name: done, type: terminal, text: {last_word} }}\n"
        )
    };
    WAITS.map(|(name, node)| (name, file(node)))
}

pub async fn leave(project: &Project) {
    let engine = open(project).await;
    serve(&engine, files("Finished")).await;
    engine.start(Arc::new(Service { is_mended: false }));
    for (name, _) in WAITS {
        let start = StartRun { pipeline: name.into(), speaker: chat_of(name).map(customer), ..StartRun::default() };
        engine.operator().start_run(start).await.unwrap();
    }
    engine.idle().await.unwrap();
    vote(&engine, run_of(project, "task").await, 1, "approve").await;
    say(&engine, customer(101), words("1")).await;
    engine.stop().await;
}

/// Moves each run to a pipeline whose last word is `Upgraded`.
pub async fn upgrade(project: &Project) {
    let engine = open(project).await;
    serve(&engine, files("Upgraded")).await;
    for (name, _) in WAITS {
        let upgraded = engine.operator().upgrade_run(run_of(project, name).await, Default::default()).await;
        assert_eq!(upgraded.unwrap_or_else(|error| panic!("{name}: {error}")), [""; 0]);
    }
    engine.stop().await;
}

pub async fn finish(project: &Project) {
    assert_eq!(count(project, "runs where parent_id is null and ended_at is null").await, WAITS.len() as i64);
    let engine = open(project).await;
    engine.start(Arc::new(Service { is_mended: true }));
    say(&engine, customer(100), words("3")).await;
    say(&engine, customer(101), words("2")).await;
    vote(&engine, run_of(project, "task").await, 2, "approve").await;
    vote(&engine, run_of(project, "ruling").await, 1, "retry").await;
    vote(&engine, run_of(project, "agent").await, 1, "approve").await;
    let object = |value: Value| value.as_object().unwrap().clone();
    engine.operator().patch_run(run_of(project, "condition").await, object(json!({"ready": true}))).await.unwrap();
    engine.operator().emit_event("paid", object(json!({"order": 7})), None).await.unwrap();
    engine.idle().await.unwrap();
    // The last branch began after that event.
    engine.operator().emit_event("paid", object(json!({"order": 7})), None).await.unwrap();
    engine.clock().advance(Duration::from_secs(31 * 24 * 3600));
    engine.idle().await.unwrap();

    for (name, _) in WAITS {
        let run = engine.operator().run(run_of(project, name).await).await.unwrap().run;
        assert_eq!((run.status.as_str(), &*run.path.join(" ")), ("completed", "wait done"), "{name}: {:?}", run.error);
    }
    let answers = engine.operator().run(run_of(project, "form").await).await.unwrap().run.output;
    assert_eq!(answers, json!({"first": 1, "second": 2}));
    assert_eq!(count(project, "outbox where destination = 'telegram:100'").await, 2, "the question and the last word");
    engine.stop().await;
}
