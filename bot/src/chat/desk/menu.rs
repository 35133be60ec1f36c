//! Which commands there are.

use baton_engine::{
    pipeline::{Field, Kind},
    text::shorten,
};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Desk;
use crate::chat::text::Document;

/// What both platforms' menus hold.
const MOST_COMMANDS: usize = 100;

/// A command in a platform's menu.
#[derive(Clone, PartialEq)]
pub struct Offer {
    pub name: String,
    pub description: String,
    pub fields: Vec<Field>,
    pub(super) kind: Command,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Command {
    Pipeline,
    Start,
    Help,
    Status,
    Cancel,
    New,
    Human,
    Tasks,
    Login,
    Link,
    WhoAmI,
}

impl Desk {
    /// The menu. The pipelines' commands that it has no room for still work where they can be typed.
    pub fn offers(&self) -> Vec<Offer> {
        let mut offers = self.all_offers();
        let added = offers.iter().filter(|offer| offer.kind == Command::Pipeline).count();
        offers.drain(added - offers.len().saturating_sub(MOST_COMMANDS)..added);
        offers
    }

    /// Pipelines' commands come first. They may replace `/start` and `/help`; `baton check` refuses any other clash.
    fn all_offers(&self) -> Vec<Offer> {
        let (settings, catalog) = (self.engine().settings(), self.engine().catalog());
        let phrases = &settings.phrases;
        let code = Field {
            required: true,
            description: Some(phrases.link_code.clone()),
            ..Field::plain("code", Kind::String, Value::Null)
        };
        let own = [
            ("help", &phrases.about_help, Command::Help),
            ("start", &phrases.about_help, Command::Start),
            ("status", &phrases.about_status, Command::Status),
            ("cancel", &phrases.about_cancel, Command::Cancel),
            ("new", &phrases.about_new, Command::New),
            ("human", &phrases.about_human, Command::Human),
            ("tasks", &phrases.about_tasks, Command::Tasks),
            ("login", &phrases.about_login, Command::Login),
            ("link", &phrases.about_link, Command::Link),
            ("whoami", &phrases.about_whoami, Command::WhoAmI),
        ];
        let added = catalog.commands().map(|(bundle, trigger)| {
            let header = &bundle.root().header;
            let inputs = trigger.form.iter().filter_map(|name| header.inputs.get_key_value(name));
            let description = trigger.description.as_ref().or(header.description.as_ref()).cloned().unwrap_or_default();
            let fields =
                inputs.map(|(name, input)| Field::of(name, input, &Map::new())).map(without_empty_options).collect();
            Offer { name: trigger.name.clone(), description, fields, kind: Command::Pipeline }
        });
        let own_offers = own.iter().filter(|(_, _, kind)| *kind != Command::Human || settings.support_role.is_some());
        let own_offers = own_offers.map(|(name, description, kind)| Offer {
            name: (*name).to_owned(),
            description: (*description).clone(),
            fields: if *kind == Command::Link { vec![code.clone()] } else { Vec::new() },
            kind: *kind,
        });
        let mut offers = IndexMap::new();
        for mut offer in added.chain(own_offers) {
            offer.description = offer.description.split_whitespace().collect::<Vec<_>>().join(" ");
            if offer.description.is_empty() {
                offer.description.clone_from(&offer.name);
            }
            offers.entry(offer.name.clone()).or_insert(offer);
        }
        offers.into_values().collect()
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.offer_named(name).is_some()
    }

    pub(super) fn offer_named(&self, name: &str) -> Option<Offer> {
        self.all_offers().into_iter().find(|offer| offer.name == name)
    }

    pub(super) fn help(&self, opening: &str) -> Document {
        let offers = self.offers().into_iter().filter(|offer| offer.kind != Command::Start);
        offers.fold(Document::markdown(opening), |help, offer| {
            help.text(&format!("\n/{} – {}", offer.name, shorten(&offer.description, 200)))
        })
    }
}

/// Options that come from a run's state are not known before it starts.
fn without_empty_options(field: Field) -> Field {
    Field { options: field.options.filter(|options| !options.is_empty()), ..field }
}
