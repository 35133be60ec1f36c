//! Claiming or reassigning several tasks at once. Each is judged by itself.

use baton_core::task::TaskAction;
use baton_engine::db::LARGEST_PAGE;
use futures::future::join_all;

use super::actions::reassignment;
use crate::{
    extract::Form,
    pages::{
        flash::{done, warn},
        paging::Pager,
        visitor::Visitor,
    },
    present::form::Posted,
    problem::{Answer, Problem},
};

pub async fn act(visitor: Visitor, Form(posted): Form<Posted>) -> Answer {
    let list = format!("/tasks{}", Pager::of(&visitor.uri).query());
    let (action, verb) = match (posted.get("do"), reassignment(posted.get("to").unwrap_or_default())) {
        (Some("claim"), _) => (TaskAction::Claim, "Claimed"),
        (_, Some(action)) => (action, "Reassigned"),
        (_, None) => return Ok(warn(&list, "Choose a person or a role.")),
    };
    let tasks = posted.all("task").filter_map(|id| id.parse().ok()).take(LARGEST_PAGE);
    let outcomes = join_all(tasks.map(|task| visitor.client.act(task, action.clone()))).await;
    let (all, count) = (outcomes.len(), outcomes.iter().flatten().count());
    Ok(match outcomes.into_iter().find_map(Result::err) {
        None => done(&list, &format!("{verb} {count} task{}", if count == 1 { "" } else { "s" })),
        Some(error) => warn(&list, &format!("{verb} {count} of {all}. {}", Problem::from(error).detail)),
    })
}
