//! What `layout.html` shows around every page.

use baton_core::ids::PersonId;
use baton_engine::tasks::{COUNT_LIMIT, Counts};
use uuid::Uuid;

use super::{errors::page_of, flash::Flash, paging::Pager, visitor::Visitor};
use crate::{present::clock::Clock, problem::Answer, security};

pub struct Frame {
    /// Which entry of the sidebar is marked.
    pub place: &'static str,
    pub person: PersonId,
    pub name: String,
    pub admin: bool,
    /// They may see every conversation.
    pub support: bool,
    pub has_knowledge: bool,
    pub csrf: String,
    /// Tells a form that is sent twice from a new one.
    pub once: Uuid,
    pub clock: Clock,
    pub counts: Counts,
    pub unread: i64,
    pub flash: Option<Flash>,
    /// It has come because a button was pressed, perhaps by the first half of a double click.
    pub follows_form: bool,
    /// Its own address, if it is shown at that of a form.
    pub address: Option<String>,
    pub pager: Pager,
}

impl Frame {
    pub async fn new(visitor: &Visitor, place: &'static str) -> Answer<Self> {
        let (counts, unread) = tokio::try_join!(visitor.client.counts(), visitor.client.unread())?;
        Ok(Self {
            place,
            person: visitor.id,
            name: visitor.principal.who.name.clone(),
            admin: visitor.principal.admin,
            csrf: security::csrf_token(&visitor.session),
            once: Uuid::new_v4(),
            clock: visitor.clock,
            counts,
            unread: unread.len() as i64,
            has_knowledge: visitor.client.has_knowledge(),
            support: visitor.client.support().await.is_ok(),
            flash: visitor.flash.clone().filter(|flash| !flash.words.is_empty()),
            follows_form: visitor.is_sending || visitor.flash.is_some(),
            address: visitor.is_sending.then(|| page_of(&visitor.uri)),
            pager: Pager::of(&visitor.uri),
        })
    }

    pub fn count(&self, count: &i64) -> String {
        match *count {
            0 => String::new(),
            COUNT_LIMIT.. => format!("{}+", COUNT_LIMIT - 1),
            count => count.to_string(),
        }
    }
}
