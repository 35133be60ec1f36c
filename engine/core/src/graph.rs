//! The search through a graph.

use std::hash::Hash;

use indexmap::IndexSet;

/// The `starts`, and all that `next` leads to from them.
pub fn reachable<T: Clone + Eq + Hash, Next: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    next: impl Fn(&T) -> Next,
) -> IndexSet<T> {
    let (mut reached, mut pending) = (IndexSet::new(), Vec::from_iter(starts));
    while let Some(node) = pending.pop() {
        if reached.insert(node.clone()) {
            pending.extend(next(&node));
        }
    }
    reached
}
