//! Articles: the documents that admins and the support role write in the inbox.

use baton_core::{Refusal, audit::NewAuditEntry, limits, machine::written};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{articles_sql as sql, questions_sql};
use crate::{audit, error::Result, runtime::Client};

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Article {
    pub id: Uuid,
    pub base: String,
    pub title: String,
    /// Markdown.
    pub text: String,
    pub revision: i64,
    pub updated_at: DateTime<Utc>,
    pub updated_by: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ArticleDraft {
    pub title: String,
    pub text: String,
    /// The `ids` of the unanswered questions that it settles.
    #[serde(default)]
    pub answers: Vec<i64>,
    /// With one, the change is refused if the article has been changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
}

impl Client {
    /// The latest change first.
    pub async fn articles(&self) -> Result<Vec<Article>> {
        self.support().await?;
        Ok(sql::all(&self.engine.pool).await?)
    }

    pub async fn article(&self, id: Uuid) -> Result<Article> {
        self.support().await?;
        Ok(sql::by_id(&self.engine.pool, id).await?.ok_or_else(|| Refusal::no_such("article"))?)
    }

    /// Adds the article `id`, or replaces it. This process finds it by the time that this returns.
    pub async fn save_article(&self, base: &str, id: Uuid, draft: &ArticleDraft) -> Result<Article> {
        let (writer, served) = (self.support().await?, self.engine.base(base)?);
        let (title, most) = (baton_text::clean(baton_text::one_line(&draft.title)), limits::ARTICLE_TITLE_CHARACTERS);
        if !(1..=most).contains(&title.chars().count()) {
            return Err(Refusal::Invalid(format!("An article needs a title of at most {most} characters.")).into());
        }
        let article = Article {
            id,
            base: base.to_owned(),
            title,
            text: written(&draft.text, limits::MESSAGE_BYTES)?,
            revision: 1,
            updated_at: self.now(),
            updated_by: writer.who.name.clone(),
        };
        let mut change = self.engine.pool.begin().await?;
        let stale = || {
            Refusal::Conflict(
                "Somebody has changed this article since you opened it. Copy your text, and open it again.".into(),
            )
        };
        let article = sql::save(&mut *change, &article, draft.revision).await?.ok_or_else(stale)?;
        questions_sql::dismiss(&mut *change, &writer, &draft.answers).await?;
        audit::sql::append(&mut *change, &self.entry_about_article("article_saved", &article)).await?;
        change.commit().await?;
        served.catch_up().await;
        Ok(article)
    }

    pub async fn delete_article(&self, id: Uuid) -> Result<()> {
        let (article, mut change) = (self.article(id).await?, self.engine.pool.begin().await?);
        sql::delete(&mut *change, id).await?;
        audit::sql::append(&mut *change, &self.entry_about_article("article_deleted", &article)).await?;
        change.commit().await?;
        if let Ok(served) = self.engine.base(&article.base) {
            served.catch_up().await;
        }
        Ok(())
    }

    fn entry_about_article(&self, action: &'static str, article: &Article) -> NewAuditEntry {
        let detail = json!({ "name": article.title, "base": article.base, "id": article.id });
        NewAuditEntry { detail, ..NewAuditEntry::new(self.now(), action, self.by()) }
    }
}
