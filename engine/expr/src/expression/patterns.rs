//! Compiling regular expressions, and keeping those in use. Patterns can come from state, so both are bounded.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::EvalResult;

/// Bounds the time to compile a pattern and to match each byte.
const LARGEST: usize = 2 << 20;
/// Most patterns, such as a list's banned words, compile to less than this.
const SMALL: usize = 32 << 10;
/// Each pattern counts as the limit that it was compiled under, so this is 8,192 small ones or 128 large ones.
const CACHE_BYTES: usize = 256 << 20;

/// A class with more ranges than this, such as `\w`, makes a pattern large.
const NARROW_CLASS: usize = 8;

/// A pattern's source, and whether all of it must be compiled.
type Key = (String, bool);

#[derive(Clone)]
struct Compiled {
    regex: Arc<Regex>,
    limit: usize,
    /// Otherwise it is a part, which every match of the whole contains.
    is_whole: bool,
}

#[derive(Clone)]
struct ByLimit;

impl Weighter<Key, Compiled> for ByLimit {
    fn weight(&self, (source, _): &Key, compiled: &Compiled) -> u64 {
        source.len().max(compiled.limit) as u64
    }
}

static COMPILED: LazyLock<Cache<Key, Compiled, ByLimit>> =
    LazyLock::new(|| Cache::with_weighter(CACHE_BYTES / LARGEST, CACHE_BYTES as u64, ByLimit));

pub fn pattern(source: &str) -> EvalResult<Arc<Regex>> {
    cached(source, true).map(|compiled| compiled.regex)
}

/// Few large patterns fit the cache, so one is compiled only for a text that has its plain part.
pub(super) fn is_match(source: &str, text: &str) -> EvalResult<bool> {
    let Compiled { regex, is_whole, .. } = cached(source, false)?;
    Ok(regex.is_match(text) && (is_whole || pattern(source)?.is_match(text)))
}

fn cached(source: &str, must_be_whole: bool) -> EvalResult<Compiled> {
    let key = (source.to_owned(), must_be_whole);
    if let Some(compiled) = COMPILED.get(&key) {
        return Ok(compiled);
    }
    let compile = |source: &str, limit: usize, is_whole| {
        let regex = RegexBuilder::new(source).size_limit(limit).dfa_size_limit(LARGEST.min(4 * limit)).build();
        regex.map(|regex| Compiled { regex: Arc::new(regex), limit, is_whole })
    };
    let part = (!must_be_whole).then(|| plain_part(source)).flatten().and_then(|it| compile(&it, SMALL, false).ok());
    let whole = || compile(source, SMALL, true).or_else(|_| compile(source, LARGEST, true));
    let compiled = part.map_or_else(whole, Ok).map_err(|error| {
        let error = error.to_string();
        format!("the pattern is not valid: {}", error.rsplit("error: ").next().unwrap_or_default())
    })?;
    COMPILED.insert(key, compiled.clone());
    Ok(compiled)
}

/// Of a pattern that has a wide class, the longest stretch that has none.
fn plain_part(source: &str) -> Option<String> {
    fn is_wide(part: &Hir) -> bool {
        match part.kind() {
            HirKind::Class(Class::Unicode(class)) => class.ranges().len() > NARROW_CLASS,
            other => other.subs().iter().any(is_wide),
        }
    }
    let whole = regex_syntax::parse(source).ok().filter(is_wide)?;
    let HirKind::Concat(parts) = whole.kind() else { return None };
    let stretches = parts.split(is_wide).map(|stretch| Hir::concat(stretch.to_vec()));
    stretches.max_by_key(|stretch| stretch.properties().minimum_len()).map(|stretch| stretch.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_pattern_is_compiled_only_for_a_text_with_its_plain_part() {
        let source = r"(?i)\bspam\w*\s+now\b";
        assert!(!is_match(source, "An ordinary message").unwrap());
        assert!(COMPILED.get(&(source.to_owned(), true)).is_none());
        let whole = Regex::new(source).unwrap();
        for text in ["SPAMMING now", "spam later", "antispam now", "spamé\u{a0}Now!", "now", ""] {
            assert_eq!(is_match(source, text).unwrap(), whole.is_match(text), "{text}");
        }
    }

    #[test]
    fn a_long_list_of_patterns_is_compiled_once() {
        let compile_all = || (0..1_000).map(|number| pattern(&format!("banned{number}")).unwrap()).collect::<Vec<_>>();
        assert!(compile_all().iter().zip(compile_all()).all(|(first, second)| Arc::ptr_eq(first, &second)));
    }
}
