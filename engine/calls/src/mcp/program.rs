//! An MCP server that is a program of ours to start, spoken to over its standard input and output.

use std::{io, process::Stdio, time::Duration};

use baton_text::json;
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::MAX_MESSAGE_BYTES;
use crate::settings::McpServerSettings;

/// How much of what a program wrote is kept, to say why it did not start.
const STDERR_BYTES: u64 = 4096;

/// How long a program has to end when its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

const PIPE_BYTES: usize = 64 << 10;

pub(super) struct Program {
    child: Child,
    /// Its process group, since a launcher such as `npx` leaves the work to a child of its own.
    group: Pid,
    lines: AsyncRwTransport<RoleClient, DuplexStream, ChildStdin>,
}

impl Program {
    /// The task gives the start of what the program wrote to standard error, once it has ended.
    pub fn start(settings: &McpServerSettings) -> io::Result<(Self, JoinHandle<String>)> {
        let mut command = Command::new(&settings.command[0]);
        command.args(&settings.command[1..]).env_clear().process_group(0);
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(&settings.env);
        if let Some(folder) = settings.cwd.as_ref().filter(|folder| !folder.as_os_str().is_empty()) {
            command.current_dir(folder);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(id), Some(input), Some(output), Some(errors)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (mended, writer) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(mend_lines(output, writer));
        let program =
            Self { child, group: Pid::from_raw(id.cast_signed()), lines: AsyncRwTransport::new(mended, input) };
        Ok((program, tokio::spawn(first_words(errors))))
    }
}

impl Transport<RoleClient> for Program {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.lines.receive()
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await?;
        if timeout(GRACE, self.child.wait()).await.is_err() {
            killpg(self.group, Signal::SIGTERM)?;
            timeout(GRACE, self.child.wait()).await??;
        }
        Ok(())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Fails only if all of them have ended.
        let _ = killpg(self.group, Signal::SIGKILL);
    }
}

/// A line that is too long is passed on in pieces as it is, and rmcp fails only the call that it answers.
async fn mend_lines(output: ChildStdout, mut mended: DuplexStream) -> io::Result<()> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await?;
        match line.last() {
            None => return Ok(()),
            Some(b'\n') => mended.write_all(json::mend(&String::from_utf8_lossy(&line)).as_bytes()).await?,
            Some(_) => mended.write_all(&line).await?,
        }
    }
}

/// Reads to the end, or the program would block on a full pipe. None of it is logged, as it may hold users' text.
async fn first_words(mut errors: ChildStderr) -> String {
    let mut words = Vec::new();
    let _ = (&mut errors).take(STDERR_BYTES).read_to_end(&mut words).await;
    let _ = tokio::io::copy(&mut errors, &mut tokio::io::sink()).await;
    baton_text::one_line(&String::from_utf8_lossy(&words))
}
