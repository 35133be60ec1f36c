//! Commands that are about a message, which is copied before anything else happens: its author may delete it.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    Refusal,
    chat::TargetMessage,
    field::{Entries, GuidedForm},
    ids::{self, ConversationId},
};
use baton_engine::{
    Result,
    inbound::{Origin, Replied},
    retry_during_outage,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::{Arguments, Form, InboundHandler, Reaction, messages::Source};
use crate::{button::ButtonData, pruning::make_room};

/// By the number of a form: locked while its message is being copied.
pub(super) type Copying = Mutex<HashMap<u64, Arc<tokio::sync::Mutex<()>>>>;

impl InboundHandler {
    pub(super) async fn copy_target(
        &self,
        placed: &Origin,
        name: &str,
        replied: &Replied,
    ) -> Result<Box<TargetMessage>> {
        self.check_start(placed, name).await?;
        if !self.may_answer(placed) {
            return Err(Refusal::Conflict(self.phrases(placed).too_many_messages.clone()).into());
        }
        Ok(Box::new(self.router.copy_target(&Source::new(self, placed), placed, replied).await?))
    }

    /// The form of the command `name`, if it has one. Hand the guard to [`Self::keep_target`] once it is shown.
    pub async fn form_about(&self, origin: &Origin, name: &str, number: u64) -> Option<(Form, OwnedMutexGuard<()>)> {
        let fields =
            self.client().slash_command(name).filter(|it| !it.fields.is_empty() && !self.is_blocked(origin))?.fields;
        self.check_start(origin, name).await.ok()?;
        let mut copying = self.copying.lock();
        make_room(&mut copying, &number, |copy| Arc::strong_count(copy) > 1);
        let guard = copying.entry(number).or_default().clone().try_lock_owned().ok()?;
        Some((Form { title: name.to_owned(), fields, task: None, action: ButtonData::About(number) }, guard))
    }

    /// Stores the copy for as long as the form may be open.
    pub async fn keep_target(
        &self,
        origin: &Origin,
        (name, number): (&str, u64),
        replied: &Replied,
        _copying: OwnedMutexGuard<()>,
    ) {
        let keep = async {
            let kept = json!([name, self.copy_target(&self.place(origin, name).await?, name, replied).await?]);
            retry_during_outage(|| self.client().keep_guided_form(kept_under(origin, number), kept.clone())).await
        };
        keep.await.unwrap_or_else(|error| tracing::debug!("the message of a command was not copied: {error}"));
    }

    pub(super) async fn submit_about(
        self: &Arc<Self>,
        origin: &Origin,
        number: u64,
        entries: Entries,
    ) -> Result<Reaction> {
        let copy = self.copying.lock().get(&number).cloned().unwrap_or_default();
        let (_copied, id) = (copy.lock().await, kept_under(origin, number));
        let open = retry_during_outage(|| self.client().guided_forms(GuidedForm::LIFE)).await?;
        let kept = open.into_iter().find(|(of, _)| *of == id).and_then(|(_, kept)| serde_json::from_value(kept).ok());
        let Some((name, target)): Option<(String, _)> = kept else {
            return Ok(Reaction::Refused(self.phrases(origin).try_again.clone()));
        };
        let answer =
            self.private_command(&Origin { target, ..origin.clone() }, &name, Arguments::Named(entries), None).await;
        retry_during_outage(|| self.client().keep_guided_form(id, Value::Null)).await?;
        Ok(Reaction::Answered(answer))
    }
}

/// With its user in it, so that nobody else's form can name it.
fn kept_under(origin: &Origin, number: u64) -> ConversationId {
    ConversationId(ids::derive(&["target", &origin.speaker.account().to_string(), &number.to_string()]))
}
