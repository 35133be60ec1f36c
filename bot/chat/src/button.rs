//! What a button stands for, in the 64 bytes that Telegram allows.
//!
//! Anybody can send any of these, so none of them is proof of anything. Old messages keep theirs for ever,
//! so the letters are fixed.

use std::{fmt, str::FromStr};

use baton_core::ids::{ConversationId, RunId, TaskId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ButtonData {
    /// An option of the question that is message `seq`.
    Choose {
        run: RunId,
        seq: i64,
        index: usize,
    },
    Task(TaskId, TaskButton),
    /// A button of a panel, by the number in its trigger's id.
    Start {
        button: u64,
        with_form: bool,
    },
    /// The form of a command that is about a message, by a number that the platform gave the command.
    About(u64),
    /// Opens a form for writing to the bot, in answer to this message.
    Answer(ConversationId, i64),
    Rate {
        conversation: ConversationId,
        seq: i64,
        is_good: bool,
    },
    /// An answer to the question numbered `prompt` in a guided form.
    Form {
        prompt: u32,
        step: FormButton,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskButton {
    Vote { revision: u32, outcome: usize, with_form: bool },
    Claim,
    Release,
    Comment,
    Reply,
    CloseTicket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FormButton {
    Option(usize),
    Keep,
    KeepTheRest,
    Cancel,
}

impl ButtonData {
    pub fn opens_form(self) -> bool {
        matches!(
            self,
            Self::Task(_, TaskButton::Vote { with_form: true, .. } | TaskButton::Comment | TaskButton::Reply)
                | Self::Start { with_form: true, .. }
                | Self::Answer(..)
        )
    }
}

impl fmt::Display for ButtonData {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Choose { run, seq, index } => write!(out, "c:{}:{seq}:{index}", run.0.simple()),
            Self::Task(task, button) => {
                write!(out, "t:{}:", task.0.simple())?;
                match button {
                    TaskButton::Vote { revision, outcome, with_form: false } => write!(out, "v:{revision}:{outcome}"),
                    TaskButton::Vote { revision, outcome, with_form: true } => write!(out, "f:{revision}:{outcome}"),
                    TaskButton::Claim => out.write_str("claim"),
                    TaskButton::Release => out.write_str("release"),
                    TaskButton::Comment => out.write_str("comment"),
                    TaskButton::Reply => out.write_str("reply"),
                    TaskButton::CloseTicket => out.write_str("close"),
                }
            }
            Self::Start { button, with_form } => write!(out, "p:{button}:{with_form}"),
            Self::About(number) => write!(out, "m:{number}"),
            Self::Answer(conversation, seq) => write!(out, "a:{}:{seq}", conversation.0.simple()),
            Self::Rate { conversation, seq, is_good } => write!(out, "r:{}:{seq}:{is_good}", conversation.0.simple()),
            Self::Form { prompt, step: FormButton::Option(index) } => write!(out, "s:{prompt}:{index}"),
            Self::Form { prompt, step: FormButton::Keep } => write!(out, "s:{prompt}:keep"),
            Self::Form { prompt, step: FormButton::KeepTheRest } => write!(out, "s:{prompt}:rest"),
            Self::Form { prompt, step: FormButton::Cancel } => write!(out, "s:{prompt}:cancel"),
        }
    }
}

impl FromStr for ButtonData {
    type Err = ();

    fn from_str(data: &str) -> Result<Self, ()> {
        fn read<T: FromStr>(text: &str) -> Result<T, ()> {
            text.parse().map_err(drop)
        }
        Ok(match data.split(':').collect::<Vec<_>>()[..] {
            ["c", run, seq, index] => Self::Choose { run: read(run)?, seq: read(seq)?, index: read(index)? },
            ["t", task, kind @ ("v" | "f"), revision, outcome] => Self::Task(
                read(task)?,
                TaskButton::Vote { revision: read(revision)?, outcome: read(outcome)?, with_form: kind == "f" },
            ),
            ["t", task, "claim"] => Self::Task(read(task)?, TaskButton::Claim),
            ["t", task, "release"] => Self::Task(read(task)?, TaskButton::Release),
            ["t", task, "comment"] => Self::Task(read(task)?, TaskButton::Comment),
            ["t", task, "reply"] => Self::Task(read(task)?, TaskButton::Reply),
            ["t", task, "close"] => Self::Task(read(task)?, TaskButton::CloseTicket),
            ["p", button, with_form] => Self::Start { button: read(button)?, with_form: read(with_form)? },
            ["m", number] => Self::About(read(number)?),
            ["a", conversation, seq] => Self::Answer(read(conversation)?, read(seq)?),
            ["r", id, seq, is_good] => Self::Rate { conversation: read(id)?, seq: read(seq)?, is_good: read(is_good)? },
            ["s", prompt, "keep"] => Self::Form { prompt: read(prompt)?, step: FormButton::Keep },
            ["s", prompt, "rest"] => Self::Form { prompt: read(prompt)?, step: FormButton::KeepTheRest },
            ["s", prompt, "cancel"] => Self::Form { prompt: read(prompt)?, step: FormButton::Cancel },
            ["s", prompt, index] => Self::Form { prompt: read(prompt)?, step: FormButton::Option(read(index)?) },
            _ => return Err(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_actions_fit_telegram_and_read_back() {
        let vote = TaskButton::Vote { revision: u32::MAX, outcome: 24, with_form: true };
        let buttons = [vote, TaskButton::Claim, TaskButton::Release, TaskButton::Comment, TaskButton::Reply]
            .map(|button| ButtonData::Task(TaskId(uuid::Uuid::max()), button));
        let steps = [FormButton::Option(24), FormButton::Keep, FormButton::KeepTheRest, FormButton::Cancel]
            .map(|step| ButtonData::Form { prompt: u32::MAX, step });
        for action in buttons.into_iter().chain(steps).chain([ButtonData::Choose {
            run: RunId(uuid::Uuid::max()),
            seq: i64::MAX,
            index: 24,
        }]) {
            assert!(action.to_string().len() <= 64);
            assert_eq!(action.to_string().parse(), Ok(action));
        }
    }
}
