//! Who may decide, quorums, forms, deadlines, and handing a task on.

use baton_core::{
    Refusal,
    RunStatus::*,
    chat::Surface,
    ids::PersonId,
    people::Actor,
    task::{Ballot, TaskAction, TaskStatus},
};
use baton_testkit::baton::DEADLINE;
use futures::future::join_all;
use serde_json::{Value, json};

use super::stage::*;

const REFUND: &str = r#"
triggers: [{ type: message }]
state: { paid: { type: integer, default: 0 } }
inputs:
  amount: { type: number, label: Amount, default: 300, min: 1 }
entry_point: approval
nodes:
  - name: approval
    type: hitl
    assignee: managers
    title: "Refund of {{ amount }}"
    form: [amount]
    quorum: "amount > 1000 ? 2 : 1"
    remind: 1h
    escalate: { after: 90m, to: leads }
    timeout: 1d
    notice: false
    transition: pay
  - { name: pay, type: script, script: { updates: { paid: paid + 1 } }, transition: tell }
  - { name: tell, type: send, text: "Paid {{ amount }}, thanks to {{ hitl_decisions[0].by }}", transition: END }
"#;

fn edit(outcome: &str, fields: Value, revision: u32) -> TaskAction {
    TaskAction::Decide(Ballot { fields: entries(fields), revision: Some(revision), ..Ballot::of(outcome) })
}

async fn add_person(stage: &Stage, name: &str, accounts: &[&str]) -> PersonId {
    let id = PersonId(uuid::Uuid::now_v7());
    sqlx::query("with added as (insert into people (id, name) values ($1, $2)) insert into accounts select unnest($3::text[]), $1")
        .bind(id.0)
        .bind(name)
        .bind(accounts)
        .execute(&mut stage.database.connect().await)
        .await
        .unwrap();
    id
}

#[tokio::test]
async fn a_role_whose_name_looks_like_sql_stays_one_name() {
    let file = "state: { role: string }\nentry_point: review\n\
                nodes: [{ name: review, type: hitl, assignee: '{{ role }}', transition: END }]";
    let stage = Stage::new(&[("odd", file)]).await;
    for role in [r#"a","managers"#, r"back\", "{x}, NULL", "null", "ключ\nкод"] {
        stage.start("odd", json!({ "role": role })).await;
        assert_eq!(
            stage
                .column("select unnest(roles) from tasks where id = (select id from tasks order by id desc limit 1)")
                .await,
            [role]
        );
    }
}

#[tokio::test]
async fn twenty_decisions_at_once_in_two_processes_make_one() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let other = stage.second_process().await;
    let run = stage.begin("refund", json!({})).await;
    let task = stage.task_of(run).await;
    let votes = (1..=20)
        .map(|by| [&stage, &other][by as usize % 2].vote(&task, by, if by % 4 < 2 { "approve" } else { "reject" }));
    let (won, lost): (Vec<_>, Vec<_>) = join_all(votes).await.into_iter().partition(Result::is_ok);

    let [Ok(won)] = &won[..] else { panic!("{} decisions were taken", won.len()) };
    let decision = won.task.decision().unwrap();
    for refused in lost.into_iter().map(refusal) {
        assert_eq!(
            refused.to_string(),
            format!("{} has already decided this: {}.", decision.by.name, decision.outcome)
        );
    }
    let run = stage.run(run).await;
    assert_eq!(run.state["paid"], u32::from(decision.outcome == "approve"));
    assert_eq!(stage.column("select action from activity").await, ["decided"]);
}

#[tokio::test]
async fn the_last_two_votes_of_a_quorum_land_together_a_hundred_times() {
    let stage = Stage::new(&[("refund", &REFUND.replace("? 2 : 1", "? 3 : 1"))]).await;
    let other = stage.second_process().await;
    let round = async |_| {
        let run = stage.begin("refund", json!({ "amount": 5000 })).await;
        let task = stage
            .engine
            .operator()
            .task(stage.engine.operator().wait_for_run(run, DEADLINE).await.unwrap().task_id.unwrap())
            .await
            .unwrap();
        stage.vote(&task, 1, "approve").await.unwrap();
        let (second, third) = tokio::join!(stage.vote(&task, 2, "approve"), other.vote(&task, 3, "approve"));
        assert_ne!(second.unwrap().task.is_open(), third.unwrap().task.is_open());
        stage.engine.operator().wait_for_run(run, DEADLINE).await.unwrap();
        let run = stage.engine.operator().run(run).await.unwrap().run;
        assert_eq!((run.status, &run.state["paid"]), (Completed, &json!(1)));
    };
    join_all((0..100).map(round)).await;
}

