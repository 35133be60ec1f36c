//! What the chat adapters need from the database: the outbox, the lease on a platform, and their memory.

mod lease;
mod undelivered;

use std::{
    fmt,
    str::FromStr,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{lease::Lease, undelivered::Undelivered};
use crate::{
    chat::{Author, Chat, Destination, Platform},
    error::{Error, Result},
    ids::{CallId, ConversationId, TaskId},
    outbox::Parcel,
    runtime::{Changes, Engine},
    store::{self, connection::is_transient, delivery as sql},
    task::Task,
};

/// A channel that has been quiet for longer is caught up only when somebody next writes in it.
const RECENT: Duration = Duration::from_secs(30 * 24 * 3600);
/// For this long after a question, what its user says in a group is the answer, even without a mention.
const ATTENTION: Duration = Duration::from_secs(300);

/// One of a platform's messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub chat: Chat,
    pub id: String,
}

/// What a platform's message shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Message(i64),
    Card(TaskId),
    /// With the id of its row in the outbox.
    Notice(TaskId, i64),
    Draft(CallId),
}

/// A row of the outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// Deletes a streamed draft, unless a message ahead in the queue has taken its place.
    DiscardDraft(CallId),
    #[serde(untagged)]
    Parcel(Parcel),
}

/// The oldest row for a destination, with all that is needed to deliver it.
#[derive(Debug)]
pub struct Consignment {
    pub id: i64,
    pub destination: Destination,
    pub conversation: ConversationId,
    /// `None` if it or its task is damaged, or a newer Baton wrote it.
    pub errand: Option<Errand>,
    pub queued_at: DateTime<Utc>,
    /// Whether more rows wait behind it.
    pub has_more: bool,
    /// The message that it names, unless that has been erased.
    pub letter: Option<Letter>,
    pub task: Option<Task>,
    /// What already shows its subject, in order, and the note on how that looks.
    pub shown: Vec<Shown>,
    pub drawn: Option<String>,
    /// The streamed draft of which it is the final word.
    pub draft: Option<Shown>,
    pub anchor: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Letter {
    pub text: String,
    pub author: Author,
    pub name: Option<String>,
    /// For a question that is being closed, what the user said next.
    pub answer: Option<String>,
}

/// All the messages that now show a subject in one destination.
#[derive(Clone, Debug)]
pub struct Showing {
    pub conversation: ConversationId,
    pub subject: Subject,
    pub destination: Destination,
    pub parts: Vec<Shown>,
    pub drawn: Option<String>,
}

/// What became of a [`Consignment`].
#[derive(Debug)]
pub struct Settlement {
    pub id: i64,
    pub showings: Vec<Showing>,
    /// Why it could not be delivered.
    pub refusal: Option<String>,
}

/// One platform's side of the database.
#[derive(Clone)]
pub struct Delivery {
    engine: Engine,
    platform: Platform,
    /// Names this process in the lease.
    holder: i32,
    /// When it asked for the lease's latest renewal, if it got that.
    renewed_at: Arc<Mutex<Option<Instant>>>,
}

impl Error {
    /// Whether the same call may well work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if is_transient(error))
    }
}

impl Delivery {
    pub fn new(engine: &Engine, platform: Platform) -> Self {
        Self { engine: engine.clone(), platform, holder: rand::random(), renewed_at: Arc::default() }
    }

    fn db(&self) -> &sqlx::PgPool {
        &self.engine.service_pool
    }

    /// Destinations with rows after `id`, and the greatest id seen. Rows that commit out of order are missed.
    pub async fn destinations_after(&self, id: i64) -> Result<(Vec<String>, i64)> {
        Ok(sql::outbox::destinations_after(self.db(), self.platform, id).await?)
    }

    /// Every destination with a row. The cost does not depend on the queues' lengths.
    pub async fn destinations(&self) -> Result<Vec<String>> {
        Ok(sql::outbox::destinations(self.db(), self.platform).await?)
    }

    /// Every destination with a row, if no process holds the platform.
    pub async fn unattended(&self) -> Result<Vec<String>> {
        if sql::lease::is_held(self.db(), self.platform).await? { Ok(Vec::new()) } else { self.destinations().await }
    }

    /// The oldest row of each of these destinations. A process that has lost the lease gets none.
    pub async fn next_for(&self, destinations: &[String]) -> Result<Vec<Consignment>> {
        let mut consignments = sql::outbox::heads(self.db(), self.platform, self.holder, destinations).await?;
        let ids: Vec<_> = consignments.iter().filter_map(Consignment::task_id).collect();
        let tasks = store::tasks::by_ids(self.db(), &ids).await?;
        for consignment in &mut consignments {
            let Some(id) = consignment.task_id() else { continue };
            consignment.task = tasks.iter().find(|task| task.id == id).cloned();
            // A task is never removed ahead of its rows, so one that is missing could not be read.
            consignment.errand.take_if(|_| consignment.task.is_none());
        }
        Ok(consignments)
    }

