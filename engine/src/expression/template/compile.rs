//! From a template's source to MiniJinja's program, and the state keys that it reads.

use std::{collections::BTreeSet, sync::LazyLock};

use minijinja::Environment;
use regex::Regex;

use super::{
    STRING,
    jinja::{self, describe},
    operators, regex,
};
use crate::expression::{Name, SyntaxError, blackboard_needs_key, is_blackboard};

/// Jinja's compiler recurses once for each operator in a chain, so a tag's length bounds its use of the stack.
const MAX_OPERATORS_IN_TAG: usize = 200;

pub(super) const NAME: &str = "template";
const KEYWORDS: [&str; 12] = ["if", "elif", "else", "endif", "for", "in", "endfor", "set", "and", "or", "not", "is"];

/// A raw block or a comment, which hold no code, or else a tag's code as group 1 or 2.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
    let braces = format!(r"\{{(?:{STRING}|[^{{}}])*\}}");
    regex(&format!(r"(?s){raw}|\{{#.*?#\}}|\{{\{{((?:{STRING}|{braces}|.)*?)\}}\}}|\{{%((?:{STRING}|.)*?)%\}}"))
});
/// A string, or a word as group 2 with what came before it as group 1.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?s){STRING}|\s*([.|]|\bis\s+(?:not\b)?)?\s*\b([^\W\d]\w*)")));
static OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?s){STRING}|([-+*/%~|.(\[]|\b(?:and|or|not|if|is)\b)")));
static KEY: LazyLock<Regex> = LazyLock::new(|| regex(r#"^\s*(?:\.\s*(\w+)|\[\s*["']([^"'\\]*)["']\s*\])"#));

pub(super) struct Jinja {
    pub environment: Environment<'static>,
    pub reads: Vec<Name>,
    /// The keys that it may need: those that it reads, and those that it sets, perhaps only in one branch.
    pub wanted: BTreeSet<String>,
    pub uses_now: bool,
    pub uses_blackboard: bool,
}

/// The code in each tag, and where it starts.
fn tags(source: &str) -> impl Iterator<Item = (usize, &str)> {
    TAG.captures_iter(source).filter_map(|tag| tag.get(1).or(tag.get(2))).map(|code| (code.start(), code.as_str()))
}

/// minijinja's search for free names misses what is sliced, and the second `x` in `set x = x + 1`. This rewords both.
fn spell_out_reads(source: &str) -> String {
    static SLICE: LazyLock<Regex> = LazyLock::new(|| regex(r#"\[([^\[\]{}'"]*:[^\[\]{}'"]*)\]"#));
    static SET: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)\{%[-+]?\s*set\s+\w+\s*=(.*?)[-+]?%\}"));
    let source = SLICE.replace_all(source, |slice: &regex::Captures<'_>| {
        format!("[[{}]]", slice[1].split(':').filter(|bound| !bound.trim().is_empty()).collect::<Vec<_>>().join(","))
    });
    SET.replace_all(&source, "{{ $1 }}$0").into_owned()
}

fn with_strict_operators(source: &str) -> String {
    let (mut reworded, mut copied) = (String::new(), 0);
    for (start, code) in tags(source).filter(|(_, code)| code.contains(['<', '>', '~'])) {
        reworded.push_str(&source[copied..start]);
        reworded.push_str(&operators::reword(code, source[..start].ends_with('%')));
        copied = start + code.len();
    }
    reworded + &source[copied..]
}

pub(super) fn compile(source: &str) -> Result<Jinja, SyntaxError> {
    let mut prepared = source.to_owned();
    let mut words = Vec::new();
    for (start, code) in tags(source) {
        if OPERATOR.captures_iter(code).filter(|found| found.get(1).is_some()).count() > MAX_OPERATORS_IN_TAG {
            let message = format!("this tag has more than {MAX_OPERATORS_IN_TAG} operations; split it up");
            return Err(SyntaxError::new(message, start..start));
        }
        for found in WORD.captures_iter(code) {
            let Some(word) = found.get(2) else { continue };
            let span = start + word.start()..start + word.end();
            match (found.get(1).map_or("", |before| before.as_str()), word.as_str()) {
                // `nil` is Jinja's undefined, so that it prints as nothing, and that does not equal Jinja's `none`.
                (before, "none" | "None" | "null") if !matches!(before, "." | "|") => {
                    prepared.replace_range(span, "nil ")
                }
                (before, word) => words.push((before, word, span)),
            }
        }
    }

    let fault = |error: minijinja::Error| SyntaxError::new(describe(&error), error.range().unwrap_or(0..0));
    let mut environment = jinja::environment();
    // Faults are found before the operators are reworded, while each byte is where its author put it.
    environment.template_from_str(&prepared).map_err(fault)?;
    let reworded = environment.add_template_owned(NAME, with_strict_operators(&prepared));
    reworded.map_err(|error| SyntaxError::new(describe(&error), 0..0))?;
    let spelt_out = spell_out_reads(source);
    let analysed = environment.template_from_str(&spelt_out).or_else(|_| environment.get_template(NAME));
    let free = analysed.map_err(fault)?.undeclared_variables(false);

    let (mut reads, mut wanted, mut uses_now) = (Vec::new(), BTreeSet::new(), false);
    for (before, word, span) in words {
        let rest = &source[span.end..];
        let is_call = rest.trim_start().starts_with('(');
        if before == "|" && !jinja::is_filter(word) {
            return Err(SyntaxError::new(format!("there is no filter `{word}`"), span));
        } else if before.starts_with("is") && !jinja::is_test(word) {
            return Err(SyntaxError::new(format!("there is no test `{word}`"), span));
        } else if !before.is_empty() || word == "nil" {
            continue;
        } else if !free.contains(word) {
            wanted.extend((!is_call && !KEYWORDS.contains(&word)).then(|| word.to_owned()));
        } else if is_blackboard(word) {
            let key = KEY.captures(rest).and_then(|key| key.get(1).or(key.get(2)));
            let key = key.ok_or_else(|| blackboard_needs_key(word, span.clone()))?;
            reads.push(Name { name: key.as_str().to_owned(), span: span.end + key.start()..span.end + key.end() });
        } else if !is_call {
            reads.push(Name { name: word.to_owned(), span });
        } else if word == "now" {
            uses_now = true;
        } else if !environment.globals().any(|(name, _)| name == word) {
            return Err(SyntaxError::new(
                format!("templates have no function `{word}`; use a filter, as in `items | length`"),
                span,
            ));
        }
    }
    wanted.extend(reads.iter().map(|read| read.name.clone()));
    let uses_blackboard = free.iter().any(|name| is_blackboard(name));
    Ok(Jinja { environment, reads, wanted, uses_now, uses_blackboard })
}
