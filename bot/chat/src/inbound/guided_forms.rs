//! A form filled in one reply at a time, where a platform has no modals.
//!
//! Progress is stored at every step, so a restart loses nothing. Nothing is done until the last answer is in,
//! and then the engine checks it all again.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    chat::{Chat, ChatInfo, Destination, TargetMessage},
    field::{Entry, Field, GuidedForm},
    ids::ConversationId,
    pipeline::ButtonTrigger,
};
use baton_engine::{
    PlatformClient,
    inbound::{InboundMessage, Origin},
    outbox::SentMessage,
    retry_during_outage,
};
use baton_text::shorten;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::{Form, InboundHandler, Reaction};
use crate::{
    button::{ButtonData, FormButton},
    document::Document,
    platform::{Button, Look, Post, Tone},
    retry::wait_briefly,
};

/// A longer form is better filled in on a page.
const MOST_FIELDS: usize = 10;

pub(super) struct OpenForms(Mutex<HashMap<ConversationId, Progress>>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Purpose {
    /// The data of the button that was pressed.
    Press(String),
    Command(String),
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    purpose: Purpose,
    title: String,
    #[serde(flatten)]
    form: GuidedForm,
    /// The open question: the number on its buttons, and its message.
    prompt: Option<(u32, SentMessage)>,
    /// What has been taken as an answer, and may be delivered again.
    taken: Vec<String>,
    touched_at: DateTime<Utc>,
    /// The group where it was asked for, if it has been moved to the direct chat.
    #[serde(default)]
    began_in: Option<Chat>,
    /// What its command was given with, which the answers in the direct chat are not.
    #[serde(default)]
    began_with: (ChatInfo, Option<Box<TargetMessage>>),
    /// The next question could not be sent.
    #[serde(default)]
    is_unasked: bool,
}

impl OpenForms {
    pub async fn load(client: &PlatformClient) -> baton_engine::Result<Self> {
        let stored = retry_during_outage(|| client.guided_forms(GuidedForm::LIFE)).await?.into_iter();
        Ok(Self(Mutex::new(
            stored.filter_map(|(id, progress)| Some((id, serde_json::from_value(progress).ok()?))).collect(),
        )))
    }

    fn get(&self, origin: &Origin) -> Option<Progress> {
        let mut forms = self.0.lock();
        forms.retain(|_, progress| progress.touched_at + GuidedForm::LIFE > Utc::now());
        (!forms.is_empty()).then(|| forms.get(&origin.speaker.conversation()).cloned())?
    }
}

impl InboundHandler {
    pub async fn guide_through(self: &Arc<Self>, origin: &Origin, form: Form) -> Reaction {
        if let ButtonData::Start { button, .. } = form.action {
            let name = ButtonTrigger::id(button);
            let placed = match self.place(origin, &name).await {
                Ok(placed) => placed,
                Err(error) => return Reaction::Refused(self.explain(origin, error)),
            };
            self.begin_form(&placed, Purpose::Command(name), form.title, GuidedForm::new(form.fields), None).await;
            return if placed.routing.began_in.is_some() { Reaction::Moved } else { Reaction::Nothing };
        }
        if form.fields.len() > MOST_FIELDS {
            return Reaction::Refused(self.form_in_inbox(origin, &form));
        }
        self.begin_form(
            origin,
            Purpose::Press(form.action.to_string()),
            form.title,
            GuidedForm::new(form.fields),
            None,
        )
        .await;
        Reaction::Nothing
    }

    pub(super) async fn begin_form(
        self: &Arc<Self>,
        origin: &Origin,
        purpose: Purpose,
        title: String,
        form: GuidedForm,
        fault: Option<String>,
    ) {
        let earlier = self.forms.get(origin);
        if earlier.as_ref().is_some_and(|earlier| earlier.taken.contains(&origin.id)) || !self.may_answer(origin) {
            return;
        }
        let (prompt, began_in) = (earlier.and_then(|earlier| earlier.prompt), origin.routing.began_in.clone());
        let progress = Progress {
            purpose,
            title,
            form,
            prompt,
            taken: Vec::new(),
            touched_at: Utc::now(),
            began_in,
            began_with: (origin.chat_info.clone(), origin.target.clone()),
            is_unasked: false,
        };
        self.advance(origin, progress, fault).await;
    }

    /// Asks the question that could not be sent before. Says whether a form is open.
    pub(super) async fn resume_form(self: &Arc<Self>, origin: &Origin) -> bool {
        let Some(progress) = self.forms.get(origin) else { return false };
        if !progress.is_unasked {
            return progress.prompt.is_some();
        }
        self.advance(origin, progress, None).await;
        true
    }

    /// In a group only a reply to the question counts, so that talk among staff never fills in a field.
    pub(super) async fn take_as_form_answer(self: &Arc<Self>, message: &InboundMessage) -> bool {
        let Some(mut progress) = self.forms.get(&message.origin) else { return false };
        if progress.taken.contains(&message.origin.id) {
            return true;
        }
        let Some((_, prompt)) = &progress.prompt else {
            return message.origin.is_direct() && self.resume_form(&message.origin).await;
        };
        if !message.replied.as_ref().map_or(message.origin.is_direct(), |replied| replied.id == prompt.id) {
            return false;
        }
        self.decline_files(&message.origin, &message.files);
        let fault = if message.text.trim().is_empty() {
            Some(self.phrases(&message.origin).form_reply.clone())
        } else {
            progress.form.fill(Some(message.text.clone()), &self.phrases(&message.origin)).err()
        };
        self.advance(&message.origin, progress, fault).await;
        true
    }

    pub(super) async fn take_step(self: &Arc<Self>, origin: &Origin, prompt: u32, step: FormButton) -> Reaction {
        let progress =
            self.forms.get(origin).filter(|it| it.prompt.as_ref().is_some_and(|(number, _)| *number == prompt));
        let phrases = self.phrases(origin);
        let Some(mut progress) = progress else { return Reaction::Refused(phrases.stale_button.clone()) };
        let filled = match step {
            FormButton::Cancel => {
                self.cancel_form(origin).await;
                return Reaction::Told(self.phrases(origin).form_cancelled.clone());
            }
            FormButton::Option(index) => {
                progress.form.fill(progress.form.options(&phrases).into_iter().nth(index), &phrases)
            }
            FormButton::Keep => progress.form.fill(None, &phrases),
            FormButton::KeepTheRest => {
                (0..progress.form.fields.len()).try_for_each(|_| progress.form.fill(None, &phrases))
            }
        };
        self.advance(origin, progress, filled.err()).await;
        Reaction::Nothing
    }

    /// Says whether there was a form to cancel.
    pub(super) async fn cancel_form(&self, origin: &Origin) -> bool {
        let Some(mut progress) = self.forms.get(origin) else { return false };
        if progress.prompt.is_none() {
            // Delivered again, the `/cancel` that closed the form must not go on to cancel a run.
            return progress.taken.contains(&origin.id);
        }
        self.withdraw(progress.prompt.take());
        self.keep(origin, progress).await;
        true
    }

    async fn advance(self: &Arc<Self>, origin: &Origin, mut progress: Progress, fault: Option<String>) {
        self.withdraw(progress.prompt.take());
        if !progress.form.fields.is_empty() {
            // Until the next question is out, nothing is an answer.
            self.forms.0.lock().remove(&origin.speaker.conversation());
            wait_briefly(self.clone().ask_next(origin.clone(), progress, fault)).await;
            return;
        }
        let entries = progress.form.entries();
        match &progress.purpose {
            Purpose::Command(name) => {
                let (mut origin, (chat_info, target)) = (origin.clone(), progress.began_with.clone());
                origin.chat_info = ChatInfo { is_direct: origin.is_direct(), ..chat_info };
                (origin.routing.began_in, origin.target) = (progress.began_in.clone(), target);
                self.start_pipeline(&origin, name, entries).await
            }
            Purpose::Press(data) => {
                let reaction = Box::pin(self.submit(origin, data, entries)).await;
                reaction.text().into_iter().for_each(|text| self.answer(origin, Document::plain(text)));
            }
        }
        self.keep(origin, progress).await;
    }

    async fn ask_next(self: Arc<Self>, origin: Origin, mut progress: Progress, fault: Option<String>) {
        let Some(field) = progress.form.fields.first() else { return };
        let number = rand::random();
        let question = self.question(&origin, &progress, field, number, fault);
        match self.sender.send_aside(&Destination::Chat(origin.speaker.chat.clone()), &question).await {
            Ok(sent) => progress.prompt = Some((number, sent)),
            Err(failure) => warn!(chat = %origin.speaker.chat, "cannot ask for a form's field: {failure}"),
        }
        progress.is_unasked = progress.prompt.is_none();
        self.keep(&origin, progress).await;
    }

    async fn keep(&self, origin: &Origin, mut progress: Progress) {
        progress.taken.push(origin.id.clone());
        progress.touched_at = Utc::now();
        let (conversation, stored) =
            (origin.speaker.conversation(), serde_json::to_value(&progress).unwrap_or_default());
        let _ = retry_during_outage(|| self.client().keep_guided_form(conversation, stored.clone())).await;
        self.forms.0.lock().insert(conversation, progress);
    }

    fn withdraw(&self, prompt: Option<(u32, SentMessage)>) {
        if let Some((_, sent)) = prompt {
            let platform = self.sender.platform.clone();
            tokio::spawn(async move { platform.delete(&sent).await });
        }
    }

    fn question(
        &self,
        origin: &Origin,
        progress: &Progress,
        field: &Field,
        prompt: u32,
        fault: Option<String>,
    ) -> Post {
        let phrases = self.phrases(origin);
        let mut body = if origin.is_direct() {
            Document::default()
        } else {
            Document::default().code(&origin.speaker.user_name).text(" · ")
        };
        body = body.text(&shorten(&progress.title, 200)).text("\n");
        body = fault.iter().fold(body, |body, fault| body.text("⚠️ ").text(&shorten(fault, 500)).text("\n"));
        body = body.bold(&shorten(&field.label, 200));
        body =
            field.description.iter().fold(body, |body, description| body.text("\n").text(&shorten(description, 500)));
        if !field.value.is_null() {
            body = body.text(&format!("\n{} ", phrases.form_now)).code(&shorten(&field.text(), 1000));
        }
        body = body.text("\n").italic(&phrases.form_reply);

        let button = |label: &str, step| Button::Press {
            label: shorten(label, 60),
            data: ButtonData::Form { prompt, step }.to_string(),
            tone: Tone::Neutral,
        };
        let choices = progress
            .form
            .options(&phrases)
            .into_iter()
            .enumerate()
            .map(|(index, option)| button(&option, FormButton::Option(index)));
        let keep = can_keep(field).then(|| {
            button(if field.value.is_null() { &phrases.button_skip } else { &phrases.button_keep }, FormButton::Keep)
        });
        let keep_the_rest = (progress.form.fields.len() > 1 && progress.form.fields.iter().all(can_keep))
            .then(|| button(&phrases.button_keep_the_rest, FormButton::KeepTheRest));
        let others = keep.into_iter().chain(keep_the_rest).chain([button(&phrases.button_cancel, FormButton::Cancel)]);
        let body = body.split(self.sender.platform.markup(Look::Notice)).into_iter().next().unwrap_or_default();
        Post { look: Look::Notice, buttons: vec![choices.collect(), others.collect()], ..body.into() }
    }
}

fn can_keep(field: &Field) -> bool {
    field.accept(&Entry::Value(field.value.clone())).is_ok()
}
