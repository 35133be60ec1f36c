//! What staff see of calls to other systems: approvals, unknown outcomes, and the runs that are making them.

use baton_testkit::model::{FakeModel, FakeTools, Gate, Reply, ToolReply};
use serde_json::json;

use super::team::{Team, column, has, html, lacks, redirect, text};

const CLERK: &str = "
entry_point: help
nodes:
  - { name: help, type: prompt, input: [messages], tools: [{ name: bank.pay, approval: billing }], transition: END }
";

const PAY: &str = "
entry_point: pay
nodes:
  - { name: pay, type: tool, tool: { server: bank, name: pay, arguments: { amount: '5' } }, transition: END }
";

fn parent_of(child: &str) -> String {
    format!(
        "{{ entry_point: run, nodes: [{{ name: run, type: subprocess, subprocess: {{ name: {child} }}, transition: END }}] }}"
    )
}

/// The tool `bank.pay` answers with `reply`.
async fn team_with_bank(reply: ToolReply) -> (Team, FakeTools, FakeModel) {
    let (bank, model) = (FakeTools::start().await, FakeModel::start().await);
    bank.tool("pay", json!({ "amount": { "type": "number" } }), move |_| reply.clone());
    let team = Team::with(async |project| {
        project.configure_yaml(&model.config()).configure(json!({ "mcp": { "bank": { "url": bank.url() } } }));
        project.pipeline("clerk", CLERK).pipeline("pay", PAY);
        project.pipeline("payroll", &parent_of("pay")).pipeline("month-end", &parent_of("payroll"));
    });
    (team.await, bank, model)
}

#[tokio::test]
async fn a_tool_call_is_read_edited_and_approved_on_its_page() {
    let (team, bank, model) = team_with_bank(ToolReply::Text("Paid".into())).await;
    model.will(Reply::tool("bank__pay", json!({ "amount": 500 }))).will(Reply::text("Done."));
    let start = json!({ "pipeline": "clerk", "input": "Pay me" });
    let run = team.admin.post("/api/v1/runs?wait=true", start).await.expect(201);
    let path = format!("/tasks/{}", text(&run["task_id"]));
    let bo = team.session("Bo").await;
    has(&bo.page("/tasks").await, &path);
    let page = bo.page(&path).await;
    for part in ["Call bank.pay", "name=\"field.amount\"", "value=\"500\"", "value=\"approve\"", "value=\"reject\""] {
        has(&page, part);
    }

    let decision = format!("{path}/decision");
    let approving = |amount| [("outcome", "approve"), ("revision", "1"), ("field.amount", amount)];
    team.session("Eve").await.post(&decision, &approving("500")).await.expect(403);
    has(&html(bo.post(&decision, &approving("lots")).await, 422), "aria-invalid=\"true\"");
    assert_eq!(bank.calls(), []);

    assert_eq!(redirect(&bo.post(&decision, &approving("50")).await), path);
    team.admin.run_when(&run, "completed").await;
    assert_eq!(bank.calls(), [("pay".into(), json!({ "amount": 50 }))]);
    let page = bo.page(&path).await;
    ["Approved by Bo", "<del>500</del> → <ins>50</ins>"].iter().for_each(|part| has(&page, part));
}

#[tokio::test]
async fn an_unknown_outcome_is_a_problem_until_an_admin_rules_on_its_page() {
    let (team, bank, _model) = team_with_bank(ToolReply::Crash).await;
    let (maya, bo) = (team.session("Maya").await, team.session("Bo").await);
    let rulings =
        [("carry_on", "Carry on", "completed", 0), ("fail", "Fail", "failed", 0), ("retry", "Retry", "waiting", 1)];
    for (ruling, label, status, further_calls) in rulings {
        let run = team.admin.start("pay", json!({})).await;
        let (path, calls) = (format!("/tasks/{}", text(&run["task_id"])), bank.calls().len());
        has(&maya.page("/problems").await, &path);
        let page = maya.page(&path).await;
        ["Unknown outcome in pay: pay", "may or may not have taken effect"].iter().for_each(|part| has(&page, part));
        has(&page, &format!("name=\"outcome\" value=\"{ruling}\""));

        let (decision, fields) = (format!("{path}/decision"), [("outcome", ruling), ("revision", "1")]);
        bo.post(&decision, &fields).await.expect(403);
        maya.post(&decision, &fields).await.expect(303);
        team.admin.run_when(&run, status).await;
        assert_eq!(bank.calls().len() - calls, further_calls);
        has(&maya.page(&path).await, &format!("“{label}” chosen by Maya"));
        assert!(!maya.page("/problems").await.contains(&path));
    }
}

#[tokio::test]
async fn the_running_runs_are_those_with_a_call_out_and_their_ancestors() {
    let gate = Gate::default();
    let (team, _bank, _model) =
        team_with_bank(ToolReply::Held(gate.clone(), ToolReply::Text("Paid".into()).into())).await;
    let listed = async |status| column(&team.admin, &format!("/api/v1/runs?limit=2&status={status}"), "pipeline").await;
    team.refund(5).await;
    let run = team.admin.post("/api/v1/runs", json!({ "pipeline": "month-end" })).await.expect(201);
    gate.reached().await;
    assert_eq!(listed("running").await, ["pay", "payroll", "month-end"]);
    assert_eq!(listed("waiting").await, ["refund"]);

    gate.open();
    team.admin.run_when(&run, "completed").await;
    assert_eq!(listed("running").await, [""; 0]);
}

#[tokio::test]
async fn cancelling_during_a_call_says_that_it_may_have_taken_effect() {
    let gate = Gate::default();
    let (team, _bank, _model) =
        team_with_bank(ToolReply::Held(gate.clone(), ToolReply::Text("Paid".into()).into())).await;
    let maya = team.session("Maya").await;
    let waiting = team.admin.start("refund", json!({})).await;
    let paying = team.admin.post("/api/v1/runs", json!({ "pipeline": "payroll" })).await.expect(201);
    gate.reached().await;
    for run in [&waiting, &paying] {
        maya.post(&format!("/runs/{}/cancel", text(&run["id"])), &[]).await.expect(303);
    }
    let problems = team.admin.get("/api/v1/problems").await.expect(200)["runs"].take();
    assert_eq!(json!([problems[0]["pipeline"], problems[1]]), json!(["pay", null]));
    let id = text(&problems[0]["id"]);
    for path in ["/problems", &format!("/runs/{id}"), &format!("/runs/{}", text(&paying["id"]))] {
        let page = maya.page(path).await;
        has(&page, "may have taken effect");
        lacks(&page, "/retry");
    }
    maya.post(&format!("/problems/runs/{id}/dismiss"), &[]).await.expect(303);
    has(&maya.page("/problems").await, "Nothing is wrong");
}
