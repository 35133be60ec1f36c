//! The search through a graph of named nodes.

use std::collections::HashSet;

/// The `pending` names, and all that `next` leads to from them.
pub fn reachable(mut pending: Vec<String>, next: impl Fn(&str) -> Vec<String>) -> HashSet<String> {
    let mut reached = HashSet::new();
    while let Some(name) = pending.pop() {
        if !reached.contains(&name) {
            pending.extend(next(&name));
            reached.insert(name);
        }
    }
    reached
}
