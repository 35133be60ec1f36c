//! Applying a batch's commands to their conversations, in memory.
//!
//! Each conversation goes as far as it can. What they then need is read for all of them at once, and they go on.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use baton_core::{
    Refusal,
    ids::ConversationId,
    machine::{Conversation, Halt, Need, World},
};
use baton_expr::time_limit;
use sqlx::PgConnection;

use super::{
    batch::{Conversations, Mode, SHARED_BYTES},
    needs,
};
use crate::runtime::QueuedCommand;

/// A conversation that takes more processor time than this is heavy.
const SHARED_TIME: Duration = Duration::from_millis(10);
/// How long a batch may compute before its runs are made to pause between two nodes.
const BATCH_TIME: Duration = Duration::from_millis(200);

pub(super) struct Application<'a> {
    commands: &'a mut [QueuedCommand],
    mode: Mode,
    results: Vec<Result<(), Refusal>>,
    pause_at: Instant,
}

/// A conversation's commands that are still to be applied, and how far the first has come.
#[derive(Default)]
struct Remaining {
    commands: VecDeque<usize>,
    stage: Stage,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    FireTimers,
    Apply,
    ReadReply,
}

enum Stop {
    Needs(Need),
    Heavy,
}

impl<'a> Application<'a> {
    pub fn new(commands: &'a mut [QueuedCommand], mode: Mode) -> Self {
        let pause_at = Instant::now() + if mode == Mode::WithoutSteps { Duration::ZERO } else { BATCH_TIME };
        Self { results: commands.iter().map(|_| Ok(())).collect(), commands, mode, pause_at }
    }

    /// Gives each command's result, and the conversations that were given up as heavy and must not be written.
    pub async fn run(
        mut self,
        db: &mut PgConnection,
        conversations: &mut Conversations,
        homes: &[Option<ConversationId>],
        world: &mut World<'_>,
    ) -> sqlx::Result<(Vec<Result<(), Refusal>>, Vec<ConversationId>)> {
        let mut remaining: Vec<_> = conversations.iter().map(|_| Remaining::default()).collect();
        for (command, home) in homes.iter().enumerate() {
            if let Some(place) = home.and_then(|home| conversations.get_index_of(&home)) {
                remaining[place].commands.push_back(command);
            }
        }
        let mut heavy = Vec::new();
        loop {
            let mut wanted = Vec::new();
            let unfinished = conversations.values_mut().zip(&mut remaining).filter(|(_, it)| !it.commands.is_empty());
            for (conversation, remaining) in unfinished {
                match self.apply_within_limits(conversation, remaining, world) {
                    Ok(()) => {}
                    Err(Stop::Needs(need)) => wanted.push((conversation.id, need)),
                    Err(Stop::Heavy) => {
                        remaining.commands.clear();
                        heavy.push(conversation.id);
                    }
                }
            }
            if wanted.is_empty() {
                return Ok((self.results, heavy));
            }
            let asked_at = Instant::now();
            needs::supply(db, conversations, world, wanted).await?;
            self.pause_at += asked_at.elapsed();
        }
    }

    fn apply_within_limits(
        &mut self,
        conversation: &mut Conversation,
        remaining: &mut Remaining,
        world: &mut World,
    ) -> Result<(), Stop> {
        if self.mode != Mode::Shared {
            return self.apply(conversation, remaining, world);
        }
        time_limit::within(SHARED_TIME, || self.apply(conversation, remaining, world)).ok_or(Stop::Heavy)??;
        if conversation.unsaved_bytes() > SHARED_BYTES { Err(Stop::Heavy) } else { Ok(()) }
    }

    fn apply(
        &mut self,
        conversation: &mut Conversation,
        remaining: &mut Remaining,
        world: &mut World,
    ) -> Result<(), Stop> {
        while let Some(&place) = remaining.commands.front() {
            let follows_timers = !self.commands[place].info.precedes_timers;
            if remaining.stage == Stage::FireTimers && follows_timers {
                conversation.fire_timers(world);
            }
            if remaining.stage != Stage::ReadReply {
                remaining.stage = Stage::Apply;
                if follows_timers {
                    self.advance(conversation, world)?;
                }
                match self.commands[place].request.apply(conversation, world) {
                    Ok(()) => remaining.stage = Stage::ReadReply,
                    Err(Halt::Refused(refusal)) => self.results[place] = Err(refusal),
                    Err(Halt::Needs(need)) => return Err(Stop::Needs(need)),
                }
            }
            if remaining.stage == Stage::ReadReply {
                self.advance(conversation, world)?;
                self.results[place] = self.commands[place].request.read_reply(conversation, world);
            }
            remaining.commands.pop_front();
            remaining.stage = Stage::FireTimers;
        }
        Ok(())
    }

    /// Takes the steps that are due.
    fn advance(&self, conversation: &mut Conversation, world: &mut World) -> Result<(), Stop> {
        world.hurry = Instant::now() >= self.pause_at;
        while conversation.advance(world).map_err(Stop::Needs)? {
            if time_limit::is_over() {
                return Err(Stop::Heavy);
            }
            world.hurry |= Instant::now() >= self.pause_at;
        }
        Ok(())
    }
}
