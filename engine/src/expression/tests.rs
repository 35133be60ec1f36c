use proptest::prelude::*;
use serde_json::json;

use super::*;

fn state() -> Map<String, Value> {
    let state = json!({
        "amount": 300.0, "name": "Zoë", "id": 1497549923779084388u64, "big": u64::MAX, "unset": null,
        "tags": ["a", "b"], "order": {"z": 1, "a": {"b": 2.5}}, "items": [{"price": 5}, {"price": 1}, {"price": 9}],
        "typed": "{{ name }}", "path": "a/b?c", "dots": "..", "secrets": {"BASE": "https://x.test/v1"},
    });
    serde_json::from_value(state).unwrap()
}

#[test]
fn expressions_give_what_go_would() {
    for (source, expected) in [
        ("7 / 2", json!(3.5)),
        ("1 + 2 * 3 - -1", json!(8)),
        ("-2 ** 2 + 7 % 4", json!(-1)),
        ("1e3 + .5 + 1_000", json!(2000.5)),
        ("amount", json!(300)),
        ("bb.amount == 300 and blackboard['name'] == \"Zoë\"", json!(true)),
        ("[id + 1, big, 18446744073709551615 == big]", json!([1497549923779084389u64, u64::MAX, true])),
        ("amount > 500 ? 'high' : amount > 100 ? 'middle' : 'low'", json!("middle")),
        ("missing == nil && (false && 1 / 0 > 0 || !false)", json!(true)),
        ("missing?.a.b ?? order.nope ?? order.a.b", json!(2.5)),
        ("['a' in tags, 'c' not in tags, 'z' in order, not 'a' in tags]", json!([true, true, true, false])),
        (r"lower(name) contains 'oë' && name startsWith 'Z' && 'a12' matches '\d+$'", json!(true)),
        ("[tags[-1], name[2], name[:2], tags?.[5], len(name)]", json!(["b", "ë", "Zo", null, 3])),
        ("keys(order)", json!(["z", "a"])),
        ("{b: 1, 'a c': [nil], (name): '\"\\n'}", json!({"b": 1, "a c": [null], "Zoë": "\"\n"})),
        ("items | filter(.price > 2) | map(#.price * #index)", json!([0, 9])),
        ("[any(items, {#.price > 8}), all(tags, # == 'a'), none(tags, # == 'a')]", json!([true, false, false])),
        ("[count(1..10, # % 2 == 0), sum(items, .price), find(items, .price < 2).price]", json!([5, 15, 1])),
        ("map(sortBy(items, .price), {p: .price})[0]", json!({"p": 1})),
        ("map([[1, 2], [3]], sum(map(#, # * 2)) + len(#))", json!([8, 7])),
        ("[min(3, 1, 2), max([1, 2.5]), round(2.5), round(1.239, 2), abs(-3)]", json!([1, 2.5, 3, 1.24, 3])),
        ("[int('12'), int(2.9), float('1.5'), string(amount), type(tags)]", json!([12, 2, 1.5, "300", "list"])),
        ("join(sort(uniq(split(trim(' b,a,b '), ','))), '-')", json!("a-b")),
        ("fromJSON(toJSON(order)) == order", json!(true)),
        ("date('2030-01-31') + duration('36h')", json!("2030-02-01T12:00:00Z")),
        ("now() - '2020-01-01T00:00:00Z' > 0 && now() > '2020-01-01'", json!(true)),
        ("[round(1.005, 2), round(-0.285, 2), round(1250, -2), round(1234.5, -2)]", json!([1.01, -0.29, 1300, 1200])),
        ("[id == 1497549923779084288.0, 1497549923779084288.0 < id, 2.5 > 2]", json!([false, true, true])),
        (r#"fromJSON(`[123456789012345678901, "\ud800"]`)"#, json!(["123456789012345678901", "\u{FFFD}"])),
        ("[missing?.[1:], nil in {'': 1}, 2030 - 11 - 30, 0.05]", json!([null, false, 1989, 0.05])),
        ("formatDate('2030-01-31T23:30:00Z', '%d %H:%M', 'Europe/Berlin')", json!("01 00:30")),
    ] {
        assert_eq!(Expression::new(source).evaluate(&state()), Ok(expected), "{source}");
    }
}

#[test]
fn mistakes_fail_with_their_reason() {
    for (source, reason) in [
        ("'900' > 100", "a string cannot be ordered against a number"),
        ("missing < 1", "nil cannot be ordered against a number"),
        ("amount", "must be a boolean"),
        ("name && true", "must be a boolean"),
        ("1 / 0", "divides by zero"),
        ("'a' + 1", "`string()`"),
        ("missing.key", "`?.`"),
        ("tags[2]", "out of range"),
        ("big + 1", "too large"),
        ("int('1497549923779084388.0')", "too long to keep its digits"),
        ("date(1767225600000)", "not milliseconds"),
        ("duration('5M')", "not a duration"),
        ("lower(1)", "in `lower(text)`, expected a string, found a number"),
        ("1..1000000000000", "more than 8 MiB"),
        ("repeat('x', 1000000000000)", "more than 8 MiB"),
        ("map(1..9999, map(1..9999, #))", "too much work"),
        ("map([repeat('x', 1000000)], map([#, #], [#, #, #, #, #]))", "more than 8 MiB"),
    ] {
        let error = Expression::new(source).holds(&state()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn syntax_errors_mark_their_place() {
    for (source, marked, message) in [
        ("a = 1", "=", "`==`"),
        ("lowr(a)", "lowr", "did you mean `lower`?"),
        ("len(a, b)", "len", "`len(value)`"),
        ("a.includes('x')", "includes", "no methods"),
        ("'é' + 'x", "'", "no closing"),
        ("a matches '('", "'('", "unclosed group"),
        ("bb[key]", "bb", "one key"),
        ("# > 1", "#", "filter"),
        ("1 < a < 3", "<", "do not chain"),
        ("hello there", "there", "quotes"),
        ("due < 2030-11-30", "2030-11-30", "quotes"),
        ("01067", "01067", "quotes"),
        ("a +", "", "ends here"),
    ] {
        let error = Expression::new(source).syntax_error().cloned().unwrap();
        assert_eq!(&source[error.span], marked);
        assert!(error.message.contains(message), "{}", error.message);
    }
}

#[test]
fn nesting_is_refused_before_the_stack_runs_out() {
    let shapes = [("(", ")"), ("[", "]"), ("-", ""), ("", "+1"), ("true?1:", ""), ("nil??(", ")"), ("map([1],", ")")];
    for (before, after) in shapes {
        let nested = |depth: usize| Expression::new(&format!("{}1{}", before.repeat(depth), after.repeat(depth)));
        let deepest = (1..).map(nested).take_while(|nested| nested.syntax_error().is_none()).last().unwrap();
        deepest.evaluate(&state()).unwrap();
        assert!(nested(5000).syntax_error().unwrap().message.contains("deep"));
    }
    for (before, after) in [("(", ")"), ("-", ""), ("", "+1"), ("", "|abs"), ("", "~1"), ("(", "~1)")] {
        for depth in [25, 50, 99, 199, 5000] {
            let template = Template::new(&format!("{{{{ {}1{} }}}}", before.repeat(depth), after.repeat(depth)));
            assert!(template.render(&state()).is_ok() || depth > 25, "{before}{after}");
        }
    }
}

#[test]
fn sources_tell_what_they_read_and_give() {
    let names = |reads: &[Name]| reads.iter().map(|read| (read.name.clone(), read.span.start)).collect::<Vec<_>>();
    let expression = Expression::new("a.x == 'no' ? 'p' : bb.b ?? 'q'");
    assert_eq!(names(expression.reads()), [("a".into(), 0), ("b".into(), 23)]);
    assert_eq!(expression.literal_results(), ["p", "q"]);
    let template = Template::new("c {% for x in a %}{{ x.y | upper ~ bb['b'] ~ 'd' }}{% endfor %}{# {{ e }} #}");
    assert_eq!(names(template.reads()), [("a".into(), 14), ("b".into(), 39)]);
    assert_eq!(names(Template::new("{{ a[-2:] }}").reads()), [("a".into(), 3)]);
    assert!(!Template::new("{% set a = a + 1 %}").reads().is_empty());
}

#[test]
fn yaml_collections_are_expressions() {
    let expression: Expression = serde_json::from_value(json!({"a": ["amount + 1", 2], "b": null})).unwrap();
    assert_eq!(expression.evaluate(&state()), Ok(json!({"a": [301, 2], "b": null})));
}

#[test]
fn templates_print_values_plainly() {
    for (source, expected) in [
        ("{{ amount }} {{ 6 / 2 }} {{ 7 / 2 }} {{ id }} {{ true }}", "300 3 3.5 1497549923779084388 true"),
        ("[{{ missing }}{{ unset }}{{ unset.a.b }}{{ unset ~ '' }}{{ unset | upper }}]", "[]"),
        ("{{ unset | default('x') }} {{ unset is none }} {{ unset == none }} {{ missing | length }}", "x true true 0"),
        ("{{ typed }} <{{ bb.name }}>\n", "{{ name }} <Zoë>"),
        ("{{ order }} {{ ['<'] }}", r#"{"z":1,"a":{"b":2.5}} ["<"]"#),
        ("{% for key, _ in order.items() %}{{ key }}{% endfor %}{{ order.get('q', 1) }}", "za1"),
        ("{% set amount = amount + 1 %}{{ amount }} {{ name[:amount - 299] }} {{ name | truncate(2) }}", "301 Zo Z…"),
        ("{% if false %}{% set name = 1 %}{% endif %}{{ name }} {{ {'a': {'b': amount}}.a.b }}", "Zoë 300"),
        ("{% set a = none %}{{ a == none }} {{ none == unset }} {{ unset in [none] }}{{ null }}", "true true true"),
        ("{{ 'a' ~ 6 / 2 ~ true ~ none ~ tags }} {{ [6 / 2, true] | join('+') }}", r#"a3true["a","b"] 3+true"#),
        ("{{ items | join(',', attribute='price') }} {{ unset | join }}{{ -0.0 }}", "5,1,9 0"),
        ("{{ 2.5 | round }} {{ 1.005 | round(precision=2) }} {{ 1.29 | round(1, 'floor') }}", "3 1.01 1.2"),
        ("{{ id * 1.0 }} {{ '123456789012345678901' | fromJSON }}", "1.4975499237790843e+18 123456789012345678901"),
        ("{{ now() | formatDate('%C') }}{% raw %}{{ a | b }}{% endraw %}", "20{{ a | b }}"),
    ] {
        assert_eq!(Template::new(source).render(&state()).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn reworded_operators_keep_their_precedence() {
    for (source, expected) in [
        ("{{ 'high' if amount + 1 > 2 * 150 and not tags | length >= 3 else 'low' }}", "high"),
        ("{{ 1 < amount <= 300 }} {{ 1 < 2 < 2 }} {{ -1e-3 < -0 }} {{ 'a<' < 'b' }}", "true false true true"),
        ("a {{- 2 > 1 -}} b {%- if(amount)>1 -%} c {%- elif 1>2 %}{% endif %}", "atruebc"),
        (
            "{% for item in items if item.price > 2 %}{{ loop.index ~ ':' ~ item.price * -1 }} {% endfor %}",
            "1:-5 2:-9 ",
        ),
        ("{% set a = {'in': [1 < 2, 'x' ~ 1]} %}{{ a.in[0] ~ a.in[1] + 'y' ~ 2 // 1 }}", "truex1y2"),
        (
            "{{ unset is not none and unset > 1 }} {{ 'a' ~ 1 not in tags }} {{ name[:2 - 1] ~ 2 ** 3 }}",
            "false true Z8",
        ),
        ("{{ items | selectattr('price', '>', 2) | list | length > 1 }} {{ dict(a=1 < 2).a }}", "true true"),
    ] {
        assert_eq!(Template::new(source).render(&state()).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn bad_templates_fail_with_their_reason() {
    for (source, reason) in [
        ("{{ a | uper }}", "no filter `uper`"),
        ("{% if false %}{{ a is not empty }}{% endif %}", "no test `empty`"),
        ("{{ len(a) }}", "no function `len`"),
        ("{{ '5' > 100 }}", "a string cannot be ordered against a number"),
        ("{% if unset < 100 %}cheap{% endif %}", "nil cannot be ordered against a number"),
        ("{{ items | selectattr('cost', 'lt', 3) | list }}", "nil cannot be ordered"),
        ("{% if a %}", "end of input"),
        ("{{ 'x' * 99999999 }}", "too much text"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "loops too long"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
    ] {
        let error = Template::new(source).render(&state()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_value_cannot_change_where_a_url_leads() {
    let url = |source: &str| Template::new(source).render_url(&state());
    let expected = "https://x.test/v1/a%2Fb%3Fc?q=Zo%C3%AB&e=&d=..";
    assert_eq!(url("{{ secrets.BASE }}/{{ path | safe }}?q={{ name }}&e={{ unset }}&d={{ dots }}").unwrap(), expected);
    assert!(url("https://x.test/orders/{{ dots }}/refund").is_err());
    assert!(url("https://x.test/orders/{{ unset }}").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_source_gives_a_value_or_an_error(
        source in r#"(name|tags|bb|map\(|max\(|not | in |nil|é|1|0\.5|'a'|\?\.|\?\?|\.\.|[-+*/%^<>!?:.,()\[\]{}#|'"\\ ]){0,9}"#,
    ) {
        let (expression, template) = (Expression::new(&source), Template::new(&format!("{{{{ {source} }}}}")));
        let _ = (expression.evaluate(&state()), template.render(&state()));
        prop_assert!(expression.syntax_error().is_none_or(|error| source.get(error.span.clone()).is_some()));
    }

    #[test]
    fn rewording_changes_no_comparison_of_numbers(
        source in r"(not )?-?[1-3](( [-+*] -?| <=? | >=? | and (not )?| or )([1-3]|\([1-3] [-+] [1-3]\)|\[2, 1\]\[0\]|2\|abs)){1,5}",
    ) {
        let plain = minijinja::Environment::new().render_str(&format!("{{{{ {source} }}}}"), ()).unwrap();
        prop_assert_eq!(Template::new(&format!("{{{{ {source} }}}}")).render(&state()), Ok(plain.to_lowercase()));
    }

    #[test]
    fn any_text_survives_being_a_literal(text in r"[^\x00-\x08\x0b\x0c\x0e-\x1f]*") {
        let literal = Value::from(text);
        prop_assert_eq!(Expression::new(&literal.to_string()).evaluate(&state()), Ok(literal));
    }

    #[test]
    fn arithmetic_keeps_its_precedence(a in -999..999i64, b in -999..999i64, c in 1..999i64) {
        let source = format!("{a} - {b} * {c} - {a} % {c}");
        prop_assert_eq!(Expression::new(&source).evaluate(&state()), Ok(json!(a - b * c - a % c)));
    }
}

#[test]
fn the_reference_shows_every_function() {
    let reference = include_str!("../../../docs/expressions.md");
    let missing: Vec<_> = functions::names().filter(|name| !reference.contains(&format!("{name}("))).collect();
    assert_eq!(missing, [""; 0]);
}
