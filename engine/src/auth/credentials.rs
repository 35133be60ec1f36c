//! Secrets that stand for a person for a while: sessions, sign-in links, and codes that link a chat account.

use baton_core::{
    Refusal,
    chat::Surface,
    ids::{self, PersonId},
    people::{Actor, Identity, Person, token_hash},
};
use chrono::{DateTime, TimeDelta, Utc};
use rand::seq::IndexedRandom;
use serde_json::json;
use sqlx::{PgConnection, PgTransaction};
use uuid::Uuid;

use super::{
    credentials_sql::{self as rows, Purpose},
    people::LONGEST_NAME,
    people_sql,
};
use crate::{
    error::Result,
    runtime::{Authenticator, Client, Engine},
};

pub const SESSION_LIFETIME: TimeDelta = TimeDelta::days(30);
/// A browser that was left signed in must not be enough to add a way of signing in.
const FRESH_SESSION: TimeDelta = TimeDelta::minutes(15);
/// What somebody asks for themselves, they use at once.
const SHORT_LIFETIME: TimeDelta = TimeDelta::minutes(10);
/// An invitation has to be passed on, and may be read the next day.
const INVITATION_LIFETIME: TimeDelta = TimeDelta::hours(24);

/// Typed by hand, so it has no look-alike characters. Ten of these are 49 bits.
const CODE_ALPHABET: &[u8] = b"ABCDEFGHJKMNPQRSTUVWXYZ23456789";
const CODE_LENGTH: usize = 10;
const CODE_ATTEMPTS: i32 = 10;

#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Session {
    pub person_id: PersonId,
    pub issued_at: DateTime<Utc>,
}

pub struct Invitee {
    pub name: String,
    pub has_password: bool,
}

pub(super) fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

impl Client {
    /// The path of a link that signs `id` in once, within a day. Their earlier links stop working.
    pub async fn sign_in_link(&self, id: PersonId) -> Result<String> {
        self.authorize(None).await?;
        let person = self.engine.enabled_person(id)?;
        self.issue_link(self.engine.pool.begin().await?, &person, INVITATION_LIFETIME).await
    }

    /// For `/login`: the path of a link that lasts ten minutes. A role's member becomes a person on first asking.
    pub async fn own_sign_in_link(&self) -> Result<String> {
        let actor = self.actor()?;
        self.engine.refresh_directory().await?;
        if self.principal().await.roles.is_empty() {
            return Err(Refusal::NotAllowed.into());
        }
        let directory = self.engine.directory();
        let mut change = self.engine.pool.begin().await?;
        let person = match directory.person(&actor.identity) {
            Some(person) => person.clone(),
            None => {
                let name = baton_text::shorten(actor.name.replace(char::is_control, " ").trim(), LONGEST_NAME / 2);
                let taken = name.is_empty() || directory.named(&name).is_some();
                let name = if taken { format!("{name} ({})", actor.identity).trim().to_owned() } else { name };
                let accounts = directory.accounts(&actor.identity);
                let person = Person {
                    id: PersonId(Uuid::now_v7()),
                    name,
                    admin: false,
                    disabled: false,
                    roles: vec![],
                    accounts,
                };
                self.engine.insert_person(&mut change, &person).await?;
                person
            }
        };
        self.engine.client(Actor::person(person.id, actor.surface)).issue_link(change, &person, SHORT_LIFETIME).await
    }

    async fn issue_link(&self, mut change: PgTransaction<'_>, to: &Person, lifetime: TimeDelta) -> Result<String> {
        let secret = new_secret();
        self.engine.issue(&mut change, Purpose::SignIn, &secret, to.id, lifetime).await?;
        self.commit_audited(change, "link_issued", to, json!({})).await?;
        Ok(format!("/sign-in/link/{secret}"))
    }

    /// Whether [`Self::note_sent_form`] has been told of this form.
    pub async fn is_sent_form(&self, fingerprint: &[u8]) -> Result<bool> {
        Ok(rows::find(&self.engine.pool, Purpose::SentForm, fingerprint, self.engine.clock().now()).await?.is_some())
    }

    /// Remembers a form for as long as the session that sent it can last.
    pub async fn note_sent_form(&self, fingerprint: &[u8]) -> Result<()> {
        let (by, now) = (self.person_id()?, self.engine.clock().now());
        Ok(rows::insert(&self.engine.pool, Purpose::SentForm, fingerprint, by, now, now + SESSION_LIFETIME).await?)
    }

    /// For `/link CODE`: gives the name of the person whose account it now is.
    pub async fn redeem_link_code(&self, code: &str) -> Result<String> {
        let actor = self.actor()?;
        let Identity::Account(account) = &actor.identity else { return Err(Refusal::NotAllowed.into()) };
        // Spent even if it is refused below, since others may have seen it typed.
        let owner = self.engine.spend_link_code(code).await?;
        if !self.engine.may_attempt(ids::derive(&["code", &account.to_string()]), CODE_ATTEMPTS).await? {
            return Err(Refusal::TooManyAttempts.into());
        }
        self.engine.refresh_directory().await?;
        let id = owner.ok_or(Refusal::WrongCode)?;
        let person = self.engine.enabled_person(id)?;
        let mut change = self.engine.pool.begin().await?;
        self.engine.link(&mut change, account, id).await?;
        self.engine
            .client(Actor::person(id, actor.surface))
            .commit_audited(change, "account_linked", &person, json!({ "account": account }))
            .await?;
        Ok(person.name)
    }

