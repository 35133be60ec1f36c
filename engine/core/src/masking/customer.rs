//! Taking a customer out of a text that is to be published.

use std::sync::LazyLock;

use baton_text::words;
use indexmap::IndexSet;
use regex::Regex;

use super::{mask, pii};

const MOST_CODES: usize = 200;
const CODE_CHARACTERS: std::ops::RangeInclusive<usize> = 4..=64;

/// Masks personal data, each part of the customer's `name`, and each code that they have `written`, such as an order's.
pub fn without_customer(text: &str, name: &str, written: &[&str]) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{Latin}\p{Greek}\p{Cyrillic}\pM]{2,}").expect("a valid pattern"));
    let (mut findings, parts) = (pii::find(text), words::of_query(name));
    let named = WORD.find_iter(text).filter(|word| words::of_query(word.as_str()).is_subset(&parts));
    findings.extend(named.map(|found| (found.range(), "[name]")));
    // Other scripts join a name to its neighbours.
    for part in name.split_whitespace().filter(|part| part.chars().count() > 1 && !WORD.is_match(part)) {
        findings.extend(text.match_indices(part).map(|(at, _)| (at..at + part.len(), "[name]")));
    }
    for code in codes(written).into_iter().take(MOST_CODES) {
        let spaced = Vec::from_iter(code.chars().map(String::from)).join("[- ]?");
        let pattern = Regex::new(&format!(r"(?i-u)\b{spaced}\b"));
        findings.extend(pattern.iter().flat_map(|it| it.find_iter(text)).map(|found| (found.range(), "[number]")));
    }
    mask(text, findings)
}

/// Without their hyphens: words with a digit, the numbers in those, and words in capitals among others that are not.
fn codes(written: &[&str]) -> IndexSet<String> {
    let mut codes = IndexSet::new();
    for text in written {
        let has_lowercase = text.contains(char::is_lowercase);
        for word in text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-') {
            let is_capitals = has_lowercase && word.len() > 4 && !word.contains(char::is_lowercase);
            if is_capitals || word.contains(|it: char| it.is_ascii_digit()) {
                codes.insert(word.replace('-', ""));
                codes.extend(word.split(|it: char| !it.is_ascii_digit()).map(str::to_owned));
            }
        }
    }
    codes.retain(|code| CODE_CHARACTERS.contains(&code.len()));
    codes
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_and_a_code_go_however_staff_have_written_them() {
        for (name, asked, reply, public) in [
            ("王伟", "订单号是88231945怎么退货", "王伟，订单88231945可以退货", "[name]，订单[number]可以退货"),
            (
                "José",
                "order AB-48213",
                "Hi Jose, 48213 is AB48213 or ab 48213",
                "Hi [name], [number] is [number] or [number]",
            ),
            ("Bo", "voucher XKQZPW, ref 12-345", "Both: xkqzpw, 12345", "Both: [number], [number]"),
        ] {
            assert_eq!(super::without_customer(reply, name, &[asked]), public);
        }
    }
}
