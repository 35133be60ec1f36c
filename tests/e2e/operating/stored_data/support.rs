//! What has been stored since 0.2: tickets, contacts, ratings, articles and the records of calls.

use std::{sync::Arc, time::Duration};

use baton_core::{
    chat::{Content, Inbound, Received, UserCommand},
    task::TaskAction,
};
use baton_engine::{
    Engine,
    conversations::{ConversationQuery, Feedback},
    knowledge::ArticleDraft,
    replay::Records,
};
use baton_testkit::baton::Project;
use serde_json::json;

use super::{act, admin, customer, open, run_of, say, serve, vote, waits::Service, words};

const HELP: &str = "
triggers: [{ type: message }]
inputs: { reason: string }
entry_point: answer
nodes:
  - { name: answer, type: prompt, instructions: Be brief, input: [messages], feedback: true, transition: review }
  - name: review
    type: hitl
    assignee: admins
    title: Review the answer
    quorum: '{ admins: 2 }'
    forms: { reject: [reason] }
    transition: END
";
const TICKET: &str = "
triggers: [{ type: command, name: ticket, description: Open a ticket, place: thread }]
entry_point: staff
nodes: [{ name: staff, type: hitl, takeover: true, assignee: admins, title: A ticket, transition: END }]
";
const QUESTION: &str = "Do you ship to Norway?";
const ASKER: u32 = 300;
const TICKET_OWNER: u32 = 301;
const TROLL: u32 = 302;

async fn with_knowledge(project: &Project) -> Engine {
    let (engine, service) = (open(project).await, Arc::new(Service { is_mended: true }));
    project.write("docs/shop.md", "We open at nine.");
    let bases = serde_json::from_value(json!({"docs": {"folder": project.path().join("docs")}})).unwrap();
    engine.set_knowledge(&bases, service);
    engine
}

async fn send(engine: &Engine, from: u32, id: &str, content: Content) {
    engine.receive(Inbound::new(customer(from), id.into(), engine.clock().now(), content)).await.unwrap();
}

pub async fn store(project: &Project) {
    let engine = with_knowledge(project).await;
    serve(&engine, [("help", HELP.into()), ("ticket", TICKET.into())]).await;
    engine.start(Arc::new(Service { is_mended: true }));
    say(&engine, customer(ASKER), words(QUESTION)).await;
    engine.idle().await.unwrap();
    send(&engine, ASKER, "rating", Content::Rating { seq: 2, is_good: false }).await;
    let help = run_of(project, "help").await;
    vote(&engine, help, 1, "approve").await;
    act(&engine, help, 2, TaskAction::Snooze(Some(engine.clock().now() + Duration::from_secs(3600)))).await;

    let command = UserCommand::Pipeline { name: "ticket".into(), entries: Default::default(), target: None };
    send(&engine, TICKET_OWNER, "ticket", Content::Command { command, private: true }).await;
    act(&engine, run_of(project, "ticket").await, 1, TaskAction::Reply("How can we help?".into())).await;

    let bo = engine.client(admin(1));
    bo.save_reply("hello", "Hello, {name}").await.unwrap();
    let draft = ArticleDraft { title: "Iceland".into(), text: "It takes a week.".into(), ..ArticleDraft::default() };
    bo.save_article("docs", uuid::Uuid::new_v4(), &draft).await.unwrap();
    bo.add_contact_note(&customer(ASKER).account(), "Lives in Bergen").await.unwrap();
    send(&engine, TROLL, "status", Content::Command { command: UserCommand::Status, private: false }).await;
    bo.set_blocked(&customer(TROLL).account(), true).await.unwrap();
    engine.stop().await;
}

/// It ends the runs that `store` left waiting.
pub async fn check(project: &Project) {
    let engine = with_knowledge(project).await;
    let bo = engine.client(admin(1));
    assert_eq!(bo.saved_replies().await.unwrap()[0].text_for("Ana"), "Hello, Ana");
    assert_eq!(bo.search_knowledge(None, "Iceland", 1).await.unwrap()[0].text, "It takes a week.");
    assert_eq!(bo.contact(&customer(ASKER).account()).await.unwrap().notes[0].text, "Lives in Bergen");
    assert!(bo.contact(&customer(TROLL).account()).await.unwrap().is_blocked);
    assert_ne!(say(&engine, customer(TROLL), words("Again")).await, Received::Stored);
    let rated = ConversationQuery { feedback: Some(Feedback::Bad), ..ConversationQuery::default() };
    assert_eq!(bo.conversations(&rated).await.unwrap().items[0].account, customer(ASKER).account());
    assert_eq!(bo.unanswered_questions().await.unwrap()[0].text, QUESTION);

    let help = run_of(project, "help").await;
    let calls = json!(engine.operator().steps(help).await.unwrap()[0].step.calls).to_string();
    assert!(calls.contains("Be brief") && calls.contains("Done"), "{calls}");
    vote(&engine, help, 2, "approve").await;
    let records = Records::open(project.database().url()).await.unwrap();
    let recording = records.recording_of(help).await.unwrap();
    assert!(recording.beginning().is_some(), "it can no longer be replayed");
    assert_eq!(recording.runs[0].status.as_str(), "completed");
    records.close().await;

    let owned = ConversationQuery { account: Some(customer(TICKET_OWNER).account()), ..ConversationQuery::default() };
    let ticket = bo.conversations(&owned).await.unwrap().items.into_iter().find(|it| it.has_open_ticket).unwrap();
    assert_eq!(ticket.last_message, "How can we help?");
    bo.close_ticket(&ticket).await.unwrap();
    assert!(bo.conversation(ticket.id).await.unwrap().has_closed_ticket);
    engine.stop().await;
}
