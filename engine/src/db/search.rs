//! The `words` columns. A row gets its words as it is written. One whose words are null, after a migration or because
//! its text was changed, gets them from [`fill_missing`].

use std::time::{Duration, Instant};

use baton_text::words;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Row, postgres::PgRow, types::Json};

use super::Statement;

/// Rows that are filled in one transaction, unless their texts reach `PAGE_BYTES` first.
const PAGE: usize = 1_000;
const PAGE_BYTES: usize = 1 << 20;
const BETWEEN_REPORTS: Duration = Duration::from_secs(3);

/// Whatever the statistics say, a page must not read the whole table.
const LOOKUPS_ONLY: &str = "set local enable_seqscan = off; set local enable_sort = off;
    set local enable_hashjoin = off; set local enable_mergejoin = off";

/// A `tsvector` as text. Postgres's own parser is not used, since it depends on the database's locale.
pub(crate) fn vector<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    words::of_text(texts).iter().flat_map(|word| ["'", word.as_str(), "' "]).collect()
}

/// A `tsquery` as text, for what somebody typed.
pub(super) fn query(typed: &str) -> String {
    words::of_query(typed).iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" & ")
}

/// The words of an entry of the audit log.
pub(crate) fn entry_vector(action: &str, actor_name: Option<&str>, text: Option<&str>, detail: &Value) -> String {
    let mut details = Vec::new();
    collect(detail, &mut details);
    vector([action].into_iter().chain(actor_name).chain(text).chain(details.iter().map(String::as_str)))
}

fn collect(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Value::Object(entries) => entries.iter().for_each(|(key, value)| {
            texts.push(key.clone());
            collect(value, texts);
        }),
        other => texts.push(baton_text::plain(other)),
    }
}

struct Table {
    name: &'static str,
    /// Selects `first`, `second`, `text` and `detail`, as [`entry_vector`] takes them.
    texts: &'static str,
    /// As in the index `NAME_without_words`.
    missing: &'static str,
    order: &'static str,
}

const TABLES: [Table; 4] = [
    Table {
        name: "contact_names",
        texts: "'' as first, null::text as second, name as text, null::json as detail",
        missing: "words is null",
        order: "account",
    },
    Table {
        name: "tasks",
        texts: "title as first, body #>> '{requester,name}' as second, instructions as text, null::json as detail",
        missing: "words is null",
        order: "id",
    },
    Table {
        name: "messages",
        texts: "'' as first, null::text as second, text, null::json as detail",
        missing: "words is null and author in ('user', 'staff')",
        order: "at",
    },
    Table {
        name: "activity",
        texts: "action as first, actor_name as second, text, detail",
        missing: "words is null",
        order: "id",
    },
];

/// Each page is committed by itself, so this can be dropped at any moment, and the next call goes on from there.
pub(crate) async fn fill_missing(db: &mut PgConnection) -> sqlx::Result<()> {
    for table in &TABLES {
        let (mut filled, mut total, mut reported) = (0, None, Instant::now());
        while let count @ 1.. = fill_page(db, table).await? {
            filled += count;
            if reported.elapsed() > BETWEEN_REPORTS {
                if total.is_none() {
                    let left = format!("select count(*) from {} where {}", table.name, table.missing);
                    let left: i64 = sqlx::query_scalar(AssertSqlSafe(left)).fetch_one(&mut *db).await?;
                    total = Some(filled + left as usize);
                }
                let (name, left) = (table.name, total.unwrap_or(filled).saturating_sub(filled));
                tracing::info!("indexing {name} for search: {left} are left; it is safe to stop, and start again");
                reported = Instant::now();
            }
        }
        if filled > PAGE {
            sqlx::query(AssertSqlSafe(format!("analyze {}", table.name))).execute(&mut *db).await?;
        }
    }
    Ok(())
}

/// Gives how many rows it filled. They are locked as they are read, so that words erased meanwhile do not come back.
async fn fill_page(db: &mut PgConnection, table: &Table) -> sqlx::Result<usize> {
    let Table { name, texts, missing, order } = table;
    let mut change = db.begin().await?;
    change.execute(LOOKUPS_ONLY).await?;
    let select = format!(
        "select * from (
             select *, sum(octet_length(text)) over (rows between unbounded preceding and 1 preceding) as before
             from (select ctid::text as place, {texts} from {name} where {missing}
                   order by {order} limit {PAGE} for update skip locked) locked
         ) page where coalesce(before, 0) < {PAGE_BYTES}"
    );
    let rows = sqlx::query(AssertSqlSafe(select)).fetch_all(&mut *change).await?;
    let rows = rows.iter().map(Unindexed::read).collect::<sqlx::Result<Vec<_>>>()?;

    let mut statement = Statement::default();
    let new = statement.rows(&rows).column_as("place", "::tid", |row| row.place);
    let new = new.words("words", |row| Some(entry_vector(row.first, row.second, row.text, &row.detail)));
    let (new, also) = match *name {
        "activity" => {
            (new.words("text_words", |row| row.text.map(|text| vector([text]))), ", text_words = new.text_words")
        }
        _ => (new, ""),
    };
    new.feed(&format!("update {name} set words = new.words {also} from new where {name}.ctid = new.place"));
    statement.run(&mut *change).await?;
    change.commit().await.map(|()| rows.len())
}

struct Unindexed<'r> {
    place: &'r str,
    first: &'r str,
    second: Option<&'r str>,
    text: Option<&'r str>,
    detail: Value,
}

impl<'r> Unindexed<'r> {
    fn read(row: &'r PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            place: row.try_get("place")?,
            first: row.try_get("first")?,
            second: row.try_get("second")?,
            text: row.try_get("text")?,
            // One that cannot be read must not keep Baton from starting.
            detail: row.try_get("detail").map(|Json(detail)| detail).unwrap_or_default(),
        })
    }
}
