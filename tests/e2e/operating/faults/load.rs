//! What customers and staff do meanwhile. Like real clients, they try again when they get no answer.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_testkit::baton::Reply;
use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::rig::Rig;

/// Each beat brings one order and two messages, and every third a ticket.
const BEAT: Duration = Duration::from_millis(330);
const PATIENCE: Duration = Duration::from_secs(3);
/// Every fourth task is left this long to the buttons in chat, whose presses can be lost.
const LEFT_TO_CHAT: Duration = Duration::from_secs(6);

/// The rest must be found still waiting.
pub fn is_paid(order: i64) -> bool {
    order % 20 != 0
}

/// Until `calm`, and then until every request has been confirmed.
pub async fn customers(rig: &Arc<Rig>, mut random: StdRng, calm: &CancellationToken) {
    let mut orders = JoinSet::new();
    for order in (1..).take_while(|_| !calm.is_cancelled()) {
        // Some payments come before the run waits for them, and some after.
        orders.spawn(place_order(rig.clone(), order, Duration::from_millis(random.random_range(0..4_000))));
        if order % 3 == 0 {
            orders.spawn(super::tickets::open_ticket(rig.clone(), order as usize % 2));
        }
        rig.customers.choose_multiple(&mut random, 2).for_each(|customer| customer.speak());
        sleep(BEAT).await;
    }
    tokio::time::timeout(super::SETTLING, orders.join_all()).await.expect("every request is confirmed in the end");
}

pub async fn place_order(rig: Arc<Rig>, order: i64, pays_after: Duration) {
    let run =
        retry_during_outage(&rig, "/api/v1/runs", order, json!({"pipeline": "order", "state": {"order": order}})).await;
    rig.confirmed.lock().orders.insert(order, run["id"].as_str().unwrap().to_owned());
    if is_paid(order) {
        sleep(pays_after).await;
        retry_during_outage(&rig, "/api/v1/events", order, json!({"name": "paid", "payload": {"order": order}})).await;
    }
}

async fn retry_during_outage(rig: &Rig, path: &str, key: i64, body: Value) -> Value {
    loop {
        let request = rig.any_api(&rig.admin_token).request(Method::POST, path).header("Idempotency-Key", key);
        match Reply::try_to(request.json(&body).timeout(PATIENCE)).await {
            Ok(reply) if reply.status < 300 => return reply.body,
            Ok(reply) => assert!(reply.status >= 500, "{path} was refused: {reply:?}"),
            Err(_) => {}
        }
        sleep(Duration::from_millis(200)).await;
    }
}

/// Decides every task, with two managers racing to opposite outcomes, until it is dropped.
pub fn staff(rig: &Arc<Rig>) -> AbortOnDropHandle<()> {
    let rig = rig.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        let (mut next_try, mut deciding) = (HashMap::new(), JoinSet::new());
        loop {
            sleep(Duration::from_millis(500)).await;
            while deciding.try_join_next().is_some() {}
            let request = rig.any_api(&rig.admin_token).request(Method::GET, "/api/v1/tasks?status=open&limit=200");
            let Ok(page) = Reply::try_to(request.timeout(PATIENCE / 3)).await else { continue };
            for task in page.body["items"].as_array().into_iter().flatten() {
                let (id, title) = (task["id"].as_str().unwrap().to_owned(), task["title"].as_str().unwrap());
                let order = title.strip_prefix("Order ").map(|order| order.parse::<i64>().unwrap());
                let wait = if order.is_some_and(|order| order % 4 == 0) { LEFT_TO_CHAT } else { Duration::ZERO };
                let due = next_try.entry(id.clone()).or_insert_with(|| Instant::now() + wait);
                if Instant::now() < *due {
                    deciding.spawn(press_buttons(rig.clone(), title.to_owned()));
                    continue;
                }
                *due = Instant::now() + PATIENCE;
                let votes = match order {
                    None => vec![(&rig.admin_token, "carry_on")],
                    Some(order) if order % 3 == 0 => {
                        vec![(&rig.manager_tokens[0], "approve"), (&rig.manager_tokens[1], "reject")]
                    }
                    Some(_) => vec![(&rig.manager_tokens[0], "approve"), (&rig.manager_tokens[1], "approve")],
                };
                for (token, outcome) in votes {
                    deciding.spawn(decide(rig.clone(), token.clone(), id.clone(), outcome));
                }
            }
        }
    }))
}

async fn decide(rig: Arc<Rig>, token: String, task: String, outcome: &'static str) {
    let request = rig.any_api(&token).request(Method::POST, &format!("/api/v1/tasks/{task}/decision"));
    if Reply::try_to(request.json(&json!({"outcome": outcome})).timeout(PATIENCE))
        .await
        .is_ok_and(|it| it.status == 200)
    {
        rig.confirmed.lock().decisions.entry(task).or_default().push(outcome.to_owned());
    }
}

async fn press_buttons(rig: Arc<Rig>, title: String) {
    for venue in &rig.platforms {
        let cards = venue.staff_room.sent();
        if let Some(card) =
            cards.iter().rev().find(|card| super::checker::is_card_of(card, &title) && !card.labels().is_empty())
        {
            venue.manager.press(card, "Approve");
        }
    }
}
