//! Erasing a person: their own conversations, whatever those set off, and their words in other people's.
//!
//! Copies are found by where they came from, not by searching for the text, which somebody else may have written too.
//! What leads to a copy is erased after the copy, so an erasure that is cut short can be run again.

use std::{collections::BTreeMap, time::Duration};

use baton_core::{
    Refusal,
    audit::NewAuditEntry,
    chat::{Account, Platform, Surface},
    ids::{ConversationId, EventId},
    machine::Start,
    people::{Identity, Who},
};
use indexmap::IndexSet;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::erase_sql as rows;
use crate::{
    audit,
    error::Result,
    model_usage,
    runtime::{Changes, Client, Engine},
    test_chat,
};

/// What stands where a name or a text stood.
pub(crate) const ERASED: &str = "Erased";
/// Anything shorter, or without a space, may as well be an order number or a status that a run depends on.
const SHORTEST_SENTENCE: usize = 16;
/// How long cancelled runs get to finish their `finally`.
const FINALLY_PATIENCE: Duration = Duration::from_secs(20);
/// Conversations that are locked at once.
const CHUNK: usize = 200;

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Erased {
    pub conversations: usize,
    pub cancelled_runs: usize,
    /// Other people's conversations that held a comment, a reply or a quotation of theirs.
    pub quoted_in: usize,
}

impl Client {
    /// For admins. Erasing a member of staff removes the person too, which only the operator may do.
    pub async fn erase_contact(&self, account: &Account) -> Result<Erased> {
        self.check_not_accused(&self.admin()?, account).await?;
        if self.check_staff(account).await? {
            return Err(
                Refusal::Conflict("This account is a member of staff's. Use `baton erase` for it.".into()).into()
            );
        }
        self.engine.erase_as(&Identity::Account(account.clone()), self.by()).await
    }
}

impl Engine {
    /// Who decided what, and when, remains.
    pub async fn erase(&self, identity: &Identity) -> Result<Erased> {
        self.erase_as(identity, None).await
    }

    async fn erase_as(&self, identity: &Identity, by: Option<(Who, Surface)>) -> Result<Erased> {
        let directory = self.directory();
        let person = directory.person(identity).map(|person| person.id);
        // They may have used the inbox's test chat while they were an admin.
        let principal = directory.principal_of(identity, "", &[]);
        let mut accounts: Vec<_> = directory.accounts(identity).iter().map(ToString::to_string).collect();
        accounts.push(test_chat::customer(&principal).account().to_string());
        let identities = principal.identities;

        let own = rows::conversations_of(&self.pool, &accounts).await?;
        if own.is_empty() && person.is_none() && !rows::has_acted(&self.pool, &identities).await? {
            return Err(Refusal::no_such("person or account").into());
        }
        if let Some(run) = rows::shared_run(&self.pool, &own).await? {
            let words = format!(
                "Others have joined their request, which erasing would cancel. Decide or cancel run {run} first."
            );
            return Err(Refusal::Conflict(words).into());
        }
        let mut conversations = IndexSet::new();
        let (mut events, mut cancelled_runs, mut next) = (Vec::new(), 0, own.clone());
        while !next.is_empty() {
            cancelled_runs += self.cancel_all(&next).await?;
            let emitted = rows::events_from(&self.pool, &next).await?;
            conversations.extend(next);
            next = self.started_by(&emitted).await?;
            next.retain(|conversation| !conversations.contains(conversation));
            events.extend(emitted);
        }

        let mut elsewhere = BTreeMap::<_, Vec<_>>::new();
        for (conversation, text) in rows::words_elsewhere(&self.pool, &identities, &own, &events).await? {
            if !conversations.contains(&conversation) {
                elsewhere.entry(conversation).or_default().extend(text);
            }
        }
        let runs = rows::runs_by_conversation(&self.pool, &elsewhere.keys().copied().collect::<Vec<_>>()).await?;
        for (conversation, runs) in runs {
            let texts = &elsewhere[&conversation];
            rows::redact(&self.pool, conversation, &runs, &identities, |value| {
                redact(value, "", texts);
                redact_copies(value, &identities);
            })
            .await?;
        }

        let latest_first: Vec<_> = conversations.into_iter().rev().collect();
        for chunk in latest_first.chunks(CHUNK) {
            if !rows::empty_conversations(&self.pool, chunk).await? {
                return Err(Refusal::Conflict("They wrote again meanwhile. Run this once more.".into()).into());
            }
        }
        let mut change = self.pool.begin().await?;
        rows::forget(&mut change, &identities, person).await?;
        model_usage::sql::forget_accounts(&mut *change, &accounts).await?;
        let entry = NewAuditEntry::new(self.clock().now(), "erased", by);
        audit::sql::append(&mut *change, &NewAuditEntry { detail: json!({ "identities": identities }), ..entry })
            .await?;
        change.commit().await?;
        self.index_words().await?;

        self.announce(Changes {
            everything: true,
            outbox: Platform::ALL.iter().copied().collect(),
            ..Changes::default()
        });
        Ok(Erased { conversations: own.len(), cancelled_runs, quoted_in: elsewhere.len() })
    }

