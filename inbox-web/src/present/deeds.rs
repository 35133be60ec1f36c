//! An entry of the audit log as a sentence, for timelines and for the log itself.

use baton_engine::{inbox::AuditEntry, text::plain};
use serde_json::Value;

use super::{Mark, form::shown, label, mark, task::outcome_mark};

/// What the log can be filtered by.
pub const ACTIONS: &[&str] = &[
    "decided",
    "voted",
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
    "run_cancelled",
    "run_retried",
    "run_patched",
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

pub struct Deed {
    pub mark: Mark,
    pub who: String,
    /// What follows the name.
    pub words: String,
    /// A field's name, and its value before and after.
    pub edits: Vec<(String, String, String)>,
}

pub fn deed(entry: &AuditEntry) -> Deed {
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
        ("released", _) => quiet("open", "released the task"),
        ("reassigned", _) => quiet("pass", &format!("reassigned the task to {person}{}", plain(&detail["role"]))),
        ("commented", _) => quiet("lock", "left a note"),
        ("replied", _) => quiet("reply", "replied to the user"),
        ("escalated", _) => (mark("clock", "bad"), format!("escalated the task to {}", list(&detail["to"]))),
        ("expired", _) => quiet("clock", "closed the task at its deadline"),
        ("cancelled", _) => quiet("cancelled", "cancelled the task"),
        ("stranded", _) => {
            (mark("problem", "warn"), format!("found too few people in {} to decide", list(&detail["roles"])))
        }
        ("joined", _) => quiet("plus", "asked for the same thing"),
        ("run_cancelled", _) => quiet("cancelled", "cancelled a run"),
        ("run_retried", _) => quiet("retry", "retried a run"),
        ("run_patched", _) => quiet("run", &format!("changed {} in a run", list(&detail["keys"]))),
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
        ("person_added", _) => quiet("person", &format!("added {person}{}", grants(detail))),
        ("person_changed", _) => quiet("person", &format!("changed {person}{}", grants(detail))),
        ("account_linked", _) => quiet("person", &format!("linked {} to {person}", plain(&detail["account"]))),
        ("account_unlinked", _) => quiet("person", &format!("unlinked {} from {person}", plain(&detail["account"]))),
        ("token_created", _) => quiet("key", &format!("made an API token for {person}")),
        ("token_revoked", _) => quiet("key", &format!("revoked an API token of {person}")),
        ("erased", _) => quiet("close", &format!("erased what {} wrote", list(&detail["identities"]))),
        (other, _) => quiet("info", &other.replace('_', " ")),
    };
    let edits = detail["edits"].as_object().into_iter().flatten();
    let nobody = if person.is_empty() && entry.action != "erased" { "Baton" } else { "The operator" };
    Deed {
        mark,
        who: entry.actor_name.clone().unwrap_or_else(|| nobody.into()),
        words,
        edits: edits.map(|(field, edit)| (field.clone(), shown(&edit["from"]), shown(&edit["to"]))).collect(),
    }
}

fn list(names: &Value) -> String {
    names.as_array().into_iter().flatten().map(plain).collect::<Vec<_>>().join(", ")
}

/// " (admin, billing)"
fn grants(detail: &Value) -> String {
    let admin = (detail["admin"] == true).then(|| "admin".to_owned());
    let disabled =
        detail["disabled"].as_bool().map(|disabled| if disabled { "disabled" } else { "enabled" }.to_owned());
    let roles = Some(list(&detail["roles"])).filter(|roles| !roles.is_empty());
    match [admin, disabled, roles].into_iter().flatten().collect::<Vec<_>>().join(", ") {
        nothing if nothing.is_empty() => " (no roles)".into(),
        grants => format!(" ({grants})"),
    }
}
