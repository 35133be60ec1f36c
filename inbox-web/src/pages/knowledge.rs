//! Searching the documents, the questions that they did not answer, and writing articles.

use askama::Template;
use axum::{
    Router,
    routing::{get, post},
};
use baton_core::{
    call::Passage,
    ids::{ConversationId, TaskId},
    masking::without_customer,
};
use baton_engine::knowledge::{Article, ArticleDraft, BaseView, Question};
use serde::Deserialize;
use uuid::Uuid;

use super::{flash::done, frame::Frame, render, render_refused, visitor::Visitor};
use crate::{
    App,
    extract::{Form, Path, Query},
    present::form::Posted,
    problem::{Answer, Problem},
};

const PASSAGES: usize = 10;
/// More come into view as these are dealt with.
const QUESTIONS: usize = 50;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/knowledge", get(show))
        .route("/tasks/{id}/suggestion", post(suggest))
        .route("/knowledge/dismiss", post(dismiss))
        .route("/knowledge/new", get(begin).post(begin_from_reply))
        .route("/knowledge/articles/{id}", get(open).post(save))
        .route("/knowledge/articles/{id}/delete", post(delete))
}

#[derive(Deserialize)]
struct Asking {
    q: Option<String>,
}

#[derive(Template)]
#[template(path = "knowledge/page.html")]
struct KnowledgePage {
    frame: Frame,
    bases: Vec<BaseView>,
    /// What was searched for, and found.
    found: Option<(String, Vec<Passage>)>,
    questions: Vec<Question>,
    articles: Vec<Article>,
}

#[derive(Template)]
#[template(path = "knowledge/article.html")]
struct ArticlePage {
    frame: Frame,
    bases: Vec<BaseView>,
    id: Uuid,
    base: String,
    draft: ArticleDraft,
    problem: Option<Problem>,
}

async fn show(visitor: Visitor, Query(asking): Query<Asking>) -> Answer {
    let client = &visitor.client;
    client.support().await?;
    let (frame, bases) = (Frame::new(&visitor, "knowledge").await?, client.knowledge_bases().await?);
    let mut page = KnowledgePage { frame, bases, found: None, questions: Vec::new(), articles: Vec::new() };
    match asking.q.filter(|it| !it.trim().is_empty()) {
        Some(words) => page.found = Some((words.clone(), client.search_knowledge(None, &words, PASSAGES).await?)),
        None => (page.questions, page.articles) = tokio::try_join!(client.unanswered_questions(), client.articles())?,
    }
    page.questions.truncate(QUESTIONS);
    render(&page)
}

/// Plain text, for the composer's script.
async fn suggest(visitor: Visitor, Path(id): Path<TaskId>) -> Answer<String> {
    Ok(visitor.client.suggest_reply(id).await?)
}

fn ids(posted: &Posted) -> Vec<i64> {
    posted.get("questions").unwrap_or_default().split(',').filter_map(|id| id.parse().ok()).collect()
}

async fn dismiss(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    visitor.client.dismiss_questions(&ids(&posted)).await?;
    Ok(done("/knowledge", "Dismissed"))
}

/// A draft with no revision is a new article.
async fn form(visitor: &Visitor, (id, base): (Uuid, &str), draft: ArticleDraft, problem: Option<Problem>) -> Answer {
    visitor.client.support().await?;
    let (frame, bases) = (Frame::new(visitor, "knowledge").await?, visitor.client.knowledge_bases().await?);
    let page = ArticlePage { frame, bases, id, base: base.to_owned(), draft, problem };
    render_refused(&page, page.problem.as_ref())
}

#[derive(Deserialize)]
struct Beginning {
    question: Option<i64>,
}

async fn begin(visitor: Visitor, Query(Beginning { question }): Query<Beginning>) -> Answer {
    let open = if question.is_some() { visitor.client.unanswered_questions().await? } else { Vec::new() };
    let draft = open.into_iter().find(|it| question.is_some_and(|id| it.ids.contains(&id))).map(|it| ArticleDraft {
        title: baton_text::shorten(&without_customer(&it.text, "", &[&it.text]), 200),
        answers: it.ids,
        ..ArticleDraft::default()
    });
    form(&visitor, (Uuid::now_v7(), ""), draft.unwrap_or_default(), None).await
}

async fn begin_from_reply(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let reply =
        || Some((posted.get("conversation")?.parse::<ConversationId>().ok()?, posted.get("seq")?.parse().ok()?));
    let (conversation, seq) = reply().ok_or_else(Problem::not_found)?;
    form(&visitor, (Uuid::now_v7(), ""), visitor.client.draft_article(conversation, seq).await?, None).await
}

async fn open(visitor: Visitor, Path(id): Path<Uuid>) -> Answer {
    let Article { base, title, text, revision, .. } = visitor.client.article(id).await?;
    form(&visitor, (id, &base), ArticleDraft { title, text, answers: Vec::new(), revision: Some(revision) }, None).await
}

async fn save(visitor: Visitor, Path(id): Path<Uuid>, Form(posted): Form<Posted>) -> Answer {
    let [base, title, text, revision] =
        ["base", "title", "text", "revision"].map(|name| posted.get(name).unwrap_or_default());
    let draft =
        ArticleDraft { title: title.into(), text: text.into(), answers: ids(&posted), revision: revision.parse().ok() };
    match visitor.client.save_article(base, id, &draft).await {
        Ok(_) => Ok(done("/knowledge", "Saved. The bot answers from it now")),
        Err(error) => form(&visitor, (id, base), draft, Some(error.into())).await,
    }
}

async fn delete(visitor: Visitor, Path(id): Path<Uuid>) -> Answer {
    visitor.client.delete_article(id).await?;
    Ok(done("/knowledge", "Deleted"))
}
