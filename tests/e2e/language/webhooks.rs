//! Webhooks as their senders sign and write them, and strangers who never finish a request.

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_testkit::baton::{Api, DEADLINE, Project, Reply, Server, eventually};
use chrono::Utc;
use futures::{StreamExt, stream::FuturesUnordered};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::project;

const PIPELINE: &str = "
triggers: [{ type: webhook, name: paid, secret: HOOK }]
inputs: { note: any, amount: number, urgent: boolean, tags: list, count: integer }
nodes: [{ name: start, type: initial, transition: END }]";

/// `KEY`, as Standard Webhooks writes a secret.
const SECRET: &str = "whsec_dGhlIHNpZ25pbmcga2V5";
const KEY: &str = "the signing key";
const FORM: &str = "application/x-www-form-urlencoded";

struct Receiver {
    admin: Api,
    server: Server,
    _project: Project,
}

impl Receiver {
    async fn start(secret: &str) -> Self {
        let project = project().with_database().await;
        project.write(".env", format!("BATON_TEST_HOOK={secret}\n"));
        project.pipeline("paid", PIPELINE).configure(json!({ "secrets": { "HOOK": "${BATON_TEST_HOOK}" } }));
        let (token, server) = (project.admin_token().await, project.serve().await);
        Self { admin: server.api(&token), server, _project: project }
    }

    async fn post(&self, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let request = self.server.api("").request(Method::POST, "/hooks/paid").body(body.to_vec());
        Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
    }

    async fn post_as_github(&self, secret: &str, kind: &str, body: &[u8]) -> Reply {
        let signature = format!("sha256={}", hex::encode(digest(secret, body)));
        self.post(&[("X-Hub-Signature-256", &signature), ("Content-Type", kind)], body).await
    }

    async fn has_runs_for(&self, mut expected: Vec<Value>) {
        let notes = eventually("the runs", async || {
            let runs = self.admin.get("/api/v1/runs").await.expect(200)["items"].as_array().cloned()?;
            (runs.len() >= expected.len()).then(|| runs.iter().map(|run| run["state"]["note"].clone()).collect())
        });
        let mut notes: Vec<_> = notes.await;
        [&mut notes, &mut expected].into_iter().for_each(|list| list.sort_by_key(Value::to_string));
        assert_eq!(notes, expected);
    }

    /// Announces `length` bytes and sends `sent`. Awaiting the result gives the answer's first line.
    async fn stall(
        &self,
        path: &str,
        header: &str,
        length: usize,
        sent: usize,
    ) -> impl Future<Output = String> + use<> {
        let mut stream = TcpStream::connect(self.server.url().trim_start_matches("http://")).await.unwrap();
        let head = format!("POST {path} HTTP/1.1\r\nContent-Type: {FORM}\r\nContent-Length: {length}\r\n{header}\r\n");
        stream.write_all((head + "a".repeat(sent).as_str()).as_bytes()).await.unwrap();
        async move {
            let (mut stream, mut line) = (BufReader::new(stream), String::new());
            timeout(DEADLINE, stream.read_line(&mut line)).await.expect("an answer").unwrap();
            line
        }
    }
}

fn digest(key: &str, message: impl AsRef<[u8]>) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(message).finalize().into_bytes().to_vec()
}

#[tokio::test]
async fn stripe_signs_its_time_and_repeats_the_events_id() {
    let receiver = Receiver::start(SECRET).await;
    let body = r#"{"id": "evt_1", "note": "paid"}"#;
    let deliver = async |secret: &str, version: &str, age: i64| {
        let time = Utc::now().timestamp() - age;
        let [old, new] = ["whsec_old", secret].map(|key| hex::encode(digest(key, format!("{time}.{body}"))));
        let signature = format!("t={time},v1={old},{version}={new}");
        receiver.post(&[("Stripe-Signature", &signature), ("X-Delivery-Id", &age.to_string())], body.as_bytes()).await
    };
    deliver(KEY, "v1", 0).await.expect(401);
    deliver(SECRET, "v0", 0).await.expect(401);
    assert!(deliver(SECRET, "v1", 310).await.expect(401)["detail"].to_string().contains("5 minutes"));
    assert_eq!(deliver(SECRET, "v1", 200).await.expect(202), deliver(SECRET, "v1", 0).await.expect(202));
    receiver.has_runs_for(vec![json!("paid")]).await;
}

#[tokio::test]
async fn standard_webhooks_sign_their_id_and_time_with_the_decoded_secret() {
    let receiver = Receiver::start(SECRET).await;
    let body = r#"{"note": "paid"}"#;
    let deliver = async |sender: &str, key: &str, [id, signed_id]: [&str; 2], age: i64| {
        let time = (Utc::now().timestamp() - age).to_string();
        let [old, new] =
            ["old", key].map(|key| BASE64_STANDARD.encode(digest(key, format!("{signed_id}.{time}.{body}"))));
        let names = ["id", "timestamp", "signature"].map(|name| format!("{sender}-{name}"));
        let signatures = format!("v1,{old} v1,{new}");
        receiver.post(&[(&names[0], id), (&names[1], &time), (&names[2], &signatures)], body.as_bytes()).await
    };
    for (key, ids, age) in
        [(SECRET, ["a", "a"], 0), (KEY, ["b", "a"], 0), (KEY, ["a", "a"], 310), (KEY, ["a", "a"], -400)]
    {
        deliver("webhook", key, ids, age).await.expect(401);
    }
    let first = deliver("webhook", KEY, ["a", "a"], 200).await.expect(202);
    assert_eq!(deliver("webhook", KEY, ["a", "a"], 0).await.expect(202), first);
    assert_ne!(deliver("svix", KEY, ["b", "b"], 0).await.expect(202), first);
    receiver.has_runs_for(vec![json!("paid"); 2]).await;
}

