//! Forks. Their branches share one blackboard, which Baton's parallel children do not, so they run one after another.

use super::State;
use crate::import::{conversion::Conversion, text::some_of};
use baton_core::graph::reachable;
use indexmap::IndexSet;

pub fn put_in_sequence(out: &mut Conversion<'_>, states: &mut [State<'_>]) {
    let forks = states.iter().enumerate().flat_map(|(state, it)| {
        it.transitions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.targets.len() > 1)
            .map(move |(transition, _)| (state, transition))
    });
    // Inner forks tend to come later, and must be straightened first.
    for (state, transition) in forks.collect::<Vec<_>>().into_iter().rev() {
        let fork = states[state].transitions[transition].clone();
        let mut joins = states.iter().filter(|it| it.kind == "wait" && it.part.get("condition").exists());
        let Some((join, branches)) =
            joins.find_map(|join| Some((join.name.clone(), branches(states, state, &fork.targets, &join.name)?)))
        else {
            out.problem(
                &fork.part,
                "this fork has no clear join: a `wait` with a condition that each branch reaches by states of its own",
            );
            continue;
        };
        out.note(&fork.part, format!("the branches that join at `{join}` run one after another"));
        states[state].transitions[transition].targets =
            Vec::from_iter(branches.first().map(|(start, _)| start.clone()));
        for pair in branches.windows(2) {
            let members = states.iter_mut().filter(|state| pair[0].1.contains(&state.name));
            let targets =
                members.flat_map(|state| &mut state.transitions).flat_map(|transition| &mut transition.targets);
            targets.filter(|target| **target == join).for_each(|target| target.clone_from(&pair[1].0));
        }
    }
}

/// Each branch's first state and all its states, if they reach `join` and have nothing to do with other states.
fn branches(
    states: &[State<'_>],
    fork: usize,
    starts: &[String],
    join: &str,
) -> Option<Vec<(String, IndexSet<String>)>> {
    let mut branches: Vec<(String, IndexSet<String>)> = Vec::new();
    for start in starts.iter().filter(|start| *start != join) {
        // A state from which the join cannot be reached, such as one for failures, is a way out of the whole fork.
        let mut members = before(states, start, join);
        members.retain(|name| name != join && before(states, name, join).contains(join));
        let mut others =
            states.iter().enumerate().filter(|(index, state)| *index != fork && !members.contains(&state.name));
        let is_entered = others.any(|(_, other)| other.targets().any(|target| members.contains(target)));
        let is_shared =
            members.contains(&states[fork].name) || branches.iter().any(|(_, other)| !other.is_disjoint(&members));
        if members.is_empty() || is_entered || is_shared {
            return None;
        }
        branches.push((start.clone(), members));
    }
    some_of(branches)
}

/// The states that can be reached from `start` without going past `join`.
fn before(states: &[State<'_>], start: &str, join: &str) -> IndexSet<String> {
    reachable([start.to_owned()], |name| {
        let found = states.iter().filter(|state| state.name == *name && name != join);
        Vec::from_iter(found.flat_map(State::targets).cloned())
    })
}
