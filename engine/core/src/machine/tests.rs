//! The machine alone: a command in, effects out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{
    ActOnRun, ActOnTask, Acted, Call, CallResult, Command, Conversation, DeliverEvent, FireTimers, Halt, Need, Run,
    RunAction, Start, Started, TakeOver, TaskCounts, World, effects::Effects,
};
use crate::{
    call::{Answer, Failure, HttpAnswer},
    chat::{Author, Content, Inbound, Outbound, Received, Speaker, Surface, UserCommand, UserMessage},
    ids::{EventId, PersonId, RunId},
    people::{Actor, Directory, Person},
    pipeline::{Catalog, Pipeline, Source},
    refusal::Refusal,
    run_status::RunStatus::{self, Cancelled, Completed, Failed, Rejected, Running, Waiting},
    settings::Settings,
    task::{Ballot, Task, TaskAction, TaskKind, TaskStatus},
};

/// Ana is the user in the chat, and is also on the staff.
const ANA: u128 = 1;
const BO: u128 = 2;
const CY: u128 = 3;
const ADMIN: u128 = 4;
const OUTSIDER: u128 = 5;

const REVIEW: &str = "
  - { name: first, type: hitl, assignee: billing, notice: false, FIELDS transitions: { approve: paid, reject: END, timeout: late } }
  - { name: paid, type: terminal, text: Paid }
  - { name: late, type: terminal, text: Too late }";
const CHARGE: &str = "
  - { name: first, type: http, http: { method: POST, url: 'https://shop.test/charge' }, output: receipt, transition: END }";

/// One conversation, and what the commit loop would give it.
struct Machine {
    conversation: Conversation,
    catalog: Catalog,
    settings: Settings,
    directory: Directory,
    now: DateTime<Utc>,
    ids: AtomicU64,
    /// Of the latest command.
    effects: Effects,
}

fn ana() -> Speaker {
    Speaker { chat: "telegram:1".parse().unwrap(), user_id: "1".into(), user_name: "Ana".into() }
}

fn staff(number: u128) -> Actor {
    Actor::person(PersonId(Uuid::from_u128(number)), Surface::Web)
}

fn directory(billing: &[u128]) -> Directory {
    let person = |(number, name): (u128, &str)| Person {
        id: PersonId(Uuid::from_u128(number)),
        name: name.into(),
        admin: number == ADMIN,
        disabled: false,
        roles: billing.contains(&number).then(|| "billing".to_owned()).into_iter().collect(),
        accounts: vec![format!("telegram:{number}").parse().unwrap()],
    };
    let people = (ANA..).zip(["Ana", "Bo", "Cy", "Admin", "Outsider"]).map(person);
    Directory::new(0, Default::default(), people.collect(), Default::default())
}

impl Machine {
    /// A pipeline that any message starts, at the node `first`.
    fn with(nodes: &str) -> Self {
        let text = format!("triggers: [{{ type: message }}]\nentry_point: first\nnodes:{nodes}");
        let pipeline = Pipeline::from_stored(Source { file: "main.yaml".into(), text }).unwrap();
        Self {
            conversation: Conversation::new(ana().conversation()),
            catalog: Catalog::new(&[Arc::new(pipeline)]),
            settings: Settings::default(),
            directory: directory(&[ANA, BO, CY]),
            now: DateTime::UNIX_EPOCH,
            ids: AtomicU64::new(100),
            effects: Effects::default(),
        }
    }

    fn reviewing(fields: &str) -> Self {
        let mut machine = Self::with(&REVIEW.replace("FIELDS", fields));
        machine.say("refund");
        machine
    }

    fn apply<R>(&mut self, command: impl Command<Reply = R>) -> Result<R, Refusal> {
        let Self { conversation, catalog, settings, directory, now, ids, .. } = self;
        let ids = &|| Uuid::from_u128(ids.fetch_add(1, Relaxed).into());
        let world = &mut World { now: *now, catalog, settings, directory, key_holders: [].into(), hurry: false, ids };
        conversation.leased_calls.extend(command.info().lease);
        if !command.info().precedes_timers {
            conversation.fire_timers(world);
            run_steps(conversation, world);
        }
        let reply = loop {
            match command.apply(conversation, world) {
                Ok(reply) => break Ok(reply),
                Err(Halt::Refused(refusal)) => break Err(refusal),
                Err(Halt::Needs(need)) => supply(conversation, world, need),
            }
        };
        run_steps(conversation, world);
        let reply = reply.and_then(|reply| reply.read(conversation, world));
        self.effects = std::mem::take(&mut self.conversation.effects);
        reply
    }

