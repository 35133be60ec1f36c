//! A problem as a page, with a way on from there.

use askama::Template;
use axum::{
    http::{HeaderMap, Method, StatusCode, Uri, header::REFERER},
    response::{IntoResponse, Redirect, Response},
};
use url::{Position, Url};

use super::{frame::Frame, render, visitor::Visitor};
use crate::{
    extract::query_without,
    problem::{Answer, Problem},
    security,
};

#[derive(Template)]
#[template(path = "gate/error.html")]
struct BarePage<'a> {
    problem: &'a Problem,
}

#[derive(Template)]
#[template(path = "error.html")]
struct FramedPage<'a> {
    frame: Frame,
    problem: &'a Problem,
    /// The page of the form that was refused.
    back: Option<String>,
}

fn heading(problem: &Problem) -> &'static str {
    match problem.status() {
        StatusCode::FORBIDDEN => "Not allowed",
        StatusCode::NOT_FOUND => "Not found",
        _ => "That did not work",
    }
}

/// For somebody who is not known to be signed in.
pub fn bare(problem: &Problem) -> Response {
    (problem.status(), render(&BarePage { problem })).into_response()
}

/// Shows the problem that `response` is, if it is one, beside the inbox's menu.
pub async fn framed(visitor: &Visitor, back: Option<String>, response: Response) -> Response {
    // The menu needs the database, which may be what has failed.
    let Some(problem) = response.extensions().get::<Problem>().filter(|it| it.status < 500).cloned() else {
        return response;
    };
    match Frame::new(visitor, "").await {
        Ok(frame) => (problem.status(), render(&FramedPage { frame, problem: &problem, back })).into_response(),
        Err(_) => response,
    }
}

/// A form's address gets into the history and the address bar. Opened from there, it leads to the form's page.
pub async fn wrong_method(method: Method, uri: Uri) -> Answer {
    match method {
        Method::GET => Ok(Redirect::to(&page_of(&uri)).into_response()),
        _ => Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This address takes no form.")),
    }
}

/// The page from which a form was sent.
pub fn form_page(headers: &HeaderMap, uri: &Uri) -> String {
    let referrer = headers.get(REFERER).and_then(|referrer| Url::parse(referrer.to_str().ok()?).ok());
    referrer.map_or_else(|| page_of(uri), |it| security::local_path(&it[Position::BeforePath..]).to_owned())
}

/// The page that a form's address belongs to.
pub fn page_of(uri: &Uri) -> String {
    let mut segments = uri.path().split('/').skip(1);
    match (segments.next(), segments.next()) {
        (Some("tasks"), Some("bulk")) => "/tasks".into(),
        (Some(list @ ("tasks" | "runs" | "people" | "contacts" | "conversations")), Some(id)) => {
            format!("/{list}/{id}{}", query_without(uri, &[]))
        }
        (Some(page @ ("people" | "me" | "problems" | "pipelines" | "try" | "knowledge" | "replies")), _) => {
            format!("/{page}")
        }
        _ => "/".into(),
    }
}
