//! A recorded run as the steps of a test.

use baton_core::{
    call::{Answer, CallRecord, FailureKind, Outcome, RecordedRequest},
    chat::{Attachment, Author, Chat, Message},
    pipeline::{Beginning, Bundle, Cause, Pipeline, RunInput, Trigger},
    recording::{Entry, Recording, What},
    task::Task,
};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Map, Value, json};

use super::{play::numeric_id, pseudonyms::Pseudonyms};

/// As the test's own user and the author of a reported message are called.
const CUSTOMER: &str = "Customer";
const MEMBER: &str = "Member";
/// A scripted model reads no passage, so the start of each is enough.
const PASSAGE_CHARACTERS: usize = 80;
/// These fields of a step name something of the pipeline's, and are nobody's words.
const OWN_NAMES: [&str; 11] =
    ["node", "name", "label", "outcome", "by", "chat", "method", "action", "fails", "path", "status"];

struct Writer<'a> {
    recording: &'a Recording,
    pipeline: &'a Pipeline,
    /// Where the user writes, if the pipeline cares.
    chat: Option<Chat>,
    steps: Vec<Value>,
    people: Map<String, Value>,
    voters: Vec<String>,
    pseudonyms: Pseudonyms,
}

/// `by_trigger` has the test begin as the run did. Otherwise it is started with the run's first state.
pub fn test(recording: &Recording, bundle: &Bundle, by_trigger: bool) -> Option<Value> {
    let pipeline = bundle.root();
    let (began_at, _, beginning) = recording.beginning()?;
    let (steps, people, voters, pseudonyms) = Default::default();
    let mut writer = Writer { recording, pipeline, chat: None, steps, people, voters, pseudonyms };
    writer.begin(&beginning, by_trigger);

    let entries = recording.entries();
    let is_deadline = |entry: &Entry| matches!(entry.what, What::Input(RunInput { cause: Cause::Deadline, .. }));
    let (keeps_time, mut clock) = (entries.iter().any(is_deadline), began_at);
    let mut said = recording.said().unwrap_or_default().into_iter().peekable();
    for entry in &entries {
        std::iter::from_fn(|| said.next_if(|message| message.at < entry.at)).for_each(|message| writer.bot(message));
        match entry.what {
            What::Call(call) => writer.call(call, entry),
            What::Input(input) => {
                keeps_time.then(|| writer.wait(&mut clock, entry.at, is_deadline(entry)));
                writer.input(input, entry);
            }
        }
    }
    said.for_each(|message| writer.bot(message));
    let conduct = recording.conduct();
    let own_path = Vec::from_iter(conduct.path.iter().filter(|node| !node.contains('/')));
    // A run that was upgraded may have passed nodes that its definition no longer has.
    let can_repeat =
        recording.definition != bundle.id || own_path.iter().all(|node| pipeline.nodes.contains_key(*node));
    writer.add("expect", json!({ "status": conduct.status, "path": can_repeat.then_some(own_path) }));
    Some(writer.finish(&beginning))
}

