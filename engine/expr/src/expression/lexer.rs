//! Splits an expression into tokens.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{Number, SyntaxError};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Symbol,
    Number(Number),
    Text(String),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// As written, so a string has its quotes and never equals a word or a symbol.
    pub text: &'a str,
    pub span: Range<usize>,
}

/// Longer ones first.
const SYMBOLS: [&str; 35] = [
    "===", "!==", "#index", "==", "!=", "<=", ">=", "&&", "||", "??", "?.", "..", "**", "+", "-", "*", "/", "%", "^",
    "<", ">", "!", "?", ":", ".", ",", "(", ")", "[", "]", "{", "}", "#", "|", "=",
];

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9][0-9_]*(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?").expect("a valid pattern"));

/// A date, a postcode or a phone number, which would pass for arithmetic or lose its zeros.
static UNQUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}\b|0[0-9]+)").expect("a valid pattern"));

pub(super) fn tokenize(source: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = source.len() - rest.len();
        let fault = |message: &str, length: usize| SyntaxError::new(message, start..start + length);
        let (kind, length) = if let Some(text) = UNQUOTED.find(rest).map(|found| found.as_str()) {
            return Err(fault(
                &format!("this is not a number; as text it needs quotes of its own: \"'{text}'\""),
                text.len(),
            ));
        } else if let Some(number) = NUMBER.find(rest) {
            (read_number(number.as_str()).map_err(|message| fault(message, number.len()))?, number.len())
        } else if first.is_alphabetic() || first == '_' {
            (Kind::Word, rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(rest.len()))
        } else if matches!(first, '"' | '\'' | '`') {
            read_string(rest, first).ok_or_else(|| fault(&format!("this string has no closing {first}"), 1))?
        } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Kind::Symbol, symbol.len())
        } else {
            return Err(fault(
                &format!("`{}` has no meaning in an expression", first.escape_debug()),
                first.len_utf8(),
            ));
        };
        tokens.push(Token { kind, text: &rest[..length], span: start..start + length });
        rest = rest[length..].trim_start();
    }
    let end = source.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", span: end..end });
    Ok(tokens)
}

fn read_number(text: &str) -> Result<Kind, &'static str> {
    let digits = text.replace('_', "");
    if !digits.contains(['.', 'e', 'E']) && digits.parse::<u64>().is_err() {
        return Err("this number is too large; put a long id in quotes");
    }
    Number::parse(&digits).map(Kind::Number).ok_or("this number is too large")
}

/// An escape that means nothing keeps its backslash, so that `'\d+'` is the pattern that it looks like.
fn read_string(source: &str, quote: char) -> Option<(Kind, usize)> {
    let mut text = String::new();
    let mut characters = source.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, next) if next == quote => return Some((Kind::Text(text), at + 1)),
            (_, '\\') if quote != '`' => match characters.next()? {
                (_, 'n') => text.push('\n'),
                (_, 'r') => text.push('\r'),
                (_, 't') => text.push('\t'),
                (_, next @ ('\\' | '"' | '\'')) => text.push(next),
                (at, 'u') if let Some(next) = source.get(at + 1..at + 5).and_then(from_hex) => {
                    text.push(next);
                    characters.nth(3);
                }
                (_, next) => text.extend(['\\', next]),
            },
            (_, next) => text.push(next),
        }
    }
}

fn from_hex(digits: &str) -> Option<char> {
    u32::from_str_radix(digits, 16).ok().and_then(char::from_u32)
}
