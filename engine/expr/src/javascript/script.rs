//! What can be told about a script without running it. This goes by its tokens, so computed keys are not seen.

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::Sandbox;
use crate::expression::{Name, SyntaxError};

/// The body of a JavaScript function.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Script(Arc<str>);

impl Script {
    pub fn new(source: &str) -> Self {
        Self(source.into())
    }

    pub fn source(&self) -> &str {
        &self.0
    }

    pub fn syntax_error(&self) -> Option<SyntaxError> {
        let Some(thrown) = Sandbox::new().ok()?.syntax_error(&self.0) else { return self.rounded_literal() };
        let (line, column) = thrown.position.unwrap_or((1, 1));
        let before: usize = self.0.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let end = self.0.trim_end().len();
        if before >= end {
            let message = "the code ends too early; is a bracket or a quote left open?".to_owned();
            return Some(SyntaxError { message, span: end..end });
        }
        let start = self.0.floor_char_boundary((before + column.saturating_sub(1)).min(end));
        Some(SyntaxError { message: thrown.message.trim_start_matches("SyntaxError: ").to_owned(), span: start..start })
    }

    /// JavaScript would read such an id as a nearby number, which then equals the wrong ones.
    fn rounded_literal(&self) -> Option<SyntaxError> {
        let is_rounded = |token: &Token<'_>| {
            let is_fraction = self.0[..token.span.start].ends_with('.');
            !is_fraction && token.text.parse::<u64>().is_ok_and(|number| number as f64 as u64 != number)
        };
        let Token { text, span } = tokenize(&self.0).into_iter().find(is_rounded)?;
        Some(SyntaxError { message: format!("JavaScript would round this number; write '{text}' or {text}n"), span })
    }

    /// The keys that it reads by name.
    pub fn reads(&self) -> Vec<Name> {
        uses(&tokenize(&self.0)).into_iter().filter(|key| key.reads).map(|key| key.name).collect()
    }

    /// The keys that it assigns or deletes by name.
    pub fn writes(&self) -> Vec<Name> {
        uses(&tokenize(&self.0)).into_iter().filter(|key| key.writes).map(|key| key.name).collect()
    }

    /// Whether the word is anywhere in the source, even in a string.
    pub fn mentions(&self, word: &str) -> bool {
        self.0.split(|next| !is_word_character(next)).any(|found| found == word)
    }

    /// The string literals that follow `trigger:`, through ternaries.
    pub fn literal_triggers(&self) -> Vec<String> {
        let tokens = tokenize(&self.0);
        let mut triggers = Vec::new();
        for at in 3..tokens.len() {
            if matches!(
                (tokens[at - 3].text, tokens[at - 2].content(), tokens[at - 1].text),
                ("{" | ",", "trigger", ":")
            ) {
                let is_result = |at: &usize| {
                    tokens[*at].is_string()
                        && matches!(text(&tokens, at - 1), "?" | ":" | "||" | "??")
                        && matches!(text(&tokens, at + 1), ":" | "," | "}")
                };
                let field = same_level(&tokens, at).take_while(|at| text(&tokens, *at) != ",");
                triggers.extend(field.filter(is_result).map(|at| tokens[at].content().to_owned()));
            }
        }
        triggers
    }
}

impl JsonSchema for Script {
    fn schema_name() -> Cow<'static, str> {
        "Script".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A JavaScript function body that changes `bb`, and may `return { trigger, reasoning }`.",
            "type": "string",
        })
    }
}

struct Token<'a> {
    text: &'a str,
    span: Range<usize>,
}

impl Token<'_> {
    fn is_string(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with(['"', '\''])
    }

    fn is_word(&self) -> bool {
        self.text.starts_with(is_word_character)
    }

    /// A word, or a string without its quotes.
    fn content(&self) -> &str {
        if self.is_string() { &self.text[1..self.text.len() - 1] } else { self.text }
    }

    fn name(&self) -> Name {
        Name { name: self.content().to_owned(), span: self.span.clone() }
    }
}

fn is_word_character(next: char) -> bool {
    next.is_alphanumeric() || matches!(next, '_' | '$')
}

fn text<'a>(tokens: &[Token<'a>], at: usize) -> &'a str {
    tokens.get(at).map_or("", |token| token.text)
}

