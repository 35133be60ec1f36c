//! What of an open task still holds after people or roles have changed.

use std::collections::HashMap;

use super::{Task, Vote};
use crate::people::{Directory, Identity, Who};

/// The platforms' roles that some people were just found to hold.
pub type FetchedRoles = HashMap<Identity, Vec<String>>;

impl Task {
    /// Whether `who` could still vote. Whoever has an account on a platform is taken to hold any of its roles, unless
    /// theirs have been `fetched`.
    fn still_counts(&self, who: &Who, directory: &Directory, fetched: &FetchedRoles) -> bool {
        let accounts = directory.accounts(&who.identity);
        let possible = directory.all_platform_roles().filter(|(of, _)| accounts.iter().any(|it| it.platform == *of));
        let assumed = || possible.map(|(_, id)| id.clone()).collect();
        let platform_roles = fetched.get(&who.identity).cloned().unwrap_or_else(assumed);
        let principal = directory.principal_of(&who.identity, &who.name, &platform_roles);
        let was_handed_it = self.former_assignees.iter().any(|identity| principal.is(identity));
        let is_assigned = self.is_assigned_to(&principal) || (was_handed_it && !principal.roles.is_empty());
        is_assigned && !self.excludes(&principal) && !self.is_own_request(&principal)
    }

    /// The voters whose right rests on a platform's role.
    pub fn voters_by_platform_role(&self, directory: &Directory) -> Vec<Identity> {
        let counts = |who: &Who, fetched| self.still_counts(who, directory, &fetched);
        let needs_role = |who: &&Who| counts(who, [].into()) && !counts(who, [(who.identity.clone(), vec![])].into());
        self.votes.iter().map(|vote| &vote.by).filter(needs_role).map(|who| who.identity.clone()).collect()
    }

    pub(crate) fn void_votes(&self, directory: &Directory, fetched: &FetchedRoles) -> Vec<Vote> {
        self.votes.iter().filter(|vote| !self.still_counts(&vote.by, directory, fetched)).cloned().collect()
    }

    pub(crate) fn has_void_claim(&self, directory: &Directory, fetched: &FetchedRoles) -> bool {
        self.claimed_by.as_ref().is_some_and(|holder| !self.still_counts(holder, directory, fetched))
    }

    pub fn needs_review(&self, directory: &Directory, fetched: &FetchedRoles) -> bool {
        self.stranded != self.lacks_deciders(directory)
            || !self.void_votes(directory, fetched).is_empty()
            || self.has_void_claim(directory, fetched)
    }
}
