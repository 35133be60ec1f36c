//! The queue of commands, from their callers to the commit loop.

use baton_core::{
    ids::{ConversationId, RunId, TaskId},
    limits,
    machine::{Command, Reply},
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Engine;
use crate::error::{Error, Result};

/// What a command names, and so which conversation it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Conversation(ConversationId),
    Run(RunId),
    Task(TaskId),
}

pub(crate) struct QueuedCommand {
    pub target: Target,
    pub command: Command,
    pub reply: oneshot::Sender<Result<Reply>>,
    /// Cancelled once its caller has been told of an outage. It is then not tried again.
    pub refused: CancellationToken,
}

impl Engine {
    /// Puts a command in the queue, waiting for room. The second future ends when it is committed or refused.
    pub(crate) async fn queue(&self, target: Target, command: Command) -> impl Future<Output = Result<Reply>> + use<> {
        // Any other command can be given again. A call's result exists only here, so it outlasts every outage.
        let refused = match command {
            Command::CallFinished(_) => CancellationToken::new(),
            _ => self.outage.token(),
        };
        let (reply, answer) = oneshot::channel();
        // If the loop has stopped, the envelope is dropped, and `answer` says so.
        let queued = QueuedCommand { target, command, reply, refused: refused.clone() };
        refused.run_until_cancelled(self.commands.send(queued)).await;
        async move {
            match refused.run_until_cancelled(answer).await {
                Some(Ok(answer)) => answer,
                _ if refused.is_cancelled() => Err(Error::unavailable()),
                _ => Err(Error::Stopped),
            }
        }
    }

    pub(crate) async fn submit(&self, target: Target, command: Command) -> Result<Reply> {
        self.queue(target, command).await.await
    }

    pub(crate) fn queued_commands(&self) -> usize {
        limits::QUEUED_COMMANDS - self.commands.capacity()
    }
}
