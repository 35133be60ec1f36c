//! Restate through its HTTP ingress, under the same load as Baton. Its log is synced to disk, as it is by default.
//!
//! Its server looks for updates as it starts, and no setting stops that. So the benchmark runs itself again in a
//! network namespace that has only loopback, and measures it from there.

use std::{cell::Cell, env, fs, path::PathBuf, process::Stdio};

use baton_testkit::baton::{Api, Reply, until};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{
    engine::{Figures, measure},
    peers::{SOURCES, output},
};

/// The argument with which the benchmark runs itself.
pub const MEASURE: &str = "restate-in-namespace";
const SERVER: &str = "@restatedev/restate-server-linux-x64";
const SERVER_VERSION: &str = "1.7.12";

/// Every port is free in a new namespace.
const HANDLERS: &str = "9080";
const ADMIN: &str = "http://127.0.0.1:9070";
const INGRESS: &str = "http://127.0.0.1:8080";

/// One partition is its best case on a small machine.
const SETTINGS: &str = "default-num-partitions = 1
bind-ip = '127.0.0.1'
advertised-host = '127.0.0.1'
listen-mode = 'tcp'
log-filter = 'off'
disable-telemetry = true
";

fn server_folder() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("restate")
}

/// Installs the JavaScript peers too. The server is large, so only a benchmark fetches it.
pub async fn install() {
    let quietly = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts"];
    output(Command::new("npm").arg("ci").args(quietly)).await;
    let server = format!("{SERVER}@{SERVER_VERSION}");
    output(Command::new("npm").args(["install", &server, "--prefix"]).arg(server_folder()).args(quietly)).await;
}

pub async fn figures() -> Figures {
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--map-root-user"]).arg(env::current_exe().unwrap()).arg(MEASURE);
    serde_json::from_slice(&output(&mut unshare).await).expect("it prints its figures")
}

pub async fn measure_here() {
    output(Command::new("ip").args(["link", "set", "lo", "up"])).await;
    let data = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(data.path().join("restate.toml"), SETTINGS).unwrap();
    let mut server = Command::new(server_folder().join("node_modules").join(SERVER).join("bin/restate-server"));
    server.args(["--no-logo", "--config-file", "restate.toml"]).current_dir(&data);
    let mut handlers = Command::new("node");
    handlers.args(["with-restate.js", HANDLERS]).current_dir(SOURCES);
    let children = [server, handlers].map(|mut command| {
        command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("NODE_ENV", "production");
        command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap()
    });

    let (admin, ingress) = (Api::new(ADMIN, ""), Api::new(INGRESS, ""));
    let takes = async |api: &Api, path, body: Value| {
        Reply::try_to(api.request(Method::POST, path).json(&body)).await.is_ok_and(|reply| reply.status < 300)
    };
    let deployment = json!({ "uri": format!("http://127.0.0.1:{HANDLERS}") });
    until("Restate to find the handlers", async || takes(&admin, "/deployments", deployment.clone()).await).await;
    until("Restate to be ready", async || takes(&ingress, "/counter/addTen", json!({ "count": 0 })).await).await;

    let run = async |turn| {
        assert_eq!(ingress.post("/counter/addTen", json!({ "count": turn })).await.expect(200)["count"], turn + 10);
    };
    let requests = Cell::new(0);
    let park = async |turn: usize| {
        let (id, body) =
            (requests.replace(requests.get() + 1), json!({ "input": "Refund please", "amount": 101 + turn }));
        assert_eq!(ingress.post(&format!("/request/{id}/open"), body).await.expect(200)["status"], "waiting");
        json!(id)
    };
    let approve = async |id: &Value| {
        let decided = ingress.post(&format!("/request/{id}/decide"), json!({ "outcome": "approve" })).await.expect(200);
        assert!(decided["reply"].as_str().unwrap().starts_with("Handled refund for"));
    };
    println!("{}", json!(measure(run, park, approve).await));
    for mut child in children {
        child.kill().await.unwrap();
    }
}
