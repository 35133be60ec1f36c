//! What an upgrade does to tasks, questions, children and failed runs.

use baton_core::{
    Refusal, RunStatus,
    call::Failure,
    ids::RunId,
    machine::UpgradeOptions,
    task::{Ballot, TaskAction},
};
use baton_engine::{Error, auth::NewPerson};
use serde_json::json;

use super::stage::*;

const REVIEW: &str = "
state: { amount: { type: number, default: 5 } }
entry_point: review
nodes:
  - { name: review, type: hitl, assignee: managers, title: 'Pay {{ amount }}', quorum: 2, transition: pay }
  - { name: pay, type: terminal, output: amount * 1000 }
";

async fn upgrade(stage: &mut Stage, run: RunId, files: &[(&str, &str)]) -> Result<Vec<String>, Error> {
    stage.replace_files(files).await;
    stage.engine.operator().upgrade_run(run, UpgradeOptions::default()).await
}

#[tokio::test]
async fn votes_stay_unless_what_they_were_given_for_has_changed() {
    for (from, to, votes) in [
        ("* 1000", "* 100", 1),
        ("quorum: 2", "quorum: 3", 1),
        ("'Pay ", "'Pay twice ", 0),
        ("default: 5", "default: 6", 0),
        ("assignee: managers", "assignee: [managers, leads]", 0),
        ("quorum: 2", "quorum: 1", 0),
    ] {
        let mut stage = Stage::new(&[("main", REVIEW)]).await;
        let run = stage.start("main", json!({})).await.id;
        let task = stage.task_of(run).await;
        stage.vote(&task, 1, "approve").await.unwrap();
        let notes = upgrade(&mut stage, run, &[("main", &REVIEW.replace(from, to))]).await.unwrap();
        let now = stage.task_of(run).await;
        assert_eq!((now.id, now.votes.len()), (task.id, votes), "{to}");
        assert_eq!(notes.iter().any(|note| note.contains("votes on it are cleared")), votes == 0, "{to}: {notes:?}");
        assert_eq!(stage.column("select action from activity where action = 'run_upgraded'").await.len(), 1);
    }
}

#[tokio::test]
async fn only_an_admin_whom_no_task_excludes_may_upgrade() {
    let excluding = REVIEW.replace("quorum: 2", "exclude: \"'telegram:50'\"");
    let mut stage = Stage::new(&[("main", &excluding)]).await;
    let run = stage.start("main", json!({})).await.id;
    stage.replace_files(&[("main", REVIEW)]).await;
    for id in [50, 51] {
        let (name, accounts) = (format!("Admin {id}"), vec![format!("telegram:{id}")]);
        stage
            .engine
            .operator()
            .add_person(NewPerson { name, accounts, admin: true, ..NewPerson::default() })
            .await
            .unwrap();
    }
    let by = async |id| stage.engine.client(staff(id)).upgrade_run(run, UpgradeOptions::default()).await;
    for id in [1, 50] {
        assert!(matches!(refusal(by(id).await), Refusal::NotAllowed));
    }
    by(51).await.unwrap();
    assert_eq!(stage.task_of(run).await.quorum, 2);
}

#[tokio::test]
async fn a_run_is_refused_if_it_would_skip_an_approval_or_its_state_does_not_fit() {
    let mut stage = Stage::new(&[("main", REVIEW)]).await;
    let run = stage.start("main", json!({"amount": 2.5})).await.id;
    let first = |node: &str| {
        REVIEW.replace("review\nnodes:", &format!("first\nnodes:\n  - {{ name: first, {node}, transition: review }}"))
    };
    for (text, reason) in [
        (first("type: hitl, assignee: leads"), "It would skip `first`"),
        (first("type: script, script: { updates: { fee: '1' } }").replace("* 1000", "+ fee"), "It lacks `fee`"),
        (REVIEW.replace("type: number", "type: integer"), "Its state does not fit"),
        (REVIEW.replace("review", "check"), "map review=check"),
    ] {
        let refused = refusal(upgrade(&mut stage, run, &[("main", &text)]).await).to_string();
        assert!(refused.contains(reason), "{refused}");
    }
}

