//! Runs that wait in every way survive a backup and a restore, and a backup made by each release still finishes.
//!
//! Before a release, `BATON_WRITE_FIXTURE=1 cargo test --test e2e stored_data::a_backup` adds its fixture.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use baton_engine::calls::{Answer, CallContext, Caller, Failure, HttpAnswer, Request};
use baton_engine::chat::{Content, Incoming, Speaker, Utterance};
use baton_engine::check::check_sources;
use baton_engine::people::Actor;
use baton_engine::pipeline::Source;
use baton_engine::task::{Ballot, TaskAction};
use baton_engine::{Engine, RunId, Settings, StartRun};
use baton_testkit::baton::Project;
use serde_json::json;

use super::{count, project};

/// Each pipeline's one waiting node. A fixture holds these as they were, so add to them and never change one.
const WAITS: [(&str, &str); 9] = [
    ("answer", "type: ask, text: How many?"),
    ("task", "type: hitl, assignee: admins, title: Two must agree, quorum: 2"),
    ("timer", "type: wait, timeout: 30d"),
    ("event", "type: wait, event: paid, match: { order: '7' }"),
    ("condition", "type: wait, condition: ready"),
    ("child", "type: subprocess, subprocess: { name: event }"),
    ("branches", "type: parallel, for_each: '[1, 2, 3]', as: item, subprocess: { name: event }, max_concurrency: 2"),
    ("retry", "type: http, http: { method: GET, url: 'https://example.invalid' }, retry: { backoff: 30d }"),
    ("ruling", "type: http, http: { method: POST, url: 'https://example.invalid' }"),
];

/// Stands in for the service, whose connections drop until it is mended.
struct Service {
    is_mended: bool,
}

#[async_trait::async_trait]
impl Caller for Service {
    async fn call(&self, _: &Request, _: &dyn CallContext) -> Result<Answer, Failure> {
        if self.is_mended {
            Ok(Answer::Http(HttpAnswer { body: json!({}) }))
        } else {
            Err(Failure::unknown("it dropped"))
        }
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/operating/fixtures")
}

fn customer() -> Speaker {
    Speaker { chat: "telegram:100".parse().unwrap(), user_id: "100".into(), user_name: "Ana".into() }
}

async fn open(project: &Project) -> Engine {
    let roles = serde_json::from_value(json!({"admins": {"members": ["telegram:1", "telegram:2"]}})).unwrap();
    Engine::open(project.database().url(), Settings { roles, ..Settings::default() }).await.unwrap()
}

async fn run_of(project: &Project, pipeline: &str) -> RunId {
    let query = sqlx::query_scalar("select id from runs where pipeline = $1 and parent_id is null").bind(pipeline);
    query.fetch_one(&mut project.database().connect().await).await.unwrap()
}

async fn vote(engine: &Engine, run: RunId, admin: u32, outcome: &str) {
    let task = engine.run(run).await.unwrap().task_id.unwrap();
    let actor = Actor::account(format!("telegram:{admin}").parse().unwrap(), format!("Admin {admin}"), None);
    engine.act(task, actor, TaskAction::Decide(Ballot::of(outcome))).await.unwrap();
}

async fn leave_waiting(project: &Project) {
    let sources = WAITS.map(|(name, node)| Source {
        file: format!("{name}.yaml"),
        text: format!(
            "state: {{ ready: {{ type: boolean, default: false }} }}\nentry_point: wait\nnodes:\n\
             - {{ name: wait, {node}, transition: done }}\n- {{ name: done, type: terminal, text: Finished }}\n"
        ),
    });
    let report = check_sources(sources.into(), None);
    assert!(!report.diagnostics.has_errors(), "{}", report.diagnostics);
    let engine = open(project).await;
    engine.set_pipelines(report.pipelines).await.unwrap();
    engine.start(Arc::new(Service { is_mended: false }));
    for (name, _) in WAITS {
        let start =
            StartRun { pipeline: name.into(), speaker: (name == "answer").then(customer), ..StartRun::default() };
        engine.start_run(start).await.unwrap();
    }
    engine.idle().await.unwrap();
    vote(&engine, run_of(project, "task").await, 1, "approve").await;
    engine.stop().await;
}

/// With no pipeline files at all: the runs carry their own definitions.
async fn restore_and_finish(backup: &Path) {
    let project = project().with_database().await;
    project.run(&["restore", backup.to_str().unwrap()]).await.success();
    assert_eq!(count(&project, "runs where parent_id is null and ended_at is null").await, WAITS.len() as i64);

    let engine = open(&project).await;
    engine.start(Arc::new(Service { is_mended: true }));
    let content = Content::Message(Utterance { text: "3".into(), addressed: true, ..Utterance::default() });
    let sent_at = engine.clock().now();
    engine
        .receive(Incoming { speaker: customer(), id: "1".into(), sent_at, platform_roles: vec![], content })
        .await
        .unwrap();
    vote(&engine, run_of(&project, "task").await, 2, "approve").await;
    vote(&engine, run_of(&project, "ruling").await, 1, "retry").await;
    let object = |value: serde_json::Value| value.as_object().unwrap().clone();
    engine.patch_run(run_of(&project, "condition").await, object(json!({"ready": true})), None).await.unwrap();
    engine.emit_event("paid", object(json!({"order": 7})), None).await.unwrap();
    engine.idle().await.unwrap();
    // The last branch began after that event.
    engine.emit_event("paid", object(json!({"order": 7})), None).await.unwrap();
    engine.clock().advance(Duration::from_secs(31 * 24 * 3600));
    engine.idle().await.unwrap();

    for (name, _) in WAITS {
        let run = engine.run(run_of(&project, name).await).await.unwrap();
        assert_eq!(
            (run.status.as_str(), run.path.join(" ")),
            ("completed", "wait done".into()),
            "{name} in {backup:?}"
        );
    }
    assert_eq!(count(&project, "outbox where destination = 'telegram:100'").await, 2, "the question and the last word");
    engine.stop().await;
}

#[tokio::test]
async fn a_backup_of_waiting_runs_is_restored_and_they_finish() {
    let project = project().with_database().await;
    leave_waiting(&project).await;
    project.run(&["backup", "waiting.backup"]).await.success();
    let backup = project.path().join("waiting.backup");
    restore_and_finish(&backup).await;
    if std::env::var_os("BATON_WRITE_FIXTURE").is_some() {
        std::fs::copy(backup, fixtures().join(concat!(env!("CARGO_PKG_VERSION"), ".backup"))).unwrap();
    }
}

#[tokio::test]
async fn the_waiting_runs_of_every_release_still_finish() {
    let backups: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!backups.is_empty());
    for backup in backups {
        restore_and_finish(&backup).await;
    }
}

#[tokio::test]
async fn neither_command_overwrites_or_leaves_half_of_anything() {
    let (used, unused) = (project(), project().with_database().await);
    let token = used.configure(json!({})).admin_token().await;
    used.run(&["backup", "whole"]).await.success();
    assert!(used.run(&["backup", "whole"]).await.failure(1).contains("exists already"));
    assert!(used.run(&["restore", "whole"]).await.failure(1).contains("the database is not empty"));
    assert!(unused.run(&["backup", "nothing"]).await.failure(1).contains("nothing to back up"));

    let whole = std::fs::read(used.path().join("whole")).unwrap();
    unused.write("half", &whole[..whole.len() - 200]).write("whole", &whole);
    assert!(unused.run(&["restore", "half"]).await.failure(1).contains("nothing was changed"));
    unused.run(&["restore", "whole"]).await.success();
    unused.serve().await.api(&token).get("/api/v1/me").await.expect(200);
}
