//! The inbox and the HTTP API, against the real binary.

mod access;
mod api;
mod browser;
mod calls;
mod chats;
mod finding;
mod gallery;
mod pages;
mod people;
mod presses;
mod team;
