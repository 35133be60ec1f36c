//! Moving one run: entering a node, resuming it, and following what it says.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{
    Conversation, Event, Run, Waiting, World,
    conversation::{Job, Signal},
    excluding,
    run::current_step,
};
use crate::{
    audit::NewAuditEntry,
    ids::{CallId, EventId, RunId},
    pipeline::{ChildEnd, END, Fault, Next, NodeResult, RunContext, Sleep, View, Visit, Wake, Work},
    run_status::{ENDS_AS_FAILED, RunStatus},
    task::TaskStatus,
};

/// An error's message is stored with the run, in its trace and in `last_error`.
const ERROR_CHARACTERS: usize = 2_000;

const LOGGED_DECISIONS: usize = 5;

impl Conversation {
    pub(super) fn react(&mut self, run: &mut Run, signal: Signal, world: &mut World) {
        // Children can end by the thousand in one batch, so their endings share one budget.
        if !matches!(signal, Signal::ChildEnded(_)) {
            run.unsaved.work = Work::default();
        }
        let outcome = match signal {
            Signal::Cancel => return self.cancel(run, world),
            Signal::Fail(reason) => return self.fail(run, reason, world),
            Signal::Enter if world.hurry => return self.wait(run, Waiting::Turn, Some(world.now), world),
            Signal::Enter if run.memory.steps_since_wait >= run.pipeline.max_steps() => {
                let steps = run.pipeline.max_steps();
                return self.fail(run, format!("the run took {steps} steps without waiting (`max_steps`)"), world);
            }
            Signal::Enter => {
                run.memory.waiting = None;
                run.memory.deadline = None;
                run.memory.steps_since_wait += 1;
                self.visit(run, None, world, |visit, _| visit.node.behaviour.enter(visit))
            }
            Signal::Wake(wake) => self.visit(run, None, world, |visit, _| resume(visit, wake)),
            Signal::Answered(call, wake) => {
                let outcome = self.visit(run, Some(call), world, |visit, _| resume(visit, wake));
                outcome.inspect(|_| run.memory.checkpoint.last_call = None)
            }
            Signal::ChildEnded(child) => {
                let outcome = self.visit(run, None, world, |visit, runs| match runs.get(&child) {
                    Some(child) => resume_parent(visit, child),
                    None => Ok(Next::Stay),
                });
                outcome.inspect(|_| _ = self.with_run(child, |_, child| child.memory.parent_slot = None))
            }
        };
        if let Err(Fault(reason)) = outcome.and_then(|next| self.follow(run, next, world)) {
            self.leave(run, "error", Some(reason), world);
        }
    }

    /// Lets `act` work on the run through a [`Visit`], and takes up what it sent and emitted.
    pub(super) fn visit<T>(
        &mut self,
        run: &mut Run,
        draft: Option<CallId>,
        world: &World,
        act: impl FnOnce(&mut Visit, &BTreeMap<RunId, Box<Run>>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let node = run.pipeline.nodes.get(&run.node).ok_or_else(|| format!("there is no node `{}`", run.node))?;
        let phrases = self.phrases(world);
        let masks_before = self.record.memory.masks.clone();
        let original_visit = run.original_visit();
        let mut visit = Visit {
            node,
            came_from: &run.memory.came_from,
            is_retry: run.memory.repeats_visit.is_some(),
            patched: &run.memory.patched,
            bundle: &run.bundle,
            context: RunContext {
                pipeline: &run.pipeline,
                run: run.id,
                conversation: self.id,
                speaker: self.record.speaker.as_ref(),
                transcript: self.transcript.as_deref().unwrap_or_default(),
                roles: &world.settings.roles,
                now: world.now,
                work: &run.unsaved.work,
            },
            phrases,
            state: &mut run.state,
            state_bytes: &mut run.unsaved.state_bytes,
            reserved: &mut run.memory.reserved,
            step: current_step(&mut run.unsaved.trace, run.memory.visit, &run.node),
            notes: &mut run.memory.notes,
            branches: run.unsaved.branches.entry(original_visit).or_default(),
            masks: &mut self.record.memory.masks,
            last_seq: &mut self.record.last_seq,
            outgoing: Vec::new(),
            events: Vec::new(),
            audited: Vec::new(),
            closes_ticket: self.record.memory.tickets.last().map(|_| false),
        };
        let acted = act(&mut visit, &self.runs);
        run.unsaved.state |= !visit.step.changes.is_empty();
        let Visit { outgoing, events, audited, closes_ticket, .. } = visit;
        self.log_steps(run, audited, world);
        if closes_ticket == Some(true) {
            self.close_ticket_for(run, world);
        }
        self.record.changed |= self.record.memory.masks != masks_before;
        for message in outgoing {
            run.step().said.push(message.seq);
            self.speak(run, message, draft, world);
        }
        self.effects.events.extend(events.into_iter().map(|(name, payload)| Event {
            id: EventId(world.new_id()),
            name,
            payload,
            emitted_at: world.now,
            origin: Some(self.id),
            requester: run.memory.reserved.requester.clone(),
            depth: i16::from(run.memory.depth) + 1,
            signed_for: Vec::new(),
        }));
        acted
    }

    /// Each entry names the decisions that led to it, or else whose run it is.
    fn log_steps(&mut self, run: &Run, entries: Vec<(&'static str, Option<String>, Value)>, world: &World) {
        for (action, text, mut detail) in entries {
            let decided = self.lineage(run).map(|run| &run.memory.reserved).find(|it| it.decided_task.is_some());
            let summary = |decision: &Value| {
                let agreeing = decision["votes"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|it| it["outcome"] == decision["outcome"]);
                json!({ "outcome": decision["outcome"], "by": Value::from_iter(agreeing.map(|vote| vote["by"].clone())) })
            };
            match (decided, &run.memory.reserved.requester) {
                (Some(it), _) => {
                    detail["decisions"] =
                        it.hitl_decisions.iter().rev().take(LOGGED_DECISIONS).rev().map(summary).collect()
                }
                (None, Some(who)) => detail["run_of"] = json!(who.identity),
                (None, None) => {}
            }
            let (conversation, task) = (Some(self.id), decided.and_then(|it| it.decided_task));
            let entry = NewAuditEntry::new(world.now, action, None);
            self.effects.activity.push(NewAuditEntry { conversation, run: Some(run.id), task, text, detail, ..entry });
        }
    }

    /// For expressions that are evaluated outside any node's visit.
    pub(super) fn view_of<'a>(&'a self, run: &'a Run, world: &World<'a>) -> View<'a> {
        let (speaker, now, work) = (self.record.speaker.as_ref(), world.now, &run.unsaved.work);
        let transcript = self.transcript.as_deref().unwrap_or_default();
        let context = RunContext {
            pipeline: &run.pipeline,
            run: run.id,
            conversation: self.id,
            speaker,
            transcript,
            roles: &world.settings.roles,
            now,
            work,
        };
        View { state: &run.state, reserved: &run.memory.reserved, context }
    }

