//! A server with a fake model, a fake MCP server `crm`, an admin who starts runs and a manager who decides.

use baton_testkit::{
    baton::{Api, Project, Server},
    model::{FakeModel, FakeTools, Habits},
};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

pub struct Office {
    pub model: FakeModel,
    pub crm: FakeTools,
    pub admin: Api,
    pub manager: Api,
    pub server: Server,
    pub project: Project,
}

impl Office {
    /// The first pipeline is called `main`.
    pub async fn open(pipeline: &str) -> Self {
        Self::with(&[("main", pipeline)], json!({})).await
    }

    pub async fn with(pipelines: &[(&str, &str)], sections: Value) -> Self {
        Self::with_model(Habits::default(), pipelines, sections).await
    }

    pub async fn with_model(habits: Habits, pipelines: &[(&str, &str)], sections: Value) -> Self {
        let (model, crm) = (FakeModel::with(habits).await, FakeTools::start().await);
        let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
        let roles = json!({ "managers": {}, "billing-managers": {} });
        project
            .configure_yaml(&model.config())
            .configure(json!({ "mcp": { "crm": { "url": crm.url() } }, "roles": roles }));
        project.configure(sections);
        for (name, pipeline) in pipelines {
            project.pipeline(name, pipeline);
        }
        project.run(&["check"]).await.success();
        let (admin, manager) = (
            project.admin_token().await,
            project.user_token("maria", &["--role", "managers", "--role", "billing-managers"]).await,
        );
        let server = project.serve().await;
        Self { model, crm, admin: server.api(&admin), manager: server.api(&manager), server, project }
    }

    /// Starts `main`, and gives the run once it has ended or is waiting.
    pub async fn hears(&self, input: &str) -> Value {
        self.admin.post("/api/v1/runs?wait=true", json!({ "pipeline": "main", "input": input })).await.expect(201)
    }

    /// Starts `main`, and does not wait for its calls.
    pub async fn begins(&self, input: &str) -> Value {
        self.admin.post("/api/v1/runs", json!({ "pipeline": "main", "input": input })).await.expect(201)
    }

    /// Kills the server during a call, and starts another that need not wait for the call's lease to lapse.
    pub async fn crashes(&mut self) {
        self.server.kill().await;
        let lapse = "update calls set leased_until = now() where leased_until is not null returning id::text";
        assert_eq!(self.column(lapse).await.len(), 1);
        self.server.restart().await;
    }

    pub async fn task(&self) -> Value {
        self.manager.open_tasks(1).await.remove(0)
    }

    /// The manager decides the one open task, and the run ends or waits again.
    pub async fn decides(&self, decision: Value) {
        let path = format!("/api/v1/tasks/{}/decision?wait=true", self.task().await["id"].as_str().unwrap());
        self.manager.post(&path, decision).await.expect(200);
    }

    /// Everything that the bot has written, apart from its fixed phrases.
    pub async fn replies(&self) -> Vec<String> {
        self.column("select text from messages where author = 'bot' order by at, seq").await
    }

    /// The parts of every step in every trace.
    pub async fn steps(&self) -> Vec<Value> {
        let steps = self.column("select json_array_elements(steps)::text from traces order by at, part").await;
        steps.iter().map(|step| serde_json::from_str(step).unwrap()).collect()
    }

    /// Every row of every table, the server's log, and all that the model was sent.
    pub async fn everything_kept(&self) -> String {
        format!("{:?}\n{}", self.model.requests(), self.everything_stored().await)
    }

    /// Every row of every table, and the server's log.
    pub async fn everything_stored(&self) -> String {
        let mut kept = vec![self.server.logs()];
        for table in self.column("select tablename::text from pg_tables where schemaname = 'public'").await {
            kept.extend(self.column(&format!("select t::text from {table} t")).await);
        }
        kept.join("\n")
    }

    pub async fn column(&self, sql: &str) -> Vec<String> {
        let mut database = self.project.database().connect().await;
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut database).await.unwrap()
    }
}

#[track_caller]
pub fn assert_failed(run: &Value, reason: &str) {
    assert!(run["status"] == "failed" && run["error"].as_str().unwrap().contains(reason), "{run:#}");
}
