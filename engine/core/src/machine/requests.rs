//! Requests that a trigger's `key` gathers into one run, which is mostly in another conversation than theirs.

use std::collections::BTreeSet;

use super::{Command, CommandInfo, Conversation, Halt, Reply, Run, Target, World};
use crate::{
    chat::TargetMessage,
    ids::RunId,
    limits,
    people::Identity,
    pipeline::{Cause, JoinedRequest},
};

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
        let is_new = |it: &&JoinedRequest| {
            conversation
                .run(self.run)
                .is_ok_and(|run| run.memory.reserved.requests.iter().all(|known| known.id != it.id))
        };
        let new = Vec::from_iter(self.requests.iter().filter(is_new).cloned());
        if !family.is_empty() && !new.is_empty() {
            conversation.record_input(self.run, Cause::Requests(new));
        }
        for (run, task) in family {
            let requesters = conversation.with_run(run, |_, run| {
                self.requests.iter().for_each(|request| run.add_request(request));
                run.later_requesters()
            });
            let Some(mut task) = task.and_then(|id| conversation.tasks.get(&id)).cloned() else { continue };
            let (fields, quorum) = (
                task.form.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
                (task.quorum, task.role_quorum.clone()),
            );
            task.later_requesters = requesters.unwrap_or_default();
            // A request must not change how many votes are needed, nor stop those that are being cast.
            if conversation.reword(&mut task, &fields, world).is_ok() {
                (task.quorum, task.role_quorum) = quorum;
            }
            conversation.save(task);
        }
        Ok(Reply::Ready(()))
    }
}

impl Run {
    pub(super) fn later_requesters(&self) -> Vec<Identity> {
        let later = self.memory.reserved.requests.iter().skip(1).filter_map(|request| request.by_id.clone());
        BTreeSet::from_iter(later).into_iter().collect()
    }

    fn add_request(&mut self, request: &JoinedRequest) {
        let requests = &mut self.memory.reserved.requests;
        let whole = Some(request).filter(|_| requests.len() < limits::REQUESTS_WITH_FIELDS);
        let (fields, target) = whole.map(|it| (it.fields.clone(), it.target.clone())).unwrap_or_default();
        let is_known = requests.iter().any(|it| it.id == request.id);
        if !is_known && requests.len() < limits::REQUESTS {
            requests.push(JoinedRequest { fields, target, ..request.clone() });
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
            by_id: run.memory.reserved.requester.as_ref().map(|who| who.identity.clone()),
            user_id,
            user_name,
            at: world.now,
            target: run
                .memory
                .reserved
                .target
                .clone()
                .map(|it| Box::new(TargetMessage { attachments: Vec::new(), ..*it })),
            fields: fields.map(|(key, value)| (key.clone(), value.clone())).collect(),
        }
    }
}
