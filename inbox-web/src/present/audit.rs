//! An entry of the audit log as a sentence, for timelines and for the log itself.

use baton_engine::audit::AuditEntry;
use baton_text::plain;
use serde_json::Value;

use super::{Mark, form::shown, label, mark, task::outcome_mark};

/// What the log can be filtered by.
pub const ACTIONS: &[&str] = &[
    "decided",
    "voted",
    "vote_voided",
    "claimed",
    "released",
    "reassigned",
    "commented",
    "replied",
    "escalated",
    "expired",
    "cancelled",
    "stranded",
    "joined",
    "acted",
    "action_failed",
    "snoozed",
    "snooze_ended",
    "ticket_opened",
    "ticket_closed",
    "ticket_reopened",
    "rated",
    "contact_noted",
    "blocked",
    "unblocked",
    "reply_saved",
    "reply_deleted",
    "unanswered",
    "article_saved",
    "article_deleted",
    "run_started",
    "run_cancelled",
    "run_retried",
    "run_patched",
    "run_upgraded",
    "task_upgraded",
    "run_dismissed",
    "delivery_retried",
    "delivery_dismissed",
    "pipeline_saved",
    "signed_in",
    "link_issued",
    "password_set",
    "person_added",
    "person_changed",
    "account_linked",
    "account_unlinked",
    "token_created",
    "token_revoked",
    "erased",
];

pub fn is_action(name: &str) -> bool {
    ACTIONS.contains(&name)
}

pub struct AuditLine {
    pub mark: Mark,
    pub who: String,
    /// What follows the name.
    pub words: String,
    /// A field's name, and its value before and after.
    pub edits: Vec<(String, String, String)>,
}

pub fn line(entry: &AuditEntry) -> AuditLine {
    let detail = &entry.detail;
    let (outcome, person) = (plain(&detail["outcome"]), plain(&detail["person"]["name"]));
    let quiet = |icon, words: &str| (mark(icon, "faint"), words.to_owned());
    let (mark, words) = match (&*entry.action, &*outcome) {
        ("decided", "approve") => (outcome_mark(&outcome), "approved".into()),
        ("decided", "reject") => (outcome_mark(&outcome), "rejected".into()),
        ("decided", "" | "done") => (outcome_mark("done"), "closed the task".into()),
        ("decided", _) => (outcome_mark(&outcome), format!("chose “{}”", label(&outcome))),
        ("voted", _) => (outcome_mark(&outcome), format!("voted “{}”", label(&outcome))),
        ("claimed", _) => quiet("held", "claimed the task"),
        ("vote_voided", _) => quiet("cancelled", &format!("dropped the vote of {person}, who may no longer decide")),
        ("released", _) if !person.is_empty() => {
            quiet("open", &format!("released the claim of {person}, who may no longer decide"))
        }
        ("released", _) => quiet("open", "released the task"),
        ("reassigned", _) => quiet("pass", &format!("reassigned the task to {person}{}", plain(&detail["role"]))),
        ("commented", _) => quiet("lock", "left a note"),
        ("replied", _) => quiet("reply", "replied to the user"),
        ("escalated", _) => (mark("clock", "bad"), format!("escalated the task to {}", list(&detail["to"]))),
        ("expired", _) => quiet("clock", "closed the task at its deadline"),
        ("cancelled", _) if entry.actor.is_none() => quiet("cancelled", "stopped waiting, which cancelled the task"),
        ("cancelled", _) => quiet("cancelled", "cancelled the task"),
        ("stranded", _) => {
            (mark("problem", "warn"), format!("found too few people in {} to decide", list(&detail["roles"])))
        }
        ("joined", _) => quiet("plus", "asked for the same thing"),
        ("acted", _) => (mark("shield", "good"), format!("carried out {}", action_taken(detail))),
        ("action_failed", _) => (mark("problem", "bad"), format!("could not carry out {}", action_taken(detail))),
        ("snoozed", _) => quiet("clock", "snoozed the task"),
        ("snooze_ended", _) => quiet("clock", "ended the snooze"),
        ("ticket_opened", _) => quiet("plus", "opened a ticket"),
        ("ticket_closed", _) => quiet("lock", "closed the ticket"),
        ("ticket_reopened", _) => quiet("retry", "reopened the ticket"),
        ("rated", _) => quiet("chat", &format!("rated a message as {outcome}")),
        ("contact_noted", _) => quiet("lock", &format!("left a note on {}", plain(&detail["account"]))),
        ("blocked", _) => quiet("cancelled", &format!("blocked {}", plain(&detail["account"]))),
        ("unblocked", _) => quiet("open", &format!("unblocked {}", plain(&detail["account"]))),
        ("reply_saved", _) => quiet("reply", &format!("saved the reply /{}", plain(&detail["name"]))),
        ("reply_deleted", _) => quiet("close", &format!("deleted the saved reply /{}", plain(&detail["name"]))),
        ("unanswered", _) => quiet("book", "found no answer in the documents"),
        ("article_saved", _) => quiet("book", &format!("saved the article “{}”", plain(&detail["name"]))),
        ("article_deleted", _) => quiet("close", &format!("deleted the article “{}”", plain(&detail["name"]))),
        ("run_started", _) => match detail["pipeline"].as_str() {
            Some(pipeline) => quiet("run", &format!("started a run of {pipeline}")),
            None => quiet("run", "started a run"),
        },
        ("run_cancelled", _) => quiet("cancelled", "cancelled a run"),
        ("run_retried", _) => quiet("retry", "retried a run"),
        ("run_patched", _) => quiet("run", &format!("changed {} in a run", list(&detail["keys"]))),
        ("run_upgraded", _) => quiet("flow", "upgraded a run to the served definition"),
        ("task_upgraded", _) if detail["cleared_votes"].as_u64() > Some(0) => {
            quiet("flow", "upgraded the run, which changed the task and cleared its votes")
        }
        ("task_upgraded", _) => quiet("flow", "upgraded the run, which changed the task"),
        ("run_dismissed", _) => quiet("close", "dismissed a failed run"),
        ("delivery_retried", _) => quiet("retry", "retried an undelivered message"),
        ("delivery_dismissed", _) => quiet("close", "dismissed an undelivered message"),
        ("pipeline_saved", _) => quiet(
            "flow",
            &format!("saved {} (+{} −{} lines)", plain(&detail["file"]), detail["added"], detail["removed"]),
        ),
        ("signed_in", _) => quiet("key", &format!("signed in with a {}", plain(&detail["with"]))),
        ("link_issued", _) => quiet("key", &format!("made a sign-in link for {person}")),
        ("password_set", _) => quiet("key", &format!("set the password of {person}")),
        ("person_added", _) => quiet("person", &format!("added {person}{}", grants(detail, None))),
        ("person_changed", _) => quiet("person", &changes(&person, detail)),
        ("account_linked", _) => quiet("person", &format!("linked {} to {person}", plain(&detail["account"]))),
        ("account_unlinked", _) => quiet("person", &format!("unlinked {} from {person}", plain(&detail["account"]))),
        ("token_created", _) => quiet("key", &format!("made an API token for {person}")),
        ("token_revoked", _) => quiet("key", &format!("revoked an API token of {person}")),
        ("erased", _) => quiet("close", &format!("erased what {} wrote", list(&detail["identities"]))),
        (other, _) => quiet("info", &other.replace('_', " ")),
    };
    let edits = detail["edits"].as_object().into_iter().flatten();
    let nobody = match &*entry.action {
        "cancelled" => "The run",
        "erased" | "run_cancelled" | "run_retried" | "run_patched" | "run_upgraded" | "task_upgraded" => "The operator",
        "vote_voided" | "released" => "Baton",
        _ if person.is_empty() => "Baton",
        _ => "The operator",
    };
    AuditLine {
        mark,
        who: entry.actor_name.clone().unwrap_or_else(|| nobody.into()),
        words,
        edits: edits.map(|(field, edit)| (field.clone(), shown(&edit["from"]), shown(&edit["to"]))).collect(),
    }
}

