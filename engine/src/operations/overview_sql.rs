//! The overview's figures. Ids are time-ordered, so a day is a range of the primary key and needs no index of its own.

use chrono::{DateTime, Utc};
use sqlx::PgExecutor;
use uuid::{Builder, Uuid};

use super::{
    Day,
    overview::{RoleLoad, SupportFigures},
};

/// The newest decisions, which are plenty for a median.
const DECISIONS: i64 = 10_000;
/// Likewise for live chats and conversations, each of which takes a lookup.
const CONVERSATIONS: i64 = 1_000;

fn first_id(at: &DateTime<Utc>) -> Uuid {
    Builder::from_unix_timestamp_millis(at.timestamp_millis().cast_unsigned(), &[0; 10]).into_uuid()
}

pub(crate) async fn roles(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<RoleLoad>> {
    let select = sqlx::query_as(
        "select roles, count(*) as open, count(*) filter (where overdue) as overdue, min(opened_at) as oldest_opened_at
         from tasks where status = 'open' group by roles order by 2 desc, 1",
    );
    select.fetch_all(db).await
}

pub(crate) async fn median_seconds_to_decide(
    db: impl PgExecutor<'_>,
    since: DateTime<Utc>,
) -> sqlx::Result<Option<f64>> {
    let select = sqlx::query_scalar(
        "select percentile_cont(0.5) within group (order by date_part('epoch', closed_at - opened_at))
         from (select opened_at, closed_at from tasks
               where id >= $1 and status = 'decided' and kind <> 'takeover' order by id desc limit $2) newest",
    );
    select.bind(first_id(&since)).bind(DECISIONS).fetch_one(db).await
}

pub(crate) async fn support(db: impl PgExecutor<'_>, since: DateTime<Utc>) -> sqlx::Result<SupportFigures> {
    let select = sqlx::query_as(
        "select
             (select percentile_cont(0.5) within group (order by date_part('epoch', at - opened_at))
              from (select * from (select id, kind, opened_at from tasks where id >= $1 order by id desc limit $3) newest
                    where kind = 'takeover' limit $4) live,
                  lateral (select at from activity where task_id = live.id and action || '' = 'replied' order by task_id, id limit 1) first
             ) as median_seconds_to_first_reply,
             (select avg((not exists (select from tasks where conversation_id = latest.id and id >= $1 offset 0)
                          and not exists (select from messages where conversation_id = latest.id and rating = 'bad' and at >= $2 offset 0)
                         )::integer)::float8
              from (select id from conversations
                    where chat is not null and last_message_at >= $2 and last_user_seq > 0 and not starts_with(chat, 'web:')
                    order by last_message_at desc limit $4) latest
             ) as share_settled_by_bot,
             count(*) filter (where rating = 'good') as good_ratings, count(*) filter (where rating = 'bad') as bad_ratings
         from messages where rating in ('good', 'bad') and at >= $2",
    );
    select.bind(first_id(&since)).bind(since).bind(DECISIONS).bind(CONVERSATIONS).fetch_one(db).await
}

/// The days between consecutive `midnights`.
pub(crate) async fn days(db: impl PgExecutor<'_>, midnights: &[DateTime<Utc>]) -> sqlx::Result<Vec<Day>> {
    let select = sqlx::query_as(
        "select day,
                (select count(*) from runs where id >= first and id < next) as runs,
                (select count(*) from tasks where id >= first and id < next) as tasks,
                (select coalesce(sum(input_tokens + output_tokens), 0)::bigint from token_usage where day = days.day) as tokens
         from unnest($1, $2, $2[2:]) days (day, first, next) where next is not null order by day",
    );
    let dates: Vec<_> = midnights.iter().map(DateTime::date_naive).collect();
    select.bind(dates).bind(midnights.iter().map(first_id).collect::<Vec<_>>()).fetch_all(db).await
}
