use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use sha2::{Digest, Sha256};
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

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

async fn mirror(archive: Vec<u8>, checksum: Option<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let path = format!("/{}/{}", download::VERSION, download::archive_name());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(&mut stream).lines();
            let request = lines.next_line().await.unwrap().unwrap();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let (status, body) = match (request.split(' ').nth(1).unwrap().strip_prefix(&path), &checksum) {
                (Some(""), _) => (200, archive.as_slice()),
                (Some(".sha256"), Some(checksum)) => (200, checksum.as_bytes()),
                _ => (404, &[][..]),
            };
            let head = format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn a_download_is_kept_only_if_it_matches_its_checksum() {
    let cache = tempfile::tempdir().unwrap();
    let archive = archive();
    for (checksum, complaint) in [(None, "404"), (Some("0".repeat(64)), "does not match its checksum")] {
        let refusal = download::fetch(&mirror(archive.clone(), checksum).await, cache.path()).await.unwrap_err();
        let refusal = refusal.to_string();
        assert!(refusal.contains(complaint) && refusal.contains("apt install postgresql"), "{refusal}");
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }

    let checksum = format!("{}  {}\n", hex::encode(Sha256::digest(&archive)), download::archive_name());
    let folder = download::fetch(&mirror(archive, Some(checksum)).await, cache.path()).await.unwrap();
    assert!(Programs::inspect(&folder, "postgres", None).is_some());
    assert_eq!(download::fetch(&mirror(vec![], None).await, cache.path()).await.unwrap(), folder);
}
