//! Where a user's message goes, whatever the platform.

use std::time::Duration;

use baton_core::{
    Phrases, Refusal,
    chat::{Content, Received, RepliedTo, UserCommand, UserMessage},
    task::TaskAction,
};
use serde_json::json;

use super::stage::*;

const SLOW_ECHO: &str = r#"
triggers: [{ type: message }]
entry_point: think
nodes:
  - { name: think, type: prompt, instructions: Think., reply: false, transition: answer }
  - { name: answer, type: send, text: "{{ input }} ({{ messages | map(attribute='content') | join('|') }})", transition: END }
"#;

const SIGN_UP: &str = r#"
triggers: [{ type: message }]
state: { visits: { type: integer, default: 0, keep: true } }
inputs:
  age: { type: integer, label: Age, min: 18, required: true }
  city: { type: string, label: City, default: Oslo }
entry_point: count
nodes:
  - { name: count, type: script, script: { updates: { visits: visits + 1 } }, transition: offer }
  - { name: offer, type: ask, text: "Visit {{ visits }}: sign up?", options: [Sure, Later], timeout: 1h, transitions: { Sure: details, Later: END } }
  - { name: details, type: ask, text: Tell me more., form: [age, city], transition: approval }
  - { name: approval, type: hitl, assignee: managers, title: "{{ input }}", transition: welcome }
  - { name: welcome, type: send, text: "Welcome, {{ age }} from {{ city }}", transition: END }
"#;

#[tokio::test]
async fn messages_that_come_while_the_run_works_are_heard_together_after_its_answer() {
    let stage = Stage::new(&[("echo", SLOW_ECHO)]).await;
    let (mut ana, slow) = (stage.customer(100), stage.service.hold());
    ana.says("one").await;
    let two = ana.message("two");
    assert_eq!(stage.engine.receive(two.clone()).await.unwrap(), Received::Stored);
    assert_eq!(stage.engine.receive(two).await.unwrap(), Received::Repeated);
    ana.says("{{ three }}").await;
    slow.send(Ok(json!(null))).unwrap();
    stage.idle().await;
    assert_eq!(ana.news().await, ["one (one)", "two\n{{ three }} (one|one (one)|two|{{ three }})"]);

    ana.commands(UserCommand::New).await;
    ana.says("four").await;
    stage.idle().await;
    assert_eq!(ana.news().await, ["four (four)"]);
}

#[tokio::test]
async fn a_question_is_asked_again_until_the_answer_fits() {
    let (stage, phrases) = (Stage::new(&[("sign_up", SIGN_UP)]).await, Phrases::default());
    let mut ana = stage.customer(100);
    for (said, answer) in [
        ("hi", "Visit 1: sign up?"),
        ("maybe", "Your answer must be one of: Sure, Later."),
        ("sure", "Tell me more.\n\n**Age**"),
        ("17", "Age must be at least 18.\n\n**Age**"),
        ("18,5", "Age must be a whole number.\n\n**Age**"),
        ("30", "**City**\nSend - to skip this."),
        ("-", &phrases.task_opened),
        ("hello?", &phrases.status_task),
    ] {
        ana.says(said).await;
        assert_eq!(ana.news().await, [answer]);
    }
    ana.says("anybody?").await;
    assert!(ana.news().await.is_empty(), "the user is told once");
    let task = stage.open_task().await;
    assert_eq!(stage.run(task.run_id).await.state["input"], "-");
    stage.vote(&task, 1, "approve").await.unwrap();
    ana.says("hi").await;
    assert_eq!(ana.news().await, ["Welcome, 30 from Oslo", "Visit 2: sign up?"]);
    stage.pass(HOUR).await;
    assert_eq!(ana.news().await, [phrases.timed_out]);
}

#[tokio::test]
async fn a_button_works_once_and_only_for_whoever_was_asked() {
    let stage = Stage::new(&[("sign_up", SIGN_UP)]).await;
    let (ana, bo) = (stage.customer(100), stage.customer(101));
    ana.says("hi").await;
    bo.says("hi").await;
    let question = stage.engine.open_question(ana.speaker.conversation()).await.unwrap().unwrap();
    let press = Content::Choice { run: question.run, seq: question.seq, index: 0 };
    let stale = Received::Answered(Phrases::default().stale_button);
    for (who, expected) in [(&bo, &stale), (&ana, &Received::Stored), (&ana, &stale)] {
        assert_eq!(stage.engine.receive(who.inbound(press.clone())).await.unwrap(), *expected);
    }
    assert_eq!(stage.run(question.run).await.node, "details");
}

