//! Upgrading waiting runs, and replaying recorded conversations.

use std::time::{Duration, Instant};

use baton_testkit::{
    chat::{FakeChat, Platform},
    model::{FakeModel, Reply},
};
use serde_json::{Value, json};

use crate::{
    load::{report, report_latency, times},
    rig::Machine,
    waiting::{BETWEEN_TURNS, ECHO, quiet_turns},
};

const REVIEW: &str = "
state: { amount: number }
entry_point: review
nodes:
  - { name: review, type: hitl, assignee: managers, title: 'Refund {{ amount }}', transition: pay }
  - { name: pay, type: terminal, output: amount * 1000 }
";

pub async fn upgrades(machine: &Machine) {
    for count in [1_000, 10_000] {
        let fake = FakeChat::start(Platform::Telegram).await;
        let rig = machine.serve(&[("refund", REVIEW), ECHO], fake.config()).await;
        fake.connected().await;
        times(128, count, async |at| rig.admin.start("refund", json!({ "amount": at })).await).await;
        // Every task changes too.
        rig.project.pipeline("refund", &REVIEW.replace("* 1000", "* 100").replace("'Refund", "'Pay back"));
        rig.server.logged("waiting on an older definition").await;
        let upgrade = async {
            let began = Instant::now();
            let done = rig.admin.post("/api/v1/pipelines/refund/upgrade", json!({})).await.expect(200);
            assert_eq!(done["upgraded"].as_array().unwrap().len(), count);
            began.elapsed()
        };
        let (took, waits) =
            tokio::join!(upgrade, quiet_turns(&fake, BETWEEN_TURNS, Duration::from_micros(200 * count as u64)));
        report(format_args!("{count} runs and their tasks, by the API"), took.as_secs_f64(), "s");
        report_latency("a quiet user meanwhile", &waits);

        rig.project.pipeline("refund", REVIEW);
        let began = Instant::now();
        rig.project.run(&["upgrade", "refund", "--yes"]).await.success();
        report("the same, by `baton upgrade`", began.elapsed().as_secs_f64(), "s");
        assert_eq!(rig.number("select count(*) from activity where action = 'run_upgraded'").await, 2 * count as i64);
    }
}

const SUPPORT: &str = "
triggers: [{ type: message }]
inputs: { amount: number }
entry_point: answer
nodes:
  - { name: answer, type: prompt, instructions: Be kind., input: [messages], transition: ask }
  - { name: ask, type: ask, text: How much?, output: amount, transition: round }
  - { name: round, type: code, code: { language: javascript, code: 'bb.amount = Math.round(bb.amount)' }, transition: tell }
  - { name: tell, type: terminal, text: 'Refunded {{ amount }}.' }
";

pub async fn replay(machine: &Machine) {
    for count in [1_000, 10_000] {
        let (fake, model) = (FakeChat::start(Platform::Telegram).await, FakeModel::start().await);
        model.always(|asked| Reply::text(format!("Sorry to hear that {}.", asked.last_user_text())));
        let mut sections = fake.config();
        sections["providers"] =
            baton_text::yaml::Document::parse("", &model.config()).unwrap().value()["providers"].clone();
        let rig = machine.serve(&[("support", SUPPORT)], sections).await;
        fake.connected().await;
        let converse = async |at| {
            let user = fake.user("Customer");
            user.say(&format!("order {at} leaks"));
            user.dm().shows("How much?").await;
            user.say("12.7");
            user.dm().shows("Refunded 13.").await;
        };
        times(32, count, converse).await;
        let began = Instant::now();
        let printed = rig.project.run(&["replay", "--offline", "--json"]).await.success();
        report(
            format_args!("{count} conversations, with a model, a question and a script"),
            began.elapsed().as_secs_f64(),
            "s",
        );
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["unchanged"], count);
    }
}
