//! The panel: one message in a chat, with the button of every pipeline that lists it.

use std::{sync::Arc, time::Duration};

use baton_core::{chat::Destination, ids::ConversationId};
use baton_engine::{outbox::Subject, retry_during_outage};
use indexmap::IndexSet;
use tokio::time::timeout;

use super::delivery::{Delivery, SendResult};
use crate::{
    button::ButtonData,
    document::Document,
    platform::{Button, Look, Post, Tone},
    sender::Sender,
};

/// Telegram does not report that a message was deleted, so a panel is looked for this often.
const INTERVAL: Duration = Duration::from_secs(600);

/// Has the panels drawn now, whenever the pipelines or the phrases change, and now and then.
pub async fn keep_panels(sender: Arc<Sender>) {
    let mut changes = sender.client.changes();
    loop {
        let drawn = contents(&sender);
        if let Err(error) = retry_during_outage(|| sender.client.draw_panels()).await {
            tracing::warn!("cannot draw the panels: {error}");
        }

        let reloaded = async {
            while changes.recv().await.is_ok_and(|it| !(it.pipelines || it.people) || contents(&sender) == drawn) {}
        };
        let _ = timeout(INTERVAL, reloaded).await;
    }
}

/// All that the panels are drawn from.
fn contents(sender: &Sender) -> String {
    let catalog = sender.client.catalog();
    let buttons = catalog.buttons().map(|(number, it)| (number, &it.text, &it.chats, it.form.is_empty()));
    format!("{:?} {}", Vec::from_iter(buttons), sender.client.settings().phrases.default.panel)
}

impl Delivery<'_> {
    pub(super) async fn panel(&self, id: ConversationId) -> SendResult {
        let catalog = self.sender.client.catalog();
        let lists_it = |chats: &[_]| matches!(&self.row.destination, Destination::Chat(chat) if chats.contains(chat));
        let here: Vec<_> = catalog.buttons().filter(|(_, button)| lists_it(&button.chats)).collect();
        if here.is_empty() {
            self.delete(&self.row.sent).await?;
            return Ok(vec![self.sent_parts_of(Subject::Panel(id), Vec::new(), None)]);
        }
        let texts: IndexSet<_> = here.iter().filter_map(|(_, button)| button.text.as_deref()).collect();
        let text = Vec::from_iter(texts).join("\n\n");
        let body = Document::markdown(if text.trim().is_empty() { &self.phrases.panel } else { &text });
        let buttons = here.iter().map(|(number, button)| Button::Press {
            label: button.label.clone(),
            data: ButtonData::Start { button: *number, with_form: !button.form.is_empty() }.to_string(),
            tone: Tone::Open,
        });
        let body = body.split(self.sender.platform.markup(Look::Notice)).into_iter().next().unwrap_or_default();
        let post = Post { look: Look::Notice, buttons: vec![buttons.collect()], ..body.into() };
        let sent = self.put(self.row.sent.first(), &post, 0).await?;
        Ok(vec![self.sent_parts_of(Subject::Panel(id), vec![sent], None)])
    }
}
