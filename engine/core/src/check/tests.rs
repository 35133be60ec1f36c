use proptest::prelude::*;

use super::*;

fn sources(files: &[(&str, &str)]) -> Vec<Source> {
    files.iter().map(|(name, text)| Source { file: format!("{name}.yaml"), text: (*text).to_owned() }).collect()
}

/// Compares all findings with the comments in the files. `#! marked: words` expects an error on its line that marks
/// that text and says those words, and `#? ` a warning.
fn expect_in(files: &[(&str, &str)], configured_names: Option<&ConfiguredNames>) {
    let mut found = check_sources(sources(files), configured_names).diagnostics;
    for (name, text) in files {
        for (index, line) in text.lines().enumerate() {
            for expected in line.split(" #").skip(1) {
                let (marked, words) = expected[2..].split_once(": ").unwrap();
                let position = found.iter().position(|finding| {
                    (finding.file.as_str(), finding.line) == (&format!("{name}.yaml"), index + 1)
                        && finding.is_error() == expected.starts_with('!')
                        && &text[finding.span.clone()] == marked
                        && finding.to_string().contains(words)
                });
                found.0.remove(position.unwrap_or_else(|| panic!("no `{expected}` among\n{found}")));
            }
        }
    }
    assert!(found.is_empty(), "not expected:\n{found}");
}

fn expect(text: &str) {
    expect_in(&[("main", text)], None);
}

#[test]
fn a_node_that_needs_a_model_is_told_when_there_is_none() {
    let file = "\
entry_point: a
nodes:
  - { name: a, type: prompt, instructions: Greet, transition: END } #? prompt: under `providers`
";
    expect_in(&[("main", file)], Some(&ConfiguredNames::default()));
}

#[test]
fn what_cannot_be_read_is_reported_once() {
    expect(
        "\
entry_piont: a #! entry_piont: did you mean `entry_point`?
state:
  amount: nubmer #! nubmer: did you mean `number`?
triggers:
  - { type: schedule, cron: never } #! never: not a cron schedule
  - { type: message, debounse: 1s } #! debounse: did you mean `debounce`?
  - { type: command, name: tasks } #! tasks: built in
nodes:
  - name: a
    type: send
    text: '{{ amount }} {{ made }}'
    transitoin: b #! transitoin: did you mean `transition`?
  - name: b
    type: scirpt #! scirpt: did you mean `script`?
    script: { updates: { made: 1 } }
  - name: c #! name: `assignee` is missing
    type: hitl
    timeout: soon #! soon: not a duration
    transition: END
  - name: d
    type: router
    routes:
      - { when: amount > 1, too: a } #! too: did you mean `to`?
    default: [a] #! default: expected text, found a list
  - { name: a, type: terminal } #! a: the first is on line 9
",
    );
}