#[tokio::test]
async fn a_question_is_asked_again_only_if_the_old_one_no_longer_fits() {
    let ask = "
triggers: [{ type: message }]
entry_point: ask
nodes: [{ name: ask, type: ask, text: Which?, options: [red, blue], transition: END }]
";
    let mut stage = Stage::new(&[("main", ask)]).await;
    let mut ana = stage.customer(100);
    ana.says("Hello").await;
    assert_eq!(ana.news().await.len(), 1);
    let run = stage.column("select id::text from runs").await[0].parse().unwrap();
    upgrade(&mut stage, run, &[("main", &ask.replace("Which?", "Which colour?"))]).await.unwrap();
    assert_eq!(ana.news().await, [""; 0]);
    upgrade(&mut stage, run, &[("main", &ask.replace("blue", "green"))]).await.unwrap();
    assert_eq!(ana.news().await, ["Which?"]);
    let another = ask.replace("blue", "green").replace("Which?", "And the lid?, output: lid");
    upgrade(&mut stage, run, &[("main", &another)]).await.unwrap();
    assert_eq!(ana.news().await, ["And the lid?"]);
    ana.says("green").await;
    assert_eq!(stage.status(run).await, RunStatus::Completed);
}

#[tokio::test]
async fn a_parent_takes_its_children_along_and_a_failed_child_is_retried_where_it_failed() {
    let parent = "
entry_point: both
nodes: [{ name: both, type: subprocess, subprocess: { name: child }, transition: END }]
";
    let broken = REVIEW.replace("quorum: 2", "quorum: 1").replace("* 1000", "/ (amount - 5)");
    let mut stage = Stage::new(&[("main", parent), ("child", &broken)]).await;
    let failed = stage.start("main", json!({})).await.id;
    stage.vote(&stage.open_task().await, 1, "approve").await.unwrap();
    assert_eq!(stage.status(failed).await, RunStatus::Failed);
    let waiting = stage.start("main", json!({})).await.id;
    let task = stage.open_task().await;

    let fixed = broken.replace("/ (amount - 5)", "* 100");
    let refused = refusal(upgrade(&mut stage, task.run_id, &[("main", parent), ("child", &fixed)]).await);
    assert!(refused.to_string().contains("Upgrade its parent"), "{refused}");
    let (admin, options) = (stage.engine.operator(), UpgradeOptions { retry: true, ..UpgradeOptions::default() });
    let report = admin.upgrade_runs("main", admin.outdated_of("main").await.unwrap().0, options).await.unwrap();
    assert_eq!(report.upgraded, [failed, waiting]);
    stage.vote(&task, 1, "approve").await.unwrap();
    for run in [failed, waiting] {
        assert_eq!(stage.run(run).await.output, 500);
    }
    assert_eq!(stage.column("select id::text from tasks").await.len(), 2, "nobody approves twice");
}

#[tokio::test]
async fn a_loop_goes_on_from_the_item_that_it_has_reached() {
    let each = "
entry_point: each
nodes:
  - { name: each, type: loop, for_each: '[1, 2, 3]', as: item, body: review, transition: END }
  - { name: review, type: hitl, assignee: managers, transition: pay }
  - { name: pay, type: http, http: { method: POST, url: 'http://shop.test', json: item }, transition: each }
";
    let mut stage = Stage::new(&[("main", each)]).await;
    let run = stage.start("main", json!({})).await.id;
    stage.vote(&stage.task_of(run).await, 1, "approve").await.unwrap();
    stage.idle().await;
    upgrade(&mut stage, run, &[("main", &each.replace("json: item", "json: item * 10"))]).await.unwrap();
    for _ in 0..2 {
        stage.vote(&stage.task_of(run).await, 1, "approve").await.unwrap();
    }
    assert_eq!(stage.status(run).await, RunStatus::Completed);
    assert_eq!(stage.service.take_urls(), [1, 20, 30].map(|paid| format!("http://shop.test {paid}")));
}

#[tokio::test]
async fn a_call_that_is_under_way_is_not_made_again_and_must_not_have_changed() {
    let charge = "
entry_point: charge
nodes:
  - { name: charge, type: http, http: { method: POST, url: 'http://shop.test' }, transition: tell }
  - { name: tell, type: terminal, output: result * 10 }
";
    let mut stage = Stage::new(&[("main", charge)]).await;
    let answer = stage.service.hold();
    let run = stage.begin("main", json!({})).await;
    stage.service.has_had(1).await;
    let refused = refusal(upgrade(&mut stage, run, &[("main", &charge.replace("shop", "bank"))]).await);
    assert!(refused.to_string().contains("half done"), "{refused}");
    upgrade(&mut stage, run, &[("main", &charge.replace("* 10", "* 100"))]).await.unwrap();
    answer.send(Ok(json!(5))).unwrap();
    assert_eq!((stage.run(run).await.output, stage.service.requests().len()), (json!(500), 1));
}

