//! Finding the questions that ask the same thing in much the same words.

use std::collections::HashMap;

use baton_text::words::Unit;

use crate::index::terms_of;

/// The cosine from which two count as alike.
const ALIKE: f32 = 0.45;
/// In characters. Shorter words are mostly grammar.
const LONG_WORD: usize = 5;

/// The places of `texts` in groups, each in order. A text joins the group whose first is most like it.
pub fn group_alike(texts: &[&str]) -> Vec<Vec<usize>> {
    let terms = Vec::from_iter(texts.iter().map(|text| terms_of(text, Unit::Piece)));
    let mut counts = HashMap::<&String, f32>::new();
    terms.iter().flatten().for_each(|term| *counts.entry(term).or_default() += 1.0);
    // Mildly, because what is asked most often is common here too.
    let weight = |term| (1.0 + (texts.len() as f32 / counts[term]).ln()).sqrt();
    let long_words = |text| terms_of(text, Unit::Word).into_iter().filter(|word| word.chars().count() >= LONG_WORD);
    let words = Vec::from_iter(
        texts.iter().map(|text| Vec::from_iter(long_words(text).map(|word| terms_of(&word, Unit::Piece)))),
    );
    // "Norway" where the other has "Brazil" makes another question, however alike the rest is.
    let has_own_word = |one: usize, other: usize| {
        words[one].iter().any(|word| word.intersection(&terms[other]).count() * 3 < word.len())
    };
    let (mut groups, mut firsts) = (Vec::<Vec<usize>>::new(), HashMap::<_, Vec<(usize, f32)>>::new());
    for (place, terms) in terms.iter().enumerate() {
        let norm = terms.iter().map(|term| weight(term).powi(2)).sum::<f32>().sqrt();
        let mut cosines = vec![0.0; groups.len()];
        for term in terms {
            let own = weight(term) / norm;
            firsts.get(term).into_iter().flatten().for_each(|(group, theirs)| cosines[*group] += own * theirs);
        }
        match cosines
            .iter()
            .enumerate()
            .filter(|(group, it)| {
                **it >= ALIKE && !(has_own_word(place, groups[*group][0]) && has_own_word(groups[*group][0], place))
            })
            .max_by(|a, b| a.1.total_cmp(b.1))
        {
            Some((group, _)) => groups[group].push(place),
            None => {
                terms.iter().for_each(|term| firsts.entry(term).or_default().push((groups.len(), weight(term) / norm)));
                groups.push(vec![place]);
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    #[test]
    fn rewordings_go_together_and_other_subjects_do_not() {
        let asked = [
            "Do you ship to Norway?",
            "How do I reset my password?",
            "shipping to norway",
            "How do I descale it?",
            "password reset??",
            "Do you ship to Brazil?",
            "How do I reset my address?",
        ];
        assert_eq!(super::group_alike(&asked), [vec![0, 2], vec![1, 4], vec![3], vec![5], vec![6]]);
    }
}
