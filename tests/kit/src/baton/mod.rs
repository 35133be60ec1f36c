//! Drives the real binary as a user would.
//!
//! ```ignore
//! let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
//! project.pipeline("refund", include_str!("../pipelines/refund.yaml"));
//! let token = project.admin_token().await;
//! let server = project.serve().await;
//! let run = server.api(&token).post("/api/v1/runs?wait=true", json!({"pipeline": "refund"})).await.expect(201);
//! ```

mod api;
mod command;
mod database;
mod project;
mod proxy;
mod server;
mod wait;

pub use api::{Api, Reply};
pub use command::{Invocation, Output};
pub use database::TestDatabase;
pub use project::Project;
pub use proxy::DatabaseProxy;
pub use server::Server;
pub use wait::{DEADLINE, eventually, eventually_within, until};
