//! One call of the binary.

use std::{
    fs::File,
    io::{BufReader, Read, Write},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use nix::{
    pty::openpty,
    sys::termios::{LocalFlags, tcgetattr},
};
use parking_lot::Mutex;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time::timeout,
};

use super::{DEADLINE, Server, until};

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

    /// Runs it to its end on a terminal, and types each line once its question has been shown. Gives all that was shown.
    pub async fn converse(self, dialogue: &[(&str, &str)]) -> String {
        let terminal = openpty(None, None).expect("a terminal");
        let end = || terminal.slave.try_clone().expect("a descriptor");
        let mut process = self.command().stdin(end()).stdout(end()).stderr(end()).spawn().expect("the binary starts");
        let (mut keyboard, shown) = (File::from(terminal.master), Arc::new(Mutex::new(Vec::new())));
        let (screen, seen) = (keyboard.try_clone().expect("a descriptor"), shown.clone());
        let reader = std::thread::spawn(move || {
            BufReader::new(screen).bytes().map_while(Result::ok).for_each(|byte| seen.lock().push(byte))
        });
        let text = || String::from_utf8_lossy(&shown.lock()).into_owned();
        let mut read = 0;
        for (question, answer) in dialogue {
            until(question, async || text()[read..].contains(question)).await;
            // What is typed before the terminal stops echoing is thrown away.
            let is_echoed = || tcgetattr(&terminal.slave).expect("its modes").local_flags.contains(LocalFlags::ECHO);
            until("the echo to stop", async || !(question.contains("hidden") && is_echoed())).await;
            read = text().len();
            writeln!(keyboard, "{answer}").expect("it can be typed on");
        }
        let status = timeout(DEADLINE, process.wait()).await.expect("it ends").expect("its status");
        drop(terminal.slave);
        reader.join().expect("the reader ends");
        assert!(status.success(), "{}", text());
        text()
    }

    pub fn spawn(&self) -> Child {
        self.command().spawn().expect("the binary starts")
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        for (name, _) in std::env::vars_os() {
            if WITHHELD.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.args(&self.args).current_dir(&self.folder).env("BATON_LISTEN", "127.0.0.1:0").envs(self.env.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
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