#[tokio::test]
async fn only_an_assignee_who_did_not_ask_may_decide() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let mut requester = stage.customer(1);
    requester.says("refund").await;
    let task = stage.open_task().await;
    let on_the_web = Actor::person(add_person(&stage, "Ana", &["telegram:1", "discord:77"]).await, Surface::Web);
    let on_discord = Actor::account("discord:77".parse().unwrap(), "ana".into(), Some(Vec::new()));
    for actor in [staff(1), on_the_web, on_discord] {
        let decided = stage.engine.client(actor).act(task.id, TaskAction::Decide(Ballot::of("approve"))).await;
        assert!(matches!(refusal(decided), Refusal::OwnRequest));
    }
    for outsider in [30, 50, 999] {
        assert!(matches!(refusal(stage.vote(&task, outsider, "approve").await), Refusal::NotAllowed));
    }
    add_person(&stage, "Bo", &["telegram:2"]).await;
    stage.column("update people set disabled = true where name = 'Bo'").await;
    assert!(matches!(refusal(stage.vote(&task, 2, "approve").await), Refusal::NotAllowed));
    assert!(matches!(refusal(stage.vote(&task, 3, "timeout").await), Refusal::Invalid(_)));

    stage.vote(&task, 3, "approve").await.unwrap();
    assert_eq!(requester.news().await, ["Paid 300, thanks to Staff 3"]);
}

#[tokio::test]
async fn a_quorum_counts_people_and_not_accounts() {
    let stage = Stage::new(&[("refund", &REFUND.replace("? 2 : 1", "? 3 : 1"))]).await;
    let task = stage.task_of(stage.begin("refund", json!({ "amount": 5000 })).await).await;
    for by in [1, 1, 2] {
        stage.vote(&task, by, "approve").await.unwrap();
    }
    add_person(&stage, "Ana", &["telegram:1", "telegram:2"]).await;
    assert!(stage.vote(&task, 3, "approve").await.unwrap().task.is_open());
    assert_eq!(stage.vote(&task, 4, "reject").await.unwrap().run.unwrap().status, Rejected);
}

#[tokio::test]
async fn an_edit_clears_earlier_votes_and_rewords_the_card() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let run = stage.begin("refund", json!({ "amount": 2000 })).await;
    let task = stage.task_of(run).await;
    let act = async |by, action| stage.engine.client(staff(by)).act(task.id, action).await;
    act(1, edit("approve", json!({ "amount": 2000.0 }), 1)).await.unwrap();
    let refused = refusal(act(2, edit("approve", json!({ "amount": 0, "paid": 1 }), 1)).await);
    assert_eq!(refused.to_string(), "There is no field `paid` to fill in. Amount must be at least 1.");

    let edited = act(2, edit("approve", json!({ "amount": 3000 }), 1)).await.unwrap().task;
    assert_eq!((&*edited.title, edited.revision, edited.votes.len(), edited.is_open()), ("Refund of 3000", 2, 1, true));
    assert_eq!(stage.run(run).await.state["amount"], 2000);
    assert!(matches!(refusal(act(1, edit("approve", json!({}), 1)).await), Refusal::Changed));
    assert!(matches!(refusal(stage.engine.operator().patch_run(run, Default::default()).await), Refusal::Conflict(_)));

    assert!(!act(3, edit("approve", json!({ "amount": 50 }), 2)).await.unwrap().task.is_open());
    assert_eq!(stage.run(run).await.state["amount"], 50);
}

