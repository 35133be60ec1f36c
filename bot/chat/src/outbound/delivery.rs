//! Delivers one outbox entry.

use std::hash::{DefaultHasher, Hash, Hasher};

use baton_core::{
    Phrases,
    chat::{Attachment, Author, Destination, Options, Outbound, OutboundMessage, Rating, TaskNotice},
    people::{Actor, Member},
    task::{Task, TaskStatus},
};
use baton_engine::{
    outbox::{MessageContent, OutboxEntry, SentMessage, SentParts, Subject},
    retry_during_outage,
};
use baton_text::shorten;

use super::drafts::Drafts;
use crate::{
    button::ButtonData,
    card::CardRenderer,
    document::Document,
    platform::{Button, Failure, File, Look, Post, Tone},
    sender::Sender,
};

pub(super) type SendResult = Result<Vec<SentParts>, Failure>;

pub(super) struct Delivery<'a> {
    pub sender: &'a Sender,
    pub row: &'a OutboxEntry,
    /// In the user's language, if the entry is for them.
    pub phrases: &'a Phrases,
}

pub async fn run(sender: &Sender, drafts: &Drafts, row: &OutboxEntry) -> SendResult {
    let language = match row.outbound {
        Some(Outbound::Message(_) | Outbound::CloseQuestion { .. } | Outbound::Thread(_)) => {
            stored(|| sender.client.language_of(row.conversation)).await?
        }
        _ => None,
    };
    let settings = sender.client.settings();
    let delivery = Delivery { sender, row, phrases: settings.phrases.of(language.as_deref()) };
    let unreadable = || Failure::Refused("it cannot be read: it is damaged, or a newer Baton wrote it".into());
    match (row.outbound.as_ref().ok_or_else(unreadable)?, &row.content, &row.task) {
        (Outbound::DiscardDraft(call), ..) => {
            delivery.delete(&row.sent).await?;
            Ok(vec![delivery.sent_parts_of(Subject::Draft(*call), Vec::new(), None)])
        }
        (Outbound::Message(message), Some(content), _) => match delivery.message(message, content, drafts).await {
            Err(Failure::ThreadGone) if content.author != Author::Elsewhere => delivery.go_on_without_thread().await,
            Err(failure @ Failure::Refused(_)) if content.author == Author::Staff => {
                if let Some(user) = stored(|| sender.client.reply_refused(row.conversation)).await? {
                    sender.invite(&user, language.as_deref()).await;
                }
                Err(failure)
            }
            outcome => outcome,
        },
        (Outbound::Relay { seq, .. }, _, Some(task)) => delivery.relay(task, *seq).await,
        (Outbound::Thread(change), ..) => delivery.change_thread(change).await,
        (Outbound::Panel(id), ..) => delivery.panel(*id).await,
        (Outbound::CloseQuestion { .. }, Some(content), _) => delivery.close_question(content).await,
        (Outbound::Card { .. }, _, Some(task)) => delivery.card(task).await,
        (Outbound::TaskNotice { notice, .. }, _, Some(task)) => delivery.notice(task, notice).await,
        // It has been erased since.
        _ => Ok(Vec::new()),
    }
}

