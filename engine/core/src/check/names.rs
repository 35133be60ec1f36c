//! Syntax, and the names that expressions, templates and scripts use.

use std::{collections::BTreeSet, ops::Range};

use baton_expr::{Expression, Name, SyntaxError, Template, javascript::Script};
use baton_text::yaml::{Diagnostic, closest};

use super::{Checker, Section};
use crate::{
    chat::TargetMessage,
    load::Draft,
    pipeline::{Node, RESERVED_KEYS, is_reserved},
};

/// The keys that are built in, declared or written.
pub(super) fn known_keys(draft: &Draft) -> BTreeSet<String> {
    let written = draft.document.value();
    let mut keys: BTreeSet<_> =
        RESERVED_KEYS.iter().chain(&["input", "messages"]).map(|key| (*key).to_owned()).collect();
    // From the file itself, since a faulty declaration is not in the pipeline.
    keys.extend(
        ["state", "inputs"].iter().filter_map(|part| written[part].as_object()).flat_map(|part| part.keys().cloned()),
    );
    for outline in draft.nodes_to_check().map(|node| &node.outline) {
        keys.extend(outline.writes.iter().map(|(_, key)| key.clone()));
        keys.extend(outline.scripts.iter().flat_map(|(_, script)| script.writes()).map(|key| key.name));
    }
    // What could not be read of a node may write any key that it names.
    let unread = draft
        .damaged
        .iter()
        .filter(|pointer| !draft.invalid_nodes.keys().any(|name| draft.pointers[name] == **pointer));
    let lost = draft.invalid_nodes.values().flat_map(|invalid_node| &invalid_node.lost);
    for part in unread.filter_map(|pointer| written.pointer(pointer)).chain(lost) {
        keys.extend(part.to_string().split(|next: char| !next.is_alphanumeric() && next != '_').map(str::to_owned));
    }
    keys
}

