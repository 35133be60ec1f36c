//! Where a task's cards and notices go.

use super::Task;
use crate::{
    chat::{Chat, Destination, Platform},
    people::{Directory, Identity, Standing},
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
        wanted: impl Fn(&Standing) -> bool,
    ) -> Audience {
        let has_excluded = |role: &str| {
            directory.discord_roles(role).next().is_some() || directory.members(role).iter().any(|it| self.excludes(it))
        };
        // Whoever holds any role that lists a channel may be reading it.
        let is_overheard = |channel: &Chat| {
            let mut readers = directory.configured_roles().iter().filter(|(_, role)| role.channels.contains(channel));
            !self.excluded.is_empty() && readers.any(|(role, _)| has_excluded(role))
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

    /// Whether fewer people could decide it than its quorum needs.
    pub(crate) fn lacks_deciders(&self, directory: &Directory) -> bool {
        if self.roles.iter().any(|role| directory.discord_roles(role).next().is_some()) {
            return false;
        }
        let named = self.assigned_to.iter().map(|who| directory.standing_of(&who.identity, &who.name, &[]));
        let people = self.roles.iter().flat_map(|role| directory.members(role)).chain(named);
        let deciders = people.filter(|person| self.check_decider(person).is_ok()).map(|person| person.who.identity);
        deciders.collect::<std::collections::HashSet<_>>().len() < self.quorum as usize
    }
}
