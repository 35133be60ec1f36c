//! A live chat's messages under its card: in a thread on the card, or else as replies to it.

use baton_core::{
    chat::{Author, Destination},
    task::Task,
};
use baton_engine::outbox::{Relayed, Subject};

use super::delivery::{Delivery, SendResult, stored};
use crate::{
    document::Document,
    platform::{Failure, Look, Post},
};

impl Delivery<'_> {
    pub(super) async fn relay(&self, task: &Task, seq: i64) -> SendResult {
        if self.is_withheld(task).await? || !self.may_still_see(task).await {
            return Ok(Vec::new());
        }
        let (client, phrases) = (&self.sender.client, self.phrases);
        let Some(Relayed { message, user_name, card }) =
            stored(|| client.relayed(task, seq, &self.row.destination)).await?
        else {
            return Ok(Vec::new());
        };
        let link = Document::markdown(&self.sender.task_link(task.id));
        let (body, files) = match &message {
            Some(message) => {
                // The first line is Baton's own, so no text can pass for somebody else's.
                let mark = if message.author == Author::User { "💬 " } else { "↩️ " };
                let writer = Document::plain(mark).code(&baton_text::shorten(message.writer(&user_name), 64));
                (writer.text("\n").then(&Document::quoted(message.markdown())), &message.attachments[..])
            }
            None => (Document::plain(&phrases.relay_withheld).text("\n").then(&link), &[][..]),
        };
        let parts = body.split(self.sender.platform.markup(Look::Notice)).into_iter();
        let mut posts: Vec<_> = parts.map(|body| Post { look: Look::Notice, ..body.into() }).collect();
        posts.extend(self.file_posts(files, &Document::plain("\n").then(&link)).await?);

        // The card has told staff of the chat already, so only what the user writes afterwards makes a sound.
        let is_news = message.is_none_or(|it| it.author == Author::User && it.at > task.opened_at);
        posts.iter_mut().for_each(|post| post.is_silent = !is_news || task.quiet_until.is_some());
        let subject = Subject::Relay(task.id, seq);
        if let Some(thread) = self.thread_on_card(task, &card).await? {
            match self.send_parts(&thread, &posts, subject).await {
                Err(Failure::ThreadGone) => {}
                outcome => return outcome,
            }
        }
        posts.iter_mut().for_each(|post| post.reply_to = Some(card.id.clone()));
        self.send_parts(&self.row.destination, &posts, subject).await
    }

    async fn thread_on_card(
        &self,
        task: &Task,
        card: &baton_engine::outbox::SentMessage,
    ) -> Result<Option<Destination>, Failure> {
        let Some(threads) = self.sender.platform.threads() else { return Ok(None) };
        let (thread, is_new) = match threads.open_on(card, &task.title).await {
            Ok(Some((thread, is_new))) => (Destination::Chat(thread), is_new),
            Err(Failure::Refused(why)) => {
                tracing::warn!(to = %self.row.destination, "a live chat gets replies to its card, and no thread: {why}");
                return Ok(None);
            }
            Ok(None) | Err(Failure::Gone) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        if is_new {
            let hint = Document::markdown(&self.phrases.relay_thread);
            let _ = self.sender.tell(&thread, &hint, None).await;
        }
        Ok(Some(thread))
    }

    /// Sends those that an earlier try has not.
    async fn send_parts(&self, to: &Destination, posts: &[Post], subject: Subject) -> SendResult {
        let mut sent = self.row.sent.clone();
        for (index, post) in posts.iter().enumerate().skip(sent.len()) {
            sent.push(self.sender.send(to, post, &self.nonce(index)).await?);
            if index + 1 < posts.len() {
                let so_far = [self.sent_parts_of(subject, sent.clone(), None)];
                stored(|| self.sender.client.record(&so_far)).await?;
            }
        }
        Ok(vec![self.sent_parts_of(subject, sent, None)])
    }
}
