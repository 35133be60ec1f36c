//! Playing one recording, with the calls that are really made: scripts, and unless offline, models and searches.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use baton_calls::Caller;
use baton_core::{
    Settings,
    call::{Answer, Failure, FailureKind},
    chat::{Author, Message},
    machine::{Call, Replay, ReplayProgress},
    people::Directory,
    pipeline::Catalog,
    recording::Recording,
};

use super::{Change, Played, Records, Stop, context::Context};
use crate::{calls::within_timeout, runtime::Engine};

/// A replay's clock does not wait, so this is the pause before a live call's next try.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Player {
    pub records: Records,
    pub catalog: Catalog,
    pub settings: Settings,
    pub directory: Directory,
    pub caller: Arc<dyn Caller>,
    /// A throwaway engine that serves the knowledge bases.
    pub knowledge: Option<Engine>,
    pub is_offline: bool,
    /// What a model is to judge changed answers by.
    pub rule: Option<String>,
    pub tokens: AtomicU64,
}

impl Player {
    /// `None` if its beginning was not recorded.
    pub async fn play(&self, recording: &Recording) -> Option<Played> {
        let mut replay = Replay::begin(recording, (&self.catalog, &self.settings, &self.directory), !self.is_offline)?;
        let mut failure = None;
        let stop = loop {
            match replay.advance() {
                ReplayProgress::Calls(call) => {
                    let outcome = self.make(&call, replay.history(&call)).await;
                    failure = outcome.as_ref().err().map(|it| format!("`{}`: {it}", call.node)).or(failure);
                    replay.answer(*call, outcome);
                }
                ReplayProgress::Rests => break None,
                ReplayProgress::WentAnotherWay { node, call, recorded } => break Some(Stop { node, call, recorded }),
            }
        };
        let (before, after) = (recording.conduct(), replay.conduct());
        let change = if stop.is_some() {
            Change::WentAnotherWay
        } else if (&before.pipeline, before.status, &before.path) != (&after.pipeline, after.status, &after.path) {
            Change::Path
        } else if before.answers != after.answers && recording.said().is_some() {
            Change::Answers
        } else {
            Change::None
        };
        let (at, seq, beginning) = recording.beginning()?;
        let last = recording.said().unwrap_or_default().last().map_or(seq, |message| message.seq);
        let written =
            recording.between(beginning.reserved.history_end, last).iter().filter(|it| it.author == Author::User);
        let mut played = Played {
            run: recording.root().id,
            conversation: recording.conversation,
            at,
            user: written.map(|message| message.text.clone()).collect(),
            change,
            before,
            after,
            stop,
            error: replay.error().or(failure).filter(|_| change != Change::None),
            judgement: None,
        };
        if let Some(rule) = self.rule.as_ref().filter(|_| change != Change::None && played.stop.is_none()) {
            played.judgement = Some(self.judge(rule, &played, &[&*beginning.masks, replay.masks()].concat()).await);
        }
        Some(played)
    }

    pub(super) async fn make(&self, call: &Call, history: Vec<Message>) -> Result<Answer, Failure> {
        let context = Context { player: self, call, history, usage: Default::default() };
        let outcome = within_timeout(&*self.caller, call, &context).await;
        self.tokens.fetch_add(context.usage.lock().iter().map(|it| it.input_tokens + it.output_tokens).sum(), Relaxed);
        if let Err(Failure {
            kind: FailureKind::NotDone { retry_after } | FailureKind::Faulted { retry_after }, ..
        }) = outcome
        {
            tokio::time::sleep(retry_after.unwrap_or(PAUSE).min(call.order.timeout)).await;
        }
        outcome
    }
}
