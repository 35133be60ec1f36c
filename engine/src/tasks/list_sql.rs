//! Lists, counts and searches of tasks. Every statement takes the parameters that [`Reading::bind`] numbers.

use std::{fmt, str::FromStr};

use baton_core::{
    ids::{ConversationId, RunId, TaskId},
    named_enum,
    people::{Identity, Principal},
    task::Task,
};
use chrono::DateTime;
use sqlx::{
    AssertSqlSafe, FromRow, PgExecutor, PgPool, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::Query,
};

use super::{COUNT_LIMIT, Counts, Found, TaskQuery, Unread, View, list::StatusFilter, reads_sql};
use crate::db::{SAMPLE, access, all_of, cleaned, wanted, words_in};

/// As in the index `tasks_queue`.
const RANK: &str = "(7 - 4 * t.overdue::integer - t.priority)";
/// As in the index `tasks_singled_out`.
const SINGLED_OUT: &str = "t.status = 'open'
    and (t.claimed_by is not null or t.assigned_to is not null or t.stranded or t.kind in ('takeover', 'unknown_outcome'))";
const WORDS: &str = words_in!("$12");

named_enum! {
    /// A stretch of a list that has one order.
    pub enum Part {
        Open = "open",
        Closed = "closed",
        Wording = "wording",
        Messages = "messages",
        Notes = "notes",
    }
}

/// The last row of a page. `key` is what its part sorts by before the id: a rank, or a time in microseconds.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub part: Part,
    key: i64,
    id: TaskId,
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.part, self.key, self.id)
    }
}

impl FromStr for Cursor {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let [part, key, id] = text.split('.').collect::<Vec<_>>()[..] else { return Err("not three parts".into()) };
        let part: Part = part.parse()?;
        let key = if part == Part::Open { key.parse::<u8>()?.into() } else { key.parse::<u64>()?.try_into()? };
        Ok(Self { part, key, id: id.parse()? })
    }
}

#[derive(Clone, Copy)]
struct Reading<'a> {
    viewer: &'a Principal,
    query: &'a TaskQuery,
    after: Option<Cursor>,
    most: i64,
}

