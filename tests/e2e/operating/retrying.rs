//! A retry goes on from the node that failed, however deep it is, and repeats nothing that was done.

use std::{collections::HashSet, sync::Arc};

use axum::{Json, Router, extract::Path, http::StatusCode, routing::post};
use baton_testkit::baton::{Api, Project, Server, until};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{count, project, set_read_only};

const ORDER: &str = "
state: { order: string, address: { type: string, default: home } }
entry_point: charge
nodes:
  - { name: charge, type: http, http: { method: POST, url: 'SHOP/charge-{{ order }}' }, transition: ship }
  - { name: ship, type: http, http: { method: POST, url: 'SHOP/ship-{{ order }}-{{ address }}' }, transition: done }
  - { name: done, type: terminal, output: order }
";

#[derive(Default)]
struct Counter {
    requests: Vec<String>,
    refused: HashSet<String>,
    hanging: HashSet<String>,
}

struct Shop {
    counter: Arc<Mutex<Counter>>,
    api: Api,
    project: Project,
    _parts: (Server, AbortOnDropHandle<()>),
}

impl Shop {
    async fn open(pipelines: &[(&str, &str)]) -> Self {
        let counter = Arc::<Mutex<Counter>>::default();
        let shared = counter.clone();
        let answer = move |Path(what): Path<String>| async move {
            shared.lock().requests.push(what.clone());
            while shared.lock().hanging.contains(&what) {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
            let status = if shared.lock().refused.contains(&what) { StatusCode::CONFLICT } else { StatusCode::OK };
            (status, Json(json!({"done": what})))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().route("/{what}", post(answer));
        let serving = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });

        let project = project().with_database().await;
        for (name, text) in pipelines.iter().chain(&[("order", ORDER)]) {
            project.pipeline(name, &text.replace("SHOP", &url));
        }
        let token = project.admin_token().await;
        let server = project.serve().await;
        Self { counter, api: server.api(&token), project, _parts: (server, AbortOnDropHandle::new(serving)) }
    }

    fn refuse(&self, requests: &[&str]) {
        self.counter.lock().refused = requests.iter().map(ToString::to_string).collect();
    }

    fn hang(&self, requests: &[&str]) {
        self.counter.lock().hanging = requests.iter().map(ToString::to_string).collect();
    }

    fn times(&self, request: &str) -> usize {
        self.counter.lock().requests.iter().filter(|it| *it == request).count()
    }

    async fn has_had(&self, request: &str) {
        until(request, async || self.times(request) > 0).await;
    }

    async fn retry(&self, run: &Value) -> Value {
        self.api.post(&format!("{}/retry?wait=true", path(run)), json!({})).await.expect(200)
    }

    async fn patch(&self, run: &Value, state: Value) {
        self.api.patch(&format!("{}/state", path(run)), state).await.expect(200);
    }
}

fn path(run: &Value) -> String {
    format!("/api/v1/runs/{}", run["id"].as_str().unwrap())
}

fn parent_of(child: &str) -> String {
    format!(
        "
state: {{ order: string, address: {{ type: string, default: home }} }}
entry_point: child
finally: tidy
nodes:
  - name: child
    type: subprocess
    subprocess: {{ name: {child}, inputs: {{ order: order, address: address }} }}
    transition: END
  - {{ name: tidy, type: script, script: {{}}, transition: END }}
"
    )
}

fn each_order(fields: &str) -> String {
    format!(
        "
state: {{ orders: list }}
entry_point: each
nodes:
  - name: each
    type: parallel
    for_each: orders
    as: item
    subprocess: {{ name: order, inputs: {{ order: item.id, address: item.to }} }}
    transition: END
    {fields}
"
    )
}

fn orders(addresses: &[&str]) -> Value {
    json!({"orders": ('a'..).zip(addresses).map(|(id, to)| json!({"id": id, "to": to})).collect::<Value>()})
}

#[tokio::test]
async fn a_grandchild_goes_on_where_it_failed_with_what_was_patched() {
    let shop = Shop::open(&[("parent", &parent_of("order")), ("grandparent", &parent_of("parent"))]).await;
    shop.refuse(&["ship-a-home"]);
    let run = shop.api.start("grandparent", json!({"order": "a"})).await;
    assert_eq!(shop.retry(&run).await["status"], "failed");
    shop.patch(&run, json!({"address": "work"})).await;
    let run = shop.retry(&run).await;
    assert_eq!((&run["status"], &run["output"]), (&json!("completed"), &json!("a")));
    assert_eq!(shop.counter.lock().requests, ["charge-a", "ship-a-home", "ship-a-home", "ship-a-work"]);
}

