//! What is typed and pressed in the editor's forms is what gets into the file.

use baton_testkit::browser::Device;
use serde_json::json;

use super::{
    REFUND, Studio,
    page::{Editor, field, node, read},
};

pub const ROUTES: &str = "
state: { size: string, city: string }
entry_point: start
nodes:
  - { name: start, type: initial, transition: sort }
  - name: sort
    type: router
    routes:
      - { when: input == 'a', to: END }
      - { when: input == 'b', to: END }
      - { when: input == 'c', to: END }
    default: END
";

pub async fn conditions(editor: &Editor) -> Vec<String> {
    let file = read(&editor.yaml().await);
    file["nodes"][1]["routes"].as_array().unwrap().iter().map(|route| route["when"].as_str().unwrap().into()).collect()
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_second_click_removes_no_second_route_and_leaves_the_changes_open() {
    let studio = Studio::with(&[("routes", ROUTES)]).await;
    for device in [Device::DESKTOP, Device::PHONE] {
        let editor = Editor::open(&studio, device, "routes").await;
        editor.push(&format!("{} .name", node("sort"))).await;
        for (latency, pause) in [(0, 80), (0, 450), (200, 80), (200, 300), (1000, 700)] {
            editor.delay_network(latency).await;
            editor.click_twice("role=button[name='Remove Routes 1']", pause).await;
            assert_eq!(conditions(&editor).await, ["input == 'b'", "input == 'c'"], "{latency} {pause}");

            editor.click_twice("role=button[name='Save…']", pause).await;
            editor.rested().await;
            editor.click_button("Keep editing").await;
            editor.keys(&["<Control+z"]).await;
        }
    }
    assert_eq!(studio.saved("routes"), ROUTES);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn an_edit_on_a_form_that_is_about_to_be_redrawn_changes_what_it_was_made_on() {
    let studio = Studio::with(&[("routes", ROUTES)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "routes").await;
    editor.push(&format!("{} .name", node("sort"))).await;
    editor.delay_network(600).await;
    editor.click("role=button[name='Remove Routes 1']").await;
    editor.fill(&field("/nodes/1/routes/1/when"), "input == 'x'").await;
    editor.settle().await;
    editor.keys(&[" or false"]).await;
    assert_eq!(conditions(&editor).await, ["input == 'x' or false", "input == 'c'"]);

    editor.tab("States").await;
    editor.fill("role=textbox[name='The name of State: size']", "weight").await;
    editor.press("Enter").await;
    editor.select(&field("/state/size/type"), "number").await;
    assert_eq!(read(&editor.yaml().await)["state"], json!({ "weight": "number", "city": "string" }));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn undo_and_escape_in_a_name_take_back_only_what_was_typed_there() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.push(&format!("{} .name", node("answer"))).await;
    editor.set("/nodes/3/text", "Done").await;
    let edited = editor.yaml().await;
    for key in ["<Control+z", "<Escape"] {
        editor.keys(&["<Escape", "<F2", "x", key]).await;
        assert_eq!((editor.yaml().await, editor.value("#node-name").await), (edited.clone(), "answer".into()), "{key}");
    }

    // A name that is refused does not stay on the form as if it had been taken.
    editor.keys(&["<F2", "route", "<Enter"]).await;
    editor.see("text=There is already a node").await;
    editor.keys(&["<Tab"]).await;
    assert_eq!(editor.value("#node-name").await, "answer");

    editor.keys(&["<Escape", "<F2", "reply", "<Enter", "<Control+z"]).await;
    assert_eq!((editor.yaml().await, editor.value("#node-name").await), (edited, "answer".into()));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_pipelines_name_counts_on_enter_and_is_dropped_by_escape() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.tab("Pipeline").await;
    editor.set("/name", "returns").await;
    editor.keys(&["<Escape"]).await;
    assert_eq!((editor.yaml().await, editor.value(&field("/name")).await), (REFUND.into(), String::new()));
    editor.set("/name", "returns").await;
    editor.keys(&["<Enter"]).await;
    assert_eq!(read(&editor.yaml().await)["name"], "returns");
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_runs_path_is_lit_only_in_the_text_that_ran() {
    let studio = Studio::with(&[("routes", ROUTES)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "routes").await;
    editor.tab("Try it").await;
    let lit = "document.querySelectorAll('.taken, .visited').length";
    editor.fill("#say textarea", "b").await;
    editor.press("Enter").await;
    editor.see(".wire.taken[data-field^='/routes/1']").await;
    editor.push(&format!("{} .name", node("sort"))).await;
    editor.push("role=button[name='Move Routes 2 up']").await;
    editor.tab("Try it").await;
    assert_eq!(editor.evaluate(lit).await, 0);
    editor.save().await;
    editor.tab("Node").await;
    editor.tab("Try it").await;
    assert_eq!(editor.evaluate(lit).await, 0);
    editor.keys(&["<Control+z"]).await;
    editor.see(".wire.taken[data-field^='/routes/1']").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn defaults_are_saved_as_the_type_of_their_key() {
    let keys = "{ zip: string, tags: list, none: list, extra: object }";
    let studio = Studio::with(&[("routes", &ROUTES.replace("{ size: string, city: string }", keys))]).await;
    let editor = Editor::open(&studio, Device::PHONE, "routes").await;
    editor.tab("States").await;
    for (key, typed) in [("zip", "10115"), ("tags", "[a, b]"), ("none", "[]"), ("extra", "{}")] {
        editor.click(&format!("[id='more-f/state/{key}'] > summary")).await;
        editor.set(&format!("/state/{key}/default"), typed).await;
    }
    editor.see("#findings >> text=No problems").await;
    editor.save().await;
    let saved = read(&studio.saved("routes"));
    let defaults = ["zip", "tags", "none", "extra"].map(|key| &saved["state"][key]["default"]);
    assert_eq!(json!(defaults), json!(["10115", ["a", "b"], [], {}]));
}
