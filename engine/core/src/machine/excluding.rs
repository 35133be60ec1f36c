//! Turning a task's `exclude` into identities, and keeping its cards out of channels that those people read.

use super::{Command, CommandInfo, Conversation, Halt, Need, Reply, Run, Target, World};
use crate::{
    chat::{Chat, Destination, TaskNotice},
    ids::TaskId,
    people::{Directory, Identity, Principal},
    pipeline::Fault,
};

/// Whom the tasks of a conversation exclude, and the tasks of the runs that its user has joined.
#[derive(Default)]
pub struct Exclusions {
    pub ever: Vec<String>,
    /// By a task that is still open.
    pub now: Vec<String>,
}

/// Every identity behind `names`. Anybody can take any display name, so a name counts only where it is known whose it is.
pub(super) fn resolve(names: &[String], run: &Run, directory: &Directory) -> Result<Vec<String>, Fault> {
    let mut excluded = Vec::new();
    let accused = run.memory.reserved.target.as_ref().and_then(|target| target.user_id.as_deref());
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        let (identities, bare_id) =
            (identities_of(name, run, directory), bare_id(name).or(accused.filter(|id| *id == name)));

        if identities.is_empty() && bare_id.is_none() {
            return Err(Fault(format!(
                "`exclude` names \"{}\", and nobody of that name is known; give a person's name from People, \
                 an account such as telegram:1001, or a user's id",
                baton_text::shorten(name, 64),
            )));
        }
        excluded.extend(bare_id.map(str::to_owned));
        excluded.extend(identities.iter().flat_map(|identity| directory.principal_of(identity, "", &[]).identities));
    }
    excluded.iter_mut().for_each(|identity| *identity = identity.to_lowercase());
    excluded.sort();
    excluded.dedup();
    Ok(excluded)
}

/// A platform's user id, alone or as Discord writes a mention.
fn bare_id(name: &str) -> Option<&str> {
    let mentioned = name.strip_prefix("<@").and_then(|rest| rest.strip_suffix('>'));
    let id = mentioned.map_or(name, |id| id.trim_start_matches('!'));
    Some(id).filter(|id| id.parse::<std::num::NonZeroU64>().is_ok_and(|number| number.to_string() == *id))
}

fn identities_of(name: &str, run: &Run, directory: &Directory) -> Vec<Identity> {
    let reserved = &run.memory.reserved;
    let votes = reserved.hitl_decisions.iter().filter_map(|decision| decision["votes"].as_array()).flatten();
    let voters = votes.filter(|vote| vote["by"] == name).filter_map(|vote| vote["by_id"].as_str()?.parse().ok());
    let requester = reserved.requester.iter().filter(|who| who.name == name).map(|who| who.identity.clone());
    let person = directory.named(name).or_else(|| directory.named(name.strip_prefix('@')?));
    let id = bare_id(name).unwrap_or(name);
    let accounts = directory.known_accounts().filter(|account| account.id == id).cloned().map(Identity::Account);
    let written = name.to_lowercase().parse().ok();
    voters
        .chain(requester)
        .chain(person.map(|person| Identity::Person(person.id)))
        .chain(accounts)
        .chain(written)
        .collect()
}

/// The platform says that somebody whom the task excludes can read this channel.
pub struct WithholdTask {
    pub task: TaskId,
    pub channel: Chat,
}

impl Command for WithholdTask {
    type Reply = ();

    fn info(&self) -> CommandInfo {
        CommandInfo::new(Target::Task(self.task))
    }

    fn apply(&self, conversation: &mut Conversation, world: &mut World) -> Result<Reply<()>, Halt> {
        conversation.withhold_from(self.task, &self.channel, world);
        Ok(Reply::Ready(()))
    }
}

impl Conversation {
    /// Whether any of its tasks excludes them, which keeps them from all that its runs hold.
    pub(super) fn excludes(&self, principal: &Principal) -> Result<bool, Need> {
        let stored = self.exclusions.as_ref().ok_or(Need::Exclusions)?;
        Ok(principal.is_among(&stored.ever) || self.tasks.values().any(|task| task.excludes(principal)))
    }

    /// Whom a live chat that opens now must exclude. They could otherwise answer the user who has reported them.
    pub(super) fn excluded_now(&self) -> Vec<String> {
        let open = self.tasks.values().filter(|task| task.is_open()).flat_map(|task| &task.excluded);
        open.chain(self.exclusions.iter().flat_map(|it| &it.now)).cloned().collect()
    }

    /// Leaves only a link in `channel`, and gives the card to the role's other members directly.
    fn withhold_from(&mut self, id: TaskId, channel: &Chat, world: &World) {
        let task = self.tasks.get(&id).filter(|task| task.is_open() && !task.withheld_from.contains(channel));
        let Some(mut task) = task.cloned() else { return };
        task.withheld_from.push(channel.clone());
        let audience = task.audience(world.directory, &task.roles, |member| task.check_decider(member).is_ok());
        task.add_cards(audience.cards);
        self.tell_staff(&task, [Destination::Chat(channel.clone())], &TaskNotice::Private);
        self.save(task);
    }
}
