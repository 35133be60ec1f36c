//! Who somebody is, across their accounts, and which roles they hold.

mod directory;
mod identity;
mod mentions;
mod roles;

pub use self::{
    directory::{Directory, Person, token_hash},
    identity::{Actor, Identity, Principal, Who},
    roles::{ADMINS, Member, RoleSettings, Roles},
};
