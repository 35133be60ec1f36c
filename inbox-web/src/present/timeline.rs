//! Messages, notes, votes and failed deliveries, in one order.

use baton_core::{
    chat::{Attachment, Author, Message, Rating, Surface},
    task::Task,
};
use baton_engine::{
    audit::AuditEntry,
    outbox::Undelivered,
    tasks::Colleague,
    timeline::{Timeline, UnsentState},
};
use baton_text::markdown::Markdown;
use chrono::{DateTime, Utc};

use super::{
    audit::{AuditLine, line},
    is_picture, label, mark, place,
    task::is_live_chat,
};

/// What `parts/timeline.html` shows.
pub struct Shown {
    pub items: Vec<Item>,
    pub conversation: baton_core::ids::ConversationId,
    /// The page's own address, and that of its earlier messages.
    pub address: String,
    pub earlier: Option<String>,
    pub is_latest: bool,
    pub shows_pictures: bool,
}

pub struct Item {
    pub at: DateTime<Utc>,
    pub what: What,
    pub text: String,
    pub files: Vec<File>,
    /// For a message that has not reached the user.
    pub unsent: Option<UnsentState>,
    pub failure: Option<Undelivered>,
    /// For a note, each `@name` that told nobody, and why.
    pub missed_mentions: Vec<String>,
    /// 👍 or 👎, if the user has pressed one.
    pub rating: Option<&'static str>,
    /// For a message, its number in the conversation.
    pub seq: i64,
    /// The run that sent it.
    pub run: Option<baton_core::ids::RunId>,
}

pub enum What {
    User(String),
    Bot(Markdown),
    Staff(String),
    Note(String),
    Event(AuditLine),
}

#[derive(Clone)]
pub struct File {
    pub id: uuid::Uuid,
    /// It is from the message that was replied to or reported.
    pub is_quoted: bool,
    pub name: String,
    pub url: String,
    pub is_picture: bool,
    /// Why there is no copy.
    pub missing: Option<String>,
    /// Why its text was not read.
    pub unread: Option<String>,
}

impl Item {
    fn new(at: DateTime<Utc>, what: What, text: String) -> Self {
        Self {
            at,
            what,
            text,
            files: Vec::new(),
            unsent: None,
            failure: None,
            missed_mentions: Vec::new(),
            rating: None,
            seq: 0,
            run: None,
        }
    }
}

/// Messages keep their own order, since their times come from several clocks, and the rest is merged in by time.
/// Files are served under `path`.
pub fn items(path: &str, tasks: &[Task], timeline: &Timeline, people: &[Colleague]) -> Vec<Item> {
    let failures = &timeline.undelivered;
    let by_baton = |at, mark, words| {
        Item::new(at, What::Event(AuditLine { mark, who: "Baton".into(), words, edits: Vec::new() }), String::new())
    };
    let opened = tasks.iter().map(|task| {
        let words = match path.ends_with(&task.id.to_string()) {
            _ if is_live_chat(task) => "handed the chat to staff".into(),
            true => "opened this task".into(),
            false => format!("opened the task “{}”", task.title),
        };
        by_baton(task.opened_at, mark("inbox", "faint"), words)
    });
    let (replies, others): (Vec<_>, Vec<_>) = timeline.activity.iter().partition(|entry| entry.action == "replied");
    let task_of = |entry: &AuditEntry| tasks.iter().find(|task| Some(task.id) == entry.task_id);
    let mut events: Vec<_> =
        opened.chain(others.into_iter().map(|entry| event(task_of(entry), entry, people))).collect();
    events.extend(failures.iter().filter(|failure| failure.task_id.is_some()).map(|failure| {
        let words = format!("could not post this task to {}", failure.destination);
        Item { failure: Some(failure.clone()), ..by_baton(failure.failed_at, mark("problem", "bad"), words) }
    }));
    events.sort_by_key(|event| event.at);

    let user = timeline.customer.as_ref().map(|customer| customer.name.clone());
    let user = user.or_else(|| tasks.first().map(super::task::asker)).unwrap_or_default();
    let (mut items, mut events) = (Vec::new(), events.into_iter().peekable());
    for said in &timeline.messages {
        // In one commit, a message leads to a task's opening, and a decision leads to a message.
        let is_opening = tasks.iter().any(|task| task.opened_at == said.at);
        let is_earlier = |event: &Item| event.at < said.at || (event.at == said.at && !is_opening);
        items.extend(std::iter::from_fn(|| events.next_if(is_earlier)));
        let failure = failures.iter().find(|failure| failure.seq == Some(said.seq)).cloned();
        let unsent = timeline.unsent.iter().find(|unsent| unsent.seq == said.seq).map(|unsent| unsent.state);
        let writer =
            replies.iter().find(|entry| entry.detail["seq"] == said.seq).and_then(|it| it.actor_name.as_deref());
        items.push(Item { unsent, failure, seq: said.seq, run: said.run_id, ..message(path, said, &user, writer) });
    }
    items.extend(events);
    items
}

