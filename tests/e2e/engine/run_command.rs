//! `baton run`, as its user calls it.

use baton_testkit::baton::Project;
use serde_json::{Value, json};

fn project() -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project.pipeline("refund", include_str!("../../pipelines/refund.yaml"));
    project
}

async fn run(project: &Project, file: &str, options: &[&str]) -> Value {
    serde_json::from_str(&project.run(&[&["run", file, "--json"], options].concat()).await.success()).unwrap()
}

#[tokio::test]
async fn the_refund_example_takes_each_of_its_paths() {
    let project = project();
    let (direct, approved) =
        (json!(["classify", "route", "answer"]), json!(["classify", "route", "approval", "answer"]));
    let stopped = json!(["classify", "route", "approval"]);
    for (options, status, path, replies) in [
        (&["--input", "How do I export data?"][..], "completed", &direct, json!(["Handled question for 0"])),
        (&["--input", "Refund please", "--set", "amount=40"], "completed", &direct, json!(["Handled refund for 40"])),
        (
            &["--input", "Refund please", "--set", "amount=300", "--decide", "approve"],
            "completed",
            &approved,
            json!(["Handled refund for 300"]),
        ),
        (&["--input", "Refund please", "--set", "amount=900", "--decide", "reject"], "rejected", &stopped, json!([])),
        (&["--input", "Refund 1,200"], "waiting", &stopped, json!([])),
    ] {
        let run = run(&project, "pipelines/refund.yaml", options).await;
        assert_eq!((&run["status"], &run["path"], &run["replies"]), (&json!(status), path, &replies), "{options:?}");
    }
}

#[tokio::test]
async fn questions_and_quorums_are_answered_from_the_options() {
    let project = project();
    project.pipeline(
        "trip",
        r#"
state: { city: string }
entry_point: where
nodes:
  - { name: where, type: ask, text: Where to?, output: city, transition: confirm }
  - { name: confirm, type: ask, text: "{{ city }}?", options: [book, reject], transition: approval }
  - { name: approval, type: hitl, assignee: travel, quorum: 2, notice: false, transition: done }
  - { name: done, type: terminal, output: "len(hitl_decisions[0].votes)" }
"#,
    );
    let options = ["--input", "hi", "--input", "Oslo", "--decide", "book", "--decide", "approve"];
    let run = run(&project, "pipelines/trip.yaml", &options).await;
    assert_eq!((&run["replies"], &run["output"]), (&json!(["Where to?", "Oslo?"]), &json!(2)));
}

#[tokio::test]
async fn mistakes_and_failures_have_their_own_exit_statuses() {
    let project = project();
    project.pipeline("broken", "entry_point: it\nnodes: [{ name: it, type: code, code: { code: 'throw new Error(`no luck`)' }, transition: END }]");
    let borrow = "triggers: [{ type: command, name: borrow, form: [days] }]
inputs: { days: { type: integer, required: true } }
nodes: [{ name: it, type: initial, transition: END }]";
    project.pipeline("borrow", borrow);
    let refund = ["run", "pipelines/refund.yaml", "--input", "refund 500"];
    for (arguments, status, message) in [
        ([&refund[..], &["--set", "amount=-1"]].concat(), 2, "Amount must be at least 0."),
        ([&refund[..], &["--set", "amount"]].concat(), 2, "KEY=JSON"),
        ([&refund[..], &["--decide", "maybe"]].concat(), 2, "approve, reject"),
        (vec!["run", "pipelines/borrow.yaml"], 2, "pass --set days=VALUE"),
        (vec!["run", "pipelines/missing.yaml"], 2, "missing.yaml"),
        (vec!["run", "pipelines/broken.yaml"], 1, "no luck"),
    ] {
        let said = project.run(&arguments).await.failure(status);
        assert!(said.contains(message), "{arguments:?}: {said}");
    }
}

#[tokio::test]
async fn a_quorum_by_role_gets_a_vote_from_each() {
    let project = project();
    project.configure(json!({"roles": {"legal": {}, "finance": {}}}));
    let both = "
entry_point: sign
nodes: [{ name: sign, type: hitl, assignee: [legal, finance], quorum: { legal: 1, finance: 2 }, transition: END }]";
    project.pipeline("both", both);
    assert_eq!(run(&project, "pipelines/both.yaml", &["--decide", "approve"]).await["status"], "completed");
}

#[tokio::test]
async fn a_default_for_messages_comes_before_the_conversation() {
    for (default, shown) in [("[]", "Hello"), ("[{ role: assistant, content: Welcome }]", "Welcome, Hello")] {
        let (project, text) = (project(), "{{ messages | map(attribute='content') | join(', ') }}");
        let echo = format!(
            "state: {{ messages: {{ type: list, default: {default} }} }}
entry_point: echo
nodes: [{{ name: echo, type: send, text: \"{text}\", transition: END }}]"
        );
        project.pipeline("echo", &echo);
        assert_eq!(run(&project, "pipelines/echo.yaml", &["--input", "Hello"]).await["replies"], json!([shown]));
    }
}
