//! A form that is sent twice acts once, with or without scripts. Its hidden field `once` tells a repeat from a new one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::Next,
    response::Response,
};
use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    errors::form_page,
    flash::warn,
    visitor::{Visitor, form_field},
};
use crate::{
    extract::read_form,
    problem::{Answer, Problem},
};

/// A browser shows only the answer to the second click, so that is the first one's, which may hold a secret.
const ANSWER_KEPT: Duration = Duration::from_secs(5);

type Fingerprint = [u8; 32];
type SharedAnswer = Shared<BoxFuture<'static, Answer<axum::http::Response<Bytes>>>>;

/// The forms that this process is answering, or has just answered.
#[derive(Clone, Default)]
pub struct Recent(Arc<Mutex<HashMap<Fingerprint, SharedAnswer>>>);

pub async fn act_once(State(recent): State<Recent>, request: Request, next: Next) -> Answer {
    if request.method() != Method::POST {
        return Ok(next.run(request).await);
    }
    let (request, body) = read_form(request).await?;
    if form_field(&body, "once").is_none() {
        return Ok(next.run(request).await);
    }
    // The body holds the session's token, so nobody else's form has the same fingerprint.
    let fingerprint: Fingerprint =
        Sha256::new().chain_update(format!("{} ", request.uri())).chain_update(&body).finalize().into();
    let answer = (recent.0.lock().entry(fingerprint))
        .or_insert_with(|| {
            let answer = answer(fingerprint, request, next).boxed().shared();
            // It goes on when the browser gives the first request up for the second.
            tokio::spawn(keep(recent.clone(), fingerprint, answer.clone()));
            answer
        })
        .clone();
    Ok(answer.await?.map(Body::from))
}

async fn answer(fingerprint: Fingerprint, request: Request, next: Next) -> Answer<axum::http::Response<Bytes>> {
    let sender = request.extensions().get::<Visitor>().map(|visitor| visitor.client.clone());
    let response: Response = if let Some(sender) = &sender
        && sender.is_sent_form(&fingerprint).await?
    {
        let page = form_page(request.headers(), request.uri());
        warn(&page, "That form had been sent already, so nothing more was made.")
    } else {
        next.run(request).await
    };
    // A page that is the answer to a form sends it again whenever it is reloaded.
    if let Some(sender) = sender.filter(|_| response.status() == StatusCode::OK)
        && let Err(error) = sender.note_sent_form(&fingerprint).await
    {
        tracing::warn!("cannot note that a form was sent: {error}");
    }
    let (parts, body) = response.into_parts();
    Ok(axum::http::Response::from_parts(parts, to_bytes(body, usize::MAX).await.map_err(Problem::internal)?))
}

/// A form that was refused has done nothing, and may be tried again at once.
async fn keep(recent: Recent, fingerprint: Fingerprint, answer: SharedAnswer) {
    let answered = tokio::spawn(answer).await;
    if matches!(answered, Ok(Ok(response)) if response.status() < StatusCode::BAD_REQUEST) {
        tokio::time::sleep(ANSWER_KEPT).await;
    }
    recent.0.lock().remove(&fingerprint);
}
