//! Setting Baton up and keeping it running: configuration, commands, upkeep, and faults.

mod configuration;
mod erase;
mod faults;
mod first_steps;
mod isolation;
mod matching;
mod poolers;
mod private_postgres;
mod reload;
mod retention;
mod retrying;
mod serving;
mod stored_data;

use baton_postgres::Programs;
use baton_testkit::baton::Project;
use sqlx::{AssertSqlSafe, PgConnection};

/// Waits for the role `managers`, then gives the output "approved".
const APPROVAL: &str = r#"
state: { note: string }
entry_point: review
nodes:
  - { name: review, type: hitl, assignee: managers, title: Review, transitions: { approve: done, reject: END } }
  - { name: done, type: terminal, output: "'approved'" }
"#;

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_baton"))
}

/// Changes the database behind Baton's back.
async fn execute(project: &Project, statements: &str) {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut project.database().connect().await).await.unwrap();
}

/// As a failover to a standby does, which also ends every session.
async fn set_read_only(session: &mut PgConnection, on: bool) {
    let statements = format!(
        "do $$ begin execute format('alter database %I set default_transaction_read_only = {on}', current_database()); end $$"
    );
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut *session).await.unwrap();
    let end_others = "select pg_terminate_backend(pid) from pg_stat_activity
                      where datname = current_database() and pid <> pg_backend_pid()";
    if on {
        sqlx::raw_sql(end_others).execute(session).await.unwrap();
    }
}

async fn count(project: &Project, rows: &str) -> i64 {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {rows}")));
    query.fetch_one(&mut project.database().connect().await).await.unwrap()
}

/// Every row of every table, as text.
pub async fn dump(project: &Project) -> String {
    let version: String =
        sqlx::query_scalar("show server_version_num").fetch_one(&mut project.database().connect().await).await.unwrap();
    let pg_dump = Programs::clients_for(version.parse::<u32>().unwrap() / 10_000).unwrap().path("pg_dump");
    let output =
        tokio::process::Command::new(pg_dump).args(["--data-only", project.database().url()]).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
