//! Carries out one row of the outbox.

use std::hash::{DefaultHasher, Hash, Hasher};

use baton_core::{
    Phrases,
    chat::{Author, Destination, Options, OutgoingMessage, Parcel, TaskNotice},
    people::{Actor, Member},
    task::{Task, TaskStatus},
};
use baton_engine::outbox::{Consignment, Errand, Letter, Showing, Shown, Subject};
use baton_text::shorten;

use super::drafts::Drafts;
use crate::{
    button::Action,
    card::Artist,
    document::Document,
    platform::{Button, Failure, Look, Post, Tone},
    retry::insist,
    sender::Outlet,
};

type Outcome = Result<Vec<Showing>, Failure>;

struct Trip<'a> {
    outlet: &'a Outlet,
    row: &'a Consignment,
}

pub async fn run(outlet: &Outlet, drafts: &Drafts, row: &Consignment) -> Outcome {
    let trip = Trip { outlet, row };
    let parcel = match &row.errand {
        None => return Err(Failure::Refused("it cannot be read: it is damaged, or a newer Baton wrote it".into())),
        Some(Errand::DiscardDraft(call)) => {
            trip.delete(&row.shown).await?;
            return Ok(vec![trip.showing(Subject::Draft(*call), Vec::new(), None)]);
        }
        Some(Errand::Parcel(parcel)) => parcel,
    };
    match (parcel, &row.letter, &row.task) {
        (Parcel::Message(message), Some(letter), _) => trip.message(message, letter, drafts).await,
        (Parcel::CloseQuestion { .. }, Some(letter), _) => trip.close_question(letter).await,
        (Parcel::Card { .. }, _, Some(task)) => trip.card(task).await,
        (Parcel::TaskNotice { notice, .. }, _, Some(task)) => trip.notice(task, notice).await,
        // It has been erased since.
        _ => Ok(Vec::new()),
    }
}

