//! What the editor's page asks of the server, without a browser.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use baton_core::load::schema;
use baton_testkit::{
    baton::{Reply, eventually, until},
    browser::Session,
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{REFUND, Studio, has};

const POSTS: [&str; 5] = ["view", "review", "save", "download", "try"];

/// One file, open in an admin's editor.
struct Editor {
    session: Session,
    file: String,
    version: String,
    text: String,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start)
        .and_then(|(_, rest)| rest.split_once(end))
        .unwrap_or_else(|| panic!("no {start} in {text}"))
        .0
}

async fn post(session: &Session, route: &str, body: Value) -> Reply {
    let request = session.request(Method::POST, &format!("/pipelines/{route}"));
    Reply::to(request.header("x-csrf-token", &session.csrf).json(&body)).await
}

impl Editor {
    async fn open(studio: &Studio, name: &str, text: &str) -> Self {
        let (session, file) = (Session::of(studio.server.url(), &studio.admin, "Maya").await, format!("{name}.yaml"));
        let page = session.page(&format!("/pipelines/edit?file={file}")).await;
        Self { version: between(&page, "data-version=\"", "\"").into(), text: text.into(), session, file }
    }

    async fn view(&mut self, mut step: Value) -> Value {
        (step["file"], step["text"]) = (json!(self.file), json!(self.text));
        let view = post(&self.session, "view", step).await.expect(200);
        self.text = view["text"].as_str().unwrap().into();
        view
    }

    async fn send(&self, route: &str) -> Reply {
        post(&self.session, route, json!({ "file": self.file, "text": self.text, "version": self.version })).await
    }
}

#[tokio::test]
async fn only_admins_get_in_and_only_from_the_editors_own_page() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    studio.admin.post("/api/v1/people", json!({ "name": "Bo", "roles": ["billing-managers"] })).await.expect(201);
    let (url, editor) = (studio.server.url(), Editor::open(&studio, "refund", REFUND).await);
    let (stranger, bo) = (Session::stranger(url), Session::of(url, &studio.admin, "Bo").await);
    for path in ["/pipelines", "/pipelines/new?name=a", "/pipelines/edit?file=refund.yaml"] {
        assert!(stranger.get(path).await.headers["location"].to_str().unwrap().starts_with("/sign-in"), "{path}");
        assert_eq!(bo.get(path).await.status, 403, "{path}");
    }
    let body = json!({ "file": "refund.yaml", "text": format!("# Changed\n{REFUND}"), "version": editor.version });
    for route in POSTS {
        let without_token = editor.session.request(Method::POST, &format!("/pipelines/{route}")).json(&body);
        let replies = [
            post(&stranger, route, body.clone()).await,
            post(&bo, route, body.clone()).await,
            Reply::to(without_token).await,
        ];
        assert_eq!(replies.map(|reply| reply.status), [303, 403, 403], "{route}");
    }
    assert_eq!(studio.saved("refund"), REFUND);

    for file in ["../baton.yaml", "../other.yaml", ".hidden.yaml", "refund.test.yaml"] {
        assert_eq!(editor.session.get(&format!("/pipelines/edit?file={file}")).await.status, 422, "{file}");
        let body = json!({ "file": file, "text": REFUND, "version": "" });
        assert_eq!(post(&editor.session, "save", body).await.status, 422, "{file}");
    }
}

