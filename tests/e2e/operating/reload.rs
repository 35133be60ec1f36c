//! Files that change under a running server.

use baton_testkit::baton::{Api, until};
use serde_json::{Value, json};

use super::{APPROVAL, project};

const PARENT: &str = "
entry_point: review
nodes:
  - { name: review, type: hitl, assignee: managers, title: Review, transitions: { approve: finish, reject: END } }
  - { name: finish, type: subprocess, subprocess: { name: child }, transition: END }
";

fn child(output: u32) -> String {
    format!("entry_point: give\nnodes:\n  - {{ name: give, type: terminal, output: '{output}' }}\n")
}

async fn output_of(api: &Api, pipeline: &str) -> Value {
    api.post("/api/v1/runs?wait=true", json!({"pipeline": pipeline})).await.body["output"].clone()
}

#[tokio::test]
async fn waiting_runs_finish_as_they_began_and_a_broken_file_is_refused() {
    let project = project().with_database().await;
    project.pipeline("parent", PARENT).pipeline("child", &child(1));
    let (admin, manager) = (project.admin_token().await, project.user_token("Bo", &["--role", "managers"]).await);
    let mut server = project.serve().await;
    let (admin, manager) = (server.api(&admin), server.api(&manager));
    let first = admin.start("parent", json!({})).await;

    project.pipeline("parent", &PARENT.replace("finish", "renamed")).pipeline("child", &child(2));
    until("the edited child to be served", async || output_of(&admin, "child").await == 2).await;
    let second = admin.start("parent", json!({})).await;

    // A broken file holds up no other.
    project.pipeline("child", &child(3).replace("terminal", "termnal")).pipeline("other", &child(4));
    assert!(server.logged("pipelines/child.yaml:3:").await.contains("the last good version keeps serving"));
    until("the new file to be served", async || output_of(&admin, "other").await == 4).await;
    assert_eq!(output_of(&admin, "child").await, 2);

    // Nor does a child go while its parent needs it.
    std::fs::remove_file(project.path().join("pipelines/child.yaml")).unwrap();
    server.logged("pipelines/parent.yaml:5:").await;
    assert_eq!(output_of(&admin, "child").await, 2);

    std::fs::remove_file(project.path().join("pipelines/parent.yaml")).unwrap();
    until("both to be gone", async || admin.post("/api/v1/runs", json!({"pipeline": "child"})).await.status == 404)
        .await;
    server.restart().await;
    for (run, node, output) in [(first, "finish", 1), (second, "renamed", 2)] {
        manager.decide(&run["task_id"], "approve").await.expect(200);
        let run = admin.run_when(&run, "completed").await;
        assert_eq!((&run["path"], &run["output"]), (&json!(["review", node]), &json!(output)));
    }
}

#[tokio::test]
async fn roles_follow_the_configuration_unless_it_is_broken() {
    let project = project().with_database().await;
    let members = |members: Value| json!({"roles": {"managers": {"members": members}}});
    let (admin, bo) = (project.admin_token().await, project.user_token("Bo", &["--link", "telegram:7"]).await);
    let server = project.pipeline("approval", APPROVAL).serve().await;
    let (admin, bo) = (server.api(&admin), server.api(&bo));
    let run = admin.start("approval", json!({})).await;

    project.configure(members(json!(["telegram:7"])));
    bo.open_tasks(1).await;
    project.configure(members(json!(["nonsense"])));
    server.logged("the last good configuration stays").await;
    bo.open_tasks(1).await;

    project.configure(members(json!([]))).configure(json!({"retention": "90d"}));
    assert!(server.logged("restart Baton").await.contains("retention"));
    assert_eq!(bo.decide(&run["task_id"], "approve").await.status, 403);
}
