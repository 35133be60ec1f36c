//! A serving process: its address, its output, and the ways in which it can be stopped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::Child,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Api, DEADLINE, Invocation, eventually};

const READY: &str = "Baton is listening on ";

/// Killed when dropped. If the test is failing, the end of its output is shown.
pub struct Server {
    invocation: Invocation,
    process: Child,
    readers: JoinSet<()>,
    url: String,
    logs: Arc<Mutex<String>>,
}

impl Server {
    pub(super) async fn start(invocation: Invocation) -> Result<Self, String> {
        let process = invocation.spawn();
        let mut server =
            Self { invocation, process, readers: JoinSet::new(), url: String::new(), logs: Arc::default() };
        if server.becomes_ready().await { Ok(server) } else { Err(server.logs()) }
    }

    async fn becomes_ready(&mut self) -> bool {
        let earlier = self.logs.lock().len();
        self.readers.spawn(collect(self.process.stdout.take().expect("piped"), self.logs.clone()));
        self.readers.spawn(collect(self.process.stderr.take().expect("piped"), self.logs.clone()));
        // Not `eventually`, whose future the compiler cannot show to be `Send`.
        let deadline = Instant::now() + DEADLINE;
        while self.is_running() {
            if let Some(url) = self.logs.lock()[earlier..].lines().find_map(|line| line.strip_prefix(READY)) {
                url.clone_into(&mut self.url);
                return true;
            }
            assert!(Instant::now() < deadline, "the server did not become ready");
            sleep(Duration::from_millis(10)).await;
        }
        self.exit_status().await;
        false
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn api(&self, token: &str) -> Api {
        Api::new(&self.url, token)
    }

    /// Standard output and standard error so far, across restarts.
    pub fn logs(&self) -> String {
        self.logs.lock().clone()
    }

    /// The first line of output that contains `text`, once there is one.
    pub async fn logged(&self, text: &str) -> String {
        let find = async || self.logs.lock().lines().find(|line| line.contains(text)).map(str::to_owned);
        eventually(&format!("{text:?} in the server's output"), find).await
    }

    /// The one-time link that `baton demo` prints.
    pub async fn sign_in_link(&self) -> String {
        let line = self.logged("/sign-in/link/").await;
        line.split_whitespace().find(|word| word.starts_with("http")).expect("a link").to_owned()
    }

    pub fn pid(&self) -> u32 {
        self.process.id().expect("the server is running")
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// SIGKILL.
    pub async fn kill(&mut self) {
        let _ = self.process.kill().await;
    }

    /// SIGTERM, and the status with which it ends.
    pub async fn terminate(&mut self) -> Option<i32> {
        self.signal(Signal::SIGTERM);
        self.exit_status().await
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// SIGKILL if it still runs, then a new process on the same port.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.process = self.invocation.clone().env("BATON_LISTEN", self.url.trim_start_matches("http://")).spawn();
        assert!(self.becomes_ready().await, "the server ended before it was ready");
    }

    /// Waits for it to end by itself, and for the last of its output.
    pub async fn exit_status(&mut self) -> Option<i32> {
        let status = timeout(DEADLINE, self.process.wait()).await.expect("the server ends").expect("its status");
        let _ = timeout(DEADLINE, async { while self.readers.join_next().await.is_some() {} }).await;
        status.code()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("the server can be signalled");
    }
}

async fn collect(output: impl AsyncRead + Unpin, logs: Arc<Mutex<String>>) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        logs.lock().extend([line.as_str(), "\n"]);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let logs = self.logs.lock();
        if std::thread::panicking() {
            let lines: Vec<_> = logs.lines().collect();
            eprintln!("--- output of {}\n{}", self.url, lines[lines.len().saturating_sub(100)..].join("\n"));
        } else {
            assert!(!logs.contains("panicked at"), "the server panicked:\n{logs}");
        }
    }
}
