//! How the bot's words look: formatted, split, streamed, edited and reworded.

use baton_testkit::{
    baton::until,
    chat::Platform,
    model::{Gate, Reply},
};
use serde_json::json;

use super::scene::{ASSISTANT, ECHO, Scene, has};

on_both_platforms!(
    unruly_markdown_is_delivered_and_pings_nobody,
    a_long_reply_comes_in_ordered_parts,
    an_answer_is_streamed_and_the_committed_text_is_final,
    a_draft_with_no_final_word_is_deleted,
    a_draft_left_by_a_kill_is_cleared_away,
    a_send_can_be_edited_and_go_elsewhere,
    fixed_phrases_can_be_reworded,
);

async fn unruly_markdown_is_delivered_and_pings_nobody(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    let bo = scene.bo.id();
    scene.ana.say(&format!("**open _<b>half</i> & @everyone <@{bo}> <@&7> @user{bo} [x](tg://user?id={bo}) `tick"));

    let reply = scene.ana.dm().next().await;
    assert_eq!(
        reply.text,
        format!("You said: **open _<b>half</i> & @everyone <@{bo}> <@&7> @user{bo} [x](tg://user?id={bo}) `tick")
    );
    assert_eq!(reply.pings, [""; 0]);
}

async fn a_long_reply_comes_in_ordered_parts(platform: Platform) {
    let pipeline = ECHO.replace(
        "'You said: {{ input }}'",
        r#""```\n{% for n in range(1500) %}line {{ n }}\n{% endfor %}```\nThe end""#,
    );
    let scene = Scene::new(platform, &pipeline).await;
    let _server = scene.serve().await;
    scene.ana.say("go");

    scene.ana.dm().shows("The end").await;
    let parts = scene.ana.dm().sent();
    assert!(
        parts.len() > 3 && parts.iter().all(|part| part.source.starts_with("```") || part.source.starts_with("<pre>"))
    );
    let lines: Vec<_> =
        parts.iter().flat_map(|part| part.text.lines()).filter(|line| line.starts_with("line")).collect();
    assert_eq!(lines, (0..1500).map(|number| format!("line {number}")).collect::<Vec<_>>());
}

async fn an_answer_is_streamed_and_the_committed_text_is_final(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, silent, halfway) = (scene.with_model().await, Gate::default(), Gate::default());
    let long = format!("Once upon a time {}and that was that.", "it went on ".repeat(420));
    model.will(Reply::text("Quick").held(&silent)).will(Reply::text(long).held_after(3, &halfway));
    let _server = scene.serve().await;
    let dm = scene.ana.dm();

    scene.ana.say("Think");
    dm.typing().await;
    silent.open();
    dm.edited(&dm.next().await, |answer| answer.text == "Quick").await;

    scene.ana.say("A story");
    let draft = dm.next().await;
    assert!(draft.text.starts_with("Once upon") && draft.text.ends_with('…'), "{}", draft.text);
    halfway.open();
    dm.shows("that was that.").await;
    scene.settled().await;
    let parts = dm.sent().split_off(1);
    assert_eq!(parts[0].id, draft.id);
    let whole = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(" ");
    assert_eq!((whole.matches("it went on").count(), whole.contains('…')), (420, false));
}

async fn a_draft_with_no_final_word_is_deleted(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, gate) = (scene.with_model().await, Gate::default());
    model.will(Reply::text("Once upon a time there was").held_after(3, &gate));
    let _server = scene.serve().await;
    let dm = scene.ana.dm();
    scene.ana.say("A story");
    dm.shows("Once upon").await;

    scene.ana.command(&dm, "cancel", &[]).await;
    dm.until(|messages| messages.len() == 1 && messages[0].text == "Cancelled.").await;
}

async fn a_draft_left_by_a_kill_is_cleared_away(platform: Platform) {
    let scene = Scene::new(platform, ASSISTANT).await;
    let (model, gate) = (scene.with_model().await, Gate::default());
    model.will(Reply::text("Once upon a time there was").held_after(3, &gate)).will(Reply::text("The whole story."));
    let mut server = scene.serve().await;
    scene.ana.say("A story");
    until("the draft to be noted", async || scene.count("shown").await == 1).await;

    server.kill().await;
    scene.execute("update calls set leased_until = now()").await;
    server.restart().await;
    scene.ana.dm().until(|messages| messages.len() == 1 && messages[0].text == "The whole story.").await;
}

async fn a_send_can_be_edited_and_go_elsewhere(platform: Platform) {
    let pipeline = r#"
triggers: [{type: message}]
entry_point: first
nodes:
  - {name: first, type: send, text: "{% for n in range(900) %}Working {% endfor %}", transition: second}
  - {name: second, type: send, text: Finished, edit: result, transition: report}
  - {name: report, type: send, text: One more is done, to: "{{ input }}", transition: END}
"#;
    let scene = Scene::new(platform, pipeline).await;
    let _server = scene.serve().await;
    scene.ana.say(&scene.staff.address());
    scene.eve.say(&scene.bo.account());

    assert_eq!(scene.staff.next().await.text, "One more is done");
    assert_eq!(scene.bo.dm().next().await.text, "One more is done");
    scene.settled().await;
    assert_eq!(scene.ana.dm().texts(), ["Finished"]);
    has(&scene.ana.dm().sent()[0].earlier[0], "Working");
}

async fn fixed_phrases_can_be_reworded(platform: Platform) {
    let scene = Scene::new(platform, super::scene::REFUND).await;
    let phrases = json!({"status_task": "Einen Moment", "button_approve": "Ja", "card_approved": "{name} sagt ja"});
    scene.project.configure(json!({"phrases": phrases}));
    let _server = scene.serve().await;
    let card = scene.ask_for_refund().await;

    scene.ana.command(&scene.ana.dm(), "status", &[]).await;
    assert_eq!(scene.ana.dm().next().await.text, "Einen Moment");
    scene.bo.press(&card, "Ja").answer().await;
    has(&scene.closed(&card).await.text, "Bo sagt ja");
}