#[tokio::test]
async fn a_commented_file_is_saved_with_only_the_intended_line_changed_and_is_audited_and_served() {
    let commented = format!("# Ask finance first.\n{}", REFUND.replace("notice: false", "notice: false  # quiet"));
    let on_disk = |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let studio = Studio::with(&[("refund", &on_disk(&commented))]).await;
    let mut editor = Editor::open(&studio, "refund", &commented).await;
    editor.view(json!({ "edit": { "do": "set", "at": "/nodes/2/notice", "text": "One moment" } })).await;

    let review = editor.send("review").await.expect(200);
    has(&review["dialog"], "<del>    notice: false  # quiet</del>");
    has(&review["dialog"], "<ins>    notice: One moment  # quiet</ins>");
    editor.send("save").await.expect(200);
    assert_eq!(studio.saved("refund"), on_disk(&commented.replace("notice: false", "notice: One moment")));

    let audit = studio.admin.get("/api/v1/audit?action=pipeline_saved").await.expect(200);
    let (entry, detail) = (&audit["items"][0], &audit["items"][0]["detail"]);
    assert_eq!(
        json!([entry["actor_name"], detail["file"], detail["added"], detail["removed"]]),
        json!(["Maya", "refund.yaml", 1, 1])
    );

    let trial = post(&editor.session, "try", json!({ "file": "refund.yaml", "text": "refund 300" })).await.expect(200);
    let waiting = eventually("the run to wait", async || {
        let look =
            post(&editor.session, "try", json!({ "file": "refund.yaml", "run": trial["run"] })).await.expect(200);
        (look["status"] == "waiting").then_some(look)
    });
    let waiting = waiting.await;
    assert_eq!(waiting["path"], json!(["classify", "route", "approval"]));
    has(&waiting["chat"], "One moment");
}

#[tokio::test]
async fn saving_refuses_errors_a_file_that_changed_meanwhile_and_a_read_only_one() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let mut editor = Editor::open(&studio, "refund", &REFUND.replace("default: answer", "default: anser")).await;
    has(&editor.send("save").await.expect(422), "there is no node `anser`");

    let (mine, theirs) = (format!("# Mine\n{REFUND}"), format!("# Theirs\n{REFUND}"));
    editor.text = mine.clone();
    studio.project.pipeline("refund", &theirs);
    has(&editor.send("review").await.expect(200)["dialog"], "has changed since you opened it");
    has(&editor.send("save").await.expect(409), "has changed since you opened it");

    std::fs::set_permissions(studio.file("refund"), Permissions::from_mode(0o444)).unwrap();
    let editor = Editor::open(&studio, "refund", &mine).await;
    let offer = editor.send("review").await.expect(200)["dialog"].take();
    assert!(offer.as_str().is_some_and(|it| it.contains("data-command=\"download\"") && !it.contains("\"save\"")));
    has(&editor.send("save").await.expect(409), "read-only");
    assert_eq!(editor.send("download").await.expect(200), mine);

    assert_eq!(studio.saved("refund"), theirs);
    assert_eq!(studio.admin.get("/api/v1/audit?action=pipeline_saved").await.expect(200)["items"], json!([]));
}

#[tokio::test]
async fn a_finding_shows_on_the_line_the_node_and_the_field() {
    let studio = Studio::with(&[]).await;
    let mut editor = Editor::open(&studio, "refund", &REFUND.replace("amount > 100", "amont > 100")).await;
    let view = editor.view(json!({ "line": 22 })).await;
    assert_eq!(view["node"], "route");
    assert_eq!(view["marks"], json!([{ "line": 23, "column": 40, "length": 5, "tone": "bad" }]));
    assert!(between(view["graph"].as_str().unwrap(), "is-bad", ">").contains("data-node=\"route\""));
    assert!(
        between(view["panel"].as_str().unwrap(), "id=\"hints-f/nodes/1/routes/0/when\"", "</div>").contains("amont")
    );

    editor.text = "nodes: [".into();
    let view = editor.view(json!({})).await;
    assert_eq!((&view["is_readable"], &view["graph"]), (&json!(false), &Value::Null));
    has(&view["findings"], "1 error");
}

