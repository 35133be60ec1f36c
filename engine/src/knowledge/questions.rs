//! The questions that the documents did not answer, or whose answer the user rated badly.

use std::{cmp::Reverse, collections::HashSet};

use baton_core::ids::ConversationId;
use baton_knowledge::group_alike;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::questions_sql as sql;
use crate::{error::Result, runtime::Client};

/// Like questions, together.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Question {
    /// The latest wording.
    pub text: String,
    /// In how many conversations it was asked.
    pub count: usize,
    /// Newest first.
    pub asked: Vec<Asked>,
    /// For dismissing it, and for an article's `answers`.
    pub ids: Vec<i64>,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Asked {
    pub id: i64,
    pub text: String,
    pub at: DateTime<Utc>,
    pub conversation_id: ConversationId,
    /// It got an answer, and the user pressed 👎.
    pub was_rated: bool,
}

impl Client {
    /// The most frequent first.
    pub async fn unanswered_questions(&self) -> Result<Vec<Question>> {
        let asked = sql::open(&self.engine.pool, &self.support().await?).await?;
        Ok(tokio::task::spawn_blocking(move || grouped(&asked)).await.unwrap_or_default())
    }

    pub async fn dismiss_questions(&self, ids: &[i64]) -> Result<()> {
        Ok(sql::dismiss(&self.engine.pool, &self.support().await?, ids).await?)
    }
}

fn grouped(all: &[Asked]) -> Vec<Question> {
    let question = |places: Vec<usize>| {
        let asked = Vec::from_iter(places.into_iter().map(|place| all[place].clone()));
        let count = HashSet::<_>::from_iter(asked.iter().map(|it| it.conversation_id)).len();
        Question { text: asked[0].text.clone(), count, ids: asked.iter().map(|it| it.id).collect(), asked }
    };
    let mut questions =
        Vec::from_iter(group_alike(&Vec::from_iter(all.iter().map(|it| &*it.text))).into_iter().map(question));
    questions.sort_by_key(|it| Reverse(it.count));
    questions
}
