use std::os::unix::fs::PermissionsExt;

use baton_core::{
    check::ConfiguredNames,
    load::{Draft, schema},
    pipeline::END,
};
use baton_text::yaml::{Document, child};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::{rewrite::rewrite, *};

const COMMENTED: &str = r#"# Refunds, as finance wants them.
description: 'Refunds'   # shown in the inbox

state:
  category: string  # set by classify
inputs:
  amount: { type: number, min: 0 }
entry_point: classify

nodes:
  # First, find out what they want.
  - name: classify
    type: code
    transition: route   # always
    code:
      code: |
        // Not a YAML comment: # stays
        bb.category = 'refund';

  - name: route
    type: router
    routes:
    - {when: "amount > 100", to: approval}
    - when: >-
        category ==
        'refund'
      to: "answer"
    default: answer

  - name: approval   # a person
    type: hitl
    assignee: [billing, leads]
    transitions:
      approve: answer  # pay
      reject: END

  - name: answer
    type: send
    transition: END
    text: |
      Done.

# The end.
"#;

fn edit(text: &str, edit: Value) -> String {
    apply(text, &serde_json::from_value(edit).unwrap()).unwrap().text
}

fn refusal(text: &str, edit: Value) -> String {
    apply(text, &serde_json::from_value(edit).unwrap()).unwrap_err().to_string()
}

fn read(text: &str) -> Value {
    Document::parse("", text).unwrap().value().clone()
}

fn draft(text: &str) -> Draft {
    load_leniently("test.yaml", text).unwrap()
}

/// Asserts that the edit makes these replacements in [`COMMENTED`], and changes no other byte.
#[track_caller]
fn changes(change: Value, replacements: &[(&str, &str)]) {
    let expected = replacements.iter().fold(COMMENTED.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    });
    assert_eq!(edit(COMMENTED, change.clone()), expected);
    let windows = |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    assert_eq!(edit(&windows(COMMENTED), change), windows(&expected));
}

fn set(at: &str, text: &str) -> Value {
    json!({ "do": "set", "at": at, "text": text })
}

#[test]
fn setting_a_field_changes_only_its_line() {
    changes(set("/description", "Money back"), &[("'Refunds'", "Money back")]);
    changes(set("/state/category/type", "list"), &[("category: string", "category: list")]);
    changes(set("/inputs/amount/min", "5"), &[("min: 0", "min: 5")]);
    changes(set("/nodes/1/routes/0/when", "true"), &[("\"amount > 100\"", "true")]);
    changes(set("/inputs/amount/label", "Sum, in EUR"), &[("number, min", "number, label: \"Sum, in EUR\", min")]);
    changes(set("/nodes/1/routes/0/to", "END"), &[("to: approval}", "to: END}")]);
    changes(set("/nodes/2/title", "{{ amount }}?"), &[("leads]\n", "leads]\n    title: \"{{ amount }}?\"\n")]);
    changes(set("/nodes/2/notice", "false"), &[("leads]\n", "leads]\n    notice: false\n")]);
    changes(set("/nodes/2/assignee/1", "yes"), &[("leads]", "\"yes\"]")]);
}

#[test]
fn blocks_of_text_keep_the_blank_lines_after_them() {
    changes(set("/nodes/3/text", "One\n\n  two"), &[("|\n      Done.\n", "|-\n      One\n\n        two\n")]);
    changes(set("/nodes/3/text", "Paid"), &[("|\n      Done.\n", "Paid\n")]);
    changes(set("/nodes/3/to", "discord:1"), &[("Done.\n", "Done.\n    to: \"discord:1\"\n")]);
}

#[test]
fn a_shorthand_is_spelt_out_only_while_it_must_be() {
    let kept = edit(COMMENTED, set("/state/category/keep", "true"));
    assert_eq!(read(&kept)["state"], json!({ "category": { "type": "string", "keep": true } }));
    assert!(kept.contains("# set by classify"));
    assert_eq!(read(&edit(&kept, set("/state/category/keep", ""))), read(COMMENTED));
}

#[test]
fn an_emptied_field_goes_unless_it_is_required() {
    let retried = edit(COMMENTED, set("/nodes/0/retry/attempts", "2"));
    assert_eq!(edit(&retried, set("/nodes/0/retry/attempts", "")), COMMENTED);
    let bounded = edit(COMMENTED, set("/inputs/amount/max", "9"));
    assert_eq!(edit(&bounded, set("/inputs/amount/max", "")), COMMENTED);
    assert_eq!(read(&edit(COMMENTED, set("/nodes/1/routes/0/when", "")))["nodes"][1]["routes"][0]["when"], "");
}

