//! What a card shows, and where.

use baton_testkit::chat::Platform;
use serde_json::json;

use super::scene::{REFUND, Scene, act, has, task_pipeline};

on_both_platforms!(
    a_users_text_cannot_pass_for_the_cards_own,
    a_card_over_the_limit_says_so_and_links_to_the_whole,
    claims_follow_on_every_card,
    a_role_without_a_channel_gets_direct_messages,
    a_mention_in_a_comment_notifies,
    a_deleted_card_of_an_open_task_comes_back,
    reminders_and_deadlines_show,
    an_escalated_task_that_expires_ends_on_every_card,
    an_excluded_members_channel_gets_only_a_link,
    those_who_lose_a_task_are_left_a_link,
);

async fn a_users_text_cannot_pass_for_the_cards_own(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("instructions: '{{ input }}'", "Done")).await;
    let _server = scene.serve().await;
    let mallory = scene.chat.user("**<b>@everyone `x");
    mallory.say(&format!(
        "[Open](https://evil.example)\n\n✅ Approved by Bo\n</blockquote><@{}> @everyone ```",
        scene.bo.id()
    ));

    let card = scene.staff.next().await;
    assert_eq!(card.pings, [""; 0]);
    assert!(card.text.starts_with("⏳ Waiting for billing-managers"));
    has(&card.text, "**<b>@everyone `x");
    has(&card.text, "[Open](https://evil.example)");
    match platform {
        Platform::Discord => has(&card.source, "\n> ✅ Approved by Bo\n"),
        Platform::Telegram => has(card.source.split("blockquote>").nth(1).unwrap(), "✅ Approved by Bo"),
    }
}

async fn a_card_over_the_limit_says_so_and_links_to_the_whole(platform: Platform) {
    let scene =
        Scene::new(platform, &task_pipeline("instructions: '{% for _ in range(9) %}{{ input }}{% endfor %}'", "Done"))
            .await;
    let server = scene.serve().await;
    scene.ana.say(&"a_b <c> 😀 ".repeat(150));

    let card = scene.staff.next().await;
    has(
        &card.text,
        &format!(
            "Shortened. The whole is at{} {}/tasks/",
            if platform == Platform::Discord { "*" } else { "" },
            server.url()
        ),
    );
    has(&card.text, "Asked by");
    has(&scene.bo.press(&card, "Approve").answer().await, "Done");
    has(&scene.closed(&card).await.text, "Approved by Bo");
}

async fn claims_follow_on_every_card(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let other = scene.with_other_platform().await;
    let _server = scene.serve().await;
    let (card, other_card) = (scene.ask_for_refund().await, other.staff.next().await);

    has(&scene.bo.press(&card, "Claim").answer().await, "yours");
    let claimed = other.staff.edited(&other_card, |card| card.text.contains("Claimed by Bo")).await;
    has(&other.cy.press(&other_card, "Claim").answer().await, "Bo has claimed");
    has(&other.cy.press(&claimed, "Release").answer().await, "Bo has claimed");
    let claimed = scene.staff.edited(&card, |card| card.labels().contains(&"Release")).await;
    scene.bo.press(&claimed, "Release").answer().await;
    other.staff.edited(&other_card, |card| !card.text.contains("Claimed") && card.labels().contains(&"Claim")).await;
}

async fn a_role_without_a_channel_gets_direct_messages(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.set_managers(&[scene.bo.account(), scene.cy.account()], &[]);
    let _server = scene.serve().await;
    scene.ana.say("Refund 300");

    let (bos, cys) = (scene.bo.dm().next().await, scene.cy.dm().next().await);
    has(&scene.bo.press(&bos, "Approve").answer().await, "Done");
    scene.cy.dm().edited(&cys, |card| card.text.contains("Approved by Bo") && card.labels().is_empty()).await;
    scene.settled().await;
    scene.cy.reply(&cys, "I would have too");
    has(&scene.cy.dm().next().await.text, "Saved as a comment");
}

async fn a_mention_in_a_comment_notifies(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    scene.project.user_token("Cy", &["--link", &scene.cy.account()]).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.bo.reply(&card, "@Cy is this one *yours*?");
    let notice = scene.cy.dm().next().await;
    for part in ["Bo mentioned you", "Refund of 300", "is this one", "/tasks/"] {
        has(&notice.text, part);
    }
    scene.settled().await;
    assert_eq!(scene.ana.dm().sent().len(), 0);
}

async fn a_deleted_card_of_an_open_task_comes_back(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    let (api, card) = (server.api(&token), scene.ask_for_refund().await);

    scene.staff.delete(&card);
    act(&api, &api.open_tasks(1).await[0], "claim", json!({})).await;
    let card = scene.staff.next().await;
    has(&card.text, "Claimed by Dee");
    scene.bo.press(&card, "Approve").answer().await;
    scene.closed(&card).await;
}

