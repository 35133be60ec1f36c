//! The audit log.

use askama::Template;
use axum::{Router, routing::get};
use baton_core::ids::PersonId;
use baton_engine::{
    audit::{AuditEntry, AuditQuery, DayOrTime},
    db::Page,
};

use super::{frame::Frame, paging::ListQuery, render, visitor::Visitor};
use crate::{
    App, download,
    present::{self, audit, clock::Clock},
    problem::Answer,
};

pub fn routes() -> Router<App> {
    Router::new().route("/audit", get(show)).route("/audit.csv", get(export))
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    query: AuditQuery,
    page: Page<AuditEntry>,
    people: Vec<(PersonId, String)>,
}

impl AuditPage {
    /// As a date field holds it.
    fn day(&self, end: &Option<DayOrTime>) -> String {
        match end {
            Some(DayOrTime::Day(day)) => day.to_string(),
            Some(DayOrTime::Time(time)) => self.frame.clock.day(time).to_string(),
            None => String::new(),
        }
    }

    fn knows(&self, person: &PersonId) -> bool {
        self.people.iter().any(|(id, _)| id == person)
    }

    fn task_title(&self) -> &str {
        self.page.items.iter().find_map(|entry| entry.task_title.as_deref()).unwrap_or("One task")
    }
}

/// A page shows times in its reader's zone, so its days are the reader's too.
fn in_zone(query: AuditQuery, clock: &Clock) -> AuditQuery {
    let midnight = |end: DayOrTime, days_later| match end {
        DayOrTime::Day(day) => clock.midnight(day, days_later).map_or(end, DayOrTime::Time),
        DayOrTime::Time(_) => end,
    };
    AuditQuery { from: query.from.map(|from| midnight(from, 0)), to: query.to.map(|to| midnight(to, 1)), ..query }
}

async fn show(visitor: Visitor, ListQuery(query): ListQuery<AuditQuery>) -> Answer {
    let page = visitor.client.audit_log(&in_zone(query.clone(), &visitor.clock)).await?;
    let people = visitor.client.people()?.into_iter().map(|it| (it.person.id, it.person.name)).collect();
    render(&AuditPage { frame: Frame::new(&visitor, "audit").await?, query, page, people })
}

async fn export(visitor: Visitor, ListQuery(query): ListQuery<AuditQuery>) -> Answer {
    download::audit_log(visitor.client, in_zone(query, &visitor.clock)).await
}
