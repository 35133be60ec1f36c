//! A timeline on a page: of a task, or of a whole conversation.

use baton_core::{ids::ConversationId, task::Task};
use baton_engine::{tasks::Colleague, timeline::Timeline};

use super::{
    paging::{Pager, query_with},
    visitor::Visitor,
};
use crate::present::timeline::{self, Shown};

/// Showing it also marks it as read. `path` is the page's, and `before` what its address asks for.
pub async fn show(
    visitor: &Visitor,
    (path, before): (&str, Option<i64>),
    conversation: ConversationId,
    (timeline, tasks): (&Timeline, &[Task]),
    people: &[Colleague],
) -> Shown {
    let seq = timeline.messages.last().map_or(0, |last| last.seq);
    // The page can be read while the database takes no writes.
    if let Err(error) = visitor.client.mark_read(conversation, seq).await {
        tracing::debug!("cannot mark a conversation as read: {error}");
    }
    let query = Pager::of(&visitor.uri).query();
    Shown {
        conversation,
        items: timeline::items(path, tasks, timeline, people),
        earlier: timeline.earlier.map(|seq| format!("{path}{}", query_with(&query, "before", &seq.to_string()))),
        address: format!("{path}{query}"),
        is_latest: before.is_none(),
        shows_pictures: true,
    }
}
