//! Each node type, trigger, page and API route with a usual input and with ten times that, beside a quiet user.

use std::time::Duration;

use axum::{Router, routing::post};
use baton_testkit::{
    browser::Session,
    chat::{FakeChat, Platform},
    model::{self, FakeModel, FakeTools, Reply, ToolReply},
};
use baton_text::yaml::Document;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use indexmap::IndexMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{
    engine::chain,
    load::{drive, percentile_ms, times},
    rig::{Machine, Rig},
    scale::start_many,
    waiting::{BETWEEN_TURNS, ECHO, quiet_turns},
};

const EACH: Duration = Duration::from_millis(300);
const SECRET: &str = "the webhook's secret";

/// The fields of one node of each type, which works on `text` or `items`.
const NODES: [(&str, &str); 17] = [
    ("initial", "script: { updates: { found: 'filter(items, #.id % 2 == 0)' } }, transition: END"),
    ("script", "script: { updates: { found: 'sortBy(items, #.name)' } }, transition: END"),
    ("code", "code: { code: 'bb.found = bb.items.map((item) => item.name).sort()' }, transition: END"),
    ("transform", "template: '{% for it in items %}{{ it.name }}, {% endfor %}', output: found, transition: END"),
    ("decision", "input: [text], routes: [{ about: Money, to: END }], default: END"),
    ("loop", "for_each: items, as: found, body: it, max_iterations: 9000, transition: END"),
    ("send", "text: '{{ text }}', transition: END"),
    ("terminal", "text: '{{ text }}', output: items"),
    ("hitl", "assignee: managers, instructions: '{{ text }}', transition: END"),
    ("prompt", "instructions: Sum it up., input: [text, items], transition: END"),
    ("guardrail", "text: '{{ text }}', checks: [{ deny: 'pass(word)' }, pii], transitions: { pass: END, fail: END }"),
    ("tool", "tool: { server: crm, name: echo, arguments: { items: items } }, output: found, transition: END"),
    ("http", "http: { url: '{{ secrets.ECHO }}', json: { items: items } }, output: found, transition: END"),
    ("wait", "condition: 'all(items, #.id >= 0)', transition: END"),
    ("emit_event", "emit_event: { name: unheard, payload: { items: items } }, transition: END"),
    (
        "subprocess",
        "subprocess: { name: script, inputs: { items: items }, outputs: { found: found } }, transition: END",
    ),
    ("parallel", "for_each: items, as: item, subprocess: { name: small, inputs: { count: item.id } }, transition: END"),
];

fn pipeline(triggers: &str, kind: &str, fields: &str) -> String {
    format!(
        "triggers: [{triggers}]\ninputs: {{ text: string, items: list }}\nstate: {{ found: any }}\nmax_steps: 9000\n\
         entry_point: it\nnodes: [{{ name: it, type: {kind}, {fields} }}]"
    )
}

fn pipelines(scale: usize) -> Vec<(String, String)> {
    let mut all: Vec<_> = NODES.iter().map(|(kind, fields)| (kind.to_string(), pipeline("", kind, fields))).collect();
    let routes: String =
        (0..50 * scale).map(|it| format!("{{ when: \"input == 'route {it}'\", to: END }}, ")).collect();
    let router =
        format!("script: {{}}, transition: by }}, {{ name: by, type: router, routes: [{routes}], default: END");
    let ask = "text: Which?, output: found, transition: say }, { name: say, type: terminal, text: Noted";
    let (done, say) = ("output: 1", "text: Noted");
    let mut add = |name: &str, yaml| all.push((name.to_owned(), yaml));
    add("router", pipeline("", "script", &router));
    add("ask", pipeline("{ type: command, name: ask }", "ask", ask));
    add("command", pipeline("{ type: command, name: note, form: [text] }", "terminal", say));
    add("webhook", pipeline("{ type: webhook, name: paid, secret: HOOK }", "terminal", done));
    let review = "assignee: admins, instructions: '{{ text }}', transition: END";
    add("review", pipeline("{ type: command, name: review, form: [text] }", "hitl", review));
    add("failing", pipeline("", "script", "script: { updates: { found: 1 / 0 } }, transition: END"));
    add("small", chain(1));
    add("long", chain(50 * scale));
    add(ECHO.0, ECHO.1.into());
    for it in 0..10 * scale {
        let message = format!("{{ type: message, when: \"input startsWith 'topic {it}:'\" }}");
        add(&format!("message{it}"), pipeline(&message, "terminal", say));
        add(&format!("event{it}"), pipeline("{ type: event, name: shipped }", "terminal", done));
        add(&format!("schedule{it}"), pipeline("{ type: schedule, cron: '*/5 * * * * *' }", "terminal", done));
    }
    all
}

