//! Moving a run, with its children, to the definition that is being served. All of it is first tried on copies, so that
//! a run which does not fit stays as it was.

use std::sync::Arc;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Command, CommandInfo, Conversation, Halt, Need, Reply, Run, Target, Waiting, World, conversation::Signal,
    run_actions::conflict, takeover_bundle, task_upgrades::TaskUpgrade,
};
use crate::{
    audit::NewAuditEntry,
    ids::RunId,
    people::Actor,
    pipeline::{Bundle, Edit, Fault, Next, Pipeline, Renames, Wake},
    refusal::Refusal,
    run_status::RunStatus,
};

pub struct UpgradeRun {
    pub run: RunId,
    /// With none, it is the operator's own doing.
    pub actor: Option<Actor>,
    pub options: Arc<UpgradeOptions>,
}

#[derive(Clone, Debug, Default, serde::Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UpgradeOptions {
    /// The new name of each node that has been renamed.
    #[schema(value_type = Object)]
    pub renames: Renames,
    /// Also retry a run that has failed.
    pub retry: bool,
    /// Only say whether it would work.
    pub preview: bool,
    /// The definition that was previewed. If another is served by now, nothing is upgraded.
    pub definition: Option<Uuid>,
}

/// What becomes of one run of the family.
struct Plan {
    /// A copy of it, as it will be.
    run: Run,
    next: Next,
    task: Option<TaskUpgrade>,
}

impl Command for UpgradeRun {
    /// What the admin should know of it, a sentence each.
    type Reply = Vec<String>;

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Run(self.run))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Vec<String>>, Halt> {
        conversation.upgrade(self, world).map(Reply::Ready)
    }
}

impl Conversation {
    fn upgrade(&mut self, command: &UpgradeRun, world: &mut World) -> Result<Vec<String>, Halt> {
        let (id, options) = (command.run, &*command.options);
        let by = command.actor.as_ref().map(|actor| (world.directory.principal(actor), actor.surface));
        if let Some((principal, _)) = &by {
            principal.check_admin()?;
            // An upgrade can clear the votes on a task, or change who decides it.
            if self.excludes(principal)? {
                return Err(Refusal::NotAllowed.into());
            }
        }
        let root = self.run(id)?;
        let (from, retries) = (root.bundle.id, options.retry && root.status == RunStatus::Failed);
        let served = served_for(root, options, world)?;
        let (mut plans, mut notes) = (Vec::new(), Vec::new());
        if served.id != from {
            self.plan_family(id, (&served, served.root()), (&options.renames, world), &mut plans, &mut notes)?;
            let family = plans.iter().map(|plan| &self.runs[&plan.run.id]);
            let places = Vec::from_iter(family.map(|run| (&*run.pipeline.name, &*run.node)));
            self.runs[&id].bundle.check_moves(&served, &options.renames, &places).map_err(conflict)?;
        }
        if retries {
            self.check_retry(plans.first().map_or(self.run(id), |plan| Ok(&plan.run))?, world)?;
        }
        if options.preview {
            return Ok(notes);
        }
        let by = by.map(|(principal, surface)| (principal.who, surface));
        let entry = |action| NewAuditEntry {
            conversation: Some(self.id),
            run: Some(id),
            ..NewAuditEntry::new(world.now, action, by.clone())
        };
        let detail = json!({ "from": from, "to": served.id, "renames": options.renames });
        let entries = [
            (!plans.is_empty()).then(|| NewAuditEntry { detail, ..entry("run_upgraded") }),
            retries.then(|| entry("run_retried")),
        ];
        self.effects.activity.extend(entries.into_iter().flatten());
        for Plan { run: upgraded, next, task } in plans {
            self.with_run(upgraded.id, |conversation, run| {
                run.adopt(upgraded);
                match (task, next) {
                    (Some(task), _) => conversation.upgrade_task(run, task, by.clone(), world),
                    (None, next @ (Next::Ask(_) | Next::Sleep(_))) => conversation.wait_anew(run, next, world),
                    (None, Next::Leave(_)) => conversation.signal(run.id, Signal::Wake(Wake::Patched)),
                    (None, _) => {}
                }
                conversation.rename_task(run);
            });
        }
        if retries {
            self.retry(id, world)?;
        }
        Ok(notes)
    }

    fn wait_anew(&mut self, run: &mut Run, next: Next, world: &mut World) {
        let deadline = run.memory.deadline;
        if let Err(Fault(reason)) = self.follow(run, next, world) {
            self.signal(run.id, Signal::Fail(reason));
        }
        if matches!(run.memory.waiting, Some(Waiting::Sleep { .. })) {
            run.memory.deadline = deadline;
        }
    }