#[tokio::test]
async fn every_type_of_node_has_a_form_with_all_its_own_fields() {
    let studio = Studio::with(&[]).await;
    let mut editor = Editor::open(&studio, "new", "").await;
    let common = baton_core::pipeline::NodeHeader::FIELDS;
    for kind in schema::node_types() {
        editor.text = "nodes: []\n".into();
        let view = editor.view(json!({ "edit": { "do": "add_node", "kind": kind } })).await;
        let fields = schema::node_schema(kind).unwrap()["properties"].as_object().unwrap().keys();
        for field in fields.filter(|field| *field != "type" && !common.contains(&field.as_str())) {
            has(&view["panel"], &format!("f/nodes/0/{field}\""));
        }
    }
}

#[tokio::test]
async fn what_a_file_says_stays_text_in_every_part_of_the_page() {
    let studio = Studio::with(&[]).await;
    let odd = "\"><i>";
    let node = json!({ "name": odd, "type": "prompt", "instructions": odd, "transitions": { odd: odd } });
    let text = json!({ "description": odd, "state": { odd: "string" }, "nodes": [node] }).to_string();
    let mut editor = Editor::open(&studio, "odd", &text).await;
    for tab in ["node", "pipeline", "states"] {
        let mut view = editor.view(json!({ "tab": tab, "node": odd, "pick": "node" })).await;
        (view["text"], view["node"]) = Default::default();
        has(&view["panel"], "&#62;&#60;i&#62;");
        assert!(!view.to_string().contains("<i>"), "{view}");
    }
}

#[tokio::test]
async fn a_role_that_is_added_to_the_configuration_is_known_without_a_restart() {
    let studio = Studio::with(&[]).await;
    let mut editor = Editor::open(&studio, "refund", &REFUND.replace("billing-managers", "auditors")).await;
    has(&editor.view(json!({})).await["findings"], "auditors");
    studio.project.configure(json!({ "roles": { "auditors": {} } }));
    let is_known = async || editor.view(json!({})).await["findings"].to_string().contains("No problems");
    until("the editor to know the role", is_known).await;
}

#[tokio::test]
async fn a_mistyped_role_stops_the_save_and_every_field_for_a_role_offers_them_all() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    studio.admin.post("/api/v1/people", json!({ "name": "Bo", "roles": ["auditors"] })).await.expect(201);
    let mut editor = Editor::open(&studio, "refund", &REFUND.replace("billing-managers", "biling-managers")).await;
    has(&editor.send("save").await.expect(422), "did you mean `billing-managers`");

    let emptied = editor
        .view(json!({ "node": "approval", "edit": { "do": "set", "at": "/nodes/2/assignee", "text": "" } }))
        .await;
    let added =
        editor.view(json!({ "tab": "pipeline", "edit": { "do": "add", "at": "/triggers/0/allow", "text": "" } })).await;
    for (view, at) in
        [(&emptied, "/nodes/2/assignee"), (&emptied, "/nodes/2/escalate/to"), (&added, "/triggers/0/allow/0")]
    {
        let offered = between(view["panel"].as_str().unwrap(), &format!("<datalist id=\"list-f{at}\">"), "</datalist>");
        assert!(
            ["admins", "auditors", "billing-managers"].iter().all(|role| offered.contains(role)),
            "{at}: {offered}"
        );
    }
    editor.text = REFUND.replace("billing-managers", "auditors");
    editor.send("save").await.expect(200);
}