/// For each case and scale, the case's median and the quiet user's longest wait, in milliseconds.
type Figures = IndexMap<String, Vec<(f64, f64)>>;

struct Sweep<'a> {
    rig: Rig,
    fake: FakeChat,
    scale: usize,
    /// 200 items and 20 KB of text, times the scale.
    state: Value,
    figures: &'a mut Figures,
}

pub async fn measure(machine: &Machine) {
    let (model, tools) = (FakeModel::start().await, FakeTools::start().await);
    model.always(
        |call| if call.schema().is_null() { Reply::text("Fine") } else { Reply::json(json!({"route": "END"})) },
    );
    tools.tool("echo", json!({ "items": { "type": "array" } }), |arguments| ToolReply::Structured(arguments.clone()));
    let (echo, _serving) = model::serve(Router::new().route("/", post(async |body: Bytes| body)));
    let mut figures = Figures::new();
    for scale in [1, 10] {
        let fake = FakeChat::start(Platform::Telegram).await;
        let mut sections = Document::parse("providers", &model.config()).unwrap().value().clone();
        sections["telegram"] = fake.config()["telegram"].take();
        sections["mcp"] = json!({ "crm": { "url": tools.url() } });
        sections["secrets"] = json!({ "ECHO": echo, "HOOK": SECRET });
        let pipelines = pipelines(scale);
        let rig =
            machine.serve(&Vec::from_iter(pipelines.iter().map(|(name, yaml)| (&**name, &**yaml))), sections).await;
        fake.connected().await;
        let items: Vec<_> =
            (0..200 * scale).map(|id| json!({ "id": id, "name": format!("item {}", id * 7 % 997) })).collect();
        let text: String = (0..500 * scale).map(|it| format!("Order {it} is *late*, says a{it}@shop.org.\n")).collect();
        let mut sweep =
            Sweep { rig, fake, scale, state: json!({ "text": text, "items": items }), figures: &mut figures };
        sweep.nodes().await;
        sweep.triggers().await;
        sweep.routes().await;
    }
    println!("  {:<44} {:>10} {:>10} {:>14}", "", "usual, ms", "tenfold", "quiet, longest");
    for (what, figures) in figures {
        println!("  {what:<44} {:>10.1} {:>10.1} {:>14.1}", figures[0].0, figures[1].0, figures[1].1);
    }
}

/// The body is not read as JSON, which would hold up the fake that shares this thread.
async fn send(request: &RequestBuilder) -> Bytes {
    let response = request.try_clone().unwrap().send().await.unwrap();
    let (url, status, body) = (response.url().clone(), response.status(), response.bytes().await.unwrap());
    assert!(status.is_success() || status.is_redirection(), "{url}: {status} {body:.300?}");
    body
}

