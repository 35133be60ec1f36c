//! Agents that call tools, and the `tool` node.

use baton_testkit::model::{Gate, ModelCall, Reply, ToolReply};
use serde_json::json;

use super::office::{Office, assert_failed};

fn agent(fields: &str) -> String {
    format!(
        "
entry_point: help
nodes:
  - {{ name: help, type: prompt, input: [messages], retry: {{ backoff: 10ms }}, transition: END, {fields} }}
"
    )
}

fn stock(office: &Office) {
    office
        .crm
        .tool("find", json!({ "order": { "type": "string" } }), |_| ToolReply::Structured(json!({ "total": 500 })));
    office.crm.tool("refund", json!({ "amount": { "type": "number" } }), |it| {
        ToolReply::Text(format!("Paid {}", it["amount"]))
    });
    office.crm.tool("ban", json!({ "user": { "type": "string" } }), |_| ToolReply::Text("Banned".into()));
}

#[tokio::test]
async fn an_approved_call_runs_once_as_edited_and_a_rejected_one_never() {
    let tools = "tools: [crm, { name: crm.refund, approval: managers }, { name: crm.ban, approval: managers }]";
    let mut office = Office::open(&agent(tools)).await;
    stock(&office);
    let refund = Reply::tool("crm__refund", json!({ "amount": 500 }));
    office.model.will(Reply::tool("crm__find", json!({ "order": "A-1" })));
    office.model.will(refund.clone().and_tool("crm__ban", json!({ "user": "x" })));
    office.model.will(refund).will(Reply::text("You got 50."));
    let run = office.hears("Refund me, and ban x").await;

    let task = office.task().await;
    assert_eq!(task["title"], "Call crm.refund");
    assert_eq!(office.admin.decide(&task["id"], "approve").await.status, 403);
    office.server.restart().await;
    office.decides(json!({ "outcome": "approve", "fields": { "amount": 50 } })).await;
    office.server.restart().await;
    assert_eq!(office.task().await["title"], "Call crm.ban");
    office.decides(json!({ "outcome": "reject", "comment": "x is the boss" })).await;

    assert_eq!(
        office.model.request(2).await.tool_results(),
        [
            r#"{"total":500}"#,
            r#"A person approved this call with its arguments changed to {"amount":50}. Result: Paid 50"#,
            "Not called. A person rejected this call.",
        ]
    );
    assert_eq!(office.task().await["title"], "Call crm.refund", "a repeat needs a new approval");
    office.decides(json!({ "outcome": "reject" })).await;
    office.admin.run_when(&run, "completed").await;
    assert_eq!(
        office.crm.calls(),
        [("find".into(), json!({ "order": "A-1" })), ("refund".into(), json!({ "amount": 50 }))]
    );
    assert_eq!(office.model.requests().len(), 4);
    assert_eq!(office.replies().await, ["You got 50."]);
}

#[tokio::test]
async fn an_agents_approval_rule_cannot_be_listed_away() {
    let agents = "agents: { clerk: { tools: [{ name: crm, approval: managers }] } }";
    let office = Office::open(&format!("{agents}{}", agent("agent: clerk, tools: [crm.refund]"))).await;
    stock(&office);
    office.model.will(Reply::tool("crm__refund", json!({ "amount": 5, "to": "elsewhere" })));
    assert_eq!(office.hears("Refund me").await["status"], "waiting");
    let form = office.column("select json_array_elements(body -> 'form') ->> 'name' from tasks").await;
    assert_eq!(form, ["amount", "to"], "the approver sees every argument");
    assert!(office.crm.calls().is_empty());
}

