//! Phrases in each user's language.

use baton_testkit::chat::Platform;

use super::scene::{Scene, has};

const PHRASES: &str = "
phrases:
  task_opened: Passed on.
  pt:
    answer_yes: sim senhor
    answer_no: não
    invalid_answer: 'Ops: {label} {reason}!'
    answer_too_large: não pode passar de {limit}
    task_opened: Encaminhado.
  pt-BR: {task_opened: Já encaminhei.}
";
const BOOKING: &str = "
triggers: [{type: command, name: book}]
inputs:
  seats: {type: integer, label: Lugares, max: 4}
  sure: boolean
entry_point: seats
nodes:
  - {name: seats, type: ask, text: 'In {{ context_info.language | lower }}?', output: seats, transition: sure}
  - {name: sure, type: ask, text: Sure?, output: sure, transition: review}
  - {name: review, type: hitl, assignee: billing-managers, title: 'Sure: {{ sure }}', transition: END}
";

on_both_platforms!(each_user_gets_the_phrases_of_their_language);

async fn each_user_gets_the_phrases_of_their_language(platform: Platform) {
    let scene = Scene::new(platform, BOOKING).await;
    scene.project.configure_yaml(PHRASES);
    let _server = scene.serve().await;
    for (user, language, refusal, labels, notice) in [
        (&scene.ana, "pt-BR", "Ops: Lugares não pode passar de 4!", ["sim senhor", "não"], "Já encaminhei."),
        (&scene.eve, "de", "Lugares must be at most 4.", ["yes", "no"], "Passed on."),
    ] {
        let dm = user.dm();
        user.set_language(language);
        user.command(&dm, "book", &[]).await;
        dm.shows(&format!("In {}?", language.to_lowercase())).await;
        user.say("9");
        dm.shows(refusal).await;
        user.say("2");
        assert_eq!(dm.shows("Sure?").await.labels(), labels);
        user.say(&labels[0].to_uppercase());
        dm.shows(notice).await;
        has(&scene.staff.next().await.text, "Sure: true");
    }
}
