//! End-to-end tests: the real binary and the real engine, on real Postgres, against the fakes.

mod agents;
mod authoring;
mod chat;
mod editor;
mod engine;
mod import;
mod inbox;
mod language;
mod layers;
mod operating;
