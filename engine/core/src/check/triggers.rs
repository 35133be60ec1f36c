//! What starts a run.

use baton_text::yaml::{Incomplete, child};
use serde_json::{Map, Value};

use super::{Checker, Section};
use crate::{
    chat::{Chat, Place, Platform},
    nodes::valid_event_name,
    pipeline::{ButtonTrigger, CommandTrigger, Trigger},
};

/// The commands that every user has. A pipeline may take the place of the others: `/start`, `/help`, `/close` and `/reply`.
const BUILT_IN_COMMANDS: [&str; 8] = ["status", "cancel", "new", "human", "tasks", "login", "link", "whoami"];
/// On both Discord and Telegram.
const MAX_COMMAND_BYTES: usize = 32;
/// On Discord.
const MAX_COMMAND_OPTIONS: usize = 25;
/// On Discord too.
const MAX_LABEL_CHARACTERS: usize = 80;
const MAX_MODAL_FIELDS: usize = 5;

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
            self.check_form(&pointer, trigger.form());
            if trigger.ticket_life().is_none()
                && self.document.value().pointer(&at("close_after")).is_some_and(|it| !it.is_null())
            {
                self.error(&at("close_after"), "only a ticket closes, so `close_after` needs `place: thread`");
            }
            match trigger {
                Trigger::Message(message) => {
                    message.when.iter().for_each(|when| self.check_expression(&at("when"), when, &[]));
                }
                Trigger::Command(command) => self.check_command(&pointer, command),
                Trigger::MessageCommand(command) => {
                    self.check_command(&pointer, command);
                    self.check_modal(&pointer, &command.form);
                }
                Trigger::MemberJoined(join) | Trigger::JoinRequest(join) => {
                    self.check_join(&pointer, trigger, &join.chats)
                }
                Trigger::Button(button) => self.check_button(&pointer, button),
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
            Trigger::Event(_) | Trigger::Webhook(_) => return,
            other => other.form(),
        };
        let (kind, header) = (trigger.kind(), &self.pipeline.header);
        let pipeline = self.pipeline;
        let missing = pipeline.missing_inputs(&Map::new(), kind).into_iter().map(|field| field.name);
        let missing = missing.filter(|name| kind != "message" || !pipeline.ticket_brings(name));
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
    }

    fn check_button(&mut self, pointer: &str, button: &ButtonTrigger) {
        let ButtonTrigger { label, chats, form, .. } = button;
        let is_namesake = |it: &&Trigger| matches!(it, Trigger::Button(other) if other.label == *label);
        if label.trim().is_empty() || label.chars().count() > MAX_LABEL_CHARACTERS {
            self.error(&child(pointer, "label"), format!("a label has 1 to {MAX_LABEL_CHARACTERS} characters"));
        } else if self.pipeline.header.triggers.iter().filter(is_namesake).count() > 1 {
            self.error(&child(pointer, "label"), "two buttons have this label; list all the `chats` in one");
        }
        if chats.is_empty() {
            self.error(&child(pointer, "chats"), "list at least one chat for the panel");
        }
        if chats.iter().any(|chat| chat.platform == Platform::Discord) {
            self.check_modal(pointer, form);
        }
    }

    fn check_join(&mut self, pointer: &str, trigger: &Trigger, chats: &[Chat]) {
        let is_request = matches!(trigger, Trigger::JoinRequest(_));
        if chats.is_empty() {
            self.error(&child(pointer, "chats"), "list at least one chat");
        } else if is_request && chats.iter().any(|chat| chat.platform != Platform::Telegram) {
            self.error(&child(pointer, "chats"), "only Telegram has requests to join; use `member_joined` elsewhere");
        }
        if is_request && trigger.place() == Place::Here {
            self.error(&child(pointer, "place"), "somebody who asks to join cannot read the group yet");
        }
    }

    fn check_modal(&mut self, pointer: &str, form: &[String]) {
        if form.len() > MAX_MODAL_FIELDS {
            let message =
                format!("a form on Discord has at most {MAX_MODAL_FIELDS} fields; get the rest with an `ask`");
            self.error(&child(pointer, "form"), message);
        }
    }

    fn check_form(&mut self, pointer: &str, form: &[String]) {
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
