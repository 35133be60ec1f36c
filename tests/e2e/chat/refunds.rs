//! The refunds example: a quorum by role, a form for one outcome, and Stripe's formats.

use axum::{Json, Router, routing::get};
use baton_testkit::{
    baton::Api,
    chat::Platform,
    model::serve,
    stripe::{self, FakeStripe},
};
use serde_json::json;

use super::scene::{Scene, has};

const EXAMPLE: &str = include_str!("../../../examples/refunds/pipelines/refund.yaml");

#[tokio::test]
async fn a_refund_is_approved_by_both_roles_paid_once_and_confirmed_by_stripe() {
    let (scene, stripe) = (Scene::new(Platform::Discord, EXAMPLE).await, FakeStripe::with_payment("pi_1", 90_000));
    let orders = get(async || Json(json!([{"refundable": 519.99, "payment_intent": "pi_1"}])));
    let (shop, _shop) = serve(Router::new().route("/customers/{id}/orders", orders));
    let billing = json!({"members": [scene.bo.account(), scene.cy.account()], "channels": [scene.staff.address()]});
    scene.project.configure(json!({
        "roles": {"billing": billing, "finance": {}},
        "secrets": {
            "SHOP_URL": shop, "SHOP_KEY": "shop-key",
            "STRIPE_URL": stripe.url, "STRIPE_KEY": stripe::KEY, "STRIPE_WEBHOOK_SECRET": stripe::WEBHOOK_SECRET,
        },
    }));
    let token = scene.project.user_token("Fay", &["--role", "finance"]).await;
    let server = scene.serve().await;
    let (fay, dm) = (server.api(&token), scene.ana.dm());
    let order = |number: &str| [("order_id", json!(number)), ("reason", json!("It leaks"))];
    scene.ana.command(&dm, "refund", &order("1182")).await;
    let card = scene.staff.next().await;
    for manager in [&scene.bo, &scene.cy] {
        manager.press(&card, "Approve").modal().await.submit(&[]).answer().await;
    }
    has(&scene.staff.edited(&card, |card| card.text.contains("Cy")).await.text, "finance 0 of 1");
    assert_eq!(stripe.refunds().len(), 0);

    stripe.lose_next_answer();
    fay.decide(&fay.open_tasks(1).await[0]["id"], "approve").await.expect(200);
    dm.shows("Your refund of 519.99 is on its way").await;
    let [refund] = &stripe.refunds()[..] else { panic!("{:?}", stripe.refunds()) };
    assert_eq!((&refund["amount"], &refund["metadata"]), (&json!(51_999), &json!({"order_id": "1182"})));
    for status in ["pending", "succeeded"] {
        assert_eq!(stripe.update(&Api::new(server.url(), ""), "/hooks/stripe", refund.clone(), status).await, 202);
    }
    dm.shows("We have refunded 519.99").await;
    // Three voted, where two with both roles would have done.
    scene.project.run(&["test", "--from", scene.runs().await[0]["id"].as_str().unwrap()]).await.success();

    scene.ana.command(&dm, "refund", &order("1183")).await;
    let card = scene.staff.shows("order 1183").await;
    fay.decide(&fay.open_tasks(1).await[0]["id"], "reject").await.expect(422);
    let form = scene.bo.press(&card, "Reject").modal().await;
    assert_eq!(form.fields(), [("What the customer is told", "")]);
    form.submit(&[("What the customer is told", "It was dropped.")]);
    dm.shows("we can't refund order 1183: It was dropped.").await;
}