#[tokio::test]
async fn a_save_that_is_sent_again_is_no_conflict_and_is_audited_once() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, "refund", &format!("# Changed\n{REFUND}")).await;
    assert_eq!(editor.send("save").await.expect(200), editor.send("save").await.expect(200));
    let audit = studio.admin.get("/api/v1/audit?action=pipeline_saved").await.expect(200);
    assert_eq!(audit["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn renaming_a_node_that_the_tests_name_says_so_then_and_before_saving() {
    let tests = "tests:\n  - name: big\n    steps:\n      - user: refund 300\n      - task: { node: approval }\n";
    let studio = Studio::with(&[("refund", REFUND), ("refund.test", tests)]).await;
    let mut editor = Editor::open(&studio, "refund", REFUND).await;
    let view = editor.view(json!({ "edit": { "do": "rename_node", "node": "approval", "text": "review" } })).await;
    has(&view["notice"], "refund.test.yaml");
    has(&view["findings"], "refund.test.yaml:5");
    has(&editor.send("review").await.expect(200)["dialog"], "refund.test.yaml names the node <code>approval</code>");
}

fn giving(output: u32) -> String {
    format!("entry_point: give\nnodes:\n  - {{ name: give, type: terminal, output: '{output}' }}\n")
}

#[tokio::test]
async fn new_runs_use_what_was_saved_although_another_file_is_broken_or_else_the_editor_says_why_not() {
    let parent = "entry_point: a\nnodes: [{ name: a, type: subprocess, subprocess: { name: child }, transition: END }]";
    let command = |output| format!("triggers: [{{ type: command, name: go }}]\n{}", giving(output));
    let newer = format!("name: old\nversion: 2\n{}", giving(1));
    let files = [("parent", parent), ("child", &giving(1)), ("a", &command(1)), ("b", &giving(1))];
    let studio = Studio::with(&[&files[..], &[("old", &giving(1)), ("newer", &newer)]].concat()).await;
    std::fs::remove_file(studio.file("child")).unwrap();
    studio.project.pipeline("a", "nodes: [");

    let editor = Editor::open(&studio, "b", &giving(2)).await;
    has(&editor.send("review").await.expect(200)["dialog"], "New runs will use it");
    editor.send("save").await.expect(200);
    let output =
        async || studio.admin.post("/api/v1/runs?wait=true", json!({ "pipeline": "b" })).await.body["output"].take();
    until("the saved file to be served", async || output().await == 2).await;

    for (name, text, why) in
        [("b", command(3), "has the command <code>/go</code> too"), ("old", giving(3), "newer.yaml has a higher")]
    {
        let dialog = Editor::open(&studio, name, &text).await.send("review").await.expect(200)["dialog"].take();
        has(&dialog, why);
        assert!(!dialog.to_string().contains("New runs will use it"), "{dialog}");
    }
}

#[tokio::test]
async fn a_name_that_cannot_be_a_new_pipelines_is_refused_in_its_form() {
    let studio = Studio::with(&[("refund", REFUND), ("other", &format!("name: billing\n{}", giving(1)))]).await;
    let session = Editor::open(&studio, "refund", REFUND).await.session;
    for (name, why) in
        [("refund", "refund.yaml has this name"), ("billing", "other.yaml has this name"), ("baton", "or be baton")]
    {
        let page = session.get(&format!("/pipelines/new?name={name}")).await.expect(422);
        has(&page, &format!("value=\"{name}\" aria-invalid"));
        has(&page, why);
    }
}

#[tokio::test]
async fn a_task_whose_outcomes_share_a_target_has_pages_that_mark_only_the_one_chosen() {
    let review = "
entry_point: review
nodes:
  - name: review
    type: hitl
    assignee: billing-managers
    timeout: 1d
    transitions: { approve: END, reject: END, timeout: expired }
  - { name: expired, type: terminal, status: rejected }
";
    let studio = Studio::with(&[("review", review)]).await;
    let session = Editor::open(&studio, "review", review).await.session;
    let run = post(&session, "try", json!({ "file": "review.yaml", "text": "Hello" })).await.expect(200)["run"].take();
    let task = studio.admin.open_tasks(1).await.remove(0);
    studio.admin.decide(&task["id"], "approve").await.expect(200);
    for (place, id) in [("tasks", &task["id"]), ("runs", &run)] {
        let page = session.page(&format!("/{place}/{}", id.as_str().unwrap())).await;
        assert_eq!(page.matches(" taken\"").count(), 1, "{place}");
        assert!(between(&page, "edge taken\"", "</g>").contains(">approve<"), "{place}");
    }
    let trial = post(&session, "try", json!({ "file": "review.yaml", "run": run })).await.expect(200);
    assert_eq!(trial["taken"], json!([["review", "/transitions/approve"]]));
}