#[test]
fn a_bad_field_hides_none_of_its_nodes_other_faults() {
    expect(
        r#"
entry_point: a
nodes:
  - name: a #! name: `assignee` is missing
    type: hitl
    title: "{{ amuont }}" #! amuont: nothing declares
    priority: severe #! severe: urgent
    transition: nowhere #! nowhere: no node
  - name: b #! b: no way out
    type: http
    http: { uri: "https://example.com/", json: nada } #! uri: did you mean `url`? #! nada: nothing declares
    timeout: 5M #! 5M: not a duration
  - name: c
    type: router
    routes:
      - { whn: true, to: a } #! whn: did you mean `when`?
      - { when: nope, to: gone } #! nope: nothing declares #! gone: no node
    default: END
    retry: {} #! retry: does nothing
  - { name: d, type: wait, conditon: true, on_condition: go, transitions: { go: END } } #! conditon: `condition`
  - { name: e, type: tool, transition: END } #! name: `tool` is missing
  - { name: f, type: subprocess, subprocess: { nmae: x }, transition: END } #! nmae: did you mean `name`?
"#,
    );
    expect(
        "\
entry_point: a
nodes:
  - name: a
    type: script
    colour: red #! colour: unknown key
    script: { trigger: \"'on'\" } #! on: has no route
    transitions: { off: END }
  - { name: b, type: terminal, text: +4930123456 } #! b: unreachable #! +4930123456: put it in quotes
",
    );
}

#[test]
fn other_products_words_lead_to_ours() {
    expect(
        "\
state:
  size: { type: string, options: [S, M] } #! options: move `size` from `state` to `inputs`
edges: [] #! edges: in its `transition`
entry_point: a
nodes:
  - { name: a, type: approval, transition: gone } #! approval: did you mean `hitl`? #! gone: no node
  - { name: b, type: n8n-nodes-base.httpRequest } #! n8n-nodes-base.httpRequest: did you mean `http`?
  - { name: c, type: child_workflow } #! child_workflow: did you mean `subprocess`?
  - { name: d, type: webhook } #! webhook: under `triggers`
  - { name: e, type: prompt, prompt: Hi, next: a } #! prompt: did you mean `instructions`? #! next: `transition`
",
    );
}

#[test]
fn names_and_syntax_are_marked_inside_their_strings() {
    expect(
        r#"
state:
  amount: { type: number, default: many } #! many: must be a number
  result: string #! result: belongs to the runtime
inputs:
  amount: { type: number, min: 2, max: 1 } #! amount: under `state` too #! 1: less than `min`
  code: { type: string, pattern: "(" } #! "(": unclosed group
nodes:
  - name: a
    type: initial
    script:
      trigger: "amount > 1 ? 'hihg' : 'low'" #! hihg: did you mean `high`?
      updates:
        output: 1 #! output: cannot be written
        bb.total: 1 #! bb.total: write `total`
        amount.net: 1 #! amount.net: write all of `amount`
        kind: refund #! refund: write "'refund'"
        twice: "amount * * 2" #! *: expected a value
    transitions: { high: b, low: b }
  - name: b
    type: send
    text: "{{ kind }}: {{ amuont }} {{ made }} {{ secrets.KEY }}" #! amuont: did you mean `amount`? #! secrets: only in
    transition: c
  - name: c
    type: code
    code: { code: "bb.made = bb.knid; bb.session_id = )" } #? knid: `kind` #! session_id: runtime #! ): unexpected
    transition: END
"#,
    );
}

#[test]
fn the_graph_has_one_start_and_can_always_end() {
    expect(
        "\
entry_point: route #! route: cannot be a `router`
finally: tidy #! tidy: no node `tidy`
nodes:
  - { name: route, type: router, routes: [{ when: true, to: ping }, { when: true, to: stuck }], default: anwser } #! anwser: `answer`
  - { name: answer, type: send, text: hi, transition: end } #! end: did you mean `END`?
  - { name: ping, type: send, text: hi, transition: pong } #! ping: never end from `ping`, `pong`
  - { name: pong, type: wait, timeout: 1s, transition: ping }
  - { name: stuck, type: send, text: hi } #! stuck: no way out
  - { name: a b, type: initial, transition: END } #! a b: letters, digits #! a b: unreachable #! initial: one entry point
",
    );
    expect("nodes: #! nodes: no entry point\n  - { name: a, type: terminal }");
    expect("nodes: [] #! nodes: at least one node");
    expect("entry_point: a\nnodes: [{ name: a, type: ask, text: More?, transition: a }]");
}

#[test]
fn pipelines_are_checked_against_each_other_and_the_configuration() {
    let child = "\
triggers: [{ type: message }, { type: command, name: pay }]
state: { total: number }
nodes: [{ name: a, type: initial, transition: END }]";
    let parent = "\
triggers:
  - { type: message, allow: [admins, staf] } #? type: wins by its name #? staf: add `staf: {}` under `roles`
  - { type: command, name: pay } #! pay: has the command
  - { type: command, name: new, form: [x] } #! new: built in #! x: not declared
entry_point: a
nodes:
  - { name: a, type: subprocess, subprocess: { name: chlid }, transition: b } #! chlid: did you mean `child`?
  - { name: b, type: subprocess, subprocess: { name: child, version: 2 }, transition: c } #! child: no version 2
  - name: c
    type: subprocess
    subprocess: { name: child, inputs: { totl: 1 }, outputs: { sum: 1 + tottal } } #? totl: `total` #! tottal: `total`
    transition: END
";
    let twin = "name: child #! child: also version 1\nnodes: [{ name: a, type: initial, transition: END }]";
    let configured_names = ConfiguredNames { roles: ["staff".to_owned()].into(), ..ConfiguredNames::default() };
    expect_in(&[("child", child), ("parent", parent), ("twin", twin)], Some(&configured_names));
}

const ORDER: &str = include_str!("../../../../tests/pipelines/order.yaml");

#[test]
fn the_schema_takes_good_pipelines_and_refuses_slips() {
    let validator = jsonschema::validator_for(crate::load::schema::schema()).unwrap();
    let is_valid = |text: &str| validator.is_valid(Document::parse("order.yaml", text).unwrap().value());
    assert!(is_valid(ORDER));
    let examples = include_str!("../../../../docs/nodes.md").split("```yaml\n").skip(1);
    examples.filter_map(|rest| rest.split("```").next()).for_each(|example| assert!(is_valid(example), "{example}"));
    for (right, wrong) in
        [("assignee:", "asignee:"), ("type: wait", "type: wiat"), ("sentiment: string", "sentiment: text")]
    {
        assert!(!is_valid(&ORDER.replace(right, wrong)), "{wrong}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_mangled_pipeline_is_kept_or_refused_with_a_reason(
        edits in prop::collection::vec((0..ORDER.len() - 20, 0..12usize, r#"[a-zé:{}\[\]"' \n-]{0,3}"#), 1..4),
    ) {
        let mut text = ORDER.to_owned();
        for (start, length, inserted) in edits {
            text.replace_range(text.floor_char_boundary(start)..text.floor_char_boundary(start + length), &inserted);
        }
        let auditor = include_str!("../../../../tests/pipelines/invoice-auditor.yaml");
        let report = check_sources(sources(&[("order", &text), ("invoice-auditor", auditor)]), None);
        prop_assert_eq!(report.pipelines.len() < 2, report.diagnostics.to_string().lines().any(|line| line.starts_with("error")));
    }
}

#[test]
fn text_that_a_comment_cuts_short_is_pointed_out() {
    for (text, warnings) in [("Order #5 shipped", 1), ("'Order #5 shipped'", 0), ("Shipped # for now", 0)] {
        let text = format!("entry_point: a\nnodes:\n  - name: a\n    type: terminal\n    text: {text}\n");
        let report = check_sources(sources(&[("a", &text)]), None);
        assert_eq!(report.diagnostics.len(), warnings, "{}", report.diagnostics);
    }
}
