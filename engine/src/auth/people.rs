//! Adding and changing people, their roles, accounts and API tokens. Every change is audited.

use baton_core::{
    Refusal,
    audit::NewAuditEntry,
    chat::{Account, Platform},
    ids::PersonId,
    people::{ADMINS, Identity, Person, Who, token_hash},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgTransaction;
use uuid::Uuid;

use super::{credentials::new_secret, credentials_sql, passwords, people_sql as rows};
use crate::{
    audit,
    error::Result,
    runtime::{Client, Engine},
};

/// Names, roles and labels fit a line of a card.
pub(super) const LONGEST_NAME: usize = 64;

#[derive(Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    pub name: String,
    #[serde(default)]
    pub roles: Vec<String>,
    #[serde(default)]
    pub admin: bool,
    /// `telegram:1001`. Only the command line may give these: elsewhere an account is linked with proof.
    #[serde(skip)]
    pub accounts: Vec<String>,
    pub password: Option<String>,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PersonChange {
    /// All the roles that admins give them, apart from those of the configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
}

/// What admins have given somebody.
#[derive(Clone, Debug, PartialEq)]
pub struct Grants {
    pub roles: Vec<String>,
    pub admin: bool,
}

/// An API token, without its secret.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Token {
    pub id: Uuid,
    pub label: String,
    pub created_at: DateTime<Utc>,
}

/// A person, with every role that they hold apart from those that only a platform knows of.
#[derive(Clone, Debug)]
pub struct Profile {
    pub person: Person,
    pub roles: Vec<String>,
}

impl Client {
    /// By name.
    pub fn people(&self) -> Result<Vec<Profile>> {
        self.admin()?;
        self.engine.directory().people().map(|person| self.profile(person.id)).collect()
    }

    /// For admins, and for that person.
    pub fn profile(&self, id: PersonId) -> Result<Profile> {
        if !self.is(id) {
            self.admin()?;
        }
        let roles = self.engine.known_principal(id).roles.into_iter().collect();
        Ok(Profile { person: self.engine.known_person(id)?, roles })
    }

    /// All staff may name a colleague, to hand them a task.
    pub fn person_named(&self, name: &str) -> Option<PersonId> {
        self.engine.directory().named(name).map(|person| person.id)
    }

    /// Every role that the configuration names or a person holds.
    pub fn role_names(&self) -> Result<Vec<String>> {
        self.admin()?;
        Ok(self.engine.directory().role_names().into_iter().map(str::to_owned).collect())
    }

    pub async fn add_person(&self, new: NewPerson) -> Result<PersonId> {
        self.authorize(None).await?;
        if !new.accounts.is_empty() {
            self.check_operator()?;
        }
        let person = Person {
            id: PersonId(Uuid::now_v7()),
            name: one_line("A name", &new.name)?,
            admin: new.admin,
            disabled: false,
            roles: role_names(&new.roles, &[])?,
            accounts: new.accounts.iter().map(|account| chat_account(account)).collect::<Result<_, _>>()?,
        };
        let password = match new.password {
            Some(password) => Some(passwords::hash(password).await?),
            None => None,
        };
        let mut change = self.engine.pool.begin().await?;
        self.engine.insert_person(&mut change, &person).await?;
        if let Some(hash) = password {
            rows::set_password(&mut *change, person.id, &hash).await?;
        }
        let detail = json!({ "roles": person.roles, "admin": person.admin, "accounts": person.accounts });
        self.commit_audited(change, "person_added", &person, detail).await?;
        Ok(person.id)
    }

    /// Disabling somebody also ends their sessions and links for good.
    pub async fn change_person(&self, id: PersonId, wanted: PersonChange) -> Result<()> {
        self.change_person_with(id, |_| wanted).await
    }

