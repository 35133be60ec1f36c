//! Going through a list a page at a time. The engine reads only forwards, so the address remembers the way back.

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use crate::{
    extract::{Query, query_without},
    problem::{Answer, Problem},
};

/// Stands in for the position of the first page, which has none.
const FIRST: &str = "first";
/// No position contains it.
const SEPARATOR: &str = "_";
/// Every row's link repeats them. Further back than this, the way leads to the first page.
const PAGES_REMEMBERED: usize = 20;

#[derive(Clone)]
pub struct Pager {
    /// The list's query, less its position.
    pub filters: String,
    /// The `after` of the pages that led here, and last of this one.
    positions: Vec<String>,
}

impl Pager {
    pub fn of(uri: &Uri) -> Self {
        let parameter = |wanted: &str| {
            let mut pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
            pairs.find(|(name, value)| name == wanted && !value.trim().is_empty()).map(|(_, value)| value.into_owned())
        };
        let trail = parameter("trail").unwrap_or_default();
        let positions = match parameter("after") {
            Some(after) => trail.split_terminator(SEPARATOR).map(str::to_owned).chain([after]).collect(),
            None => vec![FIRST.into()],
        };
        Self { filters: query_without(uri, &["after", "trail", "before"]), positions }.shortened()
    }

    fn shortened(mut self) -> Self {
        self.positions.drain(..self.positions.len().saturating_sub(PAGES_REMEMBERED));
        self
    }

    pub fn after(&self) -> Option<&str> {
        self.positions.last().map(String::as_str).filter(|after| *after != FIRST)
    }

    /// The query of this page.
    pub fn query(&self) -> String {
        let Some(after) = self.after() else { return self.filters.clone() };
        let trail = self.positions[..self.positions.len() - 1].join(SEPARATOR);
        query_with(&query_with(&self.filters, "after", after), "trail", &trail)
    }

    pub fn first(&self) -> Self {
        Self { filters: self.filters.clone(), positions: vec![FIRST.into()] }
    }

    pub fn next(&self, after: &str) -> Self {
        let mut next = self.clone();
        next.positions.push(after.to_owned());
        next.shortened()
    }

    pub fn previous(&self) -> Option<Self> {
        self.after()?;
        let mut previous = self.clone();
        previous.positions.pop();
        Some(if previous.positions.is_empty() { self.first() } else { previous })
    }

    pub fn previous_label(&self) -> &'static str {
        if self.positions.len() > 1 { "Previous page" } else { "First page" }
    }
}

/// `query`, which is empty or starts with `?`, with one more parameter.
pub fn query_with(query: &str, name: &str, value: &str) -> String {
    let value: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    format!("{query}{}{name}={value}", if query.is_empty() { '?' } else { '&' })
}

/// A list's query as the API takes it, which is without the way back.
pub struct ListQuery<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for ListQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let mut parts = parts.clone();
        parts.uri = format!("/{}", query_without(&parts.uri, &["trail"])).parse().map_err(|_| Problem::not_found())?;
        Ok(Self(Query::from_request_parts(&mut parts, state).await?.0))
    }
}
