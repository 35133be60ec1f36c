//! What a conversation leaves behind: the page of each step, a test, and a replay.

use axum::{Json, Router, routing::post};
use baton_testkit::{
    baton::{Api, Server},
    browser::Session,
    chat::Platform,
    model::{FakeModel, Reply, serve},
};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::scene::{Scene, has, lacks};

const SUPPORT: &str = r#"
triggers: [{ type: message }]
inputs: { amount: { type: number, label: Amount } }
entry_point: answer
nodes:
  - { name: answer, type: prompt, instructions: Be kind., knowledge: [docs], input: [messages], feedback: true, transition: how_much }
  - { name: how_much, type: ask, text: How much?, output: amount, transition: review }
  - { name: review, type: hitl, assignee: billing-managers, title: "Refund {{ amount }}", form: [amount], notice: false, transition: pay }
  - name: pay
    type: http
    http: { url: "{{ secrets.SHOP }}/refunds", headers: { X-Shop: "{{ secrets.KEY }}" }, json: { cents: amount * 100 } }
    transition: tell
  - { name: tell, type: terminal, text: "Paid {{ result.paid }}, {{ context_info.user_name }}." }
"#;
const KEY: &str = "sk-very-secret";

struct Recorded {
    scene: Scene,
    model: FakeModel,
    server: Server,
    admin: Api,
    run: String,
    _shop: AbortOnDropHandle<()>,
}

fn answer(reply: &str) -> Reply {
    Reply::json(json!({"basis": "passages", "sources": [1], "reply": reply})).using_tokens(120, 30)
}

/// Ana asks about returns and wants 40 back, and Dee approves 30.
async fn record() -> Recorded {
    let scene = Scene::new(Platform::Telegram, SUPPORT).await;
    let pay = post(async |Json(sent): Json<Value>| Json(json!({"paid": sent["cents"], "echo": KEY})));
    let (shop, _shop) = serve(Router::new().route("/refunds", pay));
    scene.project.configure(json!({"knowledge": {"docs": {"folder": "docs"}}, "secrets": {"SHOP": shop, "KEY": KEY}}));
    scene.project.write("docs/returns.md", "# Returns\n\nKettles can be returned for thirty days.\n");
    let model = scene.with_model().await;
    let token = scene.project.user_token("Dee", &["--admin", "--role", "billing-managers"]).await;
    let server = scene.serve().await;
    let admin = server.api(&token);
    model.will(answer("Yes, for thirty days."));
    scene.ana.say("I am Ana, ana@mail.test. Are returns of kettles possible?");
    scene.ana.dm().shows("How much?").await;
    scene.ana.say("40");
    let task = admin.open_tasks(1).await.remove(0);
    let decision = json!({"outcome": "approve", "fields": {"amount": 30}});
    admin.post(&format!("/api/v1/tasks/{}/decision", task["id"].as_str().unwrap()), decision).await.expect(200);
    scene.ana.dm().shows("Paid 3000").await;
    scene.settled().await;
    Recorded { run: task["run_id"].as_str().unwrap().into(), scene, model, server, admin, _shop }
}