#[tokio::test]
async fn an_earlier_approver_is_excluded_and_an_old_button_decides_nothing() {
    let four_eyes = r#"
entry_point: first
nodes:
  - { name: first, type: hitl, assignee: managers, transition: second }
  - { name: second, type: hitl, assignee: managers, exclude: "map(hitl_decisions, #.by)", transition: END }
"#;
    let stage = Stage::new(&[("four_eyes", four_eyes)]).await;
    let run = stage.begin("four_eyes", json!({})).await;
    let first = stage.task_of(run).await;
    stage.vote(&first, 1, "approve").await.unwrap();
    assert!(matches!(refusal(stage.vote(&first, 2, "approve").await), Refusal::Closed(_)));

    let second = stage.task_of(run).await;
    let renamed = Actor { name: "Somebody else".into(), ..staff(1) };
    assert!(!second.is_visible_to(&stage.engine.client(renamed.clone()).principal().await));
    let decided = stage.engine.client(renamed).act(second.id, TaskAction::Decide(Ballot::of("approve"))).await;
    assert!(matches!(refusal(decided), Refusal::NotAllowed));
    let cards: Vec<_> = second.cards.iter().map(ToString::to_string).collect();
    assert!(
        cards.contains(&"@telegram:2".into()) && !cards.iter().any(|to| to == "@telegram:1" || to == "telegram:-100")
    );
    assert_eq!(stage.vote(&second, 2, "approve").await.unwrap().run.unwrap().status, Completed);
}

#[tokio::test]
async fn a_task_is_chased_then_escalated_and_a_deadline_never_approves() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let (answered, ignored) = (stage.begin("refund", json!({})).await, stage.begin("refund", json!({})).await);
    let notices = "select destination || ' ' || (parcel #>> '{task_notice,notice}') from outbox where parcel -> 'task_notice' is not null order by id";
    stage.pass(HOUR).await;
    assert_eq!(stage.column(notices).await, ["telegram:-100 reminder"; 2]);
    let task = stage.task_of(answered).await;
    assert!(matches!(refusal(stage.vote(&task, 30, "approve").await), Refusal::NotAllowed));
    stage.pass(30 * MINUTE).await;
    assert_eq!(stage.column(notices).await[2..], ["@telegram:30 escalated"; 2]);
    stage.vote(&task, 30, "approve").await.unwrap();

    stage.pass(DAY).await;
    let run = stage.run(ignored).await;
    assert_eq!((run.status, &run.state["paid"]), (Failed, &json!(0)));
}

#[tokio::test]
async fn presses_around_the_deadline_leave_one_story() {
    let stage = Stage::new(&[("refund", &REFUND.replace("timeout: 1d", "timeout: 1m"))]).await;
    for late_by in [None, Some(MINUTE - std::time::Duration::from_millis(8)), Some(MINUTE), Some(2 * MINUTE)] {
        let run = stage.begin("refund", json!({})).await;
        let task = stage.task_of(run).await;
        stage.engine.clock().advance(late_by.unwrap_or_default());
        let accepted = stage.vote(&task, 1, "approve").await.is_ok();
        assert!(late_by.is_some_and(|by| by < MINUTE) || accepted == late_by.is_none());
        stage.pass(MINUTE).await;

        let audited = stage.column("select action from activity order by id desc").await.remove(0);
        let story = (stage.status(run).await, stage.engine.operator().task(task.id).await.unwrap().status, &*audited);
        assert_eq!(
            story,
            if accepted {
                (Completed, TaskStatus::Decided, "decided")
            } else {
                (Failed, TaskStatus::Expired, "expired")
            }
        );
    }
    assert_eq!(stage.column("select action from activity").await.len(), 4);
}

#[tokio::test]
async fn a_task_is_claimed_handed_on_and_discussed() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let lead = add_person(&stage, "Lea Dunn", &["telegram:30"]).await;
    let roleless = add_person(&stage, "Nobody", &["telegram:999"]).await;
    let task = stage.task_of(stage.begin("refund", json!({})).await).await;
    let act = async |by, action| stage.engine.client(staff(by)).act(task.id, action).await;

    act(1, TaskAction::Claim).await.unwrap();
    assert_eq!(refusal(act(2, TaskAction::Claim).await).to_string(), "Staff 1 has claimed this task.");
    assert!(matches!(refusal(act(2, TaskAction::Release).await), Refusal::Claimed(_)));
    let comment = || TaskAction::Comment("What do you think, @lea dunn? And @Nobody?".into());
    act(2, comment()).await.unwrap();
    let told = async || {
        stage.column("select detail ->> 'mentioned' from activity where action = 'commented' order by id").await
    };
    assert_eq!(told().await, ["[]"], "neither may see the task");

    assert!(matches!(refusal(act(1, TaskAction::AssignToPerson(roleless)).await), Refusal::Invalid(_)));
    assert_eq!(act(1, TaskAction::AssignToPerson(lead)).await.unwrap().task.claimed_by.unwrap().name, "Lea Dunn");
    act(2, comment()).await.unwrap();
    assert_eq!(told().await[1], json!([lead]).to_string());
    act(30, TaskAction::AssignToRole("support".into())).await.unwrap();
    for former in [1, 30] {
        assert!(matches!(refusal(stage.vote(&task, former, "approve").await), Refusal::NotAllowed));
    }
    stage.vote(&task, 40, "approve").await.unwrap();
    let audit = stage.column("select action from activity order by id").await;
    assert_eq!(audit, ["claimed", "commented", "reassigned", "commented", "reassigned", "decided"]);
}

