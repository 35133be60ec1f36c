//! Turning what the engine gives into what people read.

pub mod form;
pub mod spreadsheet;
