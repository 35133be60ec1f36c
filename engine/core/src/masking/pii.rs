//! Finds e-mail addresses, IBANs, card numbers and phone numbers. Check digits keep order numbers and ids out.

use std::sync::LazyLock;

use regex::Regex;

use super::Finding;

const EMAIL: &str = "[email]";

pub fn email_addresses(text: &str) -> impl Iterator<Item = &str> {
    find(text).into_iter().filter(|(_, label)| *label == EMAIL).map(|(range, _)| &text[range])
}

struct Detector {
    label: &'static str,
    pattern: Regex,
    /// Given the letters and digits of a match.
    confirms: fn(&[u8]) -> bool,
}

// Word boundaries are ASCII ones, since many scripts put no space between a word and a number.
static DETECTORS: LazyLock<[Detector; 4]> = LazyLock::new(|| {
    let detector = |label, pattern: &str, confirms| {
        // A document may break a line anywhere. Only check digits can tell that the next one goes on with a number.
        let pattern = pattern.replace("BREAK", r"(?:GAP|\n(?:> )?)");
        let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace("GAP", r"[ \u{A0}\u{202F}.\-]");
        Detector { label, pattern: Regex::new(&pattern).expect("a valid pattern"), confirms }
    };
    let phones = [
        r"\+[1-9](?:(?:GAP|[()/]){0,2}[0-9]){7,14}\b",
        r"(?:\(|\b)0[0-9](?:(?:GAP|[)/]){0,2}[0-9]){8,11}\b",
        r"(?:\([2-9][0-9]{2}\)|\b[2-9][0-9]{2})GAP?[0-9]{3}GAP[0-9]{4}\b",
        r"\b[2-9][0-9]{2}[2-9][0-9]{6}\b",
    ];
    [
        detector(EMAIL, r"[\w.%+'\-]+@[\w\-]+(?:\.[\w\-]+)*\.\p{L}{2,}", |_| true),
        detector("[iban]", r"\b[A-Za-z]{2}[0-9]{2}(?:BREAK{0,2}[A-Za-z0-9]){11,30}\b", is_iban),
        detector("[card]", r"\b[2-6](?:BREAK{0,3}[0-9]){12,18}\b", is_card),
        detector("[phone]", &phones.join("|"), |_| true),
    ]
});

static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[0-9]{2}[./\-][0-9]{2}[./\-](?:19|20)[0-9]{2}(?: |$)").expect("a valid pattern"));

pub(crate) fn find(text: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for detector in DETECTORS.iter() {
        let mut from = 0;
        while let Some(found) = detector.pattern.find_at(text, from) {
            let length = confirmed_length(found.as_str(), detector).filter(|_| !DATE.is_match(found.as_str()));
            findings.extend(length.map(|length| (found.start()..found.start() + length, detector.label)));
            // A number may check out by chance, and hide the start of a real one.
            from = if detector.label == EMAIL { found.end() } else { text.ceil_char_boundary(found.start() + 1) };
        }
    }
    findings
}

/// A match may run on into what follows, such as a card's expiry date, so each gap is tried as its end.
fn confirmed_length(found: &str, detector: &Detector) -> Option<usize> {
    let gaps = found.rmatch_indices(|c: char| !c.is_ascii_alphanumeric()).map(|(index, _)| index);
    [found.len()]
        .into_iter()
        .chain(gaps)
        .find(|&end| (detector.confirms)(&found[..end].bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>()))
}

/// The Luhn check. Lengths of 17 and 18 are left out, being those of chat platforms' ids.
fn is_card(digits: &[u8]) -> bool {
    let weighted =
        digits.iter().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| u32::from(digit - b'0') * weight);
    matches!(digits.len(), 13..=16 | 19) && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

fn is_iban(characters: &[u8]) -> bool {
    let Some((start, account)) = characters.split_at_checked(4) else { return false };
    let values = account.iter().chain(start).filter_map(|c| char::from(*c).to_digit(36));
    let mostly_digits = account.iter().filter(|c| c.is_ascii_digit()).count() * 2 > account.len();
    let remainder = values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97);
    characters.len() >= 15 && mostly_digits && remainder == 1
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn masked(text: &str) -> String {
        super::super::mask(text, find(text))
    }

    #[test]
    fn masks_personal_data_as_people_write_it() {
        for (text, expected) in [
            ("Write to ann.o'neil+shop@mail.example.co.uk.", "Write to [email]."),
            ("order 23 4111 1111 1111 1111 12/29", "order 23 [card] 12/29"),
            ("order 22 4111 1111 1111 1111 12/29", "order [card] 12/29"),
            ("4111 - 1111 - 1111 - 1111 or 4111  1111  1111  1111", "[card] or [card]"),
            ("卡号4111-1111-1111-1111谢谢", "卡号[card]谢谢"),
            ("DE89 3704 0044 0532 0130 00 is mine", "[iban] is mine"),
            ("gb82west12345698765432", "[iban]"),
            ("5555 \n5555 5555 4444, DE89\n> 3704 0044 0532 0130 00", "[card], [iban]"),
            ("+49 (171) 123-4567, or 030 12345678", "[phone], or [phone]"),
            ("(415) 555-0132 or 415.555.0132 or 4155550132", "[phone] or [phone] or [phone]"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }

    #[test]
    fn leaves_other_numbers_alone() {
        for text in [
            "On 2026-03-04 10:30, or 04.03.2026 10:30",
            "User 1497549923779084388 paid 1 234 567.89 at 1767225600",
            "Order 4111111111111112 from @ann, version 10.20.30",
        ] {
            assert_eq!(masked(text), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_card_is_masked_whatever_surrounds_it(before in "[a-zé1-3+@.( \u{A0}]{0,20}", after in "[a-zé0-3+@.) -]{0,20}") {
            let masked = masked(&format!("{before} 5555 5555 5555 4444 {after}"));
            prop_assert!(!masked.contains("5555") && !masked.contains(" 4444"), "{}", masked);
        }
    }
}