impl Reading<'_> {
    fn bind(self, sql: String) -> Query<'static, Postgres, PgArguments> {
        let Self { viewer, query, after, most } = self;
        let person = match viewer.who.identity {
            Identity::Person(id) => Some(id),
            Identity::Account(_) => None,
        };
        sqlx::query(AssertSqlSafe(sql))
            .bind(viewer.roles.iter().cloned().collect::<Vec<_>>()) // $1
            .bind(access::assignable_identities(viewer)) // $2
            .bind(viewer.aliases.clone()) // $3
            .bind(person) // $4
            .bind(most) // $5
            .bind(after.map(|after| after.id)) // $6
            .bind(after.map(|after| after.key)) // $7
            .bind(after.and_then(|after| DateTime::from_timestamp_micros(after.key))) // $8
            .bind(cleaned(&query.role)) // $9
            .bind(cleaned(&query.pipeline)) // $10
            .bind(query.priority.map(|priority| priority as i16)) // $11
            .bind(wanted(&query.q)) // $12
            .bind(query.status) // $13
    }

    fn view(self) -> View {
        self.query.view.unwrap_or_default()
    }

    fn sees_every_role(self) -> bool {
        self.viewer.admin && self.view() != View::Roles
    }

    /// What a task `t` must be, whichever part it is in.
    fn conditions(self) -> String {
        let theirs = all_of([(!self.sees_every_role(), &*access::is_assigned("t", "$1", "$2"))]);
        format!("{}{theirs}", self.filters())
    }

    /// The same, but for whose task it is.
    fn filters(self) -> String {
        let (view, status) = (self.view(), self.query.status);
        let conditions = all_of([
            (matches!(view, View::Mine | View::Live | View::Problems), SINGLED_OUT),
            (view == View::Mine, "(t.claimed_by = any($2) or t.assigned_to = any($2))"),
            (matches!(view, View::Mine | View::Roles | View::Live), "not t.snoozed"),
            (view == View::Snoozed, "t.snoozed"),
            (view == View::Live, "t.kind = 'takeover'"),
            (view == View::Problems, "(t.stranded or t.kind = 'unknown_outcome')"),
            (view == View::Mentions, "t.mentioned <> '{}' and t.mentioned @> array[$4]"),
            (view == View::Roles || status == Some(StatusFilter::Open), "t.status = 'open'"),
            (view == View::Done || status == Some(StatusFilter::Closed), "t.status <> 'open'"),
            (!matches!(status, None | Some(StatusFilter::Open | StatusFilter::Closed)), "t.status = $13"),
            (self.query.role.is_some(), "$9 = any(t.roles)"),
            (self.query.pipeline.is_some(), "t.pipeline = $10"),
            (self.query.priority.is_some(), "t.priority = $11"),
        ]);
        format!("not {}{conditions}", access::excludes("t", "$3"))
    }

    /// Open or closed tasks, in order.
    fn listing(self, part: Part, columns: &str) -> String {
        let (status, key, order, beyond) = match part {
            Part::Open => ("status = 'open'", RANK, "key, id", format!("({RANK}, t.id) > ($7::integer, $6)")),
            _ => ("status <> 'open'", "t.closed_at", "key desc, id desc", "(t.closed_at, t.id) < ($8, $6)".into()),
        };
        // The walk below chooses the roles itself, and saying so twice would make the planner expect too few rows.
        let by_roles = matches!(self.view(), View::All | View::Roles | View::Done);
        let conditions = if by_roles { self.filters() } else { self.conditions() };
        let conditions = [conditions, all_of([(self.after.is_some(), &*beyond)])].concat();
        let select = format!("select t.id, {key} as key {columns} from tasks t where t.{status} and {conditions}");
        if !by_roles {
            // `offset 0` keeps the planner on the small index of such a view, and off a long one in the right order.
            return format!("select * from ({select} offset 0) few order by {order} limit $5");
        }
        let held = if self.sees_every_role() { "true".into() } else { access::is_assigned_by_role("sets", "$1") };
        let wanted = all_of([(self.query.role.is_some(), "$9 = any(sets.roles)")]);
        let by_name = match self.sees_every_role() {
            true => String::new(),
            false => format!(
                "union all ({select} and {} and not {})",
                access::is_assigned_by_name("t", "$2"),
                access::is_assigned_by_role("t", "$1")
            ),
        };
        format!(
            "with recursive sets (roles) as (
                 (select roles from tasks where {status} order by roles limit 1)
                 union all
                 select (select roles from tasks where {status} and roles > sets.roles order by roles limit 1)
                 from sets where sets.roles is not null
             )
             select head.* from sets, lateral ({select} and t.roles = sets.roles order by {order} limit $5) head
             where {held} {wanted}
             {by_name}
             order by {order} limit $5"
        )
    }

    async fn is_common(self, db: &PgPool, newest: &str) -> sqlx::Result<bool> {
        let count =
            format!("select count(*) from (select words from {newest} limit {SAMPLE}) sample where words @@ {WORDS}");
        let matches: i64 = self.bind(count).fetch_one(db).await?.try_get(0)?;
        // Somebody who sees only some tasks has further to read for a page of them.
        Ok(matches >= SAMPLE / if self.sees_every_role() { 200 } else { 50 })
    }

    fn by_wording(self, is_common: bool) -> String {
        let beyond = all_of([(self.after.is_some(), "t.id < $6")]);
        format!(
            "select t.id, 0 as key, t.body, t.title, t.instructions from ({}) t
             where {} {beyond} order by t.id desc limit $5",
            matching("tasks", is_common, "id"),
            self.conditions()
        )
    }

    /// A message leads to the first task that shows it.
    fn by_message(self, is_common: bool) -> String {
        let beyond = all_of([(self.after.is_some(), "m.at <= $8 and (m.at, t.id) < ($8, $6)")]);
        format!(
            "select t.id, m.at as key, t.body, t.title, t.instructions, m.text as excerpt
             from ({}) m, lateral (
                 select * from tasks t where t.conversation_id = m.conversation_id and {} and {} order by t.id limit 1
             ) t
             where not t.words @@ {WORDS} {beyond} order by m.at desc, t.id desc limit $5",
            matching("messages", is_common, "at"),
            self.conditions(),
            access::shows("t.conversation_id", "t.closed_at", "t.run_id", "$3"),
        )
    }

    fn by_note(self) -> String {
        let beyond = all_of([(self.after.is_some(), "(note.at, t.id) < ($8, $6)")]);
        format!(
            "select t.id, note.at as key, t.body, t.title, t.instructions, note.text as excerpt
             from (select * from activity where text_words @@ {WORDS} order by at desc offset 0) note,
                  lateral (select * from tasks t where t.id = note.task_id and {} offset 0) t
             where not t.words @@ {WORDS} {beyond} order by note.at desc, t.id desc limit $5",
            self.conditions()
        )
    }
}

