//! The inbox's queries. A statement that is put together is made of fixed fragments, and every value is a parameter.

pub(crate) mod audit;
pub(crate) mod overview;
pub(crate) mod passes;
pub(crate) mod people;
pub(crate) mod runs;
pub(crate) mod tasks;
pub(crate) mod timeline;

/// `and CONDITION` for each that applies. Leaving the others out, unlike `$1 is null or`, gives each mix its own plan.
fn all_of<'a>(conditions: impl IntoIterator<Item = (bool, &'a str)>) -> String {
    conditions.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, condition)| [" and ", condition]).collect()
}

/// The condition and the order that read the newest rows with `value` in `column` from an index on `(column, id)`.
/// Given `=`, the planner reads back through the whole table instead if the value is common, however long ago that was.
fn newest_with(column: &str, value: &str) -> (String, String) {
    (format!("{column} between {value} and {value}"), format!("{column} desc, id desc"))
}

fn cleaned(text: &Option<String>) -> Option<String> {
    text.clone().map(crate::text::clean)
}
