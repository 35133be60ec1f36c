//! The pages' forms, without a browser.

use baton_testkit::{baton::DEADLINE, chat::Draft};
use regex::Regex;
use reqwest::Method;
use serde_json::json;

use super::team::{Team, act, has, html, redirect, text};

#[tokio::test]
async fn a_refused_form_keeps_what_was_typed_and_a_decision_opens_the_next_task() {
    let team = Team::start().await;
    let [first, second, third] = [team.refund(1).await, team.refund(2).await, team.refund(3).await];
    let bo = team.session("Bo").await;
    let decide = async |task: &str, amount: &str| {
        let fields = [("outcome", "approve"), ("revision", "1"), ("field.amount", amount), ("comment", "my reason")];
        bo.post(&format!("/tasks/{task}/decision?role=billing"), &fields).await
    };
    let page = html(decide(&second, "1,500").await, 422);
    ["value=\"1,500\"", "aria-invalid=\"true\"", "Write 1.5 or 1500", "my reason"]
        .iter()
        .for_each(|part| has(&page, part));

    assert_eq!(redirect(&decide(&second, "1,5").await), format!("/tasks/{third}?role=billing"));
    assert_eq!(team.task(&second).await["form"][0]["value"], 1.5);
    has(&bo.page(&format!("/tasks/{second}")).await, "Amount <del>2</del> → <ins>1.5</ins>");
    assert_eq!(redirect(&decide(&third, "3").await), format!("/tasks/{first}?role=billing"));
    has(&html(decide(&third, "3").await, 409), "Approved by Bo");
}

#[tokio::test]
async fn a_form_from_before_a_colleagues_edit_neither_counts_nor_undoes_it() {
    let team = Team::start().await;
    let task = team.refund(900).await;
    act(&team.api("Cy").await, &task, "decision", json!({ "outcome": "approve", "fields": { "amount": 500 } }))
        .await
        .expect(200);
    let fields = [("outcome", "approve"), ("revision", "1"), ("field.amount", "900")];
    let page = html(team.session("Bo").await.post(&format!("/tasks/{task}/decision"), &fields).await, 409);
    ["has changed since", "value=\"500\"", "1 of 2"].iter().for_each(|part| has(&page, part));
}

#[tokio::test]
async fn the_reassign_menu_offers_only_what_will_be_accepted() {
    let team = Team::start().await;
    let (one_vote, two_votes) = (team.refund(5).await, team.refund(900).await);
    let option = Regex::new(r#"<option value="(?:person|role):[^>]+>([^<]+)"#).unwrap();
    let offered = async |name: &str, task: &str| {
        let page = team.session(name).await.page(&format!("/tasks/{task}")).await;
        let menu = page.split_once(r#"id="reassign""#).unwrap_or_default().1;
        option.captures_iter(menu).map(|found| found[1].to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(offered("Bo", &one_vote).await, "Cy Eve admins billing leads mods", "Maya asked for it");
    assert_eq!(offered("Bo", &two_votes).await, "Cy billing");
    assert_eq!(offered("Maya", &two_votes).await, "Bo Cy Eve admins billing leads mods");
}

#[tokio::test]
async fn a_live_page_follows_a_decision_made_on_another_process() {
    let team = Team::start().await;
    let (bo, cy) = (team.session("Bo").await, team.project.token("Cy").await);
    let elsewhere = team.project.serve().await;
    let task = team.refund(5).await;
    let mut stream = bo.request(Method::GET, &format!("/live?task={task}")).send().await.unwrap();
    has(&bo.page(&format!("/tasks/{task}")).await, "Unclaimed");

    elsewhere.api(&cy).decide(&json!(task), "approve").await.expect(200);
    // As the page's script does, it looks again only when it is told to.
    let follow = async {
        loop {
            let event = stream.chunk().await.unwrap().expect("the stream stays open");
            if String::from_utf8_lossy(&event).contains("data: changed")
                && bo.page(&format!("/tasks/{task}")).await.contains("Approved by Cy")
            {
                break;
            }
        }
    };
    tokio::time::timeout(DEADLINE, follow).await.expect("the page is told of the decision");
}

#[tokio::test]
async fn users_text_stays_text_and_their_files_are_never_pages() {
    let team = Team::start().await;
    let words = "appeal <script>alert(1)</script> [a](javascript:alert(1)) ![b](https://x.test/b.png)";
    let draft = Draft::new(words).with_file("a\"b.html", "text/html", "<script>alert(1)</script>");
    let task = team.ask(&team.telegram.user("<img src=x>"), draft).await;
    let eve = team.session("Eve").await;
    let reply = eve.get(&format!("/tasks/{task}")).await;
    has(reply.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'; script-src 'self'");
    let page = html(reply, 200);
    has(&page, "&lt;script&gt;alert(1)");
    for markup in ["<script>alert", "<img", "href=\"javascript"] {
        assert!(!page.contains(markup), "{markup} got through");
    }

    let path = page.split('"').find(|part| part.contains("/files/")).unwrap();
    let file = eve.get(path).await;
    assert_eq!(file.headers["content-type"], "application/octet-stream");
    assert_eq!(file.headers["content-disposition"], "attachment; filename*=UTF-8''a%22b.html");
    assert_eq!(file.headers["x-content-type-options"], "nosniff");

    let other = text(&team.admin.start("appeal", json!({})).await["task_id"]);
    eve.get(&path.replace(&task, &other)).await.expect(404);
}

#[tokio::test]
async fn a_run_is_started_once_from_its_form() {
    let team = Team::start().await;
    let maya = team.session("Maya").await;
    has(&maya.page("/runs/new?pipeline=refund").await, "Refund to");
    has(&html(maya.post("/runs/new?pipeline=refund", &[("field.amount", "-4")]).await, 422), "at least 0");

    let fields = [("field.amount", "42"), ("field.method", "Store credit"), ("once", "x")];
    let (first, again) =
        (maya.post("/runs/new?pipeline=refund", &fields).await, maya.post("/runs/new?pipeline=refund", &fields).await);
    assert_eq!(redirect(&first), redirect(&again));
    team.admin.open_tasks(1).await;
    let page = maya.page(redirect(&first)).await;
    ["Refund 42 EUR", "Looked for an amount", "visited current", "Store credit"]
        .iter()
        .for_each(|part| has(&page, part));
}

#[tokio::test]
async fn try_it_shows_each_command_once_before_its_answer() {
    let borrow = "
triggers: [{ type: command, name: borrow, form: [days] }]
inputs: { days: { type: integer } }
entry_point: lend
nodes: [{ name: lend, type: terminal, text: '{{ messages | length }} heard' }]";
    let team = Team::with(async |project| _ = project.pipeline("borrow", borrow)).await;
    let maya = team.session("Maya").await;
    for command in ["/new", "/status", "/borrow many", "/borrow 5"] {
        maya.post("/try", &[("text", command)]).await.expect(303);
    }
    let (page, bubble) = (maya.page("/try").await, Regex::new("You: </span>([^<]+)").unwrap());
    let own: Vec<_> = bubble.captures_iter(&page).map(|found| found[1].to_owned()).collect();
    assert_eq!(own, ["/status", "/borrow many", "/borrow 5"]);
    let chat = team.admin.get("/api/v1/test-chat").await.expect(200);
    let authors: Vec<_> = chat["messages"].as_array().unwrap().iter().map(|message| text(&message["author"])).collect();
    assert_eq!(authors, ["notice", "command", "notice", "command", "notice", "user", "bot"]);
    has(&page, ">1 heard");
}
