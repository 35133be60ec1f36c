//! Passwords, and the limits on guessing them.

use std::net::IpAddr;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use baton_core::{
    Refusal,
    chat::Surface,
    ids::{self, PersonId},
    people::{Actor, token_hash},
};
use chrono::TimeDelta;
use serde_json::json;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{credentials_sql, people_sql};
use crate::{
    error::{Error, Result},
    runtime::{Authenticator, Client, Engine},
};

const PASSWORD_LENGTH: std::ops::RangeInclusive<usize> = 8..=1024;

const ATTEMPT_WINDOW: TimeDelta = TimeDelta::minutes(15);
/// Failures for one name from one address.
const FEW_ATTEMPTS: i32 = 8;
/// Failures for one name, or from one address. Higher, so that one stranger cannot lock somebody out.
const MANY_ATTEMPTS: i32 = 100;

/// A hash takes 19 MiB and a core, so a flood of sign-ins queues here and leaves the engine its share.
static HASHING: Semaphore = Semaphore::const_new(2);

pub enum SignIn {
    /// The new session's secret.
    Accepted(String),
    Wrong,
    Throttled,
}

impl Client {
    pub async fn has_password(&self, id: PersonId) -> Result<bool> {
        self.authorize(Some(id)).await?;
        self.engine.has_password(id).await
    }

    /// For the operator. Ends all their sessions.
    pub async fn reset_password(&self, id: PersonId, password: String) -> Result<()> {
        self.check_operator()?;
        self.replace_password(id, password, None).await
    }

    async fn replace_password(&self, id: PersonId, password: String, session: Option<&[u8]>) -> Result<()> {
        let (person, hash) = (self.engine.enabled_person(id)?, hash(password).await?);
        let mut change = self.engine.pool.begin().await?;
        people_sql::set_password(&mut *change, id, &hash).await?;
        credentials_sql::revoke_all(&mut *change, id, session).await?;
        self.commit_audited(change, "password_set", &person, json!({})).await
    }
}

impl Authenticator {
    pub async fn sign_in(&self, name: &str, password: String, from: IpAddr) -> Result<SignIn> {
        let (name, from) = (name.trim().to_lowercase(), network(from));
        let keys = [["address", "", &from], ["both", &name, &from], ["name", &name, ""]].map(|it| ids::derive(&it));
        // Counted before the password is looked at, so that simultaneous guesses count too.
        for (key, most) in keys.into_iter().zip([MANY_ATTEMPTS, FEW_ATTEMPTS, MANY_ATTEMPTS]) {
            if !self.engine.may_attempt(key, most).await? {
                return Ok(SignIn::Throttled);
            }
        }
        self.engine.refresh_directory().await?;
        let person = self.engine.directory().named(&name).filter(|person| !person.disabled).cloned();
        let stored = people_sql::password(&self.engine.pool, person.as_ref().map(|person| person.id)).await?;
        let right = verify(password, stored).await?;
        let Some(person) = person.filter(|_| right) else { return Ok(SignIn::Wrong) };
        credentials_sql::refund_attempts(&self.engine.pool, &keys).await?;
        self.engine.begin_session(self.engine.pool.begin().await?, &person, "password").await.map(SignIn::Accepted)
    }

    /// Sets the password of whoever has this session, and ends their other sessions.
    pub async fn set_password(&self, session_secret: &str, password: String) -> Result<()> {
        let id = self.engine.freshly_signed_in(session_secret).await?;
        self.engine
            .client(Actor::person(id, Surface::Web))
            .replace_password(id, password, Some(&token_hash(session_secret)))
            .await
    }
}

impl Engine {
    pub(crate) async fn has_password(&self, id: PersonId) -> Result<bool> {
        Ok(people_sql::password(&self.pool, Some(id)).await?.is_some())
    }

    pub(super) async fn may_attempt(&self, key: Uuid, most: i32) -> Result<bool> {
        let now = self.clock().now();
        Ok(credentials_sql::count_attempt(&self.pool, key, now, now + ATTEMPT_WINDOW).await? <= most)
    }
}

/// One IPv6 customer has a whole /64.
fn network(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("{:x}", address.to_bits() >> 64),
    }
}

pub fn check_password(password: &str) -> Result<(), Refusal> {
    if PASSWORD_LENGTH.contains(&password.chars().count()) {
        return Ok(());
    }
    let (least, most) = PASSWORD_LENGTH.into_inner();
    Err(Refusal::Invalid(format!("A password must have {least} to {most} characters.")))
}

pub(super) async fn hash(password: String) -> Result<String> {
    check_password(&password)?;
    let hashed = in_turn(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string()));
    hashed.await?.map_err(|error| Error::Internal(format!("cannot hash a password: {error}")))
}

async fn verify(password: String, stored: Option<String>) -> Result<bool> {
    in_turn(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
        Some(stored) => Argon2::default().verify_password(password.as_bytes(), &stored).is_ok(),
        None => {
            // The same work, so that the time taken does not tell which names exist.
            let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
            false
        }
    })
    .await
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await;
    let working = tokio::task::spawn_blocking(move || (work(), turn).0);
    working.await.map_err(|error| Error::Internal(error.to_string()))
}