#[tokio::test]
async fn a_fixed_request_gets_a_new_idempotency_key_only_if_the_old_one_was_certainly_refused() {
    let charge = "
entry_point: charge
nodes: [{ name: charge, type: http, http: { method: POST, url: 'http://shop.test', json: '5000' }, idempotent: true,
          retry: { backoff: 1ms }, transition: END }]
";
    let refused = || Err(Failure::permanent("shop.test answered 400: too much"));
    for (answers, is_fixed, is_new) in [
        (vec![refused()], true, true),
        (vec![refused()], false, false),
        (vec![Err(Failure::unknown("it dropped")), refused()], true, false),
    ] {
        let mut stage = Stage::new(&[("main", charge)]).await;
        answers.into_iter().for_each(|answer| stage.service.will_give(answer));
        let run = stage.start("main", json!({})).await.id;
        stage.pass(MINUTE).await;
        let edited = if is_fixed { charge.replace("5000", "500") } else { format!("description: Pays{charge}") };
        stage.replace_files(&[("main", &edited)]).await;
        stage.engine.operator().upgrade_run(run, UpgradeOptions { retry: true, ..Default::default() }).await.unwrap();
        assert_eq!(stage.status(run).await, RunStatus::Completed);
        let keys = stage.service.requests();
        assert_eq!(keys.first() != keys.last(), is_new, "{keys:?}");
    }
}

/// A line of nodes. Each is a name, and then its fields if it is not one of the usual three.
fn line(nodes: &[&str]) -> String {
    let name = |node: &str| node.split(',').next().unwrap().to_owned();
    let written = nodes.iter().enumerate().map(|(at, node)| {
        let fields = match *node {
            "review" => ", type: hitl, assignee: managers, quorum: 2, form: [amount]",
            "pay" | "send" => ", type: http, http: { method: POST, url: 'http://shop.test', json: amount }",
            "kid" => ", type: subprocess, subprocess: { name: child }",
            _ => "",
        };
        let next = nodes.get(at + 1).map_or("END".into(), |next| name(next));
        let exit = if node.contains("transition") { String::new() } else { format!(", transition: {next}") };
        format!("- {{ name: {node}{fields}{exit} }}\n")
    });
    let inputs = "inputs: { amount: { type: number, default: 40 } }";
    format!("{inputs}\nentry_point: {}\nnodes:\n{}", name(nodes[0]), String::from_iter(written))
}

#[tokio::test]
async fn an_edit_that_could_pay_twice_or_pay_another_amount_is_refused() {
    let each = |first, second| {
        let start = format!("each, type: loop, for_each: '[1, 2]', as: item, body: {first}, transition: END");
        line(&[&start, first, second]).rsplit_once("END").map(|(head, tail)| format!("{head}each{tail}")).unwrap()
    };
    let (plain, waits) = (line(&["review", "pay"]), line(&["review"]));
    let choice =
        "big, type: script, script: { trigger: \"amount > 1 ? 'a' : 'b'\" }, transitions: { a: lead, b: review }";
    let given = "kid, type: subprocess, subprocess: { name: child, inputs: { amount: '1' } }";
    for (old, new, reason) in [
        ([each("pay", "review"), waits.clone()], [each("review", "pay"), waits.clone()], "would be done again"),
        ([line(&["pay", "kid"]), waits.clone()], [line(&["kid"]), plain.clone()], "could do that again"),
        ([line(&["kid"]), line(&["pay", "review"])], [line(&["kid", "send"]), waits.clone()], "could do that again"),
        ([line(&["kid"]), waits.clone()], [line(&[given]), waits.clone()], "other inputs"),
        ([plain.clone(), waits.clone()], [plain.replace(", form: [amount]", ""), waits.clone()], "Staff have edited"),
        (
            [plain.clone(), waits.clone()],
            [plain.replace(", form: [amount]", "").replace("amount", "total"), waits.clone()],
            "lacks `total`",
        ),
        (
            [plain.clone(), waits.clone()],
            [line(&[choice, "lead, type: hitl, assignee: leads", "review", "pay"]), waits.clone()],
            "would skip `lead`",
        ),
    ] {
        let mut stage = Stage::new(&[("main", &old[0]), ("child", &old[1])]).await;
        let run = stage.start("main", json!({})).await.id;
        let edit = Ballot { fields: entries(json!({"amount": 20})), ..Ballot::of("approve") };
        stage.engine.client(staff(1)).act(stage.open_task().await.id, TaskAction::Decide(edit)).await.unwrap();
        let refused = refusal(upgrade(&mut stage, run, &[("main", &new[0]), ("child", &new[1])]).await).to_string();
        assert!(refused.contains(reason), "{reason}: {refused}");
    }
}
