//! An operator finds a bug after the approval while thirty customers wait.

use baton_testkit::{
    baton::until,
    browser::Session,
    chat::Platform,
    stripe::{self, FakeStripe},
};
use serde_json::json;

use super::scene::{Scene, has};

const REFUND: &str = r#"
triggers: [{ type: message }]
inputs: { amount: { type: number, label: Amount } }
entry_point: how_much
nodes:
  - { name: how_much, type: ask, text: How much?, output: amount, transition: review }
  - { name: review, type: hitl, assignee: billing-managers, title: "Refund {{ amount }}", notice: false, transition: pay }
  - name: pay
    type: http
    http:
      url: "{{ secrets.STRIPE_URL }}/v1/refunds"
      headers: { Authorization: "Bearer {{ secrets.STRIPE_KEY }}" }
      urlencoded: { payment_intent: "'pi_1'", amount: int(amount * 1000) }
    transition: tell
  - { name: tell, type: terminal, text: "Refunded {{ amount }}." }
"#;

#[tokio::test]
async fn thirty_waiting_runs_pay_the_right_amount_and_nobody_is_asked_twice() {
    let (scene, stripe) = (Scene::new(Platform::Telegram, REFUND).await, FakeStripe::with_payment("pi_1", 1_000_000));
    scene.set_managers(&[], &[]);
    scene.project.configure(json!({"secrets": {"STRIPE_URL": stripe.url, "STRIPE_KEY": stripe::KEY}}));
    let token = scene.project.user_token("Dee", &["--admin", "--role", "billing-managers"]).await;
    let server = scene.serve().await;
    let dee = server.api(&token);
    let customers = Vec::from_iter((0..30).map(|at| scene.chat.user(&format!("Customer {at}"))));
    customers.iter().for_each(|customer| _ = customer.say("A refund, please"));
    // The last five have yet to answer.
    for (at, customer) in customers.iter().enumerate() {
        customer.dm().shows("How much?").await;
        (at < 25).then(|| customer.say("5"));
    }
    let tasks = dee.open_tasks(25).await;
    let (task, run) = (tasks[0]["id"].as_str().unwrap(), tasks[0]["run_id"].as_str().unwrap());

    scene.project.pipeline("main", &REFUND.replace("* 1000", "* 100").replace("review", "approval"));
    server.logged("`main` has 30 runs waiting on an older definition").await;
    assert_eq!(dee.get(&format!("/api/v1/runs/{run}")).await.expect(200)["outdated"], true);
    let browser = Session::of(server.url(), &dee, "Dee").await;
    has(&browser.page(&format!("/tasks/{task}")).await, "/upgrade?run=");
    has(&browser.page(&format!("/runs/{run}")).await, "amount * 100");
    has(&browser.page("/upgrade?pipeline=main").await, "30 of 30 runs can be upgraded");

    let refused = dee.post(&format!("/api/v1/runs/{run}/upgrade"), json!({})).await.expect(409);
    has(&refused.to_string(), "map review=approval");
    let preview = scene.project.run(&["upgrade", "main"]).await;
    has(&preview.stdout, "5 of 30 outdated runs can be upgraded");
    assert_eq!(browser.post("/upgrade", &[("run", run), ("rename.review", "approval")]).await.status, 303);
    let rest = scene.project.run(&["upgrade", "main", "--rename", "review=approval", "--yes"]).await.success();
    has(&rest, "29 of 29 outdated runs upgraded");

    customers[25..].iter().for_each(|customer| _ = customer.say("5"));
    for task in dee.open_tasks(30).await {
        dee.decide(&task["id"], "approve").await.expect(200);
    }
    for customer in &customers {
        customer.dm().shows("Refunded 5.").await;
        assert_eq!(customer.dm().sent().iter().filter(|it| it.text.contains("How much?")).count(), 1);
    }
    until("thirty payments", async || stripe.refunds().len() == 30).await;
    assert!(stripe.refunds().iter().all(|refund| refund["amount"] == 500), "{:?}", stripe.refunds());
    assert_eq!((scene.count("tasks").await, scene.count("activity where action = 'run_upgraded'").await), (30, 30));
}
