//! Slash commands.

use baton_testkit::{baton::DatabaseProxy, chat::Platform};
use serde_json::json;

use super::scene::{ECHO, REFUND, Scene, has};

on_both_platforms!(
    a_pipelines_command_takes_typed_options,
    a_pipeline_replaces_start_and_a_full_menu_keeps_the_built_in_commands,
    status_cancel_and_new,
    help_and_whoami,
    tasks_are_listed_for_staff_alone
);

const CLAIM: &str = "
triggers: [{type: command, name: claim_back, description: Claim money back, form: [amount, Reason]}]
inputs:
  Reason: {type: string, options: [broken, late], default: late}
  amount: {type: number, label: Amount, required: true, min: 1}
entry_point: tell
nodes: [{name: tell, type: send, text: '{{ amount * 2 }} for {{ Reason }}', transition: END}]
";

async fn a_pipelines_command_takes_typed_options(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    scene.chat.offers_command("help").await;
    scene.project.pipeline("claim", CLAIM);
    let (dm, name) = (scene.ana.dm(), "claim_back");

    scene.ana.command(&dm, name, &[("amount", json!(20.5)), ("reason", json!("broken"))]).await;
    dm.shows("41 for broken").await;
    scene.ana.command(&dm, name, &[("amount", json!(0))]).await;
    dm.shows("Amount must be at least 1").await;
    if platform == Platform::Telegram {
        scene.ana.say("4");
        dm.shows("8 for").await;
    }
    if platform == Platform::Discord {
        let options = scene.chat.registered(name).unwrap()["options"].take();
        assert_eq!(
            json!([options[0]["type"], options[0]["required"], options[1]["choices"][0]["name"]]),
            json!([10, true, "broken"])
        );
    }
}

async fn a_pipeline_replaces_start_and_a_full_menu_keeps_the_built_in_commands(platform: Platform) {
    let names = ["start".to_owned()].into_iter().chain((1..=100).map(|number| format!("extra{number}")));
    let triggers: Vec<_> = names.map(|name| json!({ "type": "command", "name": name })).collect();
    let greeting = json!({ "name": "greet", "type": "terminal", "text": "You ran {{ input }}." });
    let pipeline = json!({ "triggers": triggers, "entry_point": "greet", "nodes": [greeting] });
    let scene = Scene::new(platform, &pipeline.to_string()).await;
    let _server = scene.serve().await;
    scene.chat.offers_command("whoami").await;
    let dm = scene.ana.dm();
    scene.ana.command(&dm, "start", &[]).await;
    dm.shows("You ran /start.").await;
    if platform == Platform::Telegram {
        scene.ana.say("/extra100");
        dm.shows("You ran /extra100.").await;
    }
}

#[tokio::test]
async fn on_telegram_missing_options_are_asked_for() {
    let scene = Scene::new(Platform::Telegram, CLAIM).await;
    let _server = scene.serve().await;
    let dm = scene.ana.dm();
    scene.ana.command(&dm, "claim_back", &[]).await;
    has(&dm.next().await.text, "Amount");
    scene.ana.say("4");
    assert_eq!(dm.next().await.text, "8 for late");
}

#[tokio::test]
async fn on_telegram_other_bots_commands_are_left_alone() {
    let scene = Scene::new(Platform::Telegram, ECHO).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby");
    for text in ["/status@other_bot", "/roll", "/STATUS@Baton_Test_Bot"] {
        scene.ana.say_in(&lobby, text);
    }
    scene.chat.drained().await;
    scene.settled().await;
    assert_eq!(lobby.texts(), ["Nothing is in progress."]);

    scene.ana.say("/roll");
    has(&scene.ana.dm().next().await.text, "I don't know that command");
    scene.ana.say("/etc/hosts is a file");
    has(&scene.ana.dm().next().await.text, "You said: /etc/hosts");
}

async fn status_cancel_and_new(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    let lobby = scene.chat.group("lobby").thread("side");
    scene.ana.mention(&lobby, "Refund 300");
    let card = scene.staff.next().await;

    for (command, answer) in [
        ("status", "with the team"),
        ("new", "Starting afresh"),
        ("cancel", "Cancelled"),
        ("status", "Nothing is in progress"),
    ] {
        scene.ana.command(&lobby, command, &[]).await;
        let told = lobby.next().await;
        has(&told.text, answer);
        assert_eq!(told.private, platform == Platform::Discord);
    }
    has(&scene.closed(&card).await.text, "Cancelled");
}

async fn help_and_whoami(platform: Platform) {
    let scene = Scene::new(platform, CLAIM).await;
    let _server = scene.serve().await;
    scene.ana.command(&scene.ana.dm(), "start", &[]).await;
    let help = scene.ana.dm().next().await.text;
    has(&help, "back – Claim money back\n/help");
    assert!(!help.contains("/human"));

    scene.bo.command(&scene.staff, "whoami", &[]).await;
    let told = scene.staff.next().await.text;
    for part in [&scene.bo.account(), &scene.staff.address(), "billing-managers"] {
        has(&told, part);
    }
}

async fn tasks_are_listed_for_staff_alone(platform: Platform) {
    let scene = Scene::new(platform, REFUND).await;
    let _server = scene.serve().await;
    scene.ask_for_refund().await;
    let lobby = scene.chat.group("lobby");

    scene.eve.command(&lobby, "tasks", &[]).await;
    has(&lobby.next().await.text, "No task is waiting");
    scene.bo.command(&lobby, "tasks", &[]).await;
    let list = if platform == Platform::Discord { lobby.next().await } else { scene.bo.dm().next().await };
    has(&list.text, "Refund of 300");
    assert!(lobby.sent().iter().all(|message| message.private || !message.text.contains("Refund")));
}

#[tokio::test]
async fn discord_is_answered_in_time_while_the_database_is_down() {
    let scene = Scene::new(Platform::Discord, &super::scene::task_pipeline("form: [amount]", "Paid")).await;
    let proxy = DatabaseProxy::start(scene.project.database().url()).await;
    scene.project.configure(json!({"database": {"url": proxy.url()}}));
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;
    scene.chat.offers_command("status").await;

    // A first response after three seconds would count as a refusal.
    proxy.go_down();
    scene.eve.command(&scene.eve.dm(), "status", &[]).await;
    let claim = scene.cy.press(&card, "Claim");
    has(&scene.bo.press(&card, "Approve").answer().await, "try again");
    claim.acknowledged().await;
    proxy.come_back();
    assert_eq!(scene.eve.dm().next().await.text, "Nothing is in progress.");
    has(&claim.answer().await, "yours");
}