#[tokio::test]
async fn finished_branches_are_kept_and_each_item_stays_in_its_place() {
    let shop = Shop::open(&[("each", &each_order("max_concurrency: 1"))]).await;
    shop.refuse(&["ship-b-mars"]);
    let run = shop.api.start("each", orders(&["home", "mars", "home"])).await;
    shop.patch(&run, orders(&["home", "home"])).await;
    assert!(shop.retry(&run).await["error"].as_str().unwrap().contains("the list had 3 items and now has 2"));
    let item = |id: &str, to: &str| json!({"id": id, "to": to});
    for (items, refusal) in [
        ([item("b", "work"), item("a", "home"), item("c", "home")], "item 1 is done already"),
        ([item("a", "home"), item("c", "home"), item("b", "work")], "item 2 has come from another place"),
    ] {
        shop.patch(&run, json!({"orders": items})).await;
        assert!(shop.retry(&run).await["error"].as_str().unwrap().contains(refusal));
    }
    shop.patch(&run, orders(&["home", "work", "home"])).await;
    assert_eq!(shop.retry(&run).await["output"], json!(["a", "b", "c"]));
    assert_eq!(
        shop.counter.lock().requests,
        ["charge-a", "ship-a-home", "charge-b", "ship-b-mars", "ship-b-work", "charge-c", "ship-c-home"]
    );
}

#[tokio::test]
async fn a_branch_that_was_cancelled_during_a_call_asks_an_admin() {
    let shop = Shop::open(&[("each", &each_order(""))]).await;
    shop.hang(&["ship-a-home", "ship-b-home"]);
    shop.refuse(&["ship-b-home"]);
    let (run, ()) = tokio::join!(shop.api.start("each", orders(&["home", "home"])), async {
        shop.has_had("ship-a-home").await;
        shop.hang(&["ship-a-home"]);
    });
    assert_eq!(run["status"], "failed");
    shop.refuse(&[]);

    let waiting = shop.retry(&run).await;
    assert_eq!(shop.api.open_tasks(1).await[0]["kind"], "unknown_outcome");
    shop.api.decide(&waiting["task_id"], "carry_on").await.expect(200);
    assert_eq!(shop.api.run_when(&run, "completed").await["output"], json!(["a", "b"]));
    assert_eq!(["charge-a", "ship-a-home", "charge-b", "ship-b-home"].map(|it| shop.times(it)), [1, 1, 1, 2]);
}

#[tokio::test]
async fn a_call_that_worked_is_not_made_again_when_its_node_failed_over_the_answer() {
    let mistyped = "
state: { receipt: number }
entry_point: charge
nodes: [{ name: charge, type: http, http: { method: POST, url: SHOP/charge }, output: receipt, transition: END }]
";
    let unread = parent_of("order").replace("address: address }", "address: address }, outputs: { order: 'len(1)' }");
    let shop = Shop::open(&[("mistyped", mistyped), ("unread", &unread)]).await;
    for (pipeline, state) in [("mistyped", json!({})), ("unread", json!({"order": "a"}))] {
        let run = shop.api.start(pipeline, state).await;
        for _ in 0..2 {
            assert_eq!(shop.retry(&run).await["error"], run["error"]);
        }
    }
    assert_eq!(shop.counter.lock().requests, ["charge", "charge-a", "ship-a-home"]);
}

#[tokio::test]
async fn a_loop_that_ran_out_of_rounds_goes_on_with_the_items_that_are_left() {
    let rounds = r#"
entry_point: each
nodes:
  - { name: each, type: loop, for_each: "['a', 'b', 'c', 'd']", as: order, body: charge, max_iterations: 2, transition: END }
  - { name: charge, type: http, http: { method: POST, url: 'SHOP/charge-{{ order }}' }, transition: each }
"#;
    let shop = Shop::open(&[("rounds", rounds)]).await;
    let run = shop.api.start("rounds", json!({})).await;
    assert_eq!(run["status"], "failed");
    assert_eq!(shop.retry(&run).await["status"], "completed");
    assert_eq!(shop.counter.lock().requests, ["charge-a", "charge-b", "charge-c", "charge-d"]);
}

#[tokio::test]
async fn a_calls_answer_counts_after_the_database_was_read_only_for_longer_than_its_lease() {
    let shop = Shop::open(&[]).await;
    let mut session = shop.project.database().connect().await;
    shop.hang(&["charge-a"]);
    let run = shop.api.post("/api/v1/runs", json!({"pipeline": "order", "state": {"order": "a"}})).await.expect(201);
    shop.has_had("charge-a").await;
    set_read_only(&mut session, true).await;
    until("the lease to lapse", async || count(&shop.project, "calls where leased_until < now()").await == 1).await;
    shop.hang(&[]);
    set_read_only(&mut session, false).await;
    shop.api.run_when(&run, "completed").await;
    assert_eq!(shop.counter.lock().requests, ["charge-a", "ship-a-home"]);
}
