//! What `layout.html` shows around every page.

use baton_engine::inbox::{COUNT_LIMIT, Counts};
use url::form_urlencoded::byte_serialize;

use super::visitor::Visitor;
use crate::{App, extract::query_without, present::clock::Clock, problem::Answer, security};

pub struct Frame {
    /// Which entry of the sidebar is marked.
    pub place: &'static str,
    pub name: String,
    pub admin: bool,
    pub csrf: String,
    pub clock: Clock,
    pub counts: Counts,
    pub flash: Option<String>,
    /// The page's query, less its position in the list.
    pub filters: String,
}

impl Frame {
    pub async fn new(app: &App, visitor: &Visitor, place: &'static str) -> Answer<Self> {
        Ok(Self {
            place,
            name: visitor.standing.who.name.clone(),
            admin: visitor.standing.admin,
            csrf: security::csrf_token(&visitor.session),
            clock: visitor.clock,
            counts: app.engine.counts(&visitor.standing).await?,
            flash: visitor.flash.clone(),
            filters: query_without(&visitor.uri, &["after", "before"]),
        })
    }

    pub fn count(&self, count: &i64) -> String {
        match *count {
            0 => String::new(),
            COUNT_LIMIT.. => format!("{}+", COUNT_LIMIT - 1),
            count => count.to_string(),
        }
    }

    /// The page's query with one more parameter.
    pub fn query_with(&self, name: &str, value: &impl ToString) -> String {
        let value: String = byte_serialize(value.to_string().as_bytes()).collect();
        format!("{}{}{name}={value}", self.filters, if self.filters.is_empty() { '?' } else { '&' })
    }
}