    /// Gives and takes only what differs between `seen` and `chosen`, so that a colleague's change since then stays.
    pub async fn change_grants(&self, id: PersonId, seen: Grants, chosen: Grants) -> Result<()> {
        let wanted = |now: &Grants| {
            let kept = now.roles.iter().filter(|role| chosen.roles.contains(role) || !seen.roles.contains(role));
            let added = chosen.roles.iter().filter(|role| !seen.roles.contains(role));
            let admin = (chosen.admin != seen.admin).then_some(chosen.admin);
            PersonChange { roles: Some(kept.chain(added).cloned().collect()), admin, disabled: None }
        };
        self.change_person_with(id, wanted).await
    }

    async fn change_person_with(&self, id: PersonId, wanted: impl FnOnce(&Grants) -> PersonChange) -> Result<()> {
        self.authorize(None).await?;
        let person = self.engine.known_person(id)?;
        let mut change = self.engine.pool.begin().await?;
        let (had, was_disabled) = rows::lock(&mut *change, id).await?;
        let mut wanted = wanted(&had);
        if self.is(id) && (wanted.admin == Some(false) || wanted.disabled == Some(true)) {
            return Err(Refusal::Conflict("You cannot lock yourself out. Ask another admin.".into()).into());
        }
        wanted.roles = wanted.roles.map(|roles| role_names(&roles, &had.roles)).transpose()?;
        let roles = wanted.roles.clone().unwrap_or_else(|| had.roles.clone());
        let grants = Grants { roles, admin: wanted.admin.unwrap_or(had.admin) };
        let disabled = wanted.disabled.unwrap_or(was_disabled);
        if grants == had && disabled == was_disabled {
            return Ok(());
        }
        rows::update(&mut *change, id, &grants, disabled).await?;
        if disabled {
            credentials_sql::revoke_all(&mut *change, id, None).await?;
        }
        let mut detail = json!(wanted);
        detail["before"] = json!({ "roles": had.roles, "admin": had.admin, "disabled": was_disabled });
        self.commit_audited(change, "person_changed", &person, detail).await
    }

    /// For the operator, who needs no proof that the account is theirs.
    pub async fn link_account(&self, id: PersonId, account: &str) -> Result<()> {
        self.check_operator()?;
        let (person, account) = (self.engine.known_person(id)?, chat_account(account)?);
        let mut change = self.engine.pool.begin().await?;
        self.engine.link(&mut change, &account, id).await?;
        self.commit_audited(change, "account_linked", &person, json!({ "account": account })).await
    }

    /// Takes away their sessions, password and tokens too, since whoever has that account may have made any of them.
    pub async fn unlink_account(&self, id: PersonId, account: &Account) -> Result<()> {
        self.authorize(None).await?;
        let person = self.engine.known_person(id)?;
        let mut change = self.engine.pool.begin().await?;
        if !rows::unlink(&mut *change, account, id).await? {
            return Err(Refusal::no_such("account").into());
        }
        credentials_sql::revoke_all(&mut *change, id, None).await?;
        rows::delete_password_and_tokens(&mut *change, id).await?;
        self.commit_audited(change, "account_unlinked", &person, json!({ "account": account })).await
    }

    /// Only a hash is kept, so this is the one time that the token can be shown. Nobody but the command line makes
    /// one for somebody else.
    pub async fn create_token(&self, id: PersonId, label: &str) -> Result<String> {
        if self.actor.is_some() && !self.is(id) {
            return Err(Refusal::NotAllowed.into());
        }
        self.authorize(Some(id)).await?;
        let person = self.engine.enabled_person(id)?;
        let label = if label.trim().is_empty() { String::new() } else { one_line("A label", label)? };
        let token = format!("baton_{}", new_secret());
        let mut change = self.engine.pool.begin().await?;
        rows::insert_token(&mut *change, id, &token_hash(&token), &label).await?;
        self.commit_audited(change, "token_created", &person, json!({ "label": label })).await?;
        Ok(token)
    }

    pub async fn tokens(&self, id: PersonId) -> Result<Vec<Token>> {
        self.authorize(Some(id)).await?;
        Ok(rows::tokens(&self.engine.pool, self.engine.known_person(id)?.id).await?)
    }

