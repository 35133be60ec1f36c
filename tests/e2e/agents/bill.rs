//! Every request that leaves for a model is counted, and the day's limits hold.

use axum::{Router, routing::post};
use baton_testkit::{
    baton::{Project, Server, until},
    chat::{FakeChat, Platform},
    model::{API_KEY, FakeModel, Gate, Habits, MODEL, Reply, serve},
};
use futures::future::join_all;
use serde_json::{Value, json};

use super::office::{Office, assert_failed};

const CHAT: &str = include_str!("../../pipelines/assistant.yaml");

const SPENT: &str = "You have reached today's limit";

/// About 5,000 tokens.
fn long_question() -> String {
    "Where is my kettle? ".repeat(750)
}

async fn counted(office: &Office) -> u64 {
    office.column("select coalesce(sum(input_tokens + output_tokens), 0)::text from token_usage").await[0]
        .parse()
        .unwrap()
}

#[tokio::test]
async fn asking_and_cancelling_spends_the_budget() {
    let office = Office::with(&[("main", CHAT)], json!({ "daily_tokens": 20_000 })).await;
    office.model.always(|_| Reply::hang());
    for asked in 0..4 {
        let run = office.begins(&long_question()).await;
        office.model.request(asked).await;
        office.admin.post(&format!("/api/v1/runs/{}/cancel", run["id"].as_str().unwrap()), json!({})).await.expect(200);
    }
    assert!(counted(&office).await >= 20_000);
    assert_failed(&office.hears("Hi").await, "today's budget of 20000 tokens is spent");
    assert_eq!(office.model.requests().len(), 4);
}

#[tokio::test]
async fn calls_that_leave_together_do_not_all_pass_the_limit() {
    let office = Office::with(&[("main", CHAT)], json!({ "daily_tokens": 20_000 })).await;
    let second = office.project.serve().await;
    let apis = [office.admin.clone(), second.api(&office.project.token("admin").await)];
    office.model.always(|_| Reply::hang());
    let start = json!({ "pipeline": "main", "input": long_question() });
    join_all(apis.iter().cycle().take(30).map(|api| api.post("/api/v1/runs", start.clone()))).await;

    let failed = "select count(*)::text from runs where status = 'failed'";
    let ended_or_sent =
        async || office.column(failed).await[0].parse::<usize>().unwrap() + office.model.requests().len();
    until("each call to leave or be refused", async || ended_or_sent().await == 30).await;
    assert_eq!(office.model.requests().len(), 4);
}

#[tokio::test]
async fn a_call_counts_however_it_ends_unless_it_was_turned_away() {
    let (garbage, _server) = serve(Router::new().route("/chat/completions", post(async || "<html>")));
    let pipeline = "
state:
  patience: { type: string, default: 60s }
entry_point: start
nodes:
  - { name: start, type: initial, transition: pick }
  - { name: pick, type: router, routes: [{ when: input == 'garbage', to: other }], default: answer }
  - { name: other, type: prompt, provider: other, instructions: Hi, transition: END }
  - { name: answer, type: prompt, instructions: Hi, timeout: '{{ patience }}', retry: { attempts: 2, backoff: 1ms }, transition: END }
";
    let model = FakeModel::with(Habits { uncounted: true, ..Habits::default() }).await;
    let provider = |url: &str| json!({ "base_url": url, "api_key": API_KEY, "model": MODEL });
    let sections = json!({ "providers": { "default": provider(model.base_url()), "other": provider(&garbage) } });
    let office = Office::with(&[("main", pipeline)], sections).await;
    let cost = async |reply: Reply, state: Value| {
        model.always(move |_| reply.clone());
        let before = counted(&office).await;
        office.admin.start("main", state).await;
        counted(&office).await - before
    };
    assert_eq!(cost(Reply::rate_limited(0), json!({})).await, 0);
    assert_eq!(cost(Reply::status(503), json!({})).await, 0);
    assert!(cost(Reply::text("word ".repeat(100)), json!({})).await > 100);
    for reply in [Reply::text("Half an").breaking_off(), Reply::status(500), Reply::status(504)] {
        assert!(cost(reply, json!({})).await > 1_000, "both tries count");
    }
    assert!(cost(Reply::hang(), json!({ "patience": "2s" })).await > 500);
    let before = counted(&office).await;
    assert_failed(&office.hears("garbage").await, "did not answer in JSON");
    assert!(counted(&office).await > before);
}

#[tokio::test]
async fn a_call_whose_process_was_killed_stays_counted() {
    let mut office = Office::open(CHAT).await;
    let gate = Gate::default();
    office.model.will(Reply::text("Lost").held(&gate)).will(Reply::text("Hello").using_tokens(4_000, 1));
    let run = office.begins(&long_question()).await;
    gate.reached().await;
    office.crashes().await;
    office.admin.run_when(&run, "completed").await;
    assert!(counted(&office).await > 8_000);
}

#[tokio::test]
async fn the_overview_the_metrics_and_the_budget_count_alike() {
    let office = Office::open(CHAT).await;
    office.model.will(Reply::text("Half an").breaking_off()).will(Reply::text("Hello").using_tokens(70, 7));
    office.hears("Hi").await;
    let tokens = counted(&office).await;
    assert!(tokens > 77);
    let overview = office.admin.get("/api/v1/overview").await.expect(200);
    assert_eq!(
        overview["days"].as_array().unwrap().iter().map(|day| day["tokens"].as_u64().unwrap()).sum::<u64>(),
        tokens
    );
    let metrics = office.admin.get("/metrics").await.body;
    assert!(metrics.as_str().unwrap().contains(&format!("baton_model_tokens_total {tokens}\n")), "{metrics}");
}