#[test]
fn a_default_is_read_by_the_type_of_its_key_and_shown_as_it_reads_back() {
    for (kind, typed, meant) in [
        ("string", "10115", json!("10115")),
        ("string", "[a, b] # c", json!("[a, b] # c")),
        ("string", "\"\"", json!("")),
        ("number", "10115", json!(10115)),
        ("boolean", "no", json!(false)),
        ("list", "[]", json!([])),
        ("list", "[a, b]", json!(["a", "b"])),
        ("list", "a, 2", json!(["a", 2])),
        ("list", "- a\n- b", json!(["a", "b"])),
        ("list", "[a, ", json!("[a, ")),
        ("object", "{}", json!({})),
        ("object", "size: L", json!({ "size": "L" })),
        ("any", "[a]", json!(["a"])),
        ("any", "\"7\"", json!("7")),
        ("any", "Note: #1", json!("Note: #1")),
    ] {
        let (bare, at) = (format!("state:\n  key: {kind}\nnodes: []\n"), "/state/key/default");
        let written = edit(&bare, set(at, typed));
        assert_eq!(read(&written).pointer(at), Some(&meant), "{kind} {typed}");
        assert_eq!(edit(&written, set(at, &Literal::at(&read(&written), at).show(&meant))), written);
        assert_eq!(read(&edit(&written, set(at, ""))), read(&bare));
    }
}

#[test]
fn a_default_and_options_follow_a_change_of_type_where_they_can() {
    let text = "inputs:\n  code: { type: number, default: 10115, options: [10115, 7] }\nnodes: []\n";
    let as_text = edit(&edit(text, set("/inputs/code/type", "string")), set("/inputs/code/options/1", "8"));
    assert_eq!(
        read(&as_text)["inputs"]["code"],
        json!({ "type": "string", "default": "10115", "options": ["10115", "8"] })
    );
    assert_eq!(read(&edit(&as_text, set("/inputs/code/type", "object")))["inputs"]["code"]["default"], "10115");
}

#[test]
fn an_edit_says_which_places_it_has_moved() {
    let moves = |edit: Value| json!(apply(COMMENTED, &serde_json::from_value(edit).unwrap()).unwrap().moves);
    let (first, second) = ("/nodes/1/routes/0", "/nodes/1/routes/1");
    assert_eq!(moves(json!({ "do": "remove", "at": first })), json!([[first, null], [second, first]]));
    assert_eq!(moves(json!({ "do": "raise", "at": second })), json!([[second, first], [first, second]]));
    assert_eq!(
        moves(json!({ "do": "remove_node", "node": "approval" })),
        json!([["/nodes/2", null], ["/nodes/3", "/nodes/2"]])
    );
    let renamed = moves(json!({ "do": "rename_key", "at": "/inputs/amount", "text": " a/b " }));
    assert_eq!(renamed, json!([["/inputs/amount", "/inputs/a~1b"]]));
}

#[test]
fn renaming_a_node_changes_every_reference() {
    changes(
        json!({ "do": "rename_node", "node": "answer", "text": "reply" }),
        &[
            ("\"answer\"", "reply"),
            ("default: answer", "default: reply"),
            ("approve: answer", "approve: reply"),
            ("name: answer", "name: reply"),
        ],
    );
    changes(
        json!({ "do": "rename_node", "node": "classify", "text": "sort" }),
        &[("entry_point: classify", "entry_point: sort"), ("name: classify", "name: sort")],
    );
    assert!(refusal(COMMENTED, json!({ "do": "rename_node", "node": "answer", "text": "route" })).contains("already"));
}

