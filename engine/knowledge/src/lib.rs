//! Knowledge bases: a folder's documents as passages, and the search for the best of them.
//!
//! It uses neither the network nor the database, and its functions block. Vectors and articles are handed in.

mod base;
mod folder;
mod grouping;
mod index;
mod ranking;
mod read;
mod settings;
mod split;
mod vectors;

pub use self::{
    base::{Article, Base, ReadPdf, Unreadable},
    grouping::group_alike,
    ranking::interleave,
    settings::BaseSettings,
    vectors::Vector,
};
