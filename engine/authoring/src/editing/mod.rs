//! Changing pipelines' files, for the flow editor.
//!
//! An [`Edit`] is data. [`apply`] works out the value that the file should have, and then changes only the text that
//! differs from it. Only [`Folder`] touches the disk.

mod edit;
mod exits;
mod fields;
mod folder;
mod fragment;
mod lenient;
mod lines;
mod literal;
mod renaming;
mod rewrite;
mod shape;
mod test_cases;
mod test_files;
#[cfg(test)]
mod tests;

pub use self::{
    edit::{BLANK, Edit, Moves, apply, can_be_shown_keys, can_start, pointer},
    exits::{Exit, exits},
    folder::{Folder, Opened, version},
    lenient::{UNREADABLE, load_leniently},
    lines::{Difference, LineKind, as_shown, as_written},
    literal::Literal,
    shape::{Field, Scalar, Schema, Shape, description},
    test_cases::write_test,
    test_files::tests_of,
};