/// Leaves out comments and the text of template literals, but not the code inside those.
fn tokenize(source: &str) -> Vec<Token<'_>> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"^(?:\s+|//.*|/\*(?s:.*?)\*/)",
            r"^(?s)[`}](?:[^`\\]|\\.)*?(?:`|\$\{)",
            r"^/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+/",
            r#"^(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w$]+|\.\.\.|\?\.|\+\+|--|=>|[=!]==?|(?:\*\*|<<|>>>?|&&|\|\||\?\?|[-+*/%&|^<>])=?|.)"#,
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [blank, template_text, regular_expression, plain] = &*PATTERNS;
    let mut tokens: Vec<Token<'_>> = Vec::new();
    // For each open brace, whether it is a template literal's `${`.
    let mut braces = Vec::new();
    let mut at = 0;
    while at < source.len() {
        let rest = &source[at..];
        if let Some(found) = blank.find(rest) {
            at += found.len();
            continue;
        }
        let follows_value = tokens.last().is_some_and(|last| {
            (last.is_word() && last.text != "return") || last.is_string() || last.text.ends_with([')', ']', '`'])
        });
        let special = match rest.as_bytes()[0] {
            b'`' => template_text.find(rest),
            b'}' if braces.pop() == Some(true) => template_text.find(rest),
            b'/' if !follows_value => regular_expression.find(rest),
            _ => None,
        };
        let Some(found) = special.or_else(|| plain.find(rest)) else { break };
        if found.as_str().ends_with('{') {
            braces.push(special.is_some());
        }
        tokens.push(Token { text: found.as_str(), span: at..at + found.len() });
        at += found.len();
    }
    tokens
}

/// The tokens from `start` up to and including the bracket that closes around it, without those in inner brackets.
fn same_level<'a>(tokens: &'a [Token<'_>], start: usize) -> impl Iterator<Item = usize> + 'a {
    let mut depth = 0;
    let levels = (start..tokens.len()).map_while(move |at| {
        let level = depth;
        match tokens[at].text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        (level >= 0).then_some((at, level))
    });
    levels.filter(|(_, level)| *level == 0).map(|(at, _)| at)
}

/// The keys of the object literal or pattern whose `{` is at `open`, and where it closes.
fn object_keys(tokens: &[Token<'_>], open: usize) -> (Vec<Name>, usize) {
    let is_key =
        |at: &usize| (tokens[*at].is_word() || tokens[*at].is_string()) && matches!(text(tokens, at - 1), "{" | ",");
    let keys = same_level(tokens, open + 1).filter(is_key).map(|at| tokens[at].name());
    (keys.collect(), same_level(tokens, open + 1).last().unwrap_or(open))
}

struct Use {
    name: Name,
    reads: bool,
    writes: bool,
}

fn uses(tokens: &[Token<'_>]) -> Vec<Use> {
    let mut uses = Vec::new();
    for at in 0..tokens.len() {
        let before = |distance: usize| text(tokens, at.wrapping_sub(distance));
        match tokens[at].text {
            "bb" if !matches!(before(1), "." | "?.") => uses.extend(member_use(tokens, at)),
            "{" if [before(4), before(3), before(2), before(1)] == ["assign", "(", "bb", ","] => {
                uses.extend(object_keys(tokens, at).0.into_iter().map(|name| Use { name, reads: false, writes: true }));
            }
            "{" if matches!(before(1), "const" | "let" | "var") => {
                let (keys, close) = object_keys(tokens, at);
                let after = |distance: usize| text(tokens, close + distance);
                if after(1) == "=" && after(2) == "bb" && !matches!(after(3), "." | "?." | "[") {
                    uses.extend(keys.into_iter().map(|name| Use { name, reads: true, writes: false }));
                }
            }
            _ => {}
        }
    }
    uses
}

/// The use of `bb.key` or `bb["key"]`, whose `bb` is at `at`.
fn member_use(tokens: &[Token<'_>], at: usize) -> Option<Use> {
    let key = tokens.get(at + 2)?;
    let end = match text(tokens, at + 1) {
        "." | "?." if key.is_word() && text(tokens, at + 3) != "(" => at + 3,
        "[" if key.is_string() && text(tokens, at + 3) == "]" => at + 4,
        _ => return None,
    };
    let (before, after) = (text(tokens, at.wrapping_sub(1)), text(tokens, end));
    let is_destructured = matches!(before, "[" | "," | ":" | "...")
        && matches!(after, "," | "]" | "}")
        && same_level(tokens, end).last().is_some_and(|close| text(tokens, close + 1) == "=");
    let replaces = after == "=" || is_destructured || (before == "delete" && !matches!(after, "." | "["));
    let changes = matches!(before, "++" | "--")
        || matches!(after, "++" | "--")
        || (after.ends_with('=') && !matches!(after, "==" | "===" | "!=" | "!==" | "<=" | ">="));
    Some(Use { name: key.name(), reads: !replaces, writes: replaces || changes })
}
