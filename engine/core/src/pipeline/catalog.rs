//! The pipelines being served, each bundled with the children that its runs are pinned to.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use super::{ButtonTrigger, CommandTrigger, Pipeline, Source, Trigger};
use crate::{chat::Chat, ids};

/// A pipeline and everything that it can start, as they were at one moment. It never changes.
#[derive(Debug)]
pub struct Bundle {
    /// Derived from the sources, so that equal bundles are stored once.
    pub id: Uuid,
    /// The root first.
    pipelines: Vec<Arc<Pipeline>>,
}

fn find<'a>(pipelines: &'a [Arc<Pipeline>], name: &str, version: Option<u32>) -> Option<&'a Arc<Pipeline>> {
    let fits = |pipeline: &&Arc<Pipeline>| pipeline.name == name && version.is_none_or(|it| it == pipeline.version);
    pipelines.iter().filter(fits).max_by_key(|pipeline| pipeline.version)
}

impl Bundle {
    pub fn new(pipelines: Vec<Arc<Pipeline>>) -> Self {
        let parts = pipelines.iter().flat_map(|pipeline| [&*pipeline.name, &*pipeline.source.text]);
        Self { id: ids::derive(&parts.collect::<Vec<_>>()), pipelines }
    }

    /// `root`, and those of `all` that it can start.
    pub(super) fn family_of(root: &Arc<Pipeline>, all: &[Arc<Pipeline>]) -> Vec<Arc<Pipeline>> {
        let mut pipelines = vec![root.clone()];
        let mut searched = 0;
        while let Some(parent) = pipelines.get(searched).cloned() {
            for child in parent.children().filter_map(|child| find(all, &child.name, child.version)) {
                if !pipelines.iter().any(|known| Arc::ptr_eq(known, child)) {
                    pipelines.push(child.clone());
                }
            }
            searched += 1;
        }
        pipelines
    }

    pub fn pipelines(&self) -> &[Arc<Pipeline>] {
        &self.pipelines
    }

    pub fn root(&self) -> &Arc<Pipeline> {
        &self.pipelines[0]
    }

    /// With no `version`, the highest.
    pub fn find(&self, name: &str, version: Option<u32>) -> Option<&Arc<Pipeline>> {
        find(&self.pipelines, name, version)
    }

    pub fn sources(&self) -> Vec<&Source> {
        self.pipelines.iter().map(|pipeline| &pipeline.source).collect()
    }

    pub(crate) fn opens_tasks(&self) -> bool {
        self.pipelines.iter().flat_map(|pipeline| pipeline.nodes.values()).any(|node| node.outline.opens_tasks)
    }
}

/// The highest version of each pipeline, by name.
#[derive(Debug, Default)]
pub struct Catalog {
    bundles: BTreeMap<String, Arc<Bundle>>,
}

impl Catalog {
    pub fn new(pipelines: &[Arc<Pipeline>]) -> Self {
        let newest = pipelines.iter().filter_map(|pipeline| find(pipelines, &pipeline.name, None));
        let bundle = |root| Arc::new(Bundle::new(Bundle::family_of(root, pipelines)));
        Self { bundles: newest.map(|root| (root.name.clone(), bundle(root))).collect() }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Bundle>> {
        self.bundles.get(name)
    }

    /// What is served in place of `pinned`, if that is something else.
    pub fn successor(&self, pinned: &Bundle) -> Option<&Arc<Bundle>> {
        self.get(&pinned.root().name).filter(|served| served.id != pinned.id)
    }

    pub fn bundles(&self) -> impl Iterator<Item = &Arc<Bundle>> {
        self.bundles.values()
    }

    /// Every trigger, in the order of the pipelines' names.
    pub fn triggers(&self) -> impl Iterator<Item = (&Arc<Bundle>, &Trigger)> {
        self.bundles().flat_map(|bundle| bundle.root().header.triggers.iter().map(move |trigger| (bundle, trigger)))
    }

    pub fn commands(&self) -> impl Iterator<Item = (&Arc<Bundle>, &CommandTrigger)> {
        self.triggers().filter_map(|(bundle, trigger)| match trigger {
            Trigger::Command(command) => Some((bundle, command)),
            _ => None,
        })
    }

    /// Each with its number.
    pub fn buttons(&self) -> impl Iterator<Item = (u64, &ButtonTrigger)> {
        self.triggers().filter_map(|(bundle, trigger)| match trigger {
            Trigger::Button(button) => Some((button.number(&bundle.root().name), button)),
            _ => None,
        })
    }

    /// The trigger with this [`Trigger::id`].
    pub fn invoked_by(&self, name: &str) -> Option<(&Arc<Bundle>, &Trigger)> {
        self.triggers().find(|(bundle, trigger)| trigger.id(&bundle.root().name).is_some_and(|id| id == name))
    }

    pub fn has_takeovers(&self) -> bool {
        self.bundles().flat_map(|bundle| bundle.root().nodes.values()).any(|node| node.outline.takes_over)
    }

    pub fn has_tickets(&self) -> bool {
        self.triggers().any(|(_, trigger)| trigger.ticket_life().is_some())
    }

    /// The chats in which the bot takes every message.
    pub fn listed_chats(&self) -> impl Iterator<Item = &Chat> {
        self.triggers().flat_map(|(_, trigger)| match trigger {
            Trigger::Message(message) => &*message.chats,
            _ => &[],
        })
    }
}
