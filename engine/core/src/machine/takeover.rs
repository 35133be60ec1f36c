//! Staff taking a conversation over from the bot. A takeover is a task, in a pipeline's run or in a built-in one.

use std::sync::{Arc, LazyLock};

use serde_json::Map;

use super::{Acted, Command, CommandInfo, Conversation, Halt, Reply, Run, Target, World, starting::Admission};
use crate::{
    ids::{ConversationId, RunId},
    people::{ADMINS, Actor},
    pipeline::{Bundle, Pipeline, Source},
    refusal::Refusal,
    run_status::RunStatus,
    task::{Task, TaskAction, TaskKind},
};

/// Brings a chat to staff, claimed by `actor`. It is handed back by deciding the task.
pub struct TakeOver {
    pub conversation: ConversationId,
    pub actor: Actor,
}

impl Command for TakeOver {
    type Reply = Acted;

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Conversation(self.conversation))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<Acted>, Halt> {
        let (run, actor) = (conversation.take_over(&self.actor, world)?, self.actor.clone());
        Ok(Reply::after_steps(move |conversation, world| {
            let task = conversation.run(run)?.own_task().ok_or_else(|| Refusal::no_such("task"))?;
            // Somebody else may hold it already, which the task then shows.
            let _ = conversation.act(task, &actor, &TaskAction::Claim, world);
            conversation.acted(task)
        }))
    }
}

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
    /// Nobody may while an open task excludes them.
    fn take_over(&mut self, actor: &Actor, world: &mut World) -> Result<RunId, Halt> {
        let principal = world.directory.principal(actor);
        if self.tasks.values().any(|task| task.is_open() && task.excludes(&principal)) {
            return Err(Refusal::NotAllowed.into());
        }
        let theirs =
            self.tasks.values().filter(|task| task.check_decider(&principal).is_ok()).flat_map(|task| &task.roles);
        let roles: Vec<_> = world.settings.support_role.iter().chain(theirs).cloned().chain([ADMINS.into()]).collect();
        let role = roles.into_iter().find(|role| principal.roles.contains(role)).ok_or(Refusal::NotAllowed)?;
        self.record.speaker.as_ref().ok_or_else(|| Refusal::no_such("chat"))?;
        Ok(match self.takeover() {
            Some(task) if task.is_visible_to(&principal) => task.run_id,
            Some(_) => return Err(Refusal::Conflict("Another team has this conversation.".into()).into()),
            None => self.start_takeover(&role, world),
        })
    }

    pub(super) fn start_takeover(&mut self, role: &str, world: &mut World) -> RunId {
        let (user, state) = (self.speaker_principal(&[], world), Map::from_iter([("role".to_owned(), role.into())]));
        let run = self.make_root(RunId(world.new_id()), takeover_bundle(), "command", user.as_ref(), state, world);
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
