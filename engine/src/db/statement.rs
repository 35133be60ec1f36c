//! Writing many rows to many tables in one round trip. Each column goes as one array, and `unnest` makes rows again.

use std::{
    fmt::Display,
    io::{self, Write},
};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use sqlx::{
    Arguments, AssertSqlSafe, Encode, PgExecutor, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgArguments, PgBindIterExt, PgHasArrayType, PgTypeInfo, types::Oid},
};

/// Postgres hangs up on a message of 1 GB, which would look like an outage for ever.
const MOST_BYTES: usize = 256 << 20;

/// Several writes as one statement. None of them sees what another writes.
#[derive(Default)]
pub(crate) struct Statement {
    parts: Vec<String>,
    arguments: PgArguments,
    failure: Option<BoxDynError>,
}

impl Statement {
    /// Begins a write, which is left out if there are no `rows`.
    pub fn rows<T: Copy>(&mut self, rows: impl IntoIterator<Item = T>) -> Rows<'_, T> {
        Rows { statement: self, rows: rows.into_iter().collect(), names: Vec::new(), sources: Vec::new() }
    }

    pub async fn run(self, db: impl PgExecutor<'_>) -> sqlx::Result<()> {
        self.failure.map_or(Ok(()), |error| Err(sqlx::Error::Encode(error)))?;
        if self.parts.is_empty() {
            return Ok(());
        }
        // Only this crate's own text is in it.
        let sql = AssertSqlSafe(format!("with {} select", self.parts.join(", ")));
        sqlx::query_with(sql, self.arguments).execute(db).await.map(drop)
    }
}

/// One write of a [`Statement`], whose columns are being named.
#[must_use]
pub(crate) struct Rows<'s, T> {
    statement: &'s mut Statement,
    rows: Vec<T>,
    names: Vec<&'static str>,
    sources: Vec<String>,
}

impl<T: Copy> Rows<'_, T> {
    pub fn column<'v, V>(self, name: &'static str, value: impl Fn(T) -> V) -> Self
    where
        V: Encode<'v, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        self.column_as(name, "", value)
    }

    /// A column that is itself an array of the SQL type `array`. Arrays do not nest, so each goes as a literal.
    pub fn list<I: IntoIterator<Item: Display>>(self, name: &'static str, array: &str, items: impl Fn(T) -> I) -> Self {
        let quoted = |item: I::Item| format!("\"{}\"", text(item).replace('\\', "\\\\").replace('"', "\\\""));
        let literal = |row| format!("{{{}}}", items(row).into_iter().map(quoted).collect::<Vec<_>>().join(","));
        self.column_as(name, &format!("::{array}"), literal)
    }

    /// A `tsvector` column, from its text.
    pub fn words(self, name: &'static str, vector: impl Fn(T) -> Option<String>) -> Self {
        self.column_as(name, "::tsvector", vector)
    }

    pub fn column_as<'v, V>(mut self, name: &'static str, cast: &str, value: impl Fn(T) -> V) -> Self
    where
        V: Encode<'v, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        if !self.rows.is_empty() {
            let Statement { arguments, failure, .. } = self.statement;
            if let Err(error) = arguments.add(self.rows.iter().copied().map(value).bind_iter()) {
                *failure = Some(error);
            }
            self.names.push(name);
            self.sources.push(format!("unnest(${}){cast} as {name}", arguments.len()));
        }
        self
    }

    pub fn insert_into(self, table: &str) {
        self.insert_or(table, "");
    }

    pub fn insert_or(self, table: &str, on_conflict: &str) {
        let sql = format!("insert into {table} ({}) select * from new {on_conflict}", self.names.join(", "));
        self.feed(&sql);
    }

    /// Sets the other columns, in the rows that the column `id` names. `BY_INDEX_ONLY` explains the join.
    pub fn update(self, table: &str) {
        let changed = self.names.iter().filter(|name| **name != "id").map(|name| format!("{name} = new.{name}"));
        let changed = changed.collect::<Vec<_>>().join(", ");
        self.feed(&format!("update {table} set {changed} from new where {table}.id = any(array[new.id])"));
    }

    /// Adds `sql`, which reads the rows as the table `new`.
    pub fn feed(self, sql: &str) {
        if !self.rows.is_empty() {
            let (parts, sources) = (&mut self.statement.parts, self.sources.join(", "));
            parts.push(format!("part{} as (with new as (select {sources}) {sql})", parts.len()));
        }
    }
}

/// A value for a `text` column. Whatever way a NUL came in, Postgres gets U+FFFD, and the batch is not refused for it.
pub(crate) fn text(value: impl Display) -> String {
    baton_text::clean(value.to_string())
}

/// A value for a `json` column, likewise without NUL. sqlx's own `Json` is `jsonb`, which would reorder keys.
pub(crate) struct Document<T>(pub T);

impl<T> Type<Postgres> for Document<T> {
    fn type_info() -> PgTypeInfo {
        const JSON: Oid = Oid(114);
        PgTypeInfo::with_oid(JSON)
    }
}

impl<T> PgHasArrayType for Document<T> {
    fn array_type_info() -> PgTypeInfo {
        const JSON_ARRAY: Oid = Oid(199);
        PgTypeInfo::with_oid(JSON_ARRAY)
    }
}

impl<T: Serialize> Encode<'_, Postgres> for Document<T> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        if buffer.len() > MOST_BYTES {
            return Err("the rows are too large for one statement".into());
        }
        self.0.serialize(&mut Serializer::with_formatter(&mut **buffer, WithoutNul))?;
        Ok(IsNull::No)
    }
}

struct WithoutNul;

impl Formatter for WithoutNul {
    fn write_char_escape<W: ?Sized + Write>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(0) => writer.write_all("\u{FFFD}".as_bytes()),
            other => CompactFormatter.write_char_escape(writer, other),
        }
    }
}
