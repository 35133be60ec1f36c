//! Working hours and snoozes hold reminders back, and never a deadline.

use baton_core::{RunStatus, task::TaskAction};
use chrono::TimeDelta;
use serde_json::json;

use super::stage::*;

const REQUEST: &str = r#"
triggers: [{ type: message }]
entry_point: tell
nodes:
  - { name: tell, type: send, text: "At work: {{ 'managers' in context_info.roles_at_work }}", transition: review }
  - { name: review, type: hitl, assignee: managers, remind: 1h, timeout: 10h, transitions: { approve: END, timeout: END } }
"#;
const REMINDERS: &str = "select id::text from outbox where parcel #>> '{task_notice,notice}' = 'reminder'";

#[tokio::test]
async fn outside_its_hours_the_user_is_told_and_reminders_wait() {
    let stage = Stage::new(&[("request", REQUEST)]).await;
    let [from, to] = [5, 15].map(|hours| (stage.engine.clock().now() + TimeDelta::hours(hours)).format("%H:%M"));
    let mut settings = settings();
    let role = json!({ "members": ["telegram:1"], "hours": [format!("mon-sun {from}-{to}")] });
    settings.roles.insert("managers".into(), serde_json::from_value(role).unwrap());
    stage.engine.set_settings(settings);
    let mut ana = stage.customer(1001);
    ana.says("Hello").await;
    stage.idle().await;
    let news = ana.news().await;
    assert!(news[0] == "At work: false" && news[2].ends_with(&format!("at {from} (UTC).")), "{news:?}");
    stage.pass(4 * HOUR).await;
    assert_eq!(stage.column(REMINDERS).await.len(), 0);
    stage.pass(HOUR).await;
    assert_eq!(stage.column(REMINDERS).await.len(), 1);
}

#[tokio::test]
async fn a_snoozed_task_reminds_nobody_and_expires_on_time() {
    let stage = Stage::new(&[("request", REQUEST)]).await;
    stage.customer(1001).says("Hello").await;
    let task = stage.open_task().await;
    let snooze = TaskAction::Snooze(Some(stage.engine.clock().now() + DAY));
    stage.engine.client(staff(1)).act(task.id, snooze).await.unwrap();
    stage.pass(9 * HOUR).await;
    assert_eq!((stage.column(REMINDERS).await.len(), stage.status(task.run_id).await), (0, RunStatus::Waiting));
    stage.pass(HOUR).await;
    assert_eq!(stage.status(task.run_id).await, RunStatus::Rejected);
}
