//! Code that runs away is stopped, and hurts nothing else.

use std::time::Duration;

use baton_calls::Workers;
use baton_expr::javascript::{Fault, Job};
use baton_testkit::baton::{DEADLINE, eventually, until};
use futures::future::join_all;
use serde_json::{Map, json};

use super::{BINARY, project};

fn job(code: &str, timeout: Duration) -> Job {
    Job { code: code.to_owned(), bb: Map::new(), timeout }
}

#[tokio::test]
async fn runaway_scripts_are_stopped_while_others_finish() {
    let workers = Workers::new(BINARY.into());
    let brief = Duration::from_millis(300);
    let jobs = [
        job("for (;;) {}", brief),
        // This one is inside a built-in, which no interrupt reaches.
        job("new Array(2 ** 32 - 1).join('')", brief),
        job("const all = []; for (;;) all.push(new Uint8Array(1e6))", DEADLINE),
        job("bb.sum = 1 + 1", DEADLINE),
    ];
    let outcomes = join_all(jobs.iter().map(|job| workers.run(job))).await;
    assert!(matches!(outcomes[..2], [Err(Fault::TimedOut), Err(Fault::TimedOut)]), "{outcomes:?}");
    assert!(matches!(&outcomes[2], Err(Fault::Script(reason)) if reason.contains("out of memory")), "{outcomes:?}");
    assert_eq!(outcomes[3].as_ref().unwrap().writes["sum"], 2);
}

#[tokio::test]
async fn nothing_of_one_script_is_left_for_the_next() {
    let workers = Workers::new(BINARY.into());
    workers.run(&job("globalThis.left = 1; Array.prototype.map = null", DEADLINE)).await.unwrap();
    let finished = workers.run(&job("bb.seen = [typeof left, typeof [].map]", DEADLINE)).await.unwrap();
    assert_eq!(finished.writes["seen"], json!(["undefined", "function"]));
    assert!(matches!(Workers::new("/no/such/program".into()).run(&job("", DEADLINE)).await, Err(Fault::Worker(_))));
}

/// The name of a process's state, such as `R` for running, and its parent.
#[cfg(target_os = "linux")]
fn process(pid: &str) -> Option<(String, u32)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_busy_worker_has_no_environment_and_dies_with_its_parent() {
    let project = project().with_database().await;
    let spin =
        "entry_point: a\nnodes: [{ name: a, type: code, code: { code: 'for (;;) {}' }, timeout: 1h, transition: END }]";
    project.pipeline("spin", spin);
    let token = project.admin_token().await;
    let mut server = project.serve().await;
    server.api(&token).post("/api/v1/runs", json!({ "pipeline": "spin" })).await.expect(201);

    let is_worker = |pid: &String| {
        let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        process(pid) == Some(("R".to_owned(), server.pid())) && command.contains("js-worker")
    };
    let pids =
        || std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let worker = eventually("a worker to be busy", async || pids().find(is_worker)).await;
    assert_eq!(std::fs::read(format!("/proc/{worker}/environ")).unwrap(), b"");
    server.kill().await;
    until("the worker is gone", async || process(&worker).is_none_or(|(state, _)| state == "Z")).await;
}
