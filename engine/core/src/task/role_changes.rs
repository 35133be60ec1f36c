//! What of an open task still holds after people or roles have changed.

use std::collections::HashMap;

use super::{Task, Vote};
use crate::people::{Directory, Identity, Who};

/// The platforms' roles that some people were just found to hold.
pub type FetchedRoles = HashMap<Identity, Vec<String>>;

impl Task {
    /// Whether `who` could still vote, and count for the roles that they `served`.
    /// Whoever has an account on a platform is taken to hold any of its roles, unless
    /// theirs have been `fetched`.
    fn still_counts(&self, who: &Who, served: &[String], directory: &Directory, fetched: &FetchedRoles) -> bool {
        let accounts = directory.accounts(&who.identity);
        let possible = directory.all_platform_roles().filter(|(of, _)| accounts.iter().any(|it| it.platform == *of));
        let assumed = || possible.map(|(_, id)| id.clone()).collect();
        let platform_roles = fetched.get(&who.identity).cloned().unwrap_or_else(assumed);
        let principal = directory.principal_of(&who.identity, &who.name, &platform_roles);
        let was_handed_it = self.former_assignees.iter().any(|identity| principal.is(identity));
        let is_assigned = self.is_assigned_to(&principal) || (was_handed_it && !principal.roles.is_empty());
        let known =
            directory.principal_of(&who.identity, &who.name, fetched.get(&who.identity).map_or(&[], Vec::as_slice));
        let serves = [&principal, &known].map(|it| self.roles_served_by(it)).concat();
        is_assigned
            && served.iter().all(|role| serves.contains(role))
            && !self.excludes(&principal)
            && !self.is_own_request(&principal)
    }

    /// The voters whose right rests on a platform's role.
    pub fn voters_by_platform_role(&self, directory: &Directory) -> Vec<Identity> {
        let counts = |vote: &Vote, fetched| self.still_counts(&vote.by, &vote.roles, directory, &fetched);
        let needs_role =
            |vote: &&Vote| counts(vote, [].into()) && !counts(vote, [(vote.by.identity.clone(), vec![])].into());
        let has_roles = !self.role_quorum.is_empty() && directory.all_platform_roles().next().is_some();
        self.votes.iter().filter(|vote| has_roles || needs_role(vote)).map(|vote| vote.by.identity.clone()).collect()
    }

    pub(crate) fn void_votes(&self, directory: &Directory, fetched: &FetchedRoles) -> Vec<Vote> {
        self.votes
            .iter()
            .filter(|vote| !self.still_counts(&vote.by, &vote.roles, directory, fetched))
            .cloned()
            .collect()
    }

    pub(crate) fn has_void_claim(&self, directory: &Directory, fetched: &FetchedRoles) -> bool {
        self.claimed_by.as_ref().is_some_and(|holder| !self.still_counts(holder, &[], directory, fetched))
    }

    pub fn needs_review(&self, directory: &Directory, fetched: &FetchedRoles) -> bool {
        self.stranded != self.lacks_deciders(directory)
            || !self.void_votes(directory, fetched).is_empty()
            || self.has_void_claim(directory, fetched)
    }
}
