//! `${NAME}` in a value: the environment first, then the `.env` beside the configuration.

use std::{collections::HashMap, path::Path};

use baton_text::yaml::{self, Diagnostic, Diagnostics, Document};
use serde_json::Value;

use super::dotenv;

#[derive(Default)]
pub struct Environment {
    file: HashMap<String, String>,
}

impl Environment {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        if !path.is_file() {
            return Ok(Self::default());
        }
        // The line is not quoted, since it holds a secret.
        let file = dotenv::parse(&yaml::read_text(path)?).map_err(|line| {
            Diagnostic::in_file(&path.display().to_string(), format!("cannot read line {line}"))
                .with_help("write NAME=value, with quotes around a value that has spaces or starts with a quote")
        })?;
        Ok(Self { file })
    }

    /// An empty value counts as none, since that is how unset ones arrive through containers and CI.
    pub fn get(&self, name: &str) -> Option<String> {
        let filled = |value: &String| !value.is_empty();
        std::env::var(name).ok().filter(filled).or_else(|| self.file.get(name).cloned().filter(filled))
    }

    pub fn is_in_file(&self, name: &str) -> bool {
        self.file.get(name).is_some_and(|value| !value.is_empty())
    }

    /// Expands every value. An optional key whose whole value comes to nothing, as `${NAME:-}` can, is left out.
    pub fn fill_in(&self, document: &mut Document) -> Result<(), Diagnostics> {
        let mut left_out = Vec::new();
        let faults = document.map_strings(|pointer, text| {
            let expanded = self.expand(text)?;
            if expanded.is_empty() && !text.is_empty() && !pointer.starts_with("/secrets/") {
                left_out.push(pointer.to_owned());
            }
            *text = expanded;
            Ok(())
        });
        for (parent, key) in left_out.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
            if let Some(Value::Object(entries)) = document.value_mut().pointer_mut(parent) {
                entries.shift_remove(key);
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }

    /// Replaces `${NAME}` and `${NAME:-default}`. `$${` is a plain `${`. What is put in is not looked at again.
    fn expand(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (reference, after) =
                split_at_closing_brace(after).ok_or("`${` has no closing `}`; write `$${` for a plain `${`")?;
            let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it)));
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err("write `${NAME}` or `${NAME:-default}`, with letters, digits and `_` in the name".into());
            }
            let value = match (self.get(name), default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.expand(default)?,
                (None, None) => return Err(format!("`{name}` is not set; put it in the environment or in .env")),
            };
            expanded.extend([before, &value]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// A default can have braces of its own, as in `${A:-${B}}`. They nest no deeper than anybody needs, to spare the stack.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    const MAX_DEPTH: usize = 16;
    let mut depth = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        match (brace, depth) {
            ("}", 0) => return Some((&text[..at], &text[at + 1..])),
            ("}", _) => depth -= 1,
            (_, MAX_DEPTH) => return None,
            _ => depth += 1,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn environment(dotenv: &str) -> Result<Environment, Diagnostics> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, dotenv).unwrap();
        Environment::read(file.path())
    }

    #[test]
    fn references_are_replaced_once() {
        let environment = environment("\u{FEFF}TEST_A=1\r\n# note\r\nTEST_B='${TEST_A}'\r\nTEST_EMPTY=\r\n").unwrap();
        let expanded = environment.expand("${TEST_A} ${TEST_B} ${TEST_EMPTY:-x:y} ${TEST_C:-} $${TEST_A} $5");
        assert_eq!(expanded.unwrap(), "1 ${TEST_A} x:y  ${TEST_A} $5");
        assert!(environment.expand("${TEST_EMPTY}").unwrap_err().contains("`TEST_EMPTY` is not set"));
    }

    #[test]
    fn a_default_can_hold_braces_and_references() {
        let expanded =
            environment("TEST_A=1").unwrap().expand("${TEST_A:-${TEST_B}} ${TEST_B:-${TEST_A}} ${TEST_A:-{x}}");
        assert_eq!(expanded.unwrap(), "1 1 1");
    }

    #[test]
    fn a_bad_line_is_located_but_not_quoted() {
        let refusal = environment("TEST_A=1\nTEST_B=hunter 2\n").err().unwrap().to_string();
        assert!(refusal.contains("line 2") && !refusal.contains("hunter"), "{refusal}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_can_be_escaped(text in r"(\$|\{|\}|:-|TEST_A|é|=|\x00){0,12}") {
            let environment = Environment::default();
            let _ = environment.expand(&text);
            prop_assert_eq!(environment.expand(&text.replace("${", "$${")), Ok(text));
        }
    }
}
