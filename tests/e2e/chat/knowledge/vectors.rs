//! Search with an `embedding_model`.

use baton_testkit::{baton::until, chat::Platform, model::MODEL};
use serde_json::json;

use super::{comes_to_find, with_documents};
use crate::chat::scene::ECHO;

#[tokio::test]
async fn a_passage_is_embedded_once_and_words_answer_while_the_provider_is_down() {
    let scene = with_documents(Platform::Telegram, ECHO).await;
    let model = scene.with_model().await;
    scene.project.configure(json!({"knowledge": {"docs": {"folder": "docs", "embedding_model": MODEL}}}));
    let servers = tokio::join!(scene.project.serve(), scene.project.serve());
    let token = scene.project.admin_token().await;
    for api in [servers.0.api(&token), servers.1.api(&token)] {
        until("the vectors", async || api.get("/api/v1/knowledge").await.expect(200)["items"][0]["ready"] == true)
            .await;
    }
    scene.project.write("docs/money.md", "Refund");
    comes_to_find(&servers.1.api(&token), "reimburse", Some("money.md")).await;
    assert_eq!(model.embedded().iter().filter(|text| text.contains("vinegar")).count(), 1);

    drop((servers, model));
    let server = scene.project.serve().await;
    comes_to_find(&server.api(&token), "vinegar", Some("care/kettle.md")).await;
}
