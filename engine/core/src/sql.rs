//! How the core's types are read from rows, under the feature `sqlx`. The orphan rule requires them here. No query is here.

#[cfg(not(feature = "sqlx"))]
#[macro_export]
macro_rules! sql_as_text {
    ($name:ty) => {};
}

/// Stores an enum as its name.
#[cfg(feature = "sqlx")]
#[macro_export]
macro_rules! sql_as_text {
    ($name:ty) => {
        const _: () = {
            use sqlx::{Postgres, encode::IsNull, error::BoxDynError, postgres};

            impl sqlx::Type<Postgres> for $name {
                fn type_info() -> postgres::PgTypeInfo {
                    <str as sqlx::Type<Postgres>>::type_info()
                }
            }

            impl sqlx::Encode<'_, Postgres> for $name {
                fn encode_by_ref(
                    &self,
                    buffer: &mut postgres::PgArgumentBuffer,
                ) -> std::result::Result<IsNull, BoxDynError> {
                    <&str as sqlx::Encode<Postgres>>::encode(self.as_str(), buffer)
                }
            }

            impl sqlx::Decode<'_, Postgres> for $name {
                fn decode(value: postgres::PgValueRef) -> std::result::Result<Self, BoxDynError> {
                    Ok(value.as_str()?.parse()?)
                }
            }
        };
    };
}

/// Reads the columns `body`, `title` and `instructions`.
#[cfg(feature = "sqlx")]
impl sqlx::FromRow<'_, sqlx::postgres::PgRow> for crate::task::Task {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        use sqlx::Row;
        let sqlx::types::Json(task) = row.try_get("body")?;
        Ok(Self { title: row.try_get("title")?, instructions: row.try_get("instructions")?, ..task })
    }
}