/// `writer` is the member of staff behind a reply, whom the user may know only by their role.
fn message(path: &str, message: &Message, user: &str, writer: Option<&str>) -> Item {
    let name = message.writer(user).to_owned();
    let what = match message.author {
        Author::User | Author::Command => What::User(name),
        Author::Staff => {
            What::Staff(writer.filter(|it| *it != name).map(|it| format!("{it}, as {name}")).unwrap_or(name))
        }
        Author::Bot | Author::Notice | Author::Elsewhere => What::Bot(message.markdown()),
    };
    let file = |attachment: &Attachment| File {
        id: attachment.id,
        is_quoted: attachment.is_quoted,
        name: attachment.name.clone(),
        url: format!("{path}/files/{}/{}", message.seq, attachment.id),
        is_picture: is_picture(attachment),
        missing: attachment.missing.clone(),
        unread: attachment.unread.clone(),
    };
    let rating = message.rating.filter(|it| *it != Rating::Asked).map(|it| Rating::button(it == Rating::Good));
    let quoted = message.reply_to.as_ref().map(|text| format!("> {}\n\n", text.replace('\n', "\n> ")));
    let text = quoted.unwrap_or_default() + message.text.as_str();
    Item { files: message.attachments.iter().map(file).collect(), rating, ..Item::new(message.at, what, text) }
}

fn event(task: Option<&Task>, entry: &AuditEntry, people: &[Colleague]) -> Item {
    let mut line = line(entry);
    if entry.action == "decided" && task.is_some_and(is_live_chat) {
        line.words = "handed the chat back".into();
    }
    if let Some(surface) = entry.surface.filter(|surface| *surface != Surface::Web) {
        line.words = format!("{} {}", line.words, place(&surface));
    }
    for (name, ..) in &mut line.edits {
        *name = label(
            task.iter()
                .flat_map(|task| task.form.iter().chain(task.forms.values().flatten()))
                .find(|field| field.name == *name)
                .map_or(&*name, |field| &field.label),
        );
    }
    let text = entry.text.clone().unwrap_or_default();
    match &*entry.action {
        "commented" => {
            Item { missed_mentions: missed_mentions(entry, people), ..Item::new(entry.at, What::Note(line.who), text) }
        }
        _ => Item::new(entry.at, What::Event(line), text),
    }
}

fn missed_mentions(note: &AuditEntry, people: &[Colleague]) -> Vec<String> {
    let listed = |name: &str| note.detail[name].as_array().into_iter().flatten().filter_map(|it| it.as_str());
    let untold = listed("untold").filter_map(|id| people.iter().find(|person| id.parse() == Ok(person.id)));
    let untold = untold.map(|person| {
        format!("{} could not see this task, and was not told. It shows in their Mentions once they can.", person.name)
    });
    let unknown: Vec<_> = listed("unknown").map(|word| format!("@{word}")).collect();
    let unknown = (!unknown.is_empty()).then(|| format!("Nobody here is called {}.", unknown.join(" or ")));
    untold.chain(unknown).collect()
}
