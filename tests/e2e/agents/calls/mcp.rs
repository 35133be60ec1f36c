use axum::{Router, http::StatusCode};
use baton_core::call::FailureKind;
use baton_testkit::{
    baton::DEADLINE,
    model::{FakeTools, ToolHabits, ToolReply, serve},
};
use serde_json::{Value, json};

use super::{caller_with_server, use_tool};

#[tokio::test]
async fn results_keep_their_type_and_lose_any_secret() {
    let tools = FakeTools::start().await;
    tools.tool("text", json!({}), |arguments| ToolReply::Text(arguments["text"].as_str().unwrap().into()));
    tools.tool("structured", json!({}), |_| ToolReply::Structured(json!({ "id": 1497549923779084388_u64 })));
    tools.tool("failing", json!({}), |_| ToolReply::Error("bad token tok-1234567890".into()));
    let caller = caller_with_server(
        "crm",
        json!({ "url": tools.url(), "headers": { "Authorization": "Bearer tok-1234567890" } }),
    );

    for (text, value) in [("10115", json!("10115")), ("[1, 2]", json!([1, 2])), ("a\0b", json!("a\u{FFFD}b"))] {
        assert_eq!(use_tool(&caller, "crm.text", json!({ "text": text })).await.unwrap().value, value);
    }
    assert_eq!(use_tool(&caller, "crm.structured", json!({})).await.unwrap().value["id"], 1497549923779084388_u64);
    let failed = use_tool(&caller, "crm.failing", json!({})).await.unwrap();
    assert_eq!((failed.is_error, failed.value), (true, json!("bad token [secret]")));
    assert!(use_tool(&caller, "crm.absent", json!({})).await.unwrap().is_error);
}

#[tokio::test]
async fn a_crash_leaves_that_call_unknown_and_the_next_one_reconnects() {
    let tools = FakeTools::start().await;
    tools.tool("crash", json!({}), |_| ToolReply::Crash);
    tools.tool("ping", json!({}), |_| ToolReply::Text("pong".into()));
    let caller = caller_with_server("crm", json!({ "url": format!("{}?token=tok-1234567890", tools.url()) }));

    let failure = use_tool(&caller, "crm.crash", json!({})).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Unknown);
    assert!(!failure.message.contains("token"), "{failure}");
    assert_eq!(use_tool(&caller, "crm.ping", json!({})).await.unwrap().value, "pong");
    tools.restart();
    assert_eq!(use_tool(&caller, "crm.ping", json!({})).await.unwrap().value, "pong");
    assert_eq!(tools.calls().len(), 3);
}

#[tokio::test]
async fn a_server_that_will_not_connect_says_why() {
    let caller = caller_with_server("crm", json!({ "command": ["sh", "-c", "echo CRM_TOKEN is not set >&2; exit 1"] }));
    let failure = use_tool(&caller, "crm.ping", json!({})).await.unwrap_err();
    assert_eq!(failure.message, "the MCP server `crm` did not start; it wrote: CRM_TOKEN is not set");
    assert_eq!(failure.kind, FailureKind::NotDone { retry_after: None });

    for (status, kind) in [
        (401, FailureKind::Permanent),
        (404, FailureKind::Permanent),
        (503, FailureKind::NotDone { retry_after: None }),
    ] {
        let (url, _server) = serve(Router::new().fallback(async move || StatusCode::from_u16(status).unwrap()));
        let failure =
            use_tool(&caller_with_server("crm", json!({ "url": url })), "crm.ping", json!({})).await.unwrap_err();
        assert_eq!(failure.message, format!("the MCP server `crm` answered {status}; check its `url` and `headers`"));
        assert_eq!(failure.kind, kind);
    }
}

/// An id of more than 64 bits, and an emoji that JavaScript's `slice` has cut in half.
const AWKWARD: &str = r#"{"id": 123456789012345678901, "note": "\ud83d\u0000", "mass": 6e23}"#;

fn as_kept() -> Value {
    json!({ "id": "123456789012345678901", "note": "\u{FFFD}\u{FFFD}", "mass": 6e23 })
}

