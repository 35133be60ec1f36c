//! Costs that must grow no faster than the job.

use std::time::Instant;

use baton_testkit::{
    chat::{Draft, FakeChat, Platform},
    model::{FakeModel, Reply},
};
use baton_text::yaml::Document;
use serde_json::json;

use crate::{
    engine::{PAYMENT, pay},
    load::{percentile_ms, report, times},
    rig::Machine,
    scale::{FAN, start_many},
};

pub const LOOP: &str = "state: { items: list, item: integer, count: { type: integer, default: 0 } }
max_steps: 100000
entry_point: each
nodes:
  - { name: each, type: loop, for_each: items, as: item, body: add, max_iterations: 50000, transition: END }
  - { name: add, type: script, script: { updates: { count: count + 1 } }, transition: each }";

const FILTER: &str = "state: { banned: list, text: string, found: boolean }
entry_point: check
nodes: [{ name: check, type: script, script: { updates: { found: 'any(banned, text matches #)' } }, transition: END }]";

/// A call that gives 1 KB, which does not compress.
const FETCH: &str = "state: { count: any }
entry_point: fetch
nodes:
  - name: fetch
    type: code
    code: { code: 'bb.count = Array.from({ length: 100 }, () => Math.random().toString(36).slice(2, 12)).join(``)' }
    transition: END";

pub async fn measure(machine: &Machine) {
    let pipelines = [("loop", LOOP), ("filter", FILTER), ("fan", FAN), ("chain", FETCH), PAYMENT];
    let rig = machine.serve(&pipelines, json!({})).await;
    for count in [400, 4_000, 40_000] {
        let state = json!({ "items": Vec::from_iter(0..count) });
        let run = async |_| assert_eq!(rig.admin.start("loop", state.clone()).await["state"]["count"], count);
        report(format_args!("a loop over {count} items"), times(1, 3, run).await.ms(50), "ms");
    }
    for count in [250, 260, 5_000] {
        let banned: Vec<_> =
            (0..count).map(|word| format!(r"(?i)\bword{count}x{word}{}\b", ["", r"\w*"][word % 2])).collect();
        let state = json!({ "banned": banned, "text": "An ordinary message, with nothing to object to." });
        let run = async |_| assert_eq!(rig.admin.start("filter", state.clone()).await["state"]["found"], false);
        let measured = times(1, 9, run).await;
        report(format_args!("{count} patterns: the first time"), measured.latencies[0].as_secs_f64() * 1e3, "ms");
        report(format_args!("{count} patterns: p50"), measured.ms(50), "ms");
    }
    for count in [200, 2_000] {
        let logged = async || rig.number("select pg_wal_lsn_diff(pg_current_wal_lsn(), '0/0')::bigint").await;
        let before = logged().await;
        let run = rig.admin.start("fan", json!({ "items": Vec::from_iter(0..count) })).await;
        assert_eq!(rig.admin.run_when(&run, "completed").await["state"]["items"].as_array().unwrap().len(), count);
        report(
            format_args!("{count} branches that each get 1 KB: log written"),
            (logged().await - before) as f64 / 1e6,
            "MB",
        );
    }

    report("an event wakes its run", times(1, 9, async |turn| pay(&rig.admin, turn).await).await.ms(50), "ms");
    rig.execute(
        "insert into events (id, emitted_at, pending, depth, name, signed_for, terms, payload)
         select gen_random_uuid(), now() - interval '1 day', false, depth, name, signed_for, terms, payload
         from (select * from events where payload ->> 'order_id' = '0') old, generate_series(1, 200000)",
    )
    .await;
    let beside_new_waits = async |turn| {
        start_many(&rig, "payment", 200, |_| json!({ "order_id": 0 })).await;
        let began = Instant::now();
        pay(&rig.admin, 100 + turn).await;
        began.elapsed()
    };
    let waits = times(1, 5, beside_new_waits).await.results;
    report("the same, after 200 waits for a value of 200,000 old events", percentile_ms(&waits, 50), "ms");
    drop(rig);
    pictures(machine).await;
}

async fn pictures(machine: &Machine) {
    let answer = "triggers: [{ type: message }]\nentry_point: answer\n\
                  nodes: [{ name: answer, type: prompt, instructions: Be brief., input: [messages], transition: END }]";
    let (fake, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
    model.always(|_| Reply::text("Hello"));
    let mut sections = Document::parse("providers", &model.config()).unwrap().value().clone();
    sections["telegram"] = fake.config()["telegram"].take();
    sections["limits"] = json!({ "messages_per_minute": 1_000 });
    let _rig = machine.serve(&[("answer", answer)], sections).await;
    fake.connected().await;
    for count in [0, 24] {
        let user = fake.user("Photographer");
        let say = async |draft| {
            let began = Instant::now();
            user.send(&user.dm(), draft);
            user.dm().next().await.at - began
        };
        for picture in 0..count {
            say(Draft::new("Look").with_file("large.png", "image/png", vec![picture; 4_000_000])).await;
        }
        let waits = times(1, 5, async |_| say(Draft::new("hi")).await).await.results;
        report(format_args!("a reply after {count} pictures that are too large"), percentile_ms(&waits, 50), "ms");
    }
}
