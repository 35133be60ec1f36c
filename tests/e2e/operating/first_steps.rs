//! `demo`, `init`, `user` and `token`.

use baton_testkit::{
    baton::until,
    chat::{FakeChat, Platform},
    model::{self, FakeModel},
};
use serde_json::json;

use super::{APPROVAL, project};

const DEMO: [&str; 2] = ["--config", ".baton/demo/baton.yaml"];

#[tokio::test]
async fn the_demo_needs_nothing_and_goes_live_with_a_token_and_a_model() {
    let project = project();
    let mut demo = project.command(&["demo"]).serve().await;
    let link = demo.sign_in_link().await;
    assert_eq!(demo.api("").get(link.strip_prefix(demo.url()).unwrap()).await.status, 200);
    let token = project.run(&[&DEMO[..], &["token", "create", "admin"]].concat()).await.success();
    assert!(project.run(&["user", "list"]).await.failure(1).contains(&DEMO.join(" ")));
    let slip = project.run(&[&DEMO[..], &["user", "add", "Cy", "--role", "biling-managers"]].concat()).await;
    assert!(slip.stderr.contains("did you mean `billing-managers`?"), "{slip:?}");
    let admin = demo.api(token.trim());
    let ask = async |text: &str| admin.post("/api/v1/test-chat", json!({ "text": text })).await.expect(200);
    ask("How do I make a backup?").await;
    until("the answer", async || admin.get("/api/v1/test-chat").await.body.to_string().contains("baton backup")).await;
    ask("/ticket My kettle leaks").await;
    let ticket = admin.open_tasks(1).await.remove(0);
    assert_eq!(ticket["title"], "My kettle leaks");
    admin.post(&format!("/api/v1/tasks/{}/close", ticket["id"].as_str().unwrap()), json!({})).await.expect(200);
    assert_eq!(demo.terminate().await, Some(0));

    let (telegram, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    project.write(".env", format!("TELEGRAM_BOT_TOKEN={}\nTELEGRAM_API_URL={}\n", telegram.token(), telegram.url()));
    let demo =
        project.command(&["demo"]).env("OPENAI_BASE_URL", model.base_url()).env("OPENAI_API_KEY", model::API_KEY);
    let demo = demo.env("OPENAI_MODEL", model::MODEL).serve().await;
    let (ana, admin) = (telegram.user("Ana"), demo.api(token.trim()));
    ana.say("Refund 300");
    admin.decide(&admin.open_tasks(1).await[0]["id"], "approve").await.expect(200);
    ana.dm().shows("Your refund of 300 is approved.").await;

    model.will(model::Reply::text("We open at nine."));
    ana.say("Tell me when you open");
    ana.dm().shows("We open at nine.").await;
    model.will(model::Reply::json(json!({"basis": "passages", "sources": [1], "reply": "With `baton backup`."})));
    ana.say("How do I make a backup?");
    ana.dm().shows("Backups").await;
}

#[tokio::test]
async fn init_writes_a_project_that_passes_its_checks_and_overwrites_nothing() {
    let project = project();
    project.run(&["init"]).await.success();
    assert!(project.run(&["check"]).await.success().contains("all fine"));
    assert!(project.run(&["test", "pipelines"]).await.success().contains("8 passed"));

    project.pipeline("refund", "mine");
    assert!(project.run(&["init"]).await.failure(1).contains("exists already"));
    assert_eq!(std::fs::read_to_string(project.path().join("pipelines/refund.yaml")).unwrap(), "mine");
}

#[tokio::test]
async fn every_example_is_a_template_that_names_no_stranger_as_an_approver() {
    for template in ["tickets", "support", "refunds", "moderation", "onboarding", "digest", "access"] {
        let project = project();
        let printed = project.run(&["init", "--template", template]).await.success();
        assert!(project.run(&["check"]).await.success().contains("all fine"));
        assert_eq!(printed.contains("STRIPE_KEY"), template == "refunds", "{printed}");
        let config = std::fs::read_to_string(project.path().join("baton.yaml")).unwrap();
        assert!(!config.contains("members: [\""), "{config}");
    }
    assert!(project().run(&["init", "--template", "ticket"]).await.failure(2).contains("tickets"));
}

#[tokio::test]
async fn on_a_terminal_init_checks_a_token_and_makes_the_first_admin() {
    for (platform, address, link) in
        [(Platform::Discord, "DISCORD_API_URL", "/oauth2/authorize"), (Platform::Telegram, "TELEGRAM_API_URL", "t.me/")]
    {
        let (project, chat) = (project(), FakeChat::start(platform).await);
        project.write(".env", format!("{address}={}", chat.url()));
        let (wrong, pasted) = (format!("{}x", chat.token()), format!(" \"{}\" ", chat.token()));
        let dialogue = [("hidden", &*wrong), ("hidden", &pasted), ("first admin", "Maya")];
        let shown = project.command(&["init"]).converse(&dialogue).await;
        assert!(shown.contains("FAULT") && shown.contains(link) && !shown.contains(chat.token()), "{shown}");
        assert!(shown.contains("/sign-in/link/"), "{shown}");

        let server = project.serve().await;
        chat.connected().await;
        let (ana, maya) = (chat.user("Ana"), server.api(&project.token("Maya").await));
        ana.say("Refund 300");
        maya.decide(&maya.open_tasks(1).await[0]["id"], "approve").await.expect(200);
        ana.dm().shows("Your refund of 300 is approved.").await;
    }
}

/// The steps of docs/discord.md and docs/telegram.md.
async fn from_no_bot_to_a_first_approval(platform: Platform, variables: [&str; 2]) {
    let (project, chat) = (project(), FakeChat::start(platform).await);
    let edit_config = |from: &str, to: &str| {
        let config = std::fs::read_to_string(project.path().join("baton.yaml")).unwrap();
        assert!(config.contains(from), "{config}");
        project.write("baton.yaml", config.replace(from, to));
    };
    project.run(&["init"]).await.success();
    project.write(".env", format!("{}={}\n{}={}\n", variables[0], chat.token(), variables[1], chat.url()));
    let findings = project.run(&["doctor"]).await.success();
    assert!(findings.contains(&format!(".env has {}", variables[0])), "{findings}");
    edit_config(&format!("# {}:", platform.name()), &format!("{}:", platform.name()));
    let findings = project.run(&["doctor"]).await.success();
    assert!(findings.contains("https://") && !findings.contains(".env has"), "{findings}");

    let server = project.serve().await;
    let (maria, ana, staff) = (chat.user("Maria"), chat.user("Ana"), chat.group("staff"));
    chat.offers_command("whoami").await;
    maria.command(&staff, "whoami", &[]).await;
    let ids = staff.shows(&maria.account()).await;
    assert!(ids.text.contains(&staff.address()), "{}", ids.text);
    let role = json!({"members": [maria.account()], "channels": [staff.address()]});
    edit_config("billing-managers: { members: [] }", &format!("billing-managers: {role}"));
    server.logged("reloaded the configuration").await;

    ana.say("Refund 300");
    let press = maria.press(&staff.shows("Refund of 300").await, "Approve");
    match platform {
        Platform::Discord => _ = press.modal().await.submit(&[]),
        Platform::Telegram => _ = maria.reply(&staff.shows("Now: 300").await, "300"),
    }
    ana.dm().shows("Your refund of 300 is approved.").await;
}

#[tokio::test]
async fn the_discord_guide_leads_to_a_first_approval() {
    from_no_bot_to_a_first_approval(Platform::Discord, ["DISCORD_TOKEN", "DISCORD_API_URL"]).await;
}

#[tokio::test]
async fn the_telegram_guide_leads_to_a_first_approval() {
    from_no_bot_to_a_first_approval(Platform::Telegram, ["TELEGRAM_BOT_TOKEN", "TELEGRAM_API_URL"]).await;
}

#[tokio::test]
async fn people_and_tokens_count_at_once_while_serving() {
    let project = project().with_database().await;
    let mut server = project.pipeline("approval", APPROVAL).serve().await;
    let admin = server.api(&project.admin_token().await);
    let run = admin.start("approval", json!({})).await;

    let added = project.run(&["user", "add", "Bo", "--link", "telegram:7"]).await.success();
    assert!(added.contains("Bo (roles: none; accounts: telegram:7)"), "{added}");
    assert!(added.contains(&format!("{}/sign-in/link/", server.url())), "{added}");
    let bo = server.api(&project.token("bo").await);
    assert_eq!(bo.decide(&run["task_id"], "approve").await.status, 403);
    project.run(&["user", "edit", "Bo", "--role", "managers"]).await.success();
    bo.decide(&run["task_id"], "approve").await.expect(200);

    project.run(&["user", "edit", "Bo", "--disabled", "true"]).await.success();
    until("Bo's token to stop working", async || bo.get("/api/v1/me").await.status == 401).await;
    assert_eq!(project.run(&["user", "list"]).await.success().lines().count(), 2);
    let demoted = project.run(&["user", "edit", "admin", "--remove-role", "admins"]).await.success();
    assert!(demoted.contains("roles: none"), "{demoted}");

    server.kill().await;
    let link = project.run(&["user", "login", "admin"]).await.success();
    assert!(link.starts_with("http://127.0.0.1:8080/"), "{link}");
}

#[tokio::test]
async fn mistakes_about_people_are_explained() {
    let project = project().with_database().await;
    project.add_user("Maria", "a long enough password\r\n", &[]).await;
    for (args, expected) in [
        (&["user", "add", "maria"][..], "already called"),
        (&["user", "add", "Bo", "--link", "bo@example.com"], "is not an address"),
        (&["user", "add", "Bo", "--password-stdin"], "no password"),
        (&["user", "edit", "Maria", "--remove-role", "managers"], "no admin gave"),
        (&["token", "create", "Marie"], "did you mean Maria?"),
        (&["user", "login", "Zed"], "nobody is called Zed"),
    ] {
        let message = project.run(args).await.failure(1);
        assert!(message.contains(expected), "{args:?}: {message}");
    }
}
