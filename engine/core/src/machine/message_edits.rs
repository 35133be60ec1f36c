//! A user's edits of their messages. What a run has received stays as it was, and the edit joins the transcript.

use super::{Conversation, World};
use crate::{
    chat::{Received, TaskNotice, UserMessage},
    masking,
    task::TaskKind,
};

/// How many of the latest messages are known by their content.
const VERSIONS_KEPT: usize = 20;
/// Staff are told of this many edits for each request. Further ones are only in the timeline.
const MOST_NOTICES: u8 = 5;
pub(super) const HEADING: &str = "[Edited an earlier message, which now says:]";

impl Conversation {
    pub(super) fn receive_edit(&mut self, edit: &UserMessage, world: &World) -> Received {
        if !self.is_new_version(edit) {
            self.delete_files(&mut edit.attachments.clone());
            return Received::Ignored;
        }
        self.remember_version(edit);
        if let Some(index) = self.queued_original(edit) {
            let original = &mut self.record.memory.queued[index].message;
            original.text.clone_from(&edit.text);
            let mut replaced = std::mem::replace(&mut original.attachments, edit.attachments.clone());
            self.delete_files(&mut replaced);
            return Received::Stored;
        }
        self.file(
            UserMessage { text: format!("{HEADING}\n{}", edit.text), replied_to: None, ..edit.clone() },
            None,
            world.now,
        );
        masking::extend_to(&mut self.record.memory.masks, self.record.last_seq);
        self.report_missing_files(edit, world);
        let tasks = self.tasks.values().filter(|task| task.is_open() && task.kind != TaskKind::Takeover);
        let tasks: Vec<_> = tasks.cloned().collect();
        if !tasks.is_empty() && self.record.memory.edit_notices < MOST_NOTICES {
            self.record.memory.edit_notices += 1;
            tasks.iter().for_each(|task| self.tell_staff(task, task.cards.clone(), &TaskNotice::Edited));
        }
        if edit.addressed && self.takeover().is_none() {
            let phrases = self.phrases(world);
            self.notify(if tasks.is_empty() { &phrases.edit_too_late } else { &phrases.edit_passed_on }, None, world);
        }
        Received::Stored
    }

    /// Both platforms also report edits that change nothing. A message that is not known, such as a command or an
    /// old one, matters only while something is in progress.
    pub(super) fn is_new_version(&self, edit: &UserMessage) -> bool {
        let Some(version) = &edit.version else { return false };
        match self.record.memory.versions.iter().find(|known| known.id == version.id) {
            Some(known) => known.digest != version.digest,
            None => edit.addressed && self.active_runs().next().is_some(),
        }
    }

    /// Where the edited message is among those that wait.
    pub(super) fn queued_original(&self, edit: &UserMessage) -> Option<usize> {
        let id = &edit.version.as_ref()?.id;
        let mut versions = self.record.memory.queued.iter().map(|queued| queued.message.version.as_ref());
        versions.position(|version| version.is_some_and(|version| version.id == *id))
    }

    pub(super) fn remember_version(&mut self, message: &UserMessage) {
        self.forget_version(message);
        let versions = &mut self.record.memory.versions;
        versions.extend(message.version.clone());
        versions.drain(..versions.len().saturating_sub(VERSIONS_KEPT));
        self.record.changed = true;
    }

    pub(super) fn forget_version(&mut self, message: &UserMessage) {
        if let Some(version) = &message.version {
            self.record.memory.versions.retain(|known| known.id != version.id);
        }
    }
}