#[test]
fn no_rename_silently_changes_what_a_pipeline_does() {
    let rename = json!({ "do": "rename_node", "node": "answer", "text": "reply" });
    let notice = |text: &str| apply(text, &serde_json::from_value(rename.clone()).unwrap()).unwrap().notice;
    let compared = COMMENTED.replace("Done.", "{{ 'Paid' if router_output == 'answer' else 'Done' }}");
    assert!(refusal(&compared, rename.clone()).contains("quoted in answer, and may be compared with router_output"));
    assert!(notice(&COMMENTED.replace("Done.", "{{ last_error.node }}")).unwrap().contains("last_error"));
    assert_eq!(notice(&COMMENTED.replace("'refund'", "'answer'")), None, "nothing gives it a node's name to compare");
    let chosen =
        "nodes:\n- {name: sort, type: decision, routes: [], default: answer}\n- {name: answer, type: terminal}\n";
    assert!(notice(chosen).unwrap().contains("The model in sort"));

    let rename_key = |at, key| json!({ "do": "rename_key", "at": child(at, key), "text": "other" });
    assert!(refusal(COMMENTED, rename_key("/state", "category")).contains("written by classify"));
    let only_read = draft(&edit(COMMENTED, rename_key("/inputs", "amount"))).pipeline.source;
    assert!(baton_core::check::check_sources(vec![only_read], None).diagnostics.to_string().contains("`amount`"));
}

#[test]
fn a_position_takes_one_line_and_leaves_no_trace() {
    let place = |text: &str, to: Value| edit(text, json!({ "do": "move", "node": "approval", "to": to }));
    let moved = place(&place(COMMENTED, json!([1, 2])), json!([-40, 16]));
    assert_eq!(moved.replace("    position: { x: -40, y: 16 }\n", ""), COMMENTED, "{moved}");
    assert_ne!(moved, COMMENTED);
    assert_eq!(place(&moved, Value::Null), COMMENTED);
}

#[test]
fn nodes_come_and_go_with_their_blank_line() {
    changes(
        json!({ "do": "add_node", "kind": "router" }),
        &[("Done.\n", "Done.\n\n  - name: router\n    type: router\n    default: END\n")],
    );
    let node = &COMMENTED[COMMENTED.find("  - name: approval").unwrap()..COMMENTED.find("  - name: answer").unwrap()];
    changes(json!({ "do": "remove_node", "node": "approval" }), &[(node, ""), ("to: approval}", "to: END}")]);
}

#[test]
fn every_type_of_node_can_be_added_and_is_readable_at_once() {
    for kind in schema::node_types() {
        let added = draft(&edit(BLANK, json!({ "do": "add_node", "kind": kind })));
        assert_eq!(added.pipeline.nodes[kind].kind, kind, "{}", added.faults);
        assert_eq!(added.pipeline.entry(), can_start(kind).then_some(kind));
    }
}

#[test]
fn a_new_entry_point_replaces_the_old() {
    let make = |node: &str| json!({ "do": "make_entry", "node": node });
    changes(make("answer"), &[("entry_point: classify", "entry_point: answer")]);
    assert_eq!(refusal(COMMENTED, make("route")), "A router cannot be the entry point.");

    let text =
        "nodes:\n- {name: a, type: initial, transition: END}\n- {name: b, type: send, text: hi, transition: a}\n";
    let report = baton_core::check::check_sources(vec![draft(&edit(text, make("b"))).pipeline.source], None);
    assert_eq!(report.pipelines.first().and_then(|it| it.entry()), Some("b"), "{}", report.diagnostics);
}

#[test]
fn a_node_offers_the_ways_out_of_its_type() {
    let offered = |text: &str, node| exits(&draft(text), node).into_iter().map(|exit| exit.label).collect::<Vec<_>>();
    let new = |kind| offered(&edit(BLANK, json!({ "do": "add_node", "kind": kind })), kind);
    assert_eq!(offered(COMMENTED, "answer"), ["Next"]);
    assert_eq!(new("router"), ["A new route", "default"]);
    assert_eq!(new("hitl"), ["approve", "reject", "Anything else"]);
    assert_eq!(new("loop"), ["body", "Next"]);
    assert!(new("terminal").is_empty());
    changes(
        json!({ "do": "connect", "node": "route", "field": "/routes", "to": "classify" }),
        &[("    default:", "    - when: \"\"\n      to: classify\n    default:")],
    );
}

#[test]
fn keys_are_shown_to_a_model_and_hidden_again() {
    let text = edit(BLANK, json!({ "do": "add_node", "kind": "prompt" }));
    let show = |text: &str, key, on| edit(text, json!({ "do": "show", "node": "prompt", "key": key, "on": on }));
    let both = show(&show(&text, "input", true), "messages", true);
    assert_eq!(both, format!("{text}    input: [input, messages]\n"));
    assert_eq!(show(&show(&both, "input", false), "messages", false), text);
}

