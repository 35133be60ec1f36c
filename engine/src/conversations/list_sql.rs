//! The list of conversations. Every statement takes the parameters that [`bind`] numbers.

use std::{fmt, str::FromStr};

use baton_core::{
    chat::Author,
    ids::{ConversationId, TaskId},
    machine::Record,
    people::{Identity, Principal, Who},
};
use chrono::{DateTime, Utc};
use sqlx::{
    AssertSqlSafe, PgPool, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::Query,
};

use super::{
    ConversationQuery, ConversationView, Feedback,
    sql::{RecordRow, record_columns},
};
use crate::db::{SAMPLE, access::is_barred, all_of, cleaned, wanted, words_in};

const WORDS: &str = words_in!("$6");
const LISTED: &str = "chat is not null and last_message_at is not null";
const LATEST_FIRST: &str = "last_message_at desc, id desc";

/// The last row of a page.
#[derive(Clone, Copy)]
pub(crate) struct Cursor(pub DateTime<Utc>, pub ConversationId);

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.0.timestamp_micros(), self.1)
    }
}

impl FromStr for Cursor {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (time, id) = text.split_once('.').ok_or("not two parts")?;
        Ok(Self(DateTime::from_timestamp_micros(time.parse::<u64>()?.try_into()?).ok_or("no time")?, id.parse()?))
    }
}

fn bind(
    sql: String,
    viewer: &Principal,
    query: &ConversationQuery,
    after: Option<Cursor>,
    most: usize,
) -> Query<'static, Postgres, PgArguments> {
    let person = if let Identity::Person(id) = viewer.who.identity { Some(id) } else { None };
    let typed = cleaned(&query.q).map(|typed| typed.trim().to_owned());
    let bare_id = typed.as_deref().map(|typed| typed.rsplit(':').next().unwrap_or_default().to_owned());
    sqlx::query(AssertSqlSafe(sql))
        .bind(viewer.aliases.clone()) // $1
        .bind(person) // $2
        .bind(most as i64) // $3
        .bind(after.map(|after| after.0)) // $4
        .bind(after.map(|after| after.1)) // $5
        .bind(wanted(&query.q)) // $6
        .bind(bare_id) // $7
        .bind(typed.and_then(|typed| typed.parse::<ConversationId>().ok())) // $8
        .bind(query.account.as_ref().map(|account| baton_text::clean(account.id.clone()))) // $9
        .bind(query.account.as_ref().map(|account| account.platform)) // $10
}

/// The rows of `conversations` that `source` gives, in its order, as far as the reader may see them.
fn shown(source: &str) -> String {
    format!(
        "select conversations.id, {}, left(coalesce(nullif(m.text, ''), m.attachments #>> '{{0,name}}', ''), 200) as text,
             m.author, live.id as task_id, live.held_by,
             last_user_seq > coalesce((select seq from reads where conversation_id = conversations.id and person_id = $2), 0)
                 as unread
         from ({source} offset 0) conversations
         cross join lateral (
             (select * from messages where conversation_id = conversations.id and author in ('user', 'bot', 'staff')
              order by seq desc limit 1)
             union all
             (select * from messages where conversation_id = conversations.id and author = 'notice' order by seq desc limit 1)
             limit 1) m
         left join lateral (
             select task.* from runs, lateral (
                 select id, body -> 'claimed_by' as held_by from tasks where id = runs.task_id and kind = 'takeover' offset 0
             ) task
             where runs.conversation_id = conversations.id and runs.ended_at is null limit 1) live on true
         where not {}
         order by last_message_at desc, conversations.id desc limit $3",
        record_columns!(),
        is_barred("conversations.id", "$1"),
    )
}

/// A condition that is met either by looking its few matches up, or by testing each conversation from the latest on.
struct Filter {
    /// Counts matches among a sample, and says whether they are many.
    is_common: String,
    ids: String,
    test: String,
}

