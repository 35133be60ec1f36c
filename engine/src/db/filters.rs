//! The inbox's queries. A statement that is put together is made of fixed fragments, and every value is a parameter.

/// Looking a word up reads every row that has it, so a common word is found sooner by reading from the newest row on.
/// The planner's statistics cannot tell the two apart, so the word is counted in this many of the newest rows.
pub(crate) const SAMPLE: i64 = 2_000;

/// The query in this parameter, to which [`wanted`] is bound.
macro_rules! words_in {
    ($parameter:literal) => {
        concat!("(select ", $parameter, "::text::tsquery)")
    };
}

pub(crate) use words_in;

/// `and CONDITION` for each that applies. Leaving the others out, unlike `$1 is null or`, gives each mix its own plan.
pub(crate) fn all_of<'a>(conditions: impl IntoIterator<Item = (bool, &'a str)>) -> String {
    conditions.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, condition)| [" and ", condition]).collect()
}

/// The condition and the order that read the newest rows with `value` in `column` from an index on `(column, id)`.
/// Given `=`, the planner reads back through the whole table instead if the value is common, however long ago that was.
pub(crate) fn newest_with(column: &str, value: &str) -> (String, String) {
    (format!("{column} between {value} and {value}"), format!("{column} desc, id desc"))
}

pub(crate) fn wanted(typed: &Option<String>) -> Option<String> {
    typed.as_deref().map(super::search::query)
}

pub(crate) fn cleaned(text: &Option<String>) -> Option<String> {
    text.clone().map(baton_text::clean)
}