    /// Returns how many runs it cancelled, once all have ended.
    async fn cancel_all(&self, conversations: &[ConversationId]) -> Result<usize> {
        let runs = rows::active_roots(&self.pool, conversations).await?;
        for run in &runs {
            match self.operator().cancel_run(*run).await {
                // It has ended by itself, or is in its `finally`.
                Ok(_) | Err(crate::error::Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let deadline = Instant::now() + FINALLY_PATIENCE;
        while let Some(run) = rows::active_roots(&self.pool, conversations).await?.first() {
            if Instant::now() > deadline {
                return Err(Refusal::Conflict(format!(
                    "Run {run} is cancelled but has not finished its `finally`, so nothing is erased yet. \
                     Run this again when it has; that needs `baton serve` running."
                ))
                .into());
            }
            sleep(Duration::from_millis(100)).await;
        }
        Ok(runs.len())
    }

    /// The conversations of the runs that these events started.
    async fn started_by(&self, events: &[EventId]) -> Result<Vec<ConversationId>> {
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let pipelines = rows::pipelines_ever_run(&self.pool).await?;
        let starts = events.iter().flat_map(|event| pipelines.iter().map(|name| Start::once_for_event(*event, name)));
        let possible: Vec<_> = starts.map(|once| Start::conversation_for(&once)).collect();
        Ok(rows::with_receipts(&self.pool, &possible).await?)
    }
}

/// Empties each `context_info.target` and gathered request in `value` that is theirs.
fn redact_copies(value: &mut Value, identities: &[String]) {
    let is_theirs = |id: &str| identities.iter().any(|it| it == id || it.split_once(':').is_some_and(|it| it.1 == id));
    if value["user_id"].as_str().is_some_and(is_theirs) && value.get("user_name").is_some() {
        for (key, blank) in
            [("user_name", json!(ERASED)), ("text", json!(ERASED)), ("fields", json!({})), ("attachments", json!([]))]
        {
            value.get_mut(key).into_iter().for_each(|held| *held = blank.clone());
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact_copies(item, identities)),
        Value::Object(entries) => entries.values_mut().for_each(|value| redact_copies(value, identities)),
        _ => {}
    }
}

/// Takes `texts` out of `value`, which is under `key`: sentences wherever they occur, and shorter ones where the engine
/// itself keeps them.
fn redact(value: &mut Value, key: &str, texts: &[String]) {
    match value {
        Value::String(held) => {
            for text in texts {
                let is_sentence = text.len() >= SHORTEST_SENTENCE && (text.contains(' ') || !text.is_ascii());
                if is_sentence || (held == text && matches!(key, "comment" | "reply_to")) {
                    *held = held.replace(text, ERASED);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, key, texts)),
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| redact(value, key, texts)),
        _ => {}
    }
}
