//! Finding and erasing one person's data. It is rare, so it scans where an index would cost every write.

use baton_core::{
    ids::{ConversationId, EventId, PersonId, RunId},
    task::Task,
};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, types::Json};

use super::{erase::ERASED, retention_sql::WITHOUT_WORDS};
use crate::{db::locking, tasks::sql};

pub(crate) async fn conversations_of(pool: &PgPool, accounts: &[String]) -> sqlx::Result<Vec<ConversationId>> {
    sqlx::query_scalar("select id from conversations where split_part(chat, ':', 1) || ':' || user_id = any($1)")
        .bind(accounts)
        .fetch_all(pool)
        .await
}

pub(crate) async fn has_acted(pool: &PgPool, identities: &[String]) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "select exists (select from activity where actor = any($1))
             or exists (select from messages where guest_account = any($1) or reply_to_account = any($1))",
    )
    .bind(identities)
    .fetch_one(pool)
    .await
}

/// The active runs that are not the child of an active run.
pub(crate) async fn active_roots(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<Vec<RunId>> {
    sqlx::query_scalar(
        "select id from runs where conversation_id = any($1) and ended_at is null
         and not exists (select from runs parent where parent.id = runs.parent_id and parent.ended_at is null)",
    )
    .bind(conversations)
    .fetch_all(pool)
    .await
}

/// An active run in which a `key` has gathered more than one person's requests.
pub(crate) async fn shared_run(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<Option<RunId>> {
    sqlx::query_scalar(
        "select id from runs where conversation_id = any($1) and ended_at is null
         and (select count(distinct request ->> 'user_id') from json_array_elements(memory #> '{reserved,requests}') request) > 1 limit 1",
    ).bind(conversations).fetch_optional(pool).await
}

pub(crate) async fn events_from(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<Vec<EventId>> {
    sqlx::query_scalar("select id from events where origin = any($1)").bind(conversations).fetch_all(pool).await
}

pub(crate) async fn pipelines_ever_run(pool: &PgPool) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar("select distinct pipeline from runs").fetch_all(pool).await
}

pub(crate) async fn with_receipts(
    pool: &PgPool,
    conversations: &[ConversationId],
) -> sqlx::Result<Vec<ConversationId>> {
    sqlx::query_scalar("select distinct scope from receipts where scope = any($1)")
        .bind(conversations)
        .fetch_all(pool)
        .await
}

/// Each conversation that words of theirs reached, with the words: what they wrote as staff or added to another's
/// request, what somebody replied to, and what their `events` carried to a waiting run.
pub(crate) async fn words_elsewhere(
    pool: &PgPool,
    identities: &[String],
    own: &[ConversationId],
    events: &[EventId],
) -> sqlx::Result<Vec<(ConversationId, Option<String>)>> {
    sqlx::query_as(
        "with written as (select distinct text from messages where conversation_id = any($2) and author = 'user')
         select conversation_id, text from activity where actor = any($1) and conversation_id is not null and text is not null
         union
         select conversation_id, messages.text from activity join messages using (conversation_id)
         where actor = any($1) and action = 'replied' and seq = (detail ->> 'seq')::bigint
         union
         select conversation_id, text from runs join written on text = memory #>> '{reserved,reply_to}'
         union
         select conversation_id, reply_to from messages where reply_to_account = any($1)
         union
         select conversation_id, text from messages where guest_account = any($1)
         union
         select runs.conversation_id, text from receipts join runs on runs.id = scope, written where receipts.key = any($3)",
    )
    .bind(identities)
    .bind(own)
    .bind(events)
    .fetch_all(pool)
    .await
}

pub(crate) async fn runs_by_conversation(
    pool: &PgPool,
    conversations: &[ConversationId],
) -> sqlx::Result<Vec<(ConversationId, Vec<RunId>)>> {
    sqlx::query_as(
        "select wanted, array_remove(array_agg(runs.id), null)
         from unnest($1::uuid[]) wanted left join runs on conversation_id = wanted group by wanted",
    )
    .bind(conversations)
    .fetch_all(pool)
    .await
}

/// Where a quotation can be, given a conversation and its runs: how to read each row's texts as one JSON array with
/// the row's key first, and how to write them back. What other users wrote themselves is theirs.
const QUOTING: [(&str, &str); 8] = [
    (
        "select json_build_array(id, detail) from activity
         where task_id in (select id from tasks where conversation_id = $1) and detail is not null",
        "update activity set detail = new -> 1 from cast($1 as json) new where id = (new ->> 0)::bigint",
    ),
    (
        "select json_build_array(id, state, memory, error) from runs where conversation_id = $1 and id = any($2)",
        "update runs set state = new -> 1, memory = new -> 2, error = new ->> 3
         from cast($1 as json) new where id = (new ->> 0)::uuid",
    ),
    (
        "select json_build_array(run_id, part, steps) from traces where run_id = any($2)",
        "update traces set steps = new -> 2
         from cast($1 as json) new where run_id = (new ->> 0)::uuid and part = (new ->> 1)::integer",
    ),
    (
        "select json_build_array(run_id, visit, place, is_result, value) from branches where run_id = any($2)",
        "update branches set value = new -> 4 from cast($1 as json) new
         where (run_id, visit, place, is_result)
             = ((new ->> 0)::uuid, (new ->> 1)::integer, (new ->> 2)::integer, (new ->> 3)::boolean)",
    ),
    (
        "select json_build_array(id, title, instructions, body) from tasks where conversation_id = $1",
        "update tasks set title = new ->> 1, instructions = new ->> 2, body = new -> 3, words = null
         from cast($1 as json) new where id = (new ->> 0)::uuid",
    ),
    (
        "select json_build_array(conversation_id, seq, text) from messages where conversation_id = $1 and author <> 'user'",
        "update messages set text = new ->> 2
         from cast($1 as json) new where conversation_id = (new ->> 0)::uuid and seq = (new ->> 1)::bigint",
    ),
    (
        "select json_build_array(id, parcel) from outbox where conversation_id = $1",
        "update outbox set parcel = new -> 1
         from cast($1 as json) new where id = (new ->> 0)::bigint",
    ),
    (
        "select json_build_array(id, parcel) from undelivered where conversation_id = $1",
        "update undelivered set parcel = new -> 1
         from cast($1 as json) new where id = (new ->> 0)::bigint",
    ),
];

/// Lets `redact` edit everything in somebody else's conversation that may quote them, and erases their replies in it.
pub(crate) async fn redact(
    pool: &PgPool,
    conversation: ConversationId,
    runs: &[RunId],
    identities: &[String],
    redact: impl Fn(&mut Value),
) -> sqlx::Result<()> {
    let mut change = locking(pool, &[conversation]).await?;
    for (read, write) in QUOTING {
        let rows: Vec<Json<Value>> =
            sqlx::query_scalar(read).bind(conversation).bind(runs).fetch_all(&mut *change).await?;
        for Json(row) in rows {
            let mut redacted = row.clone();
            redact(&mut redacted);
            if redacted != row {
                sqlx::query(write).bind(redacted.to_string()).execute(&mut *change).await?;
            }
        }
    }
    sqlx::query(
        "update messages set text = $3, name = $3 where conversation_id = $1 and seq in (
             select (detail ->> 'seq')::bigint from tasks join activity on task_id = tasks.id
             where tasks.conversation_id = $1 and actor = any($2) and action = 'replied')",
    )
    .bind(conversation)
    .bind(identities)
    .bind(ERASED)
    .execute(&mut *change)
    .await?;
    sqlx::query(
        "with files as (delete from attachments where conversation_id = $1 and account = any($2))
         update messages set text = $3, name = $3, attachments = '[]', reply_to = null, guest_account = null
         where conversation_id = $1 and guest_account = any($2)",
    )
    .bind(conversation)
    .bind(identities)
    .bind(ERASED)
    .execute(&mut *change)
    .await?;
    sqlx::query(
        "with files as (
           delete from attachments where id in (
             select (file ->> 'id')::uuid from messages, json_array_elements(attachments) file
              where conversation_id = $1 and reply_to_account = any($2) and file ->> 'is_quoted' = 'true'))
         update messages set reply_to = $3, reply_to_account = null, attachments =
           (select coalesce(json_agg(file), '[]') from json_array_elements(attachments) file where file -> 'is_quoted' is null)
         where conversation_id = $1 and reply_to_account = any($2)",
    )
    .bind(conversation)
    .bind(identities)
    .bind(ERASED)
    .execute(&mut *change)
    .await?;
    redraw_cards(&mut change, &[conversation]).await?;
    change.commit().await
}

/// Takes everything that was written out of these conversations, unless a run is active in one. The rows of runs and
/// tasks stay as the record of what was decided, and receipts so that a message that comes again is not stored again.
pub(crate) async fn empty_conversations(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<bool> {
    let mut change = locking(pool, conversations).await?;
    let active = "select exists (select from runs where conversation_id = any($1) and ended_at is null)";
    if sqlx::query_scalar(active).bind(conversations).fetch_one(&mut *change).await? {
        return Ok(false);
    }
    for statement in [
        "delete from messages where conversation_id = any($1)",
        "delete from attachments where conversation_id = any($1)",
        "delete from events where origin = any($1)",
        "delete from outbox where conversation_id = any($1) and parcel -> 'close_question' is null",
        "delete from undelivered where conversation_id = any($1)",
        "delete from guided_forms where conversation_id = any($1)",
        "delete from routes where conversation_id = any($1) and starts_with(address, '@')",
        // A ticket's thread must go on being known as one, or its channel could be written to instead.
        "update conversations set user_name = case when user_name is not null then $2 end, memory = json_strip_nulls(json_build_object('place', (memory -> 'place')::jsonb - 'name')), history_start = last_seq, wake_at = null
         where id = any($1)",
        // With no state, a failed run must not be retried.
        "with emptied as (
             update runs set state = '{}', memory = '{}', error = null, key = null, status = replace(status, 'failed', 'cancelled')
             where conversation_id = any($1) returning id
         ),
         branches as (delete from branches where run_id in (select id from emptied))
         delete from traces where run_id in (select id from emptied)",
        &format!("update activity set {WITHOUT_WORDS} where conversation_id = any($1)"),
    ] {
        sqlx::query(AssertSqlSafe(statement)).bind(conversations).bind(ERASED).execute(&mut *change).await?;
    }

    let read = "select body, title, instructions from tasks where conversation_id = any($1)";
    let mut emptied: Vec<Task> = sqlx::query_as(read).bind(conversations).fetch_all(&mut *change).await?;
    for task in &mut emptied {
        (task.title, task.instructions, task.form) = (ERASED.to_owned(), String::new(), Vec::new());
        task.forms.clear();
        task.earlier_titles.clear();
        task.requester.iter_mut().for_each(|requester| ERASED.clone_into(&mut requester.name));
        task.votes.iter_mut().for_each(|vote| vote.comment = None);
    }
    sql::overwrite(&mut *change, &emptied).await?;
    redraw_cards(&mut change, conversations).await?;
    change.commit().await.map(|()| true)
}

/// So that the words also leave the cards that staff can see in chat.
async fn redraw_cards(change: &mut PgConnection, conversations: &[ConversationId]) -> sqlx::Result<()> {
    sqlx::query(
        "with forgotten as (update shown set drawn = null where conversation_id = any($1) returning *)
         insert into outbox (platform, destination, conversation_id, parcel)
         select split_part(ltrim(destination, '@'), ':', 1), destination, conversation_id,
                json_build_object('card', json_build_object('task', split_part(subject, ' ', 2)))
         from forgotten where subject like 'card %' group by conversation_id, destination, subject",
    )
    .bind(conversations)
    .execute(change)
    .await
    .map(drop)
}

/// Takes their words out of the audit log, and their name out of all of it but decisions; and removes the person.
pub(crate) async fn forget(
    change: &mut PgConnection,
    identities: &[String],
    person: Option<PersonId>,
) -> sqlx::Result<()> {
    for statement in [
        &format!("update activity set {WITHOUT_WORDS} where actor = any($1) and conversation_id is not null"),
        "update articles set updated_by = $2 where updated_by in (select actor_name from activity where actor = any($1))",
        "update activity set actor_name = $2 where actor = any($1) and action not in ('voted', 'decided')",
        "update activity set detail = json_build_object('person', json_build_object('identity', detail #> '{person,identity}', 'name', $2))
         where detail #>> '{person,identity}' = any($1)",
        "delete from contact_names where account = any($1)",
        "delete from contact_notes where account = any($1) or author = any($1)",
        "delete from parked_updates where sender = any($1)",
        "delete from people where id = $3",
    ] {
        sqlx::query(AssertSqlSafe(statement)).bind(identities).bind(ERASED).bind(person).execute(&mut *change).await?;
    }
    Ok(())
}
