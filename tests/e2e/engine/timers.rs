//! Sleeping, outages and schedules.

use baton_core::RunStatus::*;
use baton_testkit::baton::until;
use chrono::{DateTime, Datelike, TimeZone, Utc, Weekday};
use serde_json::json;

use super::stage::*;

const SLEEP: &str = r#"
state: { time: string, woke: { type: integer, default: 0 } }
entry_point: sleep
nodes:
  - { name: sleep, type: wait, timeout: "{{ time }}", transition: count }
  - { name: count, type: script, script: { updates: { woke: woke + 1 } }, transition: END }
"#;

#[tokio::test]
async fn waits_that_came_due_in_an_outage_fire_once_beside_an_unreadable_run() {
    let mut stage = Stage::new(&[("sleep", SLEEP)]).await;
    let unreadable = stage.begin("sleep", json!({ "time": "3h" })).await;
    stage.column(r#"update runs set memory = '{"visit": "garbled"}'"#).await;
    let mut runs = Vec::new();
    for time in ["1s", "66s", "40d", "42d"] {
        runs.push(stage.begin("sleep", json!({ "time": time })).await);
    }
    stage.restart_after(41 * DAY).await;

    let not_due = runs.pop().unwrap();
    for run in runs {
        let run = stage.run(run).await;
        assert_eq!((run.status, &run.state["woke"]), (Completed, &json!(1)));
    }
    assert_eq!(stage.status(not_due).await, Waiting);
    assert_eq!(
        stage.run(unreadable).await.error.unwrap(),
        "node `sleep`: the stored run cannot be read: its progress is damaged"
    );
    assert!(stage.column("select memory::text from runs where status = 'failed'").await[0].contains("garbled"));
}

#[tokio::test]
async fn a_condition_is_checked_again_when_the_state_is_patched() {
    let payment = r#"
state: { order: { type: object, default: { id: 1, paid: false } } }
entry_point: wait
nodes:
  - { name: wait, type: wait, condition: order.paid, timeout: 24h, on_timeout: give_up, transition: END, transitions: { give_up: END } }
"#;
    let stage = Stage::new(&[("payment", payment)]).await;
    let (paid, unpaid) = (stage.begin("payment", json!({})).await, stage.begin("payment", json!({})).await);
    let patch = async |run, order| {
        stage.engine.operator().patch_run(run, json!({ "order": order }).as_object().unwrap().clone()).await
    };
    assert_eq!(patch(unpaid, json!({ "id": 2 })).await.unwrap().status, Waiting);
    let paid = patch(paid, json!({ "paid": true })).await.unwrap();
    assert_eq!((paid.status, &paid.state["order"]), (Completed, &json!({ "id": 1, "paid": true })));
    stage.pass(DAY).await;
    assert_eq!(stage.status(unpaid).await, Rejected);
}

fn last_sunday(month: u32) -> DateTime<Utc> {
    let days = (25..=31).map(|day| Utc.with_ymd_and_hms(Utc::now().year() + 1, month, day, 0, 0, 0).unwrap());
    days.into_iter().find(|day| day.weekday() == Weekday::Sun).unwrap()
}

#[tokio::test]
async fn a_daily_schedule_runs_once_a_slot_through_outages_and_changes_of_the_clocks() {
    // In Berlin, half past two is skipped in March and comes twice in October.
    let daily = r#"
triggers: [{ type: schedule, cron: "30 2 * * *", timezone: Europe/Berlin }]
entry_point: tick
nodes: [{ name: tick, type: terminal }]
"#;
    let mut stage = Stage::new(&[("daily", daily)]).await;
    until("the schedule to be known", async || !stage.column("select id::text from schedules").await.is_empty()).await;
    let mut expected = 0;
    for change in [last_sunday(3), last_sunday(10)] {
        // An outage of months makes up only its latest slot.
        stage.restart_after((change - 12 * HOUR - stage.engine.clock().now()).to_std().unwrap()).await;
        let other = stage.second_process().await;
        for half_hours in [0, 48, 48] {
            for _ in 0..half_hours {
                [&stage, &other].iter().for_each(|process| process.engine.clock().advance(30 * MINUTE));
                stage.idle().await;
            }
            expected += 1;
            let noted = "select last_slot::date::text from schedules";
            let today = stage.engine.clock().now().date_naive().to_string();
            until("today's slot", async || stage.column(noted).await == [today.clone()]).await;
            assert_eq!(stage.column("select status from runs").await, vec!["completed"; expected]);
        }
        other.engine.stop().await;
    }
}
