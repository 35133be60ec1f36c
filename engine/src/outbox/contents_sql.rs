//! Reading what the relay needs.

use baton_core::{chat::Destination, task::Task};
use sqlx::{AssertSqlSafe, PgPool, types::Json};

use super::{SentMessage, Subject};
use crate::db::access::is_barred_beyond;

/// The task's card at `destination`, the user's name, and whether message `seq` must stay out of the relay.
pub(super) async fn for_relay(
    db: &PgPool,
    task: &Task,
    seq: i64,
    destination: &Destination,
) -> sqlx::Result<Option<(SentMessage, String, bool)>> {
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select json_build_object('chat', chat, 'id', message_id),
             coalesce((select user_name from conversations where id = $1), ''),
             exists (select from messages m where conversation_id = $1 and seq = $4 and {})
         from shown where conversation_id = $1 and subject = $2 and destination = $3",
        is_barred_beyond("$1", "$5")
    )));
    let select =
        select.bind(task.conversation_id).bind(Subject::Card(task.id).to_string()).bind(destination.to_string());
    let found = select.bind(seq).bind(&task.excluded).fetch_optional(db).await?;
    Ok(found.map(|(Json(card), name, is_barred)| (card, name, is_barred)))
}
