//! The access policy: who may see a task, and who may decide it. `engine/src/db/access.rs` says the first in SQL.

use super::Task;
use crate::{people::Principal, refusal::Refusal};

impl Task {
    /// Its assignees and admins see a task, unless they are excluded.
    pub fn is_visible_to(&self, principal: &Principal) -> bool {
        (principal.admin || self.is_assigned_to(principal)) && !self.excludes(principal)
    }

    pub fn check_visible_to(&self, principal: &Principal) -> Result<(), Refusal> {
        if self.is_visible_to(principal) { Ok(()) } else { Err(Refusal::NotAllowed) }
    }

    /// Only its assignees decide it, and not whoever asked.
    pub fn check_decider(&self, principal: &Principal) -> Result<(), Refusal> {
        if self.is_own_request(principal) {
            Err(Refusal::OwnRequest)
        } else if !self.is_assigned_to(principal) || self.excludes(principal) {
            Err(Refusal::NotAllowed)
        } else {
            self.check_open()
        }
    }

    pub(crate) fn check_open(&self) -> Result<(), Refusal> {
        if self.is_open() { Ok(()) } else { Err(Refusal::Closed(self.closing_words())) }
    }

    pub(crate) fn is_own_request(&self, principal: &Principal) -> bool {
        let mut requesters = self.requester.iter().map(|who| &who.identity).chain(&self.later_requesters);
        !self.allow_self && requesters.any(|identity| principal.is(identity))
    }

    pub(super) fn is_assigned_to(&self, principal: &Principal) -> bool {
        let named = self.assigned_to.as_ref().is_some_and(|person| principal.is(&person.identity));
        // Losing every role also ends what was handed over by name.
        principal.holds_any(&self.roles) || (named && !principal.roles.is_empty())
    }

    pub fn excludes(&self, principal: &Principal) -> bool {
        principal.is_among(&self.excluded)
    }

    pub(crate) fn exclude(&mut self, others: Vec<String>) {
        self.excluded.extend(others);
        self.excluded.sort();
        self.excluded.dedup();
    }
}
