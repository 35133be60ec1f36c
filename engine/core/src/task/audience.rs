//! Where a task's cards and notices go.

use std::collections::{BTreeMap, BTreeSet};

use super::Task;
use crate::{
    chat::{Account, Chat, Destination, Platform},
    people::{Directory, Identity, Principal},
};

#[derive(Default)]
pub(crate) struct Audience {
    pub cards: Vec<Destination>,
    /// Channels that an excluded person may read, which get only a link.
    pub links: Vec<Destination>,
}

/// One chat account of theirs, so that a person is told once.
pub(crate) fn direct_destination(directory: &Directory, identity: &Identity) -> Option<Destination> {
    directory.accounts(identity).into_iter().find(|account| account.platform != Platform::Web).map(Destination::Direct)
}

impl Task {
    /// Each role's channels, or else the direct messages of those members who are `wanted`.
    pub(crate) fn audience(
        &self,
        directory: &Directory,
        roles: &[String],
        wanted: impl Fn(&Principal) -> bool,
    ) -> Audience {
        // The platform is asked about accounts as each card leaves. It cannot be asked about somebody who has linked none.
        let has_excluded = |role: &str| {
            directory.members(role).iter().any(|it| self.excludes(it))
                || directory
                    .platform_roles(role)
                    .any(|(platform, _)| self.excludes_somebody_unlinked(platform, directory))
        };
        // Whoever holds any role that lists a channel may be reading it.
        let is_overheard = |channel: &Chat| {
            let mut readers = directory.configured_roles().iter().filter(|(_, role)| role.channels.contains(channel));
            !self.excluded.is_empty()
                && (self.withheld_from.contains(channel) || readers.any(|(role, _)| has_excluded(role)))
        };
        let mut audience = Audience::default();
        for role in roles {
            let channels = directory.configured_roles().get(role).into_iter().flat_map(|role| &role.channels);
            let (overheard, private): (Vec<_>, Vec<_>) = channels.cloned().partition(is_overheard);
            let has_no_channel = private.is_empty();
            audience.links.extend(overheard.into_iter().map(Destination::Chat));
            audience.cards.extend(private.into_iter().map(Destination::Chat));
            if has_no_channel {
                let members = directory.members(role).into_iter().filter(|it| wanted(it) && !self.excludes(it));
                audience.cards.extend(members.filter_map(|member| direct_destination(directory, &member.who.identity)));
            }
        }
        for list in [&mut audience.cards, &mut audience.links] {
            list.sort();
            list.dedup();
        }
        audience
    }

    fn excludes_somebody_unlinked(&self, platform: Platform, directory: &Directory) -> bool {
        let mut people = self.excluded.iter().filter_map(|identity| directory.person(&identity.parse().ok()?));
        people.any(|person| person.accounts.iter().all(|account| account.platform != platform))
    }

    /// The accounts on `platform` that are excluded. A bare id may be one of any platform.
    pub fn excluded_accounts(&self, platform: Platform, directory: &Directory) -> BTreeSet<Account> {
        let identity = |text: &String| text.parse().or_else(|_| format!("{platform}:{text}").parse()).ok();
        let accounts = self.excluded.iter().filter_map(identity).flat_map(|identity| directory.accounts(&identity));
        accounts.filter(|account| account.platform == platform).collect()
    }

    /// Whether fewer people could decide it than its quorum needs.
    pub fn lacks_deciders(&self, directory: &Directory) -> bool {
        if self.roles.iter().any(|role| directory.platform_roles(role).next().is_some()) {
            return false;
        }
        let named = self.assigned_to.iter().map(|who| directory.principal_of(&who.identity, &who.name, &[]));
        let people = self.roles.iter().flat_map(|role| directory.members(role)).chain(named);
        let deciders = people.filter(|person| self.check_decider(person).is_ok());
        let served: BTreeMap<_, _> = deciders.map(|it| (it.who.identity.clone(), self.roles_served_by(&it))).collect();
        !self.is_quorum(&Vec::from_iter(served.values().map(Vec::as_slice)))
    }
}
