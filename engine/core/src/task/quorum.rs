//! Whether enough people, and the right ones, agree.

use std::collections::BTreeMap;

use super::{Task, Vote};
use crate::people::{Directory, Principal};

/// How many different people are needed from each of a task's roles. If it is empty, any of them count alike.
pub type RoleQuorum = BTreeMap<String, u32>;

impl Task {
    /// The roles of the quorum for which `voter` can count. Somebody who may decide and holds none of them, because
    /// the task was escalated or an admin handed it to them, can count for any.
    pub fn roles_served_by(&self, voter: &Principal) -> Vec<String> {
        let stands_in = !self.role_quorum.keys().any(|role| voter.roles.contains(role));
        self.role_quorum.keys().filter(|role| stands_in || voter.roles.contains(*role)).cloned().collect()
    }

    /// Two accounts may have been linked since they voted, so people are counted as they are known now.
    pub(crate) fn is_settled(&self, outcome: &str, directory: &Directory) -> bool {
        let agreeing = self.votes.iter().filter(|vote| vote.outcome == outcome);
        let people: BTreeMap<_, _> = agreeing
            .map(|vote| (directory.person(&vote.by.identity).map(|it| it.id).ok_or(&vote.by.identity), &*vote.roles))
            .collect();
        self.is_quorum(&Vec::from_iter(people.into_values()))
    }

    /// Each of `people` is given as the roles that they can count for.
    pub(super) fn is_quorum(&self, people: &[&[String]]) -> bool {
        let counted = if self.role_quorum.is_empty() { people.len() } else { self.fill_places(people).len() };
        counted >= self.quorum as usize
    }

    /// For each role that is needed, how many of its places the votes for `outcome` fill, and how many it has.
    pub fn tally_by_role(&self, outcome: &str) -> Vec<(&str, usize, u32)> {
        let agreeing = self.votes.iter().filter(|vote| vote.outcome == outcome).map(|Vote { roles, .. }| &**roles);
        let filled = self.fill_places(&Vec::from_iter(agreeing));
        let needed = self.role_quorum.iter().filter(|(_, places)| **places > 0);
        needed.map(|(role, places)| (&**role, filled.iter().filter(|it| **it == role).count(), *places)).collect()
    }

    /// The roles of as many places as can be filled, with each person in at most one: a maximum matching.
    fn fill_places(&self, people: &[&[String]]) -> Vec<&String> {
        fn seat(
            person: usize,
            people: &[&[String]],
            places: &mut [(&String, Option<usize>)],
            tried: &mut [bool],
        ) -> bool {
            (0..places.len()).any(|place| {
                let is_open = people[person].contains(places[place].0) && !std::mem::replace(&mut tried[place], true);
                let is_freed = is_open && places[place].1.is_none_or(|other| seat(other, people, places, tried));
                if is_freed {
                    places[place].1 = Some(person);
                }
                is_freed
            })
        }
        let places =
            self.role_quorum.iter().flat_map(|(role, count)| vec![(role, None); people.len().min(*count as usize)]);
        let mut places: Vec<_> = places.collect();
        for person in 0..people.len() {
            let mut tried = vec![false; places.len()];
            seat(person, people, &mut places, &mut tried);
        }
        places.into_iter().filter_map(|(role, person)| person.map(|_| role)).collect()
    }
}