struct Bot {
    chat: FakeChat,
    model: FakeModel,
    project: Project,
    server: Server,
}

impl Bot {
    async fn start(pipelines: &[(&str, &str)], sections: Value) -> Self {
        let (chat, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
        let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
        project.configure(chat.config()).configure_yaml(&model.config()).configure(sections);
        for (name, pipeline) in pipelines {
            project.pipeline(name, pipeline);
        }
        let server = project.serve().await;
        chat.connected().await;
        Self { chat, model, project, server }
    }

    async fn users_counts(&self) -> Vec<i64> {
        let mut database = self.project.database().connect().await;
        sqlx::query_scalar("select tokens from user_token_usage").fetch_all(&mut database).await.unwrap()
    }
}

#[tokio::test]
async fn a_user_has_an_allowance_by_default_which_holds_in_all_their_chats_and_for_nobody_else() {
    let bot = Bot::start(&[("main", CHAT)], json!({})).await;
    let (ana, bo, group) = (bot.chat.user("Ana"), bot.chat.user("Bo"), bot.chat.group("lounge"));
    bot.model.always(|_| Reply::text("Hello").using_tokens(100, 599_900));
    for _ in 0..2 {
        ana.say("Hi");
        assert_eq!(ana.dm().next().await.text, "Hello");
    }
    ana.mention(&group, "Hi");
    assert!(group.next().await.text.contains(SPENT));
    bo.mention(&group, "Hi");
    assert_eq!(group.next().await.text, "Hello");
    assert_eq!(bot.model.requests().len(), 3);
}

#[tokio::test]
async fn children_tools_and_events_draw_on_the_allowance_until_the_user_is_erased() {
    let main = "
triggers: [{ type: message }]
entry_point: tell
nodes:
  - { name: tell, type: emit_event, emit_event: { name: asked }, transition: answer }
  - { name: answer, type: prompt, input: [input], tools: [expert], transition: END }
";
    let expert = "
description: Knows.
entry_point: think
nodes: [{ name: think, type: prompt, instructions: Think., reply: false, transition: END }]
";
    let listener = format!("triggers: [{{ type: event, name: asked }}]{expert}");
    let bot = Bot::start(&[("main", main), ("expert", expert), ("listener", &listener)], json!({})).await;
    bot.model.always(|request| {
        let consults = !request.tool_names().is_empty() && request.tool_results().is_empty();
        (if consults { Reply::tool("expert", json!({})) } else { Reply::text("Done") }).using_tokens(90, 10)
    });
    let ana = bot.chat.user("Ana");
    ana.say("Hi");
    ana.dm().shows("Done").await;
    until("all four calls to be counted", async || bot.users_counts().await == [400]).await;

    bot.project.run(&["erase", &ana.account(), "--yes"]).await.success();
    assert_eq!(bot.users_counts().await, [0; 0]);
}

#[tokio::test]
async fn yesterdays_count_is_forgotten() {
    let mut bot = Bot::start(&[("main", CHAT)], json!({ "limits": { "daily_tokens_per_user": 100 } })).await;
    bot.model.always(|_| Reply::text("Hello").using_tokens(90, 10));
    let ana = bot.chat.user("Ana");
    ana.say("Hi");
    assert_eq!(ana.dm().next().await.text, "Hello");
    ana.say("Hi");
    assert!(ana.dm().next().await.text.contains(SPENT));

    let mut database = bot.project.database().connect().await;
    sqlx::query("update user_token_usage set day = day - 1").execute(&mut database).await.unwrap();
    bot.server.terminate().await;
    bot.server.restart().await;
    until("the old count to go", async || bot.users_counts().await.is_empty()).await;
    ana.say("Hi");
    assert_eq!(ana.dm().next().await.text, "Hello");
}

#[tokio::test]
async fn the_user_is_told_once_however_many_children_find_the_allowance_spent() {
    let main = "
triggers: [{ type: message }]
entry_point: first
nodes:
  - { name: first, type: subprocess, subprocess: { name: expert }, transitions: { done: END, error: again } }
  - { name: again, type: subprocess, subprocess: { name: expert }, transition: END }
";
    let expert = "
entry_point: think
nodes: [{ name: think, type: prompt, instructions: Think., transition: END }]
";
    let bot =
        Bot::start(&[("main", main), ("expert", expert)], json!({ "limits": { "daily_tokens_per_user": 0 } })).await;
    let ana = bot.chat.user("Ana");
    ana.say("Hi");
    assert!(ana.dm().next().await.text.contains(SPENT));

    let mut database = bot.project.database().connect().await;
    let failed = "select count(*) = 3 from runs where status = 'failed'";
    until("the runs to fail", async || sqlx::query_scalar(failed).fetch_one(&mut database).await.unwrap()).await;
    ana.say("/status");
    assert_eq!(ana.dm().next().await.text, "Nothing is in progress.");
    assert!(bot.model.requests().is_empty());
}

#[tokio::test]
async fn an_answer_that_the_user_cancels_or_staff_overtake_counts_against_the_user() {
    let bot = Bot::start(&[("main", CHAT)], json!({ "roles": { "support": {} }, "support_role": "support" })).await;
    let (ana, gate) = (bot.chat.user("Ana"), Gate::default());
    bot.model.will(Reply::hang()).will(Reply::text("Too late").using_tokens(50_000, 0).held(&gate));
    ana.say("Hi");
    bot.model.request(0).await;
    ana.say("/cancel");
    ana.dm().shows("Cancelled").await;
    assert!(bot.users_counts().await[0] > 500);

    ana.say("Hi");
    gate.reached().await;
    ana.say("/human");
    ana.dm().shows("person").await;
    gate.open();
    until("the dropped answer to be counted", async || bot.users_counts().await[0] > 50_500).await;
}
