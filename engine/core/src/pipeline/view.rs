//! A run as expressions and templates read it.

use std::borrow::Cow;

use baton_expr::Scope;
use chrono::{DateTime, Utc};
use serde_json::{Map, Value, json};

use super::{Pipeline, Reserved, Work};
use crate::{
    chat::{Author, Message, Speaker},
    ids::{ConversationId, RunId},
    people::Roles,
};

/// Where and when a run is.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub pipeline: &'a Pipeline,
    pub run: RunId,
    pub conversation: ConversationId,
    pub speaker: Option<&'a Speaker>,
    /// Empty unless the node reads it.
    pub transcript: &'a [Message],
    pub roles: &'a Roles,
    pub now: DateTime<Utc>,
    pub work: &'a Work,
}

pub struct View<'a> {
    pub state: &'a Map<String, Value>,
    pub reserved: &'a Reserved,
    pub context: RunContext<'a>,
}

impl<'a> View<'a> {
    pub fn read(&self, name: &str) -> Option<Cow<'a, Value>> {
        if let Some(value) = self.state.get(name) {
            return Some(Cow::Borrowed(value));
        }
        let (reserved, context) = (self.reserved, self.context);
        let stored = |value| Some(Cow::Borrowed(value));
        Some(Cow::Owned(match name {
            "result" => return stored(&reserved.result),
            "output" => return stored(reserved.output()),
            "router_output" => return stored(&reserved.router_output),
            "printer_output" => return stored(&reserved.printer_output),
            "hitl_interrupt" => return stored(&reserved.hitl_interrupt),
            "parallel_tasks" => return stored(&reserved.parallel_tasks),
            "last_error" => return stored(&reserved.last_error),
            "hitl_decisions" => reserved.hitl_decisions.clone().into(),
            "session_id" => context.run.to_string().into(),
            "thread_id" => context.conversation.to_string().into(),
            "execution_finished" => reserved.finished.map_or(false.into(), |status| status.as_str().into()),
            "state_types" => context.pipeline.header.keys().map(|(name, key)| (name, key.kind.as_str())).collect(),
            "context_info" => self.context_info(),
            "chat_history" => self.transcript(|seq| seq <= reserved.history_end).collect(),
            "messages" => match &reserved.messages {
                Some((written, at)) => written.iter().cloned().chain(self.transcript(|seq| seq > *at)).collect(),
                None => self.transcript(|_| true).collect(),
            },
            _ => return None,
        }))
    }

    fn transcript(&self, wanted: impl Fn(i64) -> bool) -> impl Iterator<Item = Value> {
        self.context.transcript.iter().filter(move |message| wanted(message.seq)).map(|message| {
            let role = if message.author == Author::User { "user" } else { "assistant" };
            json!({ "role": role, "content": message.text_with_extras() })
        })
    }

    fn context_info(&self) -> Value {
        let (reserved, speaker) = (self.reserved, self.reserved.began_by.as_ref().or(self.context.speaker));
        let at_work = self.context.roles.iter().filter(|(_, role)| role.back_at(self.context.now).is_none());
        let requester = reserved.requester.as_ref();
        json!({
            "platform": speaker.map(|speaker| speaker.chat.platform),
            "chat_id": speaker.map(|speaker| &speaker.chat.id),
            "user_id": speaker.map(|it| it.user_id.clone()).or_else(|| requester.map(|who| who.identity.to_string())),
            "user_name": speaker.map(|speaker| &speaker.user_name).or(requester.map(|who| &who.name)),
            "language": reserved.chat_info.language,
            "message_id": reserved.chat_info.message_id,
            "server_id": reserved.chat_info.server,
            "chat_name": reserved.chat_info.name,
            "thread_title": reserved.chat_info.thread_title,
            "target": reserved.target,
            "requests": reserved.requests,
            "attachments": reserved.attachments,
            "reply_to": reserved.reply_to,
            "pipeline": self.context.pipeline.name,
            "trigger": reserved.trigger,
            "roles_at_work": at_work.map(|(name, _)| name).collect::<Vec<_>>(),
        })
    }
}

impl Scope for View<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.read(name)
    }

    fn now(&self) -> DateTime<Utc> {
        self.context.now
    }

    fn spend(&self, work: usize) -> bool {
        self.context.work.spend(work)
    }
}

/// A scope with a few names added or replaced.
pub(crate) struct Overlay<'a>(pub &'a Map<String, Value>, pub &'a dyn Scope);

impl Scope for Overlay<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.0.get(name).map(Cow::Borrowed).or_else(|| self.1.get(name))
    }

    fn now(&self) -> DateTime<Utc> {
        self.1.now()
    }

    fn spend(&self, work: usize) -> bool {
        self.1.spend(work)
    }
}
