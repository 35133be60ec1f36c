//! The one function through which every surface decides.

use serde_json::{Map, Value, json};

use super::{
    Conversation, Halt, Run, Waiting, World,
    conversation::{Job, Signal},
    task_actions::written,
};
use crate::{
    chat::Surface,
    field::{Field, FieldFault},
    limits,
    people::Principal,
    pipeline::{Cause, Fault, Verdict, Wake, fit_to_store},
    refusal::Refusal,
    run_status::is_rejection,
    task::{Ballot, Task, TaskStatus, Vote},
};

impl Conversation {
    /// Checks role, self-approval, revision and form, records the vote, and resumes the run if it makes a quorum.
    /// `task` is a copy, so a refusal changes nothing.
    pub(super) fn decide(
        &mut self,
        mut task: Task,
        voter: &Principal,
        surface: Surface,
        ballot: &Ballot,
        world: &World,
    ) -> Result<(), Halt> {
        task.check_decider(voter)?;
        if ballot.revision.is_some_and(|revision| revision != task.revision) {
            return Err(Refusal::Changed.into());
        }
        let outcome = &ballot.outcome;
        if !task.outcomes.contains(outcome) {
            let outcomes = task.outcomes.join(", ");
            return Err(Refusal::Invalid(format!("That is not one of this task's outcomes: {outcomes}.")).into());
        }
        let comment = ballot.comment.as_deref().filter(|comment| !comment.trim().is_empty());
        let comment = comment.map(|comment| written(comment, limits::COMMENT_BYTES)).transpose()?;
        let refuses = is_rejection(outcome);
        let is_own = |name: &String| task.own_form(outcome).iter().any(|field| field.name == *name);
        let (own, common) = ballot.fields.clone().into_iter().partition(|(name, _)| is_own(name));
        let fields = match (Field::fill(&task.form, &common, !refuses), Field::fill(task.own_form(outcome), &own, true))
        {
            (Ok(common), Ok(own)) => common.into_iter().chain(own).collect(),
            (common, own) => {
                return Err(Refusal::Fields([common.err(), own.err()].into_iter().flatten().flatten().collect()).into());
            }
        };
        let mut edits = edit_form(&mut task.form, &fields)?;
        let concerns_all = !edits.is_empty();
        // A field that several outcomes ask for has one value.
        let mut changed_outcomes = Vec::new();
        for (asking, form) in &mut task.forms {
            let own_edits = edit_form(form, &fields)?;
            changed_outcomes.extend((!own_edits.is_empty()).then(|| asking.clone()));
            edits.extend(own_edits);
        }
        if !edits.is_empty() {
            task.earlier_titles.insert(task.revision, task.title.clone());
            let before = (task.quorum, task.role_quorum.clone());
            self.reword(&mut task, &fields, world)?;
            if !concerns_all && task.quorum < before.0 {
                // A field that the other outcomes do not have must not make them easier.
                (task.quorum, task.role_quorum) = before;
            }
            task.votes.retain(|vote| !concerns_all && !changed_outcomes.contains(&vote.outcome));
            task.revision += 1;
        } else if comment.is_none() && task.votes.iter().any(|it| voter.is(&it.by.identity) && it.outcome == *outcome) {
            return Ok(());
        }
        task.votes.retain(|vote| !voter.is(&vote.by.identity));
        if !voter.holds_any(&task.roles) && !task.former_assignees.contains(&voter.who.identity) {
            task.former_assignees.push(voter.who.identity.clone());
        }
        let by = voter.who.clone();
        task.votes.push(Vote {
            by: by.clone(),
            outcome: outcome.clone(),
            surface,
            at: world.now,
            comment: comment.clone(),
            roles: task.roles_served_by(voter),
        });

        let decided = outcome == "reject" || task.is_settled(outcome, world.directory);
        let entry = self.log(&task, if decided { "decided" } else { "voted" }, Some((by, surface)), world);
        (entry.text, entry.detail) = (comment, json!({ "outcome": outcome, "edits": edits }));
        if !fields.is_empty() {
            entry.detail["fields"] = fields.clone().into();
        }
        if !decided {
            self.watch_for_stranding(&mut task, world);
            self.save(task);
            return Ok(());
        }
        self.settle(task, fields, world);
        Ok(())
    }

    /// Closes a task whose last vote has decided it, and resumes its run.
    pub(super) fn settle(&mut self, mut task: Task, fields: Map<String, Value>, world: &World) {
        task.status = TaskStatus::Decided;
        self.close(task.clone(), world);
        self.record_input(task.run_id, Cause::Decided(task.id));
        self.with_run(task.run_id, |conversation, run| conversation.resume_after(run, &task, fields, world));
    }

    /// Has the node evaluate its card and quorum again, over the edited fields.
    pub(super) fn reword(&mut self, task: &mut Task, fields: &Map<String, Value>, world: &World) -> Result<(), Halt> {
        self.ready_to_visit(task.run_id)?;
        let reworded = self.with_run(task.run_id, |conversation, run| {
            conversation.visit(run, None, world, |visit, _| visit.node.behaviour.reword(visit, fields))
        });
        let reworded =
            reworded.transpose().map_err(|Fault(it)| Refusal::Invalid(format!("These values do not work: {it}")))?;
        if let Some(card) = reworded.flatten() {
            (task.title, (task.instructions, task.layout)) = (card.title, card.instructions.into_parts());
            (task.priority, task.quorum) = (card.priority, card.quorum);
            // Once an admin has handed it to another role, only the number counts.
            task.role_quorum = card.role_quorum;
            if !task.role_quorum.keys().all(|role| task.roles.contains(role)) {
                task.role_quorum.clear();
            }
        }
        Ok(())
    }

    fn resume_after(&mut self, run: &mut Run, task: &Task, fields: Map<String, Value>, world: &World) {
        let Some(decision) = task.decision() else { return };
        run.memory.reserved.hitl_interrupt.take();
        run.memory.deadline = None;
        if let Some(Waiting::Ruling { call, .. }) = run.memory.waiting.take() {
            return self.follow_ruling(run, *call, &decision.outcome, world);
        }
        let votes =
            task.votes.iter().map(|it| json!({ "by": it.by.name, "by_id": it.by.identity, "outcome": it.outcome }));
        run.memory.reserved.hitl_decisions.push(json!({
            "node": task.node,
            "outcome": decision.outcome,
            "by": decision.by.name,
            "comment": decision.comment,
            "fields": fields,
            "at": decision.at,
            "votes": votes.collect::<Value>(),
        }));
        run.memory.reserved.decided_task = Some(task.id);
        let verdict = Verdict { outcome: decision.outcome.clone(), fields };
        let signal = Signal::Wake(Wake::Decided(verdict));
        self.agenda.push_back(Job { run: run.id, visit: Some(run.memory.visit), signal });
    }
}

/// Puts `fields` in `form`, and gives each change as `{from, to}`.
fn edit_form(form: &mut [Field], fields: &Map<String, Value>) -> Result<Map<String, Value>, Refusal> {
    let mut edits = Map::new();
    for field in form {
        let Some(mut value) = fields.get(&field.name).filter(|value| **value != field.value).cloned() else { continue };
        fit_to_store(&mut value).map_err(|reason| {
            Refusal::Fields(vec![FieldFault::new(&field.name, format!("{} {reason}.", field.label))])
        })?;
        edits.insert(field.name.clone(), json!({ "from": field.value, "to": value }));
        field.value = value;
    }
    Ok(edits)
}