impl Checker<'_> {
    pub(super) fn check_names(&mut self, node: &Node) {
        let outline = &node.outline;
        let locals: Vec<_> = outline.locals.iter().map(String::as_str).collect();
        for (path, expression) in &outline.expressions {
            self.check_expression(&self.at(node, path), expression, &locals);
        }
        // What a node takes from its agent is checked once, where the agent is declared.
        let is_own = |path: &[String]| path != ["agent"];
        for (path, template) in outline.templates.iter().filter(|(path, _)| is_own(path)) {
            self.check_template(&self.at(node, path), template, &locals);
            self.check_quotes(&self.at(node, path), template);
        }
        for (path, template) in &outline.secret_templates {
            let pointer = self.at(node, path);
            self.check_template(&pointer, template, &[&locals[..], &[Template::SECRETS]].concat());
            template.secrets().for_each(|secret| self.expect_configured(&pointer, Section::Secrets, secret));
        }
        for (path, script) in &outline.scripts {
            self.check_script(&self.at(node, path), script);
        }
        for (path, key) in &outline.reads {
            self.check_read(&self.at(node, path), key);
        }
        for (path, key) in &outline.writes {
            let pointer = self.at(node, path);
            let span =
                if path.last() == Some(key) { self.document.key_span(&pointer) } else { self.document.span(&pointer) };
            self.check_not_a_path(span.clone(), key);
            self.check_write(span, key);
        }
        let has_no_provider =
            self.configured_names.is_some_and(|configured_names| configured_names.providers.is_empty());
        if outline.asks_a_model && outline.providers.is_empty() && has_no_provider {
            let finding = self
                .document
                .error(&self.at(node, &["type".to_owned()]), "the configuration has no model for this node");
            self.found.push(finding.with_help("add `default` under `providers` in baton.yaml").into_warning());
        }
        let configured = [
            (Section::Roles, &outline.roles),
            (Section::Providers, &outline.providers),
            (Section::Servers, &outline.servers),
            (Section::Bases, &outline.bases),
        ];
        for (section, names) in configured {
            for (path, name) in names.iter().filter(|(path, _)| is_own(path) || !matches!(section, Section::Providers))
            {
                self.expect_configured(&self.at(node, path), section, name);
            }
        }
    }

    pub(super) fn check_expression(&mut self, pointer: &str, expression: &Expression, locals: &[&str]) {
        self.check_syntax(pointer, expression.syntax_error());
        self.check_target_fields(pointer, expression.source());
        for mut fault in self.unknown_reads(pointer, expression.reads(), locals) {
            if fault.message.contains(&format!("`{}`", expression.source().trim())) {
                let advice = format!("if it is meant as text, write \"'{}'\"", expression.source().trim());
                fault.help = fault.help.map(|help| format!("{help}\n{advice}"));
            }
            self.found.push(fault);
        }
    }

    pub(super) fn check_template(&mut self, pointer: &str, template: &Template, locals: &[&str]) {
        self.check_syntax(pointer, template.syntax_error());
        self.check_target_fields(pointer, template.source());
        self.found.extend(self.unknown_reads(pointer, template.reads(), locals));
    }

    /// A misspelt field would be `nil`, and in an `exclude` that would let the accused decide.
    fn check_target_fields(&mut self, pointer: &str, source: &str) {
        let path = "context_info.target";
        for (at, _) in source.match_indices(path) {
            let rest = source[at + path.len()..].trim_start_matches('?').strip_prefix('.').unwrap_or_default();
            let name = rest.split(|next: char| !next.is_alphanumeric() && next != '_').next().unwrap_or_default();
            let blank = serde_json::json!(TargetMessage::default());
            if let Some(fields) = blank.as_object().filter(|fields| !name.is_empty() && !fields.contains_key(name)) {
                let fields = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
                self.error(pointer, format!("`{path}` has no `{name}`; it has {fields}"));
            }
        }
    }

    /// Without quotes, YAML takes `+4930123456` and `1.10` for numbers, and the end of `Order #5` for a comment.
    fn check_quotes(&mut self, pointer: &str, template: &Template) {
        let (source, span) = (self.document.source(), self.document.span(pointer));
        let is_number = self.document.value().pointer(pointer).is_some_and(|value| value.is_number());
        if is_number && source[span.clone()] != *template.source() {
            return self
                .error(pointer, format!("YAML reads this as the number {}; put it in quotes", template.source()));
        }
        let is_plain = !source[span.start..].starts_with(['"', '\'', '|', '>']);
        let comment = source[span.end..].strip_prefix(" #");
        if is_plain && comment.is_some_and(|comment| comment.starts_with(char::is_alphanumeric)) {
            self.warn(pointer, "the text ends here, because ` #` begins a comment; put it in quotes to keep the rest");
        }
    }

    fn check_script(&mut self, pointer: &str, script: &Script) {
        self.check_syntax(pointer, script.syntax_error().as_ref());
        // Code can write keys in ways that cannot be seen from here, so this is not certain.
        self.found.extend(self.unknown_reads(pointer, &script.reads(), &[]).into_iter().map(Diagnostic::into_warning));
        for Name { name, span } in script.writes() {
            self.check_write(self.document.span_within(pointer, span), &name);
        }
    }

    pub(super) fn check_syntax(&mut self, pointer: &str, error: Option<&SyntaxError>) {
        if let Some(SyntaxError { message, span }) = error {
            self.found.push(self.document.error_at(self.document.span_within(pointer, span.clone()), message));
        }
    }

    /// For a key that is named by the whole value at `pointer`.
    pub(super) fn check_read(&mut self, pointer: &str, key: &str) {
        self.found.extend(self.unknown_key(|| self.document.span(pointer), key, &[]));
    }

    fn check_write(&mut self, span: Range<usize>, key: &str) {
        if is_reserved(key) {
            let fault = self.document.error_at(span, format!("`{key}` belongs to the runtime, and cannot be written"));
            self.found.push(fault.with_help("use a key with another name"));
        }
    }

    /// Written to, `order.total` would be a new key with a dot in its name, and `order` would stay as it was.
    fn check_not_a_path(&mut self, span: Range<usize>, key: &str) {
        let help = match key.split_once('.').filter(|_| self.pipeline.header.key(key).is_none()) {
            Some(("bb" | "blackboard", name)) => format!("write `{name}`"),
            Some((outer, _)) if self.keys.contains(outer) => format!("write all of `{outer}`, or use a `code` node"),
            _ => return,
        };
        self.found.push(self.document.error_at(span, format!("`{key}` is not the name of a key")).with_help(help));
    }

    fn unknown_reads(&self, pointer: &str, reads: &[Name], locals: &[&str]) -> Vec<Diagnostic> {
        let mut seen = BTreeSet::new();
        let span = |read: &Name| self.document.span_within(pointer, read.span.clone());
        let first_reads = reads.iter().filter(|read| seen.insert(&read.name));
        first_reads
            .filter_map(|read| self.unknown_key(|| span(read), &read.name, locals))
            .take(super::MAX_FINDINGS)
            .collect()
    }

    fn unknown_key(&self, span: impl Fn() -> Range<usize>, key: &str, locals: &[&str]) -> Option<Diagnostic> {
        if is_reserved(key) || self.keys.contains(key) || locals.contains(&key) {
            return None;
        }
        if key == Template::SECRETS {
            return Some(self.document.error_at(span(), "`secrets` works only in the URL and headers of a request"));
        }
        let known = self.keys.iter().map(String::as_str).chain(locals.iter().copied()).chain(["true", "false", "nil"]);
        let help = match closest(key, known) {
            Some(known) => format!("did you mean `{known}`?"),
            None => "declare it under `state` or `inputs`".to_owned(),
        };
        Some(self.document.error_at(span(), format!("nothing declares or writes `{key}`")).with_help(help))
    }
}
