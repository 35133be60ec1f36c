//! People, and the credentials by which they are known.

mod credentials;
mod credentials_sql;
mod passwords;
mod people;
mod people_sql;

pub use self::{
    credentials::{SESSION_LIFETIME, Session},
    passwords::{SignIn, check_password},
    people::{By, Grants, NewPerson, PersonChange, Token},
};
