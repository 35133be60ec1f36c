//! The queue of commands, from their callers to the commit loop.

use baton_core::{
    Refusal, limits,
    machine::{Command, CommandInfo, Conversation, Halt, Reply, World},
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Engine;
use crate::error::{Error, Result};

pub(crate) struct QueuedCommand {
    pub info: CommandInfo,
    pub request: Box<dyn Request>,
    /// Cancelled once its caller has been told of an outage. It is then not tried again.
    pub refused: CancellationToken,
    /// For a caller who does not wait for a conversation that is locked or heavy.
    on_isolation: Option<oneshot::Sender<()>>,
}

impl QueuedCommand {
    pub fn report_isolation(&mut self) {
        self.on_isolation.take().map(|caller| caller.send(()));
    }
}

/// A command and the way back to its caller, whatever the type of its reply.
pub(crate) trait Request: Send {
    fn apply(&mut self, conversation: &mut Conversation, world: &mut World) -> Result<(), Halt>;
    /// Reads the reply, once the steps that follow from the command have run.
    fn read_reply(&mut self, conversation: &mut Conversation, world: &mut World) -> Result<(), Refusal>;
    /// Puts its fallback in the command's place, if it has one.
    fn fall_back(&mut self, reason: String) -> Option<CommandInfo>;
    /// `Ok` sends the reply that was read.
    fn answer(self: Box<Self>, outcome: Result<()>);
}

struct Typed<R> {
    command: Box<dyn Command<Reply = R>>,
    reply: Option<Reply<R>>,
    caller: oneshot::Sender<Result<R>>,
}

impl<R: Send> Request for Typed<R> {
    fn apply(&mut self, conversation: &mut Conversation, world: &mut World) -> Result<(), Halt> {
        self.reply = Some(self.command.apply(conversation, world)?);
        Ok(())
    }

    fn read_reply(&mut self, conversation: &mut Conversation, world: &mut World) -> Result<(), Refusal> {
        self.reply = self.reply.take().map(|reply| reply.read(conversation, world)).transpose()?.map(Reply::Ready);
        Ok(())
    }

    fn fall_back(&mut self, reason: String) -> Option<CommandInfo> {
        self.command = self.command.fallback(reason)?;
        Some(self.command.info())
    }

    fn answer(self: Box<Self>, outcome: Result<()>) {
        let Self { reply, caller, .. } = *self;
        let _ = caller.send(outcome.and_then(|()| match reply {
            Some(Reply::Ready(reply)) => Ok(reply),
            _ => Err(Error::Internal("a command was answered before it was applied".into())),
        }));
    }
}

impl Engine {
    /// Puts a command in the queue, waiting for room. The second future ends when it is committed or refused.
    pub(crate) async fn queue<R: Send + 'static, C: Command<Reply = R> + 'static>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<R>> + use<R, C> {
        self.queue_reporting(command, None).await
    }

    /// As [`Self::queue`]. `on_isolation` is told if the command is to be committed apart, which can take long.
    pub(crate) async fn queue_reporting<R: Send + 'static, C: Command<Reply = R> + 'static>(
        &self,
        command: C,
        on_isolation: Option<oneshot::Sender<()>>,
    ) -> impl Future<Output = Result<R>> + use<R, C> {
        let info = command.info();
        // Any other command can be given again. A call's result exists only here, so it outlasts every outage.
        let refused = if info.lease.is_some() { CancellationToken::new() } else { self.outage.token() };
        let (caller, answer) = oneshot::channel();
        let request = Box::new(Typed { command: Box::new(command), reply: None, caller });
        // If the loop has stopped, the command is dropped, and `answer` says so.
        refused
            .run_until_cancelled(self.commands.send(QueuedCommand {
                info,
                request,
                refused: refused.clone(),
                on_isolation,
            }))
            .await;
        async move {
            match refused.run_until_cancelled(answer).await {
                Some(Ok(answer)) => answer,
                _ if refused.is_cancelled() => Err(Error::unavailable()),
                _ => Err(Error::Stopped),
            }
        }
    }

    pub(crate) async fn submit<R: Send + 'static>(&self, command: impl Command<Reply = R> + 'static) -> Result<R> {
        self.queue(command).await.await
    }

    pub(crate) fn queued_commands(&self) -> usize {
        limits::QUEUED_COMMANDS - self.commands.capacity()
    }
}
