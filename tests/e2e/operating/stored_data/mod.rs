//! What a release has stored survives a backup and a restore, and opens in every later release.
//!
//! Before a release, `BATON_WRITE_FIXTURE=1 cargo test --test e2e stored_data::a_backup` adds its fixture. A fixture
//! holds what `waits`, `records` and `support` stored on that day, so add to what they check and never take from it.

mod records;
mod support;
mod waits;

use std::path::{Path, PathBuf};

use baton_core::{
    Settings,
    chat::{Content, Inbound, Received, Speaker, UserMessage},
    check::check_sources,
    ids::RunId,
    people::Actor,
    pipeline::Source,
    task::{Ballot, TaskAction},
};
use baton_engine::Engine;
use baton_testkit::baton::Project;
use serde_json::json;

use super::project;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/operating/stored_data/fixtures")
}

async fn open(project: &Project) -> Engine {
    let roles = serde_json::from_value(json!({"admins": {"members": ["telegram:1", "telegram:2"]}})).unwrap();
    let settings = Settings { roles, support_role: Some("admins".into()), ..Settings::default() };
    Engine::open(project.database().url(), settings).await.unwrap()
}

async fn serve(engine: &Engine, files: impl IntoIterator<Item = (&str, String)>) {
    let sources = files.into_iter().map(|(name, text)| Source { file: format!("{name}.yaml"), text });
    let report = check_sources(sources.collect(), None);
    assert!(!report.diagnostics.has_errors(), "{}", report.diagnostics);
    engine.set_pipelines(report.pipelines).await.unwrap();
}

fn customer(id: u32) -> Speaker {
    Speaker { chat: format!("telegram:{id}").parse().unwrap(), user_id: id.to_string(), user_name: "Ана".into() }
}

fn admin(id: u32) -> Actor {
    Actor::account(format!("telegram:{id}").parse().unwrap(), format!("Admin {id}"), None)
}

fn words(text: &str) -> UserMessage {
    UserMessage { text: text.into(), addressed: true, ..UserMessage::default() }
}

/// The message's id is its text, so saying the same again is a repeat.
async fn say(engine: &Engine, speaker: Speaker, message: UserMessage) -> Received {
    let (id, sent_at) = (message.text.clone(), engine.clock().now());
    let inbound = Inbound::new(speaker, id, sent_at, Content::Message(message));
    engine.receive(inbound).await.unwrap()
}

async fn run_of(project: &Project, pipeline: &str) -> RunId {
    let query = "select id from runs where pipeline = $1 and parent_id is null order by id limit 1";
    sqlx::query_scalar(query).bind(pipeline).fetch_one(&mut project.database().connect().await).await.unwrap()
}

async fn act(engine: &Engine, run: RunId, by: u32, action: TaskAction) {
    let task = engine.operator().run(run).await.unwrap().run.task_id.unwrap();
    engine.client(admin(by)).act(task, action).await.unwrap();
}

async fn vote(engine: &Engine, run: RunId, by: u32, outcome: &str) {
    act(engine, run, by, TaskAction::Decide(Ballot::of(outcome))).await;
}

/// With no pipeline files at all: the runs carry their own definitions.
async fn restore_and_check(backup: &Path) {
    println!("restoring {}", backup.display());
    let project = project().with_database().await;
    project.run(&["restore", backup.to_str().unwrap()]).await.success();
    records::check(&project).await;
    if !backup.ends_with("0.1.0.backup") {
        support::check(&project).await;
    }
    waits::finish(&project).await;
}

#[tokio::test]
async fn a_backup_is_restored_whole() {
    let project = project().with_database().await;
    records::store(&project).await;
    support::store(&project).await;
    waits::leave(&project).await;
    project.run(&["backup", "all.backup"]).await.success();
    let backup = project.path().join("all.backup");
    restore_and_check(&backup).await;
    if std::env::var_os("BATON_WRITE_FIXTURE").is_some() {
        std::fs::copy(backup, fixtures().join(concat!(env!("CARGO_PKG_VERSION"), ".backup"))).unwrap();
    }
}

/// It also fails if a released migration has been edited, since a backup holds each one's checksum.
#[tokio::test]
async fn what_every_release_stored_still_opens() {
    let backups: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!backups.is_empty());
    for backup in backups {
        restore_and_check(&backup).await;
    }
}

#[tokio::test]
async fn the_runs_that_the_first_release_stored_can_be_upgraded() {
    let project = project().with_database().await;
    project.run(&["restore", fixtures().join("0.1.0.backup").to_str().unwrap()]).await.success();
    waits::upgrade(&project).await;
    waits::finish(&project).await;
    let said = async |text| super::count(&project, text).await;
    assert_eq!(
        (said("messages where text = 'Finished'").await, said("messages where text = 'Upgraded'").await > 0),
        (0, true)
    );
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
    // Up to where the first table's compressed rows begin, so that the schema has been made when it fails.
    let cut = whole.windows(2).position(|bytes| bytes == b"\x78\x9c").unwrap();
    unused.write("half", &whole[..cut]).write("whole", &whole);
    assert!(unused.run(&["restore", "half"]).await.failure(1).contains("nothing was changed"));
    unused.run(&["restore", "whole"]).await.success();
    unused.serve().await.api(&token).get("/api/v1/me").await.expect(200);
}