    pub(super) fn follow(&mut self, run: &mut Run, next: Next, world: &mut World) -> Result<(), Fault> {
        match next {
            Next::Stay => {}
            Next::Leave(trigger) => self.leave(run, &baton_text::clean(trigger), None, world),
            Next::TimedOut(reason) => {
                let trigger = run.current_node().map_or("timeout", |node| node.header.timeout_trigger()).to_owned();
                self.leave(run, &trigger, Some(reason), world);
            }
            Next::Goto(target) => self.go_to(run, &target, world),
            Next::End(status, output) => {
                run.memory.reserved.output = output.or(run.memory.reserved.output.take());
                let error = (status == RunStatus::Failed).then(|| run.why_it_ends_as_failed());
                self.end(run, status, error, world);
            }
            Next::Call(order) => self.order_call(run, order, world),
            Next::Ask(question) => self.ask(run, question, world)?,
            Next::OpenTask(mut order) => {
                order.excluded = excluding::resolve(&order.excluded, run, world.directory)?;
                let (deadline, quorum) = (order.deadline, order.card.quorum);
                run.step().did.push(format!("Asked {quorum} of {}", order.roles.join(", ")));
                let task = self.open_task(run, *order, world);
                self.wait(run, Waiting::Task(task), deadline, world);
            }
            Next::Sleep(Sleep { deadline, event, wakes_on_messages }) => {
                run.unsaved.subscription |= event.is_some();
                let listens_since = wakes_on_messages.then_some(self.record.last_seq);
                self.wait(run, Waiting::Sleep { event, listens_since }, deadline, world);
            }
            Next::Children(orders, deadline) => {
                self.start_children(run, orders, world)?;
                if !matches!(run.memory.waiting, Some(Waiting::Children)) {
                    self.wait(run, Waiting::Children, deadline, world);
                }
            }
        }
        Ok(())
    }

    /// Takes the route for `trigger`. `reason` says what went wrong, if something did.
    fn leave(&mut self, run: &mut Run, trigger: &str, reason: Option<String>, world: &mut World) {
        let reason = reason.map(|reason| run.note_error(&reason));
        run.step().trigger = Some(baton_text::shorten(trigger, ERROR_CHARACTERS));
        let pipeline = run.pipeline.clone();
        let Some(node) = pipeline.nodes.get(&run.node).map(|node| &node.header) else {
            return self.fail(run, reason.unwrap_or_default(), world);
        };
        let phrases = self.phrases(world);
        let route = node.route(trigger);
        // With no route the run ends here, and a retry needs to know how far the node had come.
        if route.is_some() {
            run.memory.notes.shift_remove(&run.node);
            run.unsaved.branches.remove(&run.original_visit());
        }
        match (route, node.is_refusal(trigger)) {
            (Some(target), true) if run.ends_at(target) => self.end(run, RunStatus::Rejected, None, world),
            (Some(target), _) => self.go_to(run, target, world),
            (None, true) if !node.is_runtime_trigger(trigger) => {
                self.tell_of_ending(run, &phrases.rejected, world);
                self.end(run, RunStatus::Rejected, None, world);
            }
            (None, true) => {
                self.tell_of_ending(run, if trigger == "error" { &phrases.failed } else { &phrases.timed_out }, world);
                let reason = reason.unwrap_or_else(|| format!("it gave the trigger `{trigger}`"));
                self.end(run, RunStatus::Failed, Some(format!("node `{}`: {reason}", run.node)), world);
            }
            (None, false) => {
                let routes: Vec<_> = node.transitions.keys().map(|route| format!("`{route}`")).collect();
                let routes =
                    if routes.is_empty() { "it has none".into() } else { format!("it has {}", routes.join(", ")) };
                self.fail(run, format!("the trigger `{trigger}` has no route; {routes}"), world);
            }
        }
    }

