//! The outside service that orders call. It remembers every request that took effect.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::any,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Refused, with no effect.
    TooManyRequests,
    /// It takes effect, and is answered with a 500.
    ServerError,
    /// It takes effect, and is never answered.
    Hang,
}

pub struct Shop {
    pub url: String,
    books: Arc<Mutex<Books>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Books {
    faults: VecDeque<Fault>,
    /// The idempotency keys, by action and order.
    done: HashMap<(String, i64), Vec<String>>,
}

impl Shop {
    pub fn start() -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let (url, server) =
            baton_testkit::model::serve(Router::new().route("/{action}/{order}", any(take)).with_state(books.clone()));
        Self { url, books, _server: server }
    }

    pub fn fail_next(&self, fault: Fault) {
        self.books.lock().faults.push_back(fault);
    }

    /// The idempotency key of each time that `action` took effect.
    pub fn done(&self, action: &str, order: i64) -> Vec<String> {
        self.books.lock().done.get(&(action.to_owned(), order)).cloned().unwrap_or_default()
    }
}

async fn take(
    State(books): State<Arc<Mutex<Books>>>,
    Path(what): Path<(String, i64)>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    let fault = books.lock().faults.pop_front();
    if fault == Some(Fault::TooManyRequests) {
        return Err(StatusCode::TOO_MANY_REQUESTS);
    }
    books.lock().done.entry(what).or_default().push(headers["idempotency-key"].to_str().unwrap().to_owned());
    match fault {
        Some(Fault::Hang) => std::future::pending().await,
        Some(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
        None => Ok(Json(json!({"taken": true}))),
    }
}
