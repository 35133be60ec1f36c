//! Rewords the operators whose meaning in MiniJinja is not Baton's, and cannot be configured.
//!
//! There, any two values have an order, so `'5' > 100` and `nil < 100` hold; and `~` prints `3.0` and `True`.
//! So `a < b` becomes `(a)|ordered('<', b)`, and `a ~ b` becomes `(a)|string ~ (b)|string`.

use std::sync::LazyLock;

use regex::Regex;

use super::{STRING, regex};

/// A token, with the white space before it.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?s)\s*(?:{STRING}|[0-9][0-9_.]*[eE][+-][0-9]+|\w+|[<>=!]=|\S)")));

/// How tightly a piece holds to its neighbours, from the loosest.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    Loose,
    Order,
    Sum,
    Concat,
    Operand,
}

/// A token, or a pair of brackets with all that is between them.
struct Piece {
    text: String,
    binding: Binding,
}

/// `code` is the inside of one tag, whose syntax is right.
pub(super) fn reword(code: &str, is_statement: bool) -> String {
    // A sign at either end of a tag is about the white space around it.
    let start = usize::from(code.starts_with(['-', '+']));
    let end = code.trim_end_matches(['-', '+']).len().max(start);
    let mut tokens = TOKEN.find_iter(&code[start..end]).map(|token| token.as_str());
    let keyword = if is_statement { tokens.next().unwrap_or_default() } else { "" };
    format!("{}{keyword} {} {}", &code[..start], bracket(&mut tokens), &code[end..])
}

/// Rewords the tokens up to and including the bracket that closes around them.
fn bracket(tokens: &mut dyn Iterator<Item = &str>) -> String {
    let (mut pieces, mut closing) = (Vec::<Piece>::new(), "");
    while let Some(token) = tokens.next() {
        let text = match token.trim_start() {
            ")" | "]" | "}" => {
                closing = token;
                break;
            }
            "(" | "[" | "{" => format!("{token}{}", bracket(tokens)),
            _ => token.to_owned(),
        };
        pieces.push(Piece { binding: binding(token.trim_start(), pieces.last()), text });
    }
    spell(&pieces, &[Binding::Loose, Binding::Order, Binding::Sum, Binding::Concat]) + closing
}

fn binding(token: &str, previous: Option<&Piece>) -> Binding {
    let operand_so_far = previous.filter(|piece| piece.binding == Binding::Operand).map(|piece| piece.text.trim());
    match (token, operand_so_far) {
        // The name of a key, a filter or a test, whatever else the word can mean.
        (_, Some("." | "|" | "is" | "not")) => Binding::Operand,
        ("and" | "or" | "not" | "if" | "else" | "in" | "==" | "!=" | "=" | "," | ":", _) => Binding::Loose,
        ("<" | "<=" | ">" | ">=", _) => Binding::Order,
        ("-", None | Some("*" | "/" | "%" | "-")) => Binding::Operand,
        ("+" | "-", _) => Binding::Sum,
        ("~", _) => Binding::Concat,
        _ => Binding::Operand,
    }
}

fn spell(pieces: &[Piece], bindings: &[Binding]) -> String {
    let Some((&loosest, tighter)) = bindings.split_first() else {
        return pieces.iter().map(|piece| piece.text.as_str()).collect();
    };
    let mut operands = pieces.split(|piece| piece.binding == loosest).map(|operand| spell(operand, tighter));
    let first = operands.next().unwrap_or_default();
    let operators = pieces.iter().filter(|piece| piece.binding == loosest).map(|piece| piece.text.trim());
    let rest = operators.zip(operands).map(|(operator, operand)| match loosest {
        Binding::Order => format!("'{operator}', {operand}, "),
        Binding::Concat => format!(" ~ ({operand})|string"),
        _ => format!(" {operator} {operand}"),
    });
    match (loosest, rest.collect::<String>()) {
        (_, rest) if rest.is_empty() => first,
        (Binding::Order, rest) => format!("({first})|ordered({rest})"),
        (Binding::Concat, rest) => format!("({first})|string{rest}"),
        (_, rest) => first + rest.as_str(),
    }
}
