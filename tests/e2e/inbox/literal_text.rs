//! On a page, values and what staff type are text, and only the Markdown around them is formatted.

use baton_testkit::{
    chat::Draft,
    model::{FakeTools, ToolReply},
};
use serde_json::json;

use super::team::{Team, act, has, text};

const QUOTE: &str = r#"
inputs: { size: { type: string, default: "" } }
entry_point: review
nodes:
  - name: review
    type: hitl
    assignee: billing
    form: [size]
    title: "About {{ size }}"
    instructions: |
      **{{ size }}** `{{ size }}` [{{ size }}](https://shop.example/) {{ "_rich_" | markdown }}

      {{ input }}

      ```
      {{ input }}
      ```
    quorum: 2
    transition: END
"#;

const PAY: &str = "
entry_point: pay
nodes:
  - { name: pay, type: tool, tool: { server: bank, name: pay, arguments: { note: input } }, transition: END }
";

#[tokio::test]
async fn values_stay_text_in_the_authors_markup_and_after_an_edit() {
    let team = Team::with(async |project| _ = project.pipeline("quote", QUOTE)).await;
    let input = "# big\n```\n1. [x](http://evil.example)";
    let start = json!({ "pipeline": "quote", "input": input, "state": { "size": "2*60*2`" } });
    let task = text(&team.admin.post("/api/v1/runs?wait=true", start).await.expect(201)["task_id"]);
    let (bo, path) = (team.session("Bo").await, format!("/tasks/{task}"));

    let page = bo.page(&path).await;
    has(&page, "<strong>2*60*2`</strong> <code>2*60*2`</code>");
    has(&page, ">2*60*2`</a> <em>rich</em>");
    has(&page, "<p># big<br />\n```<br />\n1. [x](http://evil.example)</p>");
    has(&page, &format!("<pre><code>{input}\n</code></pre>"));
    assert_eq!(team.task(&task).await["title"], "About 2*60*2`");

    let edit = json!({ "outcome": "approve", "fields": { "size": "__AB__" } });
    act(&team.api("Bo").await, &task, "decision", edit).await.expect(200);
    has(&bo.page(&path).await, "<strong>__AB__</strong> <code>__AB__</code>");
}

#[tokio::test]
async fn a_staff_reply_is_in_the_timeline_as_typed() {
    let team = Team::start().await;
    let task = team.ask(&team.telegram.user("Ana"), Draft::new("Refund of 10")).await;
    act(&team.api("Bo").await, &task, "replies", json!({ "text": "20*30*40 cm, code __AB__" })).await.expect(200);
    has(&team.session("Bo").await.page(&format!("/tasks/{task}")).await, "20*30*40 cm, code __AB__");
}

#[tokio::test]
async fn an_unknown_outcome_shows_all_that_was_sent() {
    let bank = FakeTools::start().await;
    bank.tool("pay", json!({ "note": { "type": "string" } }), |_| ToolReply::Crash);
    let team = Team::with(async |project| {
        project.configure(json!({ "mcp": { "bank": { "url": bank.url() } } })).pipeline("pay", PAY);
    })
    .await;
    let note = format!("2*60*2 \\_ ``` {} __end__", "long ".repeat(200));
    let run = team.admin.post("/api/v1/runs?wait=true", json!({ "pipeline": "pay", "input": note })).await.expect(201);

    let page = team.session("Maya").await.page(&format!("/tasks/{}", text(&run["task_id"]))).await;
    has(&page.replace("&quot;", "\""), &format!("<pre><code>{}\n</code></pre>", bank.calls()[0].1));
}
