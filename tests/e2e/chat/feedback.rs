//! Talk that does not trap the user: `feedback`, `background` and `on_other`.

use baton_testkit::chat::Platform;

use super::scene::{ECHO, Scene, has};

on_both_platforms!(
    a_rating_holds_nothing_up_and_is_only_its_users,
    the_talk_goes_on_beside_a_task_in_the_background,
    an_answer_that_is_no_option_leaves_by_on_other,
);

async fn a_rating_holds_nothing_up_and_is_only_its_users(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("type: send", "type: send, feedback: true")).await;
    let (_server, general) = (scene.serve().await, scene.chat.group("general"));
    scene.ana.mention(&general, "one");
    let first = general.next().await;
    scene.ana.mention(&general, "two");
    assert_eq!(general.next().await.text, "You said: two");
    assert!(!scene.eve.press(&first, "👎").answer().await.contains("Thank"));
    assert_eq!(scene.count("messages where rating = 'bad'").await, 0);
    for button in ["👎", "👍"] {
        has(&scene.ana.press(&first, button).answer().await, "Thank you");
    }
    assert_eq!(scene.count("messages where rating <> 'asked'").await, 1);
    assert_eq!(scene.count("messages where rating = 'good' and text = 'You said: one'").await, 1);
}

async fn the_talk_goes_on_beside_a_task_in_the_background(platform: Platform) {
    let pipeline = "
triggers: [{type: message, when: input == 'refund'}]
entry_point: review
nodes:
  - {name: review, type: hitl, assignee: billing-managers, background: true, notice: false, transition: tell}
  - {name: tell, type: send, text: Refunded, transition: END}
";
    let scene = Scene::new(platform, pipeline).await;
    scene.project.pipeline("echo", ECHO);
    let _server = scene.serve().await;
    scene.ana.say("refund");
    let card = scene.staff.next().await;
    scene.ana.say("meanwhile");
    assert_eq!(scene.ana.dm().next().await.text, "You said: meanwhile");
    scene.bo.press(&card, "Approve");
    assert_eq!(scene.ana.dm().next().await.text, "Refunded");
}

async fn an_answer_that_is_no_option_leaves_by_on_other(platform: Platform) {
    let pipeline = "
triggers: [{type: message}]
entry_point: ask
nodes:
  - {name: ask, type: ask, text: Did that help?, options: ['Yes', 'No'], on_other: more, transitions: {'Yes': END, 'No': END, more: echo}}
  - {name: echo, type: send, text: 'You said: {{ input }}', transition: END}
";
    let scene = Scene::new(platform, pipeline).await;
    let _server = scene.serve().await;
    scene.ana.say("hello");
    let question = scene.ana.dm().next().await;
    scene.ana.say("And on Android?");
    assert_eq!(scene.ana.dm().next().await.text, "You said: And on Android?");
    scene.ana.dm().edited(&question, |question| question.labels().is_empty()).await;
}