    pub async fn revoke_token(&self, id: PersonId, token: Uuid) -> Result<()> {
        self.authorize(Some(id)).await?;
        let person = self.engine.known_person(id)?;
        let mut change = self.engine.pool.begin().await?;
        let label = rows::delete_token(&mut *change, id, token).await?.ok_or_else(|| Refusal::no_such("token"))?;
        self.commit_audited(change, "token_revoked", &person, json!({ "label": label })).await
    }

    pub(super) fn check_operator(&self) -> Result<(), Refusal> {
        if self.actor.is_none() { Ok(()) } else { Err(Refusal::NotAllowed) }
    }

    /// Admins may, and so may `owner`.
    pub(super) async fn authorize(&self, owner: Option<PersonId>) -> Result<()> {
        self.engine.refresh_directory().await?;
        let is_owner = owner.is_some_and(|id| self.is(id) && self.engine.enabled_person(id).is_ok());
        if is_owner { Ok(()) } else { Ok(self.admin().map(drop)?) }
    }

    /// Commits `change` with its entry in the audit log, and has it count in this process at once.
    pub(super) async fn commit_audited(
        &self,
        mut change: PgTransaction<'_>,
        action: &'static str,
        subject: &Person,
        mut detail: Value,
    ) -> Result<()> {
        let who = |person: &Person| Who { identity: Identity::Person(person.id), name: person.name.clone() };
        detail["person"] = json!(who(subject));
        // Somebody who has only just been added is not in the directory yet.
        let is_own = self.is(subject.id);
        let by = self.by().map(|(actor, surface)| (if is_own { who(subject) } else { actor }, surface));
        let entry = NewAuditEntry { detail, ..NewAuditEntry::new(self.engine.clock().now(), action, by) };
        audit::sql::append(&mut *change, &entry).await?;
        change.commit().await?;
        self.engine.refresh_directory().await
    }
}

impl Engine {
    pub(super) async fn insert_person(&self, change: &mut PgTransaction<'_>, person: &Person) -> Result<()> {
        if !rows::insert(&mut **change, person).await? {
            return Err(Refusal::Conflict(format!("Somebody is already called {}.", person.name)).into());
        }
        for account in &person.accounts {
            self.link(change, account, person.id).await?;
        }
        Ok(())
    }

    /// An account is never moved: its earlier requests and votes would stop counting as its owner's.
    pub(super) async fn link(&self, change: &mut PgTransaction<'_>, account: &Account, to: PersonId) -> Result<()> {
        if rows::link(&mut **change, account, to).await? == to {
            return Ok(());
        }
        let directory = self.directory();
        let owner = directory.person(&Identity::Account(account.clone())).map_or("somebody else", |it| &it.name);
        Err(Refusal::Conflict(format!("{account} belongs to {owner}. An admin can unlink it under People.")).into())
    }
}

fn one_line(what: &str, text: &str) -> Result<String, Refusal> {
    let text = text.trim();
    if text.is_empty() || text.chars().count() > LONGEST_NAME || text.contains(char::is_control) {
        return Err(Refusal::Invalid(format!("{what} must be one line of 1 to {LONGEST_NAME} characters.")));
    }
    Ok(text.to_owned())
}

/// Given by name, `admins` would let somebody decide admins' tasks and yet not be one.
fn role_names(roles: &[String], held: &[String]) -> Result<Vec<String>, Refusal> {
    let mut roles = roles.iter().map(|role| one_line("A role", role)).collect::<Result<Vec<_>, _>>()?;
    if roles.iter().any(|role| role.eq_ignore_ascii_case(ADMINS) && !held.contains(role)) {
        let advice = "comes with being an admin, and cannot be given by name. Make them an admin instead.";
        return Err(Refusal::Invalid(format!("The role `{ADMINS}` {advice}")));
    }
    roles.sort();
    roles.dedup();
    Ok(roles)
}

fn chat_account(text: &str) -> Result<Account, Refusal> {
    match text.parse::<Account>().map_err(Refusal::Invalid)? {
        account if account.platform == Platform::Web || account.id.contains('/') => {
            Err(Refusal::Invalid(format!("`{account}` is not an account; write {}.", Platform::address_forms(false))))
        }
        account => Ok(account),
    }
}