#[tokio::test]
async fn a_call_that_cannot_be_made_or_fails_is_the_models_to_mend() {
    let office = Office::open(&agent("tools: [crm.find, crm.fragile]")).await;
    stock(&office);
    office.crm.tool("fragile", json!({}), |_| ToolReply::Error("No such order".into()));
    let mistakes = Reply::tool("crm__refund", json!({ "amount": 5 }))
        .and_tool("crm__find", json!("{\"order\": "))
        .and_tool("crm__find", json!({ "order": 7 }))
        .and_tool("crm__fragile", json!(""));
    office
        .model
        .will(Reply::tool("crm__find", json!({ "order": "A" })).cut_short())
        .will(mistakes)
        .will(Reply::text("Sorry."));
    assert_eq!(office.hears("Refund me").await["status"], "completed");

    let request = office.model.request(2).await;
    assert_eq!(request.tool_names(), ["crm__find", "crm__fragile"]);
    insta::assert_snapshot!(request.tool_results().join("\n"), @r#"
    Not called. There is no tool `crm__refund`.
    Not called. The arguments must be one JSON object.
    Not called. arguments/order: 7 is not of type "string".
    Error: No such order
    "#);
    assert_eq!(office.crm.calls(), [("fragile".into(), json!({}))]);
    office.project.run(&["replay", "--offline"]).await.success();
}

#[tokio::test]
async fn a_model_that_goes_round_in_circles_is_stopped() {
    let office = Office::open(&agent("tools: [crm], max_turns: 3")).await;
    stock(&office);
    office.model.always(|_| Reply::tool("crm__find", json!({ "order": "A-1" })));
    assert_failed(&office.hears("Find it").await, "still calling tools after 3 turns");
    assert_eq!(office.crm.calls().len(), 3);
}

#[tokio::test]
async fn an_agent_can_use_tools_and_then_fill_keys() {
    let office = Office::open(&format!("state: {{ total: number }}{}", agent("tools: [crm], output: total"))).await;
    stock(&office);
    office.model.will(Reply::tool("crm__find", json!({ "order": "A-1" })));
    office.model.will(Reply::text("It is 500.")).will(Reply::json(json!({ "total": 500 })));
    assert_eq!(office.hears("How much?").await["state"]["total"], 500);
    let held_to_schema = |request: &ModelCall| (request.tool_names().len(), request.schema().is_object());
    assert_eq!(Vec::from_iter(office.model.requests().iter().map(held_to_schema)), [(3, false), (3, false), (0, true)]);
}

#[tokio::test]
async fn a_pipeline_is_a_tool_whose_inputs_are_its_arguments() {
    let voucher = "
description: Issues a voucher.
state:
  approved: { type: boolean, default: false }
inputs:
  amount: { type: number, required: true, max: 100 }
  currency: { type: string, default: EUR }
entry_point: review
nodes:
  - { name: review, type: hitl, assignee: managers, title: '{{ amount }} {{ currency }}', transition: issue }
  - { name: issue, type: terminal, output: \"{code: 'V-' + string(amount)}\" }
";
    let mut office = Office::with(&[("main", &agent("tools: [voucher]")), ("voucher", voucher)], json!({})).await;
    let calls = Reply::tool("voucher", json!({ "amount": 500, "approved": true }))
        .and_tool("voucher", json!({ "amount": 20, "currency": null }))
        .and_tool("voucher", json!({ "amount": 30 }));
    office.model.will(calls).will(Reply::text("Here is V-20."));
    let run = office.hears("Vouchers, please").await;
    assert_eq!(office.task().await["title"], "20 EUR");
    office.server.restart().await;
    office.decides(json!({ "outcome": "approve" })).await;
    office.decides(json!({ "outcome": "reject" })).await;
    office.admin.run_when(&run, "completed").await;

    let request = office.model.request(1).await;
    let tool = &request.0["tools"][0]["function"];
    assert_eq!(
        (&tool["description"], &tool["parameters"]["required"]),
        (&json!("Issues a voucher."), &json!(["amount"]))
    );
    insta::assert_snapshot!(request.tool_results().join("\n"), @r#"
    Not called. There is no field `approved` to fill in. amount must be at most 100.
    {"code":"V-20"}
    The request was refused.
    "#);
}

#[tokio::test]
async fn a_call_cut_off_by_a_crash_is_not_made_again_unless_an_admin_says_so() {
    let mut office = Office::open(&agent("tools: [crm]")).await;
    stock(&office);
    let gate = Gate::default();
    let held = ToolReply::Held(gate.clone(), Box::new(ToolReply::Text("Sent".into())));
    office.crm.tool("ship", json!({}), move |_| held.clone());
    office.model.will(Reply::tool("crm__find", json!({ "order": "A-1" })).and_tool("crm__ship", json!({})));
    office.model.will(Reply::text("It may be on its way."));
    let run = office.begins("Ship it").await;
    gate.reached().await;
    office.crashes().await;

    let task = office.admin.open_tasks(1).await.remove(0);
    assert!(task["instructions"].as_str().unwrap().contains("crm.ship"), "{task:#}");
    office.admin.decide(&task["id"], "carry_on").await.expect(200);
    office.admin.run_when(&run, "completed").await;
    assert_eq!(Vec::from_iter(office.crm.calls().into_iter().map(|(name, _)| name)), ["find", "ship"]);
    assert!(office.model.request(1).await.tool_results()[1].contains("nobody knows whether it took effect"));
}

fn tool_node(server: &str, name: &str, fields: &str) -> String {
    format!(
        "
state: {{ found: object, count: integer, note: string, anything: any }}
entry_point: call
nodes:
  - name: call
    type: tool
    tool: {{ server: {server}, name: {name}, arguments: {{ text: input, absent: note, id: 1497549923779084388 }} }}
    retry: {{ attempts: 3, backoff: 10ms }}
    transition: END
    {fields}
"
    )
}

#[tokio::test]
async fn a_tool_node_reads_its_result_by_the_keys_type() {
    let office = Office::open(&tool_node("crm", "echo", "output: count")).await;
    office.crm.tool("echo", json!({}), |arguments| match arguments["text"].as_str().unwrap() {
        "fail" => ToolReply::Error("Out of order".into()),
        text => ToolReply::Text(text.into()),
    });
    assert_eq!(office.hears("42").await["state"]["count"], 42);
    assert_eq!(office.crm.calls()[0].1, json!({ "text": "42", "id": 1497549923779084388_u64 }));
    assert_failed(&office.hears("many").await, "`count` must be a whole number");
    assert_failed(&office.hears("fail").await, "the tool `crm.echo` failed: Out of order");
}

#[tokio::test]
async fn a_key_of_no_type_gets_a_tools_text_as_it_is() {
    let office = Office::open(&tool_node("crm", "version", "output: anything")).await;
    office.crm.tool("version", json!({}), |_| ToolReply::Text("1.10".into()));
    assert_eq!(office.hears("Go").await["state"]["anything"], "1.10");
}

#[tokio::test]
async fn a_tool_server_that_keeps_dying_is_tried_again_and_then_given_up() {
    let office = Office::open(&tool_node("crm", "flaky", "idempotent: true")).await;
    let mut replies = [ToolReply::Crash, ToolReply::Text("Fine".into())].into_iter();
    office.crm.tool("flaky", json!({}), move |_| replies.next().unwrap_or(ToolReply::Crash));
    assert_eq!(office.hears("Go").await["output"], "Fine");
    assert_failed(&office.hears("Go").await, "the MCP server `crm`");
    assert_eq!(office.crm.calls().len(), 2 + 3);
}

#[tokio::test]
async fn a_tool_server_that_never_starts_is_an_error_and_no_task() {
    let mcp = json!({ "mcp": { "broken": { "command": ["sh", "-c", "echo no licence >&2; exit 1"] } } });
    let pipelines = [("main", &*tool_node("broken", "any", "")), ("agent", &*agent("tools: [broken]"))];
    let office = Office::with(&pipelines, mcp).await;
    for pipeline in ["main", "agent"] {
        assert_failed(&office.admin.start(pipeline, json!({})).await, "did not start; it wrote: no licence");
    }
}

#[tokio::test]
async fn a_retry_keeps_the_tool_calls_that_were_made() {
    let office = Office::open(&agent("tools: [crm]")).await;
    stock(&office);
    office.model.will(Reply::tool("crm__refund", json!({ "amount": 50 }))).will(Reply::status(400));
    let run = office.hears("Refund me").await;
    assert_eq!(run["status"], "failed");

    office.model.always(|request| match request.tool_results().is_empty() {
        true => Reply::tool("crm__refund", json!({ "amount": 50 })),
        false => Reply::text("You got 50."),
    });
    let retry = format!("/api/v1/runs/{}/retry?wait=true", run["id"].as_str().unwrap());
    assert_eq!(office.admin.post(&retry, json!({})).await.expect(200)["output"], "You got 50.");
    assert_eq!(office.crm.calls().len(), 1);
}
