//! The editor while an answer is still on its way.

use baton_testkit::browser::Device;
use serde_json::json;

use super::{
    REFUND, Studio,
    fields::{ROUTES, conditions},
    page::{Editor, field, node, read},
};

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_form_of_an_older_text_takes_no_edit() {
    let studio = Studio::with(&[("routes", ROUTES)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "routes").await;
    editor.push(&format!("{} .name", node("sort"))).await;
    editor.hold_posts().await;
    editor.fill("#yaml", &ROUTES.replace("      - { when: input == 'a', to: END }\n", "")).await;
    editor.click_at("[aria-label='Remove Routes 2']").await;
    editor.click_at(&field("/nodes/1/routes/1/when")).await;
    editor.type_text("a2").await;
    editor.release_posts().await;
    assert_eq!(conditions(&editor).await, ["input == 'b'", "input == 'c'"]);
    assert_eq!(editor.texts("#dialog[open]").await, [""; 0]);

    // Nor does the text change under an edit that names a place in it.
    editor.hold_posts().await;
    editor.click("role=button[name='Remove Routes 1']").await;
    editor.see("#yaml[readonly]").await;
    editor.release_posts().await;
    assert_eq!(conditions(&editor).await, ["input == 'c'"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_form_catches_up_when_saving_follows_typing_at_once() {
    let studio = Studio::with(&[("routes", ROUTES)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "routes").await;
    editor.tab("Pipeline").await;
    editor.hold_posts().await;
    editor.fill("#yaml", &format!("description: Sorts{ROUTES}")).await;
    editor.press("Control+s").await;
    editor.release_posts().await;
    editor.click_button("Keep editing").await;
    editor.settle().await;
    assert_eq!(editor.value(&format!("#panel:not([inert]) {}", field("/description"))).await, "Sorts");
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn keys_that_are_typed_ahead_reach_their_field() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.hold_posts().await;
    editor.type_text("asend\nthanks2").await;
    editor.press("Tab").await;
    editor.type_text("Thank").await;
    editor.release_posts().await;
    editor.settle().await;
    editor.keys(&[" you", "<Escape"]).await;
    let added = read(&editor.yaml().await)["nodes"][4].take();
    assert_eq!(json!([added["name"], added["text"]]), json!(["thanks2", "Thank you"]));

    editor.hold_posts().await;
    editor.click(&format!("{} .name", node("answer"))).await;
    editor.press("F2").await;
    editor.type_text("choose\n").await;
    editor.release_posts().await;
    let file = read(&editor.yaml().await);
    assert_eq!(json!([file["nodes"][3]["name"], file["entry_point"]]), json!(["choose", "classify"]));
}
