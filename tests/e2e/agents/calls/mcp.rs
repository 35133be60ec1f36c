use axum::Router;
use axum::http::StatusCode;
use baton_engine::calls::FailureKind;
use baton_testkit::model::{FakeTools, ToolReply, serve};
use serde_json::json;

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