    fn go_to(&mut self, run: &mut Run, target: &str, world: &mut World) {
        if run.ends_at(target) {
            return self.end(run, RunStatus::Completed, None, world);
        }
        self.enter(run, target, world);
    }

    pub(super) fn enter(&mut self, run: &mut Run, node: &str, world: &World) {
        self.stop_waiting(run, world);
        run.memory.came_from = std::mem::replace(&mut run.node, node.to_owned());
        run.memory.visit += 1;
        run.memory.calls = 0;
        (run.memory.repeats_visit, run.memory.seeks_children) = (None, false);
        (run.memory.checkpoint, run.memory.patched, run.memory.former_name) = Default::default();
        self.agenda.push_back(Job { run: run.id, visit: Some(run.memory.visit), signal: Signal::Enter });
    }

    pub(super) fn wait(&mut self, run: &mut Run, waiting: Waiting, deadline: Option<DateTime<Utc>>, world: &World) {
        self.stop_waiting(run, world);
        run.memory.waiting = Some(waiting);
        run.memory.deadline = deadline;
    }

    /// Withdraws whatever the run was waiting for.
    pub(super) fn stop_waiting(&mut self, run: &mut Run, world: &World) {
        run.memory.deadline = None;
        run.memory.told = false;
        match run.memory.waiting.take() {
            None | Some(Waiting::Turn) => {}
            Some(Waiting::Call(call)) => self.effects.cancelled_calls.push(call),
            Some(Waiting::Answer { seq, options }) => self.close_question(seq, &options),
            Some(Waiting::Task(task) | Waiting::Ruling { task, .. }) => {
                run.memory.reserved.hitl_interrupt.take();
                self.close_task(task, TaskStatus::Cancelled, world);
            }
            Some(Waiting::Sleep { event, .. }) => run.unsaved.subscription |= event.is_some(),
            Some(Waiting::Children) => {
                let children = self.active_runs().filter(|child| child.parent == Some(run.id));
                let children: Vec<_> = children.map(|child| child.id).collect();
                // Ahead of their next steps, so that they do nothing more.
                for child in children {
                    self.agenda.push_front(Job { run: child, visit: None, signal: Signal::Cancel });
                }
            }
        }
    }
}

impl Run {
    /// Walking into `finally` is a way of ending, or it would run twice.
    fn ends_at(&self, target: &str) -> bool {
        target == END || (self.memory.ending.is_none() && self.pipeline.header.finally.as_deref() == Some(target))
    }

    /// The failure that the pipeline handled is the likely cause.
    fn why_it_ends_as_failed(&self) -> String {
        let (ending, error) = (format!("{ENDS_AS_FAILED} `{}`", self.node), &self.memory.reserved.last_error);
        match (error["node"].as_str(), error["message"].as_str(), &*self.memory.came_from) {
            (Some(node), Some(message), _) => format!("{ending}, after an error at `{node}`: {message}"),
            (.., "") => ending,
            (.., node) => format!("{ending}, where `{node}` sent it"),
        }
    }

    /// Records a failure in the trace and in `last_error`, and gives it as recorded.
    pub(super) fn note_error(&mut self, reason: &str) -> String {
        let reason = baton_text::clean(baton_text::shorten(reason, ERROR_CHARACTERS));
        self.memory.reserved.last_error = json!({ "node": self.node, "message": reason });
        self.step().error = Some(reason.clone());
        reason
    }
}

fn resume(visit: &mut Visit, wake: Wake) -> NodeResult {
    if let Wake::Message(text) = &wake {
        visit.write("input", text.clone().into())?;
    }
    visit.node.behaviour.resume(visit, wake)
}

fn resume_parent(visit: &mut Visit, child: &Run) -> NodeResult {
    let context = RunContext { pipeline: &child.pipeline, run: child.id, ..visit.context };
    let ended = ChildEnd {
        slot: child.memory.parent_slot.map_or(0, |(_, slot)| slot),
        status: child.status,
        output: child.memory.reserved.output().clone(),
        error: child.error.clone(),
        scope: &View { state: &child.state, reserved: &child.memory.reserved, context },
    };
    visit.reserved.markdown.add_all(&child.memory.reserved.markdown);
    resume(visit, Wake::ChildEnded(ended))
}