    /// Takes rows out of the outbox, in one commit. Repeating it changes nothing.
    pub async fn settle(&self, settlements: &[Settlement]) -> Result<()> {
        let showings: Vec<_> = settlements.iter().flat_map(|settlement| &settlement.showings).collect();
        let conversations = sql::outbox::settle(self.db(), settlements, &showings).await?;
        self.engine.announce(Changes { conversations: conversations.into_iter().collect(), ..Changes::default() });
        Ok(())
    }

    /// Notes what has been sent of a row that is not settled yet, or of a draft.
    pub async fn record(&self, showings: &[Showing]) -> Result<()> {
        sql::outbox::settle(self.db(), &[], &Vec::from_iter(showings)).await?;
        Ok(())
    }

    /// Queues the removal of one draft, or with `None` of all that are left.
    pub async fn discard_drafts(&self, only: Option<(ConversationId, CallId)>) -> Result<()> {
        if sql::outbox::discard_drafts(self.db(), self.platform, only).await? > 0 {
            self.engine.announce(Changes { outbox: [self.platform].into(), ..Changes::default() });
        }
        Ok(())
    }

    /// What the bot's message with this id shows.
    pub async fn subject_of(&self, chat: &Chat, message: &str) -> Result<Option<(ConversationId, Subject)>> {
        let found = sql::memory::subject_of(self.db(), &chat.to_string(), message).await?;
        Ok(found.and_then(|(conversation, subject)| Some((conversation, subject.parse().ok()?))))
    }

    /// Whether staff hold the conversation, or the bot has just asked its user something.
    pub async fn is_listening(&self, conversation: ConversationId) -> Result<bool> {
        let since = self.engine.clock().now() - ATTENTION;
        Ok(match sql::memory::attention(self.db(), conversation, since).await? {
            (true, _) => true,
            (false, is_recent) => is_recent && self.engine.open_question(conversation).await?.is_some(),
        })
    }

    pub async fn anchor(&self, conversation: ConversationId) -> Result<Option<String>> {
        Ok(sql::memory::anchor(self.db(), conversation).await?)
    }

    pub async fn set_anchor(&self, conversation: ConversationId, message: Option<&str>) -> Result<()> {
        Ok(sql::memory::set_anchor(self.db(), conversation, message).await?)
    }

    /// Forgets the forms that have been left alone for `life`, and gives the others.
    pub async fn guided_forms(&self, life: Duration) -> Result<Vec<(ConversationId, Value)>> {
        Ok(sql::memory::guided_forms(self.db(), self.platform, life).await?)
    }

    pub async fn keep_guided_form(&self, conversation: ConversationId, mut progress: Value) -> Result<()> {
        crate::text::clean_value(&mut progress);
        Ok(sql::memory::keep_guided_form(self.db(), self.platform, conversation, progress).await?)
    }

    pub async fn cursor(&self, channel: &str) -> Result<Option<i64>> {
        Ok(sql::memory::cursor(self.db(), self.platform, channel).await?)
    }

    /// A cursor never moves back.
    pub async fn advance_cursors(&self, cursors: &[(String, i64)]) -> Result<()> {
        Ok(sql::memory::advance_cursors(self.db(), self.platform, cursors).await?)
    }

    /// The channels with a cursor that has moved lately, the latest first.
    pub async fn recent_channels(&self) -> Result<Vec<String>> {
        Ok(sql::memory::recent_channels(self.db(), self.platform, RECENT).await?)
    }

    /// Each chat that has moved, and where to.
    pub async fn moves(&self) -> Result<Vec<(Chat, Chat)>> {
        let moves = sql::memory::moves(self.db()).await?;
        Ok(moves.iter().filter_map(|(old, new)| old.parse().ok().zip(new.parse().ok())).collect())
    }

    pub async fn record_move(&self, old: &Chat, new: &Chat) -> Result<()> {
        Ok(sql::memory::record_move(self.db(), &old.to_string(), &new.to_string()).await?)
    }
}

impl Consignment {
    fn task_id(&self) -> Option<TaskId> {
        match self.errand {
            Some(Errand::Parcel(Parcel::Card { task } | Parcel::TaskNotice { task, .. })) => Some(task),
            _ => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Message(seq) => write!(formatter, "message {seq}"),
            Self::Card(task) => write!(formatter, "card {task}"),
            Self::Notice(task, row) => write!(formatter, "notice {task} {row}"),
            Self::Draft(call) => write!(formatter, "draft {call}"),
        }
    }
}

impl FromStr for Subject {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["message", seq] => seq.parse().map(Self::Message).map_err(drop),
            ["card", task] => task.parse().map(Self::Card).map_err(drop),
            ["notice", task, row] => Ok(Self::Notice(task.parse().map_err(drop)?, row.parse().map_err(drop)?)),
            ["draft", call] => call.parse().map(Self::Draft).map_err(drop),
            _ => Err(()),
        }
    }
}
