//! The editor in a real browser.

use baton_testkit::browser::Device;
use serde_json::{Value, json};

use super::{
    REFUND, Studio, long_pipeline,
    page::{Editor, node, read},
};

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_refund_pipeline_is_built_from_nothing_saved_and_run() {
    let (studio, refund) = (Studio::with(&[]).await, read(REFUND));
    let text = |at: &str| refund.pointer(at).and_then(Value::as_str).unwrap().to_owned();
    let editor = Editor::at(&studio, Device::DESKTOP, "/tasks").await;
    editor.click("#place-pipelines").await;
    editor.click("summary:has-text('New pipeline')").await;
    editor.fill("#name", "refund").await;
    editor.click_button("Create").await;
    editor.settle().await;

    editor.tab("Pipeline").await;
    editor.set("/description", &text("/description")).await;
    editor.push("role=button[name='Add to Triggers']").await;
    editor.tab("States").await;
    for (section, key) in [("State", "category"), ("Inputs", "amount")] {
        editor.fill(&format!("role=textbox[name='A new name in {section}']"), key).await;
        editor.keys(&["<Enter"]).await;
    }
    editor.choose("/inputs/amount/type", "number").await;
    editor.click("[id='more-f/inputs/amount'] > summary").await;
    for (name, value) in [("label", "Amount"), ("default", "0"), ("min", "0")] {
        editor.set(&format!("/inputs/amount/{name}"), value).await;
    }

    editor.add("code", "classify").await;
    editor.choose("/nodes/0/code/language", "javascript").await;
    editor.set("/nodes/0/code/code", &text("/nodes/0/code/code")).await;
    editor.add("router", "route").await;
    editor.add("hitl", "approval").await;
    for at in ["/nodes/2/assignee", "/nodes/2/title", "/nodes/2/instructions"] {
        editor.set(at, &text(at)).await;
    }
    editor.set("/nodes/2/notice", "false").await;
    editor.add("send", "answer").await;
    editor.set("/nodes/3/text", &text("/nodes/3/text")).await;

    editor.click_button("Save").await;
    editor.see("#dialog >> text=A pipeline with errors cannot be saved").await;
    editor.click_button("Keep editing").await;

    editor.click_button("Fit the graph").await;
    editor.wire("classify", "route").await;
    editor.wire("route", "approval").await;
    editor.pick("A new route").await;
    editor.keys(&[&text("/nodes/1/routes/0/when")]).await;
    for (from, exit, to) in
        [("route", "default", "answer"), ("approval", "approve", "answer"), ("approval", "reject", "END")]
    {
        editor.wire(from, to).await;
        editor.pick(exit).await;
    }
    editor.wire("answer", "END").await;
    editor.see("#findings >> text=No problems").await;
    editor.see(".wire[data-from=route][data-to=answer] >> text=default >> visible=true").await;

    editor.click_button("Save").await;
    editor.push("#dialog [data-command=save]").await;
    assert_eq!(read(&studio.saved("refund")), refund);

    editor.tab("Try it").await;
    editor.fill("#say textarea", "Please refund 300").await;
    editor.press("Enter").await;
    editor.see(&format!("{}.current", node("approval"))).await;
    assert_eq!(editor.evaluate("document.querySelectorAll('.step.visited').length").await, 3);
    editor.is_accessible("a trial").await;
    let task = studio.admin.open_tasks(1).await.remove(0);
    studio.admin.decide(&task["id"], "approve").await.expect(200);
    editor.see("#trial-log >> text=Handled refund for 300").await;
    editor.see(".wire.taken[data-from=approval][data-to=answer]").await;
    editor.gone(".wire.taken[data-from=route][data-to=answer]").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_pipeline_is_built_changed_and_saved_from_the_keyboard_alone() {
    let studio = Studio::with(&[]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "greet").await;
    editor.keys(&["+", "send", "<Enter", "hello", "<Tab", "Hello!", "<Escape"]).await;
    editor.keys(&["n", "send", "<Enter", "bye", "<Tab", "Bye.", "<Escape"]).await;
    editor.keys(&["c", "end", "<Enter"]).await;
    let built = editor.yaml().await;
    let send = |name, text, next| json!({ "name": name, "type": "send", "text": text, "transition": next });
    assert_eq!(
        read(&built),
        json!({ "entry_point": "hello", "nodes": [send("hello", "Hello!", "bye"), send("bye", "Bye.", "END")] })
    );

    editor.keys(&["m", "<ArrowDown", "<ArrowDown", "<Enter"]).await;
    assert_eq!(editor.yaml().await, built.replace("entry_point: hello", "entry_point: bye"));
    editor.keys(&["<Control+z", "<Delete"]).await;
    assert_eq!(read(&editor.yaml().await)["nodes"], json!([send("hello", "Hello!", "END")]));
    editor
        .keys(&["<Control+z", "<ArrowDown", "<ArrowDown", "<F2", "farewell", "<Enter", "<Escape", "<Control+z"])
        .await;
    assert_eq!(editor.yaml().await, built);
    editor.keys(&["<Control+Shift+z", "<Control+s", "<Enter"]).await;
    assert_eq!(studio.saved("greet"), built.replace("bye", "farewell"));

    editor.keys(&["4", "<Tab", "<Tab", "hi", "<Enter"]).await;
    editor.see("#trial-log >> text=Bye.").await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_graph_and_the_forms_follow_the_yaml_and_the_yaml_follows_them() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.fill("#yaml", &format!("{REFUND}  - name: [")).await;
    editor.see("text=The YAML cannot be read").await;
    editor.see(&format!(".is-stale {}", node("route"))).await;
    editor.keys(&["<Backspace", "chat", "<Enter", "type: prompt"]).await;
    editor.see(&format!("{}.is-bad.chosen", node("chat"))).await;
    editor.see("#panel >> text=is unreachable").await;

    editor.tab("States").await;
    editor.push("#key-messages >> role=checkbox[name='chat']").await;
    assert_eq!(
        editor.yaml().await.trim_end(),
        format!("{REFUND}  - name: chat\n    type: prompt\n    input: [messages]")
    );
    editor.see("#key-messages .usage >> text=chat").await;

    editor.drag(".wire[data-field='/default'] text", &format!("{} .body", node("chat"))).await;
    assert!(editor.yaml().await.contains("    default: chat\n"));
    for (name, is_offered) in [("route", false), ("answer", true)] {
        editor.push(&format!("{} .dots", node(name))).await;
        assert_eq!(editor.texts("role=menuitem[name='Make entry point']").await.len(), usize::from(is_offered));
        editor.press("Escape").await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_node_is_moved_by_mouse_and_keys_and_put_back() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "refund").await;
    editor.drag(&format!("{} .name", node("approval")), "#end").await;
    let dropped = read(&editor.yaml().await)["nodes"][2]["position"].take();
    editor.see(&format!("{}[data-x='{}'][data-y='{}']", node("approval"), dropped["x"], dropped["y"])).await;

    editor.push(&format!("{} .name", node("approval"))).await;
    editor.keys(&["<Shift+ArrowLeft"]).await;
    assert_eq!(read(&editor.yaml().await)["nodes"][2]["position"]["x"], dropped["x"].as_i64().unwrap() - 16);
    editor.keys(&["m"]).await;
    editor.push("role=menuitem[name='Place automatically']").await;
    assert_eq!(editor.yaml().await, REFUND);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_node_among_five_hundred_is_found_and_renamed() {
    let long = long_pipeline(500);
    let studio = Studio::with(&[("long", &long)]).await;
    let editor = Editor::open(&studio, Device::DESKTOP, "long").await;
    editor.keys(&["/", "n451", "<Enter", "<F2", "late", "<Control+s", "<Enter"]).await;
    editor.see(".text-line.chosen >> text=late").await;
    assert_eq!(studio.saved("long"), long.replace("n451\n", "late\n"));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn no_part_of_the_editor_has_a_serious_accessibility_fault() {
    let studio = Studio::with(&[("refund", REFUND)]).await;
    for device in [Device::DESKTOP, Device { dark: true, ..Device::PHONE }] {
        let editor = Editor::at(&studio, device, "/pipelines").await;
        editor.is_accessible("the list").await;
        editor.click("role=link[name='refund']").await;
        editor.settle().await;
        editor.push(&format!("{} .name", node("route"))).await;
        editor.set("/nodes/1/routes/0/when", "amont > 1").await;
        for tab in ["Node", "Pipeline", "States", "Try it"] {
            editor.tab(tab).await;
            editor.is_accessible(tab).await;
        }
        editor.keys(&["<Control+z", "<Escape", "<ArrowDown", "e"]).await;
        for key in ["m", "a", "<Control+s"] {
            editor.keys(&[key]).await;
            editor.is_accessible(key).await;
            editor.keys(&["<Escape"]).await;
        }
    }
}