    fn plan_family(
        &mut self,
        id: RunId,
        (bundle, pipeline): (&Arc<Bundle>, &Arc<Pipeline>),
        (renames, world): (&Renames, &World),
        plans: &mut Vec<Plan>,
        notes: &mut Vec<String>,
    ) -> Result<(), Halt> {
        let run = self.run(id)?;
        let may_be_retried = matches!(run.status, RunStatus::Failed | RunStatus::Cancelled);
        if may_be_retried && !self.children_loaded.contains(&id) {
            return Err(Need::UnsettledChildren(id).into());
        }
        let (old, visit) = (run.pipeline.clone(), run.original_visit());
        let subject = run.parent.map(|_| format!("Its child `{}`: ", old.name)).unwrap_or_default();
        let mut plan = Plan { run: run.copy_under(bundle, pipeline), next: Next::Stay, task: None };
        if run.status.is_active() || may_be_retried {
            let mut own = Vec::new();
            self.plan_run(&mut plan, Edit { old: &old, new: pipeline, renames }, world, &mut own).map_err(|halt| {
                match halt {
                    Halt::Refused(refusal) => conflict(format!("{subject}{refusal}")),
                    needs => needs,
                }
            })?;
            for note in own.into_iter().map(|note| format!("{subject}{note}")) {
                notes.extend((!notes.contains(&note)).then_some(note));
            }
        }
        let asked = Vec::from_iter(
            plan.run
                .current_node()
                .into_iter()
                .flat_map(|node| &node.outline.children)
                .map(|it| (it.name.clone(), it.version)),
        );
        plans.push(plan);
        let is_unsettled = |run: &Run| may_be_retried && run.memory.parent_slot.is_some_and(|slot| slot.0 == visit);
        let children =
            self.runs.values().filter(|it| it.parent == Some(id) && (it.status.is_active() || is_unsettled(it)));
        for (child, name) in Vec::from_iter(children.map(|child| (child.id, child.pipeline.name.clone()))) {
            let version = asked.iter().find(|(asked, _)| *asked == name).and_then(|(_, version)| *version);
            let pipeline = bundle
                .find(&name, version)
                .ok_or_else(|| conflict(format!("Its child `{name}` is no longer used.")))?;
            self.plan_family(child, (bundle, pipeline), (renames, world), plans, notes)?;
        }
        Ok(())
    }

    fn plan_run(&mut self, plan: &mut Plan, edit: Edit, world: &World, notes: &mut Vec<String>) -> Result<(), Halt> {
        let run = &mut plan.run;
        if run.unsaved.unreadable {
            return Err(conflict("The stored run cannot be read."));
        }
        let (node, has_ended) = (run.node.clone(), !run.status.is_active());
        if !has_ended && matches!(run.memory.waiting, None | Some(Waiting::Turn)) {
            return Err(conflict("It is between two steps. Try again when it waits."));
        }
        let has_begun = !has_ended || run.memory.checkpoint.last_call.is_some() || run.memory.calls > 1;
        let ahead = edit.old.reachable([&*node], None);
        let begun =
            Vec::from_iter(run.memory.notes.keys().filter(|it| **it != node && ahead.contains(it.as_str())).cloned());
        for name in begun.iter().chain([&node]) {
            let Some(new) = edit.new.nodes.get(edit.name_of(name)) else {
                let twin = edit.lost_nodes().get(name.as_str()).copied().flatten().unwrap_or("NEW");
                return Err(conflict(format!("Its step `{name}` is gone. If that was renamed, map {name}={twin}.")));
            };
            let is_retyped = edit.old.nodes.get(name).is_none_or(|old| old.kind != new.kind);
            let has_children = edit.old.nodes.get(name).is_some_and(|old| !old.outline.children.is_empty());
            if is_retyped && (has_begun || has_children || run.memory.notes.contains_key(name)) {
                return Err(conflict(format!("Its step `{name}` has become a node of the type `{}`.", new.kind)));
            }
        }
        notes.extend(edit.check_way(&node).map_err(conflict)?);
        let state = edit.state(&node, &run.state).map_err(conflict)?;
        let is_state_changed = std::mem::replace(&mut run.state, state) != run.state;
        run.rename_nodes(edit);
        self.ready_for(run)?;

        let misfit = |name: &str, Fault(reason)| conflict(format!("It cannot go on at `{name}`: {reason}."));
        // Loops around the node are asked on a copy, since only the node itself may change what is remembered.
        for name in &begun {
            let mut looping = Run { node: edit.name_of(name).to_owned(), ..run.copy_under(&run.bundle, &run.pipeline) };
            let asked =
                self.visit(&mut looping, None, world, |it, _| it.node.behaviour.upgrade(it, &edit.of_node(name)));
            asked.map_err(|fault| misfit(name, fault))?;
        }
        let node_edit = edit.of_node(&node);
        if !node_edit.changes("") && !is_state_changed {
            return Ok(());
        }
        let upgraded = self.visit(run, None, world, |visit, _| {
            visit.is_retry = has_ended;
            Ok((visit.node.behaviour.upgrade(visit, &node_edit)?, visit.deadline()?))
        });
        let (next, deadline) = upgraded.map_err(|fault| misfit(&node, fault))?;
        if node_edit.changes("/timeout") && !has_ended {
            run.memory.deadline = deadline;
            notes.push(format!("The `timeout` of `{}` has changed, and counts from the upgrade.", run.node));
        }
        match next {
            Next::OpenTask(order) => plan.task = Some(self.plan_task(run, *order, &node_edit, world, notes)?),
            next => plan.next = next,
        }
        notes.extend(match (&plan.next, &run.memory.waiting) {
            (Next::Ask(_), _) => Some("The user is asked again, because the old question no longer fits.".into()),
            (Next::Leave(_), _) => Some(format!("The new condition of `{}` holds, so it goes on at once.", run.node)),
            (_, Some(Waiting::Answer { .. })) if node_edit.changes("/text") => {
                Some("Its open question stays as it was asked.".into())
            }
            _ => None,
        });
        Ok(())
    }
}

