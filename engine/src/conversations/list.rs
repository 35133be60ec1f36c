//! Every conversation, for admins and the support role. One whose last message an exclusion keeps from the reader is
//! not there for them.

use baton_core::{
    Refusal,
    chat::{Account, Author, Chat, Readers},
    ids::{ConversationId, TaskId},
    machine::{CloseTicket, Closer},
    named_enum,
    people::Who,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::list_sql::{self, Cursor};
use crate::{
    db::{Page, page_size, position},
    error::Result,
    runtime::Client,
};

named_enum! {
    pub enum Feedback {
        Good = "good",
        Bad = "bad",
    }
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ConversationQuery {
    /// Such as `telegram:1001`.
    #[param(value_type = Option<String>)]
    pub account: Option<Account>,
    /// Whole words, all of which must be in the user's name or in one message; or an id of the user or the conversation.
    pub q: Option<String>,
    /// Only those in which the user has rated a message so.
    #[param(inline)]
    pub feedback: Option<Feedback>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 by default, and at most 500.
    pub limit: Option<usize>,
}

/// Only a [`Client`] makes one, and only for a reader who may see it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct ConversationView {
    pub id: ConversationId,
    #[schema(value_type = String)]
    pub account: Account,
    pub name: String,
    #[schema(value_type = String)]
    pub chat: Chat,
    /// Such as `#support`.
    pub chat_name: Option<String>,
    /// Who reads what is said to the user.
    pub readers: Readers,
    /// The beginning of the last thing that a person or a pipeline said.
    pub last_message: String,
    pub last_author: Author,
    pub last_message_at: DateTime<Utc>,
    /// The live chat's task, while staff hold the conversation.
    pub task_id: Option<TaskId>,
    /// Who has claimed that task.
    pub held_by: Option<Who>,
    pub has_open_ticket: bool,
    /// Taking it over reopens that ticket.
    pub has_closed_ticket: bool,
    /// The user has written since the caller last opened it in the inbox.
    pub unread: bool,
}

impl Client {
    /// Latest first.
    pub async fn conversations(&self, query: &ConversationQuery) -> Result<Page<ConversationView>> {
        let (viewer, size) = (self.support().await?, page_size(query.limit));
        let after = position::<Cursor>(query.after.as_deref())?;
        let rows = list_sql::list(&self.engine.pool, &viewer, query, after, size + 1).await?;
        Ok(Page::cut(rows, size, |last| Cursor(last.last_message_at, last.id).to_string()))
    }

    pub async fn conversation(&self, id: ConversationId) -> Result<ConversationView> {
        let found = list_sql::one(&self.engine.pool, &self.support().await?, id).await?;
        Ok(found.ok_or_else(|| Refusal::no_such("conversation"))?)
    }

    pub async fn close_ticket(&self, conversation: &ConversationView) -> Result<()> {
        let actor = self.engine.with_fresh_platform_roles(self.actor()?.clone()).await;
        self.engine.submit(CloseTicket { conversation: conversation.id, by: Closer::Person(actor) }).await
    }
}