impl Delivery<'_> {
    async fn message(&self, message: &OutboundMessage, content: &MessageContent, drafts: &Drafts) -> SendResult {
        let subject = Subject::Message(message.replaces.unwrap_or(message.seq));
        let mut posts = self.posts(content, Document::default());
        if let Some(last) = posts.last_mut() {
            last.buttons = vec![buttons(message)];
            let is_open_question = message.options.as_ref().is_some_and(|options| options.labels.is_empty());
            last.answer_button = (is_open_question || content.author == Author::Staff).then(|| Button::Press {
                label: self.phrases.button_answer.clone(),
                data: ButtonData::Answer(message.conversation, message.seq).to_string(),
                tone: Tone::Open,
            });
        }
        let is_in_own_chat =
            content.author != Author::Elsewhere && matches!(self.row.destination, Destination::Chat(_));
        if let Some(first) = posts.first_mut().filter(|_| is_in_own_chat) {
            first.reply_to = self.row.anchor.clone();
        }
        posts.extend(self.file_posts(&content.attachments, &Document::default()).await?);
        if let Some(span) = message.transcript {
            posts.extend(self.transcript_posts(span).await?);
        }
        let labels = message.options.as_ref().and_then(|options| serde_json::to_string(&options.labels).ok());
        let draft = match message.draft {
            Some(call) => drafts.finish(call).await.or_else(|| self.row.draft.clone()),
            None => None,
        };
        // What an earlier try has sent is left alone, and what an edit replaces is written over.
        let mut parts = self.row.sent.clone();
        let done = if message.replaces.is_some() { 0 } else { parts.len() };
        parts.extend(draft.filter(|_| parts.is_empty()));
        // Once the first part is written over the draft, that is no draft to be discarded any more.
        let sent_parts = |parts, labels| -> Vec<_> {
            let spent_draft = message.draft.map(|call| self.sent_parts_of(Subject::Draft(call), Vec::new(), None));
            [self.sent_parts_of(subject, parts, labels)].into_iter().chain(spent_draft).collect()
        };
        for (index, post) in posts.iter().enumerate().skip(done) {
            let sent = self.put(parts.get(index), post, index).await?;
            parts.splice(index..parts.len().min(index + 1), [sent]);
            if index + 1 < posts.len() {
                let so_far = sent_parts(parts.clone(), None);
                let _ = retry_during_outage(|| self.sender.client.record(&so_far)).await;
            }
        }
        self.delete(&parts.split_off(posts.len().min(parts.len()))).await?;
        Ok(sent_parts(parts, labels))
    }

    /// A post for each file. One that the platform would not take is named instead, before `ending`.
    pub(super) async fn file_posts(&self, files: &[Attachment], ending: &Document) -> Result<Vec<Post>, Failure> {
        let (client, platform, mut posts) = (&self.sender.client, self.sender.platform.name(), Vec::new());
        for Attachment { id, name, media_type, missing, text, .. } in files {
            let (phrases, reason) = (self.phrases, missing.as_ref().unwrap_or(&self.phrases.file_not_here));
            let words =
                |phrase| Phrases::fill(phrase, &[("name", name), ("platform", platform.title()), ("reason", reason)]);
            let bytes = stored(|| client.file(self.row.conversation, *id)).await?;
            posts.push(match bytes.or_else(|| text.clone().map(String::into_bytes)) {
                None => Document::plain(&words(&phrases.file_missing)).into(),
                Some(bytes) if bytes.len() as u64 > platform.file_bytes() => {
                    Document::plain(&words(&phrases.file_too_large)).then(ending).into()
                }
                Some(bytes) => {
                    let file = File { name: name.clone(), media_type: media_type.clone(), bytes: bytes.into() };
                    Post { file: Some(file), ..Post::default() }
                }
            });
        }
        Ok(posts)
    }

    /// One file, unless the transcript is larger than the platform takes.
    async fn transcript_posts(&self, span: (i64, i64)) -> Result<Vec<Post>, Failure> {
        let mut text = stored(|| self.sender.client.transcript(self.row.conversation, span)).await?;
        let mut posts = Vec::new();
        while !text.is_empty() {
            let rest = text.split_off(text.floor_char_boundary(self.sender.platform.name().file_bytes() as usize));
            let bytes = std::mem::replace(&mut text, rest).into();
            let file = File { name: "transcript.txt".into(), media_type: "text/plain".into(), bytes };
            posts.push(Post { file: Some(file), ..Post::default() });
        }
        Ok(posts)
    }

    /// Takes the buttons away, and shows which was chosen.
    async fn close_question(&self, content: &MessageContent) -> SendResult {
        let labels: Vec<String> =
            self.row.drawn.as_ref().and_then(|labels| serde_json::from_str(labels).ok()).unwrap_or_default();
        let chosen = labels
            .iter()
            .find(|label| content.answer.as_ref().is_some_and(|it| it.to_lowercase() == label.to_lowercase()));
        let mut posts = self.posts(content, Document::default());
        if let Some(chosen) = chosen {
            let marked = self.posts(content, Document::plain("\n\n✓ ").bold(&shorten(chosen, 100)));
            posts = if marked.len() == posts.len() { marked } else { posts };
        }
        match self.row.sent.last().zip(posts.last()) {
            Some((sent, post)) => best_effort(self.sender.platform.edit(sent, post).await).map(|()| Vec::new()),
            None => Ok(Vec::new()),
        }
    }

    async fn card(&self, task: &Task) -> SendResult {
        let renderer = self.renderer(task, self.phrases);
        let is_withheld = self.is_withheld(task).await?;
        if is_withheld && self.row.sent.is_empty() {
            return Ok(Vec::new());
        }
        let is_withdrawn = is_withheld || (!self.row.sent.is_empty() && !self.may_still_see(task).await);
        let mut post = if is_withdrawn { renderer.withdrawn() } else { renderer.card() };
        let mut hasher = DefaultHasher::new();
        format!("{post:?}").hash(&mut hasher);
        let drawn = Some(hasher.finish().to_string());
        let sent = match self.row.sent.first() {
            // Several changes in a row are all drawn by the first of their rows.
            Some(_) if drawn == self.row.drawn => return Ok(Vec::new()),
            Some(sent) if is_withdrawn || !task.is_open() => match self.sender.platform.edit(sent, &post).await {
                Ok(()) => sent.clone(),
                Err(Failure::Gone) => return Ok(Vec::new()),
                Err(Failure::Moved(_)) => self.put(None, &post, 0).await?,
                Err(failure) => return Err(failure),
            },
            // It was withdrawn before any card was sent.
            None if task.quiet_until.is_some() && task.status == TaskStatus::Cancelled => return Ok(Vec::new()),
            existing => {
                post.is_silent = task.quiet_until.is_some();
                post.pings = if post.is_silent { Vec::new() } else { self.pings(task) };
                self.put(existing, &post, 0).await?
            }
        };
        // A send may be a repeat, which the platform answers with the card as it was first drawn.
        let drawn = drawn.filter(|_| self.row.sent.first() == Some(&sent));
        Ok(vec![self.sent_parts_of(Subject::Card(task.id), vec![sent], drawn)])
    }

    /// Whether somebody whom the task excludes can read this chat. The engine then finds the card another way.
    pub(super) async fn is_withheld(&self, task: &Task) -> Result<bool, Failure> {
        let (client, Destination::Chat(chat)) = (&self.sender.client, &self.row.destination) else { return Ok(false) };
        if task.withheld_from.contains(chat) {
            return Ok(true);
        }
        for account in task.excluded_accounts(chat.platform, &client.directory()) {
            if self.sender.platform.can_read(&self.sender.client.current(chat), &account).await? {
                return stored(|| client.withhold_task(task.id, chat.clone())).await.map(|()| true);
            }
        }
        Ok(false)
    }

    /// A card stays where it was posted, while the task may be handed on and its readers may lose their role.
    pub(super) async fn may_still_see(&self, task: &Task) -> bool {
        let client = &self.sender.client;
        match &self.row.destination {
            Destination::Direct(account) => task
                .is_visible_to(&client.client(Actor::account(account.clone(), String::new(), None)).principal().await),
            Destination::Chat(chat) => {
                let (settings, here) = (client.settings(), self.sender.client.current(chat));
                let roles = task.roles.iter().filter_map(|role| settings.roles.get(role));
                roles.flat_map(|role| &role.channels).any(|channel| self.sender.client.current(channel) == here)
            }
        }
    }

    async fn notice(&self, task: &Task, notice: &TaskNotice) -> SendResult {
        if !task.is_open() && !matches!(notice, TaskNotice::Mentioned { .. }) {
            return Ok(Vec::new());
        }
        let is_only_a_link = matches!(notice, TaskNotice::Private | TaskNotice::Stranded { .. });
        if !is_only_a_link && self.is_withheld(task).await? {
            return Ok(Vec::new());
        }
        let mut post = self.renderer(task, self.phrases).notice(notice);
        if matches!(notice, TaskNotice::Reminder | TaskNotice::Escalated) {
            post.pings = self.pings(task);
        }
        post.is_silent = task.quiet_until.is_some()
            && matches!(notice, TaskNotice::Private | TaskNotice::Stranded { .. } | TaskNotice::Edited);
        let sent = self.put(None, &post, 0).await?;
        Ok(vec![self.sent_parts_of(Subject::Notice(task.id, self.row.id), vec![sent], None)])
    }

    fn renderer<'a>(&'a self, task: &'a Task, phrases: &'a Phrases) -> CardRenderer<'a> {
        CardRenderer { platform: &*self.sender.platform, phrases, task, link: self.sender.task_link(task.id) }
    }

    /// The platform's own roles behind the task's roles, in those roles' channels.
    fn pings(&self, task: &Task) -> Vec<Member> {
        let (Destination::Chat(chat), true) = (&self.row.destination, task.is_open()) else { return Vec::new() };
        let settings = self.sender.client.settings();
        let roles =
            task.roles.iter().filter_map(|role| settings.roles.get(role)).filter(|role| role.channels.contains(chat));
        roles
            .flat_map(|role| &role.members)
            .filter(|member| matches!(member, Member::PlatformRole(..)))
            .cloned()
            .collect()
    }

    fn posts(&self, content: &MessageContent, ending: Document) -> Vec<Post> {
        let opening = match (&content.name, content.author) {
            (Some(name), Author::Staff) => {
                Document::default().bold(&Phrases::fill(&self.phrases.staff_reply, &[("name", name)])).text("\n")
            }
            _ => Document::default(),
        };
        let whole = opening
            .then(&Document::markdown(content.author.markdown(&content.text, content.layout.as_ref())))
            .then(&ending);
        whole.split(self.sender.platform.markup(Look::Reply)).into_iter().map(Post::from).collect()
    }

    /// Edits `existing`, or sends afresh if there is none any more.
    pub(super) async fn put(
        &self,
        existing: Option<&SentMessage>,
        post: &Post,
        part: usize,
    ) -> Result<SentMessage, Failure> {
        if let Some(sent) = existing {
            match self.sender.platform.edit(sent, post).await {
                Err(Failure::Gone | Failure::Moved(_)) => {}
                edited => return edited.map(|()| sent.clone()),
            }
        }
        self.sender.send(&self.row.destination, post, &self.nonce(part)).await
    }

    /// The time tells this row from the one with the same id in another database.
    pub(super) fn nonce(&self, part: usize) -> String {
        format!("{:08x}{:x}-{part:x}", self.row.queued_at.timestamp_micros() as u32, self.row.id)
    }

    pub(super) async fn delete(&self, messages: &[SentMessage]) -> Result<(), Failure> {
        for sent in messages {
            best_effort(self.sender.platform.delete(sent).await)?;
        }
        Ok(())
    }

    pub(super) fn sent_parts_of(&self, subject: Subject, parts: Vec<SentMessage>, drawn: Option<String>) -> SentParts {
        SentParts {
            conversation: self.row.conversation,
            subject,
            destination: self.row.destination.clone(),
            parts,
            drawn,
        }
    }
}

