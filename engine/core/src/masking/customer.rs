//! Taking a customer out of a text that is to be published.

use regex::RegexBuilder;

use super::{mask, pii};

/// Masks personal data, each part of the customer's `name`, and each code that they have `written`, such as an order's.
pub fn without_customer(text: &str, name: &str, written: &[&str]) -> String {
    let is_code = |word: &&str| word.chars().count() >= 4 && word.contains(|it: char| it.is_ascii_digit());
    let words = |text| str::split(text, |it: char| !it.is_alphanumeric() && it != '-');
    let names = words(name).filter(|word| word.chars().count() > 1).map(|word| (word, "[name]"));
    let codes = written.iter().flat_map(|text| words(text)).filter(is_code).map(|word| (word, "[number]"));
    let mut findings = pii::find(text);
    for (word, label) in indexmap::IndexSet::<_>::from_iter(names.chain(codes)).into_iter().take(200) {
        // Scripts without spaces have no word boundaries to go by.
        let edge = if word.chars().all(|it| it < '\u{0E00}') { r"\b" } else { "" };
        let pattern = RegexBuilder::new(&format!("{edge}{}{edge}", regex::escape(word))).case_insensitive(true).build();
        findings.extend(pattern.iter().flat_map(|it| it.find_iter(text)).map(|found| (found.range(), label)));
    }
    mask(text, findings)
}
