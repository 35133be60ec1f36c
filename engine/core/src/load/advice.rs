//! What to tell an author who writes another product's word, or one of ours in the wrong place.

use baton_text::yaml::{Diagnostic, Diagnostics, Document, child};

use super::schema;

/// Each node type, and what n8n, LangGraph, Temporal, BPMN and habit call it, in lower case and without separators.
const NODE_TYPES: [(&str, &str); 19] = [
    ("initial", "start begin entry"),
    ("script", "set assign editfields expression noop pass"),
    ("code", "function js javascript python lambda"),
    ("transform", "template format render"),
    ("router", "if switch condition conditional conditionaledge branch choice gateway filter"),
    ("decision", "classifier classify textclassifier intent"),
    ("loop", "foreach for while repeat iterate splitinbatches loopoveritems"),
    ("prompt", "llm agent aiagent ai model chat chatmodel completion openai chainllm"),
    ("tool", "mcp mcpclient toolnode toolcall activity action"),
    ("http", "httprequest request api rest fetch"),
    ("guardrail", "guard moderation moderate pii"),
    ("send", "message reply respond say print notify sendmessage"),
    ("ask", "question input userinput form sendandwait"),
    ("hitl", "approval approve review human humanintheloop humantask usertask task interrupt handoff"),
    ("wait", "sleep delay timer pause signal waitforevent waitforsignal"),
    ("emit_event", "emit event publish broadcast"),
    ("subprocess", "subgraph subworkflow subflow childworkflow executeworkflow workflow child pipeline call"),
    ("parallel", "map fork fanout join merge"),
    ("terminal", "end stop finish exit return stopanderror"),
];

/// The same for the fields of a pipeline or a node.
const FIELDS: [(&str, &str); 9] = [
    ("nodes", "steps tasks"),
    ("entry_point", "start startat entry"),
    ("transition", "next goto then"),
    ("instructions", "prompt"),
    ("text", "message content"),
    ("assignee", "approver approvers role reviewer reviewers"),
    ("retry", "retries retrypolicy"),
    ("default", "else otherwise fallback"),
    ("routes", "cases conditions rules"),
];

/// n8n writes `n8n-nodes-base.httpRequest`.
fn translate(word: &str, table: &[(&'static str, &str)]) -> Option<&'static str> {
    let word = word.rsplit('.').next().unwrap_or_default().to_lowercase().replace(['_', '-', ' '], "");
    table.iter().find(|(_, theirs)| theirs.split(' ').any(|theirs| theirs == word)).map(|(ours, _)| *ours)
}

/// Which of `fields` is Baton's name for `key`.
pub(super) fn field_for(key: &str, fields: &[&str]) -> Option<&'static str> {
    translate(key, &FIELDS).filter(|field| fields.contains(field))
}

pub(super) fn unknown_node_type(document: &Document, pointer: &str, kind: Option<&str>) -> Diagnostic {
    let message = kind.map_or("`type` is missing".into(), |kind| format!("unknown node type `{kind}`"));
    let (fault, kind) = (document.error(pointer, message), kind.unwrap_or_default());
    if matches!(kind, "webhook" | "schedule" | "cron" | "trigger") {
        return fault.with_help("what starts a run is not a node: list it under `triggers`");
    }
    fault.suggesting(translate(kind, &NODE_TYPES).unwrap_or(kind), schema::node_types())
}

/// Whether `fault` refuses `key` in the map at `pointer`.
pub(super) fn is_unknown_key(document: &Document, fault: &Diagnostic, pointer: &str, key: &str) -> bool {
    fault.message.starts_with("unknown key") && fault.span == document.key_span(&child(pointer, key))
}

pub(super) fn on_header(document: &Document, faults: &mut Diagnostics) {
    for fault in &mut faults.0 {
        if ["edges", "connections", "transitions"].iter().any(|key| is_unknown_key(document, fault, "", key)) {
            fault.help = Some("each node names what follows it, in its `transition` or `transitions`".into());
        }
        for name in document.value()["state"].as_object().into_iter().flat_map(|state| state.keys()) {
            let is_it = |field: &&str| is_unknown_key(document, fault, &child("/state", name), field);
            if let Some(field) = schema::input_fields().into_iter().find(is_it) {
                fault.help = Some(format!("only an input takes `{field}`: move `{name}` from `state` to `inputs`"));
            }
        }
    }
}
