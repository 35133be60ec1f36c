//! Who somebody is, across their accounts, and which roles they hold.

mod directory;
mod identity;
mod mentions;
mod roles;
#[cfg(test)]
mod tests;

pub use self::{
    directory::{Directory, Person, token_hash},
    identity::{Actor, Identity, Principal, Who},
    roles::{ADMINS, Member, RoleSettings, Roles},
};
