//! One call of the binary.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time::timeout,
};

use super::{DEADLINE, Server};

/// A developer's own tokens must never lead a test to a real service, nor their settings change what it sees.
const WITHHELD: &[&str] =
    &["DISCORD_", "TELEGRAM_", "OPENAI_", "DATABASE_URL", "BATON_CONFIG", "BATON_LISTEN", "BATON_LOG"];

#[derive(Clone)]
pub struct Invocation {
    binary: PathBuf,
    folder: PathBuf,
    args: Vec<String>,
    env: Vec<(String, String)>,
    stdin: String,
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Invocation {
    pub(super) fn new(binary: &Path, folder: &Path, args: &[&str]) -> Self {
        let args = args.iter().map(ToString::to_string).collect();
        Self { binary: binary.to_owned(), folder: folder.to_owned(), args, env: Vec::new(), stdin: String::new() }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        text.clone_into(&mut self.stdin);
        self
    }

    /// Runs it to its end.
    pub async fn output(self) -> Output {
        let mut process = self.spawn();
        let mut stdin = process.stdin.take().expect("standard input is piped");
        // A command that fails early never reads it.
        let _ = stdin.write_all(self.stdin.as_bytes()).await;
        drop(stdin);
        let output = timeout(DEADLINE * 3, process.wait_with_output()).await;
        let output = output.unwrap_or_else(|_| panic!("baton {:?} did not end", self.args)).expect("its output");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let output =
            Output { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) };
        assert!(!output.stderr.contains("panicked at"), "baton {:?} panicked:\n{}", self.args, output.stderr);
        output
    }

    /// Starts a command that serves (`serve`, `demo`) on a free port, and waits until it is ready.
    pub async fn serve(self) -> Server {
        self.try_serve().await.unwrap_or_else(|output| panic!("the server ended before it was ready:\n{output}"))
    }

    /// The error is the output of a server that ended before it was ready.
    pub async fn try_serve(self) -> Result<Server, String> {
        Server::start(self).await
    }

    pub fn spawn(&self) -> Child {
        let mut command = Command::new(&self.binary);
        for (name, _) in std::env::vars_os() {
            if WITHHELD.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.args(&self.args).current_dir(&self.folder).env("BATON_LISTEN", "127.0.0.1:0").envs(self.env.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command.spawn().expect("the binary starts")
    }
}

impl Output {
    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        self.assert_status(0);
        self.stdout
    }

    /// Standard error, of a command that must have ended with this status.
    #[track_caller]
    pub fn failure(self, status: i32) -> String {
        self.assert_status(status);
        self.stderr
    }

    #[track_caller]
    fn assert_status(&self, status: i32) {
        assert_eq!(self.status, Some(status), "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
    }
}
