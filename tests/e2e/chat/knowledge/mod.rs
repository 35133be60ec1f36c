//! Answers from documents.

mod answering;
mod articles;
mod reading;
mod vectors;

use baton_testkit::{
    baton::{Api, Server, until},
    chat::Platform,
    model::Reply,
};
use serde_json::{Value, json};

use crate::chat::scene::Scene;

const ANSWER: &str = "
triggers: [{type: message}]
entry_point: answer
nodes:
  - {name: answer, type: prompt, knowledge: [docs], input: [messages], feedback: true, transition: END}
";

async fn with_documents(platform: Platform, pipeline: &str) -> Scene {
    let scene = Scene::new(platform, pipeline).await;
    scene.project.configure(json!({"knowledge": {"docs": {"folder": "docs", "url": "https://help.test/{path}"}}}));
    scene.project.write(
        "docs/app.md",
        "# The app\n\n## Pairing on iPhone\n\nHold the blue button.\n\n## Pairing on Android\n\nTurn location on.\n",
    );
    scene.project.write("docs/care/kettle.md", "# Care\n\nDescale it monthly with vinegar.\n");
    scene.project.write("docs/shop.md", "# Shop\n\n## Android\n\nAndroid gift cards are not sold here.\n");
    scene
}

fn sourced(reply: &str, sources: Value) -> Reply {
    Reply::json(json!({"basis": "passages", "sources": sources, "reply": reply}))
}

async fn admin(scene: &Scene, server: &Server) -> Api {
    server.api(&scene.project.admin_token().await)
}

async fn search(api: &Api, question: &str) -> Vec<Value> {
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("q", question).finish();
    api.get(&format!("/api/v1/knowledge/docs/search?{query}")).await.expect(200)["items"].as_array().unwrap().clone()
}

async fn comes_to_find(api: &Api, question: &str, source: Option<&str>) {
    until(question, async || search(api, question).await.first().and_then(|it| it["source"].as_str()) == source).await;
}