impl Writer<'_> {
    fn add(&mut self, kind: &str, mut fields: Value) {
        if let Some(fields) = fields.as_object_mut().filter(|_| kind != "patch") {
            let is_answer = |name: &str| matches!(name, "body" | "result" | "answer");
            fields.retain(|name, it| !it.is_null() && (is_answer(name) || (*it != json!([]) && *it != json!({}))));
        }
        self.steps.push(json!({ kind: fields }));
    }

    fn begin(&mut self, beginning: &Beginning, by_trigger: bool) {
        let (reserved, header) = (&beginning.reserved, &self.pipeline.header);
        let input = baton_text::plain(&beginning.state["input"]);
        let given = |is_wanted: &dyn Fn(&String) -> bool| -> Map<_, _> {
            beginning.state.clone().into_iter().filter(|(key, value)| is_wanted(key) && !value.is_null()).collect()
        };
        let of_its_kind = || header.triggers.iter().filter(|trigger| by_trigger && trigger.kind() == reserved.trigger);
        let trigger = of_its_kind().find(|it| input.starts_with(&it.title())).or(of_its_kind().next());
        let here = reserved.began_by.as_ref().or(beginning.speaker.as_ref()).map(|speaker| &speaker.chat);
        let listed = |chats: &[Chat]| {
            chats.iter().find(|it| here.is_some_and(|here| it.covers(here))).or(chats.first()).cloned()
        };
        if let Some(role) = trigger.and_then(|it| it.allow().first()) {
            self.people.insert(CUSTOMER.to_lowercase(), json!([role]));
        }
        let (fields, language) =
            (given(&|key| trigger.is_some_and(|it| it.form().contains(key))), &reserved.chat_info.language);
        match trigger {
            Some(Trigger::Message(it)) => {
                let on_platform =
                    here.filter(|_| !it.platforms.is_empty()).map(|it| Chat { id: "100".into(), ..it.parent() });
                self.chat = listed(&it.chats).or(on_platform);
                self.user(&input, &reserved.attachments, language.as_ref());
            }
            Some(Trigger::Button(it)) => {
                self.add("press", json!({ "label": it.label, "fields": fields, "language": language }))
            }
            Some(it) if let Some(command) = it.command() => {
                let target = reserved.target.as_ref().map(|target| json!({ "text": target.text, "by": MEMBER }));
                self.add(
                    "command",
                    json!({ "name": command.name, "fields": fields, "target": target, "language": language }),
                );
            }
            Some(it) if let Some(join) = it.join() => {
                self.chat = listed(&join.chats);
                self.add("join", json!({ "chat": self.chat, "language": language }));
            }
            _ => {
                let state = given(&|key| header.key(key).is_some());
                self.add("start", json!({ "input": Some(input).filter(|it| !it.is_empty()), "state": state }));
            }
        }
    }

    fn user(&mut self, text: &str, attachments: &[Attachment], language: Option<&String>) {
        let files = Vec::from_iter(
            attachments.iter().filter_map(|it| Some(json!({ "name": it.name, "text": it.text.as_ref()? }))),
        );
        self.add("user", json!({ "text": text, "chat": self.chat, "language": language, "files": files }));
    }

    fn bot(&mut self, message: &Message) {
        // A direct message's address is somebody's id.
        let to = message.name.as_ref().filter(|_| message.author == Author::Elsewhere);
        if !to.is_some_and(|to| to.starts_with('@')) {
            self.add("bot", json!({ "text": message.text, "to": to }));
        }
    }

    /// Moves the test's clock, in whole seconds, and past a deadline.
    fn wait(&mut self, clock: &mut DateTime<Utc>, until: DateTime<Utc>, is_deadline: bool) {
        let seconds = (until - *clock).num_seconds() + i64::from(is_deadline);
        if seconds > 0 {
            *clock += TimeDelta::seconds(seconds);
            let parts = [(86_400, 86_400_000, "d"), (3_600, 24, "h"), (60, 60, "m"), (1, 60, "s")];
            let parts = parts.map(|(length, most, unit)| (seconds / length % most, unit));
            self.add(
                "wait",
                String::from_iter(parts.iter().filter(|it| it.0 > 0).map(|(count, unit)| format!("{count}{unit}")))
                    .into(),
            );
        }
    }

    fn input(&mut self, RunInput { seq, cause }: &RunInput, entry: &Entry) {
        let is_root = entry.run.parent.is_none();
        match cause {
            Cause::Message(words) => {
                let (text, attachments) = self.recording.words(words.after, *seq);
                self.user(words.text.as_ref().unwrap_or(&text), &attachments, None);
            }
            Cause::Decided(id) if let Some(task) = self.recording.tasks.iter().find(|task| task.id == *id) => {
                self.decide(task)
            }
            Cause::Event(id) if let Some((name, payload)) = self.recording.events.get(id) => {
                self.add("event", json!({ "name": name, "payload": payload }));
            }
            Cause::Patched(patch) if is_root => self.add("patch", json!(patch)),
            Cause::Cancelled if is_root => self.steps.push("cancel".into()),
            Cause::Retried => self.steps.push("retry".into()),
            Cause::Requests(requests) => {
                for request in requests {
                    request.user_name.iter().for_each(|name| self.pseudonyms.add_name(name, "Somebody"));
                    request.user_id.iter().for_each(|id| self.pseudonyms.add(id, "somebody"));
                }
            }
            _ => {}
        }
    }

    fn decide(&mut self, task: &Task) {
        let title = task.earlier_titles.values().next().unwrap_or(&task.title);
        self.add("task", json!({ "node": task.node, "title": title }));
        let assignees =
            self.pipeline.nodes.get(&task.node).into_iter().flat_map(|node| &node.outline.roles).map(|(_, role)| role);
        let (mut edits, roles) = (task.edited_fields(), Vec::from_iter(task.roles.iter().chain(assignees)));
        edits.retain(|_, value| !value.is_null());
        // Each approver of a test holds every role, so fewer may make the quorum than it took then.
        let agreeing =
            task.votes.iter().filter(|vote| task.decision().is_some_and(|last| last.outcome == vote.outcome));
        for vote in agreeing.rev().take(task.quorum as usize).collect::<Vec<_>>().into_iter().rev() {
            let identity = vote.by.identity.to_string();
            let number = self.voters.iter().position(|it| *it == identity).unwrap_or(self.voters.len());
            self.voters.extend((number == self.voters.len()).then(|| identity.clone()));
            let name = format!("Approver {}", number + 1);
            self.pseudonyms.add_name(&vote.by.name, &name);
            self.pseudonyms.add(&identity, &format!("web:{name}"));
            if let Some(held) = self.people.entry(&name).or_insert(json!([])).as_array_mut() {
                roles.iter().for_each(|role| held.extend((!held.contains(&json!(role))).then(|| json!(role))));
            }
            let node = (self.recording.runs.len() > 1).then_some(&task.node);
            let fields = std::mem::take(&mut edits);
            self.add(
                "decide",
                json!({ "outcome": vote.outcome, "by": name, "node": node, "fields": fields, "comment": vote.comment }),
            );
        }
    }

    fn call(&mut self, call: &CallRecord, entry: &Entry) {
        let (kind, mut step) = match &call.request {
            RecordedRequest::Model(_) => ("model", json!({})),
            RecordedRequest::Http { method, url, body, .. } => {
                let path = url::Url::parse(url).ok().map(|url| url[url::Position::BeforePath..].to_owned());
                ("http", json!({ "method": method, "url": path, if body.is_string() { "sent" } else { "json" }: body }))
            }
            RecordedRequest::Tool { name, arguments } => ("tool", json!({ "name": name, "arguments": arguments })),
            RecordedRequest::Node(request) => {
                let mut checked =
                    request.arguments.as_object().cloned().filter(|_| !call.request.is_search()).unwrap_or_default();
                checked.retain(|name, value| name != "chat" && *value != "" && *value != 0);
                (&*request.kind, checked.into())
            }
            RecordedRequest::Code(_) => return,
        };
        // Children make their calls in any order.
        step["node"] = json!((self.recording.runs.len() > 1).then_some(entry.node));
        match &call.outcome {
            Outcome::Answer(Answer::Model(answer)) => {
                let fields = serde_json::from_str::<Map<_, _>>(&answer.text).ok().map(Value::from);
                step["answer"] = fields.unwrap_or_else(|| Some(&*answer.text).filter(|it| !it.is_empty()).into());
                step["calls"] = answer.tool_calls.iter().map(|it| json!({ "name": it.tool.to_string(), "arguments": it.arguments.as_object().cloned().unwrap_or_default() })).collect();
            }
            Outcome::Answer(Answer::Http(answer)) => step["body"] = answer.body.clone(),
            Outcome::Answer(Answer::Tool(answer)) if answer.is_error => {
                step["error"] = baton_text::plain(&answer.value).into()
            }
            Outcome::Answer(Answer::Tool(answer)) => step["result"] = answer.value.clone(),
            Outcome::Answer(Answer::Node(result)) => {
                let is_for_model = self.pipeline.nodes.get(entry.node).is_some_and(|node| node.outline.asks_a_model);
                let mut passages = call.passages().filter(|_| is_for_model);
                passages
                    .iter_mut()
                    .flatten()
                    .for_each(|it| it.text = baton_text::shorten(&it.text, PASSAGE_CHARACTERS));
                step["result"] = passages.map_or_else(|| result.clone(), |passages| json!(passages));
            }
            Outcome::Answer(Answer::Code(_)) => {}
            Outcome::Failure(failure) => match (failure.http_reply().filter(|_| kind == "http"), failure.kind) {
                (Some((status, body)), _) => {
                    (step["status"], step["body"]) = (
                        status.into(),
                        body.map(|it| baton_text::json::parse_or_text(it.to_owned())).unwrap_or_default(),
                    )
                }
                (_, FailureKind::Permanent) if matches!(call.request, RecordedRequest::Node(_)) => {
                    step["error"] = failure.message.clone().into()
                }
                (_, FailureKind::Permanent) => step["fails"] = "refused".into(),
                (_, FailureKind::NotDone { .. } | FailureKind::Faulted { .. }) => step["fails"] = "unreachable".into(),
                (_, FailureKind::Unknown) => step["fails"] = "no_answer".into(),
                (_, FailureKind::TimedOut) => step["fails"] = "timeout".into(),
            },
        }
        self.add(kind, step);
    }

    fn finish(self, beginning: &Beginning) -> Value {
        let Self { recording, chat, mut steps, people, mut pseudonyms, .. } = self;
        let reserved = &beginning.reserved;
        let id = if chat.is_some() { numeric_id(&CUSTOMER.to_lowercase()) } else { CUSTOMER.to_lowercase() };
        for speaker in beginning.speaker.iter().chain(&reserved.began_by) {
            pseudonyms.add_name(&speaker.user_name, CUSTOMER);
            pseudonyms.add(&speaker.user_id, &id);
            chat.iter().for_each(|chat| pseudonyms.add(&chat.id, &chat.id));
            pseudonyms.add(&speaker.chat.id, "100");
        }
        if let Some(requester) = &reserved.requester {
            pseudonyms.add_name(&requester.name, CUSTOMER);
            pseudonyms.add(&requester.identity.to_string(), &id);
        }
        if let Some(target) = &reserved.target {
            pseudonyms.add_name(&target.user_name, MEMBER);
            target.user_id.iter().for_each(|id| pseudonyms.add(id, MEMBER));
            pseudonyms.add(&target.message_id, &numeric_id(&target.text));
            target.link.iter().for_each(|link| pseudonyms.add(link, "(link)"));
        }
        let own_ids = recording.runs.iter().map(|run| run.id.to_string()).chain([recording.conversation.to_string()]);
        own_ids.chain(reserved.chat_info.server.clone()).for_each(|id| pseudonyms.add(&id, "(id)"));

        let input = baton_text::one_line(&baton_text::plain(&beginning.state["input"]));
        let mut words = Value::from(input);
        let mut texts = vec![&mut words];
        for (kind, fields) in steps.iter_mut().filter_map(Value::as_object_mut).flatten() {
            let is_words = |name: &str| kind == "patch" || !OWN_NAMES.contains(&name);
            texts.extend(
                fields.as_object_mut().into_iter().flatten().filter(|(name, _)| is_words(name)).map(|(_, it)| it),
            );
        }
        pseudonyms.apply(texts);
        let opening = Some(baton_text::shorten(&baton_text::plain(&words), 60)).filter(|it| !it.is_empty());
        let name = format!("{} ({})", opening.unwrap_or("a recorded run".into()), recording.root().status);
        steps.iter_mut().for_each(abbreviate);
        let mut test = json!({ "name": name, "steps": steps });
        if !people.is_empty() {
            test["people"] = people.into();
        }
        test
    }
}

/// `user: { text: Hello }` as `user: Hello`.
fn abbreviate(step: &mut Value) {
    for (kind, field) in super::file::SHORT_FORMS {
        if let Some(fields) =
            step.get_mut(kind).filter(|it| it.as_object().is_some_and(|it| it.len() == 1) && it[field].is_string())
        {
            *fields = fields[field].take();
        }
    }
}
