//! Knowledge bases, their articles, and the questions that they did not answer.

use axum::{Json, http::StatusCode};
use baton_core::{
    call::{Passage, Search},
    ids::{ConversationId, TaskId},
};
use baton_engine::{
    db::Page,
    knowledge::{Article, ArticleDraft, BaseView, Question},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::caller::Caller;
use crate::{
    App,
    extract::{JsonBody, Path, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_bases))
        .routes(routes!(search_base))
        .routes(routes!(add_article))
        .routes(routes!(list_articles))
        .routes(routes!(change_article, delete_article))
        .routes(routes!(list_questions))
        .routes(routes!(dismiss_questions))
        .routes(routes!(draft_article))
        .routes(routes!(suggest_reply))
}

/// List the knowledge bases
#[utoipa::path(get, path = "/api/v1/knowledge", tag = "knowledge",
    responses((status = 200, description = "As this process serves them", body = Page<BaseView>)))]
async fn list_bases(Caller(client): Caller) -> Answer<Json<Page<BaseView>>> {
    Ok(Json(Page::whole(client.knowledge_bases().await?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asking {
    q: String,
    /// From 1 to 100. Default: 6.
    limit: Option<usize>,
}

/// Search a knowledge base
#[utoipa::path(get, path = "/api/v1/knowledge/{name}/search", tag = "knowledge", params(("name" = String, Path), Asking),
    responses((status = 200, description = "Passages, best first", body = Page<Passage>)))]
async fn search_base(
    Caller(client): Caller,
    Path(name): Path<String>,
    Query(asking): Query<Asking>,
) -> Answer<Json<Page<Passage>>> {
    Ok(Json(Page::whole(
        client.search_knowledge(Some(&name), &asking.q, asking.limit.unwrap_or(Search::USUAL_LIMIT)).await?,
    )))
}

/// Add an article, which is served at once
#[utoipa::path(post, path = "/api/v1/knowledge/{name}/articles", tag = "knowledge", params(("name" = String, Path)), request_body = ArticleDraft,
    responses((status = 201, description = "As it is stored", body = Article)))]
async fn add_article(
    Caller(client): Caller,
    Path(name): Path<String>,
    JsonBody(draft): JsonBody<ArticleDraft>,
) -> Answer<(StatusCode, Json<Article>)> {
    Ok((StatusCode::CREATED, Json(client.save_article(&name, Uuid::now_v7(), &draft).await?)))
}

/// List the articles
#[utoipa::path(get, path = "/api/v1/articles", tag = "knowledge",
    responses((status = 200, description = "All of them, the latest change first", body = Page<Article>)))]
async fn list_articles(Caller(client): Caller) -> Answer<Json<Page<Article>>> {
    Ok(Json(Page::whole(client.articles().await?)))
}

/// Replace an article's title and text
#[utoipa::path(post, path = "/api/v1/articles/{id}", tag = "knowledge", params(("id" = Uuid, Path)), request_body = ArticleDraft,
    responses((status = 200, description = "As it is stored", body = Article)))]
async fn change_article(
    Caller(client): Caller,
    Path(id): Path<Uuid>,
    JsonBody(draft): JsonBody<ArticleDraft>,
) -> Answer<Json<Article>> {
    Ok(Json(client.save_article(&client.article(id).await?.base, id, &draft).await?))
}

/// Delete an article
#[utoipa::path(delete, path = "/api/v1/articles/{id}", tag = "knowledge", params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone")))]
async fn delete_article(Caller(client): Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    client.delete_article(id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the questions that ended in `unknown` or 👎
#[utoipa::path(get, path = "/api/v1/questions", tag = "knowledge",
    responses((status = 200, description = "Like ones together, the most frequent first", body = Page<Question>)))]
async fn list_questions(Caller(client): Caller) -> Answer<Json<Page<Question>>> {
    Ok(Json(Page::whole(client.unanswered_questions().await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Dismissal {
    ids: Vec<i64>,
}

/// Take questions off that list
#[utoipa::path(post, path = "/api/v1/questions/dismiss", tag = "knowledge", request_body = Dismissal,
    responses((status = 204, description = "Done")))]
async fn dismiss_questions(Caller(client): Caller, JsonBody(dismissal): JsonBody<Dismissal>) -> Answer<StatusCode> {
    client.dismiss_questions(&dismissal.ids).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Draft an article from a reply of staff's
#[utoipa::path(post, path = "/api/v1/conversations/{id}/messages/{seq}/article", tag = "knowledge",
    params(("id" = Uuid, Path), ("seq" = i64, Path)),
    responses((status = 200, description = "A draft, which is not stored", body = ArticleDraft)))]
async fn draft_article(
    Caller(client): Caller,
    Path((id, seq)): Path<(ConversationId, i64)>,
) -> Answer<Json<ArticleDraft>> {
    Ok(Json(client.draft_article(id, seq).await?))
}

#[derive(Serialize, ToSchema)]
struct Suggestion {
    text: String,
}

/// Draft a reply from the conversation and the documents
#[utoipa::path(post, path = "/api/v1/tasks/{id}/suggestion", tag = "knowledge", params(("id" = Uuid, Path)),
    responses((status = 200, description = "A draft, which is not sent", body = Suggestion)))]
async fn suggest_reply(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<Suggestion>> {
    Ok(Json(Suggestion { text: client.suggest_reply(id).await? }))
}
