//! Today's providers and older tool servers, through the real binary.

use axum::{Router, routing::get};
use baton_testkit::{
    baton::Project,
    model::{Dialect, FakeModel, FakeTools, Habits, PRIVATE, Reply, ToolHabits, ToolReply, ToolsOn, serve},
};
use serde_json::json;

use super::office::{Office, assert_failed};

const REFUNDS: &str = "
agents:
  clerk: { temperature: 0.2, max_tokens: 200 }
entry_point: help
nodes:
  - name: help
    type: prompt
    agent: clerk
    input: [messages]
    tools: [crm.orders, { name: crm.refund, approval: managers }]
    transition: END
";

async fn refund_with_an_approval_and_a_restart(habits: Habits) {
    let mut office = Office::with_model(habits, &[("main", REFUNDS)], json!({})).await;
    office.crm.tool("orders", json!({}), |_| ToolReply::Text("Order 7".into()));
    office.crm.tool("refund", json!({ "order": { "type": "integer" } }), |_| ToolReply::Text("Refunded".into()));
    office.model.will(Reply::tool("crm__orders", "[]".into())).will(Reply::tool("crm__refund", json!({ "order": 7 })));
    office.model.will(Reply::text("It is on its way."));
    let run = office.hears("My money, please").await;
    assert_eq!(run["status"], "waiting", "{run:#}");

    let (path, task) = (format!("/api/v1/runs/{}", run["id"].as_str().unwrap()), office.task().await);
    let steps = office.admin.get(&format!("{path}/steps")).await.expect(200);
    assert!(!json!([run, steps, task]).to_string().contains(PRIVATE));
    office.server.restart().await;
    office.decides(json!({ "outcome": "approve" })).await;

    office.admin.run_when(&run, "completed").await;
    assert_eq!(office.model.request(2).await.tool_results(), ["Order 7", "Refunded"]);
    assert_eq!(office.replies().await, ["It is on its way."]);
    assert!(!office.everything_stored().await.contains(PRIVATE));
}

#[tokio::test]
async fn encrypted_reasoning_outlasts_an_approval_and_a_restart() {
    let habits = Habits { tools_on: ToolsOn::Responses, reasoning: true, reasoning_tokens: 20, ..Habits::default() };
    refund_with_an_approval_and_a_restart(habits).await;
}

#[tokio::test]
async fn signatures_and_reasoning_outlast_an_approval_and_a_restart() {
    for dialect in [Dialect::Gemini, Dialect::DeepSeek, Dialect::OpenRouter] {
        refund_with_an_approval_and_a_restart(Habits { dialect, ..Habits::default() }).await;
    }
}

#[tokio::test]
async fn a_model_that_takes_no_temperature_and_reasons_past_max_tokens_still_answers() {
    let habits = Habits { dialect: Dialect::Claude, reasoning_tokens: 900, ..Habits::default() };
    let office = Office::with_model(habits, &[("main", &REFUNDS.replace("tools:", "#"))], json!({})).await;
    office.model.always(|_| Reply::text("Hello"));
    assert_eq!(office.hears("Hi").await["output"], "Hello");
}

#[tokio::test]
async fn a_text_that_ollama_read_only_part_of_gets_no_verdict() {
    let pipeline = "
entry_point: screen
nodes: [{ name: screen, type: guardrail, text: '{{ input }}', checks: [{ rule: No threats. }], transitions: { pass: END } }]
";
    let habits = Habits { dialect: Dialect::Ollama, context_bytes: Some(4 * 4_096), ..Habits::default() };
    let office = Office::with_model(habits, &[("main", pipeline)], json!({})).await;
    office.model.always(|_| Reply::json(json!({ "reason": "Harmless.", "pass": true })));
    assert_eq!(office.hears("Nice weather.").await["status"], "completed");
    assert_failed(&office.hears(&"Nice weather. ".repeat(2_000)).await, "cut the request");
}

#[tokio::test]
async fn doctor_knows_geminis_ids_and_warns_of_a_shutdown() {
    let doctor = async |habits, pipeline_model: &str| {
        let (model, project) = (FakeModel::with(habits).await, Project::new(env!("CARGO_BIN_EXE_baton")));
        let node = format!("{{ name: a, type: prompt, model: {pipeline_model}, instructions: Hi, transition: END }}");
        project.configure_yaml(&model.config()).pipeline("main", &format!("entry_point: a\nnodes: [{node}]"));
        let printed = project.run(&["doctor"]).await.stdout;
        printed.lines().filter(|line| line.contains("provider")).collect::<Vec<_>>().join("\n")
    };
    let ending = |date| Habits { shutdown_date: Some(date), ..Habits::default() };
    let reports = [
        doctor(Habits { dialect: Dialect::Gemini, ..Habits::default() }, "fake-1").await,
        doctor(ending("2999-01-14"), "fake-2").await,
        doctor(ending("2020-01-14"), "fake-1").await,
    ];
    insta::assert_snapshot!(reports.join("\n\n"), @r"
    ok     provider default: serves fake-1

    ok     provider default: serves fake-1
    note   provider default: `fake-1` will be shut down on 2999-01-14; set `model` to another before then
    note   provider default: it does not list `fake-2`, which a pipeline names

    FAULT  provider default: `fake-1` was shut down on 2020-01-14; set `model` to another
    ");
}

const ISSUES: &str = "
entry_point: list
nodes: [{ name: list, type: tool, tool: { server: code, name: issues, arguments: { owner: input } }, transition: END }]
";

#[tokio::test]
async fn a_tool_nodes_first_call_has_its_parameter_headers() {
    let code = FakeTools::with(ToolHabits { stateless: true, ..ToolHabits::default() }).await;
    code.tool("issues", json!({ "owner": { "type": "string", "x-mcp-header": "Owner" } }), |_| {
        ToolReply::Text("None".into())
    });
    let office = Office::with(&[("main", ISSUES)], json!({ "mcp": { "code": { "url": code.url() } } })).await;
    assert_eq!(office.hears("ana").await["output"], "None");
}

#[tokio::test]
async fn a_program_that_dies_of_discover_is_started_again_and_greeted_plainly() {
    let script = r#"
        while read -r line; do
            id=$(printf %s "$line" | grep -o '"id":[0-9]*')
            case $line in
                *server/discover*) echo "ValidationError" >&2; exit 1 ;;
                *\"initialize\"*) result='{"protocolVersion":"2025-03-26","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
                *tools/call*) result='{"content":[{"type":"text","text":"None"}]}' ;;
                *) continue ;;
            esac
            printf '{"jsonrpc":"2.0",%s,"result":%s}\n' "$id" "$result"
        done"#;
    let office =
        Office::with(&[("main", ISSUES)], json!({ "mcp": { "code": { "command": ["sh", "server.sh"] } } })).await;
    office.project.write("server.sh", script);
    assert_eq!(office.hears("ana").await["output"], "None");
}

#[tokio::test]
async fn a_reply_in_latin_1_reaches_the_run_as_it_was_written() {
    let reply = ([("content-type", "text/plain; charset=iso-8859-1")], &b"Gr\xFC\xDFe"[..]);
    let (origin, _server) = serve(Router::new().route("/", get(async move || reply)));
    let node = format!("{{ name: a, type: http, http: {{ url: '{origin}/' }}, transition: END }}");
    let office = Office::open(&format!("entry_point: a\nnodes: [{node}]")).await;
    assert_eq!(office.hears("Hi").await["output"], "Grüße");
}
