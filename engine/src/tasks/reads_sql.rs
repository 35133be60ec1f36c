//! The `reads` table.

use baton_core::ids::{ConversationId, PersonId};
use sqlx::{AssertSqlSafe, PgPool};

pub(super) fn last_user_seq(conversation: &str) -> String {
    format!("coalesce((select last_user_seq from conversations where id = {conversation}), 0)")
}

pub(super) fn is_unread(conversation: &str, person: &str) -> String {
    let read = format!("(select seq from reads where conversation_id = {conversation} and person_id = {person})");
    format!("coalesce({read}, -1) < {}", last_user_seq(conversation))
}

pub(super) async fn unread_among(
    db: &PgPool,
    person: PersonId,
    ids: &[ConversationId],
) -> sqlx::Result<Vec<ConversationId>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let select = format!("select listed from unnest($1::uuid[]) listed where {}", is_unread("listed", "$2"));
    sqlx::query_scalar(AssertSqlSafe(select)).bind(ids).bind(person).fetch_all(db).await
}

/// A page is fetched again at every change, and most of those write nothing.
pub(super) async fn mark(db: &PgPool, person: PersonId, conversation: ConversationId, seq: i64) -> sqlx::Result<()> {
    let mark = sqlx::query(
        "insert into reads select $1, $2, $3
         where not exists (select from reads where conversation_id = $1 and person_id = $2 and seq >= $3)
         on conflict (conversation_id, person_id) do update set seq = greatest(reads.seq, excluded.seq)",
    );
    mark.bind(conversation).bind(person).bind(seq).execute(db).await.map(drop)
}
