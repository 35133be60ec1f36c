//! What staff say to the user.

use serde_json::json;

use super::{Conversation, World, relay::is_anonymous, written};
use crate::{
    Refusal,
    chat::{Outbound, Surface, ThreadChange},
    limits,
    people::{Identity, Principal, Who},
    task::{StaffReply, Task},
};

impl Conversation {
    pub(super) fn reply(
        &mut self,
        task: &Task,
        (by, surface): (&Principal, Surface),
        reply: &StaffReply,
        world: &World,
    ) -> Result<(), Refusal> {
        task.check_decider(by)?;
        let user =
            self.record.speaker.as_ref().ok_or_else(|| Refusal::Conflict("No chat is behind this task.".into()))?;
        let (platform, files) = (user.chat.platform, &reply.files);
        if files.len() > limits::REPLY_FILES {
            return Err(Refusal::Invalid(format!("A reply can have at most {} files.", limits::REPLY_FILES)));
        }
        files.iter().try_for_each(|file| platform.check_file(&file.name, file.size))?;
        let is_only_files = !files.is_empty() && reply.text.trim().is_empty();
        let text = if is_only_files { String::new() } else { written(&reply.text, limits::MESSAGE_BYTES)? };
        if reply.privately {
            if !task.requester.as_ref().is_none_or(|who| self.is_own_user(who, world)) {
                let refusal =
                    "Somebody else began this thread, so the chat cannot move to the asker's direct messages.";
                return Err(Refusal::Conflict(refusal.into()));
            }
            self.divert_if_public();
        }
        self.readmit_owner();
        let mut roles = task.roles.iter().chain(&by.roles);
        let alias = roles.find(|role| world.settings.roles.get(*role).is_some_and(|role| role.anonymous));
        let seq = self.file_from_staff(alias.unwrap_or(&by.who.name), text, files.clone(), None, world);
        self.post_to_user(Outbound::Message(self.outbound(seq)));
        self.log_reply(task, (by.who.clone(), surface), seq, world);
        Ok(())
    }

    fn is_own_user(&self, who: &Who, world: &World) -> bool {
        self.speaker_principal(&[], world).is_some_and(|user| user.is(&who.identity))
    }

    pub(super) fn log_reply(&mut self, task: &Task, by: (Who, Surface), seq: i64, world: &World) {
        self.log(task, "replied", Some(by), world).detail = json!({ "seq": seq });
    }

    /// Lets whoever now holds the task into the ticket's thread, unless they must stay unknown there.
    pub(super) fn admit_to_thread(&mut self, task: &Task, holder: &Identity, world: &World) {
        let platform = self.record.speaker.as_ref().map(|user| user.chat.platform);
        let account = world.directory.accounts(holder).into_iter().find(|it| Some(it.platform) == platform);
        if let Some(account) = account.filter(|_| !is_anonymous(task, world)) {
            self.change_thread(ThreadChange::Add(account));
        }
    }
}
