//! Staff taking a conversation over from the bot. A takeover is a task, in a pipeline's run or in a built-in one.

use std::sync::{Arc, LazyLock};

use serde_json::Map;

use super::{Acted, Command, CommandInfo, Conversation, Halt, Reply, Run, Target, World, starting::Admission};
use crate::{
    ids::{ConversationId, RunId},
    people::{ADMINS, Actor, Principal},
    pipeline::{Bundle, Pipeline, Source},
    refusal::Refusal,
    run_status::RunStatus,
    task::{Task, TaskAction, TaskKind},
};

/// For this long after a message, a user whose chat is taken over is told so.
const STILL_PRESENT: std::time::Duration = std::time::Duration::from_secs(600);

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
    /// The trigger of a takeover in which the user is not told that somebody will join: staff speak first.
    pub(super) const UNANNOUNCED: &str = "staff";

    /// The open task by which staff hold the conversation.
    pub(super) fn takeover(&self) -> Option<&Task> {
        self.tasks.values().find(|task| task.kind == TaskKind::Takeover && task.is_open())
    }

    /// The role in which they may take the conversation or close its ticket. Support staff and admins may for any
    /// conversation, and others for one whose open task is theirs. Nobody may while an open task or the ticket excludes them.
    pub(super) fn staff_role(&self, principal: &Principal, world: &World) -> Result<String, Refusal> {
        let mut tickets = self.record.memory.tickets.iter().chain(&self.record.memory.closed_ticket);
        if self.tasks.values().any(|task| task.is_open() && task.excludes(principal))
            || tickets.any(|ticket| principal.is_among(&ticket.excluded))
        {
            return Err(Refusal::NotAllowed);
        }
        let theirs =
            self.tasks.values().filter(|task| task.check_decider(principal).is_ok()).flat_map(|task| &task.roles);
        let mut roles = world.settings.support_role.iter().chain(theirs.clone()).map(String::as_str).chain([ADMINS]);
        // Somebody to whom a task was handed by name may hold none of its roles.
        let role = roles.find(|role| principal.roles.contains(*role)).or(theirs.map(String::as_str).next());
        role.map(str::to_owned).ok_or(Refusal::NotAllowed)
    }

    fn take_over(&mut self, actor: &Actor, world: &mut World) -> Result<RunId, Halt> {
        let principal = world.directory.principal(actor);
        let role = self.staff_role(&principal, world)?;
        let user = self.record.speaker.as_ref().ok_or_else(|| Refusal::no_such("chat"))?.account();
        match self.takeover() {
            Some(task) if task.is_visible_to(&principal) => return Ok(task.run_id),
            Some(_) => return Err(Refusal::Conflict("Another team has this conversation.".into()).into()),
            None if world.directory.blocked.contains(&user) => {
                return Err(Refusal::Conflict("This user is blocked, and could not answer.".into()).into());
            }
            None => {}
        }
        let is_present = self.record.last_message_at.is_some_and(|at| at + STILL_PRESENT > world.now)
            || self.active_runs().next().is_some();
        let is_reopened = self.reopen_ticket((principal.who, actor.surface), world);
        let trigger = if is_present && !is_reopened { "command" } else { Self::UNANNOUNCED };
        Ok(self.start_takeover(&role, trigger, world))
    }

    pub(super) fn start_takeover(&mut self, role: &str, trigger: &str, world: &mut World) -> RunId {
        let (user, state) = (self.speaker_principal(&[], world), Map::from_iter([("role".to_owned(), role.into())]));
        let run = self.make_root(RunId(world.new_id()), takeover_bundle(), trigger, user.as_ref(), state, world);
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
