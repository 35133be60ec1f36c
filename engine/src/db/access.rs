//! Who may see a task, in SQL. Every query takes its conditions from here, and a test holds them equal to
//! [`Task::is_visible_to`](baton_core::task::Task::is_visible_to).

use baton_core::people::Principal;

/// Whether the row `task` excludes somebody who has these `aliases`.
pub(crate) fn excludes(task: &str, aliases: &str) -> String {
    format!("{task}.excluded && {aliases}")
}

/// The tasks of a conversation that exclude them, as `excluding`. The second condition chooses `tasks_excluding`.
pub(crate) fn tasks_excluding(conversation: &str, aliases: &str) -> String {
    format!(
        "select from tasks excluding
         where excluding.conversation_id = {conversation} and excluding.excluded <> '{{}}' and {}",
        excludes("excluding", aliases)
    )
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
