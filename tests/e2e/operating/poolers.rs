//! Baton behind a real PgBouncer, with its stock settings.

use std::{net::TcpListener, process::Stdio};

use baton_testkit::baton::{DatabaseProxy, Project, until};
use serde_json::json;
use tokio::process::{Child, Command};
use url::Url;

use super::{APPROVAL, project};

/// Points the project at a new PgBouncer in this `mode`.
async fn pooled(project: &Project, mode: &str) -> (Child, DatabaseProxy) {
    let proxy = DatabaseProxy::start(project.database().url()).await;
    let mut url = Url::parse(proxy.url()).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={} user={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = {mode}\n",
        url.port().unwrap(),
        url.username(),
    );
    project.write("pgbouncer.ini", settings);
    let mut command = Command::new("pgbouncer");
    if nix::unistd::geteuid().is_root() {
        command.args(["--user", "nobody"]);
    }
    command.arg(project.path().join("pgbouncer.ini")).stderr(Stdio::null()).kill_on_drop(true);
    let pooler = command.spawn().expect("pgbouncer is installed");
    until("PgBouncer to listen", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
    url.set_port(Some(port)).unwrap();
    project.configure(json!({"database": {"url": url.as_str()}}));
    (pooler, proxy)
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_session_pooler_works_and_a_transaction_pooler_is_named() {
    let project = project().with_database().await;
    let _pooler = pooled(&project, "transaction").await;
    assert!(project.run(&["serve"]).await.failure(1).contains("a pooler in transaction mode"));

    let _pooler = pooled(&project, "session").await;
    let (admin, manager) = (project.admin_token().await, project.user_token("Bo", &["--role", "managers"]).await);
    let server = project.pipeline("approval", APPROVAL).serve().await;
    let run = server.api(&admin).start("approval", json!({})).await;
    assert_eq!(server.api(&manager).decide(&run["task_id"], "approve").await.expect(200)["status"], "completed");
    project.run(&["backup", "through.backup"]).await.success();
}
