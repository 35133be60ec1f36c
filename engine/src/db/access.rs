//! Who may see a task and its messages, in SQL. Every query takes its conditions from here, and a test holds them equal to
//! [`Task::is_visible_to`](baton_core::task::Task::is_visible_to).

use baton_core::people::Principal;

/// Whether the row `task` excludes somebody who has these `aliases`.
pub(crate) fn excludes(task: &str, aliases: &str) -> String {
    format!("{task}.excluded && {aliases}")
}

/// The tasks that keep anybody from a conversation, as `excluding`: its own, and those of the runs that its user has
/// joined. A task of any child run counts as one of those. The condition on `excluded` chooses the index `tasks_excluding`.
pub(crate) fn with_exclusions(conversation: &str) -> String {
    format!(
        "(select excluded, closed_at, run_id from tasks own where own.conversation_id = {conversation} and excluded <> '{{}}'
          union all
          select its.* from joined_runs joined, lateral (
              select excluded, closed_at, run_id from tasks other
              where other.conversation_id = joined.home and excluded <> '{{}}' and (other.run_id = joined.run_id
                  or exists (select from runs where runs.id = other.run_id and parent_id is not null offset 0))
              offset 0
          ) its where joined.conversation_id = {conversation}) excluding"
    )
}

/// The tasks that keep somebody who has these `aliases` from a conversation, as `excluding`.
pub(crate) fn tasks_excluding(conversation: &str, aliases: &str) -> String {
    format!("select from {} where {}", with_exclusions(conversation), excludes("excluding", aliases))
}

pub(crate) fn is_assigned_by_role(task: &str, roles: &str) -> String {
    format!("{task}.roles && {roles}")
}

/// `identities` is bound to [`assignable_identities`].
pub(crate) fn is_assigned_by_name(task: &str, identities: &str) -> String {
    format!("{task}.assigned_to = any({identities})")
}

/// Admins see a task without this.
pub(crate) fn is_assigned(task: &str, roles: &str, identities: &str) -> String {
    format!("({} or {})", is_assigned_by_role(task, roles), is_assigned_by_name(task, identities))
}

/// Losing every role also ends what was handed over by name.
pub(crate) fn assignable_identities(principal: &Principal) -> Vec<String> {
    if principal.roles.is_empty() { Vec::new() } else { principal.identities.clone() }
}

/// The one condition on which a task shows a message `m` of its conversation: for timelines, files and search.
pub(crate) fn shows(conversation: &str, closed_at: &str, run: &str, aliases: &str) -> String {
    format!("{} and not {}", covers(closed_at, run), is_barred(conversation, aliases))
}

fn covers(closed_at: &str, run: &str) -> String {
    format!("({closed_at} is null or m.at <= {closed_at} or m.run_id = {run})")
}

/// Whether a task that excludes the reader covers the message `m`.
pub(crate) fn is_barred(conversation: &str, aliases: &str) -> String {
    let (excluding, covers) =
        (tasks_excluding(conversation, aliases), covers("excluding.closed_at", "excluding.run_id"));
    format!("exists ({excluding} and {covers} offset 0)")
}

/// Whether a task that covers the message `m` excludes anybody who is not among `excluded`.
pub(crate) fn is_barred_beyond(conversation: &str, excluded: &str) -> String {
    format!(
        "exists (select from {} where not excluding.excluded <@ {excluded} and {} offset 0)",
        with_exclusions(conversation),
        covers("excluding.closed_at", "excluding.run_id")
    )
}
