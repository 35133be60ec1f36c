//! What a quiet user on Telegram waits, while something else is slow, stuck or far away.

use std::time::{Duration, Instant};

use baton_testkit::{
    baton::DatabaseProxy,
    chat::{FakeChat, Platform},
    model::{FakeModel, Gate, Reply},
};
use baton_text::yaml::Document;
use futures::{FutureExt, future::join_all};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use crate::{
    chat::turn,
    engine::{APPROVAL, approve, chain, park},
    growth::LOOP,
    load::{SECONDS, for_time, percentile_ms, report, report_latency, times},
    rig::{Machine, Rig},
    scale::{CALLS_TO_ONE_SERVICE, FAN, start_many},
};

pub const ECHO: (&str, &str) = ("echo", include_str!("pipelines/echo.yaml"));
pub const BETWEEN_TURNS: Duration = Duration::from_millis(5);

async fn serve(machine: &Machine, fake: &FakeChat, pipelines: &[(&str, &str)], mut sections: Value) -> Rig {
    sections["telegram"] = fake.config()["telegram"].take();
    let rig = machine.serve(pipelines, sections).await;
    fake.connected().await;
    rig
}

/// Each turn is a new user's, so that no limit for one user or one chat applies.
pub async fn quiet_turns(fake: &FakeChat, pause: Duration, time: Duration) -> Vec<Duration> {
    let one = async |_| {
        sleep(pause).await;
        turn(&fake.user("Quiet")).await
    };
    for_time(1, time, one).await.results
}

fn report_waits(what: &str, waits: &[Duration]) {
    report_latency(what, waits);
    report(format_args!("{what}, the longest of {}", waits.len()), percentile_ms(waits, 100), "ms");
}

pub async fn locks(machine: &Machine) {
    let fake = FakeChat::start(Platform::Telegram).await;
    let rig = serve(machine, &fake, &[ECHO, APPROVAL], json!({})).await;
    let tasks = times(1, 20, async |turn| park(&rig.admin, turn).await).await.results;
    let mut session = PgConnection::connect(rig.database.as_str()).await.unwrap();
    sqlx::raw_sql("begin; select from runs for update").execute(&mut session).await.unwrap();
    let decide = async |(place, task)| {
        sleep(SECONDS * place as u32 / 20).await;
        approve(&rig.manager, task).await;
    };
    tokio::join!(join_all(tasks.iter().enumerate().map(decide)), async {
        report_waits("while 20 locked runs are decided", &quiet_turns(&fake, BETWEEN_TURNS, SECONDS).await);
        rig.server.logged("waits for a lock").await;
        sqlx::raw_sql("rollback").execute(&mut session).await.unwrap();
    });
}

pub async fn hanging(machine: &Machine) {
    let ask = "entry_point: ask\nnodes: [{ name: ask, type: prompt, instructions: Say hello., transition: END }]";
    let call = "  - { name: call, type: code, code: { code: 'bb.called = true' }, transition: answer }\n";
    let echo = ECHO.1.replace("entry_point: answer", "entry_point: call") + call;
    let (fake, model, gate) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await, Gate::default());
    let held = gate.clone();
    model.always(move |_| Reply::text("Hello").held(&held));
    let providers = Document::parse("providers", &model.config()).unwrap().value().clone();
    let rig = serve(machine, &fake, &[("echo", &echo), ("ask", ask)], providers).await;
    start_many(&rig, "ask", 2_100, |_| json!({})).await;
    gate.reached_by(CALLS_TO_ONE_SERVICE).await;
    report_waits("a reply that needs a call of its own", &quiet_turns(&fake, BETWEEN_TURNS, SECONDS).await);
}

pub async fn notices(machine: &Machine) {
    let notice = "state: { chat: string }\nentry_point: tell\n\
                  nodes: [{ name: tell, type: send, to: '{{ chat }}', text: We are closed today., transition: END }]";
    let fake = FakeChat::start(Platform::Telegram).await;
    fake.set_rate_limits(true);
    let rig = serve(machine, &fake, &[ECHO, ("notice", notice)], json!({})).await;
    let (chats, began) = (Vec::from_iter((0..450).map(|_| fake.user("Member").dm())), Instant::now());
    start_many(&rig, "notice", chats.len(), |place| json!({ "chat": chats[place].address() })).await;
    report_waits("four replies a second", &quiet_turns(&fake, Duration::from_millis(250), 3 * SECONDS).await);
    join_all(chats.iter().map(|chat| chat.next())).await;
    report("until the last chat has the notice", began.elapsed().as_secs_f64(), "s");
    assert_eq!(fake.refusals(), [""; 0]);
}

