//! Calls: ordering them, retrying them, and asking admins when an outcome is unknown.

use std::time::Duration;

use baton_text::markdown::Markdown;

use super::{
    Abort, Call, Command, CommandInfo, Conversation, Halt, Reply, Run, Target, Waiting, World,
    conversation::{Job, Signal},
    retrying::LastCall,
};
use crate::{
    call::{Answer, CallRecord, Failure, FailureKind, RecordedRequest, Request},
    ids::{CallId, RunId},
    people::ADMINS,
    pipeline::{CallOrder, Step, TaskOrder, Wake},
    task::TaskKind,
};

const DEFAULT_ATTEMPTS: u8 = 3;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
/// Neither doubling nor a server's `Retry-After` stretches a pause past this, or past the node's own `backoff`.
const LONGEST_BACKOFF: Duration = Duration::from_secs(600);

pub struct CallResult {
    pub call: Call,
    /// The lease under which it ran.
    pub attempt: i32,
    pub outcome: Result<Answer, Failure>,
    pub took: Duration,
}

impl Command for CallResult {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        let info = CommandInfo::new(Target::Conversation(self.call.conversation_id));
        CommandInfo { lease: Some((self.call.id, self.attempt)), ..info }
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.finish_call(self, world);
        Ok(Reply::Ready(()))
    }

    fn fallback(&self, reason: String) -> Option<Box<dyn Command<Reply = ()>>> {
        Some(Box::new(Abort { conversation: self.call.conversation_id, run: Some(self.call.run_id), reason }))
    }
}

fn digest(request: &Request) -> Option<uuid::Uuid> {
    let recorded = RecordedRequest::of(request, (0, 0), &[], false).filter(|_| matches!(request, Request::Http(_)))?;
    Some(crate::ids::derive(&[&recorded.line()]))
}

impl Conversation {
    pub(super) fn order_call(&mut self, run: &mut Run, order: CallOrder, world: &World) {
        let watched = !run.memory.overtaken
            && self.takeover().is_none()
            && !matches!(order.request, Request::Code(_) | Request::Node(_));
        // A service such as Stripe refuses a key that it has seen with another request, even one that it turned down.
        if run.memory.checkpoint.refused.is_some_and(|refused| Some(refused) != digest(&order.request)) {
            run.next_idempotency_key();
        }
        let call = Call {
            id: CallId(world.new_id()),
            run_id: run.id,
            conversation_id: self.id,
            pipeline: run.pipeline.name.clone(),
            node: run.node.clone(),
            order,
            idempotency_key: run.next_idempotency_key(),
            failures: 0,
            not_before: world.now,
            history: (self.record.history_start, self.record.last_seq),
            masks: self.record.memory.masks.clone(),
            chat: self.user_chat().filter(|_| watched).cloned(),
        };
        let earlier = run.memory.checkpoint.last_call.take().filter(|_| !call.order.repeatable);
        match earlier.map(LastCall::into_answer) {
            None => self.issue(run, call, world),
            Some(Some(answer)) => {
                run.step().logs.push("The call had worked, so its answer is used again.".into());
                self.take_answer(run, &call, answer);
            }
            Some(None) => {
                let failure = Failure::unknown("the run ended while the call was under way, and has been retried");
                self.ask_for_ruling(run, &call, &failure, world);
            }
        }
    }

    fn take_answer(&mut self, run: &mut Run, call: &Call, answer: Answer) {
        if !call.order.repeatable {
            run.memory.checkpoint.last_call = LastCall::that_worked(&answer);
        }
        self.deliver(run, call.id, Wake::Answered(answer));
    }

    fn issue(&mut self, run: &mut Run, call: Call, world: &World) {
        self.wait(run, Waiting::Call(call.id), None, world);
        let is_write = matches!(&call.order.request, Request::Http(http) if !matches!(&*http.method, "GET" | "HEAD"));
        run.memory.write_due_at = (is_write || !call.order.repeatable).then_some(call.not_before);
        self.effects.calls.push(call);
    }

    /// Whether the run waits for a call that may have changed something elsewhere already.
    pub(super) fn may_have_written(&self, run: &Run, world: &World) -> bool {
        self.awaits_sent_call(run) && run.memory.write_due_at.is_some_and(|at| at <= world.now)
    }

    /// Whether the run waits for a call that has left, or may have.
    pub(super) fn awaits_sent_call(&self, run: &Run) -> bool {
        match &run.memory.waiting {
            Some(Waiting::Call(id)) => self.effects.calls.iter().all(|call| call.id != *id),
            Some(Waiting::Ruling { .. }) => true,
            _ => false,
        }
    }

