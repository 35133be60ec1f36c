//! The `http` node.

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use baton_testkit::model::{API_KEY, Reply, serve};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::office::{Office, assert_failed};

const KEY: &str = "pk_live_8f3a1c";
const DROP: u16 = 0;

/// Answers with these statuses in turn, and with all that it was sent.
struct Shop {
    statuses: Arc<Mutex<VecDeque<u16>>>,
    idempotency_keys: Arc<Mutex<Vec<String>>>,
    _server: AbortOnDropHandle<()>,
}

async fn open(fields: &str) -> (Office, Shop) {
    let (statuses, keys) = (Arc::<Mutex<VecDeque<u16>>>::default(), Arc::<Mutex<Vec<String>>>::default());
    let (script, seen) = (statuses.clone(), keys.clone());
    let (origin, server) = serve(Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
        seen.lock().push(headers["idempotency-key"].to_str().unwrap().into());
        let echo = json!({ "uri": uri.to_string(), "key": headers["x-key"].to_str().unwrap(), "body": body });
        match script.lock().pop_front().unwrap() {
            DROP => Body::from_stream(futures::stream::iter([Ok("{"), Err("dropped")])).into_response(),
            status => (StatusCode::from_u16(status).unwrap(), echo.to_string()).into_response(),
        }
    }));
    let pipeline = format!(
        "
entry_point: pay
nodes:
  - name: pay
    type: http
    http:
      url: '{{{{ secrets.SHOP }}}}/refunds/{{{{ input }}}}?key={{{{ secrets.KEY }}}}'
      headers: {{ X-Key: '{{{{ secrets.KEY }}}}' }}
      json: {{ order: {{ id: input, amount: 7 / 2 }} }}
    output: receipt
    retry: {{ attempts: 3, backoff: 10ms }}
    transition: explain
    {fields}
  - {{ name: explain, type: prompt, input: [receipt], transition: END }}
"
    );
    let office = Office::with(&[("main", &pipeline)], json!({ "secrets": { "SHOP": origin, "KEY": KEY } })).await;
    office.model.always(|request| Reply::text(request.last_user_text()));
    (office, Shop { statuses, idempotency_keys: keys, _server: server })
}

#[tokio::test]
async fn no_secret_is_kept_or_passed_on_however_the_request_ends() {
    let (office, shop) = open("").await;
    shop.statuses.lock().extend([200, 403, DROP]);
    let receipt = json!({ "uri": "/refunds/A%201?key=[secret]", "key": "[secret]", "body": r#"{"order":{"id":"A 1","amount":3.5}}"# });
    assert_eq!(office.hears("A 1").await["state"]["receipt"], receipt);
    assert_failed(&office.hears("A 2").await, "127.0.0.1 answered 403");
    assert_eq!(office.hears("A 3").await["status"], "waiting");

    let kept = office.everything_kept().await;
    assert!(kept.contains("[secret]") && kept.contains("POST SHOP/refunds/A%203"));
    assert!(!kept.contains(KEY) && !kept.contains(API_KEY));
}

#[tokio::test]
async fn a_request_that_may_have_changed_something_is_repeated_only_on_an_admins_word() {
    let (office, shop) = open("").await;
    shop.statuses.lock().extend([500, 429, DROP, 200]);
    assert_failed(&office.hears("A").await, "answered 500");
    let run = office.hears("B").await;
    assert_eq!(shop.idempotency_keys.lock().len(), 3);
    office.admin.decide(&run["task_id"], "retry").await.expect(200);
    office.admin.run_when(&run, "completed").await;

    let keys = shop.idempotency_keys.lock();
    assert!(keys[0] != keys[1] && keys[1] == keys[2] && keys[2] == keys[3], "{keys:?}");
}

#[tokio::test]
async fn an_idempotent_request_is_repeated_by_itself() {
    let (office, shop) = open("idempotent: true").await;
    shop.statuses.lock().extend([500, DROP, 200]);
    assert_eq!(office.hears("A").await["status"], "completed");
    assert!(shop.statuses.lock().is_empty());
}

#[tokio::test]
async fn a_users_text_stays_text_in_a_body_of_any_type() {
    let (shop, _server) = serve(Router::new().fallback(async |body: String| format!("got {body}")));
    let send = |name, media_type, body, next| {
        format!(
            "\n- {{ name: {name}, type: http, output: {name}, transition: {next},
                    http: {{ url: '{shop}', headers: {{ Content-Type: '{media_type}' }}, body: '{body}' }} }}"
        )
    };
    let nodes = [
        send("a", "application/json; charset=utf-8", r#"["{{ input }}", {{ "x" | tojson }}, {{ [1] }}]"#, "b"),
        send("b", "application/soap+xml", r#"<a>{{ input }}{{ "<b/>" | safe }}</a>"#, "c"),
        send("c", "application/x-www-form-urlencoded", "a={{ input }}", "d"),
        send("d", "text/plain", "{{ input }}", "END"),
    ];
    let office = Office::open(&format!("entry_point: a\nnodes:{}", nodes.concat())).await;
    let state = office.hears("\"<&").await["state"].take();
    let sent = [r#"["\"<&", "x", [1]]"#, "<a>&quot;&lt;&amp;<b/></a>", "a=%22%3C%26", "\"<&"];
    assert_eq!(["a", "b", "c", "d"].map(|key| state[key].clone()), sent.map(|body| json!(format!("got {body}"))));
}
