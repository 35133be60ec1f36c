//! Where a task stands, in a few words.

use baton_core::{
    is_rejection,
    task::{Task, TaskKind, TaskStatus},
};
use chrono::{DateTime, TimeDelta, Utc};

use super::{
    Mark,
    clock::{Clock, span},
    label, mark,
};

pub fn outcome_mark(outcome: &str) -> Mark {
    match outcome {
        "approve" | "done" => mark("done", "good"),
        _ if is_rejection(outcome) => mark("refused", "bad"),
        _ => mark("done", "accent"),
    }
}

pub fn is_live_chat(task: &Task) -> bool {
    task.kind == TaskKind::Takeover
}

pub fn state_mark(task: &Task) -> Mark {
    match (task.decision(), task.status) {
        (Some(vote), _) => outcome_mark(&vote.outcome),
        (None, TaskStatus::Expired) => mark("clock", "faint"),
        _ if task.ended_with_ticket() => mark("done", "good"),
        (None, TaskStatus::Cancelled) => mark("cancelled", "faint"),
        _ if task.overdue_since.is_some() => mark("clock", "bad"),
        _ if is_live_chat(task) => mark("chat", "accent"),
        _ if task.kind == TaskKind::UnknownOutcome => mark("problem", "warn"),
        _ if task.claimed_by.is_some() || !task.votes.is_empty() => mark("held", "warn"),
        _ => mark("open", "faint"),
    }
}

/// "Approved", "Claimed by Bo", "Unclaimed"
pub fn state(task: &Task) -> String {
    match (task.decision().map(|vote| &*vote.outcome), &task.claimed_by) {
        (Some("approve"), _) => "Approved".into(),
        (Some("reject"), _) => "Rejected".into(),
        (Some("done"), _) if is_live_chat(task) => "Handed back".into(),
        (Some(outcome), _) => label(outcome),
        _ if task.ended_with_ticket() => "Closed".into(),
        _ if !task.is_open() => label(task.status.as_str()),
        (None, Some(holder)) => format!("Claimed by {}", holder.name),
        (None, None) => "Unclaimed".into(),
    }
}

/// "is with Bo", "is waiting for billing"
pub fn whereabouts(task: &Task) -> String {
    match &task.claimed_by {
        Some(holder) => format!("is with {}", holder.name),
        None => format!("is waiting for {}", task.roles.join(" or ")),
    }
}

/// "Approved by Bo and Cy"
pub fn verdict(task: &Task) -> String {
    let Some(decision) = task.decision() else { return state(task) };
    let agreeing = task.votes.iter().filter(|vote| vote.outcome == decision.outcome);
    let names = agreeing.map(|vote| &*vote.by.name).collect::<Vec<_>>().join(" and ");
    match state(task) {
        state if state == label(&decision.outcome) => format!("“{state}” chosen by {names}"),
        state => format!("{state} by {names}"),
    }
}

/// "1 from billing, 1 from finance"
pub fn role_quorum(task: &Task) -> Option<String> {
    let needed =
        task.role_quorum.iter().filter(|(_, count)| **count > 0).map(|(role, count)| format!("{count} from {role}"));
    Some(needed.collect::<Vec<_>>().join(", ")).filter(|words| !words.is_empty())
}

/// "1 of 2", if it takes more than one vote.
pub fn votes(task: &Task) -> Option<String> {
    let support = |outcome: &String| match task.role_quorum.is_empty() {
        true => task.votes.iter().filter(|vote| vote.outcome == *outcome).count(),
        false => task.tally_by_role(outcome).iter().map(|(_, count, _)| count).sum(),
    };
    let most = task.outcomes.iter().map(support).max().unwrap_or_default();
    (task.is_open() && task.quorum > 1).then(|| format!("{most} of {}", task.quorum))
}

/// When it is next due, and what happens then.
pub fn next_deadline(task: &Task) -> Option<(DateTime<Utc>, String)> {
    let escalation = task.escalation.iter().map(|it| (it.at, format!("then goes to {}", it.to.join(", "))));
    escalation.chain(task.due_at.map(|at| (at, "then expires".to_owned()))).min().filter(|_| task.is_open())
}

/// The time on a row, with its tone: overdue, time left, or age.
pub fn timing(task: &Task, clock: &Clock) -> (String, &'static str) {
    let deadline = next_deadline(task).map(|(at, _)| at);
    match (task.closed_at, task.overdue_since.or(deadline)) {
        (Some(closed), _) => (clock.age(&closed), ""),
        (None, None) => (clock.age(&task.opened_at), ""),
        (None, Some(due)) => match due - clock.now {
            left if left > TimeDelta::minutes(30) => (format!("{} left", span(left)), ""),
            left if left > TimeDelta::minutes(1) => (format!("{} left", span(left)), "warn"),
            left if left > TimeDelta::zero() => ("Due now".into(), "warn"),
            left if left > TimeDelta::minutes(-1) => ("Overdue".into(), "bad"),
            left => (format!("Overdue {}", span(-left)), "bad"),
        },
    }
}

/// For whom it is: whoever asked, or else the pipeline.
pub fn asker(task: &Task) -> String {
    task.requester.as_ref().map_or_else(|| label(&task.pipeline), |who| who.name.clone())
}
