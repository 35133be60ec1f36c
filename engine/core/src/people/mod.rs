//! Who somebody is, across their accounts, and which roles they hold.

mod directory;
mod hours;
mod identity;
mod mentions;
mod roles;
#[cfg(test)]
mod tests;

pub use self::{
    directory::{Directory, Person, token_hash},
    hours::back_at,
    identity::{Actor, Identity, Principal, Who},
    roles::{ADMINS, Member, RoleSettings, Roles},
};
