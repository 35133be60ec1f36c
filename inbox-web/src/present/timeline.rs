//! Messages, notes, votes and failed deliveries, in one order.

use baton_core::{
    chat::{Attachment, Author, Message, Surface},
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
    pub name: String,
    pub url: String,
    pub is_picture: bool,
    /// Why there is no copy.
    pub missing: Option<String>,
}

impl Item {
    fn new(at: DateTime<Utc>, what: What, text: String) -> Self {
        Self { at, what, text, files: Vec::new(), unsent: None, failure: None, missed_mentions: Vec::new() }
    }
}

/// Messages keep their own order, since their times come from several clocks, and the rest is merged in by time.
pub fn items(task: &Task, timeline: &Timeline, people: &[Colleague]) -> Vec<Item> {
    let failures = &timeline.undelivered;
    let opened = AuditLine {
        mark: mark("inbox", "faint"),
        who: "Baton".into(),
        words: if is_live_chat(task) { "handed the chat to staff" } else { "opened this task" }.into(),
        edits: Vec::new(),
    };
    let mut events = vec![Item::new(task.opened_at, What::Event(opened), String::new())];
    events.extend(
        timeline.activity.iter().filter(|entry| entry.action != "replied").map(|entry| event(task, entry, people)),
    );
    events.extend(failures.iter().filter(|failure| failure.task_id == Some(task.id)).map(|failure| {
        let words = format!("could not post this task to {}", failure.destination);
        let line = AuditLine { mark: mark("problem", "bad"), who: "Baton".into(), words, edits: Vec::new() };
        Item { failure: Some(failure.clone()), ..Item::new(failure.failed_at, What::Event(line), String::new()) }
    }));
    events.sort_by_key(|event| event.at);

    let user = timeline.customer.as_ref().map_or_else(|| super::task::asker(task), |customer| customer.name.clone());
    let (mut items, mut events) = (Vec::new(), events.into_iter().peekable());
    for said in &timeline.messages {
        // In one commit, a message leads to the task's opening, and a decision leads to a message.
        let is_earlier = |event: &Item| event.at < said.at || (event.at == said.at && event.at != task.opened_at);
        items.extend(std::iter::from_fn(|| events.next_if(is_earlier)));
        let failure = failures.iter().find(|failure| failure.seq == Some(said.seq)).cloned();
        let unsent = timeline.unsent.iter().find(|unsent| unsent.seq == said.seq).map(|unsent| unsent.state);
        items.push(Item { unsent, failure, ..message(task, said, &user) });
    }
    items.extend(events);
    items
}

fn message(task: &Task, message: &Message, user: &str) -> Item {
    let what = match message.author {
        Author::User | Author::Command => What::User(user.to_owned()),
        Author::Staff => What::Staff(message.name.clone().unwrap_or_default()),
        Author::Bot | Author::Notice | Author::Elsewhere => What::Bot(message.markdown()),
    };
    let file = |attachment: &Attachment| File {
        name: attachment.name.clone(),
        url: format!("/tasks/{}/files/{}/{}", task.id, message.seq, attachment.id),
        is_picture: is_picture(attachment),
        missing: attachment.missing.clone(),
    };
    let quoted = message.reply_to.as_ref().map(|text| format!("> {}\n\n", text.replace('\n', "\n> ")));
    let text = quoted.unwrap_or_default() + message.text.as_str();
    Item { files: message.attachments.iter().map(file).collect(), ..Item::new(message.at, what, text) }
}

fn event(task: &Task, entry: &AuditEntry, people: &[Colleague]) -> Item {
    let mut line = line(entry);
    if entry.action == "decided" && is_live_chat(task) {
        line.words = "handed the chat back".into();
    }
    if let Some(surface) = entry.surface.filter(|surface| *surface != Surface::Web) {
        line.words = format!("{} {}", line.words, place(&surface));
    }
    for (name, ..) in &mut line.edits {
        *name = label(task.form.iter().find(|field| field.name == *name).map_or(&*name, |field| &field.label));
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
