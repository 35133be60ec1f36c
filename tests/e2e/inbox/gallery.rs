//! Every page, empty and full, light, dark and on a phone: no serious axe-core finding, and nothing too wide.
//!
//! With `BATON_SCREENSHOTS=FOLDER`, each is also saved there as a picture.

use std::path::Path;

use baton_testkit::{
    baton::until,
    browser::{Device, Page, Session},
    chat::Draft,
    model::{FakeModel, Reply},
};
use serde_json::json;

use super::team::{Team, act, items, text};

const LOOKS: [(&str, Device); 3] =
    [("light", Device::DESKTOP), ("dark", Device { dark: true, ..Device::DESKTOP }), ("phone", Device::PHONE)];

const TOO_WIDE: &str =
    "[...document.querySelectorAll('html, main, .bar, .scroll, .task-body, .task-main, .aside, .actions')]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => `too wide: ${box.tagName}.${box.className}`)";

async fn inspect(page: &Page, url: &str, name: &str) -> Vec<String> {
    page.goto(url).await;
    if let Ok(folder) = std::env::var("BATON_SCREENSHOTS") {
        page.screenshot(&Path::new(&folder).join(format!("{name}.png"))).await;
    }
    let too_wide: Vec<String> = serde_json::from_value(page.evaluate(TOO_WIDE).await).unwrap();
    page.accessibility_faults().await.into_iter().chain(too_wide).map(|fault| format!("{name}: {fault}")).collect()
}

