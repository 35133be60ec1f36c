//! Replies that staff send often. Everybody with a role can use them, and admins and the support role write them.

mod sql;

use baton_core::{Phrases, Refusal, audit::NewAuditEntry, limits, machine::written};
use serde::Serialize;
use serde_json::json;

use crate::{audit, error::Result, runtime::Client};

const NAME_CHARACTERS: usize = 32;
/// The composer holds them all.
const MOST: usize = 500;

#[derive(Clone, Debug, Serialize, serde::Deserialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedReply {
    pub name: String,
    /// `{name}` and `{first_name}` stand for the user's.
    pub text: String,
}

impl SavedReply {
    pub fn text_for(&self, user: &str) -> String {
        let first_name = user.split_whitespace().next().unwrap_or_default();
        Phrases::fill(&self.text, &[("name", user), ("first_name", first_name)])
    }

    /// As it is stored: `/Late-Parcel` is `late-parcel`.
    pub(crate) fn name_in(typed: &str) -> Option<String> {
        let name = typed.trim().trim_start_matches('/').to_lowercase();
        let is_allowed = |next: char| next.is_alphanumeric() || "-_".contains(next);
        ((1..=NAME_CHARACTERS).contains(&name.chars().count()) && name.chars().all(is_allowed)).then_some(name)
    }
}

impl Client {
    /// By name.
    pub async fn saved_replies(&self) -> Result<Vec<SavedReply>> {
        self.check_has_role().await?;
        Ok(sql::all(&self.engine.pool).await?)
    }

    /// Replaces the one of the same name, if there is one.
    pub async fn save_reply(&self, name: &str, text: &str) -> Result<SavedReply> {
        self.support().await?;
        let invalid =
            || format!("A saved reply's name has 1 to {NAME_CHARACTERS} letters, digits, - and _, and no spaces.");
        let name = SavedReply::name_in(name).ok_or_else(|| Refusal::Invalid(invalid()))?;
        let reply = SavedReply { name, text: written(text, limits::COMMENT_BYTES)? };
        let mut change = self.engine.pool.begin().await?;
        if sql::save(&mut *change, &reply).await? >= MOST {
            return Err(Refusal::Conflict(format!("There can be at most {MOST} saved replies.")).into());
        }
        audit::sql::append(&mut *change, &self.entry_about_reply(&reply.name, "reply_saved")).await?;
        change.commit().await?;
        Ok(reply)
    }

    pub async fn delete_saved_reply(&self, name: &str) -> Result<()> {
        self.support().await?;
        let (name, mut change) = (SavedReply::name_in(name).unwrap_or_default(), self.engine.pool.begin().await?);
        if !sql::delete(&mut *change, &name).await? {
            return Err(Refusal::no_such("saved reply").into());
        }
        audit::sql::append(&mut *change, &self.entry_about_reply(&name, "reply_deleted")).await?;
        Ok(change.commit().await?)
    }

    fn entry_about_reply(&self, name: &str, action: &'static str) -> NewAuditEntry {
        NewAuditEntry { detail: json!({ "name": name }), ..NewAuditEntry::new(self.now(), action, self.by()) }
    }
}