impl Trip<'_> {
    async fn message(&self, message: &OutgoingMessage, letter: &Letter, drafts: &Drafts) -> Outcome {
        let subject = Subject::Message(message.replaces.unwrap_or(message.seq));
        let mut posts = self.posts(letter, Document::default());
        if let Some((options, last)) = message.options.as_ref().zip(posts.last_mut()) {
            last.buttons = vec![buttons(options, message.seq)];
        }
        if let Some(first) = posts.first_mut().filter(|_| letter.author != Author::Elsewhere) {
            first.reply_to = self.row.anchor.clone();
        }
        let labels = message.options.as_ref().and_then(|options| serde_json::to_string(&options.labels).ok());
        let draft = match message.draft {
            Some(call) => drafts.finish(call).await.or_else(|| self.row.draft.clone()),
            None => None,
        };
        // What an earlier try has sent is left alone, and what an edit replaces is written over.
        let mut parts = self.row.shown.clone();
        let done = if message.replaces.is_some() { 0 } else { parts.len() };
        parts.extend(draft.filter(|_| parts.is_empty()));
        // Once the first part is written over the draft, that is no draft to be discarded any more.
        let showings = |parts, labels| -> Vec<_> {
            let spent_draft = message.draft.map(|call| self.showing(Subject::Draft(call), Vec::new(), None));
            [self.showing(subject, parts, labels)].into_iter().chain(spent_draft).collect()
        };
        for (index, post) in posts.iter().enumerate().skip(done) {
            let shown = self.put(parts.get(index), post, index).await?;
            parts.splice(index..parts.len().min(index + 1), [shown]);
            if index + 1 < posts.len() {
                let so_far = showings(parts.clone(), None);
                let _ = insist(|| self.outlet.delivery.record(&so_far)).await;
            }
        }
        self.delete(&parts.split_off(posts.len().min(parts.len()))).await?;
        Ok(showings(parts, labels))
    }

    /// Takes the buttons away, and shows which was chosen.
    async fn close_question(&self, letter: &Letter) -> Outcome {
        let labels: Vec<String> =
            self.row.drawn.as_ref().and_then(|labels| serde_json::from_str(labels).ok()).unwrap_or_default();
        let chosen = labels
            .iter()
            .find(|label| letter.answer.as_ref().is_some_and(|it| it.to_lowercase() == label.to_lowercase()));
        let mut posts = self.posts(letter, Document::default());
        if let Some(chosen) = chosen {
            let marked = self.posts(letter, Document::plain("\n\n✓ ").bold(&shorten(chosen, 100)));
            posts = if marked.len() == posts.len() { marked } else { posts };
        }
        match self.row.shown.last().zip(posts.last()) {
            Some((shown, post)) => best_effort(self.outlet.platform.edit(shown, post).await).map(|()| Vec::new()),
            None => Ok(Vec::new()),
        }
    }

    async fn card(&self, task: &Task) -> Outcome {
        let settings = self.outlet.engine.settings();
        let artist = self.artist(task, &settings.phrases);
        let is_withheld = self.is_withheld(task).await?;
        if is_withheld && self.row.shown.is_empty() {
            return Ok(Vec::new());
        }
        let is_withdrawn = is_withheld || (!self.row.shown.is_empty() && !self.may_still_see(task).await);
        let mut post = if is_withdrawn { artist.withdrawn() } else { artist.card() };
        let mut hasher = DefaultHasher::new();
        format!("{post:?}").hash(&mut hasher);
        let drawn = Some(hasher.finish().to_string());
        let shown = match self.row.shown.first() {
            // Several changes in a row are all drawn by the first of their rows.
            Some(_) if drawn == self.row.drawn => return Ok(Vec::new()),
            Some(shown) if is_withdrawn || !task.is_open() => match self.outlet.platform.edit(shown, &post).await {
                Ok(()) => shown.clone(),
                Err(Failure::Gone) => return Ok(Vec::new()),
                Err(Failure::Moved(_)) => self.put(None, &post, 0).await?,
                Err(failure) => return Err(failure),
            },
            // It was withdrawn before anybody heard of it.
            None if task.quiet_until.is_some() && task.status == TaskStatus::Cancelled => return Ok(Vec::new()),
            existing => {
                post.is_silent = task.quiet_until.is_some();
                post.pings = if post.is_silent { Vec::new() } else { self.pings(task) };
                self.put(existing, &post, 0).await?
            }
        };
        // A send may be a repeat, which the platform answers with the card as it was first drawn.
        let drawn = drawn.filter(|_| self.row.shown.first() == Some(&shown));
        Ok(vec![self.showing(Subject::Card(task.id), vec![shown], drawn)])
    }

    /// Whether somebody whom the task excludes can read this chat. The engine then finds the card another way.
    async fn is_withheld(&self, task: &Task) -> Result<bool, Failure> {
        let (engine, Destination::Chat(chat)) = (&self.outlet.engine, &self.row.destination) else { return Ok(false) };
        if task.withheld_from.contains(chat) {
            return Ok(true);
        }
        for account in task.excluded_accounts(chat.platform, &engine.directory()) {
            if self.outlet.platform.can_read(&self.outlet.current(chat), &account).await? {
                let withheld = insist(|| engine.withhold_task(task.id, chat.clone())).await;
                return withheld.map(|()| true).map_err(|error| Failure::Passing(error.to_string()));
            }
        }
        Ok(false)
    }

    /// A card stays where it was posted, while the task may be handed on and its readers may lose their role.
    async fn may_still_see(&self, task: &Task) -> bool {
        let engine = &self.outlet.engine;
        match &self.row.destination {
            Destination::Direct(account) => {
                task.is_visible_to(&engine.standing(&Actor::account(account.clone(), String::new(), None)).await)
            }
            Destination::Chat(chat) => {
                let (settings, here) = (engine.settings(), self.outlet.current(chat));
                let roles = task.roles.iter().filter_map(|role| settings.roles.get(role));
                roles.flat_map(|role| &role.channels).any(|channel| self.outlet.current(channel) == here)
            }
        }
    }

    async fn notice(&self, task: &Task, notice: &TaskNotice) -> Outcome {
        if !task.is_open() && !matches!(notice, TaskNotice::Mentioned { .. }) {
            return Ok(Vec::new());
        }
        let is_only_a_link = matches!(notice, TaskNotice::Private | TaskNotice::Stranded { .. });
        if !is_only_a_link && self.is_withheld(task).await? {
            return Ok(Vec::new());
        }
        let mut post = self.artist(task, &self.outlet.engine.settings().phrases).notice(notice);
        if matches!(notice, TaskNotice::Reminder | TaskNotice::Escalated) {
            post.pings = self.pings(task);
        }
        post.is_silent = task.quiet_until.is_some()
            && matches!(notice, TaskNotice::Private | TaskNotice::Stranded { .. } | TaskNotice::Edited);
        let shown = self.put(None, &post, 0).await?;
        Ok(vec![self.showing(Subject::Notice(task.id, self.row.id), vec![shown], None)])
    }

    fn artist<'a>(&'a self, task: &'a Task, phrases: &'a Phrases) -> Artist<'a> {
        Artist { platform: &*self.outlet.platform, phrases, task, link: self.outlet.task_link(task.id) }
    }

    /// The platform's own roles behind the task's roles, in those roles' channels.
    fn pings(&self, task: &Task) -> Vec<Member> {
        let (Destination::Chat(chat), true) = (&self.row.destination, task.is_open()) else { return Vec::new() };
        let settings = self.outlet.engine.settings();
        let roles =
            task.roles.iter().filter_map(|role| settings.roles.get(role)).filter(|role| role.channels.contains(chat));
        roles
            .flat_map(|role| &role.members)
            .filter(|member| matches!(member, Member::DiscordRole(_)))
            .cloned()
            .collect()
    }

    fn posts(&self, letter: &Letter, ending: Document) -> Vec<Post> {
        let opening = match (&letter.name, letter.author) {
            (Some(name), Author::Staff) => Document::default()
                .bold(&Phrases::fill(&self.outlet.engine.settings().phrases.staff_reply, &[("name", name)]))
                .text("\n"),
            _ => Document::default(),
        };
        let whole = opening
            .then(&Document::markdown(letter.author.markdown(&letter.text, letter.layout.as_ref())))
            .then(&ending);
        whole.split(self.outlet.platform.markup(Look::Reply)).into_iter().map(Post::from).collect()
    }

    /// Edits `existing`, or sends afresh if there is none any more.
    async fn put(&self, existing: Option<&Shown>, post: &Post, part: usize) -> Result<Shown, Failure> {
        if let Some(shown) = existing {
            match self.outlet.platform.edit(shown, post).await {
                Err(Failure::Gone | Failure::Moved(_)) => {}
                edited => return edited.map(|()| shown.clone()),
            }
        }
        // The time tells this row from the one with the same id in another database.
        let nonce = format!("{:08x}{:x}-{part:x}", self.row.queued_at.timestamp_micros() as u32, self.row.id);
        self.outlet.send(&self.row.destination, post, &nonce).await
    }

    async fn delete(&self, messages: &[Shown]) -> Result<(), Failure> {
        for shown in messages {
            best_effort(self.outlet.platform.delete(shown).await)?;
        }
        Ok(())
    }

    fn showing(&self, subject: Subject, parts: Vec<Shown>, drawn: Option<String>) -> Showing {
        Showing {
            conversation: self.row.conversation,
            subject,
            destination: self.row.destination.clone(),
            parts,
            drawn,
        }
    }
}

/// Tidying up is worth another try, and is nobody's problem if it cannot be done.
fn best_effort(outcome: Result<(), Failure>) -> Result<(), Failure> {
    match outcome {
        Err(Failure::Gone | Failure::Moved(_) | Failure::Refused(_)) => Ok(()),
        other => other,
    }
}

fn buttons(options: &Options, seq: i64) -> Vec<Button> {
    let button = |(index, label): (usize, &String)| Button::Press {
        label: if label.trim().is_empty() { "…".into() } else { shorten(label, 80) },
        data: Action::Choose { run: options.run, seq, index }.to_string(),
        tone: Tone::Open,
    };
    options.labels.iter().enumerate().map(button).collect()
}
