//! What is kept of people and of finished work, and what must still be true of it.

use baton_core::{
    RunStatus,
    chat::{Platform, Received, UserMessage},
    field::Entry,
    task::{Ballot, TaskAction},
};
use baton_engine::{
    auth::{NewPerson, SignIn},
    runs::StartRun,
    tasks::TaskQuery,
};
use baton_testkit::baton::Project;
use serde_json::json;

use super::{act, admin, customer, open, run_of, say, serve, words};

const REFUND: &str = r#"
triggers: [{ type: message }]
state: { visits: { type: integer, default: 0, keep: true } }
inputs: { amount: { type: number, default: 300 } }
entry_point: count
nodes:
  - { name: count, type: script, script: { updates: { visits: visits + 1 } }, transition: review }
  - { name: review, type: hitl, assignee: admins, title: "Refund {{ amount }}", form: [amount], transition: tell }
  - { name: tell, type: terminal, text: "Refunded {{ amount }} on visit {{ visits }}" }
"#;
const DIVIDE: &str = "
state: { by: { type: integer, default: 0 }, token: string }
entry_point: divide
nodes: [{ name: divide, type: terminal, output: 6 / by }]
";
const PASSWORD: &str = "correct horse";
const REQUEST: &str = "Возврат, пожалуйста 🙏";
const RECEIPT: &[u8] = b"\x89PNG\0\xff";

fn divide_once() -> StartRun {
    StartRun { pipeline: "divide".into(), idempotency_key: Some("once".into()), ..StartRun::default() }
}

pub async fn store(project: &Project) {
    let engine = open(project).await;
    serve(&engine, [("refund", REFUND.into()), ("divide", DIVIDE.into())]).await;
    let (name, accounts, password) = ("Bo".into(), vec!["telegram:1".into()], Some(PASSWORD.into()));
    let bo = NewPerson { name, roles: vec!["billing".into()], admin: true, accounts, password };
    let bo = engine.operator().add_person(bo).await.unwrap();

    // The token is random, so the failed run carries it to the check.
    let token = engine.operator().create_token(bo, "script").await.unwrap();
    let state = [("token".to_owned(), Entry::Text(token))].into_iter().collect();
    assert_eq!(
        engine.operator().start_run(StartRun { state, ..divide_once() }).await.unwrap().run.status,
        RunStatus::Failed
    );

    let ana = customer(200);
    let receipt = engine.keep_attachment(&(&ana).into(), "1", "receipt.png", "image/png", RECEIPT).await.unwrap();
    say(&engine, ana, UserMessage { attachments: vec![receipt], ..words(REQUEST) }).await;
    let run = run_of(project, "refund").await;
    act(&engine, run, 1, TaskAction::Comment("The kettle leaks".into())).await;
    let fields = [("amount".to_owned(), Entry::Value(json!(250)))].into_iter().collect();
    act(&engine, run, 1, TaskAction::Decide(Ballot { fields, ..Ballot::of("approve") })).await;
    engine.stop().await;
}

pub async fn check(project: &Project) {
    let engine = open(project).await;
    let signed_in = engine.authenticator().sign_in("bo", PASSWORD.into(), [127, 0, 0, 1].into()).await.unwrap();
    assert!(matches!(signed_in, SignIn::Accepted(_)));
    let bo = engine.client(admin(1));
    let known = bo.principal().await;
    assert!(known.who.name == "Bo" && known.admin && known.roles.contains("billing"), "{known:?}");

    let search = TaskQuery { q: Some("kettle".into()), ..TaskQuery::default() };
    let task = bo.tasks(&search).await.unwrap().items.remove(0).task;
    assert_eq!((&*task.title, &*task.decision().unwrap().by.name), ("Refund 250", "Bo"));
    let by_message = TaskQuery { q: Some("ПОЖАЛУИСТА".into()), ..TaskQuery::default() };
    assert!(bo.tasks(&by_message).await.unwrap().items.iter().any(|found| found.task.id == task.id));
    let timeline = bo.timeline(&bo.task(task.id).await.unwrap(), None).await.unwrap();
    let (first, last) = (&timeline.messages[0], timeline.messages.last().unwrap());
    assert_eq!((&*first.text, &*last.text), (REQUEST, "Refunded 250 on visit 1"));
    assert_eq!(bo.attachment(task.id, first.seq, first.attachments[0].id).await.unwrap().1, RECEIPT);
    assert_eq!(timeline.activity.iter().map(|entry| &*entry.action).collect::<Vec<_>>(), ["commented", "decided"]);
    assert_eq!(timeline.activity[1].detail["edits"], json!({"amount": {"from": 300, "to": 250}}));
    assert_eq!(engine.operator().steps(task.run_id).await.unwrap()[1].step.changes["amount"], 250);

    let telegram = engine.platform_client(Platform::Telegram);
    assert!(telegram.lease().claim().await.unwrap());
    let unsent = telegram.next_for(&["telegram:200".into(), "@telegram:1".into()]).await.unwrap();
    assert!(unsent.iter().any(|it| it.content.is_some()) && unsent.iter().any(|it| it.task.is_some()), "{unsent:?}");

    serve(&engine, [("refund", REFUND.into()), ("divide", DIVIDE.into())]).await;
    assert_eq!(say(&engine, customer(200), words(REQUEST)).await, Received::Repeated);
    let again = StartRun { pipeline: "refund".into(), speaker: Some(customer(200)), ..StartRun::default() };
    let again = engine.operator().start_run(again).await.unwrap().run;
    assert_eq!(again.state["visits"], 2);
    engine.operator().cancel_run(again.id).await.unwrap();

    let failed = engine.operator().start_run(divide_once()).await.unwrap().run;
    assert!(engine.authenticator().token(failed.state["token"].as_str().unwrap()).await.unwrap().is_some());
    engine.operator().patch_run(failed.id, json!({"by": 2}).as_object().unwrap().clone()).await.unwrap();
    assert_eq!(engine.operator().retry_run(failed.id, None).await.unwrap().run.output, 3);
    engine.stop().await;
}
