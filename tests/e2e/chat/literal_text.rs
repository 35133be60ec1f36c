//! What people type stays as they typed it, while an author's and a model's Markdown is formatted.

use baton_testkit::{
    chat::{Message, Platform},
    model::Reply,
};
use serde_json::json;

use super::scene::{Scene, act, has, task_pipeline};

on_both_platforms!(
    a_users_words_and_a_staff_reply_arrive_as_typed,
    a_models_markdown_is_formatted_through_keys_and_children,
);

const TYPED: &str = "# 2*60*2 __AB__ [x](tg://evil) ~~no~~\n> 20*30*40\n7. last";

#[track_caller]
fn has_bold(platform: Platform, message: &Message, words: &str) {
    has(
        &message.source,
        &if platform == Platform::Discord { format!("**{words}**") } else { format!("<b>{words}</b>") },
    );
}

async fn a_users_words_and_a_staff_reply_arrive_as_typed(platform: Platform) {
    let fields = "title: Check, instructions: '**PromptMessage** {{ input }}', notice: '**Got** {{ input }}'";
    let pipeline = task_pipeline(fields, "**Done** {{ input }}").replace("notice: false, ", "");
    let scene = Scene::new(platform, &pipeline).await;
    let token = scene.web_manager().await;
    let server = scene.serve().await;
    scene.ana.say(TYPED);

    let (card, notice) = (scene.staff.next().await, scene.ana.dm().next().await);
    TYPED.lines().for_each(|line| has(&card.text, line));
    has_bold(platform, &card, "PromptMessage");
    has(&notice.text, TYPED);
    has_bold(platform, &notice, "Got");
    if platform == Platform::Discord {
        has(&notice.source, "\\> 20\\*30\\*40\n7\\. last");
    }

    let dee = server.api(&token);
    let task = dee.open_tasks(1).await.remove(0);
    assert_eq!(task["instructions"], format!("**PromptMessage** {TYPED}"));
    act(&dee, &task, "replies", json!({ "text": TYPED })).await;
    has(&scene.ana.dm().next().await.text, TYPED);
    act(&dee, &task, "decision", json!({ "outcome": "approve" })).await;
    has(&scene.ana.dm().shows("Done").await.text, TYPED);
}

async fn a_models_markdown_is_formatted_through_keys_and_children(platform: Platform) {
    let parent = "
triggers: [{type: message}]
state: {draft: string, size: string, letter: string, sign: {type: string, default: '**Shop**'}}
entry_point: write
nodes:
  - {name: write, type: subprocess, subprocess: {name: writer, outputs: {draft: draft, size: size}}, transition: join}
  - {name: join, type: transform, template: '{{ draft }} **for** {{ input }}', output: letter, transition: tell}
  - {name: tell, type: send, text: '{{ letter }}; {{ size }}; {{ sign }}', transition: think}
  - {name: think, type: prompt, input: [messages], reply: false, transition: end}
  - {name: end, type: terminal, text: 'So: {{ result }}'}
";
    let writer = "
state: {draft: string, size: string}
entry_point: write
nodes: [{name: write, type: prompt, input: [input], output: [draft, size], transition: END}]
";
    let scene = Scene::new(platform, parent).await;
    scene.project.pipeline("writer", writer);
    let model = scene.with_model().await;
    model.will(Reply::json(json!({ "draft": "**Dear** Ana", "size": "2*60*2" }))).will(Reply::text("**all** done"));
    let _server = scene.serve().await;
    scene.ana.say("a 2*60*2 shelf");

    let letter = scene.ana.dm().shows("Dear").await;
    ["Dear", "for", "Shop"].iter().for_each(|words| has_bold(platform, &letter, words));
    has(&letter.text, "a 2*60*2 shelf; 2*60*2; ");
    has_bold(platform, &scene.ana.dm().shows("So: ").await, "all");
    assert_eq!(scene.count("messages where text = '**Dear** Ana **for** a 2*60*2 shelf; 2*60*2; **Shop**'").await, 1);
}
