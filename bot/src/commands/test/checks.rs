//! The steps that check what has happened.

use baton_core::{
    RunStatus,
    chat::{Author, Message},
    machine::RunView,
    task::Task,
};
use baton_engine::simulation::Snapshot;
use serde_json::{Value, json};

use super::{
    compare::{Comparison, Mismatch, containing, contains, same},
    file::{BotMessage, ExpectedEnd, OpenTask, TestStep},
};

/// Looks among the messages from `unread` on, and moves `unread` past the one that it finds.
pub fn bot(expected: &BotMessage, sent: &[Message], unread: &mut usize) -> Comparison {
    let to = expected.to.as_ref().map(ToString::to_string);
    let destination = |message: &Message| message.name.clone().filter(|_| message.author == Author::Elsewhere);
    let candidates = &sent[*unread..];
    let has_files = |it: &Message| {
        expected.files.as_ref().is_none_or(|names| it.attachments.iter().map(|file| &file.name).eq(names))
    };
    if let Some(index) =
        candidates.iter().position(|it| it.text.contains(&expected.text) && destination(it) == to && has_files(it))
    {
        *unread += index + 1;
        return Ok(());
    }
    let addressed = |text: String, to: Option<String>| to.map_or(text.clone(), |to| format!("{text} to {to}"));
    let actual: Vec<_> = candidates.iter().map(|it| addressed(json!(it.text).to_string(), destination(it))).collect();
    let actual = if actual.is_empty() { "nothing more was sent".into() } else { actual.join("\n") };
    Err(Mismatch::between("the bot's message", addressed(containing(&expected.text), to), actual))
}

/// Any open task may be the one. If none is, the newest is shown.
pub fn task(expected: &OpenTask, open: &[Task]) -> Comparison {
    let mut verdict = Err(Mismatch::new("no task is open"));
    for task in open {
        verdict = verdict.or_else(|_| is_task(expected, task));
    }
    verdict
}

fn is_task(expected: &OpenTask, task: &Task) -> Comparison {
    same("the task's `node`", &expected.node, &task.node)?;
    contains("the task's `title`", expected.title.as_deref(), &task.title)?;
    contains("the task's `instructions`", expected.instructions.as_deref(), &task.instructions)?;
    same("the task's `roles`", &expected.roles, &task.roles)?;
    same("the task's `priority`", &expected.priority, task.priority)?;
    same("the task's `quorum`", &expected.quorum, task.quorum)?;
    same("the task's `outcomes`", &expected.outcomes, &task.outcomes)?;
    let form: Value = task.form.iter().map(|field| (field.name.clone(), field.value.clone())).collect();
    same("the task's `form`", &expected.form, form)
}

pub fn outcome(expected: &ExpectedEnd, snapshot: &Snapshot) -> Comparison {
    let ExpectedEnd { status, path, state, output, error, replies, open_tasks, open_tickets, runs } = expected;
    if status.is_some() || path.is_some() || state.is_some() || output.is_some() || error.is_some() {
        let run = latest_run(snapshot)?;
        same("`status`", status, run.status)?;
        same("`path`", path, &run.path)?;
        same("`state`", state, &run.state)?;
        same("`output`", output, &run.output)?;
        contains("`error`", error.as_deref(), run.error.as_deref().unwrap_or_default())?;
    }
    let written = snapshot.sent.iter().filter(|message| message.author != Author::Notice);
    same("`replies`", replies, Vec::from_iter(written.map(|message| &message.text)))?;
    same("`open_tasks`", open_tasks, snapshot.open_tasks.len())?;
    same("`open_tickets`", open_tickets, snapshot.open_tickets)?;
    same("`runs`", runs, snapshot.runs.len())
}

/// A test that passes must not hide a run that failed.
pub fn ending(steps: &[TestStep], snapshot: &Snapshot) -> Comparison {
    let expects_failure = |step: &TestStep| match step {
        TestStep::Expect(outcome) => outcome.status == Some(RunStatus::Failed) || outcome.error.is_some(),
        _ => false,
    };
    if snapshot.runs.iter().any(|run| run.status == RunStatus::Failed) && !steps.iter().any(expects_failure) {
        return Err(Mismatch::new("the run failed, and no step expects that"));
    }
    Ok(())
}

pub fn latest_run(snapshot: &Snapshot) -> Result<&RunView, Mismatch> {
    snapshot.runs.last().ok_or_else(|| Mismatch::new("no run has started"))
}
