//! Replying in a browser: who will read it, saved replies, files, and what shows that a user has written.

use baton_testkit::{browser::Device, chat::Draft};
use serde_json::json;

use super::team::{Team, has};

/// Pastes or drops a picture on the composer.
fn bring(event: &str, name: &str) -> String {
    format!(
        "{{ const files = new DataTransfer(), options = {{ bubbles: true, cancelable: true }};
            files.items.add(new File([new Uint8Array([0x89, 0x50, 0x4e, 0x47])], '{name}', {{ type: 'image/png' }}));
            document.querySelector('#text').dispatchEvent('{event}' === 'paste'
                ? new ClipboardEvent('paste', {{ ...options, clipboardData: files }})
                : new DragEvent('drop', {{ ...options, dataTransfer: files }})); }}"
    )
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_saved_reply_and_two_pictures_go_privately() {
    let team = Team::start().await;
    let (ana, group) = (team.telegram.user("Ana Souza"), team.telegram.group("Support"));
    team.admin
        .post("/api/v1/saved-replies", json!({"name": "card", "text": "{first_name}, is it 4242?"}))
        .await
        .expect(200);
    ana.command(&group, "human", &[]).await;
    let task = team.admin.open_tasks(1).await.remove(0);
    let page = team.page(Device::DESKTOP, "Bo").await;
    page.goto(&team.url(&format!("/tasks/{}", task["id"].as_str().unwrap()))).await;
    page.see("text=Everybody in Support will read this").await;
    page.click("#privately").await;
    page.click("#text").await;
    page.type_text("/ca").await;
    page.press("Enter").await;
    assert_eq!(page.value("#text").await, "Ana, is it 4242?");
    for (event, name) in [("paste", "one.png"), ("drop", "two.png")] {
        page.evaluate(&bring(event, name)).await;
        page.see(&format!("role=button[name='Remove {name}']")).await;
    }
    page.click_button("Send reply").await;
    ana.dm().shows("is it 4242?").await;
    assert!(ana.dm().file("one.png").await.is_picture && ana.dm().file("two.png").await.is_picture);
    page.see("text=Only Ana Souza").await;
    page.gone(".attached button").await;
    assert!(!group.texts().concat().contains("4242"));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_list_and_the_title_show_what_is_new_and_ticks_survive_that() {
    let team = Team::start().await;
    let (first, second) = (team.refund(10).await, team.refund(20).await);
    let page = team.page(Device::DESKTOP, "Bo").await;
    for task in [&first, &second] {
        page.click(&format!("#pick-{task}")).await;
    }
    let chat = team.ask(&team.telegram.user("Ana"), Draft::new("/human")).await;
    page.hover("#queue-title").await;
    page.see(&format!("#row-{chat}.unread")).await;
    has(page.evaluate("document.title").await.as_str().unwrap(), "(3) ");
    page.click_button("Claim these").await;
    page.see("text=Claimed 2 tasks").await;
    page.gone("#bulk").await;
    page.click(&format!("#row-{chat}")).await;
    page.gone(&format!("#row-{chat}.unread")).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn whoever_asks_for_notifications_gets_one_when_a_user_writes() {
    let team = Team::start().await;
    let (ana, page) = (team.telegram.user("Ana"), team.page(Device::DESKTOP, "Bo").await);
    let stand_in = "window.Notification = class {
        static permission = 'granted';
        static requestPermission = async () => 'granted';
        constructor(title) { document.body.dataset.notified = title; }
    }; null";
    page.evaluate(stand_in).await;
    page.click("#notifications").await;
    page.see("#notifications[aria-pressed=true]").await;
    team.ask(&ana, Draft::new("/human")).await;
    // Whatever is there when it begins to listen is not news, so she writes until it is.
    baton_testkit::baton::until("a notification", async || {
        ana.say("Hello?");
        page.evaluate("new Promise((done) => setTimeout(() => done(document.body.dataset.notified), 500))")
            .await
            .is_string()
    })
    .await;
}
