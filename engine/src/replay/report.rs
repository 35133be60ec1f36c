//! What a replay has found.

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId},
    named_enum,
    recording::Conduct,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

named_enum! {
    pub enum Change {
        None = "none",
        Answers = "answers",
        Path = "path",
        WentAnotherWay = "went_another_way",
    }
}

named_enum! {
    /// Of the new answers, against the old.
    pub enum Verdict {
        Better = "better",
        Same = "same",
        Worse = "worse",
        /// The model gave none.
        Unknown = "unknown",
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub conversations: usize,
    /// Those that were played.
    pub runs: usize,
    pub unchanged: usize,
    /// Runs whose beginning is not in the record.
    pub skipped: usize,
    /// Models and searches came from the record.
    pub offline: bool,
    pub rule: Option<String>,
    pub tokens: u64,
    pub changed: Vec<Played>,
}

/// One run, then and now.
#[derive(Serialize)]
pub struct Played {
    pub run: RunId,
    pub conversation: ConversationId,
    pub at: DateTime<Utc>,
    /// What the user wrote.
    pub user: Vec<String>,
    pub change: Change,
    pub before: Conduct,
    pub after: Conduct,
    pub stop: Option<Stop>,
    /// Why the run, or one of its live calls, failed this time.
    pub error: Option<String>,
    #[serde(rename = "model_judged")]
    pub judgement: Option<Judgement>,
}

/// A call that the record has no answer to.
#[derive(Serialize)]
pub struct Stop {
    pub node: String,
    pub call: String,
    /// What that node asked at the time.
    pub recorded: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    #[serde(default)]
    pub reason: String,
}

impl Report {
    pub fn add(&mut self, played: Option<Played>) {
        self.runs += usize::from(played.is_some());
        match played {
            None => self.skipped += 1,
            Some(played) if played.change == Change::None => self.unchanged += 1,
            Some(played) => self.changed.push(played),
        }
    }

    /// With a judge, a change that it finds no worse passes, unless the run now fails.
    pub fn passes(&self) -> bool {
        let now_fails = |it: &Played| it.after.status == Some(RunStatus::Failed) && it.before.status != it.after.status;
        self.changed.iter().all(|it| matches!(it.verdict(), Some(Verdict::Better | Verdict::Same)) && !now_fails(it))
    }

    /// Each kind of outcome that occurred, with its count: "3 answered differently".
    pub fn totals(&self) -> Vec<String> {
        let count = |is_it: &dyn Fn(&Played) -> bool| self.changed.iter().filter(|it| is_it(it)).count();
        let changes =
            Change::ALL.iter().map(|change| (count(&|it| it.change == *change), change.words().to_lowercase()));
        let verdicts = Verdict::ALL
            .iter()
            .map(|verdict| (count(&|it| it.verdict() == Some(*verdict)), format!("model-judged {verdict}")));
        let found = changes.chain(verdicts).chain([(self.skipped, "skipped, for lack of a record".into())]);
        let found = found.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}"));
        [format!("{} unchanged", self.unchanged)].into_iter().chain(found).collect()
    }
}

impl Change {
    pub fn words(self) -> &'static str {
        match self {
            Self::None => "Unchanged",
            Self::Answers => "Answered differently",
            Self::Path => "Changed its path",
            Self::WentAnotherWay => "Went another way",
        }
    }
}

impl Played {
    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(|judgement| judgement.verdict)
    }

    /// What differs, for showing side by side: a heading, then and now.
    pub fn rows(&self) -> Vec<(&'static str, String, String)> {
        let way = |it: &Conduct, is_stopped: bool| match it.pipeline.as_ref().zip(it.status) {
            None => "No pipeline takes it.".to_owned(),
            Some((name, _)) if is_stopped => format!("{name}: {} (stopped)", it.path.join(" → ")),
            Some((name, status)) => format!("{name}: {} ({status})", it.path.join(" → ")),
        };
        let (before, after) = (&self.before, &self.after);
        let mut rows = vec![("Path", way(before, false), way(after, self.stop.is_some()))];
        rows.extend(self.stop.as_ref().map(|it| ("Call", it.recorded.clone().unwrap_or_default(), it.call.clone())));
        rows.push(("Answers", before.answers.join("\n\n"), after.answers.join("\n\n")));
        rows.extend(self.error.clone().map(|error| ("Error", String::new(), error)));
        rows.retain(|(_, then, now)| !then.is_empty() || !now.is_empty());
        rows
    }
}