    fn send(&mut self, id: &str, content: Content) -> Received {
        let inbound = Inbound::new(ana(), id.into(), self.now, content);
        self.apply(inbound).unwrap()
    }

    /// The text is also the message's id.
    fn say(&mut self, text: &str) -> Received {
        self.send(text, Content::Message(UserMessage { text: text.into(), addressed: true, ..UserMessage::default() }))
    }

    fn act(&mut self, by: u128, action: TaskAction) -> Result<Acted, Refusal> {
        self.apply(ActOnTask { task: self.task().id, actor: staff(by), action, voters: [].into(), once: None })
    }

    fn vote(&mut self, by: u128, outcome: &str) -> Result<TaskStatus, Refusal> {
        self.act(by, TaskAction::Decide(Ballot::of(outcome))).map(|acted| acted.task.status)
    }

    fn act_on_run(&mut self, by: u128, action: RunAction) -> Result<(), Refusal> {
        self.apply(ActOnRun { run: self.run().id, actor: Some(staff(by)), action })
    }

    fn finish(&mut self, call: Call, outcome: Result<Value, Failure>) {
        let outcome = outcome.map(|body| Answer::Http(HttpAnswer { body }));
        self.apply(CallResult { call, attempt: 1, outcome, took: Duration::ZERO }).unwrap();
    }

    fn run(&self) -> &Run {
        self.conversation.runs.values().next().unwrap()
    }

    fn status(&self) -> RunStatus {
        self.run().status
    }

    /// The latest.
    fn task(&self) -> &Task {
        self.conversation.tasks.values().next_back().unwrap()
    }

    fn call(&self) -> Call {
        let [call] = &self.effects.calls[..] else { panic!("{} calls were ordered", self.effects.calls.len()) };
        call.clone()
    }

    /// The texts that the latest command put in the outbox, of those that it wrote.
    fn sent(&self) -> Vec<&str> {
        let is_queued =
            |seq| self.effects.outbox.iter().any(|it| matches!(&it.1, Outbound::Message(it) if it.seq == seq));
        self.effects.messages.iter().filter(|it| is_queued(it.seq)).map(|it| &*it.text).collect()
    }

    fn audited(&self) -> Vec<&str> {
        self.effects.activity.iter().map(|entry| entry.action).collect()
    }
}

fn run_steps(conversation: &mut Conversation, world: &mut World) {
    loop {
        match conversation.advance(world) {
            Ok(true) => {}
            Ok(false) => return,
            Err(need) => supply(conversation, world, need),
        }
    }
}

/// As an empty database would answer.
fn supply(conversation: &mut Conversation, world: &mut World, need: Need) {
    match need {
        Need::Transcript => conversation.supply_transcript(Vec::new()),
        Need::UnsettledChildren(run) => _ = conversation.children_loaded.insert(run),
        Need::Branches { run, visit, places } => {
            conversation.runs.get_mut(&run).unwrap().unsaved.branches.entry(visit).or_default().load(places, [])
        }
        Need::Exclusions => conversation.exclusions = Some(Default::default()),
        Need::KeyHolder { pipeline, key } => _ = world.key_holders.insert((pipeline, key), None),
        Need::OpenTasks(_) => conversation.task_counts = Some(TaskCounts { open_elsewhere: 0, withdrawn: 0 }),
    }
}

#[test]
fn a_message_starts_a_run_and_its_repeat_does_nothing() {
    let mut machine = Machine::with("\n  - { name: first, type: terminal, text: 'You said {{ input }}' }");
    assert_eq!(machine.say("hello"), Received::Stored);
    assert_eq!((machine.sent(), machine.status()), (vec!["You said hello"], Completed));
    assert_eq!((machine.effects.messages[0].author, machine.effects.receipts.len()), (Author::User, 1));

    assert_eq!(machine.say("hello"), Received::Repeated);
    assert!(machine.effects.messages.is_empty() && machine.effects.outbox.is_empty());
}