/// Asks the engine. If that fails, the entry is tried again.
pub(super) async fn stored<T, F: Future<Output = baton_engine::Result<T>>>(
    ask: impl FnMut() -> F,
) -> Result<T, Failure> {
    retry_during_outage(ask).await.map_err(|error| Failure::Passing(error.to_string()))
}

/// Tidying up is worth another try, and is nobody's problem if it cannot be done.
fn best_effort(outcome: Result<(), Failure>) -> Result<(), Failure> {
    match outcome {
        Err(Failure::Gone | Failure::Moved(_) | Failure::Refused(_)) => Ok(()),
        other => other,
    }
}

fn buttons(message: &OutboundMessage) -> Vec<Button> {
    let &OutboundMessage { conversation, seq, .. } = message;
    let options = message.options.iter().flat_map(|Options { run, labels }| {
        labels.iter().enumerate().map(move |(index, label)| Button::Press {
            label: if label.trim().is_empty() { "…".into() } else { shorten(label, 80) },
            data: ButtonData::Choose { run: *run, seq, index }.to_string(),
            tone: Tone::Open,
        })
    });
    let ratings = [true, false].into_iter().filter(|_| message.feedback).map(|is_good| Button::Press {
        label: Rating::button(is_good).into(),
        data: ButtonData::Rate { conversation, seq, is_good }.to_string(),
        tone: Tone::Neutral,
    });
    options.chain(ratings).collect()
}
