//! The commands that a platform's menu shows.

use baton_core::slash_commands::{CommandKind, Offer};

use super::Desk;
use crate::document::Document;

/// What both platforms' menus hold.
const MOST_COMMANDS: usize = 100;

impl Desk {
    /// The menu. The pipelines' commands that it has no room for still work where they can be typed.
    pub fn offers(&self) -> Vec<Offer> {
        let mut offers = self.engine().offers();
        let added = offers.iter().filter(|offer| offer.kind == CommandKind::Pipeline).count();
        offers.drain(added - offers.len().saturating_sub(MOST_COMMANDS)..added);
        offers
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.engine().offer_named(name).is_some()
    }

    pub(super) fn help(&self, opening: &str) -> Document {
        Document::markdown(opening).text(&Offer::list(&self.offers()))
    }
}