#[test]
fn the_same_commands_give_the_same_ids_and_effects() {
    let [first, second] = [(); 2].map(|()| Machine::reviewing(""));
    assert_eq!((first.task(), &first.effects.outbox), (second.task(), &second.effects.outbox));
}

#[test]
fn a_start_that_is_repeated_gives_the_first_run() {
    let mut machine = Machine::with(CHARGE);
    let bundle = machine.catalog.get("main").unwrap().clone();
    let start =
        |id| Start { once: Some("key".into()), ..Start::new(RunId(Uuid::from_u128(id)), &bundle, "api", Map::new()) };
    assert!(matches!(machine.apply(start(7)), Ok(Started::New(run)) if run.status == Running));
    assert!(matches!(machine.apply(start(8)), Ok(Started::Earlier(run)) if run == machine.run().id));
    assert!(machine.effects.calls.is_empty());
}

#[test]
fn a_question_takes_the_next_message_as_its_answer() {
    let mut machine = Machine::with(
        "
  - { name: first, type: ask, text: Which order?, transition: done }
  - { name: done, type: terminal, text: 'Order {{ input }}' }",
    );
    machine.say("hello");
    assert_eq!((machine.sent(), machine.status()), (vec!["Which order?"], Waiting));
    machine.say("87");
    assert_eq!((machine.sent(), machine.conversation.runs.len()), (vec!["Order 87"], 1));
}

#[test]
fn only_an_assignee_who_did_not_ask_decides_and_only_once() {
    let mut machine = Machine::reviewing("");
    assert!(matches!(machine.vote(ANA, "approve"), Err(Refusal::OwnRequest)));
    for by in [OUTSIDER, ADMIN] {
        assert!(matches!(machine.vote(by, "approve"), Err(Refusal::NotAllowed)));
        assert!(machine.audited().is_empty());
    }
    assert_eq!(machine.vote(BO, "approve").unwrap(), TaskStatus::Decided);
    assert_eq!((machine.sent(), machine.audited()), (vec!["Paid"], vec!["decided"]));
    assert!(
        matches!(machine.vote(CY, "reject"), Err(Refusal::Closed(why)) if why.to_string().starts_with("Bo has already"))
    );
}

#[test]
fn a_quorum_needs_different_people_and_one_rejection_ends_it() {
    let mut machine = Machine::reviewing("quorum: 2,");
    for _ in 0..2 {
        assert_eq!(machine.vote(BO, "approve").unwrap(), TaskStatus::Open);
    }
    assert_eq!(machine.vote(CY, "reject").unwrap(), TaskStatus::Decided);
    assert_eq!(machine.status(), Rejected);
}

#[test]
fn a_vote_stops_counting_when_its_voter_loses_the_role() {
    let mut machine = Machine::reviewing("quorum: 2,");
    machine.vote(BO, "approve").unwrap();
    machine.directory = directory(&[CY, OUTSIDER]);
    assert_eq!(machine.vote(CY, "approve").unwrap(), TaskStatus::Open);
    assert_eq!(machine.audited(), ["vote_voided", "voted"]);
}

#[test]
fn a_vote_after_the_deadline_finds_the_task_expired() {
    let mut machine = Machine::reviewing("timeout: 1h,");
    machine.now += Duration::from_secs(3599);
    machine.apply(FireTimers(machine.conversation.id)).unwrap();
    assert!(machine.task().is_open());
    machine.now += Duration::from_secs(1);
    assert!(matches!(machine.vote(BO, "approve"), Err(Refusal::Closed(_))));
    assert_eq!((machine.task().status, machine.sent()), (TaskStatus::Expired, vec!["Too late"]));
}

#[test]
fn an_admin_whom_a_task_excludes_can_neither_see_it_nor_cancel_its_run() {
    let mut machine = Machine::reviewing("exclude: \"'Admin'\",");
    assert!(matches!(machine.act(ADMIN, TaskAction::Comment("Why?".into())), Err(Refusal::NotAllowed)));
    for by in [ADMIN, BO] {
        assert!(matches!(machine.act_on_run(by, RunAction::Cancel), Err(Refusal::NotAllowed)));
    }
    assert!(machine.task().is_open());
}

