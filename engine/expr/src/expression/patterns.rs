//! Compiling regular expressions, and keeping those in use. Patterns can come from state, so both are bounded.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};
use regex::{Regex, RegexBuilder};

use super::EvalResult;

/// Bounds the time to compile a pattern and to match each byte.
const LARGEST: usize = 2 << 20;
/// Most patterns, such as a list's banned words, compile to less than this.
const SMALL: usize = 32 << 10;
/// Each pattern counts as the limit that it was compiled under, so this is 8,192 small ones or 128 large ones.
const CACHE_BYTES: usize = 256 << 20;

#[derive(Clone)]
struct ByLimit;

impl Weighter<String, (Arc<Regex>, usize)> for ByLimit {
    fn weight(&self, source: &String, (_, limit): &(Arc<Regex>, usize)) -> u64 {
        source.len().max(*limit) as u64
    }
}

static COMPILED: LazyLock<Cache<String, (Arc<Regex>, usize), ByLimit>> =
    LazyLock::new(|| Cache::with_weighter(CACHE_BYTES / LARGEST, CACHE_BYTES as u64, ByLimit));

pub fn pattern(source: &str) -> EvalResult<Arc<Regex>> {
    if let Some((regex, _)) = COMPILED.get(source) {
        return Ok(regex);
    }
    let compile = |limit: usize| {
        let regex = RegexBuilder::new(source).size_limit(limit).dfa_size_limit(LARGEST.min(4 * limit)).build();
        regex.map(|regex| (Arc::new(regex), limit))
    };
    let (regex, limit) = compile(SMALL).or_else(|_| compile(LARGEST)).map_err(|error| {
        let error = error.to_string();
        format!("the pattern is not valid: {}", error.rsplit("error: ").next().unwrap_or_default())
    })?;
    COMPILED.insert(source.to_owned(), (regex.clone(), limit));
    Ok(regex)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_of_patterns_is_compiled_once() {
        let compile_all = || (0..1_000).map(|number| pattern(&format!("banned{number}")).unwrap()).collect::<Vec<_>>();
        assert!(compile_all().iter().zip(compile_all()).all(|(first, second)| Arc::ptr_eq(first, &second)));
    }
}
