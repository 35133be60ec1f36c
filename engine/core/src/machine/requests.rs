//! Requests that a trigger's `key` gathers into one run, which is mostly in another conversation than theirs.

use serde_json::Map;

use super::{Command, CommandInfo, Conversation, Halt, Reply, Run, Target, World};
use crate::{ids::RunId, limits, pipeline::JoinedRequest};

/// Each has been committed by its own conversation. One that the run has already is passed over.
pub struct AddRequests {
    pub run: RunId,
    pub requests: Vec<JoinedRequest>,
}

impl Command for AddRequests {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Run(self.run))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        let is_of_it = |run: &&Run| conversation.lineage(run).any(|it| it.id == self.run);
        let family: Vec<_> = conversation.active_runs().filter(is_of_it).map(|run| (run.id, run.own_task())).collect();
        family.iter().try_for_each(|(run, _)| conversation.ready_to_visit(*run))?;
        for (run, task) in family {
            conversation.with_run(run, |_, run| self.requests.iter().for_each(|request| run.add_request(request)));
            let Some(mut task) = task.and_then(|id| conversation.tasks.get(&id)).cloned() else { continue };
            let (fields, quorum) = (
                task.form.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
                (task.quorum, task.role_quorum.clone()),
            );
            let before = (task.title.clone(), task.instructions.clone(), task.priority);
            // A request must not change how many votes are needed, nor stop those that are being cast.
            if conversation.reword(&mut task, &fields, world).is_ok()
                && before != (task.title.clone(), task.instructions.clone(), task.priority)
            {
                (task.quorum, task.role_quorum) = quorum;
                conversation.save(task);
            }
        }
        Ok(Reply::Ready(()))
    }
}

impl Run {
    fn add_request(&mut self, request: &JoinedRequest) {
        let requests = &mut self.memory.reserved.requests;
        let fields = if requests.len() < limits::REQUESTS_WITH_FIELDS { request.fields.clone() } else { Map::new() };
        let is_known = requests.iter().any(|it| it.id == request.id);
        if !is_known && requests.len() < limits::REQUESTS {
            requests.push(JoinedRequest { fields, ..request.clone() });
        }
    }
}

impl Conversation {
    /// What `run`, which has not begun, is asked for.
    pub(super) fn request_of(&self, run: &Run, world: &World) -> JoinedRequest {
        let context = self.view_of(run, world).read("context_info").unwrap_or_default();
        let [user_id, user_name] = ["user_id", "user_name"].map(|key| context[key].as_str().map(str::to_owned));
        let fields = run.state.iter().filter(|(key, _)| run.pipeline.header.inputs.contains_key(*key));

        JoinedRequest {
            id: run.id,
            user_id,
            user_name,
            at: world.now,
            fields: fields.map(|(key, value)| (key.clone(), value.clone())).collect(),
        }
    }
}
