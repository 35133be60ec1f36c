//! The MCP project's own reference server, on each of its transports.

use std::{process::Stdio, time::Duration};

use baton_calls::LiveCaller;
use baton_core::call::FailureKind;
use baton_testkit::baton::eventually;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use super::{caller_with_server, use_tool};

const SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node_modules/@modelcontextprotocol/server-everything/dist/index.js");

/// By itself the server listens on every interface, and does not say which port it got.
const ON_LOOPBACK: &str = "data:text/javascript,import net from 'node:net'; const listen = net.Server.prototype.listen; \
    net.Server.prototype.listen = function (port) { \
    return listen.call(this, Number(port), '127.0.0.1', () => console.log('port', this.address().port)) }";

async fn listen(transport: &str, port: &str) -> (Child, String) {
    let mut node = Command::new("node");
    node.args(["--import", ON_LOOPBACK, SERVER, transport]).env("PORT", port);
    let mut child = node.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        let line = lines.next_line().await.unwrap().expect("the server starts; run `npm ci` in tests/");
        if let Some(port) = line.strip_prefix("port ") {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, port.to_owned());
        }
    }
}

async fn use_its_tools(caller: &LiveCaller) {
    let probe = caller.probe(&[]).await.remove(0).outcome.unwrap();
    assert!(probe.strip_suffix(" tools").unwrap().parse::<u32>().unwrap() > 10, "{probe}");
    let call = async |name: &str, arguments| use_tool(caller, &format!("all.{name}"), arguments).await.unwrap();
    assert_eq!(call("echo", json!({ "message": "héllo 世界" })).await.value, "Echo: héllo 世界");
    assert_eq!(call("get-sum", json!({ "a": 2, "b": 40 })).await.value, "The sum of 2 and 40 is 42.");
    assert!(call("get-structured-content", json!({ "location": "Chicago" })).await.value["temperature"].is_number());
    assert!(call("get-tiny-image", json!({})).await.value.as_str().unwrap().contains("(image left out)"));
    assert!(call("get-sum", json!({ "a": "two" })).await.is_error);
    assert!(call("absent", json!({})).await.is_error);
}

/// The server is killed once it has answered a later call, and so has surely begun the long one.
async fn kill_it_during_a_call(caller: &LiveCaller, pid: i32) {
    let long = use_tool(caller, "all.trigger-long-running-operation", json!({ "duration": 600, "steps": 1 }));
    let killing = async {
        for _ in 0..2 {
            use_tool(caller, "all.echo", json!({ "message": "there?" })).await.unwrap();
        }
        kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();
    };
    assert_eq!(tokio::join!(biased; long, killing).0.unwrap_err().kind, FailureKind::Unknown);
}

async fn over_http(transport: &str, path: &str) {
    let (mut server, port) = listen(transport, "0").await;
    let caller = caller_with_server("all", json!({ "url": format!("http://127.0.0.1:{port}/{path}") }));
    use_its_tools(&caller).await;

    kill_it_during_a_call(&caller, server.id().unwrap().cast_signed()).await;
    server.wait().await.unwrap();
    let down = use_tool(&caller, "all.echo", json!({ "message": "there?" })).await.unwrap_err();
    assert_eq!(down.kind, FailureKind::NotDone { retry_after: None });
    let _server = listen(transport, &port).await;
    use_its_tools(&caller).await;
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/"]
async fn over_streamable_http() {
    over_http("streamableHttp", "mcp").await;
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/"]
async fn over_legacy_sse() {
    over_http("sse", "sse").await;
}

/// It answers 400, and not 404, to a session that it does not know.
#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/"]
async fn a_restart_between_calls_costs_at_most_a_retry() {
    let (mut server, port) = listen("streamableHttp", "0").await;
    let caller = caller_with_server("all", json!({ "url": format!("http://127.0.0.1:{port}/mcp") }));
    let echo = async || use_tool(&caller, "all.echo", json!({ "message": "hi" })).await;
    echo().await.unwrap();
    server.kill().await.unwrap();
    let _server = listen("streamableHttp", &port).await;
    let answer = eventually("an answer", async || {
        echo().await.inspect_err(|failure| assert_eq!(failure.kind, FailureKind::NotDone { retry_after: None })).ok()
    });
    assert_eq!(answer.await.value, "Echo: hi");
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/"]
async fn over_stdio_with_only_the_environment_that_it_was_given() {
    let folder = tempfile::tempdir().unwrap();
    let command = ["sh", "-c", "echo $$ > pid; unset PWD SHLVL; exec node \"$0\" stdio", SERVER];
    let env = json!({ "REGION": "eu-central", "CRM_TOKEN": "tok-1234567890" });
    let caller = caller_with_server("all", json!({ "command": command, "env": env, "cwd": folder.path() }));
    use_its_tools(&caller).await;

    let mut seen = use_tool(&caller, "all.get-env", json!({})).await.unwrap().value;
    seen.as_object_mut().unwrap().retain(|name, _| !["PATH", "SHLVL", "_"].contains(&name.as_str()));
    assert_eq!(seen, json!({ "REGION": "eu-central", "CRM_TOKEN": "[secret]" }));

    let pid = std::fs::read_to_string(folder.path().join("pid")).unwrap();
    kill_it_during_a_call(&caller, pid.trim().parse().unwrap()).await;
    use_its_tools(&caller).await;
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/"]
async fn a_slow_starter_is_started_once_and_a_hung_one_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo $$ >> pids; until test -e go; do sleep 0.05; done; exec node \"$0\" stdio";
    let caller = caller_with_server("all", json!({ "command": ["sh", "-c", script, SERVER], "cwd": folder.path() }));
    let echo = async || use_tool(&caller, "all.echo", json!({ "message": "hi" })).await.unwrap().value;
    let gives_up = async || assert!(timeout(Duration::from_millis(100), echo()).await.is_err());
    let pids = || std::fs::read_to_string(folder.path().join("pids")).unwrap();

    gives_up().await;
    gives_up().await;
    std::fs::write(folder.path().join("go"), "").unwrap();
    assert_eq!(echo().await, "Echo: hi");

    kill(Pid::from_raw(pids().trim().parse().expect("one start")), Signal::SIGSTOP).unwrap();
    gives_up().await;
    assert_eq!(echo().await, "Echo: hi");
    assert_eq!(pids().lines().count(), 2);
}
