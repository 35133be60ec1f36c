//! The flow editor, against the real binary.

mod browser;
mod connection;
mod fields;
mod latency;
mod page;
mod requests;
mod starting;

use baton_testkit::baton::{Api, Project, Server};
use serde_json::{Value, json};

const REFUND: &str = include_str!("../../pipelines/refund.yaml");

/// A served project, whose admin Maya is also a billing manager.
struct Studio {
    server: Server,
    admin: Api,
    project: Project,
}

impl Studio {
    async fn with(pipelines: &[(&str, &str)]) -> Self {
        let project = Project::new(env!("CARGO_BIN_EXE_baton")).with_database().await;
        project.configure(json!({ "roles": { "billing-managers": {} }, "secrets": { "HOOK": "s3" } }));
        for (name, text) in pipelines {
            project.pipeline(name, text);
        }
        let token = project.user_token("Maya", &["--admin", "--role", "billing-managers"]).await;
        let server = project.serve().await;
        Self { admin: server.api(&token), server, project }
    }

    fn file(&self, name: &str) -> std::path::PathBuf {
        self.project.path().join(format!("pipelines/{name}.yaml"))
    }

    fn saved(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }
}

#[track_caller]
fn has(value: &Value, part: &str) {
    assert!(value.as_str().is_some_and(|text| text.contains(part)), "expected {part:?} in {value}");
}

/// A chain of `count` nodes in which every fifth is a router.
fn long_pipeline(count: usize) -> String {
    let name = |index: usize| if index < count { format!("n{index}") } else { "END".into() };
    let node = |index: usize| match (name(index + 1), index % 5) {
        (next, 3) => format!(
            "  - name: n{index}\n    type: router\n    routes:\n      - when: len(input) > {index}\n        to: {}\n    default: {next}\n",
            name(index + 3)
        ),
        (next, _) => format!("  - name: n{index}\n    type: send\n    text: Step {index}\n    transition: {next}\n"),
    };
    format!("entry_point: n0\nnodes:\n{}", (0..count).map(node).collect::<String>())
}
