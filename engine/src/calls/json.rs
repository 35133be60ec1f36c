//! JSON as servers and models really write it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use crate::text;

/// Each brace costs a parse of what follows it, so an answer made of braces must not get one for each.
const MAX_FALSE_STARTS: usize = 64;

/// Parses JSON, with U+FFFD in place of NUL and of lone surrogates, and an id too long for 64 bits as text.
pub(super) fn parse(json: &str) -> Option<Value> {
    let json = quote_long_integers(json);
    let mut value = serde_json::from_str(&json).or_else(|_| serde_json::from_str(&mend(&json))).ok()?;
    text::clean_value(&mut value);
    Some(value)
}

/// The value that a text spells if it is JSON, else the text.
pub(super) fn parse_or_text(text: String) -> Value {
    parse(&text).unwrap_or_else(|| text::clean(text).into())
}

/// The objects in a model's answer, bare or among prose and code fences. An answer that ends inside one has none.
pub fn objects_in(answer: &str) -> Vec<Map<String, Value>> {
    let answer = mend(answer);
    let (mut rest, mut objects, mut false_starts) = (answer.as_str(), Vec::new(), 0);
    while let Some(start) = rest.find('{').filter(|_| false_starts < MAX_FALSE_STARTS) {
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => {
                let object = parse(&rest[start..start + values.byte_offset()]);
                objects.extend(object.and_then(|mut object| object.as_object_mut().map(std::mem::take)));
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

/// Puts U+FFFD in place of the lone surrogates that JavaScript writes and Rust cannot read.
pub fn mend(json: &str) -> String {
    // Pairs and escaped backslashes are matched too, so that neither is taken for the start of a lone surrogate.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(\\u(?i:d[89a-f][0-9a-f]{2}))")
            .expect("a valid pattern")
    });
    let mended = |escape: &Captures| if escape.get(1).is_some() { "\u{FFFD}".into() } else { escape[0].to_owned() };
    text::clean(ESCAPE.replace_all(json, mended).into_owned())
}

/// As a float, such a number would silently lose its last digits.
fn quote_long_integers(json: &str) -> Cow<'_, str> {
    static LONG: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{19}").expect("a valid pattern"));
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+\-]*"#).expect("a valid pattern"));
    if !LONG.is_match(json) {
        return json.into();
    }
    TOKEN.replace_all(json, |token: &Captures| {
        let token = &token[0];
        let is_integer = token.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let fits = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
        if is_integer && !fits { format!("\"{token}\"") } else { token.to_owned() }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn replaces_what_postgres_cannot_store() {
        let parsed = parse(r#"["a\u0000b", "\ud83d alone", "\ud83d\ude00", "\\ud83d", 1497549923779084388]"#);
        assert_eq!(parsed, Some(json!(["a\u{FFFD}b", "\u{FFFD} alone", "😀", "\\ud83d", 1497549923779084388_u64])));
    }

    #[test]
    fn an_id_keeps_its_digits_however_long() {
        let parsed = parse(r#"[123456789012345678901, "a\" 123456789012345678901", 0.500000000000000000000, -7]"#);
        assert_eq!(parsed, Some(json!(["123456789012345678901", "a\" 123456789012345678901", 0.5, -7])));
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
                text::clean_value(&mut cleaned);
                prop_assert_eq!(cleaned, Value::Object(object));
            }
        }
    }
}
