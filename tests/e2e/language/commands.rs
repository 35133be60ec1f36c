//! `baton check`, `graph` and `schema`.

use serde_json::{Value, json};

use super::project;

const REFUND: &str = include_str!("../../pipelines/refund.yaml");

#[tokio::test]
async fn check_shows_every_fault_as_a_compiler_would() {
    let project = project();
    let faulty = REFUND
        .replace("&& amount", "&& amuont")
        .replace("notice:", "notise:")
        .replace("{{ category }}", "{{ category | uper }}");
    project.pipeline("refund", &format!("\u{FEFF}{}", faulty.replace('\n', "\r\n")));
    let output = project.run(&["check", "pipelines/refund.yaml"]).await;
    assert_eq!(output.status, Some(1));
    insta::assert_snapshot!(output.stdout, @r#"
    error: nothing declares or writes `amuont`
      --> pipelines/refund.yaml:23:40
       |
    23 |       - when: "category == 'refund' && amuont > 100"
       |                                        ^^^^^^
       |
       = help: did you mean `amount`?

    error: unknown key `notise`
      --> pipelines/refund.yaml:32:5
       |
    32 |     notise: false
       |     ^^^^^^
       |
       = help: did you mean `notice`?

    error: there is no filter `uper`
      --> pipelines/refund.yaml:39:34
       |
    39 |     text: "Handled {{ category | uper }} for {{ amount }}"
       |                                  ^^^^

    Checked 1 pipeline: 3 errors.
    "#);
    let findings: Value = serde_json::from_str(&project.run(&["check", "pipelines", "--json"]).await.stdout).unwrap();
    assert_eq!([&findings[1]["line"], &findings[1]["severity"]], [&json!(32), &json!("error")]);
}

#[tokio::test]
async fn a_file_is_checked_with_its_children_and_not_its_other_neighbours() {
    let project = project();
    project.pipeline("order", include_str!("../../pipelines/order.yaml")).pipeline("broken", "nodes: [");
    project.pipeline("order.test", "tests: []");
    let check = async || project.run(&["check", "pipelines/order.yaml", "pipelines/order.test.yaml"]).await;
    assert!(check().await.stdout.contains("there is no pipeline `invoice-auditor`"));
    project.pipeline("invoice-auditor", include_str!("../../pipelines/invoice-auditor.yaml"));
    assert_eq!(check().await.success(), "Checked 2 pipelines: all fine.\n");
    assert!(project.run(&["check", "pipelines"]).await.stdout.ends_with("Checked 3 pipelines: 1 error.\n"));
    assert!(project.run(&["check", "absent.yaml"]).await.failure(2).contains("there is no such file or folder"));
}

#[tokio::test]
async fn with_a_configuration_its_names_are_checked_and_no_token_is_needed() {
    let project = project();
    project.pipeline("refund", REFUND);
    project.configure(json!({ "telegram": { "token": "${NOT_SET_ANYWHERE}" }, "roles": { "billing-manager": {} } }));
    let output = project.run(&["check"]).await;
    assert!(output.stdout.contains("did you mean `billing-manager`?"), "{}{}", output.stdout, output.stderr);
    output.failure(1);
    project.configure(json!({ "roles": { "billing-managers": {} } }));
    project.run(&["check"]).await.success();
}

#[tokio::test]
async fn graph_draws_a_pipeline_and_lists_its_state() {
    let project = project();
    project.pipeline("refund", REFUND);
    insta::assert_snapshot!(project.run(&["graph", "pipelines/refund.yaml"]).await.success(), @r#"
    ```mermaid
    flowchart TD
        n0("classify<br>code")
        n1{{"route<br>router"}}
        n2[/"approval<br>hitl"/]
        n3("answer<br>send")
        END([END])
        start((start)) --> n0
        n0 --> n1
        n1 -->|"category == 'refund' #38;#38; amount #62; 100"| n2
        n1 -->|"default"| n3
        n2 -->|"approve"| n3
        n2 -.->|"reject"| END
        n3 --> END
    ```

    | Key      | Type   | From     | Written by | Read by                 |
    | -------- | ------ | -------- | ---------- | ----------------------- |
    | input    | string | built in |            | classify, approval      |
    | messages | list   | built in |            |                         |
    | category | string | state    | classify   | route, answer           |
    | amount   | number | inputs   | classify   | route, approval, answer |
    "#);
    let svg = project.run(&["graph", "pipelines/refund.yaml", "--format", "svg"]).await.success();
    assert!(svg.starts_with("<svg xmlns") && svg.contains(">approval</text>"), "{svg}");
}

#[tokio::test]
async fn the_published_schema_is_the_one_that_the_code_gives() {
    let is_current = project().run(&["schema"]).await.success() == include_str!("../../../docs/pipeline.schema.json");
    assert!(is_current, "run `cargo run -q -- schema > docs/pipeline.schema.json`");
}

#[tokio::test]
async fn an_option_is_met_however_its_number_is_written() {
    let project = project();
    let pipeline = "
inputs: { rate: { type: number, options: [1.0, 2.5] } }
nodes: [{ name: a, type: initial, transition: END }]
";
    project.pipeline("rates", pipeline);
    project.run(&["run", "pipelines/rates.yaml", "--set", "rate=1"]).await.success();
}
