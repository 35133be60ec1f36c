//! Search finds what people wrote, in any script and wherever it is kept.

use baton_testkit::chat::Draft;
use serde_json::json;

use super::team::{Team, act, column};

const WRITTEN: &str =
    "KT-5120 refund/exchange https://shop.example/o/77812 水壶坏了请退款 환불을 ขอคืนเงิน Straße CAFÉ İzmir";
const QUERIES: [&str; 11] = [
    "5120",
    "exchange",
    "77812",
    "退款",
    "환불",
    "คืนเงิน",
    "STRASSE",
    "cafe\u{301}",
    "izmir",
    "ＫＴ",
    "'5120' %26 !kt:*",
];

const ASK: &str = "
entry_point: review
nodes: [{ name: review, type: hitl, assignee: billing, title: Check, instructions: '{{ subject }}', transition: END }]
state: { subject: string }
";

#[tokio::test]
async fn tasks_messages_notes_and_the_audit_log_are_found_in_any_script() {
    let team = Team::with(async |project| _ = project.pipeline("ask", ASK)).await;
    let bo = team.api("Bo").await;
    let by_wording = team.admin.start("ask", json!({ "subject": WRITTEN })).await["task_id"].take();
    let by_message = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 10")).await;
    act(&bo, &by_message, "replies", json!({ "text": WRITTEN })).await.expect(200);
    let by_note = team.refund(30).await;
    act(&bo, &by_note, "comments", json!({ "text": WRITTEN })).await.expect(200);

    let finds_all = async || {
        for query in QUERIES {
            let found = column(&bo, &format!("/api/v1/tasks?limit=9&q={query}"), "id").await;
            assert_eq!(found, [by_wording.as_str().unwrap(), &by_message, &by_note], "{query}");
            let entries = column(&team.admin, &format!("/api/v1/audit?limit=9&q={query}"), "action").await;
            assert!(entries.contains(&"commented".to_owned()), "{query}");
        }
    };
    finds_all().await;
    for query in ["退货", "512", "?!"] {
        assert_eq!(column(&bo, &format!("/api/v1/tasks?limit=9&q={query}"), "id").await, [""; 0], "{query}");
    }

    // As after a migration that was cut short, with more rows than one page.
    let mut db = team.project.database().connect().await;
    let forget = "update tasks set words = null; update messages set words = null;
        update activity set words = null, text_words = null;
        insert into messages (conversation_id, seq, at, author, text, attachments)
        select gen_random_uuid(), 1, now() - interval '1 day', 'user', 'filler', '[]' from generate_series(1, 2500)";
    sqlx::raw_sql(forget).execute(&mut db).await.unwrap();
    team.project.user_token("Opener", &[]).await;
    finds_all().await;
}

#[tokio::test]
async fn erasing_takes_a_persons_words_out_of_search_and_leaves_the_rest() {
    let team = Team::start().await;
    let (bo, cy) = (team.api("Bo").await, team.api("Cy").await);
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 10 水壶")).await;
    act(&bo, &task, "replies", json!({ "text": "zebra" })).await.expect(200);
    act(&bo, &task, "comments", json!({ "text": "zebra" })).await.expect(200);
    let mut db = team.project.database().connect().await;
    let mut rows_with_zebra = async || {
        let count = "select (select count(*) from messages where words @@ 'zebra')
                          + (select count(*) from activity where words @@ 'zebra' or text_words @@ 'zebra')";
        sqlx::query_scalar::<_, i64>(count).fetch_one(&mut db).await.unwrap()
    };
    assert!(rows_with_zebra().await >= 2);

    team.project.run(&["erase", "Bo", "--yes"]).await.success();
    assert_eq!(rows_with_zebra().await, 0);
    assert_eq!(column(&cy, "/api/v1/tasks?limit=9&q=水壶", "id").await, [task]);
    assert_eq!(column(&team.admin, "/api/v1/audit?limit=9&q=commented", "action").await, ["commented"]);
}