#[test]
fn an_edit_that_would_reach_through_an_anchor_is_refused() {
    let text = "nodes:\n  - {name: a, type: send, text: &same hi}\n  - {name: b, type: send, text: *same}\n";
    let first = apply(text, &Edit::Set { at: "/nodes/0/text".into(), text: "bye".into() });
    match first {
        Ok(edited) => assert_eq!(read(&edited.text)["nodes"][1]["text"], "hi"),
        Err(refusal) => assert!(refusal.to_string().contains("anchor")),
    }
    assert_eq!(edit(text, set("/nodes/1/text", "bye")), text.replace("*same", "bye"));
}

#[test]
fn mixed_line_endings_stay_on_their_lines() {
    assert_eq!(as_written("a\nnew\nb\nc", "a\r\nb\nc"), "a\r\nnew\r\nb\nc");
}

fn pointers(at: &str, value: &Value) -> Vec<String> {
    let inside: Vec<_> = match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| pointers(&child(at, key), value)).collect(),
        Value::Array(items) => {
            items.iter().zip(0..).flat_map(|(item, index)| pointers(&child(at, index), item)).collect()
        }
        _ => Vec::new(),
    };
    inside.into_iter().chain((!at.is_empty()).then(|| at.to_owned())).collect()
}

fn awkward_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-c \n]{0,12}",
        "[a1 \n\t\r:#'\"{}\\[\\],&*|>%@`\\\\é😀\u{85}\u{2028}-]{0,10}",
        "true|null|~|1e3|0x1F|007|<<"
    ]
}

/// [`COMMENTED`], as different people and programs would have written it.
fn in_any_style() -> impl Strategy<Value = String> {
    prop::sample::select(vec![
        COMMENTED.to_owned(),
        format!("%YAML 1.2\n---\n{}...\n", COMMENTED.replace("Refunds", "Возвраты 返金")),
        COMMENTED
            .replace("\n  ", "\n")
            .replace("\ncategory: s", "\n    category: s")
            .replace("\namount", "\n    amount"),
        COMMENTED.replace("|\n      Done.\n\n# The end.\n", "Done."),
        format!("{:#}", read(COMMENTED)),
    ])
}