    pub(super) fn finish_call(&mut self, result: &CallResult, world: &World) {
        let call = &result.call;
        let awaited = |run: &Run| matches!(run.memory.waiting, Some(Waiting::Call(id)) if id == call.id);
        if !self.leased_calls.remove(&(call.id, result.attempt)) || !self.run(call.run_id).is_ok_and(awaited) {
            return;
        }
        if matches!(call.order.request, Request::Http(_) | Request::Tool(_) | Request::Node(_)) {
            self.unsilence(call.run_id);
        }
        self.with_run(call.run_id, |conversation, run| {
            run.memory.waiting = None;
            let usage = result.outcome.as_ref().ok().and_then(|answer| answer.usage());
            let (ms, is_retry) = (result.took.as_millis() as u64, run.memory.repeats_visit.is_some());
            let request = RecordedRequest::of(&call.order.request, call.history, &call.masks, is_retry);
            let calls = Vec::from_iter(request.map(|request| CallRecord::new(request, &result.outcome, ms)));
            run.step().absorb(Step { usage, calls, call_ms: Some(ms), ..Step::default() });
            let is_first_use = call.failures == 0 && (!is_retry || run.memory.checkpoint.refused.is_some());
            let is_refusal = |it: &Failure| it.http_reply().is_some_and(|(status, _)| (400..500).contains(&status));
            let is_refused = is_first_use && result.outcome.as_ref().is_err_and(is_refusal);
            run.memory.checkpoint.refused = is_refused.then(|| digest(&call.order.request)).flatten();
            match &result.outcome {
                Ok(answer) => conversation.take_answer(run, call, answer.clone()),
                Err(failure) => conversation.recover(run, call, failure, world),
            }
        });
    }

    /// Something has happened in the world, so what the run says next is news, and is held rather than dropped.
    fn unsilence(&mut self, run: RunId) {
        let mut next = Some(run);
        while let Some(run) = next.and_then(|run| self.runs.get_mut(&run)) {
            run.unsaved.row |= std::mem::take(&mut run.memory.overtaken);
            next = run.parent;
        }
    }

    fn deliver(&mut self, run: &Run, call: CallId, wake: Wake<'static>) {
        self.agenda.push_back(Job { run: run.id, visit: Some(run.memory.visit), signal: Signal::Answered(call, wake) });
    }

    fn recover(&mut self, run: &mut Run, call: &Call, failure: &Failure, world: &World) {
        let repeatable = call.order.repeatable;
        let pause = match failure.kind {
            FailureKind::Unknown | FailureKind::TimedOut if !repeatable => {
                return self.ask_for_ruling(run, call, failure, world);
            }
            // The same script would run out of time again.
            FailureKind::TimedOut if matches!(call.order.request, Request::Code(_)) => None,
            FailureKind::Unknown | FailureKind::TimedOut => self.pause_before_retry(run, call, None, world),
            FailureKind::NotDone { retry_after } => self.pause_before_retry(run, call, retry_after, world),
            FailureKind::Faulted { retry_after } if repeatable => {
                self.pause_before_retry(run, call, retry_after, world)
            }
            FailureKind::Faulted { .. } | FailureKind::Permanent => None,
        };
        let Some(pause) = pause else { return self.deliver(run, call.id, Wake::Failed(failure.clone())) };
        let failures = call.failures + 1;
        run.step().logs.push(format!("Try {failures} failed: {failure}"));
        self.issue(
            run,
            Call { id: CallId(world.new_id()), failures, not_before: world.now + pause, ..call.clone() },
            world,
        );
    }

    /// `None` when the node's tries are used up.
    fn pause_before_retry(&self, run: &Run, call: &Call, asked: Option<Duration>, world: &World) -> Option<Duration> {
        let retry = run.current_node()?.header.retry.as_ref();
        if call.failures + 1 >= retry.and_then(|retry| retry.attempts).map_or(DEFAULT_ATTEMPTS, u8::from) {
            return None;
        }
        let first = match retry.and_then(|retry| retry.backoff.as_ref()) {
            Some(backoff) => backoff.resolve(&self.view_of(run, world)).ok()?,
            None => DEFAULT_BACKOFF,
        };
        let doubled = first.saturating_mul(2u32.saturating_pow(call.failures.into()));
        Some(doubled.max(asked.unwrap_or_default()).min(LONGEST_BACKOFF.max(first)))
    }

    fn ask_for_ruling(&mut self, run: &mut Run, call: &Call, failure: &Failure, world: &World) {
        run.step().logs.push(format!("The outcome is unknown: {failure}"));
        let title = format!("Unknown outcome in {}: {}", call.pipeline, call.node);
        let instructions = Markdown::from("This call may or may not have taken effect, so it was not repeated: ")
            .then(&call.order.describe())
            .markdown("\n\nWhat happened: ")
            .literal(&failure.to_string())
            .markdown("\n\nLook in the other system. ")
            .markdown("Then **retry** it, **carry on** as if it had worked, or **fail** it.");
        let order = TaskOrder {
            outcomes: ["retry", "carry_on", "fail"].map(String::from).into(),
            allow_self: true,
            ..TaskOrder::new(TaskKind::UnknownOutcome, vec![ADMINS.into()], title, instructions)
        };
        let task = self.open_task(run, order, world);
        self.wait(run, Waiting::Ruling { task, call: Box::new(call.clone()) }, None, world);
    }

    pub(super) fn follow_ruling(&mut self, run: &mut Run, call: Call, outcome: &str, world: &World) {
        match outcome {
            "retry" => {
                let (id, failures) = (CallId(world.new_id()), call.failures.max(1));
                self.issue(run, Call { id, failures, not_before: world.now, ..call }, world);
            }
            "carry_on" => self.deliver(run, call.id, Wake::Skipped),
            _ => self.deliver(run, call.id, Wake::Failed(Failure::permanent("an admin ruled that the call failed"))),
        }
    }
}
