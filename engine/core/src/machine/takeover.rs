//! Staff taking a conversation over from the bot. A takeover is a task, in a pipeline's run or in a built-in one.

use std::sync::{Arc, LazyLock};

use serde_json::Map;

use super::{Conversation, Halt, Run, World, command::Ticket, starting::Admission};
use crate::{
    ids::RunId,
    people::{ADMINS, Actor},
    pipeline::{Bundle, Pipeline, Source},
    refusal::Refusal,
    run_status::RunStatus,
    task::{Task, TaskKind},
};

/// The built-in pipeline behind `/human` and the inbox's "Take over".
pub fn takeover_bundle() -> &'static Arc<Bundle> {
    static BUNDLE: LazyLock<Arc<Bundle>> = LazyLock::new(|| {
        let source = Source { file: "takeover.yaml".into(), text: include_str!("takeover.yaml").into() };
        let pipeline = Pipeline::from_stored(source).expect("the built-in pipeline is valid");
        Arc::new(Bundle::new(vec![Arc::new(pipeline)]))
    });
    &BUNDLE
}

impl Conversation {
    /// The open task by which staff hold the conversation.
    pub(super) fn takeover(&self) -> Option<&Task> {
        self.tasks.values().find(|task| task.kind == TaskKind::Takeover && task.is_open())
    }

    /// Support staff and admins may take any conversation, and others one whose open task is theirs.
    pub(super) fn take_over(&mut self, actor: &Actor, world: &mut World) -> Result<Ticket, Halt> {
        let principal = world.directory.principal(actor);
        let theirs =
            self.tasks.values().filter(|task| task.check_decider(&principal).is_ok()).flat_map(|task| &task.roles);
        let roles: Vec<_> = world.settings.support_role.iter().chain(theirs).cloned().chain([ADMINS.into()]).collect();
        let role = roles.into_iter().find(|role| principal.roles.contains(role)).ok_or(Refusal::NotAllowed)?;
        self.record.speaker.as_ref().ok_or_else(|| Refusal::no_such("chat"))?;
        let run = match self.takeover() {
            Some(task) if task.is_visible_to(&principal) => task.run_id,
            Some(_) => return Err(Refusal::Conflict("Another team has this conversation.".into()).into()),
            None => self.start_takeover(&role, world),
        };
        Ok(Ticket::TakenOver(run, actor.clone()))
    }

    pub(super) fn start_takeover(&mut self, role: &str, world: &mut World) -> RunId {
        let (user, state) = (self.speaker_principal(&[], world), Map::from_iter([("role".to_owned(), role.into())]));
        let run = self.make_root(RunId::fresh(), takeover_bundle(), "command", user.as_ref(), state, world);
        self.launch(run, Admission::Granted, self.surface(), world)
    }

    pub(super) fn silence_others(&mut self, taker: &Run) {
        self.effects.silenced = true;
        let lineage: Vec<_> = std::iter::successors(taker.parent, |id| self.runs.get(id)?.parent).collect();
        for run in self.runs.values_mut().filter(|run| run.status == RunStatus::Running && !lineage.contains(&run.id)) {
            run.memory.overtaken = true;
            run.unsaved.row = true;
        }
    }
}