fn list(names: &Value) -> String {
    names.as_array().into_iter().flatten().map(plain).collect::<Vec<_>>().join(", ")
}

/// "removed Admin from Eve and gave Eve the role billing"
fn changes(person: &str, detail: &Value) -> String {
    let before = &detail["before"];
    if before.is_null() {
        // Some entries hold only how things stood afterwards.
        return format!("changed {person}{}", grants(detail, Some("not an admin")));
    }
    let changed = |name: &str| detail[name].as_bool().filter(|now| before[name] != *now);
    let roles_only_in = |these: &Value, those: &Value| {
        let (these, those) = (these["roles"].as_array()?, those["roles"].as_array()?);
        match these.iter().filter(|role| !those.contains(role)).map(plain).collect::<Vec<_>>()[..] {
            [] => None,
            [ref role] => Some(format!("the role {role}")),
            ref roles => Some(format!("the roles {}", roles.join(", "))),
        }
    };
    let changes = [
        changed("admin")
            .map(|now| if now { format!("made {person} an admin") } else { format!("removed Admin from {person}") }),
        roles_only_in(detail, before).map(|roles| format!("gave {person} {roles}")),
        roles_only_in(before, detail).map(|roles| format!("removed {roles} from {person}")),
        changed("disabled").map(|now| format!("{} {person}", if now { "disabled" } else { "enabled" })),
    ];
    changes.into_iter().flatten().collect::<Vec<_>>().join(" and ")
}

/// " (admin, billing)"
fn grants(detail: &Value, if_no_admin: Option<&str>) -> String {
    let admin = detail["admin"].as_bool().and_then(|admin| if admin { Some("admin") } else { if_no_admin });
    let disabled = detail["disabled"].as_bool().map(|disabled| if disabled { "disabled" } else { "enabled" });
    let roles = list(&detail["roles"]);
    let roles = Some(&*roles).filter(|roles| !roles.is_empty());
    match [admin, disabled, roles].into_iter().flatten().collect::<Vec<_>>().join(", ") {
        nothing if nothing.is_empty() => " (no roles)".into(),
        grants => format!(" ({grants})"),
    }
}

/// "“Ban” on 2002 in discord:4005, after Bo chose “Approve”"
fn action_taken(detail: &Value) -> String {
    let ids = [("on", "user"), ("on message", "message"), ("with role", "role"), ("in", "chat")];
    let ids = ids
        .iter()
        .filter_map(|(word, key)| Some(format!(" {word} {}", detail[key].as_str().filter(|id| !id.is_empty())?)));
    let label = |value: &Value| super::label(&plain(value));
    let decisions = detail["decisions"].as_array().into_iter().flatten();
    let decisions =
        Vec::from_iter(decisions.map(|it| format!("{} chose “{}”", list(&it["by"]), label(&it["outcome"]))));
    let cause = match detail["run_of"].as_str() {
        Some(who) => format!(", in a run that {who} began"),
        None if decisions.is_empty() => String::new(),
        None => format!(", after {}", decisions.join(" and ")),
    };
    format!("“{}”{}{cause}", label(&detail["action"]), String::from_iter(ids))
}
