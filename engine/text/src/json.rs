//! JSON from outside, as servers, models and people really write it.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Map, Value};

/// Each brace costs a parse of what follows it, so an answer made of braces must not get one for each.
const MAX_FALSE_STARTS: usize = 64;

/// JavaScript's `Number.MAX_SAFE_INTEGER`. Beyond it, one float stands for several whole numbers.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Parses JSON, with U+FFFD in place of NUL and of lone surrogates, and an id too long for 64 bits as text.
pub fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(&mend(json))
}

/// The value that a text spells if it is JSON, else the text.
pub fn parse_or_text(text: String) -> Value {
    parse(&text).unwrap_or_else(|_| crate::clean(text).into())
}

/// A float that is a whole number and has lost no digits, as that number.
pub fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64).then_some(number as i64)
}

/// Equality that takes 1 and 1.0 for the same number.
pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(_), Value::Number(_)) if left != right => {
            left.as_f64().and_then(whole).is_some_and(|left| right.as_f64() == Some(left as f64))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}

/// The objects in a model's answer, bare or among prose and code fences. An answer that ends inside one has none.
pub fn objects_in(answer: &str) -> Vec<Map<String, Value>> {
    let answer = crate::clean(answer.to_owned());
    let (mut rest, mut objects, mut false_starts) = (answer.as_str(), Vec::new(), 0);
    while let Some(start) = rest.find('{').filter(|_| false_starts < MAX_FALSE_STARTS) {
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => {
                objects.extend(parse::<Map<_, _>>(&rest[start..start + values.byte_offset()]));
                values.byte_offset()
            }
            Some(Err(error)) if error.is_eof() => return Vec::new(),
            _ => {
                false_starts += 1;
                1
            }
        };
        rest = &rest[start + length..];
    }
    objects
}

/// The text that [`parse`] reads, for a library that does its own parsing.
pub fn mend(json: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"\x00|\\u(?:0000|[dD][89a-fA-F])|[0-9]{19}",
            // A string that is never closed is matched too, or each later quote would start a search to the end.
            r#""(?:[^"\\]|\\(?s:.))*"?|-?[0-9][0-9.eE+\-]*"#,
            // Pairs and escaped backslashes are matched too, so that neither is taken for the start of a bad escape.
            r"\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(\\u(?i:0000|d[89a-f][0-9a-f]{2})|\x00)",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [suspect, string_or_number, escape] = &*PATTERNS;
    if !suspect.is_match(json) {
        return json.into();
    }
    let storable = |escape: &Captures| if escape.get(1).is_some() { "\u{FFFD}".into() } else { escape[0].to_owned() };
    string_or_number.replace_all(json, |token: &Captures| match &token[0] {
        number if is_long_integer(number) => format!("\"{number}\""),
        token => escape.replace_all(token, storable).into_owned(),
    })
}

/// As a float, such a number would silently lose its last digits.
fn is_long_integer(token: &str) -> bool {
    let is_integer = token.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    is_integer && token.parse::<i64>().is_err() && token.parse::<u64>().is_err()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn replaces_what_postgres_cannot_store() {
        let parsed = parse::<Value>(r#"["a\u0000b", "\ud83d alone", "\ud83d\ude00", "\\ud83d", 1497549923779084388]"#);
        assert_eq!(
            parsed.ok(),
            Some(json!(["a\u{FFFD}b", "\u{FFFD} alone", "😀", "\\ud83d", 1497549923779084388_u64]))
        );
    }

    #[test]
    fn an_id_keeps_its_digits_however_long() {
        let parsed =
            parse::<Value>(r#"[123456789012345678901, "a\" 123456789012345678901", 0.500000000000000000000, -7]"#);
        assert_eq!(parsed.ok(), Some(json!(["123456789012345678901", "a\" 123456789012345678901", 0.5, -7])));
    }

    #[test]
    fn a_long_log_of_escaped_json_is_text() {
        let log = format!("1234567890123456789 {}", r#"\"1"#.repeat(300_000));
        assert_eq!(parse_or_text(log.clone()), log);
    }

    #[test]
    fn a_whole_float_is_the_same_as_its_integer_and_no_id_is() {
        assert!(same(&json!({ "a": [1.0, 2.5] }), &json!({ "a": [1, 2.5] })));
        assert!(!same(&json!(1497549923779084388_u64), &json!(1497549923779084388.0)));
    }

    #[test]
    fn the_inside_of_an_unfinished_object_is_no_answer() {
        assert!(objects_in(r#"{"order": {"id": 1}, "note": "cut sh"#).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_an_object_in_any_prose(before in "[^{]*", inside in "[^\0]*", after in "[^{]*") {
            let object = json!({ "text": inside });
            let found = objects_in(&format!("{before} {{not json}} {object}{after}"));
            prop_assert_eq!(json!(found), json!([object]));
        }

        #[test]
        fn whatever_is_found_can_be_stored(answer in r#"([{}\[\]":,é1 \x00]|\\u0000|\\ud800|\\|\{"a":")*"#) {
            for object in objects_in(&answer) {
                let mut cleaned = Value::Object(object.clone());
                crate::clean_value(&mut cleaned);
                prop_assert_eq!(cleaned, Value::Object(object));
            }
        }
    }
}
