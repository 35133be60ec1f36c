//! People, and the credentials by which they are known.

mod credentials;
mod credentials_sql;
mod passwords;
mod people;
mod people_sql;

pub use self::{
    credentials::{Invitee, SESSION_LIFETIME},
    passwords::{SignIn, check_password},
    people::{Grants, NewPerson, PersonChange, Profile, Token},
};