#[tokio::test]
async fn after_new_an_old_question_hears_only_a_reply_to_it() {
    let (stage, phrases) = (Stage::new(&[("sign_up", SIGN_UP)]).await, Phrases::default());
    let mut ana = stage.customer(100);
    ana.says("hi").await;
    let old = stage.engine.open_question(ana.speaker.conversation()).await.unwrap().unwrap();
    ana.commands(UserCommand::New).await;
    ana.says("Later").await;
    assert_eq!(ana.news().await, ["Visit 1: sign up?"; 2]);
    let replied_to = Some(RepliedTo { text: "sign up?".into(), seq: Some(old.seq) });
    let reply = UserMessage { text: "Later".into(), addressed: true, replied_to, ..UserMessage::default() };
    stage.engine.receive(ana.inbound(Content::Message(reply))).await.unwrap();
    assert_eq!(stage.column("select status from runs order by id").await, ["completed", "waiting"]);

    assert_eq!(ana.commands(UserCommand::Status).await, phrases.status_asking);
    assert_eq!(ana.commands(UserCommand::Cancel).await, phrases.cancelled);
    assert_eq!(ana.commands(UserCommand::Cancel).await, phrases.nothing_to_cancel);
}

#[tokio::test]
async fn the_most_particular_trigger_wins_and_debounce_gathers() {
    let answers = |name: &str, trigger: &str| {
        format!(
            "triggers: [{{ type: message, {trigger} }}]\nentry_point: it\nnodes: [{{ name: it, type: terminal, text: '{name}: {{{{ input }}}}' }}]"
        )
    };
    let (general, urgent) =
        (answers("general", "debounce: 1m"), answers("urgent", "when: \"input startsWith '!'\", allow: [leads]"));
    let stage = Stage::new(&[("general", &general), ("urgent", &urgent)]).await;
    let (mut ana, mut lead) = (stage.customer(100), stage.customer(30));
    lead.says("!now").await;
    assert_eq!(lead.news().await, ["urgent: !now"]);

    let overheard =
        ana.inbound(Content::Message(UserMessage { text: "not for the bot".into(), ..UserMessage::default() }));
    assert_eq!(stage.engine.receive(overheard).await.unwrap(), Received::Ignored);
    for text in ["!one", "two"] {
        ana.says(text).await;
        stage.pass(Duration::from_secs(40)).await;
        assert!(ana.news().await.is_empty());
    }
    stage.pass(Duration::from_secs(20)).await;
    assert_eq!(ana.news().await, ["general: !one\ntwo"]);
}

#[tokio::test]
async fn a_flood_is_capped_with_one_notice_and_cancel_still_passes() {
    let report = r#"
triggers: [{ type: command, name: report, form: [post] }]
inputs: { post: { type: integer, label: Post, required: true } }
entry_point: review
nodes: [{ name: review, type: hitl, assignee: managers, notice: false, transition: END }]
"#;
    let (stage, phrases) = (Stage::new(&[("report", report), ("echo", SLOW_ECHO)]).await, Phrases::default());
    let mut flooder = stage.customer(100);
    let command = |fields| UserCommand::Pipeline { name: "report".into(), entries: entries(fields), target: None };
    assert_eq!(flooder.commands(command(json!({}))).await, "Post is required.");
    for turn in 0..8 {
        let expected = if turn < 5 { &phrases.command_started } else { &phrases.too_many_tasks };
        assert_eq!(flooder.commands(command(json!({ "post": turn }))).await, *expected);
    }
    let mut elsewhere = stage.customer(100);
    elsewhere.speaker.chat = "telegram:-5".parse().unwrap();
    assert_eq!(elsewhere.commands(command(json!({ "post": 9 }))).await, phrases.too_many_tasks);
    for _ in 0..200 {
        flooder.says("more").await;
    }
    assert_eq!(flooder.news().await, [phrases.status_task, phrases.too_many_messages]);
    assert_eq!(stage.column("select text from messages where text = 'more'").await.len(), 20);
    assert_eq!(stage.customer(101).says("hello").await, Received::Stored);
    assert_eq!(flooder.commands(UserCommand::Cancel).await, phrases.cancelled);
}

