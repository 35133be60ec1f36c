//! The pool of worker processes, and the loop that each of them runs. They exchange one line of JSON each way.

use std::{
    io::{self, BufRead, Write},
    os::unix::process::parent_id,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use baton_expr::javascript::{Fault, Finished, Job, Sandbox};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::Semaphore,
    time::timeout,
};

/// More than there are cores, so that a few endless loops waiting to be killed do not hold up every other script.
const MAX_WORKERS: usize = 16;
/// Starting takes milliseconds. This is for a machine that is swapping.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a busy worker can outlive its parent. An idle one sees its input close.
const ORPHAN_CHECK: Duration = Duration::from_millis(500);

type Reply = Result<Finished, String>;

/// Runs jobs in child processes, started as they are needed.
#[derive(Clone)]
pub struct Workers(Arc<Pool>);

struct Pool {
    program: PathBuf,
    idle: Mutex<Vec<Worker>>,
    places: Semaphore,
}

impl Workers {
    /// `program js-worker` must call [`serve_worker`].
    pub fn new(program: PathBuf) -> Self {
        Self(Arc::new(Pool { program, idle: Mutex::default(), places: Semaphore::new(MAX_WORKERS) }))
    }

    pub(crate) fn program(&self) -> &Path {
        &self.0.program
    }

    /// The job's time starts when it has a worker. Dropping the future kills that worker.
    pub async fn run(&self, job: &Job) -> Result<Finished, Fault> {
        let mut request = serde_json::to_vec(job).map_err(worker_fault)?;
        request.push(b'\n');
        let _place = self.0.places.acquire().await.map_err(worker_fault)?;
        loop {
            let idle = self.0.idle.lock().pop();
            let was_idle = idle.is_some();
            let mut worker = match idle {
                Some(worker) => worker,
                None => timeout(START_TIMEOUT, Worker::start(&self.0.program))
                    .await
                    .map_err(worker_fault)?
                    .map_err(worker_fault)?,
            };
            match timeout(job.timeout, worker.ask(&request)).await.map_err(|_| Fault::TimedOut)? {
                Ok(reply) => {
                    self.0.idle.lock().push(worker);
                    return reply.map_err(Fault::Script);
                }
                // It may have been killed while idle, and a script has no effects to repeat.
                Err(_) if was_idle => {}
                Err(error) => return Err(worker_fault(error)),
            }
        }
    }
}

fn worker_fault(error: impl ToString) -> Fault {
    Fault::Worker(error.to_string())
}

struct Worker {
    _killed_on_drop: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Worker {
    async fn start(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.arg("js-worker").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // In a group of its own, Ctrl-C does not reach it, and its job can finish while the parent shuts down.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut worker = Self { _killed_on_drop: child, input, output: BufReader::new(output) };
        worker.read_line().await.map(|_ready| worker)
    }

    async fn ask(&mut self, request: &[u8]) -> io::Result<Reply> {
        self.input.write_all(request).await?;
        Ok(serde_json::from_str(&self.read_line().await?)?)
    }

    async fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.output.read_line(&mut line).await? {
            0 => Err(io::Error::other("its process ended")),
            _ => Ok(line),
        }
    }
}

/// The life of a worker: answers jobs from standard input until that closes or the parent is gone.
pub fn serve_worker() -> io::Result<()> {
    let parent = parent_id();
    std::thread::spawn(move || {
        while parent_id() == parent {
            std::thread::sleep(ORPHAN_CHECK);
        }
        std::process::exit(1);
    });
    let (mut requests, mut output) = (io::stdin().lock().lines(), io::stdout().lock());
    output.write_all(b"ready\n")?;
    loop {
        // Made while there is nothing else to do, and dropped after the reply has left.
        let sandbox = Sandbox::new().map_err(io::Error::other)?;
        let Some(request) = requests.next().transpose()? else { return Ok(()) };
        let job =
            serde_json::from_str(&request).map_err(|error| format!("The code cannot be given this state: {error}."));
        let mut reply = serde_json::to_vec::<Reply>(&job.and_then(|job| sandbox.run(&job)))?;
        reply.push(b'\n');
        output.write_all(&reply)?;
    }
}
