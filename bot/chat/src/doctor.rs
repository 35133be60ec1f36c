//! The chat platforms' part of `baton doctor`. It sends no message.

use baton_core::{
    Settings,
    chat::{self, Chat, Place},
    people::Member,
    pipeline::{ActionUse, Catalog, Trigger},
};

pub struct Finding {
    pub verdict: Verdict,
    pub subject: String,
    /// What was found; for a fault, also how to mend it.
    pub words: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    /// It works, with a limit worth knowing.
    Note,
    Fault,
}

/// What the configuration and the pipelines ask of one platform.
pub struct Needs {
    /// Where cards are posted.
    pub channels: Vec<Chat>,
    /// Where a pipeline takes every message.
    pub listed: Vec<Chat>,
    pub panels: Vec<Chat>,
    /// The triggers whose `place` is a thread: whether it is a ticket's, and the chats that they list.
    pub threads: Vec<(bool, Vec<Chat>)>,
    pub has_live_chats: bool,
    pub sends_files: bool,
    /// Where `member_joined` and `join_request` triggers listen.
    pub joins: Vec<Chat>,
    pub join_requests: Vec<Chat>,
    /// Each with the chats where it is known to be taken. With none, it may be anywhere.
    pub actions: Vec<(ActionUse, Vec<Chat>)>,
    /// The platform's own roles, each with the channels of the role that it counts as.
    pub roles: Vec<(String, Vec<Chat>)>,
}

impl Finding {
    pub fn new(verdict: Verdict, subject: impl ToString, words: impl ToString) -> Self {
        Self { verdict, subject: subject.to_string(), words: words.to_string() }
    }
}

impl Needs {
    pub fn of(platform: chat::Platform, settings: &Settings, catalog: &Catalog) -> Self {
        let roles = &settings.roles;
        let here = |chats: &[Chat]| chats.iter().filter(|chat| chat.platform == platform).cloned().collect::<Vec<_>>();
        let members = roles.values().flat_map(|role| role.members.iter().map(move |member| (member, role)));
        let platform_roles = members.filter_map(|(member, role)| match member {
            Member::PlatformRole(of, id) if *of == platform => Some((id.clone(), here(&role.channels))),
            _ => None,
        });
        let threads = |(_, trigger): (_, &Trigger)| match trigger {
            _ if trigger.place() != Place::Thread => None,
            Trigger::Message(message) => Some((false, here(&message.chats))),

            other => Some((true, here(other.chats()))),
        };
        let joined = |kind| {
            catalog.triggers().filter(|(_, it)| it.kind() == kind).flat_map(|(_, it)| here(it.chats())).collect()
        };
        let nodes =
            || catalog.bundles().flat_map(|bundle| bundle.root().nodes.values().map(|node| (bundle.root(), node)));
        let actions = nodes().filter_map(|(pipeline, node)| {
            let action = node.outline.action.clone()?;
            let listed = pipeline.header.triggers.iter().flat_map(Trigger::chats).cloned();
            let chats: Vec<_> = action.chat.clone().map_or_else(|| listed.collect(), |chat| vec![chat]);
            (chats.is_empty() || !here(&chats).is_empty()).then(|| (action, here(&chats)))
        });
        Self {
            joins: joined("member_joined"),
            join_requests: joined("join_request"),
            actions: actions.collect(),
            sends_files: nodes()
                .any(|(_, node)| node.outline.expressions.iter().any(|(path, _)| path[..] == ["files"])),
            channels: roles.values().flat_map(|role| here(&role.channels)).collect(),
            listed: here(&Vec::from_iter(catalog.listed_chats().cloned())),
            panels: catalog.buttons().flat_map(|(_, button)| here(&button.chats)).collect(),
            threads: catalog.triggers().filter_map(threads).collect(),
            has_live_chats: settings.support_role.is_some() || catalog.has_takeovers(),
            roles: platform_roles.collect(),
        }
    }

    /// Each chat once.
    pub fn chats(&self) -> indexmap::IndexSet<&Chat> {
        let acted_in = self.actions.iter().flat_map(|(_, chats)| chats);
        [&self.channels, &self.listed, &self.panels, &self.joins, &self.join_requests]
            .into_iter()
            .flatten()
            .chain(acted_in)
            .collect()
    }
}
