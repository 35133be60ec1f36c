//! The editor when the connection or the session is lost.

use baton_testkit::browser::{Device, Session};

use super::{
    REFUND, Studio,
    page::{Editor, node, read},
};

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn fields_that_are_edited_offline_are_saved_once_the_connection_is_back() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::PHONE, "refund").await;
    editor.push(&format!("{} .name", node("approval"))).await;
    editor.set_offline(true).await;
    editor.set("/nodes/2/title", "Written offline").await;
    editor.set("/nodes/2/instructions", "So was this").await;
    editor.click_button("Save").await;
    editor.settle().await;
    assert_eq!(editor.texts("#dialog[open]").await, [""; 0]);

    editor.set_offline(false).await;
    editor.save().await;
    let task = read(&studio.saved("refund"))["nodes"][2].take();
    assert_eq!([&task["title"], &task["instructions"]], ["Written offline", "So was this"]);
    editor.gone("#outage").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn editing_saving_and_downloading_go_on_after_signing_in_again() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.push(&format!("{} .name", node("answer"))).await;
    // What another tab would do.
    let post = |path: &str| {
        let form = "new URLSearchParams({ csrf: document.querySelector('#editor').dataset.csrf })";
        format!("fetch('{path}', {{ method: 'POST', body: {form} }}).then((response) => response.status)")
    };
    assert_eq!(editor.evaluate(&post("/sign-out")).await, 200);
    editor.set("/nodes/3/text", "Written while signed out").await;
    editor.see("text=You have been signed out").await;

    assert_eq!(editor.evaluate(&post(&Session::link_for(&studio.admin, "Maya").await)).await, 200);
    editor.save().await;
    assert_eq!(read(&studio.saved("refund"))["nodes"][3]["text"], "Written while signed out");
    editor.evaluate("URL.createObjectURL = (file) => ((window.downloaded = file.text()), 'data:,'), null").await;
    editor.push("role=button[name='Download']").await;
    assert_eq!(editor.evaluate("window.downloaded").await, studio.saved("refund"));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn offline_no_form_shows_but_that_of_the_selected_node() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.push(&format!("{} .name", node("approval"))).await;
    editor.set_offline(true).await;
    editor.push(&format!("{} .name", node("answer"))).await;
    editor.see("text=These fields show once it answers").await;
    editor.gone("#node-name").await;
    // The name's field never comes, and `e` would make this the entry point.
    editor.keys(&["<F2", "e"]).await;

    editor.push(&format!("{} .name", node("approval"))).await;
    editor.set("/nodes/2/title", "Written offline").await;
    editor.set_offline(false).await;
    editor.gone("#outage").await;
    assert_eq!(read(&editor.yaml().await), read(&REFUND.replace("Refund of {{ amount }}", "Written offline")));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn offline_an_undo_shows_at_once_or_is_refused() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.push(&format!("{} .name", node("approval"))).await;
    editor.set("/nodes/2/title", "First").await;
    editor.set_offline(true).await;
    editor.set("/nodes/2/instructions", "Second").await;
    editor.keys(&["<Control+z", "<Control+z"]).await;
    editor.see("text=Nothing was undone").await;
    editor.set_offline(false).await;
    editor.gone("#outage").await;
    let text = editor.yaml().await;
    assert_eq!([&read(&text)["nodes"][2]["title"], &read(&text)["nodes"][2]["instructions"]], ["First", "Second"]);

    editor.set_offline(true).await;
    editor.fill("#yaml", &text.replace("Handled", "Mistaken")).await;
    editor.see("#painted >> text=Mistaken").await;
    editor.keys(&["<Control+z"]).await;
    editor.see("#painted >> text=Handled").await;
}
