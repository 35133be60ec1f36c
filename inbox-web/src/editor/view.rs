//! One step of editing, and all that the page shows after it.

use std::ops::Range;

use axum::Json;
use baton_authoring::editing::{self, Edit, Folder, Moves};
use serde::{Deserialize, Serialize};

use super::{
    Pipelines,
    canvas::Canvas,
    findings::{Extents, Findings},
    form, markup,
    panel::{IdlePanel, Panels, Tab},
    picker::Picker,
};
use crate::{
    extract::JsonBody,
    problem::{Answer, Problem},
};

#[derive(Deserialize)]
pub struct EditRequest {
    file: String,
    text: String,
    /// The browser has the graph of `text` already.
    #[serde(default)]
    is_drawn: bool,
    #[serde(default)]
    tab: Tab,
    /// The selected node, unless the caret has moved to another one's `line`.
    node: Option<String>,
    line: Option<usize>,
    edit: Option<Edit>,
    /// Joins this node to `to`, or to the node that `edit` adds. If there are several ways to, it asks which.
    from: Option<String>,
    to: Option<String>,
    pick: Option<Pick>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Pick {
    Kind,
    Node,
}

#[derive(Default, Serialize)]
pub struct View {
    text: String,
    node: Option<String>,
    /// The selected node's.
    lines: Option<Range<usize>>,
    is_readable: bool,
    /// Left out when the last one stands.
    graph: Option<String>,
    panel: String,
    findings: String,
    marks: Vec<Mark>,
    dialog: Option<String>,
    notice: Option<String>,
    moves: Moves,
    /// What the ids of the controls that are to be filled in next start with.
    focus: Option<String>,
}

/// A finding's place in the text.
#[derive(Serialize)]
struct Mark {
    line: usize,
    column: usize,
    length: usize,
    tone: &'static str,
}

pub async fn view(pipelines: Pipelines, JsonBody(step): JsonBody<EditRequest>) -> Answer<Json<View>> {
    pipelines.with(move |folder| take(&folder, step)).await.map(Json)
}

fn take(folder: &Folder, step: EditRequest) -> Answer<View> {
    let mut view = View { text: editing::as_shown(&step.text), node: step.node.clone(), ..View::default() };
    let added = step.edit.as_ref().map(|edit| view.apply(edit)).transpose()?.flatten();
    if let Some((from, to)) = step.from.as_deref().zip(step.to.clone().or(added)) {
        view.connect(from, &to)?;
    }
    view.show(folder, &step)?;
    Ok(view)
}

impl View {
    /// Gives the node that the edit added or renamed.
    fn apply(&mut self, edit: &Edit) -> Answer<Option<String>> {
        let edited = editing::apply(&self.text, edit)?;
        self.text = edited.text;
        self.notice = edited.notice;
        self.moves.extend(edited.moves);
        self.node = edited.node.clone().or(self.node.take());
        // A new route has a condition to be filled in, on the node that it leaves.
        if let (Edit::Connect { node, .. }, Some(_)) = (edit, &edited.added) {
            self.node = Some(node.clone());
        }
        self.focus = edited.added.as_deref().map(form::id).or(self.focus.take());
        Ok(edited.node)
    }

    fn connect(&mut self, from: &str, to: &str) -> Answer<()> {
        let exits =
            editing::load_leniently("", &self.text).map(|draft| editing::exits(&draft, from)).unwrap_or_default();
        match &exits[..] {
            [] => return Err(Problem::invalid("This node has no way out to connect.")),
            [only] => {
                self.apply(&Edit::Connect { node: from.into(), field: only.field.clone(), text: None, to: to.into() })?;
            }
            _ => self.dialog = Some(markup(&Picker::exits(from, to, exits))?),
        }
        Ok(())
    }

    fn show(&mut self, folder: &Folder, step: &EditRequest) -> Answer<()> {
        let draft = editing::load_leniently(&step.file, &self.text).ok();
        let extents = draft.as_ref().map(Extents::of).unwrap_or_default();
        let (mut found, broken_tests) =
            (folder.findings(&step.file, &self.text), folder.broken_tests(&step.file, &self.text));
        if step.edit.is_some() && !broken_tests.is_empty() {
            let already = folder.broken_tests(&step.file, &step.text);
            let news = broken_tests.iter().find(|warning| !already.contains(warning));
            let news = news.map(|warning| format!("{} still has the old name, so change it there too.", warning.file));
            self.notice =
                self.notice.take().into_iter().chain(news).reduce(|first, second| format!("{first} {second}"));
        }
        found.extend(broken_tests);
        let findings = Findings::locate(found, &step.file, &extents);
        let marks = findings.all.iter().filter(|finding| finding.is_here).map(|finding| {
            let marked = self.text.get(finding.found.span.clone()).and_then(|text| text.lines().next());
            let length = marked.unwrap_or_default().chars().count();
            Mark { line: finding.found.line, column: finding.found.column, length, tone: finding.tone() }
        });
        self.marks = marks.collect();
        self.findings = markup(&findings)?;
        self.is_readable = draft.is_some();
        let Some(draft) = draft else {
            self.panel = markup(&IdlePanel { is_readable: false })?;
            return Ok(());
        };

        let under_caret = step.line.and_then(|line| extents.node_on_line(line)).map(str::to_owned);
        self.node = under_caret.or(self.node.take()).filter(|node| draft.pointers.contains_key(node));
        self.lines = self.node.as_deref().and_then(|node| extents.lines_of(node));
        let panels = Panels { draft: &draft, findings: &findings, configured_names: folder.configured_names() };
        self.panel = panels.render(step.tab, self.node.as_deref())?;
        if !step.is_drawn || self.text != step.text {
            self.graph = Some(markup(&Canvas::new(&draft.pipeline, &findings))?);
        }
        if let Some(pick) = step.pick {
            self.dialog = Some(markup(&match pick {
                Pick::Kind => Picker::kinds(step.from.as_deref()),
                Pick::Node => Picker::nodes(&draft.pipeline, step.from.as_deref()),
            })?);
        }
        Ok(())
    }
}