fn by_words() -> Filter {
    let named = format!("select substr(account, strpos(account, ':') + 1) from contact_names where words @@ {WORDS}");
    let readable = format!("not {}", is_barred("m.conversation_id", "$1"));
    Filter {
        is_common: format!(
            "select count(*) >= {SAMPLE} / 200 or exists ({named} offset {SAMPLE})
             from (select words from messages where words is not null order by at desc limit {SAMPLE}) sample
             where words @@ {WORDS}"
        ),
        ids: format!(
            "select conversation_id from (select * from messages where words @@ {WORDS} offset 0) m where {readable}
             union all select id from conversations where user_id = any(array({named} union all select $7))
             union all select $8"
        ),
        test: format!(
            "(user_id = $7
              or exists (select from messages m where conversation_id = c.id and ts_match_vq(words, {WORDS}) and {readable} offset 0)
              or exists (select from contact_names
                         where account = split_part(chat, ':', 1) || ':' || user_id and ts_match_vq(words, {WORDS}) offset 0))"
        ),
    }
}

fn by_rating(feedback: Feedback) -> Filter {
    let rated = format!("select conversation_id from messages where rating = '{feedback}'");
    Filter {
        is_common: format!("select exists ({rated} offset {SAMPLE})"),
        test: format!("exists ({rated} and conversation_id = c.id offset 0)"),
        ids: rated,
    }
}

pub(crate) async fn list(
    db: &PgPool,
    viewer: &Principal,
    query: &ConversationQuery,
    after: Option<Cursor>,
    most: usize,
) -> sqlx::Result<Vec<ConversationView>> {
    let bound = |sql| bind(sql, viewer, query, after, most);
    let mut lookups = all_of([(query.account.is_some(), "user_id = $9 and starts_with(chat, $10 || ':')")]);
    let mut tests = all_of([(after.is_some(), "(last_message_at, id) < ($4, $5)")]);
    for filter in query.q.iter().map(|_| by_words()).chain(query.feedback.map(by_rating)) {
        match bound(filter.is_common).fetch_one(db).await?.try_get(0)? {
            true => tests += &format!(" and {}", filter.test),
            false => lookups += &format!(" and id = any(array({}))", filter.ids),
        }
    }
    let few = format!("(select * from conversations where true {lookups} order by {LATEST_FIRST} offset 0)");
    let source = if lookups.is_empty() { "conversations" } else { &few };
    let source = format!("select * from {source} c where {LISTED} {tests} order by {LATEST_FIRST}");
    bound(shown(&source)).fetch_all(db).await?.iter().filter_map(|row| read(row).transpose()).collect()
}

pub(crate) async fn one(db: &PgPool, viewer: &Principal, id: ConversationId) -> sqlx::Result<Option<ConversationView>> {
    let (sql, query) = (shown("select * from conversations where id = $5"), ConversationQuery::default());
    let row = bind(sql, viewer, &query, Some(Cursor(DateTime::UNIX_EPOCH, id)), 1).fetch_optional(db).await?;
    row.as_ref().map_or(Ok(None), read)
}

#[derive(sqlx::FromRow)]
struct Listed {
    id: ConversationId,
    #[sqlx(flatten)]
    record: RecordRow,
    text: String,
    author: Author,
    task_id: Option<TaskId>,
    #[sqlx(json(nullable))]
    held_by: Option<Who>,
    unread: bool,
}

fn read(row: &PgRow) -> sqlx::Result<Option<ConversationView>> {
    let Listed { id, record, text, author, task_id, held_by, unread } = sqlx::FromRow::from_row(row)?;
    let Record { speaker, last_message_at, memory, .. } = record.into();
    Ok(speaker.zip(last_message_at).map(|(user, last_message_at)| ConversationView {
        id,
        account: user.account(),
        readers: memory.place.readers(&user),
        name: user.user_name,
        chat: user.chat,
        chat_name: memory.place.name,
        last_message: text,
        last_author: author,
        last_message_at,
        task_id,
        held_by,
        has_open_ticket: !memory.tickets.is_empty(),
        has_closed_ticket: memory.closed_ticket.is_some(),
        unread,
    }))
}
