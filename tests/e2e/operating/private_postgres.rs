//! The private Postgres, as the binary runs it.

use baton_testkit::baton::until;
use serde_json::json;

use super::{APPROVAL, project};

#[tokio::test]
async fn it_is_shared_with_commands_stops_with_a_killed_baton_and_keeps_everything() {
    let project = project();
    let pid_file = project.path().join(".baton/postgres/server/data/postmaster.pid");
    let admin = project.pipeline("approval", APPROVAL).admin_token().await;
    assert!(!pid_file.exists(), "a command stops the server that it started");

    let mut server = project.serve().await;
    let manager = project.user_token("Bo", &["--role", "managers"]).await;
    let run = server.api(&admin).start("approval", json!({})).await;
    let refusal = project.run(&["serve"]).await.failure(1);
    assert!(refusal.contains(&format!("process {}", server.pid())) && refusal.contains("database.url"), "{refusal}");

    // Without waiting for the old server to finish stopping.
    server.restart().await;
    assert_eq!(server.api(&manager).decide(&run["task_id"], "approve").await.expect(200)["status"], "completed");
    server.kill().await;
    until("Postgres to stop", async || !pid_file.exists()).await;
}

#[tokio::test]
async fn a_killed_command_leaves_no_throwaway_database() {
    let (project, temporary) = (project(), tempfile::tempdir().unwrap());
    let endless = "entry_point: spin\nnodes: [{ name: spin, type: code, timeout: 60s, code: { code: 'for (;;);' }, transition: END }]";
    let run = project.pipeline("endless", endless).command(&["run", "pipelines/endless.yaml"]);
    let mut process = run.env("TMPDIR", temporary.path().to_str().unwrap()).spawn();
    let folders = || temporary.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    until("Postgres to start", async || folders().any(|folder| folder.join("server/.s.PGSQL.5432").exists())).await;
    process.kill().await.unwrap();
    until("the folder to go", async || folders().count() == 0).await;
}