    /// For a code that was typed where others can read it.
    pub async fn void_link_code(&self, code: &str) -> Result<()> {
        self.engine.spend_link_code(code).await.map(drop)
    }
}

impl Authenticator {
    /// Whom a link would sign in. Looking does not spend it, so a link preview changes nothing.
    pub async fn invitee(&self, secret: &str) -> Result<Option<Invitee>> {
        let Some(person) = self.engine.link_holder(secret).await? else { return Ok(None) };
        Ok(Some(Invitee { has_password: self.engine.has_password(person.id).await?, name: person.name }))
    }

    /// Whoever has this session.
    pub async fn session(&self, secret: &str) -> Result<Option<Client>> {
        let session = self.engine.find_session(secret).await?;
        Ok(session.map(|session| self.engine.client(Actor::person(session.person_id, Surface::Web))))
    }

    /// Whoever has this API token. A known token costs no query.
    pub async fn token(&self, token: &str) -> Result<Option<Client>> {
        Ok(self.engine.token_holder(token).await?.map(|id| self.engine.client(Actor::person(id, Surface::Api))))
    }

    /// Spends a link, and gives the secret of a new session.
    pub async fn sign_in_by_link(&self, secret: &str) -> Result<Option<String>> {
        let Some(person) = self.engine.link_holder(secret).await? else { return Ok(None) };
        let mut change = self.engine.pool.begin().await?;
        match rows::spend(&mut *change, Purpose::SignIn, &token_hash(secret), self.engine.clock().now()).await? {
            Some(_) => self.engine.begin_session(change, &person, "link").await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        rows::spend(&self.engine.pool, Purpose::Session, &token_hash(secret), self.engine.clock().now()).await?;
        Ok(())
    }

    /// A code that a signed-in person sends from a chat account, which proves that both are theirs.
    pub async fn link_code(&self, session_secret: &str) -> Result<String> {
        let id = self.engine.freshly_signed_in(session_secret).await?;
        let pick = |_| CODE_ALPHABET.choose(&mut rand::rng()).copied().map(char::from);
        let code: String = (0..CODE_LENGTH).filter_map(pick).collect();
        let mut change = self.engine.pool.begin().await?;
        self.engine.issue(&mut change, Purpose::LinkAccount, &code, id, SHORT_LIFETIME).await?;
        change.commit().await?;
        Ok(code)
    }
}

impl Engine {
    async fn link_holder(&self, secret: &str) -> Result<Option<Person>> {
        let pass = rows::find(&self.pool, Purpose::SignIn, &token_hash(secret), self.clock().now()).await?;
        self.holder(pass.map(|pass| pass.person_id)).await
    }

    pub(super) async fn begin_session(
        &self,
        mut change: PgTransaction<'_>,
        person: &Person,
        with: &str,
    ) -> Result<String> {
        let secret = new_secret();
        self.issue(&mut change, Purpose::Session, &secret, person.id, SESSION_LIFETIME).await?;
        self.client(Actor::person(person.id, Surface::Web))
            .commit_audited(change, "signed_in", person, json!({ "with": with }))
            .await?;
        Ok(secret)
    }

    async fn find_session(&self, secret: &str) -> Result<Option<Session>> {
        let session = rows::find(&self.pool, Purpose::Session, &token_hash(secret), self.clock().now()).await?;
        Ok(self.holder(session.map(|session| session.person_id)).await?.and(session))
    }

    /// Somebody who has no other way in could not sign in again, so they may add their first at any time.
    pub(super) async fn freshly_signed_in(&self, session_secret: &str) -> Result<PersonId> {
        let Session { person_id, issued_at } = self.find_session(session_secret).await?.ok_or(Refusal::NotAllowed)?;
        if self.clock().now() - issued_at <= FRESH_SESSION {
            return Ok(person_id);
        }
        let advice = if self.has_password(person_id).await? {
            "Sign out and in again first"
        } else if !self.known_person(person_id)?.accounts.is_empty() {
            "Send /login to the bot or ask an admin for a link, and open it first"
        } else {
            return Ok(person_id);
        };
        Err(Refusal::Conflict(format!("{advice}: this can only be done within 15 minutes of signing in.")).into())
    }

    async fn spend_link_code(&self, code: &str) -> Result<Option<PersonId>> {
        let hash = token_hash(&code.trim().to_uppercase());
        Ok(rows::spend(&self.pool, Purpose::LinkAccount, &hash, self.clock().now()).await?)
    }

    /// A person has many sessions, but one link and one code, since a new one is asked for when the old has gone astray.
    async fn issue(
        &self,
        db: &mut PgConnection,
        purpose: Purpose,
        secret: &str,
        to: PersonId,
        lifetime: TimeDelta,
    ) -> Result<()> {
        if purpose != Purpose::Session {
            people_sql::lock(&mut *db, to).await?;
            rows::revoke(&mut *db, purpose, to).await?;
        }
        let now = self.clock().now();
        Ok(rows::insert(db, purpose, &token_hash(secret), to, now, now + lifetime).await?)
    }

    async fn holder(&self, id: Option<PersonId>) -> Result<Option<Person>> {
        let Some(id) = id else { return Ok(None) };
        if self.known_person(id).is_err() {
            // Another process may have added them a moment ago.
            self.refresh_directory().await?;
        }
        Ok(self.enabled_person(id).ok())
    }
}
