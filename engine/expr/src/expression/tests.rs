use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::template::Template;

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
fn both_languages_compute_in_decimal() {
    for (source, expected) in [
        ("1.1 * 3", "3.3"),
        ("0.1 + 0.2 == 0.3 and 0.3 - 0.1 >= 0.2", "true"),
        ("19.99 * 100", "1999"),
        ("4.35 / 0.05", "87"),
        ("0.3 % 0.1", "0"),
        ("-7.5 % 2", "-1.5"),
        ("1.1 ** 2", "1.21"),
        ("2 ** -2", "0.25"),
        ("1000 ** (1 / 3)", "10"),
        ("2 ** 0.5", "1.4142135623730951"),
        ("-2 / 3", "-0.6666666666666666"),
        ("100 / 3 * 3 - 100", "0"),
        ("1 / 3 == 0.3333333333333333", "true"),
        ("1e-7 * 3", "0.0000003"),
        ("1e300 * 1e-299 + 1e-300 * 1e-300", "10"),
        ("1e300 * 1.1", "1.1e+300"),
        ("10 ** 20 + 1", "100000000000000000001"),
        ("id * 1.5 / 1.5 - 1", "1497549923779084387"),
        ("id * id / id", "1497549923779084388"),
        ("id / 1000", "1497549923779084.388"),
        ("12345678901234567.89 + 0.01", "12345678901234567.9"),
    ] {
        assert_eq!(Expression::new(&format!("string({source})")).evaluate(&state()), Ok(json!(expected)), "{source}");
        assert_eq!(Template::new(&format!("{{{{ {source} }}}}")).render(&state()).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn a_result_is_stored_with_its_digits_or_not_at_all() {
    let evaluate = |source| Expression::new(source).evaluate(&state());
    let stored =
        evaluate("[int(19.99 * 100), sum([33.1, 33.2, 33.7]), mean([0.1, 0.2]), floor(id / 1000), 10 ** 20, 1 / 3]");
    assert_eq!(stored, Ok(json!([1999, 100, 0.15, 1497549923779084u64, 1e20, 1.0 / 3.0])));
    for source in ["big + 1", "[{a: 2 ** 64}]", "id / 10", "90071992547409.93 + 0.5 - 0.5"] {
        assert!(evaluate(source).is_err_and(|error| error.0.contains("too large to keep its digits")), "{source}");
    }
}

#[test]
fn filters_compute_as_functions_do() {
    for (source, expected) in [
        (
            "{{ (19.99 * 100) | int }} {{ (id / 1000) | int }} {{ id | float }}",
            "1999 1497549923779084 1497549923779084388",
        ),
        (
            "{{ [33.1, 33.2, 33.7] | sum }} {{ items | sum(attribute='price', start=0.1) }} {{ unset | sum }}",
            "100 15.1 0",
        ),
        ("{{ '%.2f %.0f %.1f%%' | format(2.675, 2.5, 0.25) }} {{ '%.2f' | format(-0.001) }}", "2.68 3 0.3% 0.00"),
        ("{{ '%08.2f|%-6.1f|%+.20f' | format(-1.005, 1, 0.1) }}", "-0001.01|1.0   |+0.10000000000000000000"),
        ("{{ '%.2e %.3g %s %s %03d' | format(2.675, 2.675, 1.1 * 3, true, 6 / 2) }}", "2.68e+00 2.68 3.3 true 003"),
        ("{{ '%(a).2f' | format({'a': 2.675}) }} {{ '%.2f' | format(id) }}", "2.68 1497549923779084388.00"),
        (
            "{{ 1.1 | round(1, 'ceil') }} {{ [2.675] | map('round', 2) | list }} {{ -7 // 2 }} {{ 0.3 // 0.1 }}",
            "1.1 [2.68] -4 3",
        ),
        (
            "{% set a = 1.1 * 3 %}{{ [a, a + 0.1] }} {{ a is number }} {{ 0.3 is divisibleby(0.1) }}",
            "[3.3,3.4] true true",
        ),
        ("{{ 'ff' | int(base=16) }} {{ 'x' | int(7) }} {{ 'x' | float(0.5) }} {{ unset | int }}", "255 7 0.5 0"),
        ("{{ '-' * 2 }} {{ tags + [1] }} {{ [true, true] | sum }} {{ 1 < 2 not in [2] }}", r#"-- ["a","b",1] 2 false"#),
        ("{{ [2, 1.5] | max }} {{ order.items() | sort | first | first }} {{ ['b', 'A'] | sort | join }}", "2 a Ab"),
        ("{{ (items | min(attribute='price')).price }} {{ items | groupby('price') | length }}{{ [] | max }}", "1 3"),
    ] {
        assert_eq!(Template::new(source).render(&state()).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn every_kind_of_tag_computes_in_decimal() {
    let source = "{% macro m(a=0.1 + 0.2) %}{{ a }} {{ caller() if caller }}{% endmacro %}{% call m() %}{{ amount * 1.1 }}{% endcall %}\
        {% with a = 1.1 * 3 %} {{ a }}{% endwith %}{% set b | trim %} {{ 0.7 + 0.1 }} {% endset %} {{ b }}\
        {% filter replace('x', name) %} x{% endfilter %}{% set sums = namespace(all=0) %}\
        {% for key, a in [('k', 0.1), ('l', 0.2), ('m', 9)] %}{% if a > 1 %}{% break %}{% endif %}\
        {% set sums.all = sums.all + a %}{% endfor %} {{ sums.all }}{% block end %} {{ 1.1 + 2.2 }}{% endblock %}";
    assert_eq!(Template::new(source).render(&state()).as_deref(), Ok("0.3 330 3.3 0.8 Zoë 0.3 3.3"));
}

#[test]
fn work_is_reported_even_if_it_makes_no_text() {
    struct Counting(std::cell::Cell<usize>);

    impl Scope for Counting {
        fn get(&self, _: &str) -> Option<Cow<'_, Value>> {
            None
        }

        fn now(&self) -> DateTime<Utc> {
            Utc::now()
        }

        fn spend(&self, work: usize) -> bool {
            self.0.set(work);
            true
        }
    }

    for ending in ["", "{{ 1 / 0 }}"] {
        let scope = Counting(0.into());
        let _ = Template::new(&format!("{{% for a in range(9999) %}}{{% endfor %}}{ending}")).render(&scope);
        assert!(scope.0.get() > 9999 * 16, "{}", scope.0.get());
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
        ("1e308 * 10", "too large"),
        ("9 ** 9 ** 9", "too large"),
        ("(-8) ** 0.5", "not a finite number"),
        ("int('1.4975499237790843e+18')", "too long to keep its digits"),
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
        ("{{ id * 1.0 }} {{ '123456789012345678901' | fromJSON }}", "1497549923779084388 123456789012345678901"),
        ("{{ now() | formatDate('%C') }}{% raw %}{{ a | b }}{% endraw %}", "20{{ a | b }}"),
    ] {
        assert_eq!(Template::new(source).render(&state()).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn template_operators_keep_their_precedence() {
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
        ("{{ [1, '2'] | max }}", "cannot be ordered"),
        ("{{ [true, 5] | min }}", "cannot be ordered"),
        ("{{ [3, '20', 1] | sort }}", "a number cannot be ordered against a string"),
        ("{{ (items + [{}]) | sort(attribute='price') }}", "nil cannot be ordered against a number"),
        ("{{ [[1, 2], [1, 'a']] | sort }}", "cannot be ordered"),
        ("{{ items | max }}", "an object cannot be ordered"),
        ("{{ {'a': 1, 'b': '2'} | dictsort(by='value') }}", "cannot be ordered"),
        ("{{ [{'a': 1}, {'a': '1'}] | groupby('a') }}", "cannot be ordered"),
        ("{{ 1 / 0 }}", "divides by zero"),
        ("{{ name + 1 }}", "`+` does not work on a string and a number"),
        ("{{ 'nan' | float }}", "not a number"),
        ("{{ '%.999999999f' | format(1) }}", "too much text"),
        ("{{ bb[name] }}", "one key"),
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
    fn rewriting_changes_no_comparison_of_numbers(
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
    fn amounts_behave_as_their_cents_do(a in -9_999_999..9_999_999i64, b in 1..99_999i64, count in 1..999i64) {
        let (left, right) = (a as f64 / 100.0, b as f64 / 100.0);
        let source = format!("({left} / {count} * {count} + {right} * {count} - {left} % {right}) * 100");
        let cents = a + b * count - a % b;
        prop_assert_eq!(Expression::new(&source).evaluate(&state()), Ok(json!(cents)));
        prop_assert_eq!(Template::new(&format!("{{{{ {source} }}}}")).render(&state()), Ok(cents.to_string()));
    }

    #[test]
    fn arithmetic_keeps_its_precedence(a in -999..999i64, b in -999..999i64, c in 1..999i64) {
        let source = format!("{a} - {b} * {c} - {a} % {c}");
        prop_assert_eq!(Expression::new(&source).evaluate(&state()), Ok(json!(a - b * c - a % c)));
    }
}

#[test]
fn the_reference_shows_every_function() {
    let reference = include_str!("../../../../docs/expressions.md");
    let missing: Vec<_> = functions::names().filter(|name| !reference.contains(&format!("{name}("))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn an_evaluation_that_outlasts_its_callers_time_is_void() {
    let long = Expression::new("len(map(1..5000, # * 2))");
    let evaluate = || long.evaluate(&Map::new()).map_err(|error| error.to_string());
    assert_eq!(crate::time_limit::within(Duration::ZERO, || assert!(evaluate().is_err())), None);
    assert_eq!(evaluate(), Ok(5000.into()));
    assert_eq!(crate::time_limit::within(Duration::from_secs(60), evaluate), Some(Ok(5000.into())));
}
