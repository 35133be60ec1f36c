//! Many rows in one parameter: a JSON array, which `json_populate_recordset` turns back into rows.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use sqlx::{Arguments, AssertSqlSafe, PgExecutor, error::BoxDynError, postgres::PgArguments};

/// Postgres hangs up on a message of 1 GB, which would look like an outage for ever.
const MOST_BYTES: usize = 128 << 20;

/// A statement and the rows for its `$1`.
pub(crate) struct Rows {
    sql: &'static str,
    json: Vec<u8>,
    failure: Option<BoxDynError>,
}

impl Rows {
    pub fn new(sql: &'static str) -> Self {
        Self { sql, json: Vec::new(), failure: None }
    }

    pub fn push(&mut self, row: impl Serialize) {
        if self.json.len() > MOST_BYTES {
            self.failure = Some("the rows are too large for one statement".into());
            return;
        }
        self.json.push(if self.json.is_empty() { b'[' } else { b',' });
        if let Err(error) = row.serialize(&mut Serializer::with_formatter(&mut self.json, WithoutNul)) {
            self.failure = Some(error.into());
        }
    }

    pub async fn write(self, executor: impl PgExecutor<'_>) -> sqlx::Result<()> {
        write_together(executor, [self]).await
    }
}

/// Runs the statements that have rows as one, in one round trip. None of them sees what another writes.
pub(crate) async fn write_together(
    executor: impl PgExecutor<'_>,
    all: impl IntoIterator<Item = Rows>,
) -> sqlx::Result<()> {
    let (mut parts, mut arguments) = (Vec::new(), PgArguments::default());
    for Rows { sql, mut json, failure } in all.into_iter().filter(|rows| !rows.json.is_empty()) {
        failure.map_or(Ok(()), |error| Err(sqlx::Error::Encode(error)))?;
        json.push(b']');
        let json = String::from_utf8(json).map_err(|error| sqlx::Error::Encode(error.into()))?;
        arguments.add(json).map_err(sqlx::Error::Encode)?;
        let number = arguments.len();
        parts.push(format!("part{number} as ({})", sql.replace("$1", &format!("${number}"))));
    }
    if !parts.is_empty() {
        // Only the statements' own text is in it.
        sqlx::query_with(AssertSqlSafe(format!("with {} select", parts.join(", "))), arguments)
            .execute(executor)
            .await?;
    }
    Ok(())
}

/// Whatever way a NUL came in, Postgres gets U+FFFD, and the batch is not refused for it.
struct WithoutNul;

impl Formatter for WithoutNul {
    fn write_char_escape<W: ?Sized + Write>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(0) => writer.write_all("\u{FFFD}".as_bytes()),
            other => CompactFormatter.write_char_escape(writer, other),
        }
    }
}

/// A row for [`Rows::push`] that borrows its values: `row! { id: run.id, state: &run.state }`.
macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => {{
        #[allow(non_camel_case_types, reason = "each column's type is named after it")]
        mod shape {
            #[derive(serde::Serialize)]
            pub struct Row<$($column),*> {
                $(pub $column: $column,)*
            }
        }
        shape::Row { $($column: $value,)* }
    }};
}

pub(crate) use row;
