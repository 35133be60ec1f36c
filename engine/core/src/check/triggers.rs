//! What starts a run.

use baton_text::yaml::{Incomplete, child};
use serde_json::{Map, Value};

use super::{Checker, Section};
use crate::{
    nodes::valid_event_name,
    pipeline::{CommandTrigger, Trigger},
};

/// The commands that every user has. A pipeline may take the place of the other two, `/start` and `/help`.
const BUILT_IN_COMMANDS: [&str; 8] = ["status", "cancel", "new", "human", "tasks", "login", "link", "whoami"];
/// On both Discord and Telegram.
const MAX_COMMAND_BYTES: usize = 32;
/// On Discord.
const MAX_COMMAND_OPTIONS: usize = 25;

impl<'a> Checker<'a> {
    /// Each trigger that could be read, with its pointer.
    pub(super) fn triggers(&self) -> Vec<(String, &'a Trigger)> {
        let written = self.document.value()["triggers"].as_array().into_iter().flatten().enumerate();
        let was_read = |trigger: &Value| {
            self.draft.faults.is_empty()
                || self.document.recovery::<Trigger>("", trigger.clone(), Incomplete::Dropped).typed.is_some()
        };
        let pointers = written.filter(|(_, trigger)| was_read(trigger)).map(|(index, _)| child("/triggers", index));
        pointers.zip(&self.pipeline.header.triggers).collect()
    }

    pub(super) fn check_triggers(&mut self) {
        for (pointer, trigger) in self.triggers() {
            let at = |field: &str| child(&pointer, field);
            trigger.key().iter().for_each(|key| self.check_template(&at("key"), key, &[]));
            for (index, role) in trigger.allow().iter().enumerate() {
                self.expect_configured(&child(&at("allow"), index), Section::Roles, role);
            }
            self.check_required_inputs(&pointer, trigger);
            match trigger {
                Trigger::Message(message) => {
                    message.when.iter().for_each(|when| self.check_expression(&at("when"), when, &[]));
                }
                Trigger::Command(command) => self.check_command(&pointer, command),
                Trigger::Event(event) => {
                    valid_event_name(event.name.clone())
                        .err()
                        .into_iter()
                        .for_each(|fault| self.error(&at("name"), fault));
                }
                Trigger::Schedule(schedule) => {
                    if schedule.next_slot(chrono::DateTime::UNIX_EPOCH).is_none() {
                        self.error(&at("cron"), "this schedule has no slot in the future");
                    }
                }
                Trigger::Webhook(webhook) => {
                    let is_allowed = |next: char| next.is_ascii_alphanumeric() || "_.:-".contains(next);
                    if valid_event_name(webhook.name.clone()).is_err() || !webhook.name.chars().all(is_allowed) {
                        let message =
                            "a webhook's name is part of its address: use letters, digits, `_`, `.`, `:` and `-`";
                        self.error(&at("name"), message);
                    }
                    self.expect_configured(&at("secret"), Section::Secrets, &webhook.secret);
                }
            }
        }
    }

    /// It is no error, since the pipeline's other triggers may work.
    fn check_required_inputs(&mut self, pointer: &str, trigger: &Trigger) {
        let brought = match trigger {
            Trigger::Command(command) => &command.form[..],
            Trigger::Message(_) | Trigger::Schedule(_) => &[],
            Trigger::Event(_) | Trigger::Webhook(_) => return,
        };
        let (kind, header) = (trigger.kind(), &self.pipeline.header);
        let missing = self.pipeline.missing_inputs(&Map::new(), kind).into_iter().map(|field| field.name);
        for name in missing.filter(|name| !brought.contains(name) && !header.key(name).is_some_and(|key| key.keep)) {
            let message =
                format!("a {kind} cannot fill the required input `{name}`, so the runs that it starts will fail");
            let finding =
                self.document.error(pointer, message).with_help("give it a `default`, or ask for it in a `form`");
            self.found.push(finding.into_warning());
        }
    }

    fn check_command(&mut self, pointer: &str, CommandTrigger { name, form, .. }: &CommandTrigger) {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if BUILT_IN_COMMANDS.contains(&name.as_str()) {
            self.error(&child(pointer, "name"), format!("`/{name}` is built in; choose another name"));
        } else if !(1..=MAX_COMMAND_BYTES).contains(&name.len()) || !name.bytes().all(is_allowed) {
            let message =
                format!("a command's name has 1 to {MAX_COMMAND_BYTES} of `a`-`z`, `0`-`9` and `_`, with no `/`");
            self.error(&child(pointer, "name"), message);
        }
        if form.len() > MAX_COMMAND_OPTIONS {
            self.error(&child(pointer, "form"), format!("a command has at most {MAX_COMMAND_OPTIONS} options"));
        }
        let inputs = &self.pipeline.header.inputs;
        for (index, key) in
            form.iter().enumerate().filter(|(_, key)| self.document.value()["inputs"].get(key).is_none())
        {
            let fault = self
                .document
                .error(&child(&child(pointer, "form"), index), format!("`{key}` is not declared under `inputs`"));
            self.found.push(fault.suggesting(key, inputs.keys().map(String::as_str)));
        }
    }
}
