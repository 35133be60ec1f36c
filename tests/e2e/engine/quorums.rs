//! A quorum by role, and the fields that only one outcome asks for.

use baton_core::{
    Refusal,
    task::{
        Ballot, TaskAction,
        TaskStatus::{self, Decided, Open},
    },
};
use serde_json::{Value, json};

use super::stage::*;

const PAYOUT: &str = r#"
inputs:
  amount: { type: number, default: 300 }
  why: { type: string, label: Why, required: true }
entry_point: review
nodes:
  - name: review
    type: hitl
    assignee: [managers, leads]
    quorum: { managers: 1, leads: 1 }
    form: [amount]
    forms: { reject: [why], postpone: [why] }
    transitions: { approve: END, reject: END, postpone: END }
"#;
const LEAD: u32 = 30;
const BOTH: u32 = 29;

async fn stage() -> Stage {
    let (stage, mut settings) = (Stage::new(&[("payout", PAYOUT)]).await, settings());
    settings.roles["leads"] = serde_json::from_value(json!({ "members": ["telegram:30", "telegram:29"] })).unwrap();
    stage.engine.set_settings(settings);
    stage
}

#[tokio::test]
async fn each_role_needs_a_person_of_its_own_in_whatever_order_they_vote() {
    let stage = stage().await;
    for voters in [&[1, 2, LEAD][..], &[BOTH, BOTH, 1], &[BOTH, LEAD], &[LEAD, BOTH], &[1, BOTH]] {
        let task = stage.task_of(stage.start("payout", json!({})).await.id).await;
        for (count, voter) in (1..).zip(voters) {
            let status = stage.vote(&task, *voter, "approve").await.unwrap().task.status;
            assert_eq!(status, if count == voters.len() { Decided } else { Open }, "{voters:?}");
        }
    }
}

#[tokio::test]
async fn an_assignee_cannot_get_around_a_role_by_reassigning() {
    let stage = stage().await;
    let task = stage.task_of(stage.start("payout", json!({})).await.id).await;
    let reassigned = stage.engine.client(staff(1)).act(task.id, TaskAction::AssignToRole("managers".into())).await;
    assert!(reassigned.is_err());
    assert_eq!(stage.task_of(task.run_id).await.role_quorum.len(), 2);
}

#[tokio::test]
async fn an_outcomes_own_field_is_required_for_it_alone_and_clears_no_other_vote() {
    let stage = stage().await;
    let task = stage.task_of(stage.start("payout", json!({})).await.id).await;
    let vote = async |by, outcome, fields: Value| -> Result<TaskStatus, _> {
        let ballot = Ballot { fields: entries(fields), ..Ballot::of(outcome) };
        stage.engine.client(staff(by)).act(task.id, TaskAction::Decide(ballot)).await.map(|acted| acted.task.status)
    };
    assert_eq!(refusal(vote(1, "reject", json!({ "why": " " })).await).to_string(), "Why is required.");
    assert!(matches!(refusal(vote(1, "approve", json!({ "why": "Fine" })).await), Refusal::Fields(_)));
    assert_eq!(vote(1, "approve", json!({})).await.unwrap(), Open);
    assert_eq!(vote(2, "postpone", json!({ "why": "Month's end" })).await.unwrap(), Open);
    assert_eq!(stage.task_of(task.run_id).await.own_form("reject")[0].value, "Month's end");
    assert_eq!(vote(LEAD, "approve", json!({})).await.unwrap(), Decided);
    stage.idle().await;
    assert_eq!(stage.run(task.run_id).await.state.get("why").filter(|it| !it.is_null()), None);
}
