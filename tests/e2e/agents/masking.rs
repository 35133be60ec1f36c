//! What a guardrail masks stays masked for models, in that run and in later ones.

use baton_testkit::{
    baton::Project,
    chat::{Draft, FakeChat, Platform},
    model::{FakeModel, Reply},
};
use serde_json::json;

use super::office::Office;

const CARD: &str = "4111 1111 1111 1111";

#[tokio::test]
async fn no_way_of_showing_the_message_shows_a_model_what_was_masked() {
    let child = "entry_point: it\nnodes: [{ name: it, type: prompt, input: [input, messages], transition: END }]";
    let main = "
entry_point: copy
nodes:
  - { name: copy, type: script, script: { updates: { question: input } }, transition: screen }
  - { name: screen, type: guardrail, checks: [pii, { deny: 'code \\w+' }], transitions: { pass: END, fail: history } }
  - { name: history, type: prompt, input: [messages], transition: keys }
  - { name: keys, type: prompt, input: [input, question], transition: template }
  - { name: template, type: prompt, instructions: 'Never say code words. {{ input }} {{ messages }}', transition: child }
  - { name: child, type: subprocess, subprocess: { name: child }, transition: trim }
  - { name: trim, type: script, script: { updates: { messages: 'messages[0:1]' } }, transition: rewritten }
  - { name: rewritten, type: prompt, input: [messages], transition: done }
  - { name: done, type: terminal, output: input }
";
    let office = Office::with(&[("main", main), ("child", child)], json!({})).await;
    office.model.always(|_| Reply::text("Fine."));
    let said = format!("My card is {CARD}, code swordfish");
    assert_eq!(office.hears(&said).await["output"], said, "other nodes still have the original");

    let requests = office.model.requests();
    assert_eq!(requests.len(), 5);
    for request in requests.iter().map(|request| json!(request.messages()).to_string()) {
        assert!(request.contains("My card is [card], [removed]"), "{request}");
        assert!(!request.contains("4111") && !request.contains("swordfish"), "{request}");
    }
    assert!(requests[2].last_user_text().starts_with("Never say code words."));
}

#[tokio::test]
async fn a_message_that_was_turned_away_stays_masked_in_later_turns() {
    let support = "
triggers: [{ type: message }]
entry_point: screen
nodes:
  - { name: screen, type: guardrail, checks: [pii], transitions: { pass: answer, fail: warn } }
  - { name: warn, type: terminal, text: 'Not here: {{ input }} Write to help@example.com.' }
  - { name: answer, type: prompt, input: [messages, context_info], transition: END }
";
    let (telegram, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
    project.configure(telegram.config()).configure_yaml(&model.config()).pipeline("support", support);
    let _server = project.serve().await;
    let ana = telegram.user("Ana");
    let first = ana.say(&format!("Charge {CARD} please."));
    ana.dm().shows("Not here").await;

    model.will(Reply::text("Soon."));
    ana.send(&ana.dm(), Draft::new("When?").replying_to(&first));
    ana.dm().shows("Soon.").await;
    let shown = json!(model.request(0).await.messages()).to_string();
    assert!(shown.contains("Not here: Charge [card] please. Write to help@example.com."), "{shown}");
    assert!(!shown.contains("4111"), "{shown}");
}

#[tokio::test]
async fn a_finding_in_a_form_is_masked_in_whatever_is_made_of_it() {
    let main = "
inputs: { details: string }
entry_point: screen
nodes:
  - { name: screen, type: guardrail, text: '{{ details }}', checks: [pii], transitions: { pass: END, fail: file } }
  - name: file
    type: script
    script: { updates: { ticket: \"{'lines': [replace(upper(details), ' ', '-')], 'desk': 'help@example.com'}\" } }
    transition: answer
  - { name: answer, type: prompt, input: [ticket, details], transition: END }
";
    let (model, project) = (FakeModel::start().await, Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await);
    let token = project.configure_yaml(&model.config()).pipeline("main", main).admin_token().await;
    model.will(Reply::text("Fine."));
    project.serve().await.api(&token).start("main", json!({"details": format!("card {CARD}")})).await;
    let shown = model.request(0).await.last_user_text();
    assert!(shown.contains("CARD-[card]") && shown.contains("help@example.com") && !shown.contains("4111"), "{shown}");
}

#[tokio::test]
async fn an_edit_and_a_files_name_are_masked_like_the_message() {
    let support = "
triggers: [{ type: message }]
entry_point: screen
nodes:
  - { name: screen, type: guardrail, checks: [pii], transitions: { pass: more, fail: more } }
  - { name: more, type: ask, text: Anything else?, transition: answer }
  - { name: answer, type: prompt, input: [messages], transition: END }
";
    let (telegram, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
    project.configure(telegram.config()).configure_yaml(&model.config()).pipeline("support", support);
    let _server = project.serve().await;
    let ana = telegram.user("Ana");
    let first = ana.say("Charge my card.");
    ana.dm().shows("Anything else?").await;
    ana.edit(&first, Draft::new(&format!("Charge {CARD}.")));
    ana.dm().shows("new message").await;

    model.will(Reply::text("Soon."));
    ana.send(&ana.dm(), Draft::new("No").with_file("4111-1111-1111-1111.pdf", "application/pdf", "%PDF"));
    let shown = json!(model.request(0).await.messages()).to_string();
    assert!(shown.contains("Charge [card].") && shown.contains("[card].pdf") && !shown.contains("4111"), "{shown}");
}

#[tokio::test]
async fn a_later_guardrails_model_sees_the_masked_text() {
    let main = "
entry_point: screen
nodes:
  - { name: screen, type: guardrail, checks: [pii], transitions: { pass: judge, fail: judge } }
  - { name: judge, type: guardrail, checks: [{ rule: It is polite }], transitions: { pass: END, fail: END } }
";
    let (model, project) = (FakeModel::start().await, Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await);
    let token = project.configure_yaml(&model.config()).pipeline("main", main).admin_token().await;
    model.will(Reply::json(json!({"reason": "It is.", "pass": true})));
    let run = json!({"pipeline": "main", "input": format!("Charge {CARD}")});
    project.serve().await.api(&token).post("/api/v1/runs?wait=true", run).await.expect(201);
    let shown = model.request(0).await.last_user_text();
    assert!(shown.contains("Charge [card]"), "{shown}");
}
