//! Numbers as people type them. Nobody's locale is known, so a text is read in each, and the readings are compared.

use std::sync::LazyLock;

use baton_expr::Number;
use baton_text::json::MAX_SAFE_INTEGER;
use regex::Regex;
use serde_json::Value;

use super::currencies::CURRENCY;
use crate::phrases::Wording;

/// More than any number that can be kept, with its separators and currency.
const MAX_BYTES: usize = 512;

const ARABIC_POINT: char = '\u{66B}';
const ARABIC_SEPARATOR: char = '\u{66C}';

/// Each decimal mark, and the separators of thousands that are used with it.
const NOTATIONS: [(char, &[char]); 3] = [
    ('.', &[',', ' ', '\'', ARABIC_SEPARATOR]),
    (',', &['.', ' ', '\'']),
    (ARABIC_POINT, &[ARABIC_SEPARATOR, ',', ' ']),
];

/// The digits, with what may stand around them: a sign, a currency, the `,-` of a round amount, and a full stop.
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    let digits = format!("[.,{ARABIC_POINT}]?[0-9](?:[0-9.,' {ARABIC_POINT}{ARABIC_SEPARATOR}]*[0-9])?");
    let before = format!("(?<sign>[-+])? ?(?:(?:{CURRENCY}) ?(?<inner_sign>-)?)?");
    let pattern = format!("^{before}(?<digits>{digits})(?:(?<mark>[.,])-)?(?: ?(?:{CURRENCY}))?[.!]*$");
    Regex::new(&pattern).expect("a valid pattern")
});

/// The numbers that `typed` can mean: none, one, or two as for `2.500`.
pub(super) fn readings(typed: &str) -> Vec<Number> {
    if typed.len() > MAX_BYTES {
        return Vec::new();
    }
    let text = typed.chars().filter_map(in_ascii).collect::<String>().to_lowercase();
    let Some(parts) = AMOUNT.captures(text.trim()) else {
        // Such as `1e3`.
        return Number::parse(text.trim()).into_iter().collect();
    };
    let sign = match (parts.name("sign"), parts.name("inner_sign")) {
        (Some(_), Some(_)) => return Vec::new(),
        (outer, inner) => outer.or(inner).map_or("", |sign| sign.as_str()),
    };
    let digits = [&parts["digits"], parts.name("mark").map_or("", |mark| mark.as_str())].concat();
    let read = |(point, separators): (char, &[char])| {
        let (whole, fraction) = digits.split_once(point).unwrap_or((&digits, ""));
        let whole = ungrouped(whole, separators).filter(|_| is_digits(fraction))?;
        Number::parse(&format!("{sign}0{whole}.{fraction}0"))
    };
    let mut readings: Vec<_> = NOTATIONS.into_iter().filter_map(read).collect();
    readings.sort();
    readings.dedup();
    readings
}

/// How to type `number` so that it has one reading.
pub(super) fn unmistakable(number: &Number) -> String {
    let text = number.to_string();
    if readings(&text).len() > 1 { text + "0" } else { text }
}

pub(crate) fn to_value(number: &Number) -> Result<Value, Wording> {
    match matches!(number, Number::Int(_)) || number.fits_json() && number.to_f64().abs() <= MAX_SAFE_INTEGER as f64 {
        true => Ok(number.to_json()),
        false => Err(Wording::of(|it| &it.answer_too_precise)),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a whole number that has no separators, or has one kind in the places where they belong.
fn ungrouped(whole: &str, separators: &[char]) -> Option<String> {
    let Some(separator) = whole.chars().find(|next| !next.is_ascii_digit()) else { return Some(whole.to_owned()) };
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_grouped_by = |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    // India groups by two, but for the last three: 12,34,567.
    let is_grouped =
        last.len() == 3 && !first.starts_with('0') && (is_grouped_by(3) || separator == ',' && is_grouped_by(2));
    Some(groups.concat()).filter(|digits| separators.contains(&separator) && is_grouped && is_digits(digits))
}

/// What a character is on an English keyboard, or nothing for one that cannot be seen.
fn in_ascii(character: char) -> Option<char> {
    Some(match character {
        _ if super::words::is_invisible(character) => return None,
        // Two lines are two numbers.
        '\n' | '\r' | '\t' => character,
        _ if character.is_whitespace() => ' ',
        _ if character.is_ascii() => character,
        '−' | '–' | '‐' | '‑' => '-',
        '’' => '\'',
        '،' => ',',
        '。' => '.',
        '！'..='～' => char::from((u32::from(character) - u32::from('！')) as u8 + b'!'),
        _ => digit(character).unwrap_or(character),
    })
}

/// Unicode keeps the digits of each script in a row, from 0 to 9.
fn digit(character: char) -> Option<char> {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{Nd}").expect("a valid pattern"));
    let in_row = ('\0'..=character).rev().take_while(|next| DIGIT.is_match(next.encode_utf8(&mut [0; 4]))).count();
    char::from_digit(in_row.checked_sub(1)? as u32 % 10, 10)
}
