//! The inbox and the HTTP API, against the real binary.

mod access;
mod api;
mod audit;
mod browser;
mod calls;
mod chats;
mod choices;
mod composer;
mod conversations;
mod dead_ends;
mod finding;
mod forms;
mod gallery;
mod literal_text;
mod pages;
mod paging;
mod people;
mod presses;
mod search;
mod team;
mod truth;
mod typing;