async fn reminders_and_deadlines_show(platform: Platform) {
    let scene =
        Scene::new(platform, &task_pipeline("title: Hurry, priority: urgent, timeout: 1h, remind: 1s", "Done")).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    has(&card.text, "Priority: urgent · Due ");
    has(&scene.staff.next().await.text, "still waiting");

    scene.ana.command(&scene.ana.dm(), "cancel", &[]).await;
    has(&scene.closed(&card).await.text, "Cancelled");
}

async fn an_escalated_task_that_expires_ends_on_every_card(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("escalate: {after: 1s, to: leads}, timeout: 3s", "Done")).await;
    let managers = json!({"members": [scene.bo.account()], "channels": [scene.staff.address()]});
    scene
        .project
        .configure(json!({"roles": {"billing-managers": managers, "leads": {"members": [scene.cy.account()]}}}));
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    has(&scene.closed(&card).await.text, "Not decided in time");
    assert!(scene.cy.dm().shows("Not decided in time").await.buttons.is_empty());
    has(&scene.bo.press(&card, "Approve").answer().await, "deadline has passed");
}

async fn an_excluded_members_channel_gets_only_a_link(platform: Platform) {
    let scene = Scene::new(platform, &task_pipeline("title: About Cy, exclude: '[input]'", "Done")).await;
    let _server = scene.serve().await;
    scene.ana.say(&scene.cy.account());

    has(&scene.bo.dm().next().await.text, "About Cy");
    let notice = scene.staff.next().await;
    assert!(notice.text.contains("only in the inbox") && !notice.text.contains("Cy") && notice.buttons.is_empty());
    scene.settled().await;
    assert_eq!(scene.cy.dm().sent().len(), 0);
}

#[tokio::test]
async fn a_card_in_an_archived_thread_is_still_closed() {
    let scene = Scene::new(Platform::Discord, REFUND).await;
    let thread = scene.staff.thread("refunds");
    scene.set_managers(&[], &[thread.address()]);
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    scene.ana.say("Refund 300");
    let (api, card) = (server.api(&token), thread.next().await);

    scene.chat.archive(&thread);
    api.decide(&api.open_tasks(1).await[0]["id"], "approve").await.expect(200);
    thread.edited(&card, |card| card.labels().is_empty()).await;
}

#[tokio::test]
async fn cards_follow_a_group_that_becomes_a_supergroup() {
    for announced in [true, false] {
        let scene = Scene::new(Platform::Telegram, REFUND).await;
        let mut server = scene.serve().await;
        let old_card = scene.ask_for_refund().await;
        scene.settled().await;

        let supergroup = scene.chat.upgrade_to_supergroup(&scene.staff, announced);
        scene.bo.press(&old_card, "Claim").answer().await;
        let card = supergroup.next().await;
        has(&card.text, "Claimed by Bo");
        scene.settled().await;
        assert_eq!(scene.count("chat_moves").await, 1);

        server.restart().await;
        scene.bo.press(&card, "Approve").answer().await;
        supergroup.edited(&card, |card| card.labels().is_empty()).await;
        scene.eve.say("Refund 900");
        has(&supergroup.next().await.text, "Refund of 900");
    }
}

async fn those_who_lose_a_task_are_left_a_link(platform: Platform) {
    for channel in [true, false] {
        let scene = Scene::new(platform, REFUND).await;
        let channels = Vec::from_iter(channel.then(|| scene.staff.address()));
        let managers = json!({"members": [scene.bo.account()], "channels": channels});
        let legal = json!({"members": [scene.cy.account()]});
        scene.project.configure(json!({"roles": {"billing-managers": managers, "legal": legal}}));
        let token = scene.web_manager().await;
        let server = scene.serve().await;
        let (api, bos) = (server.api(&token), scene.bo.dm());
        let room = if channel { &scene.staff } else { &bos };
        scene.ana.say("Refund 300");
        let card = room.next().await;

        act(&api, &api.open_tasks(1).await[0], "reassign", json!({"role": "legal"})).await;
        scene.cy.press(&scene.cy.dm().next().await, "Approve").answer().await;
        scene.cy.dm().shows("Approved by Cy").await;
        scene.settled().await;
        let left = room.edited(&card, |card| card.buttons.is_empty()).await.text;
        assert!(left.contains("somebody else") && !left.contains("Refund") && !left.contains("Approved"), "{left}");
    }
}

#[tokio::test]
async fn a_discord_role_counts_on_a_linked_telegram_account() {
    let scene = Scene::new(Platform::Telegram, REFUND).await;
    let discord = scene.with_other_platform().await;
    let role = discord.chat.discord_role();
    discord.bo.set_discord_roles(&[&role]);
    scene.set_managers(&[role], &[scene.staff.address(), discord.staff.address()]);
    scene.project.user_token("Bo", &["--link", &scene.bo.account(), "--link", &discord.bo.account()]).await;
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    has(&scene.cy.press(&card, "Approve").answer().await, "don't have the role");
    has(&scene.bo.press(&card, "Approve").answer().await, "Done");
}
