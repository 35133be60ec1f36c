//! Who somebody is, across their accounts, and which roles they hold.

mod directory;
mod identity;

pub use self::{
    directory::{ADMINS, Directory, Member, Person, RoleSettings, Roles, Standing, token_hash},
    identity::{Actor, Identity, PlatformRoles, Surface, Who},
};