pub async fn heavy(machine: &Machine) {
    let search = FAN.replace("count: item", "count: 'upper(text) contains string(item) ? 1 : 0'");
    let search = search.replace("items: list", "items: list, text: string") + "\n    max_concurrency: 900";
    let copies: String = (1..10).map(|copy| format!("copy{copy}: ballast, ")).collect();
    let large = chain(10).replacen("updates: { ", &format!("updates: {{ {copies}"), 1);
    let pipelines = [ECHO, ("chain", &chain(1)), ("fan", FAN), ("search", &search), ("large", &large), ("loop", LOOP)];
    let fake = FakeChat::start(Platform::Telegram).await;
    let rig = serve(machine, &fake, &pipelines, json!({})).await;
    report_waits("alone", &quiet_turns(&fake, BETWEEN_TURNS, SECONDS / 2).await);
    let (items, megabyte) = (|count| Vec::from_iter(0..count), "word ".repeat(200_000));
    for (what, pipeline, state, status) in [
        ("a step that uses up its budget", "search", json!({ "items": items(900), "text": megabyte }), "failed"),
        ("a state of 10 MB", "large", json!({ "count": 0, "ballast": megabyte }), "completed"),
        ("10,000 branches", "fan", json!({ "items": items(10_000) }), "completed"),
        ("a loop over 40,000 items", "loop", json!({ "items": items(40_000) }), "completed"),
    ] {
        // The answer is not read as JSON, which would hold up the fake that shares this thread.
        let start = || rig.admin.request(reqwest::Method::POST, "/api/v1/runs?wait=true");
        let body = bytes::Bytes::from(json!({ "pipeline": pipeline, "state": state }).to_string());
        let run = async |_| {
            let mut reply = start().header("content-type", "application/json").body(body.clone()).send().await.unwrap();
            let first = reply.chunk().await.unwrap().unwrap();
            assert!(String::from_utf8_lossy(&first).contains(&format!(r#""status":"{status}""#)), "{first:.300?}");
            while reply.chunk().await.unwrap().is_some() {}
        };
        let (_, waits) = tokio::join!(for_time(1, SECONDS, run), quiet_turns(&fake, BETWEEN_TURNS, SECONDS));
        report_waits(&format!("beside {what}"), &waits);
    }
}

/// Serves `pipeline` through a proxy in front of Postgres.
async fn serve_by_proxy(machine: &Machine, fake: &FakeChat, pipeline: &str) -> (Rig, DatabaseProxy) {
    let mut rig = machine.serve(&[("main", pipeline)], json!({})).await;
    let proxy = DatabaseProxy::start(rig.database.as_str()).await;
    rig.server.terminate().await;
    rig.project.configure(fake.config()).configure(json!({ "database": { "url": proxy.url() } }));
    rig.server = rig.project.serve().await;
    fake.connected().await;
    (rig, proxy)
}

pub async fn distant(machine: &Machine) {
    let review = "  - { name: review, type: hitl, assignee: managers, transition: END }\n";
    let with_task = ECHO.1.replace("transition: END", "transition: review") + review;
    let with_key = with_task.replace("type: message", "{ type: message, key: '{{ input }}' }");
    for (what, pipeline) in [("a plain pipeline", ECHO.1), ("with a task", &with_task), ("with a key too", &with_key)] {
        let fake = FakeChat::start(Platform::Telegram).await;
        let (_rig, proxy) = serve_by_proxy(machine, &fake, pipeline).await;
        proxy.set_round_trip(Duration::from_millis(40));
        let (pause, crowd) =
            (Duration::from_millis(300), async || times(100, 100, async |_| turn(&fake.user("User")).await).await);
        report(
            format_args!("{what}: the first turn after a start"),
            turn(&fake.user("First")).await.as_secs_f64(),
            "s",
        );
        report(format_args!("{what}: the first 100 users at once"), crowd().await.took.as_secs_f64(), "s");
        // Each connection prepares a statement at its first use, which takes a round trip of its own.
        quiet_turns(&fake, pause, 2 * SECONDS).await;
        let single = quiet_turns(&fake, pause, 2 * SECONDS).await;
        report(format_args!("{what}: one turn, p50"), percentile_ms(&single, 50) / 1e3, "s");
        let crowds = times(1, 5, async |_| sleep(pause).then(|()| crowd()).await.took).await.results;
        report(format_args!("{what}: 100 users at once, p50"), percentile_ms(&crowds, 50) / 1e3, "s");
    }
}

pub async fn recovery(machine: &Machine) {
    let fake = FakeChat::start(Platform::Telegram).await;
    let (rig, proxy) = serve_by_proxy(machine, &fake, ECHO.1).await;
    for fault in ["connections cut", "a commit unanswered", "away for half a second", "a crash of Postgres"] {
        let mut waits = Vec::new();
        for _ in 0..3 {
            quiet_turns(&fake, BETWEEN_TURNS, Duration::from_millis(700)).await;
            match fault {
                "connections cut" => proxy.cut(),
                "a commit unanswered" => proxy.drop_next_acknowledgement(),
                "away for half a second" => {
                    proxy.go_down();
                    sleep(Duration::from_millis(500)).await;
                    proxy.come_back();
                }
                // When one of its processes is killed, Postgres ends them all and recovers from its log.
                _ => {
                    let process = "select pid::bigint from pg_stat_activity where backend_type = 'walwriter'";
                    kill(Pid::from_raw(rig.number(process).await as i32), Signal::SIGKILL).unwrap();
                }
            }
            waits.extend(quiet_turns(&fake, BETWEEN_TURNS, Duration::from_secs(2)).await);
        }
        report(format_args!("{fault}, three times: the longest wait"), percentile_ms(&waits, 100) / 1e3, "s");
    }
}
