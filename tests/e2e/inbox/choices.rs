//! What is submitted is what the person chose, whatever has changed meanwhile.

use baton_testkit::{baton::Project, browser::Device, chat::Draft};
use serde_json::json;

use super::{
    browser::{LIVE, open},
    team::{Team, act, has, html, items, lacks, text},
};

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn ticks_stay_in_their_own_list_through_a_reload_a_refusal_and_an_update() {
    let grants = async |project: &Project| _ = project.pipeline("grants", include_str!("pipelines/grants.yaml"));
    let team = Team::with(grants).await;
    let run = team.admin.start("grants", json!({})).await;
    let (task, page) = (text(&run["task_id"]), team.page(Device::PHONE, "Bo").await);
    open(&team, &page, &task).await;
    page.click("role=checkbox[name='export']").await;
    page.reload().await;
    page.see(LIVE).await;
    assert_eq!(page.texts(".boxes label:has(:checked)").await, ["export"]);

    page.fill("role=textbox[name='Hours']", "many").await;
    page.click_button("Approve").await;
    page.see("[aria-invalid=true]").await;
    let mut db = team.project.database().connect().await;
    sqlx::query("update tasks set title = 'Grant access today'").execute(&mut db).await.unwrap();
    act(&team.api("Cy").await, &task, "claim", json!({})).await.expect(200);
    page.see("#task-title:has-text('today')").await;
    page.fill("role=textbox[name='Hours']", "2").await;
    page.click_button("Approve").await;

    let state = team.admin.run_when(&run, "completed").await["state"].take();
    assert_eq!(json!([state["systems"], state["rights"]]), json!([[], ["export"]]));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_reply_that_is_being_written_when_the_task_closes_becomes_a_note_only_by_choice() {
    let team = Team::start().await;
    let chat = team.ask(&team.telegram.user("Ana"), Draft::new("/human")).await;
    let page = team.page(Device::PHONE, "Bo").await;
    open(&team, &page, &chat).await;
    page.fill("#text", "One moment").await;
    page.see("role=button[name='Send reply']").await;
    team.api("Cy").await.decide(&json!(chat), "done").await.expect(200);
    page.see("text=This reply has not been sent").await;
    page.press("Control+Enter").await;
    page.see("text=Cy has already decided").await;
    assert_eq!((page.value("#text").await, page.texts(".note").await.len()), ("One moment".into(), 0));

    page.click("#kind-note").await;
    page.gone("text=Reply to user").await;
    page.click_button("Add note").await;
    page.see(".note:has-text('One moment')").await;
}

#[tokio::test]
async fn a_refused_reply_comes_back_as_a_reply() {
    let team = Team::start().await;
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 5")).await;
    team.api("Cy").await.decide(&json!(task), "approve").await.expect(200);
    let fields = [("kind", "reply"), ("text", "Which order?")];
    let page = html(team.session("Bo").await.post(&format!("/tasks/{task}/messages"), &fields).await, 409);
    ["data-unavailable checked", "Which order?"].iter().for_each(|part| has(&page, part));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_stale_roles_form_changes_only_what_was_ticked_or_unticked() {
    let team = Team::start().await;
    team.change("Eve", json!({ "admin": true, "roles": ["mods", "leads"] })).await;
    let page = team.page(Device::DESKTOP, "Maya").await;
    page.goto(&team.url(&format!("/people/{}", team.person("Eve").await))).await;
    team.change("Eve", json!({ "admin": false, "roles": ["mods", "night"] })).await;
    page.click("role=checkbox[name='billing']").await;
    page.click("role=checkbox[name='mods']").await;
    page.click_button("Save roles").await;
    page.see("text=Roles saved").await;

    let people = items(&team.admin.get("/api/v1/people").await.expect(200));
    let eve = people.iter().find(|person| person["name"] == "Eve").unwrap();
    assert_eq!(json!([eve["admin"], eve["roles"]]), json!([false, ["billing", "night"]]));
}

#[tokio::test]
async fn a_vote_can_be_changed_with_a_reason() {
    let team = Team::start().await;
    let (task, bo) = (team.refund(900).await, team.session("Bo").await);
    let path = format!("/tasks/{task}");
    lacks(&bo.page(&path).await, "You voted");
    bo.post(&format!("{path}/decision"), &[("outcome", "approve"), ("revision", "1")]).await.expect(303);
    let page = bo.page(&path).await;
    ["You voted", "name=\"comment\""].iter().for_each(|part| has(&page, part));
}