/// The definition to move `root` to, if it can be moved at all.
fn served_for(root: &Run, options: &UpgradeOptions, world: &World) -> Result<Arc<Bundle>, Halt> {
    if let Some(parent) = root.parent {
        return Err(conflict(format!("This run is a child. Upgrade its parent, {parent}, which takes it along.")));
    }
    match root.status {
        _ if root.unsaved.unreadable => return Err(conflict("The stored run cannot be read.")),
        status if status.is_active() || status.is_retryable(root.error.as_deref()) => {}
        status => return Err(conflict(format!("The run has already ended as {status}."))),
    }
    if root.bundle.id == takeover_bundle().id {
        return Ok(root.bundle.clone());
    }
    let name = &root.pipeline.name;
    let served =
        world.catalog.get(name).ok_or_else(|| conflict(format!("The pipeline `{name}` is no longer served.")))?;
    match options.definition.is_none_or(|previewed| previewed == served.id) {
        true => Ok(served.clone()),
        false => Err(conflict(format!("The pipeline `{name}` has changed again since the preview."))),
    }
}

impl Run {
    fn copy_under(&self, bundle: &Arc<Bundle>, pipeline: &Arc<Pipeline>) -> Self {
        Self {
            bundle: bundle.clone(),
            pipeline: pipeline.clone(),
            node: self.node.clone(),
            key: self.key.clone(),
            error: self.error.clone(),
            state: self.state.clone(),
            memory: self.memory.clone(),
            unsaved: super::run::Unsaved { unreadable: self.unsaved.unreadable, ..Default::default() },
            ..*self
        }
    }

    fn adopt(&mut self, upgraded: Self) {
        let changes = upgraded.state.iter().filter(|(key, value)| self.state.get(*key) != Some(value));
        let changes = Vec::from_iter(changes.map(|(key, value)| (key.clone(), value.clone())));
        *self = Self { unsaved: std::mem::take(&mut self.unsaved), ..upgraded };
        (self.unsaved.is_upgraded, self.unsaved.state_bytes) = (true, None);
        self.unsaved.state |= !changes.is_empty();
        if self.status.is_active() {
            self.step().logs.push("The run was upgraded to a newer definition.".into());
            self.step().changes.extend(changes);
        }
    }

    fn rename_nodes(&mut self, edit: Edit) {
        let rename = |name: &mut String| *name = edit.name_of(name).to_owned();
        let memory = &mut self.memory;
        if edit.name_of(&self.node) != self.node {
            memory.former_name.get_or_insert_with(|| self.node.clone());
        }
        let notes = std::mem::take(&mut memory.notes).into_iter();
        memory.notes = notes.map(|(name, note)| (edit.name_of(&name).to_owned(), note)).collect();
        let ending = memory.ending.iter_mut().flat_map(|ending| [&mut ending.node, &mut ending.came_from]);
        ending.chain([&mut self.node, &mut memory.came_from]).for_each(rename);
        let reserved = &mut memory.reserved;
        for entry in reserved.hitl_decisions.iter_mut().chain([&mut reserved.hitl_interrupt, &mut reserved.last_error])
        {
            if let Some(Value::String(name)) = entry.get_mut("node") {
                rename(name);
            }
        }
        if let Some(Waiting::Ruling { call, .. }) = &mut memory.waiting {
            rename(&mut call.node);
        }
    }
}