async fn inspect_all(team: &Team, pages: &[(&str, &str)]) {
    let mut faults = Vec::new();
    for (look, device) in LOOKS {
        let page = team.page(device, "Maya").await;
        for (name, path) in pages {
            faults.extend(inspect(&page, &team.url(path), &format!("{name}-{look}")).await);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn empty_pages_are_accessible() {
    let team = Team::start().await;
    let link = Session::link_for(&team.admin, "Bo").await;
    let pages = [
        ("empty-tasks", "/tasks"),
        ("empty-problems", "/problems"),
        ("empty-overview", "/overview"),
        ("empty-runs", "/runs"),
        ("empty-audit", "/audit?action=decided"),
        ("empty-try", "/try"),
        ("empty-conversations", "/conversations"),
        ("empty-replies", "/replies"),
        ("sign-in", "/sign-in"),
        ("link", &link),
        ("not-found", "/nothing"),
        ("no-such-task", "/tasks/00000000-0000-0000-0000-000000000000"),
    ];
    inspect_all(&team, &pages).await;
}

async fn receipt() -> Vec<u8> {
    let page = Page::open(Device { width: 240, height: 150, ..Device::DESKTOP }).await;
    let lines = "<b>RECEIPT 4411</b>%0A%0AHeadphones    420.00%0AShipping       60.00%0A<b>Total EUR     480.00</b>";
    page.goto(&format!(
        "data:text/html,<body bgcolor=floralwhite><pre style='margin:24px;font-size:15px'>{lines}</pre>"
    ))
    .await;
    let file = tempfile::Builder::new().suffix(".png").tempfile().unwrap();
    page.screenshot(file.path()).await;
    std::fs::read(file.path()).unwrap()
}

/// A working day's worth of everything. Gives the ids of a half-approved refund, a live chat and a task with every
/// kind of field.
async fn fill(team: &Team) -> [String; 3] {
    team.change("Maya", json!({ "roles": ["billing", "leads"] })).await;
    let bo = team.api("Bo").await;
    let [ana, kai, jonas, priya, tom, noor] =
        ["Ana Souza", "Kai", "Jonas Weber", "Priya Nair", "Tom Okafor", "Noor Haddad"]
            .map(|name| team.telegram.user(name));
    let appeal = team.ask(&kai, Draft::new("I appeal my ban. The link I posted was not spam.")).await;

    let earlier = team.ask(&noor, Draft::new("A refund of 35, please")).await;
    act(&bo, &earlier, "decision?wait=true", json!({ "outcome": "approve" })).await.expect(200);
    let words = "My headphones arrived with a cracked band. Could I get a refund of 480?";
    let refund = team.ask(&ana, Draft::new(words).with_file("receipt.png", "image/png", receipt().await)).await;
    let in_inbox = team.session("Bo").await;
    for (form, fields) in [
        ("claim", &[][..]),
        ("decision", &[("outcome", "approve"), ("revision", "1"), ("field.amount", "420")]),
        ("messages", &[("text", "@Maya I took the shipping off. Can you second it? @Eve, for your information.")]),
    ] {
        in_inbox.post(&format!("/tasks/{refund}/{form}"), fields).await.expect(303);
    }

    let access = team.ask(&jonas, Draft::new("I need database access")).await;
    team.ask(&noor, Draft::new("And a refund of 129 for the cable")).await;
    let blocked = team.ask(&tom, Draft::new("Refund of 250, wrong size")).await;
    tom.dm().next().await;
    tom.dm().set_closed(true);
    act(&bo, &blocked, "replies", json!({ "text": "Would you like the next size instead?" })).await.expect(200);

    let chat = team.ask(&priya, Draft::new("/human")).await;
    act(&team.admin, &chat, "claim", json!({})).await.expect(200);
    priya.say("I was charged twice for the same order.");
    let timeline = format!("/api/v1/tasks/{chat}/timeline");
    until("her message", async || bo.get(&timeline).await.body.to_string().contains("twice")).await;
    act(&team.admin, &chat, "replies", json!({ "text": "Hi Priya, I can see both charges. One moment." }))
        .await
        .expect(200);
    act(&bo, &chat, "comments", json!({ "text": "The second is only a hold. It drops off tomorrow." }))
        .await
        .expect(200);

    team.admin
        .post("/api/v1/runs?wait=true", json!({ "pipeline": "payout", "input": "Invoice 5120" }))
        .await
        .expect(201);
    until("the escalation", async || team.task(&appeal).await["overdue_since"].is_string()).await;
    [refund, chat, access]
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn full_pages_are_accessible() {
    let team = Team::start().await;
    let [refund, chat, access] = fill(&team).await;
    let done = text(&items(&team.admin.get("/api/v1/tasks?view=done").await.body)[0]["id"]);
    team.admin.post("/api/v1/test-chat", json!({ "text": "Could I get a refund of 80?" })).await.expect(200);
    let (conversation, asker) = {
        let task = team.task(&chat).await;
        (text(&task["conversation_id"]), text(&task["requester"]["identity"]))
    };
    let note = json!({ "text": "Pays for a team of twelve. Prefers short answers." });
    team.admin.post(&format!("/api/v1/contacts/{asker}/notes"), note).await.expect(200);
    for (name, words) in
        [("refund", "Hello {first_name}, your refund is on its way."), ("logs", "Could you send the log file?")]
    {
        team.admin.post("/api/v1/saved-replies", json!({ "name": name, "text": words })).await.expect(200);
    }
    let pages = [
        ("conversations", "/conversations"),
        ("conversation", &*format!("/conversations/{conversation}")),
        ("contact", &format!("/contacts/{asker}")),
        ("replies", "/replies"),
        ("task", &*format!("/tasks/{refund}")),
        ("tasks", "/tasks"),
        ("live-chat", &format!("/tasks/{chat}?view=live")),
        ("fields", &format!("/tasks/{access}")),
        ("done", &format!("/tasks/{done}?view=done")),
        ("search", "/tasks?q=cable"),
        ("problems", "/problems"),
        ("overview", "/overview"),
        ("runs", "/runs"),
        ("run", &format!("/runs/{}", text(&team.task(&refund).await["run_id"]))),
        ("pipelines-to-start", "/runs/new"),
        ("new-run", "/runs/new?pipeline=access"),
        ("people", "/people"),
        ("person", &format!("/people/{}", team.person("Bo").await)),
        ("me", "/me"),
        ("audit", "/audit"),
        ("audit-of-task", &format!("/audit?task={refund}&from=2020-01-01")),
        ("try", "/try"),
    ];
    inspect_all(&team, &pages).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_report_and_its_action_are_accessible() {
    let report = include_str!("../../../examples/moderation/pipelines/report.yaml")
        .replace("senior-moderators", "leads")
        .replace("assignee: moderators", "assignee: [billing, mods]\n    quorum: { billing: 1, mods: 1 }");
    let team = Team::with(async |project| _ = project.pipeline("report", &report)).await;
    let (lobby, [troll, kim]) = (team.telegram.group("Kettle fans"), ["Tom", "Kim"].map(|it| team.telegram.user(it)));
    kim.command_on(&troll.say_in(&lobby, "Only fools buy this kettle"), "report", "He insults everybody").await;
    let task = text(&team.admin.open_tasks(1).await[0]["id"]);
    let vote = json!({ "outcome": "time_out", "fields": { "reason": "Please be kind." } });
    act(&team.api("Bo").await, &task, "decision", vote.clone()).await.expect(200);
    team.project.run(&["user", "edit", "Maya", "--role", "mods"]).await.success();
    inspect_all(&team, &[("report", &format!("/tasks/{task}"))]).await;
    act(&team.api("Eve").await, &task, "decision", vote).await.expect(200);
    until("the refusal", async || team.admin.get("/api/v1/audit").await.body.to_string().contains("action_failed"))
        .await;
    inspect_all(&team, &[("audit-of-action", "/audit")]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_suggested_reply_becomes_an_article() {
    let model = FakeModel::start().await;
    let team = Team::with(async |project| {
        let ask = "triggers: [{type: message, when: \"input contains '?'\"}]\nentry_point: answer\nnodes:\n\
                   - {name: answer, type: prompt, knowledge: [docs], input: [messages], transitions: {done: END, unknown: staff}}\n\
                   - {name: staff, type: hitl, takeover: true, assignee: billing, title: '{{ input }}', transition: END}";
        project.pipeline("ask", ask).configure_yaml(&model.config()).configure(json!({"knowledge": {"docs": {"folder": "docs"}}}));
        project.write("docs/shipping.md", include_str!("../../../examples/support/docs/shipping.md")).write("docs/scan.pdf", "%PDF");
    })
    .await;
    for (open, (name, question)) in
        (1..).zip([("Ana", "Do you ship to Norway?"), ("Kim", "do you ship to norway too?")])
    {
        model.will(Reply::json(json!({"basis": "none", "sources": [], "reply": "No"})));
        team.telegram.user(name).say(question);
        team.admin.open_tasks(open).await;
    }
    let (task, page) = (team.admin.open_tasks(2).await.remove(0), team.page(Device::DESKTOP, "Bo").await);
    let path = format!("/tasks/{}", text(&task["id"]));
    model.will(Reply::text("Yes, it takes a week."));
    page.goto(&team.url(&path)).await;
    page.click_button("Suggest a reply").await;
    until("the draft", async || page.value("#text").await == "Yes, it takes a week.").await;
    page.click_button("Send reply").await;
    page.see("text=Draft an article").await;
    let run = format!("/runs/{}", text(&task["run_id"]));
    let pages = [
        ("knowledge", "/knowledge"),
        ("knowledge-search", "/knowledge?q=shipping"),
        ("knowledge-article", "/knowledge/new"),
    ];
    inspect_all(
        &team,
        &[&pages[..], &[("knowledge-task", &path), ("knowledge-run", &run), ("knowledge-problems", "/problems")]]
            .concat(),
    )
    .await;

    model.will(Reply::json(json!({"title": "Shipping to Norway", "text": "It takes a week."})));
    page.click_button("Draft an article").await;
    page.click_button("Save the article").await;
    page.see("text=Shipping to Norway").await;
    page.see("text=There are none.").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_step_is_explained_and_its_run_is_upgraded_and_saved_as_a_test() {
    let model = FakeModel::start().await;
    let support = "\
triggers: [{ type: message, when: \"input contains 'leaks'\" }]
inputs:
  amount: { type: number, label: Amount, default: 50 }
entry_point: answer
nodes:
  - { name: answer, type: prompt, instructions: Be kind and brief., input: [messages], transition: review }
  - { name: review, type: hitl, assignee: billing, title: \"Refund of {{ amount }}\", transition: pay }
  - name: pay
    type: terminal
    text: Your refund is on its way.
    output: amount * 1000
";
    let team =
        Team::with(async |project| _ = project.pipeline("kettle", support).configure_yaml(&model.config())).await;
    model.always(|_| Reply::text("I am sorry about that. I will ask for a refund."));
    let mut task = String::new();
    for name in ["Ana", "Kim", "Tom"] {
        task = team.ask(&team.telegram.user(name), Draft::new("My kettle leaks")).await;
    }
    let run = format!("/runs/{}", text(&team.task(&task).await["run_id"]));
    team.project.pipeline(
        "kettle",
        &support
            .replace("* 1000", "* 100")
            .replace("name: review", "name: approval")
            .replace("n: review", "n: approval"),
    );
    team.server.logged("older definition").await;
    let (task, step) = (format!("/tasks/{task}"), format!("{run}/steps/1"));
    let pages = [
        ("upgrade", "/upgrade?pipeline=kettle"),
        ("outdated-run", &run),
        ("outdated-task", &task),
        ("outdated-pipelines", "/pipelines"),
        ("step", &step),
    ];
    inspect_all(&team, &pages).await;

    let page = team.page(Device::DESKTOP, "Maya").await;
    page.goto(&team.url("/upgrade?pipeline=kettle")).await;
    page.click_button("Upgrade 3 runs").await;
    page.see("text=Upgraded 3 runs").await;
    page.goto(&team.url(&task)).await;
    page.click("text=Why? >> nth=0").await;
    page.see("text=Be kind and brief.").await;
    page.goto(&team.url(&run)).await;
    page.click_button("Save as a test").await;
    page.see("#text").await;
    let mut faults = page.accessibility_faults().await;
    if let Ok(folder) = std::env::var("BATON_SCREENSHOTS") {
        page.screenshot(&Path::new(&folder).join("save-as-test.png")).await;
    }

    team.project.pipeline("kettle", &support.replace("Refund of", "Pay back"));
    team.project.run(&["replay", "--offline", "--html", "report.html"]).await;
    faults.extend(inspect(&page, &format!("file://{}/report.html", team.project.path().display()), "replay").await);
    assert_eq!(faults, [""; 0]);
}
