//! What a button stands for, in the 64 bytes that Telegram allows.
//!
//! Anybody can send any of these, so none of them is proof of anything. Old messages keep theirs for ever,
//! so the letters are fixed.

use std::{fmt, str::FromStr};

use baton_core::ids::{RunId, TaskId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// An option of the question that is message `seq`.
    Choose {
        run: RunId,
        seq: i64,
        index: usize,
    },
    Task(TaskId, Deed),
    /// An answer to the question numbered `prompt` in a guided form.
    Step {
        prompt: u32,
        step: Step,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Vote { revision: u32, outcome: usize, with_form: bool },
    Claim,
    Release,
    Comment,
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Option(usize),
    Keep,
    KeepTheRest,
    Cancel,
}

impl Action {
    pub fn opens_form(self) -> bool {
        matches!(self, Self::Task(_, Deed::Vote { with_form: true, .. } | Deed::Comment | Deed::Reply))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Choose { run, seq, index } => write!(out, "c:{}:{seq}:{index}", run.0.simple()),
            Self::Task(task, deed) => {
                write!(out, "t:{}:", task.0.simple())?;
                match deed {
                    Deed::Vote { revision, outcome, with_form: false } => write!(out, "v:{revision}:{outcome}"),
                    Deed::Vote { revision, outcome, with_form: true } => write!(out, "f:{revision}:{outcome}"),
                    Deed::Claim => out.write_str("claim"),
                    Deed::Release => out.write_str("release"),
                    Deed::Comment => out.write_str("comment"),
                    Deed::Reply => out.write_str("reply"),
                }
            }
            Self::Step { prompt, step: Step::Option(index) } => write!(out, "s:{prompt}:{index}"),
            Self::Step { prompt, step: Step::Keep } => write!(out, "s:{prompt}:keep"),
            Self::Step { prompt, step: Step::KeepTheRest } => write!(out, "s:{prompt}:rest"),
            Self::Step { prompt, step: Step::Cancel } => write!(out, "s:{prompt}:cancel"),
        }
    }
}

impl FromStr for Action {
    type Err = ();

    fn from_str(data: &str) -> Result<Self, ()> {
        fn read<T: FromStr>(text: &str) -> Result<T, ()> {
            text.parse().map_err(drop)
        }
        Ok(match data.split(':').collect::<Vec<_>>()[..] {
            ["c", run, seq, index] => Self::Choose { run: read(run)?, seq: read(seq)?, index: read(index)? },
            ["t", task, kind @ ("v" | "f"), revision, outcome] => Self::Task(
                read(task)?,
                Deed::Vote { revision: read(revision)?, outcome: read(outcome)?, with_form: kind == "f" },
            ),
            ["t", task, "claim"] => Self::Task(read(task)?, Deed::Claim),
            ["t", task, "release"] => Self::Task(read(task)?, Deed::Release),
            ["t", task, "comment"] => Self::Task(read(task)?, Deed::Comment),
            ["t", task, "reply"] => Self::Task(read(task)?, Deed::Reply),
            ["s", prompt, "keep"] => Self::Step { prompt: read(prompt)?, step: Step::Keep },
            ["s", prompt, "rest"] => Self::Step { prompt: read(prompt)?, step: Step::KeepTheRest },
            ["s", prompt, "cancel"] => Self::Step { prompt: read(prompt)?, step: Step::Cancel },
            ["s", prompt, index] => Self::Step { prompt: read(prompt)?, step: Step::Option(read(index)?) },
            _ => return Err(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_actions_fit_telegram_and_read_back() {
        let vote = Deed::Vote { revision: u32::MAX, outcome: 24, with_form: true };
        let deeds = [vote, Deed::Claim, Deed::Release, Deed::Comment, Deed::Reply]
            .map(|deed| Action::Task(TaskId::fresh(), deed));
        let steps = [Step::Option(24), Step::Keep, Step::KeepTheRest, Step::Cancel]
            .map(|step| Action::Step { prompt: u32::MAX, step });
        for action in
            deeds.into_iter().chain(steps).chain([Action::Choose { run: RunId::fresh(), seq: i64::MAX, index: 24 }])
        {
            assert!(action.to_string().len() <= 64);
            assert_eq!(action.to_string().parse(), Ok(action));
        }
    }
}