impl Sweep<'_> {
    async fn time(&mut self, what: &str, case: impl AsyncFn(&FakeChat)) {
        case(&self.fake).await;
        let repeated = drive(1, 50, EACH, async |_| case(&self.fake).await);
        let (measured, waits) = tokio::join!(repeated, quiet_turns(&self.fake, BETWEEN_TURNS, EACH));
        self.figures.entry(what.to_owned()).or_default().push((measured.ms(50), percentile_ms(&waits, 100)));
    }

    async fn time_request(&mut self, what: &str, request: RequestBuilder) {
        self.time(what, async |_| drop(send(&request).await)).await;
    }

    fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.rig.admin.request(Method::POST, path).json(body)
    }

    async fn nodes(&mut self) {
        for kind in NODES.iter().map(|(kind, _)| *kind).chain(["router"]) {
            let start = self.post("/api/v1/runs?wait=true", &json!({ "pipeline": kind, "state": self.state }));
            let status = match kind {
                "hitl" => r#""status":"waiting""#,
                "guardrail" => r#""status":"rejected""#,
                _ => r#""status":"completed""#,
            };
            self.time(&format!("node {kind}"), async |_| {
                let body = send(&start).await;
                let (head, tail) = (&body[..200.min(body.len())], &body[body.len().saturating_sub(500)..]);
                assert!(String::from_utf8_lossy(head).contains(status), "{kind}: {:?}", String::from_utf8_lossy(tail));
            })
            .await;
        }
    }

    async fn triggers(&mut self) {
        let words = "word ".repeat(35 * self.scale);
        let (message, command) = (format!("topic 9: {words}"), format!("/note {words}"));
        for (what, lines) in [
            ("node ask", vec!["/ask", &words]),
            ("trigger message", vec![&message]),
            ("trigger command", vec![&command]),
        ] {
            self.time(what, async |fake| {
                let (user, mut reply) = (fake.user("Writer"), String::new());
                for line in &lines {
                    user.say(line);
                    reply = user.dm().next().await.text;
                }
                assert_eq!(reply, "Noted");
            })
            .await;
        }
        let body = self.state.to_string();
        let signature = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(&body).finalize();
        let signature = format!("sha256={}", hex::encode(signature.into_bytes()));
        let hook =
            self.rig.admin.request(Method::POST, "/hooks/paid").header("X-Hub-Signature-256", signature).body(body);
        self.time_request("trigger webhook", hook).await;
        let event = json!({ "name": "shipped", "payload": { "text": words } });
        self.time_request("trigger event, beside schedules", self.post("/api/v1/events", &event)).await;
        while self.rig.number("select count(*) from events where pending").await > 0 {}
    }

    /// With 100 people, 100 failed runs, a run of 50 steps and a task with 100 notes and replies, times the scale.
    async fn routes(&mut self) {
        let (admin, count) = (self.rig.admin.clone(), 100 * self.scale);
        let add = async |it| admin.post("/api/v1/people", json!({ "name": format!("Person {it}") })).await.expect(201);
        let person = times(1, count, add).await.results[0]["id"].as_str().unwrap().to_owned();
        start_many(&self.rig, "failing", count, |_| json!({})).await;
        let id = |value: &Value| value.as_str().unwrap().to_owned();
        let long = id(&admin.start("long", json!({ "count": 0 })).await["id"]);
        let (looped, fanned) =
            (admin.start("loop", self.state.clone()).await, admin.start("parallel", self.state.clone()).await);
        let customer = self.fake.user("Customer");
        customer.say(&format!("/review {}", "It is late. ".repeat(15 * self.scale)));
        customer.dm().next().await;
        let open = admin.get("/api/v1/tasks?pipeline=review").await.expect(200);
        let (task, note) = (id(&open["items"][0]["id"]), json!({ "text": "Checked with the warehouse, @manager." }));
        let write = async |it| {
            send(&self.post(&format!("/api/v1/tasks/{task}/{}", ["comments", "replies"][it % 2]), &note)).await
        };
        times(1, count, write).await;

        let session = Session::of(self.rig.server.url(), &admin, "admin").await;
        let (looped, fanned) = (id(&looped["id"]), id(&fanned["id"]));
        let named = |path: &str| {
            let path = path.replace("TASK", &task).replace("PERSON", &person).replace("LONG", &long);
            path.replace("LOOP", &looped).replace("PARALLEL", &fanned)
        };
        let pages = "tasks tasks?q=late tasks/TASK runs runs/new runs/LONG runs/LOOP runs/PARALLEL problems people \
                     people/PERSON me audit audit.csv overview try pipelines pipelines/edit?file=long.yaml";
        for path in pages.split(' ') {
            self.time_request(&format!("page {path}"), session.request(Method::GET, &format!("/{}", named(path))))
                .await;
        }
        let reads = "runs runs/LOOP runs/LOOP/steps runs?parent=PARALLEL pipelines tasks tasks/TASK tasks/TASK/timeline \
                     me people people/PERSON/tokens problems audit overview test-chat openapi.json";
        for path in reads.split(' ') {
            self.time_request(&format!("GET {path}"), admin.request(Method::GET, &format!("/api/v1/{}", named(path))))
                .await;
        }
        let text = json!({ "text": "word ".repeat(300 * self.scale) });
        for path in ["tasks/TASK/comments", "tasks/TASK/replies", "tasks/TASK/claim", "me/tokens"] {
            let body = if path.ends_with("tokens") { &json!({ "label": "Laptop" }) } else { &text };
            self.time_request(&format!("POST {path}"), self.post(&format!("/api/v1/{}", named(path)), body)).await;
        }
        let change =
            admin.request(Method::PATCH, &named("/api/v1/people/PERSON")).json(&json!({ "roles": ["managers"] }));
        self.time_request("PATCH people/PERSON", change).await;
    }
}
