//! What the tests and the benchmark share: fake services on loopback, and drivers for the real binary.

pub mod baton;
pub mod browser;
pub mod chat;
pub mod discord;
pub mod model;
pub mod pdf;
pub mod stripe;
pub mod telegram;
