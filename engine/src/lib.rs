//! Baton's engine: pipelines, the state machine that advances them, tasks and people, and Postgres.

pub mod calls;
pub mod expression;
pub mod javascript;
pub mod postgres;
pub mod text;
pub mod yaml;
