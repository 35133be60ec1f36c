//! The items and results of `parallel` nodes. They stay for as long as their run does.

use std::ops::Range;

use baton_core::{ids::RunId, pipeline::BranchPart};
use serde_json::Value;
use sqlx::PgConnection;

use super::sql::Moved;
use crate::db::{Document, Statement};

pub(crate) fn write(statement: &mut Statement, moved: &[Moved]) {
    let visits = moved.iter().flat_map(|(_, run)| run.unsaved.branches.iter().map(|visit| (run.id, visit)));
    statement
        .rows(visits.flat_map(|(run, (visit, branches))| branches.unsaved().map(move |it| (run, *visit, it))))
        .column("run_id", |(run, ..)| run)
        .column("visit", |(_, visit, _)| visit as i32)
        .column("place", |(.., (_, place, _))| place as i32)
        .column("is_result", |(.., (part, ..))| part == BranchPart::Result)
        .column("value", |(.., (.., value))| Document(value))
        .insert_or("branches", "on conflict (run_id, visit, place, is_result) do update set value = excluded.value");
}

/// What is stored for each of these runs, visits and places.
pub(crate) async fn read(
    db: &mut PgConnection,
    wanted: &[(RunId, u32, Range<usize>)],
) -> sqlx::Result<Vec<Vec<(BranchPart, usize, Value)>>> {
    let rows: Vec<(i64, bool, i32, Value)> = sqlx::query_as(
        "select ordinality, found.* from unnest($1::uuid[], $2::integer[], $3::integer[], $4::integer[])
             with ordinality wanted (run, visit, first, past),
         lateral (select is_result, place, value from branches
                  where run_id = run and visit = wanted.visit and place >= first and place < past offset 0) found",
    )
    .bind(Vec::from_iter(wanted.iter().map(|(run, ..)| *run)))
    .bind(Vec::from_iter(wanted.iter().map(|(_, visit, _)| *visit as i32)))
    .bind(Vec::from_iter(wanted.iter().map(|(.., places)| places.start as i32)))
    .bind(Vec::from_iter(wanted.iter().map(|(.., places)| places.end as i32)))
    .fetch_all(db)
    .await?;
    let mut found = vec![Vec::new(); wanted.len()];
    for (ordinal, is_result, place, value) in rows {
        let part = if is_result { BranchPart::Result } else { BranchPart::Item };
        found[ordinal as usize - 1].push((part, place as usize, value));
    }
    Ok(found)
}
