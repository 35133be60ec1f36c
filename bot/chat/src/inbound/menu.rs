//! The commands that a platform's menu shows.

use baton_core::slash_commands::{CommandKind, SlashCommand};

use super::InboundHandler;
use crate::document::Document;

/// What both platforms' menus hold.
const MOST_COMMANDS: usize = 100;

impl InboundHandler {
    /// The menu. The pipelines' commands that it has no room for still work where they can be typed.
    pub fn slash_commands(&self) -> Vec<SlashCommand> {
        self.slash_commands_in(None)
    }

    fn slash_commands_in(&self, language: Option<&str>) -> Vec<SlashCommand> {
        let mut commands = SlashCommand::all(&self.client().settings(), &self.client().catalog(), language);
        let added = commands.iter().filter(|slash_command| slash_command.kind == CommandKind::Pipeline).count();
        commands.drain(added - commands.len().saturating_sub(MOST_COMMANDS)..added);
        commands
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.client().slash_command(name).is_some()
    }

    pub(super) fn help(&self, opening: &str, language: Option<&str>) -> Document {
        Document::markdown(opening).text(&SlashCommand::list(&self.slash_commands_in(language)))
    }
}