fn config() -> Config {
    Config { cases: 150, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_value_can_be_written_anywhere(
        file in in_any_style(), place: prop::sample::Index, text in awkward_text(), shape in 0..4,
    ) {
        let old = read(&file);
        let mut new = old.clone();
        let values = [json!(text), json!([text, 1]), json!({ "a": [{ "b": text, "c": {} }] }), json!({ format!("k{text}"): null })];
        *new.pointer_mut(place.get::<String>(&pointers("", &old))).unwrap() = values[shape as usize].clone();
        let written = rewrite(&file, &old, &new).unwrap();
        prop_assert_eq!(read(&written), new);
        for comment in ["as finance wants them.\n", "\n# The end.\n"] {
            prop_assert_eq!(written.contains(comment), file.contains(comment), "{}", written);
        }
    }

    #[test]
    fn nodes_are_edited_in_any_order_without_a_loose_reference_or_a_lost_comment(
        mut text in in_any_style(),
        steps in prop::collection::vec((0..5, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 1..5),
    ) {
        for (count, (choice, first, second)) in steps.into_iter().enumerate() {
            let before = draft(&text);
            let names: Vec<String> = before.pipeline.nodes.keys().cloned().collect();
            let (node, to) = (first.get(&names).clone(), second.get(&names).clone());
            let edit = match (choice, exits(&before, &node)) {
                (0, _) => Edit::RenameNode { node, text: format!("renamed.{count}") },
                (1, _) if names.len() > 1 => Edit::RemoveNode { node },
                (2, _) if can_start(before.pipeline.nodes[&node].kind) => Edit::MakeEntry { node },
                (3, exits) if !exits.is_empty() => {
                    Edit::Connect { node, field: second.get(&exits).field.clone(), text: None, to }
                }
                _ => Edit::AddNode { kind: (*first.get(&schema::node_types())).to_owned() },
            };
            let edited = apply(&text, &edit).map_err(|refusal| TestCaseError::fail(format!("{edit:?}: {refusal}\n{text}")))?;
            let after = draft(&edited.text).pipeline;
            let targets = after.nodes.values().flat_map(|node| &node.outline.targets).map(|(_, to, _)| to.as_str());
            prop_assert!(targets.chain(after.entry()).all(|to| to == END || after.nodes.contains_key(to)));
            if !matches!(edit, Edit::RemoveNode { .. }) {
                prop_assert_eq!(edited.text.matches('#').count(), text.matches('#').count(), "{}", edited.text);
            }
            text = edited.text;
        }
    }

    #[test]
    fn an_edit_of_any_place_gives_a_readable_file_or_a_refusal(place: prop::sample::Index, text in awkward_text(), choice in 0..5) {
        let at = place.get(&pointers("", &read(COMMENTED))).clone();
        let edit = match choice {
            0 => Edit::Set { at, text },
            1 => Edit::Add { at, text },
            2 => Edit::Remove { at },
            3 => Edit::Raise { at },
            _ => Edit::RenameKey { at, text },
        };
        match apply(COMMENTED, &edit) {
            Ok(edited) => prop_assert!(load_leniently("", &edited.text).is_ok()),
            Err(refusal) => prop_assert!(!refusal.to_string().contains("disturbing"), "{:?}", edit),
        }
    }
}

const HELLO: &str = "nodes:\n  - {name: a, type: initial, transition: END}\n";

fn folder(files: &[(&str, &str)]) -> (tempfile::TempDir, Folder) {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("pipelines");
    let folder = Folder::new(path, ConfiguredNames::default());
    files.iter().for_each(|(file, text)| folder.write(file, text, "").unwrap());
    (home, folder)
}

#[test]
fn a_name_cannot_leave_the_folder() {
    let (home, folder) = folder(&[("team/a.yaml", HELLO)]);
    let outside = home.path().join("outside.yaml");
    for name in
        ["../outside.yaml", outside.to_str().unwrap(), "team/../../outside.yaml", ".env", "baton.yaml", "a\0.yaml"]
    {
        assert!(folder.open(name).is_err() && folder.write(name, HELLO, "").is_err(), "{name}");
    }
    std::os::unix::fs::symlink(home.path(), home.path().join("pipelines/link")).unwrap();
    assert!(folder.write("link/outside.yaml", HELLO, "").is_err());
    assert!(!outside.exists());
}

#[test]
fn a_file_is_replaced_only_as_it_was_opened_and_keeps_its_permissions() {
    let (home, folder) = folder(&[("a.yaml", HELLO)]);
    let (path, version) = (home.path().join("pipelines/a.yaml"), folder.open("a.yaml").unwrap().version);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    assert!(folder.write("a.yaml", "new", "").is_err());
    folder.write("a.yaml", "first", &version).unwrap();
    assert!(folder.write("a.yaml", "second", &version).unwrap_err().to_string().contains("has changed"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "first");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_change_that_breaks_another_pipeline_is_an_error() {
    let parent =
        "entry_point: a\nnodes:\n  - {name: a, type: subprocess, subprocess: {name: child}, transition: END}\n";
    let (_home, folder) = folder(&[("parent.yaml", parent), ("child.yaml", HELLO), ("broken.yaml", "nodes: 1")]);
    assert!(folder.findings("child.yaml", HELLO).is_empty());
    let found = folder.findings("child.yaml", &format!("name: other\n{HELLO}"));
    assert_eq!(found.iter().map(|it| &it.file).collect::<Vec<_>>(), ["parent.yaml"]);
}

#[test]
fn tests_that_name_what_an_edit_takes_away_are_pointed_out() {
    let parent = "nodes:\n  - {name: route, type: subprocess, subprocess: {name: refund}, transition: END}\n";
    let (home, folder) = folder(&[("refund.yaml", COMMENTED), ("parent.yaml", parent), ("other.yaml", HELLO)]);
    let tests = "tests:\n- steps:\n  - start: {state: {amount: 1}}\n  - decide: approve\n  - task: {node: approval}\n  - expect: {path: [route, approval]}\n";
    for name in ["refund", "parent", "other"] {
        std::fs::write(home.path().join(format!("pipelines/{name}.test.yaml")), tests).unwrap();
    }
    let broken = |old: &str, new: &str| {
        let found = folder.broken_tests("refund.yaml", &COMMENTED.replace(old, new));
        found.iter().map(|it| format!("{}:{}", it.file, it.line)).collect::<Vec<_>>()
    };
    assert_eq!(broken("approval", "review"), ["parent.test.yaml:5", "refund.test.yaml:5"]);
    assert_eq!(broken("route\n", "sort\n"), ["refund.test.yaml:6"], "the parent has a node of that name itself");
    assert!(broken("amount", "sum").contains(&"refund.test.yaml:3".into()));
    assert!(broken("approve:", "pay:").contains(&"refund.test.yaml:4".into()));
    assert!(broken("answer", "reply").is_empty());
}
