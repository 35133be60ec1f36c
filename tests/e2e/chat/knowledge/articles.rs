//! From a question that the documents do not answer to an article that does.

use baton_testkit::{baton::until, chat::Platform, model::Reply};
use serde_json::json;

use super::sourced;
use crate::chat::scene::{Scene, act, has, lacks, timeline};

const EXAMPLE: &str = include_str!("../../../../examples/support/pipelines/support.yaml");

#[tokio::test]
async fn the_example_hands_off_and_answers_by_itself_once_staff_have_saved_an_article() {
    let scene = Scene::new(Platform::Telegram, &EXAMPLE.replace("debounce: 2s", "")).await;
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/support/docs");
    let roles = json!({"support": {}, "support-leads": {}});
    scene
        .project
        .configure(json!({"knowledge": {"docs": {"folder": folder}}, "roles": roles, "support_role": "support"}));
    let (model, token) = (scene.with_model().await, scene.project.user_token("Dee", &["--role", "support"]).await);
    let server = scene.serve().await;
    let dee = server.api(&token);
    let answer = |basis, reply| {
        Reply::json(json!({"basis": basis, "sources": [1], "summary": "Norway", "trigger": "answered", "reply": reply}))
    };
    for (user, question, tasks) in
        [(&scene.ana, "Do you ship to Norway? My order is KT5120", 1), (&scene.eve, "do you ship to norway", 2)]
    {
        model.will(answer("none", "Probably."));
        user.say(question);
        dee.open_tasks(tasks).await;
    }
    let questions = dee.get("/api/v1/questions").await.expect(200);
    assert_eq!((&questions["items"][0]["count"], &questions["items"][1]), (&json!(2), &json!(null)));

    let task = dee.open_tasks(2).await.into_iter().find(|it| it["requester"]["name"] == "Ana").unwrap();
    assert_eq!(task["title"], "Norway");
    model.will(Reply::text("We ship within the EU."));
    let path = format!("/api/v1/tasks/{}/suggestion", task["id"].as_str().unwrap());
    assert_eq!(dee.post(&path, json!({})).await.expect(200)["text"], "We ship within the EU.");
    has(&model.request(2).await.last_user_text(), "2 to 4 working days");
    act(&dee, &task, "replies", json!({"text": "Hi Ana, Norway takes a week. KT5120 goes to ana@mail.test."})).await;
    has(&scene.ana.dm().shows("takes a week").await.text, "KT5120");
    assert!(!scene.ana.dm().texts().iter().any(|it| it.contains("Probably") || it.contains("within the EU")));

    model.will(Reply::json(json!({"title": "Do you ship to Norway?", "text": "Yes, Ana. Norway takes a week."})));
    let seq =
        timeline(&dee, &task).await["messages"].as_array().unwrap().iter().find(|it| it["author"] == "staff").unwrap()
            ["seq"]
            .clone();
    let path = format!("/api/v1/conversations/{}/messages/{seq}/article", task["conversation_id"].as_str().unwrap());
    let draft = dee.post(&path, json!({})).await.expect(200);
    let seen = format!("{draft}{}", model.request(3).await.last_user_text());
    assert!(["Ana", "KT5120", "mail.test"].iter().all(|private| !seen.contains(private)), "{seen}");
    assert_eq!(super::search(&dee, "Norway").await.len(), 0);

    let article = dee.post("/api/v1/knowledge/docs/articles", draft).await.expect(201);
    assert_eq!(dee.get("/api/v1/questions").await.expect(200)["items"], json!([]));
    model.will(answer("passages", "It takes a week."));
    let kim = scene.chat.user("Kim");
    kim.say("Do you ship to Norway?");
    has(&kim.dm().shows("It takes a week.").await.text, "Do you ship to Norway?");

    let path = format!("/api/v1/articles/{}", article["id"].as_str().unwrap());
    dee.post(&path, json!({"title": "Norway", "text": "Two weeks.", "revision": 1})).await.expect(200);
    dee.post(&path, json!({"title": "Norway", "text": "Ten days.", "revision": 1})).await.expect(409);
}

#[tokio::test]
async fn a_suggestion_is_drafted_without_what_a_guardrail_masks() {
    let pipeline = "
triggers: [{type: message}]
entry_point: screen
nodes:
  - {name: screen, type: guardrail, checks: [pii], output: masked, transitions: {pass: staff, fail: staff}}
  - {name: staff, type: hitl, takeover: true, assignee: billing-managers, transition: END}
";
    let scene = super::with_documents(Platform::Telegram, pipeline).await;
    let (model, token) = (scene.with_model().await, scene.with_support().await);
    let server = scene.serve().await;
    let dee = server.api(&token);
    scene.ana.say("How do I descale it? I am ana@mail.test");
    let task = dee.open_tasks(1).await.remove(0);
    scene.ana.say("Or write to bo@mail.test");
    until("her message", async || timeline(&dee, &task).await.to_string().contains("Or write to")).await;
    model.will(Reply::text("With vinegar."));
    dee.post(&format!("/api/v1/tasks/{}/suggestion", task["id"].as_str().unwrap()), json!({})).await.expect(200);
    has(&model.request(0).await.dialogue().concat(), "Or write to");
    lacks(&model.request(0).await.dialogue(), "mail.test");
}

#[tokio::test]
async fn a_badly_rated_answer_is_listed_until_its_asker_is_erased() {
    let scene = super::with_documents(Platform::Telegram, super::ANSWER).await;
    let (model, token) = (scene.with_model().await, scene.with_support().await);
    model.will(sourced("Use vinegar.", json!([1]))).will(sourced("No idea.", json!([])));
    let server = scene.serve().await;
    let listed = async || server.api(&token).get("/api/v1/questions").await.expect(200)["items"].to_string();
    scene.ana.say("How do I descale it?");
    scene.ana.press(&scene.ana.dm().shows("vinegar").await, "👎").answer().await;
    scene.ana.say("Is a zebra included?");
    scene.ana.dm().shows("could not find").await;
    assert!(listed().await.contains("How do I descale it?") && listed().await.contains("zebra"));
    scene.project.run(&["erase", "--yes", &scene.ana.account()]).await;
    assert_eq!(listed().await, "[]");
}

#[tokio::test]
async fn somebody_who_is_excluded_neither_sees_nor_dismisses_the_question() {
    let review = "transitions: {done: END, unknown: review}}\n  - {name: review, type: hitl, assignee: billing-managers, exclude: \"'Dee'\", transition: END}";
    let scene = super::with_documents(Platform::Telegram, &super::ANSWER.replace("transition: END}", review)).await;
    let (model, token) = (scene.with_model().await, scene.with_support().await);
    model.will(Reply::json(json!({"basis": "none"})));
    let server = scene.serve().await;
    let (dee, admin) = (server.api(&token), super::admin(&scene, &server).await);
    scene.ana.say("Why was Dee rude?");
    admin.open_tasks(1).await;
    let listed = admin.get("/api/v1/questions").await.expect(200);
    assert_eq!(dee.get("/api/v1/questions").await.expect(200)["items"], json!([]));
    dee.post("/api/v1/questions/dismiss", json!({"ids": listed["items"][0]["ids"]})).await.expect(204);
    assert_eq!(admin.get("/api/v1/questions").await.expect(200), listed);

    scene.project.run(&["user", "edit", "Dee", "--admin"]).await.success();
    assert!(admin.get("/api/v1/audit").await.expect(200).to_string().contains("rude"));
    let log = dee.get("/api/v1/audit").await.expect(200).to_string();
    assert!(!log.contains("rude") && !log.contains("unanswered"), "{log}");
}
