//! The text of files and voice messages, and the files that a pipeline sends.

use axum::{Router, routing::get};
use baton_testkit::{
    chat::{Draft, Platform},
    model::{API_KEY, FakeModel, MODEL, Reply, serve},
    pdf,
};
use serde_json::json;

use super::scene::{ASSISTANT, ECHO, PICTURE, Scene, has, task_pipeline, timeline};

on_both_platforms!(
    a_pipeline_reads_text_files_and_pdfs,
    a_file_that_cannot_be_read_is_said_to_be_so,
    a_voice_message_becomes_the_users_words,
    a_pipeline_sends_an_attachment_a_download_and_made_text,
);

fn reading() -> String {
    ECHO.replace("{{ input }}", "{{ context_info.attachments[0].text | trim }}")
}

async fn a_pipeline_reads_text_files_and_pdfs(platform: Platform) {
    let scene = Scene::new(platform, &reading()).await;
    let (_server, dm) = (scene.serve().await, scene.ana.dm());
    let utf16 = "\u{feff}Größe 42\r\nfehlt".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, media_type, bytes, words) in [
        ("a.txt", "text/plain", "\u{feff}Größe 42\r\nfehlt\r\n".into(), "Größe 42 fehlt"),
        ("Notepad.LOG", "application/octet-stream", utf16, "Größe 42 fehlt"),
        ("invoice.pdf", "application/pdf", pdf::with_pages(&["Invoice 17", "Total 300"]), "Invoice 17 Total 300"),
    ] {
        scene.ana.send(&dm, Draft::new("see").with_file(name, media_type, bytes));
        assert_eq!(Vec::from_iter(dm.next().await.text.split_whitespace().skip(2)).join(" "), words);
    }
}

async fn a_file_that_cannot_be_read_is_said_to_be_so(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let (_server, dm) = (scene.serve().await, scene.ana.dm());
    for (name, bytes, words) in [
        ("scan.pdf", pdf::with_pages(&[""]), "it has no text that can be read"),
        ("mixed.pdf", pdf::with_pages(&["Invoice", ""]), "page 2 has no text"),
        ("excel.csv", b"M\xFCller;12".to_vec(), "I cannot read its encoding"),
        ("cut.pdf", pdf::with_pages(&["Invoice"])[..200].to_vec(), "it could not be read"),
        ("hostile.pdf", pdf::endless(), "it could not be read"),
        ("long.txt", "word ".repeat(200_000).into(), "only its beginning is read"),
    ] {
        scene.ana.send(&dm, Draft::new(name).with_file(name, "application/octet-stream", bytes));
        has(&dm.next().await.text, &format!("I have kept {name}, but {words}"));
        assert_eq!(dm.next().await.text, format!("You said: {name}"));
    }
}

#[tokio::test]
async fn a_model_is_shown_as_much_of_a_document_as_fits_and_the_question() {
    let scene = Scene::new(Platform::Discord, ASSISTANT).await;
    let model = scene.with_model().await;
    model.always(|_| Reply::text("Read it."));
    let _server = scene.serve().await;
    let log = String::from_iter((0..30_000).map(|number| format!("line {number}\n")));
    scene.ana.send(&scene.ana.dm(), Draft::new("What failed?").with_file("app.log", "text/plain", log));
    let shown = model.request(0).await.dialogue().concat();
    ["> line 1000\n", "The rest of the file does not fit", "What failed?"]
        .into_iter()
        .for_each(|part| has(&shown, part));
    assert!(shown.len() < 60_000, "{}", shown.len());
}

async fn a_voice_message_becomes_the_users_words(platform: Platform) {
    let (scene, model) =
        (Scene::new(platform, &task_pipeline("title: '{{ input }}'", "")).await, FakeModel::start().await);
    let provider = json!({"base_url": model.base_url(), "api_key": API_KEY, "transcription_model": MODEL});
    let token = scene.web_manager().await;
    scene.project.configure(json!({"providers": {"default": provider}}));
    let server = scene.serve().await;
    scene.ana.send(&scene.ana.dm(), Draft::new("").with_file("voice.oga", "audio/ogg", "OggSMy kettle leaks"));
    has(&scene.staff.next().await.text, "My kettle leaks");
    let dee = server.api(&token);
    let message = timeline(&dee, &dee.open_tasks(1).await[0]).await["messages"][0].take();
    assert_eq!(
        (&message["text"], &message["attachments"][0]["media_type"]),
        (&json!("My kettle leaks"), &json!("audio/ogg"))
    );

    scene.eve.send(&scene.eve.dm(), Draft::new("").with_file("voice.oga", "audio/ogg", "noise"));
    has(&scene.eve.dm().next().await.text, "could not be turned into text");
}

async fn a_pipeline_sends_an_attachment_a_download_and_made_text(platform: Platform) {
    let (url, _shop) = serve(
        Router::new().route("/chart.png", get(async || ([("content-type", "application/octet-stream")], PICTURE))),
    );
    let pipeline = format!(
        r#"
triggers: [{{type: message}}]
entry_point: fetch
nodes:
  - {{name: fetch, type: http, http: {{url: '{url}/chart.png'}}, output: chart, transition: pass_on}}
  - {{name: pass_on, type: send, to: STAFF, files: context_info.attachments, transition: answer}}
  - {{name: answer, type: terminal, text: Here you are, files: "[chart, {{name: 'a.csv', text: 'said\\n' + input}}]"}}
"#
    );
    let scene = Scene::new(platform, "").await;
    scene.project.pipeline("main", &pipeline.replace("STAFF", &format!("'{}'", scene.staff.address())));
    let (_server, dm) = (scene.serve().await, scene.ana.dm());
    scene.ana.send(&dm, Draft::new("größer").with_file("mine.bin", "application/octet-stream", vec![0, 1, 2]));
    assert_eq!(scene.staff.file("mine.bin").await.files[0].bytes, [0, 1, 2][..]);
    let chart = dm.file("chart.png").await;
    assert!(chart.is_picture && chart.files[0].bytes == PICTURE);
    assert_eq!(dm.file("a.csv").await.files[0].bytes, "said\ngrößer");
    dm.shows("Here you are").await;
}

#[tokio::test]
async fn what_a_guardrail_finds_in_a_file_reaches_no_model_through_a_key() {
    let pipeline = "
triggers: [{type: message}]
entry_point: screen
nodes:
  - {name: screen, type: guardrail, checks: [pii], transition: copy}
  - {name: copy, type: script, script: {updates: {file: 'context_info.attachments[0].text'}}, transition: sum_up}
  - {name: sum_up, type: prompt, input: [file], transition: END}
";
    let scene = Scene::new(Platform::Telegram, pipeline).await;
    let model = scene.with_model().await;
    model.will(Reply::text("Read it."));
    let _server = scene.serve().await;
    scene.ana.send(
        &scene.ana.dm(),
        Draft::new("see").with_file("a.txt", "text/plain", "Card 5555\n5555 5555 4444, bo@a.test"),
    );
    has(&model.request(0).await.last_user_text(), "Card [card], [email]");
}