impl Recorded {
    async fn replay(&self, options: &[&str]) -> (i32, Value) {
        let output = self.scene.project.run(&[&["replay", "--json"], options].concat()).await;
        (output.status.unwrap(), serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
    }

    async fn session(&self) -> Session {
        Session::of(self.server.url(), &self.admin, "Dee").await
    }
}

#[tokio::test]
async fn a_step_shows_what_was_asked_and_answered_until_the_user_is_erased() {
    let it = record().await;
    let (dee, run) = (it.session().await, &it.run);
    let why = dee.get(&format!("/runs/{run}/messages/2")).await;
    let step = why.headers["location"].to_str().unwrap();
    let page = dee.page(step).await;
    for part in
        ["Be kind.", "Are returns of kettles possible?", "returned for thirty days", "Yes, for thirty days.", "120"]
    {
        has(&page, part);
    }
    let payment = it.admin.get(&format!("/api/v1/runs/{run}/steps/4")).await.expect(200).to_string();
    has(&payment, r#""cents":3000"#);
    has(&payment, r#""paid":3000"#);
    assert_eq!(it.scene.count("traces where steps::text ~ 'very-secret'").await, 0);
    // `input` is a change of the state. The model's request only refers to the message.
    assert_eq!(
        it.scene.count("traces, json_array_elements(steps) step where step ->> 'calls' ~ 'possible.*possible'").await,
        0
    );

    let manager = it.server.api(&it.scene.project.user_token("Max", &["--role", "billing-managers"]).await);
    assert_eq!(manager.get(&format!("/api/v1/runs/{run}/steps/1")).await.status, 403);
    it.scene.project.run(&["erase", &it.scene.ana.account(), "--yes"]).await.success();
    assert_eq!(it.scene.count("traces where steps::text ~* 'kettles possible|ana@'").await, 0);
}

#[tokio::test]
async fn a_run_becomes_a_test_that_passes_and_then_guards_the_pipeline() {
    let it = record().await;
    let project = &it.scene.project;
    let text = project.run(&["test", "--from", &it.run]).await.success();
    for part in ["Are returns of kettles possible?", "Yes, for thirty days.", "amount: 30", "paid: 3000"] {
        has(&text, part);
    }
    for private in ["Ana", "ana@mail.test", "Dee", KEY, &it.scene.ana.id().to_string()] {
        lacks(std::slice::from_ref(&text), private);
    }
    assert!(!project.path().join("pipelines/main.test.yaml").exists(), "nothing is saved before it has been read");

    let dee = it.session().await;
    has(dee.post(&format!("/runs/{}/test", it.run), &[]).await.expect(200).as_str().unwrap(), "This test passes.");
    let saved = dee.post(&format!("/runs/{}/test/save", it.run), &[("file", "main.yaml"), ("text", &text)]).await;
    assert_eq!(saved.status, 303, "{}", saved.body);
    project.run(&["test", "--from", &it.run, "--save"]).await.success();
    has(&project.run(&["test"]).await.success(), "2 passed");
    let broken = project.pipeline("main", &SUPPORT.replace("* 100", "* 1000")).run(&["test"]).await;
    assert_eq!(broken.status, Some(1), "{broken:?}");
}

#[tokio::test]
async fn a_replay_reports_what_an_edit_changes_and_does_nothing() {
    let it = record().await;
    let (scene, project) = (&it.scene, &it.scene.project);
    let rows = "(select from runs union all select from messages union all select from traces union all select from activity) rows";
    let (stored, said) = (scene.count(rows).await, scene.ana.dm().texts());
    let (status, report) = it.replay(&["--offline"]).await;
    assert_eq!((status, &report["unchanged"]), (0, &json!(1)), "{report:#}");

    for (from, to, change) in [
        ("Paid ", "We paid ", "answers"),
        ("notice: false", "notice: false, quorum: 3", "answers"),
        ("assignee: billing-managers", "assignee: admins", "answers"),
        ("headers: {", "headers: { X-Account: other,", "went_another_way"),
        ("transition: review", "transitions: { done: END, error: review }", "path"),
        ("* 100", "* 1000", "went_another_way"),
    ] {
        project.pipeline("main", &SUPPORT.replace(from, to));
        let (status, report) = it.replay(&["--offline"]).await;
        assert_eq!((status, &report["changed"][0]["change"]), (1, &json!(change)), "{report:#}");
    }
    let on_terminal = project.run(&["replay", "--offline", "--html", "report.html"]).await;
    has(&on_terminal.stdout, "Went another way");
    has(&std::fs::read_to_string(project.path().join("report.html")).unwrap(), "30000");
    assert_eq!(it.model.requests().len(), 1);

    project.pipeline("main", &SUPPORT.replace("Be kind.", "Be brief."));
    project.write("docs/returns.md", "# Returns\n\nKettles can be returned for sixty days.\n");
    for (verdict, passes) in [("better", 0), ("worse", 1)] {
        it.model.will(answer("Sixty days.")).will(Reply::json(json!({"verdict": verdict, "reason": "It is shorter."})));
        let (status, report) = it.replay(&["--judge", "Short is better"]).await;
        assert_eq!((status, &report["changed"][0]["model_judged"]["verdict"]), (passes, &json!(verdict)), "{report:#}");
    }
    let (asked, judge) = (it.model.request(1).await, it.model.request(2).await);
    has(&asked.system(), "Be brief.");
    has(&asked.last_user_text(), "sixty days");
    has(&judge.system(), "Short is better");
    assert_eq!((scene.count(rows).await, scene.ana.dm().texts()), (stored, said));

    assert_eq!(it.replay(&["--offline", "--feedback", "bad"]).await.0, 2, "a replay of nothing does not pass");
    scene.ana.press(&scene.ana.dm().shows("thirty days").await, "👎").acknowledged().await;
    assert_eq!(it.replay(&["--offline", "--feedback", "bad", "--pipeline", "main", "--limit", "1"]).await.0, 0);
}
