//! Many rows in one parameter: a JSON array, which `json_populate_recordset` turns back into rows.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use sqlx::{PgExecutor, error::BoxDynError};

/// Postgres hangs up on a message of 1 GB, which would look like an outage for ever.
const MOST_BYTES: usize = 256 << 20;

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

    /// Sends nothing when there are no rows.
    pub async fn write(mut self, executor: impl PgExecutor<'_>) -> sqlx::Result<()> {
        if let Some(error) = self.failure {
            return Err(sqlx::Error::Encode(error));
        }
        if !self.json.is_empty() {
            self.json.push(b']');
            let json = String::from_utf8(self.json).map_err(|error| sqlx::Error::Encode(error.into()))?;
            sqlx::query(self.sql).bind(json).execute(executor).await?;
        }
        Ok(())
    }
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