#[tokio::test]
async fn shopify_signs_in_base64_under_either_name() {
    let receiver = Receiver::start(SECRET).await;
    let body = br#"{"note": 820982911946154508}"#;
    let deliver = async |prefix: &str, secret: &str| {
        let [signature, id] = ["Hmac-Sha256", "Webhook-Id"].map(|name| format!("{prefix}-{name}"));
        receiver.post(&[(&signature, &BASE64_STANDARD.encode(digest(secret, body))), (&id, "1")], body).await
    };
    deliver("X-Shopify", KEY).await.expect(401);
    assert_eq!(deliver("X-Shopify", SECRET).await.expect(202), deliver("Shopify", SECRET).await.expect(202));
    receiver.has_runs_for(vec![json!(820982911946154508u64)]).await;
}

#[tokio::test]
async fn a_body_is_read_as_it_was_written_or_refused() {
    let receiver = Receiver::start(SECRET).await;
    for (kind, body, status) in [
        ("application/json", &b"{\"note\": \"caf\xE9\"}"[..], 422),
        (FORM, b"payload=%7B%22note%22%3A%22caf%E9%22%7D", 422),
        (FORM, b"payload=%7B%22note%22%3A+%22caf%C3%A9+%2B+1%22%7D", 202),
        (FORM, b"note=a&note=b%26c", 202),
        (FORM, br#"{"note": "a=b+c%20"}"#, 202),
        ("application/json; charset=utf-8", "\u{FEFF}{\"note\": 2.500}".as_bytes(), 202),
    ] {
        receiver.post_as_github(SECRET, kind, body).await.expect(status);
    }
    receiver.has_runs_for(vec![json!("café + 1"), json!(["a", "b&c"]), json!("a=b+c%20"), json!(2.5)]).await;
}

#[tokio::test]
async fn a_secret_in_dotenv_keeps_its_dollar_sign() {
    let receiver = Receiver::start("bill$ing").await;
    receiver.post_as_github("bill", FORM, b"{}").await.expect(401);
    receiver.post_as_github("bill$ing", FORM, b"{}").await.expect(202);
}

#[tokio::test]
async fn what_no_body_could_make_good_is_refused_without_waiting_for_one() {
    let receiver = Receiver::start(SECRET).await;
    let signature = format!("X-Hub-Signature-256: sha256={}\r\n", "0".repeat(64));
    for (path, header, length, status) in [
        ("/hooks/other", &*signature, 2_000_000, "404"),
        ("/hooks/paid", "", 2_000_000, "401"),
        ("/hooks/paid", &signature, 3_000_000, "413"),
        ("/sign-in", "", 2_000_000, "413"),
    ] {
        let answer = receiver.stall(path, header, length, 1_000_000).await.await;
        assert!(answer.contains(status), "{path}: {answer}");
    }
}

#[tokio::test]
async fn stalled_bodies_give_way_to_those_that_finish() {
    let receiver = Receiver::start(SECRET).await;
    let signature = format!("X-Hub-Signature-256: sha256={}\r\n", "0".repeat(64));
    let mut stalled = FuturesUnordered::new();
    for _ in 0..60 {
        stalled.push(receiver.stall("/hooks/paid", &signature, 2_000_000, 1_900_000).await);
    }
    // No more than 32 MiB of them are held.
    for _ in 0..60 - 17 {
        assert!(stalled.next().await.unwrap().contains("503"));
    }

    let large = json!({ "note": "paid", "padding": "a".repeat(900_000) }).to_string();
    receiver.post_as_github(SECRET, "application/json", large.as_bytes()).await.expect(202);
    let sign_in = receiver.server.api("").request(Method::POST, "/sign-in").form(&[("name", "Bo"), ("password", "x")]);
    assert!(Reply::to(sign_in).await.expect(401).to_string().contains("do not match"));
}

#[tokio::test]
async fn a_forms_fields_take_the_types_of_the_inputs() {
    let receiver = Receiver::start(SECRET).await;
    receiver.post_as_github(SECRET, FORM, b"amount=lots").await.expect(422);
    receiver.post_as_github(SECRET, FORM, b"note=007&amount=12.50&urgent=on&tags=red&count=").await.expect(202);
    receiver.has_runs_for(vec![json!("007")]).await;
    let state = &receiver.admin.get("/api/v1/runs").await.expect(200)["items"][0]["state"];
    assert_eq!(
        json!([state["amount"], state["urgent"], state["tags"], state["count"]]),
        json!([12.5, true, ["red"], null])
    );
}
