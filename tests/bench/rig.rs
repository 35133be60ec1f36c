//! One durable Postgres for the whole benchmark, and a served project on a fresh database for each workload.

use std::collections::BTreeMap;

use baton_postgres::{Postgres, Purpose};
use baton_testkit::baton::{Api, Project, Server, eventually_within};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use url::Url;
use uuid::Uuid;

pub struct Machine {
    postgres: Postgres,
    _folder: TempDir,
}

impl Machine {
    /// Baton's private Postgres, with its usual settings. It is kept beside the build, since `/tmp` may be memory.
    pub async fn start() -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let postgres = Postgres::private(folder.path(), Purpose::Serve).await.unwrap_or_else(|error| panic!("{error}"));
        let settings = "select split_part(version(), ' on ', 1) || ', fsync ' || current_setting('fsync')
                            || ', synchronous_commit ' || current_setting('synchronous_commit')";
        let described: String =
            sqlx::query_scalar(settings).fetch_one(&mut connect(postgres.url()).await).await.unwrap();
        println!("{described}; {} cores, shared with the load", std::thread::available_parallelism().unwrap());
        Self { postgres, _folder: folder }
    }

    /// An empty database in place of the last, so that no contestant works off what another left behind.
    pub async fn fresh_database(&self) -> Url {
        let mut db = connect(self.postgres.url()).await;
        let earlier =
            sqlx::query_scalar::<_, String>("select datname::text from pg_database where datname like 'bench%'");
        let name = format!("bench_{}", Uuid::new_v4().simple());
        let drops =
            earlier.fetch_all(&mut db).await.unwrap().into_iter().map(|it| format!("drop database {it} with (force)"));
        for statement in drops.chain([format!("create database {name}"), "checkpoint".into()]) {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut db).await.unwrap();
        }
        let mut url = Url::parse(self.postgres.url()).unwrap();
        url.set_path(&name);
        url
    }

    /// Serves `pipelines`, with these further sections in the configuration.
    pub async fn serve(&self, pipelines: &[(&str, &str)], sections: Value) -> Rig {
        let (project, database) = (Project::new(env!("CARGO_BIN_EXE_baton")), self.fresh_database().await);
        project.configure(json!({ "database": { "url": database }, "roles": { "managers": {} } })).configure(sections);
        pipelines.iter().for_each(|(name, yaml)| _ = project.pipeline(name, yaml));
        let tokens = (project.admin_token().await, project.user_token("manager", &["--role", "managers"]).await);
        let server = project.serve().await;
        Rig { admin: server.api(&tokens.0), manager: server.api(&tokens.1), server, project, database, tokens }
    }
}

async fn connect(url: &str) -> PgConnection {
    PgConnection::connect(url).await.unwrap()
}

pub struct Rig {
    pub admin: Api,
    pub manager: Api,
    pub server: Server,
    pub project: Project,
    pub database: Url,
    /// The admin's and the manager's.
    pub tokens: (String, String),
}

impl Rig {
    pub async fn execute(&self, sql: impl Into<String>) {
        sqlx::raw_sql(AssertSqlSafe(sql.into())).execute(&mut connect(self.database.as_str()).await).await.unwrap();
    }

    pub async fn number(&self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&mut connect(self.database.as_str()).await).await.unwrap()
    }

    /// Waits until every run has ended, and checks that `count` have completed.
    pub async fn all_complete(&self, count: usize) {
        let mut db = connect(self.database.as_str()).await;
        let active = "select conversation_id from runs where ended_at is null order by conversation_id desc limit 1";
        eventually_within(std::time::Duration::from_secs(900), "every run to end", async || {
            sqlx::query(active).fetch_optional(&mut db).await.unwrap().is_none().then_some(())
        })
        .await;
        assert_eq!(self.number("select count(*) from runs where status = 'completed'").await, count as i64);
    }

    /// Each table with its indexes and TOAST, without the write-ahead log.
    pub async fn stored_bytes(&self) -> BTreeMap<String, i64> {
        let sizes = sqlx::query_as("select relname::text, pg_total_relation_size(relid) from pg_stat_user_tables");
        sizes.fetch_all(&mut connect(self.database.as_str()).await).await.unwrap().into_iter().collect()
    }

    pub fn resident_mb(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
    }

    /// The time that the server's threads have spent on a core.
    pub fn cpu_seconds(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.server.pid())).unwrap().flatten();
        let statistics = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
        statistics.filter_map(|line| line.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
    }
}
