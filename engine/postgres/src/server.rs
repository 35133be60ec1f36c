//! The server process: started, started again if it dies, and stopped when Baton goes.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Stdio},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::sys::signal::{Signal, kill};
use parking_lot::Mutex;

use crate::{Error, cannot, cluster::Cluster, programs::Programs, waiting::Wait};

/// Becomes the server, leaving behind a watcher that signals it once our end of standard input closes, which the
/// system sees to however Baton ends.
const WATCHED: &str = r#"exec 4<&0 </dev/null; signal=$1; shift
    { read -r _ <&4; kill -s "$signal" $$; exit 0; } 3<&- 2>/dev/null &
    exec "$@" 4<&-"#;

/// How long the server of a Baton that was killed may take to write its last checkpoint.
const PREVIOUS_SERVER_PATIENCE: Duration = Duration::from_secs(120);
const RESTART_PAUSE: Duration = Duration::from_millis(500);

const SETTINGS: &[&str] = &[
    "listen_addresses=",
    "port=5432",
    // Statements are short: compiling them or sharing them out costs more than it saves.
    "jit=off",
    "max_parallel_workers_per_gather=0",
    "random_page_cost=1.1",
    // A failed statement's details can quote what people wrote.
    "log_error_verbosity=terse",
    "log_min_error_statement=panic",
    "log_checkpoints=off",
    // The queues are small tables with a high turnover, whose dead rows must go before they slow each scan.
    "autovacuum_naptime=10s",
    "autovacuum_vacuum_scale_factor=0.02",
    "autovacuum_vacuum_threshold=1000",
    "autovacuum_analyze_scale_factor=0.05",
    "autovacuum_vacuum_cost_limit=1000",
];

#[derive(Clone, Copy)]
pub(super) enum Durability {
    Durable,
    Throwaway,
}

impl Durability {
    fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Durable => &[
                "fsync=on",
                "synchronous_commit=on",
                "shared_buffers=256MB",
                "max_wal_size=2GB",
                "checkpoint_timeout=10min",
            ],
            Self::Throwaway => &[
                "fsync=off",
                "full_page_writes=off",
                "wal_level=minimal",
                "max_wal_senders=0",
                "shared_buffers=64MB",
                // Tests that run side by side share one server.
                "max_connections=500",
            ],
        }
    }

    /// A fast shutdown writes a checkpoint; an immediate one does not.
    fn stop_signal(self) -> &'static str {
        match self {
            Self::Durable => "INT",
            Self::Throwaway => "QUIT",
        }
    }
}

pub(super) struct Server {
    /// The pipe that the watcher reads. `None` once the server is meant to stop.
    lifeline: Arc<Mutex<Option<ChildStdin>>>,
    keeper: Option<JoinHandle<()>>,
}

impl Server {
    /// Returns once the server takes connections.
    pub fn start(cluster: Cluster, programs: Programs, durability: Durability) -> Result<Self, Error> {
        let launcher = Launcher { log: cluster.folder().join("server.log"), cluster, programs, durability };
        let mut process = launcher.launch()?;
        let lifeline = Arc::new(Mutex::new(process.stdin.take()));
        let keeper = thread::spawn({
            let lifeline = lifeline.clone();
            move || launcher.keep_running(process, &lifeline)
        });
        Ok(Self { lifeline, keeper: Some(keeper) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.lifeline.lock().take();
        let _ = self.keeper.take().map(JoinHandle::join);
    }
}

struct Launcher {
    cluster: Cluster,
    programs: Programs,
    durability: Durability,
    log: PathBuf,
}

impl Launcher {
    fn launch(&self) -> Result<Child, Error> {
        let server_folder = self.outlast_previous_server()?;
        self.cluster.remove_stale_files();
        let _ = fs::rename(&self.log, self.log.with_extension("previous.log"));
        let log = File::create(&self.log).map_err(cannot("write", &self.log))?;

        let postgres = self.programs.path("postgres");
        let within = self.cluster.server_folder_within_shell();
        let mut shell = self.cluster.shell(WATCHED, server_folder);
        shell
            .arg(self.durability.stop_signal())
            .arg(&postgres)
            .arg("-D")
            .arg(within.join("data"))
            .arg("-k")
            .arg(within);
        shell.args(SETTINGS.iter().chain(self.durability.settings()).flat_map(|setting| ["-c", setting]));
        let mut process = shell.stdin(Stdio::piped()).stderr(log).spawn().map_err(cannot("run", &postgres))?;

        // No deadline: recovery takes as long as it takes, and a server that cannot start exits.
        let mut wait = Wait::on("Postgres to start, which takes longer after a crash");
        while !self.cluster.is_ready() {
            if !matches!(process.try_wait(), Ok(None)) {
                return Err(Error::Failed { program: "Postgres", output: last_lines(&self.log) });
            }
            thread::sleep(wait.next_pause());
        }
        Ok(process)
    }

    /// Every process of a server inherits a lock on the server folder, so the lock is free only once all are gone.
    fn outlast_previous_server(&self) -> Result<File, Error> {
        let folder = self.cluster.folder();
        let server_folder = self.cluster.open_server_folder()?;
        let mut wait = Wait::on("the previous Postgres to stop");
        let mut asked_to_stop = false;
        loop {
            match server_folder.try_lock() {
                Ok(()) => return Ok(server_folder),
                Err(TryLockError::Error(cause)) => return Err(cannot("lock", folder)(cause)),
                Err(TryLockError::WouldBlock) if wait.elapsed() > PREVIOUS_SERVER_PATIENCE => {
                    let owner = format!("a Postgres that will not stop (see {})", self.cluster.pid_file().display());
                    return Err(Error::InUse { folder: folder.to_owned(), owner });
                }
                Err(TryLockError::WouldBlock) => {}
            }
            // Its watcher may have been killed along with its owner.
            if !asked_to_stop && self.cluster.is_ready() {
                asked_to_stop = self.cluster.server_pid().is_some_and(|pid| kill(pid, Signal::SIGINT).is_ok());
            }
            thread::sleep(wait.next_pause());
        }
    }

    fn keep_running(&self, mut process: Child, lifeline: &Mutex<Option<ChildStdin>>) {
        let wanted = || lifeline.lock().is_some();
        loop {
            let _ = process.wait();
            thread::sleep(if wanted() { RESTART_PAUSE } else { Duration::ZERO });
            if !wanted() {
                return;
            }
            tracing::warn!(log = %self.log.display(), "the private Postgres stopped; starting it again");
            match self.launch() {
                Ok(next) => process = next,
                Err(error) => {
                    tracing::error!("{error}");
                    continue;
                }
            }
            let next_lifeline = process.stdin.take();
            let mut lifeline = lifeline.lock();
            if lifeline.is_some() {
                *lifeline = next_lifeline;
            }
        }
    }
}

fn last_lines(log: &Path) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(8)..].join("\n")
}
