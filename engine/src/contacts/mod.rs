//! A chat account as staff know it: its names, conversations and tasks, their notes on it, and whether it is blocked.

pub(crate) mod sql;

use baton_core::{
    Refusal,
    audit::NewAuditEntry,
    chat::{Account, Platform},
    limits,
    machine::written,
    people::{Identity, Principal},
    task::Task,
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;

use crate::{
    audit,
    conversations::{ConversationQuery, ConversationView},
    error::Result,
    runtime::Client,
};

/// Of each list. `GET /conversations?account=` has the rest of the conversations.
const SHOWN: usize = 100;

#[derive(Clone, Debug)]
pub struct Contact {
    pub account: Account,
    /// With those of the same member of staff, if it is linked to one.
    pub accounts: Vec<Account>,
    pub name: String,
    pub names: Vec<String>,
    pub is_blocked: bool,
    pub is_staff: bool,
    /// Newest first, as are the tasks and the notes.
    pub conversations: Vec<ConversationView>,
    pub tasks: Vec<Task>,
    pub notes: Vec<ContactNote>,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct ContactNote {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub author_name: String,
    pub text: String,
}

impl Client {
    pub async fn contact(&self, account: &Account) -> Result<Contact> {
        let (viewer, pool, directory) = (self.support().await?, &self.engine.pool, self.engine.directory());
        let query = ConversationQuery { account: Some(account.clone()), limit: Some(SHOWN), ..Default::default() };
        let conversations = self.conversations(&query).await?.items;
        let is_blocked = directory.blocked.contains(account);
        if conversations.is_empty() && !is_blocked {
            return Err(Refusal::no_such("contact").into());
        }
        let (names, mut tasks, notes) = tokio::try_join!(
            sql::names(pool, account),
            sql::tasks(pool, account, SHOWN),
            sql::notes(pool, account, SHOWN)
        )?;
        tasks.retain(|task| task.is_visible_to(&viewer));
        let identity = Identity::Account(account.clone());
        Ok(Contact {
            account: account.clone(),
            accounts: directory.accounts(&identity),
            name: conversations.first().map_or_else(|| account.to_string(), |latest| latest.name.clone()),
            is_staff: self.engine.is_staff(account).await.unwrap_or(false),
            names,
            is_blocked,
            conversations,
            tasks,
            notes,
        })
    }

    pub async fn add_contact_note(&self, account: &Account, text: &str) -> Result<()> {
        let (author, _) = (self.support().await?.who, self.contact(account).await?);
        let (text, mut change) = (written(text, limits::COMMENT_BYTES)?, self.engine.pool.begin().await?);
        sql::add_note(&mut *change, account, &author, &text, self.now()).await?;
        audit::sql::append(&mut *change, &self.entry_about(account, "contact_noted")).await?;
        Ok(change.commit().await?)
    }

    /// An account need not have written yet to be blocked.
    pub async fn set_blocked(&self, account: &Account, is_blocked: bool) -> Result<()> {
        self.check_not_accused(&self.support().await?, account).await?;
        if is_blocked && self.check_staff(account).await? {
            return Err(
                Refusal::Conflict("This account is a member of staff's, so it cannot be blocked.".into()).into()
            );
        }
        let mut change = self.engine.pool.begin().await?;
        if sql::set_blocked(&mut *change, account, is_blocked).await? {
            let action = if is_blocked { "blocked" } else { "unblocked" };
            audit::sql::append(&mut *change, &self.entry_about(account, action)).await?;
        }
        change.commit().await?;
        self.engine.refresh_directory().await
    }

    /// Somebody whom a user's task excludes must not be able to silence or erase that user.
    pub(crate) async fn check_not_accused(&self, viewer: &Principal, account: &Account) -> Result<()> {
        if sql::excludes(&self.engine.pool, account, viewer).await? { Err(Refusal::NotAllowed.into()) } else { Ok(()) }
    }

    /// Refuses if that cannot be found out.
    pub(crate) async fn check_staff(&self, account: &Account) -> Result<bool, Refusal> {
        let unknown =
            |platform: Platform| format!("{} cannot be asked whether this is staff. Try again.", platform.title());
        self.engine.is_staff(account).await.map_err(|platform| Refusal::Conflict(unknown(platform)))
    }

    fn entry_about(&self, account: &Account, action: &'static str) -> NewAuditEntry {
        NewAuditEntry { detail: json!({ "account": account }), ..NewAuditEntry::new(self.now(), action, self.by()) }
    }
}
