use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use nix::sys::signal::{Signal, kill};
use sha2::{Digest, Sha256};
use sqlx::{Connection, PgConnection};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::*;
use crate::{download::Download, waiting::POLL};

async fn ask(postgres: &Postgres, query: &'static str) -> String {
    let mut connection = PgConnection::connect(postgres.url()).await.unwrap();
    sqlx::query_scalar(query).fetch_optional(&mut connection).await.unwrap().unwrap_or_default()
}

#[tokio::test]
async fn a_throwaway_database_folds_case_in_any_script_and_leaves_nothing() {
    let postgres = Postgres::throwaway().await.unwrap();
    assert_eq!(ask(&postgres, "SELECT lower('ÉЖ')").await, "éж");
    let folder = postgres._cluster.folder().to_owned();
    postgres.stop().await;
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_private_database_is_durable_shared_with_commands_and_outlives_a_crash() {
    let closed = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
    let data_dir = closed.path().join("a long, 'odd' name ".repeat(8));
    let serving = Postgres::private(&data_dir, Purpose::Serve).await.unwrap();
    assert_eq!(ask(&serving, "SHOW fsync").await, "on");
    ask(&serving, "CREATE TABLE kept AS SELECT 'yes' AS answer").await;

    let refusal = Postgres::private(&data_dir, Purpose::Serve).await.err().unwrap().to_string();
    assert!(refusal.contains(&format!("`baton serve` (process {})", std::process::id())), "{refusal}");
    let attached = Postgres::private(&data_dir, Purpose::Command).await.unwrap();
    assert_eq!(ask(&attached, "TABLE kept").await, "yes");
    attached.stop().await;

    let crashed = serving._cluster.server_pid().unwrap();
    kill(crashed, Signal::SIGKILL).unwrap();
    while serving._cluster.server_pid() == Some(crashed) || !serving._cluster.is_ready() {
        tokio::time::sleep(POLL).await;
    }
    assert_eq!(ask(&serving, "TABLE kept").await, "yes");
    serving.stop().await;

    let alone = Postgres::private(&data_dir, Purpose::Command).await.unwrap();
    assert_eq!(ask(&alone, "TABLE kept").await, "yes");
}

#[tokio::test]
async fn a_cluster_of_another_major_version_is_not_opened() {
    let data_dir = tempfile::tempdir().unwrap();
    let data = data_dir.path().join("postgres/server/data");
    fs::create_dir_all(&data).unwrap();
    fs::write(data.join("PG_VERSION"), "99\n").unwrap();
    let refusal = Postgres::private(data_dir.path(), Purpose::Serve).await.err().unwrap();
    assert!(matches!(refusal, Error::OtherMajorVersion { major: 99, .. }), "{refusal}");
}

/// An archive laid out like the real one, whose `postgres` only knows its version.
fn archive() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let postgres = folder.path().join("postgresql/bin/postgres");
    fs::create_dir_all(postgres.parent().unwrap()).unwrap();
    fs::write(&postgres, "#!/bin/sh\necho 'postgres (PostgreSQL) 17.12'\n").unwrap();
    fs::set_permissions(&postgres, fs::Permissions::from_mode(0o755)).unwrap();
    Command::new("tar").args(["czf", "-", "postgresql"]).current_dir(&folder).output().unwrap().stdout
}

/// Answers one request, with `archive` or else with 404, and then is down.
async fn mirror(archive: Option<Vec<u8>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let wanted = format!("GET /{}/{} ", download::VERSION, download::archive_name());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut lines = BufReader::new(&mut stream).lines();
        let request = lines.next_line().await.unwrap().unwrap();
        while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
        let (status, body) = archive.filter(|_| request.starts_with(&wanted)).map_or((404, vec![]), |it| (200, it));
        let head = format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
    });
    url
}

#[tokio::test]
async fn a_download_is_kept_only_if_it_matches_its_checksum() {
    let cache = tempfile::tempdir().unwrap();
    let wrong = Some("0".repeat(64));
    for (archive, checksum, complaint) in [
        (None, wrong.clone(), "404"),
        (Some(archive()), wrong, "does not match its checksum"),
        (Some(archive()), None, "knows of no download"),
    ] {
        let download = Download { mirror: mirror(archive).await, checksum, cache: cache.path().into() };
        let refusal = download.fetch().await.unwrap_err().to_string();
        assert!(refusal.contains(complaint) && refusal.contains("apt install postgresql"), "{refusal}");
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn commands_that_start_together_download_once() {
    let (cache, archive) = (tempfile::tempdir().unwrap(), archive());
    let checksum = Some(hex::encode(Sha256::digest(&archive)));
    let download = Download { mirror: mirror(Some(archive)).await, checksum, cache: cache.path().join("baton") };
    let (first, second) = tokio::try_join!(download.fetch(), download.fetch()).unwrap();
    assert_eq!(first, second);
    assert!(Programs::inspect(&first, "postgres", None).is_some());
}