/// The rows that have the words. `ts_match_vq` is `@@` in a form that the index of words cannot serve.
fn matching(table: &str, is_common: bool, time: &str) -> String {
    match is_common {
        true => format!("select * from {table} where words is not null and ts_match_vq(words, {WORDS})"),
        false => format!(
            "select * from (select * from {table} where words @@ {WORDS} offset 0) hits order by {time} desc offset 0"
        ),
    }
}

pub(crate) async fn list(
    db: &PgPool,
    viewer: &Principal,
    query: &TaskQuery,
    part: Part,
    after: Option<Cursor>,
    most: usize,
) -> sqlx::Result<Vec<(Found, Cursor)>> {
    let reading = Reading { viewer, query, after, most: most as i64 };
    let statement = match part {
        Part::Open | Part::Closed => reading.listing(part, ", t.body, t.title, t.instructions"),
        Part::Wording => reading.by_wording(reading.is_common(db, "tasks order by id desc").await?),
        Part::Messages => {
            reading.by_message(reading.is_common(db, "messages where words is not null order by at desc").await?)
        }
        Part::Notes => reading.by_note(),
    };
    reading.bind(statement).fetch_all(db).await?.iter().map(|row| read(row, part)).collect()
}

fn read(row: &PgRow, part: Part) -> sqlx::Result<(Found, Cursor)> {
    let task = Task::from_row(row)?;
    let key = match part {
        Part::Open | Part::Wording => row.try_get::<i32, _>("key")?.into(),
        _ => row.try_get::<DateTime<chrono::Utc>, _>("key")?.timestamp_micros(),
    };
    let excerpt = if matches!(part, Part::Messages | Part::Notes) { row.try_get("excerpt")? } else { None };
    let cursor = Cursor { part, key, id: task.id };
    Ok((Found { task, excerpt }, cursor))
}

pub(crate) async fn counts(db: impl PgExecutor<'_>, viewer: &Principal) -> sqlx::Result<Counts> {
    let reading = Reading { viewer, query: &TaskQuery::default(), after: None, most: COUNT_LIMIT };
    let counts = [View::Mine, View::Roles, View::Mentions, View::Live, View::Snoozed, View::Problems].map(|view| {
        let listing = Reading { query: &TaskQuery::of(view), ..reading }.listing(Part::Open, "");
        format!("(select count(*) from ({listing}) listed)")
    });
    let row = reading.bind(format!("select {}", counts.join(", "))).fetch_one(db).await?;
    let (mine, roles, mentions, live, snoozed, problems) = FromRow::from_row(&row)?;
    Ok(Counts { mine, roles, mentions, live, snoozed, problems })
}

/// What they hold themselves counts, however far down its queue it is.
pub(crate) async fn unread(db: impl PgExecutor<'_>, viewer: &Principal) -> sqlx::Result<Vec<Unread>> {
    let reading = Reading { viewer, query: &TaskQuery::default(), after: None, most: COUNT_LIMIT };
    let [mine, roles] = [View::Mine, View::Roles].map(|view| {
        Reading { query: &TaskQuery::of(view), ..reading }
            .listing(Part::Open, ", t.title, t.conversation_id, t.claimed_by")
    });
    let select = format!(
        "select id as task_id, title, {} as seq from (({mine}) union ({roles})) listed
         where (claimed_by is null or claimed_by = any($2)) and {} order by id desc",
        reads_sql::last_user_seq("listed.conversation_id"),
        reads_sql::is_unread("listed.conversation_id", "$4"),
    );
    reading.bind(select).fetch_all(db).await?.iter().map(Unread::from_row).collect()
}

pub(crate) async fn of_conversation(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    run: Option<RunId>,
    most: i64,
) -> sqlx::Result<Vec<Task>> {
    let select = sqlx::query_as(
        "select body, title, instructions from tasks
         where conversation_id = $1 and ($2 is null or run_id = $2) order by id desc limit $3",
    );
    select.bind(conversation).bind(run).bind(most).fetch_all(db).await
}