#[tokio::test]
async fn staff_who_take_over_silence_the_bot_and_it_learns_what_they_said() {
    let (stage, phrases) = (Stage::new(&[("echo", SLOW_ECHO)]).await, Phrases::default());
    let (mut ana, slow) = (stage.customer(100), stage.service.hold());
    ana.says("help").await;
    let conversation = ana.speaker.conversation();
    assert!(matches!(refusal(stage.engine.client(staff(1)).take_over(conversation).await), Refusal::NotAllowed));
    let task = stage.engine.client(staff(40)).take_over(conversation).await.unwrap().task;
    assert_eq!(task.claimed_by.as_ref().unwrap().name, "Staff 40");
    ana.says("still there?").await;
    stage.engine.client(staff(40)).act(task.id, TaskAction::Reply("Yes".into())).await.unwrap();
    stage.vote(&task, 40, "done").await.unwrap();
    slow.send(Ok(json!(null))).unwrap();
    stage.idle().await;
    assert_eq!(ana.news().await, [&*phrases.takeover_began, "Yes", &phrases.takeover_ended]);

    ana.says("thanks").await;
    stage.idle().await;
    assert_eq!(ana.news().await, ["thanks (help|still there?|Yes|thanks)"]);
}

#[tokio::test]
async fn an_answer_that_is_approved_during_a_takeover_is_sent_after_it() {
    let stage = Stage::new(&[(
        "sign_up",
        &SIGN_UP.replace("transition: offer", "transitions: { done: approval, other: offer }"),
    )])
    .await;
    let ana = stage.customer(100);
    ana.says("hi").await;
    let approval = stage.open_task().await;
    ana.commands(UserCommand::Human).await;
    stage.vote(&approval, 1, "approve").await.unwrap();
    let sent = "select text from outbox join messages on messages.seq = (parcel #>> '{message,seq}')::bigint order by outbox.id desc";
    assert_eq!(stage.column(sent).await[0], Phrases::default().takeover_began);
    stage.vote(&stage.open_task().await, 40, "done").await.unwrap();
    assert!(stage.column(sent).await[0].starts_with("Welcome"));
}

#[tokio::test]
async fn what_a_call_did_during_a_takeover_is_still_told() {
    let pay = SLOW_ECHO.replace(
        "type: prompt, instructions: Think., reply: false",
        "type: http, http: { url: 'http://127.0.0.1:9/' }",
    );
    let stage = Stage::new(&[("pay", &pay)]).await;
    let (mut ana, slow) = (stage.customer(100), stage.service.hold());
    ana.says("pay").await;
    ana.commands(UserCommand::Human).await;
    stage.vote(&stage.open_task().await, 40, "done").await.unwrap();
    slow.send(Ok(json!(null))).unwrap();
    stage.idle().await;
    assert_eq!(ana.news().await.last().unwrap(), "pay (pay)");
}

#[tokio::test]
async fn requests_that_are_still_on_their_way_to_a_task_count_against_the_limit() {
    let stage = Stage::new(&[("sign_up", &SIGN_UP.replace("type: message", "type: command, name: join"))]).await;
    let (ana, phrases) = (stage.customer(100), Phrases::default());
    for expected in [&phrases.command_started; 5].into_iter().chain([&phrases.too_many_tasks]) {
        assert_eq!(
            ana.commands(UserCommand::Pipeline { name: "join".into(), entries: Default::default(), target: None })
                .await,
            *expected
        );
    }
}

#[tokio::test]
async fn a_trigger_can_read_the_history() {
    let greet = "triggers: [{ type: message, when: len(chat_history) == 0 }]\nentry_point: it\nnodes: [{ name: it, type: terminal, text: Welcome }]";
    let stage = Stage::new(&[("greet", greet)]).await;
    let mut ana = stage.customer(100);
    ana.says("hi").await;
    ana.says("hi again").await;
    assert_eq!(ana.news().await, ["Welcome", &Phrases::default().nothing_listens]);
}
