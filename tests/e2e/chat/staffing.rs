//! Tasks whose people change while they are open, and people who are excluded from them.

use baton_testkit::{
    baton::{Api, until},
    chat::Platform,
};
use serde_json::{Value, json};

use super::scene::*;

on_both_platforms!(the_platform_says_whether_an_excluded_member_reads_the_channel);

async fn set_roles(admin: &Api, name: &str, change: Value) {
    let people = admin.get("/api/v1/people").await.expect(200);
    let person = people["items"].as_array().unwrap().iter().find(|person| person["name"] == name).unwrap();
    admin.patch(&format!("/api/v1/people/{}", person["id"].as_str().unwrap()), change).await.expect(200);
}

async fn stuck_tasks(admin: &Api) -> usize {
    admin.get("/api/v1/problems").await.expect(200)["tasks"].as_array().unwrap().len()
}

#[tokio::test]
async fn the_audit_log_shows_each_vote_against_what_its_voter_saw() {
    let fields = "title: 'Refund of {{ amount }}', form: [amount], quorum: 2";
    let scene = Scene::new(Platform::Telegram, &task_pipeline(fields, "Done")).await;
    let (admin, dee) = (scene.project.admin_token().await, scene.web_manager().await);
    let fay = scene.project.user_token("Fay", &["--role", "billing-managers"]).await;
    let server = scene.serve().await;
    server.api(&admin).start("main", json!({"amount": 6000})).await;
    let task = server.api(&dee).open_tasks(1).await.remove(0);
    act(&server.api(&dee), &task, "decision", json!({"outcome": "approve"})).await;
    act(&server.api(&fay), &task, "decision", json!({"outcome": "approve", "fields": {"amount": 60000}})).await;

    let log = server.api(&admin).get("/api/v1/audit?action=voted").await.expect(200);
    let seen = |entry: &Value| json!([entry["actor_name"], entry["task_title"], entry["detail"]["fields"]["amount"]]);
    let votes: Value = log["items"].as_array().unwrap().iter().map(seen).collect();
    assert_eq!(votes, json!([["Fay", "Refund of 60000", 60000], ["Dee", "Refund of 6000", 6000]]));
}

#[tokio::test]
async fn a_vote_goes_with_its_voters_role_and_a_task_with_nobody_left_is_a_problem() {
    let scene = Scene::new(Platform::Telegram, &task_pipeline("quorum: 2", "Done")).await;
    scene.set_managers(&[scene.bo.account()], &[scene.staff.address()]);
    let (admin, dee) = (scene.project.admin_token().await, scene.web_manager().await);
    let mut server = scene.serve().await;
    let (admin, dee) = (server.api(&admin), server.api(&dee));
    let card = scene.ask_for_refund().await;
    let task = dee.open_tasks(1).await.remove(0);
    act(&dee, &task, "decision", json!({"outcome": "approve"})).await;

    set_roles(&admin, "Dee", json!({"roles": []})).await;
    has(&scene.bo.press(&card, "Approve").answer().await, "More votes are needed");
    until("the task to be a problem", async || stuck_tasks(&admin).await == 1).await;
    let voided = admin.get("/api/v1/audit?action=vote_voided").await.expect(200);
    assert_eq!(voided["items"][0]["detail"]["person"]["name"], "Dee");

    set_roles(&admin, "Dee", json!({"roles": ["billing-managers"]})).await;
    until("the problem to go", async || stuck_tasks(&admin).await == 0).await;
    set_roles(&admin, "Dee", json!({"disabled": true})).await;
    until("the problem to be back", async || stuck_tasks(&admin).await == 1).await;

    server.kill().await;
    scene.set_managers(&[scene.bo.account(), scene.cy.account()], &[scene.staff.address()]);
    server.restart().await;
    until("a change made while Baton was down to count", async || stuck_tasks(&admin).await == 0).await;
    scene.cy.press(&card, "Approve").answer().await;
    scene.ana.dm().shows("Done").await;
}

#[tokio::test]
async fn a_name_that_resolves_to_nobody_is_no_exclusion() {
    let scene = Scene::new(Platform::Telegram, &task_pipeline("exclude: input", "Done")).await;
    let (admin, _) = (scene.project.admin_token().await, scene.web_manager().await);
    let server = scene.serve().await;
    let admin = server.api(&admin);
    let start = async |name: &str| {
        admin.post("/api/v1/runs?wait=true", json!({"pipeline": "main", "input": name})).await.expect(201)
    };
    // Cy is listed by account, and is no person.
    has(start("Cy").await["error"].as_str().unwrap(), "nobody of that name is known");
    for known in ["dee", "@Dee", &scene.cy.account(), "1497549923779084388", "<@1497549923779084388>"] {
        assert_eq!(start(known).await["status"], "waiting", "{known}");
    }
}

async fn the_platform_says_whether_an_excluded_member_reads_the_channel(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("title: 'About {{ input }}', exclude: input", "Done")).await;
    let mut members = vec![scene.bo.account()];
    members.extend((platform == Platform::Discord).then(|| scene.chat.discord_role()));
    scene.set_managers(&members, &[scene.staff.address()]);
    // Cy is in the room without being listed, and Eve is not in it.
    scene.staff.set_readers(&[&scene.bo, &scene.cy]);
    let _server = scene.serve().await;

    for outsider in [scene.eve.id().to_string(), "1497549923779084388".into()] {
        scene.ana.say(&outsider);
        let card = scene.staff.next().await;
        has(&scene.bo.press(&card, "Approve").answer().await, "Done");
        assert_eq!(scene.ana.dm().next().await.text, "Done");
    }

    scene.ana.say(&scene.cy.account());
    let notice = scene.staff.next().await;
    assert!(notice.text.contains("only in the inbox") && notice.buttons.is_empty(), "{}", notice.text);
    let card = scene.bo.dm().shows(&format!("About {}", scene.cy.account())).await;
    has(&scene.bo.press(&card, "Approve").answer().await, "Done");
    scene.settled().await;
    assert!(scene.staff.texts().iter().all(|text| !text.contains(&scene.cy.account())));
}

#[tokio::test]
async fn discord_is_asked_whether_an_earlier_voter_still_holds_the_role() {
    let scene = Scene::new(Platform::Discord, &task_pipeline("quorum: 2", "Done")).await;
    let role = scene.chat.discord_role();
    scene.set_managers(std::slice::from_ref(&role), &[scene.staff.address()]);
    [&scene.bo, &scene.cy, &scene.eve].iter().for_each(|member| member.set_discord_roles(&[&role]));
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    has(&scene.bo.press(&card, "Approve").answer().await, "More votes are needed");

    scene.bo.set_discord_roles(&[]);
    scene.chat.set_members_unavailable(true);
    has(&scene.cy.press(&card, "Approve").answer().await, "Discord cannot be asked");
    scene.chat.set_members_unavailable(false);
    has(&scene.cy.press(&card, "Approve").answer().await, "More votes are needed");
    has(&scene.eve.press(&card, "Approve").answer().await, "Done");
    has(&scene.closed(&card).await.text, "2 of 2 (Cy, Eve)");
}

#[tokio::test]
async fn a_card_stays_out_of_a_group_whose_members_telegram_will_not_name() {
    let scene = Scene::new(Platform::Telegram, &task_pipeline("exclude: input", "Done")).await;
    scene.set_managers(&[scene.bo.account()], &[scene.staff.address()]);
    scene.chat.set_members_unavailable(true);
    let _server = scene.serve().await;
    scene.ana.say(&scene.cy.account());
    has(&scene.staff.next().await.text, "only in the inbox");
}
