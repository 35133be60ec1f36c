//! How many model tokens each pipeline has used each day.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use sqlx::PgPool;

use super::{
    runs::Moved,
    statement::{Statement, text},
};

pub(super) fn count(statement: &mut Statement, moved: &[Moved], day: NaiveDate) {
    // Sorted, because every process updates the same few rows.
    let mut totals = BTreeMap::<&str, (u64, u64)>::new();
    for (_, run) in moved {
        for usage in run.unsaved.trace.iter().filter_map(|step| step.usage) {
            let (input, output) = totals.entry(&run.pipeline.name).or_default();
            (*input, *output) = (*input + usage.input_tokens, *output + usage.output_tokens);
        }
    }
    statement
        .rows(totals)
        .column("day", |_| day)
        .column("pipeline", |(pipeline, _)| text(pipeline))
        .column("input_tokens", |(_, (input, _))| input as i64)
        .column("output_tokens", |(_, (_, output))| output as i64)
        .insert_or(
            "token_usage",
            "on conflict (day, pipeline) do update set
                 input_tokens = token_usage.input_tokens + excluded.input_tokens,
                 output_tokens = token_usage.output_tokens + excluded.output_tokens",
        );
}

pub(crate) async fn used_on(pool: &PgPool, day: NaiveDate) -> sqlx::Result<i64> {
    sqlx::query_scalar("select coalesce(sum(input_tokens + output_tokens), 0)::bigint from token_usage where day = $1")
        .bind(day)
        .fetch_one(pool)
        .await
}
