//! The one function through which every surface decides.

use std::collections::HashSet;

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
    pipeline::{Fault, Verdict, Wake, fit_to_store, is_rejection},
    refusal::Refusal,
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
        let fields = Field::fill(&task.form, &ballot.fields, !refuses).map_err(Refusal::Fields)?;

        let edits = edit_form(&mut task, &fields)?;
        if !edits.is_empty() {
            task.earlier_titles.insert(task.revision, task.title.clone());
            self.reword(&mut task, &fields, world)?;
            task.votes.clear();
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
        });

        // Two accounts may have been linked since they voted, so people are counted as they are known now.
        let agreeing = task.votes.iter().filter(|vote| vote.outcome == *outcome);
        let people =
            agreeing.map(|vote| world.directory.person(&vote.by.identity).map(|it| it.id).ok_or(&vote.by.identity));
        let decided = outcome == "reject" || people.collect::<HashSet<_>>().len() >= task.quorum as usize;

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
        task.status = TaskStatus::Decided;
        self.close(task.clone(), world);
        self.with_run(task.run_id, |conversation, run| conversation.resume_after(run, &task, fields, world));
        Ok(())
    }

    /// Has the node evaluate its card and quorum again, over the edited fields.
    fn reword(&mut self, task: &mut Task, fields: &Map<String, Value>, world: &World) -> Result<(), Halt> {
        self.ready_to_visit(task.run_id)?;
        let reworded = self.with_run(task.run_id, |conversation, run| {
            conversation.visit(run, None, world, |visit, _| visit.node.behaviour.reword(visit, fields))
        });
        let reworded =
            reworded.transpose().map_err(|Fault(it)| Refusal::Invalid(format!("These values do not work: {it}")))?;
        if let Some(card) = reworded.flatten() {
            (task.title, (task.instructions, task.layout)) = (card.title, card.instructions.into_parts());
            (task.priority, task.quorum) = (card.priority, card.quorum);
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
        let verdict = Verdict { outcome: decision.outcome.clone(), fields };
        let signal = Signal::Wake(Wake::Decided(verdict));
        self.agenda.push_back(Job { run: run.id, visit: Some(run.memory.visit), signal });
    }
}

/// Puts `fields` in the task's form, and gives each change as `{from, to}`.
fn edit_form(task: &mut Task, fields: &Map<String, Value>) -> Result<Map<String, Value>, Refusal> {
    let mut edits = Map::new();
    for field in &mut task.form {
        let Some(mut value) = fields.get(&field.name).filter(|value| **value != field.value).cloned() else { continue };
        fit_to_store(&mut value).map_err(|reason| {
            Refusal::Fields(vec![FieldFault {
                field: field.name.clone(),
                message: format!("{} {reason}.", field.label),
            }])
        })?;
        edits.insert(field.name.clone(), json!({ "from": field.value, "to": value }));
        field.value = value;
    }
    Ok(edits)
}
