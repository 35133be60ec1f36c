//! What an operator sees and does while Baton serves.

use baton_testkit::{
    baton::{DatabaseProxy, Server, eventually, until},
    chat::{FakeChat, Platform},
    model::{self, FakeModel, Gate, Reply},
};
use serde_json::{Value, json};

use super::{APPROVAL, count, project};

const ASSISTANT: &str = include_str!("../../pipelines/assistant.yaml");

async fn readiness(server: &Server) -> Value {
    server.api("").get("/readyz").await.body
}

#[tokio::test]
async fn probes_show_each_adapter_and_a_bad_token_stops_nothing_else() {
    let project = project().with_database().await;
    let (discord, telegram) = (FakeChat::start(Platform::Discord).await, FakeChat::start(Platform::Telegram).await);
    project
        .configure(discord.config())
        .configure(json!({"telegram": {"token": "1:hunter2", "api_url": telegram.url()}}));
    let (admin, other) = (project.admin_token().await, project.user_token("Bo", &[]).await);
    let server = project.pipeline("approval", APPROVAL).serve().await;

    server.api("").get("/healthz").await.expect(200);
    let expected = json!({"status": "degraded", "database": "connected", "discord": "connected", "telegram": "failed"});
    until("both adapters to settle", async || readiness(&server).await == expected).await;
    assert!(server.logged("@BotFather").await.contains("ERROR") && !server.logs().contains("hunter2"));

    server.api(&admin).start("approval", json!({})).await;
    server.api(&other).get("/metrics").await.expect(401);
    let metrics = server.api(&admin).get("/metrics").await.expect(200);
    for line in
        ["baton_runs_started_total 1", "baton_open_tasks 1", "baton_adapter_ready{platform=\"telegram\"} 0", "# EOF"]
    {
        assert!(metrics.as_str().unwrap().lines().any(|it| it == line), "{line} is not in {metrics}");
    }
}

#[tokio::test]
async fn logs_are_structured_and_carry_the_run_but_no_secret_or_text() {
    let project = project().with_database().await;
    let (telegram, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    project.configure(telegram.config()).configure_yaml(&model.config()).pipeline("assistant", ASSISTANT);
    let admin = project.admin_token().await;
    let server = project.command(&["serve", "--log", "trace", "--log-format", "json"]).serve().await;
    let ana = telegram.user("Ana");
    model.will(Reply::text("A private answer")).will(Reply::status(400));
    ana.say("A private question");
    ana.dm().shows("A private answer").await;
    ana.say("A private follow-up");

    let failure: Value = serde_json::from_str(&server.logged("a run failed").await).unwrap();
    let failed = server.api(&admin).get("/api/v1/runs?status=failed").await.expect(200);
    assert_eq!(failure["run"], failed["items"][0]["id"]);
    for private in ["A private", telegram.token(), model::API_KEY, &admin] {
        assert!(!server.logs().contains(private), "{private} was logged");
    }
}

#[tokio::test]
async fn sigterm_finishes_the_call_in_flight_and_hands_the_platform_over() {
    let project = project().with_database().await;
    let (telegram, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    project.configure(telegram.config()).configure_yaml(&model.config()).pipeline("assistant", ASSISTANT);
    let mut first = project.serve().await;
    until("the first to connect", async || readiness(&first).await["telegram"] == "connected").await;
    let second = project.serve().await;
    until("the second to stand by", async || readiness(&second).await["telegram"] == "standby").await;

    let (ana, gate) = (telegram.user("Ana"), Gate::default());
    model.will(Reply::text("Done").held(&gate));
    ana.say("Hello");
    gate.reached().await;
    let (status, ()) = tokio::join!(first.terminate(), async {
        until("the second to take over", async || readiness(&second).await["telegram"] == "connected").await;
        gate.open();
    });
    assert_eq!(status, Some(0));
    ana.dm().shows("Done").await;
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_frozen_process_loses_the_platform_and_stands_by_when_it_wakes() {
    let (project, discord) = (project().with_database().await, FakeChat::start(Platform::Discord).await);
    let first = project.configure(discord.config()).serve().await;
    until("the first to connect", async || readiness(&first).await["discord"] == "connected").await;
    let second = project.serve().await;
    first.freeze();
    until("the second to take over", async || readiness(&second).await["discord"] == "connected").await;
    first.thaw();
    until("the first to stand by", async || readiness(&first).await["discord"] == "standby").await;
}

#[tokio::test]
async fn an_outage_is_waited_out_and_a_lost_acknowledgement_repeats_nothing() {
    let project = project().with_database().await;
    let proxy = DatabaseProxy::start(project.database().url()).await;
    let admin = project.configure(json!({"database": {"url": proxy.url()}})).admin_token().await;
    let server = project.pipeline("approval", APPROVAL).serve().await;
    let api = server.api(&admin);

    proxy.go_down();
    let (run, ()) = tokio::join!(api.start("approval", json!({})), async {
        server.logged("waiting for it").await;
        let unready =
            eventually("readiness to fail", async || Some(api.get("/readyz").await).filter(|it| it.status == 503));
        assert_eq!(unready.await.body["database"], "unreachable");
        api.get("/healthz").await.expect(200);
        proxy.drop_next_acknowledgement();
        proxy.come_back();
    });
    assert_eq!(run["status"], "waiting");
    assert_eq!((count(&project, "runs").await, proxy.acknowledgements_dropped()), (1, 1));
    assert_eq!(readiness(&server).await["status"], "ready");
}

#[tokio::test]
async fn an_older_binary_refuses_a_newer_schema() {
    let project = project().with_database().await;
    project.admin_token().await;
    let newer = "insert into _sqlx_migrations values (9999, 'from a later release', now(), true, '', 0)";
    sqlx::query(newer).execute(&mut project.database().connect().await).await.unwrap();
    assert!(project.run(&["serve"]).await.failure(1).contains("a newer Baton has used this database"));
}
