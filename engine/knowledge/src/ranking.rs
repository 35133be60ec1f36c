//! One order out of the matches by words and by meaning.

use std::collections::{BTreeMap, HashMap};

use baton_core::call::Passage;
use baton_text::words::Unit;
use indexmap::IndexMap;

use crate::index::terms_of;

/// Of a passage's score, where there are vectors.
const SHARE_OF_VECTORS: f32 = 0.6;
/// At most this much is taken off each further passage of a section.
const REPEAT_PENALTY: f32 = 0.3;

/// Each list is best first. Its scores are spread from 0 to 1, since the two have no common scale.
pub(crate) fn fuse<K: Ord + Copy>(words: &[(f32, K)], vectors: &[(f32, K)]) -> Vec<(f32, K)> {
    let mut scores = BTreeMap::<K, f32>::new();
    if vectors.is_empty() {
        return words.iter().map(|(score, key)| (score / words[0].0, *key)).collect();
    }
    for (list, share) in [(words, 1.0 - SHARE_OF_VECTORS), (vectors, SHARE_OF_VECTORS)] {
        let Some(((best, _), (worst, _))) = list.first().zip(list.last()) else { continue };
        let spread = |score: f32| if best > worst { (score - worst) / (best - worst) } else { 1.0 };
        list.iter().for_each(|(score, key)| *scores.entry(*key).or_default() += share * spread(*score));
    }
    let mut fused = Vec::from_iter(scores.into_iter().map(|(key, score)| (score, key)));
    fused.sort_by(|a, b| b.0.total_cmp(&a.0));
    fused
}

/// A heading that matches lifts every passage under it, and they would crowd out the next best section.
pub(crate) fn vary(passages: &mut [Passage], question: &str) {
    let (asked, mut seen) = (terms_of(question, Unit::Piece), HashMap::new());
    for passage in passages.iter_mut() {
        let earlier =
            *seen.entry((passage.source.clone(), passage.title.clone())).and_modify(|it| *it += 1).or_insert(0);
        if earlier > 0 {
            let in_title =
                terms_of(&passage.title, Unit::Piece).intersection(&asked).count() as f32 / asked.len().max(1) as f32;
            passage.score *= (1.0 - in_title.min(REPEAT_PENALTY)).powi(earlier);
        }
    }
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
}

/// The best of each list, then the second best of each, and so on; each passage once.
pub fn interleave(lists: Vec<Vec<Passage>>, most: usize) -> Vec<Passage> {
    let mut placed = Vec::from_iter(lists.into_iter().flat_map(|list| list.into_iter().enumerate()));
    placed.sort_by_key(|(place, _)| *place);
    let mut unique = IndexMap::new();
    placed.into_iter().for_each(|(_, it)| _ = unique.entry((it.source.clone(), it.text.clone())).or_insert(it));
    unique.into_values().take(most).collect()
}
