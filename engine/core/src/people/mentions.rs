//! Whom a note names with `@`.

use super::{Directory, Person};

#[derive(Debug, Default)]
pub(crate) struct Mentions<'a> {
    /// Each once.
    pub people: Vec<&'a Person>,
    /// The words after an `@` that are nobody's name, in lower case.
    pub unknown: Vec<String>,
}

impl Directory {
    /// Of several names that fit after one `@`, the longest is meant.
    pub(crate) fn mentions(&self, note: &str) -> Mentions<'_> {
        let note = note.to_lowercase();
        let names: Vec<_> = self.people().map(|person| (person.name.to_lowercase(), person)).collect();
        let mut mentions = Mentions::default();
        for (at, _) in note.match_indices('@').filter(|(at, _)| !note[..*at].ends_with(char::is_alphanumeric)) {
            let rest = &note[at + 1..];
            let fitting = names.iter().filter(|(name, _)| rest.strip_prefix(name).is_some_and(|it| !goes_on(it)));
            match fitting.max_by_key(|(name, _)| name.len()) {
                Some((_, person)) if mentions.people.contains(person) => {}
                Some((_, person)) => mentions.people.push(person),
                None if rest.starts_with(char::is_alphabetic) => {
                    let end = rest.char_indices().map(|(at, _)| at).find(|at| !goes_on(&rest[*at..]));
                    mentions.unknown.push(rest[..end.unwrap_or(rest.len())].to_owned());
                }
                None => {}
            }
        }
        mentions.unknown.sort();
        mentions.unknown.dedup();
        mentions
    }
}

/// Whether `rest` continues the word before it, as in `ann-marie` or `ann.b`, but not `ann's` or `ann.`
fn goes_on(rest: &str) -> bool {
    rest.strip_prefix(['-', '_', '.']).unwrap_or(rest).starts_with(char::is_alphanumeric)
}