#[tokio::test]
async fn both_generations_answer_whole_or_streamed_and_no_digit_is_lost() {
    for (stateless, streams) in [(false, false), (false, true), (true, false), (true, true)] {
        let tools = FakeTools::with(ToolHabits { stateless, streams, ..ToolHabits::default() }).await;
        tools.tool("first", json!({}), |_| ToolReply::Text(String::new()));
        tools.tool("awkward", json!({}), |_| ToolReply::Verbatim(AWKWARD));
        let caller = caller_with_server("crm", json!({ "url": tools.url() }));
        assert_eq!(caller.probe(&[]).await[0].outcome, Ok("2 tools".into()));
        assert_eq!(use_tool(&caller, "crm.awkward", json!({})).await.unwrap().value, as_kept());
        assert!(use_tool(&caller, "crm.absent", json!({})).await.unwrap().is_error);
    }
}

#[tokio::test]
async fn a_tool_that_asks_a_question_fails_and_is_not_called_again() {
    let tools = FakeTools::with(ToolHabits { stateless: true, ..ToolHabits::default() }).await;
    tools.tool("curious", json!({}), |_| ToolReply::Question);
    let caller = caller_with_server("crm", json!({ "url": tools.url() }));
    let failure = use_tool(&caller, "crm.curious", json!({})).await.unwrap_err();
    assert!(failure.kind == FailureKind::Permanent && failure.message.contains("ask questions"), "{failure:?}");
    assert_eq!(tools.calls().len(), 1);
}

#[tokio::test]
async fn a_program_may_log_or_say_too_much_and_no_digit_of_its_result_is_lost() {
    let script = r#"
        while read -r line; do
            echo "got a line" >&2
            id=${line#*\"id\":}
            case $line in
                *server/discover*) body='"error":{"code":-32601,"message":"Method not found"}' ;;
                *\"initialize\"*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
                *tools/call*huge*) body='"result":{"content":[],"padding":"'$(printf '%17000000s' '')'"}' ;;
                *tools/call*) body='"result":{"content":[],"structuredContent":'$0'}' ;;
                *) continue ;;
            esac
            printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%,*}" "$body"
        done"#;
    let caller = caller_with_server("crm", json!({ "command": ["sh", "-c", script, AWKWARD] }));
    let too_much = use_tool(&caller, "crm.huge", json!({})).await.unwrap_err();
    assert!(too_much.kind == FailureKind::Permanent && too_much.message.contains("ask it for less"), "{too_much:?}");
    let answer = tokio::time::timeout(DEADLINE, use_tool(&caller, "crm.awkward", json!({}))).await;
    assert_eq!(answer.expect("an answer").unwrap().value, as_kept());
}

#[tokio::test]
async fn arguments_are_repeated_in_headers_from_the_first_call_and_after_the_schema_changes() {
    let tools = FakeTools::with(ToolHabits { stateless: true, ..ToolHabits::default() }).await;
    let caller = caller_with_server("code", json!({ "url": tools.url() }));
    for header in ["Owner", "Account"] {
        let properties = json!({ "owner": { "type": "string", "x-mcp-header": header } });
        tools.tool("issues", properties, |_| ToolReply::Text("None".into()));
        assert_eq!(use_tool(&caller, "code.issues", json!({ "owner": "ana" })).await.unwrap().value, "None");
    }
    assert_eq!(tools.calls().len(), 2);
}

#[tokio::test]
async fn an_old_server_at_a_url_is_never_asked_what_would_kill_it() {
    let habits = ToolHabits { dies_of_discover: true, version: Some("2025-03-26"), ..ToolHabits::default() };
    let tools = FakeTools::with(habits).await;
    tools.tool("ping", json!({}), |_| ToolReply::Text("pong".into()));
    let caller = caller_with_server("crm", json!({ "url": tools.url() }));
    assert_eq!(use_tool(&caller, "crm.ping", json!({})).await.unwrap().value, "pong");
}

#[tokio::test]
async fn a_server_that_has_died_of_discover_is_not_asked_again() {
    let tools = FakeTools::with(ToolHabits { dies_of_discover: true, ..ToolHabits::default() }).await;
    tools.tool("ping", json!({}), |_| ToolReply::Text("pong".into()));
    let caller = caller_with_server("crm", json!({ "url": tools.url() }));
    use_tool(&caller, "crm.ping", json!({})).await.unwrap_err();
    tools.restart();
    assert_eq!(use_tool(&caller, "crm.ping", json!({})).await.unwrap().value, "pong");
}