#[test]
fn a_repeat_does_not_show_a_task_to_somebody_who_has_lost_it() {
    let mut machine = Machine::reviewing("");
    let (task, once) = (machine.task().id, Some("press".to_owned()));
    let note = || ActOnTask {
        task,
        actor: staff(BO),
        action: TaskAction::Comment("Hm".into()),
        voters: [].into(),
        once: once.clone(),
    };
    machine.apply(note()).unwrap();
    assert!(machine.apply(note()).is_ok() && machine.audited().is_empty());
    machine.directory = directory(&[CY]);
    assert!(matches!(machine.apply(note()), Err(Refusal::NotAllowed)));
}

#[test]
fn a_call_is_ordered_and_its_answer_ends_the_run() {
    let mut machine = Machine::with(CHARGE);
    machine.say("pay");
    machine.finish(machine.call(), Ok(json!({ "id": 7 })));
    assert_eq!((machine.status(), &machine.run().state["receipt"]), (Completed, &json!({ "id": 7 })));
}

#[test]
fn a_call_that_did_nothing_is_tried_again_later_under_the_same_key() {
    let mut machine = Machine::with(CHARGE);
    machine.say("pay");
    let first = machine.call();
    machine.finish(first.clone(), Err(Failure::not_done("refused the connection")));
    let second = machine.call();
    assert!(
        second.id != first.id && second.idempotency_key == first.idempotency_key && second.not_before > machine.now
    );
}

#[test]
fn a_call_whose_outcome_is_unknown_goes_to_an_admin_and_is_not_repeated() {
    let mut machine = Machine::with(CHARGE);
    machine.say("pay");
    machine.finish(machine.call(), Err(Failure::unknown("the connection broke")));
    assert!(machine.effects.calls.is_empty() && machine.task().kind == TaskKind::UnknownOutcome);
    machine.vote(ADMIN, "retry").unwrap();
    assert_eq!(machine.effects.calls.len(), 1);
}

#[test]
fn a_retry_is_for_the_failure_that_was_seen() {
    let mut machine = Machine::with(CHARGE);
    machine.say("pay");
    machine.finish(machine.call(), Err(Failure::permanent("declined")));
    let seen_end = machine.run().ended_at;
    machine.now += Duration::from_secs(1);
    machine.act_on_run(ADMIN, RunAction::Retry { seen_end }).unwrap();
    machine.finish(machine.call(), Err(Failure::permanent("declined")));
    assert!(matches!(machine.act_on_run(ADMIN, RunAction::Retry { seen_end }), Err(Refusal::Conflict(_))));
    assert!(machine.effects.calls.is_empty() && machine.status() == Failed);
}

#[test]
fn cancelling_withdraws_the_call_and_its_late_answer_changes_nothing() {
    let mut machine = Machine::with(CHARGE);
    machine.say("pay");
    let call = machine.call();
    machine.send("cancel", Content::Command { command: UserCommand::Cancel, private: false });
    assert_eq!(machine.effects.cancelled_calls, [call.id]);
    machine.finish(call, Ok(json!("charged")));
    assert!(machine.status() == Cancelled && !machine.run().state.contains_key("receipt"));
}

#[test]
fn an_event_that_came_in_time_comes_before_the_deadline() {
    let mut machine = Machine::with("\n  - { name: first, type: wait, event: paid, timeout: 1m, transition: END }");
    machine.say("order");
    machine.now += Duration::from_secs(120);
    let (conversation, run, payload) = (machine.conversation.id, machine.run().id, Arc::new(json!({})));
    machine.apply(DeliverEvent { conversation, run, visit: 1, event: EventId(Uuid::nil()), payload }).unwrap();
    assert_eq!(machine.status(), Completed);
}

#[test]
fn the_bot_is_silent_while_staff_hold_the_chat() {
    let mut machine = Machine::with("\n  - { name: first, type: terminal, text: Hello }");
    machine.say("one");
    let held = machine.apply(TakeOver { conversation: machine.conversation.id, actor: staff(ADMIN) }).unwrap().task;
    assert_eq!(held.claimed_by.unwrap().name, "Admin");
    machine.say("two");
    assert!(machine.sent().is_empty() && machine.effects.messages[0].text == "two");
    machine.vote(ADMIN, "done").unwrap();
    machine.say("three");
    assert_eq!(machine.sent(), ["Hello"]);
}
