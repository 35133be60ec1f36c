use proptest::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::*;

fn parse(source: &str) -> Document {
    Document::parse("f.yaml", source).unwrap()
}

fn refusal(source: &str) -> String {
    Document::parse("f.yaml", source).unwrap_err()[0].to_string()
}

#[test]
fn values_read_as_people_mean_them() {
    let document =
        parse("\u{FEFF}a: no\r\nb: 007\r\nc: 1497549923779084388\r\nd: |\r\n  x\r\n  y\r\n1: true\r\ne:\r\n");
    let expected = json!({"a": "no", "b": "007", "c": 1497549923779084388u64, "d": "x\ny\n", "1": true, "e": null});
    assert_eq!(document.value(), &expected);
    assert_eq!(parse("# nothing\n").value(), &Value::Null);
    assert_eq!(parse("a: &x {k: 1}\nb: {<<: *x, l: 2}").value()["b"]["k"], 1);
}

#[test]
fn bad_files_are_refused_with_their_place() {
    let bomb: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    for (source, expected) in [
        ("a: 1\nb: 2\na: 3", "f.yaml:3:1: duplicate"),
        ("a:\n  text: {{ name }}", "needs quotes"),
        ("a: 1\n b: 2", "indentation"),
        ("a: b: c", "in quotes"),
        ("a: é\nb: é\nc: Note: hi", "f.yaml:3:"),
        ("\u{FEFF}a: é\r\nb: é\r\nc: Note: hi\r\n", "f.yaml:3:"),
        ("a:\n\tb: 1", "not tabs"),
        ("id: 123456789012345678901234567890", "f.yaml:1:5: this number is too long"),
        ("id: +123_456789012345678901234567890", "too long"),
        (&"[".repeat(10_000), "f.yaml:1:"),
        (&format!("a0: &a0 x\n{bomb}"), "too large"),
        (&"#".repeat(MAX_FILE_BYTES + 1), "larger than 4 MiB"),
    ] {
        assert!(refusal(source).contains(expected), "{expected}: {}", refusal(source));
    }
}

#[test]
fn a_place_inside_a_string_is_found_in_every_style() {
    for written in [
        "é + here",
        r#""\"é\"\n\u00e9 + here""#,
        "'''é'' + here'",
        "| # note\n    'é'\n      + here\n",
        ">-\n    é\n\n    + here\n",
        "é\n    + here",
    ] {
        let document = parse(&format!("ü:\n  a: {written}\nb: 1"));
        let start = document.value()["ü"]["a"].as_str().unwrap().find("here").unwrap();
        assert_eq!(&document.source()[document.span_within("/ü/a", start..start + 4)], "here", "{written}");
    }
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Settings {
    port: u16,
    #[serde(default)]
    steps: Vec<Edit>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Edit {
    Say { text: String, times: Option<u32> },
}

#[test]
fn every_fault_is_reported_once_at_its_place() {
    let source = "\
steps:
  - { type: sya }
  - { type: say, txet: a }
  - { type: say, text: a, times: many }
  - { type: say }
prot: 1
";
    let faults = parse(source).deserialize::<Settings>("").unwrap_err();
    let expected = [
        "f.yaml:2:13: `sya` is not a choice here (did you mean `say`?)",
        "f.yaml:3:18: unknown key `txet` (did you mean `text`?)",
        "f.yaml:4:34: expected a whole number from 0 to 4294967295, found text",
        "f.yaml:5:7: `text` is missing",
        "f.yaml:6:1: unknown key `prot` (did you mean `port`?)",
    ];
    assert_eq!(faults.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    assert!(faults[4].render(false).contains("6 | prot: 1\n  | ^^^^"), "{faults}");
}

#[test]
fn strings_can_be_changed_before_they_are_read() {
    let mut document = parse("port: ${PORT}\nsteps:");
    let faults = document.map_strings(|_, text| {
        *text = "80".to_owned();
        Ok(())
    });
    assert!(faults.is_empty());
    assert_eq!(document.deserialize(""), Ok(Settings { port: 80, steps: Vec::new() }));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused(source in r#"(port|steps|type|say|é|1|: |- |\n|  |[\[\]{},"'|>&*#!?\t\r]){0,30}"#) {
        if let Err(faults) = Document::parse("f.yaml", &source).and_then(|document| document.deserialize::<Settings>("")) {
            prop_assert!(faults.to_string().starts_with("error"));
        }
    }
}