#[tokio::test]
async fn admins_are_alerted_when_only_the_requester_could_decide() {
    let stage = Stage::new(&[("refund", &REFUND.replace("assignee: managers", "assignee: leads"))]).await;
    stage.customer(30).says("refund").await;
    assert!(stage.open_task().await.stranded);
    assert_eq!(stage.column("select destination from outbox").await, ["@telegram:50"]);
}

#[tokio::test]
async fn a_quorum_cannot_be_made_up_from_outside_the_role() {
    let stage = Stage::new(&[("refund", REFUND)]).await;
    let lead = add_person(&stage, "Lea", &["telegram:30"]).await;
    let task = stage.task_of(stage.begin("refund", json!({ "amount": 5000 })).await).await;
    let act = async |by, action| stage.engine.client(staff(by)).act(task.id, action).await;
    stage.vote(&task, 1, "approve").await.unwrap();
    assert!(matches!(refusal(act(1, TaskAction::AssignToPerson(lead)).await), Refusal::Invalid(_)));

    add_person(&stage, "Ana", &["telegram:1"]).await;
    stage.column("update people set disabled = true where name = 'Ana'").await;
    assert!(stage.vote(&task, 2, "approve").await.unwrap().task.is_open(), "a disabled person's vote is void");
    assert!(matches!(refusal(act(2, TaskAction::AssignToRole("leads".into())).await), Refusal::Invalid(_)));
    let admin = Actor::person(add_person(&stage, "Root", &[]).await, Surface::Web);
    stage.column("update people set admin = true where name = 'Root'").await;
    stage.engine.client(admin).act(task.id, TaskAction::AssignToRole("leads".into())).await.unwrap();
    assert!(stage.vote(&task, 30, "approve").await.unwrap().task.is_open(), "another role starts its own count");
}

#[tokio::test]
async fn a_prefilled_value_that_breaks_the_form_can_be_rejected_but_not_approved() {
    let inflated = REFUND.replace("min: 1", "max: 500").replace(
        "entry_point: approval\nnodes:",
        "entry_point: inflate\nnodes:\n  - { name: inflate, type: script, script: { updates: { amount: 900 } }, transition: approval }",
    );
    let stage = Stage::new(&[("refund", &inflated)]).await;
    let task = stage.task_of(stage.begin("refund", json!({})).await).await;
    assert_eq!(refusal(stage.vote(&task, 1, "approve").await).to_string(), "Amount must be at most 500.");
    stage.engine.client(staff(1)).act(task.id, edit("reject", json!({ "amount": 900 }), 1)).await.unwrap();
}

#[tokio::test]
async fn a_channel_that_an_excluded_person_reads_in_another_role_gets_only_a_link() {
    let about = "entry_point: it\nnodes: [{ name: it, type: hitl, assignee: leads, exclude: \"'telegram:1'\", transition: END }]";
    let (stage, mut shared) = (Stage::new(&[("about", about)]).await, settings());
    shared.roles["leads"].channels = shared.roles["managers"].channels.clone();
    stage.engine.set_settings(shared);
    let task = stage.task_of(stage.begin("about", json!({})).await).await;
    assert_eq!(task.cards, ["@telegram:30".parse().unwrap()]);
}

#[tokio::test]
async fn whoever_asked_cannot_decide_in_a_run_that_their_event_started() {
    let emits = "triggers: [{ type: message }]\nentry_point: it\nnodes: [{ name: it, type: emit_event, emit_event: { name: asked }, transition: END }]";
    let stage =
        Stage::new(&[("emits", emits), ("refund", &REFUND.replace("type: message", "type: event, name: asked"))]).await;
    stage.customer(1).says("refund").await;
    stage.idle().await;
    assert!(matches!(refusal(stage.vote(&stage.open_task().await, 1, "approve").await), Refusal::OwnRequest));
}
