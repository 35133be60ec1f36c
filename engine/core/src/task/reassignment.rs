//! The one rule of who may hand a task to whom.

use super::Task;
use crate::{
    ids::PersonId,
    people::{Directory, Identity, Principal},
    refusal::Refusal,
};

/// Where a task is handed.
#[derive(Clone, Debug, PartialEq)]
pub enum Reassignment {
    Person(PersonId),
    Role(String),
}

impl Task {
    pub fn check_reassignment(&self, to: &Reassignment, by: &Principal, directory: &Directory) -> Result<(), Refusal> {
        if !self.is_visible_to(by) {
            return Err(Refusal::NotAllowed);
        }
        // Otherwise whoever asked could pick who approves.
        if self.is_own_request(by) && !by.admin {
            return Err(Refusal::OwnRequest);
        }
        self.check_open()?;
        let stays_in_its_roles = match to {
            Reassignment::Person(person) => self.fit_assignee(*person, directory)?.holds_any(&self.roles),
            Reassignment::Role(role) if directory.role_names().contains(role.as_str()) => {
                self.roles.contains(role) && self.role_quorum.is_empty()
            }
            Reassignment::Role(role) => return Err(Refusal::Invalid(format!("There is no role `{role}`."))),
        };
        // One assignee must not be able to have a quorum made up by outsiders.
        if self.quorum > 1 && !by.admin && !stays_in_its_roles {
            let message = "This task needs several votes, so only an admin can hand it outside its roles.";
            return Err(Refusal::Invalid(message.into()));
        }
        Ok(())
    }

    /// The person, if they could decide the task once it was theirs.
    fn fit_assignee(&self, id: PersonId, directory: &Directory) -> Result<Principal, Refusal> {
        let identity = Identity::Person(id);
        directory.person(&identity).ok_or_else(|| Refusal::Invalid("There is no such person.".into()))?;
        let person = directory.principal_of(&identity, "", &[]);
        if self.is_own_request(&person) || self.excludes(&person) || person.roles.is_empty() {
            let reasons = "they asked for it, are excluded or disabled, or have no role";
            return Err(Refusal::Invalid(format!("{} cannot decide this task: {reasons}.", person.who.name)));
        }
        Ok(person)
    }
}
