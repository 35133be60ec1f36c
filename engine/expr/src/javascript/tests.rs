use proptest::prelude::*;
use serde_json::json;

use super::{Sandbox, *};
use crate::expression::Name;

fn run(code: &str) -> Result<Finished, String> {
    let bb = json!({
        "n": 2.0, "id": 1497549923779084388u64, "list": [1], "gone": "x", "kept": {"__proto__": 1, "mass": 1.5e17},
    });
    let job = Job { code: code.to_owned(), bb: serde_json::from_value(bb).unwrap(), timeout: Duration::MAX };
    Sandbox::new().unwrap().run(&job)
}

#[test]
fn only_what_changed_comes_back() {
    let code = r"bb.list.push(bb.n / 4); delete bb.gone; bb.next = bb.id + 1n; bb.text = 'a\0\ud800'; bb.day = new Date(0);
        try { throw new RangeError('no') } catch (error) { bb.error = error }
        console.log('n is', bb.n, { a: 1 }); return { trigger: 'go', reasoning: typeof fetch + typeof setTimeout }";
    let finished = run(code).unwrap();
    let expected = json!({
        "list": [1, 0.5], "gone": null, "next": 1497549923779084389u64, "text": "a\u{FFFD}\u{FFFD}",
        "day": "1970-01-01T00:00:00.000Z", "error": "RangeError: no",
    });
    assert_eq!(Value::from(finished.writes), expected);
    assert_eq!((finished.trigger.unwrap(), finished.reasoning.unwrap()), ("go".into(), "undefinedundefined".into()));
    assert_eq!(finished.logs, [r#"n is 2 {"a":1}"#]);
}

#[test]
fn faults_say_what_went_wrong() {
    for (code, expected) in [
        ("\n\nbb.missing.key", "line 3: TypeError"),
        ("throw 'no'", "failed: no"),
        ("bb.x = bb.missing * 2", "bb.x holds NaN"),
        ("bb.x = [1 / 0]", "bb.x holds Infinity"),
        ("bb.x = Number(bb.id)", "too long to keep its digits"),
        ("bb.x = bb", "contains itself"),
        ("bb.x = new Set([1])", "a Map or a Set"),
        ("bb.x = () => 1", "holds a function"),
        ("bb.x = new Array(2 ** 32 - 1)", "larger than 32 MiB"),
        ("const all = []; for (;;) all.push('x'.repeat(1e6) + all.length, new Array(1e5).fill(1))", "out of memory"),
        ("(function again() { again() })()", "stack"),
        ("Promise.resolve().then(() => bb.x = 1)", "asynchronous"),
        ("bb.x = /a/", "holds a RegExp"),
        ("bb.x = new Map().keys()", "holds a Map Iterator"),
        ("bb.x = new Date('soon')", "invalid Date"),
        ("return 'done'", "returns a value of type string"),
        ("return false", "returns a value of type bool"),
        ("return { triger: 'reject', reasoning: 'no' }", "returns the key `triger`"),
    ] {
        let error = run(code).unwrap_err();
        assert!(error.contains(expected), "{code}: {error}");
    }
}

#[test]
fn syntax_is_checked_without_running() {
    assert_eq!(Script::new("for (;;) {} return 1").syntax_error(), None);
    assert_eq!(Script::new("}); for (;;) {} (function () {").syntax_error(), None);
    for code in ["let a = );", "bb.a = 1;\nlet a = );"] {
        assert_eq!(Script::new(code).syntax_error().unwrap().span.start, code.find(')').unwrap());
    }
    assert!(Script::new("bb.id == 1497549923779084388").syntax_error().unwrap().message.contains("round"));
    assert_eq!(Script::new("[1497549923779084388n, '1497549923779084388', 3.14159265358979323]").syntax_error(), None);
    assert!(Script::new("if (a) {\n").syntax_error().unwrap().message.contains("left open"));
}

#[test]
fn keys_and_triggers_are_found_in_the_source() {
    let script = Script::new(
        r#"// bb.comment = 1
        const { a, b: renamed } = bb; bb.c = /bb.no['"]/.test(`bb.no ${bb.d} ${{ k: bb["e"] }.k}`) / 2;
        bb.f += 1; bb.g++; [bb.h, bb.i] = [bb.j == 1, other.bb.no]; Object.assign(bb, { k: 1, l });
        return { trigger: bb.m === 'no' ? 'yes' : "maybe", reasoning: 'no' };"#,
    );
    let joined = |names: Vec<Name>| names.into_iter().map(|key| key.name).collect::<String>();
    assert_eq!(joined(script.reads()), "abdefgjm");
    assert_eq!(joined(script.writes()), "cfghikl");
    assert_eq!(script.literal_triggers(), ["yes", "maybe"]);
    assert!(script.mentions("renamed") && !script.mentions("name"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_source_can_be_examined(code in r#"(bb|bb\.é|trigger:|const |\$\{|[=/`'"\\\[\]{}(),.\n])*"#) {
        let script = Script::new(&code);
        let spans = script.reads().into_iter().chain(script.writes()).map(|name| name.span);
        prop_assert!(spans.chain(script.syntax_error().map(|error| error.span)).all(|span| code.get(span).is_some()));
        prop_assert!(script.literal_triggers().iter().all(|trigger| code.contains(trigger)));
    }
}
