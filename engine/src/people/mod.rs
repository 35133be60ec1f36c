//! Who somebody is, across their accounts, and which roles they hold.

mod directory;
mod identity;
mod mentions;
mod roles;

pub(crate) use self::directory::token_hash;
pub use self::{
    directory::{Directory, Person},
    identity::{Actor, Identity, PlatformRoles, Standing, Surface, Who},
    roles::{ADMINS, Member, RoleSettings, Roles},
};
