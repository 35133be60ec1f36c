//! Turns a Chain Nodes workflow or an ELITEA pipeline into a Baton pipeline. The engine knows neither dialect.
//!
//! A *note* tells of something that is different now, or must be configured. A *problem* is something that could not
//! be converted: it is marked in the output, which `baton check` refuses until it is mended.

mod chain_nodes;
mod conversion;
mod elitea;
mod keys;
mod original;
#[cfg(test)]
mod tests;
mod text;
mod writer;

use std::path::Path;

use baton_core::{check::check_sources, load::Draft, pipeline::Source};
use baton_text::yaml::{self, Diagnostic, Diagnostics};

use self::{
    conversion::Conversion,
    original::{Dialect, Original},
};

pub struct Imported {
    pub yaml: String,
    pub problems: Diagnostics,
    pub notes: Diagnostics,
}

/// Fails only when the file cannot be read, or is in neither format.
pub fn import(path: &Path) -> Result<Imported, Diagnostics> {
    if path.extension().is_some_and(|extension| extension == "zip") {
        let advice = "unpack it, and import each of its files from that folder";
        return Err(Diagnostic::in_file(&path.display().to_string(), "this is an archive").with_help(advice).into());
    }
    convert(path, &yaml::read_text(path)?)
}

fn convert(path: &Path, text: &str) -> Result<Imported, Diagnostics> {
    let original = Original::parse(path, text)?;
    let mut conversion = Conversion::new(&original);
    match original.dialect {
        Dialect::ChainNodes => chain_nodes::convert(&mut conversion),
        Dialect::Elitea => elitea::convert(&mut conversion),
    }
    conversion.finish();
    verify(&mut conversion);
    let yaml = writer::write(&conversion);
    let Conversion { mut problems, mut notes, .. } = conversion;
    problems.sort();
    notes.sort();
    Ok(Imported { yaml, problems, notes })
}

/// Makes a problem of whatever else `baton check` would refuse, at the line that it came from.
fn verify(conversion: &mut Conversion<'_>) {
    let source = Source { file: "imported.yaml".into(), text: writer::write(conversion) };
    let draft = Draft::load(source.clone()).ok();
    // The node, if any, in which a finding is.
    let node_of = |finding: &Diagnostic| {
        let draft = draft.as_ref()?;
        let starts = draft.pointers.iter().map(|(name, pointer)| (draft.document.span(pointer).start, name));
        starts.filter(|(start, _)| *start <= finding.span.start).max().map(|(_, name)| name.as_str())
    };
    // Marks and missing children have been reported, and an edge that could not be converted cuts nodes off.
    let reported = conversion.problems.clone();
    let is_new = |Diagnostic { message, .. }: &&Diagnostic| {
        let is_known = message.starts_with("`baton import`") || message.starts_with("there is no pipeline");
        !is_known && (reported.is_empty() || !message.contains("is unreachable"))
    };
    let report = check_sources(vec![source], None);
    for finding in report.diagnostics.iter().filter(|finding| finding.is_error()).filter(is_new) {
        let origin =
            node_of(finding).and_then(|name| conversion.nodes.get(name)).map_or("", |node| node.origin.as_str());
        if reported.iter().any(|problem| problem.span == conversion.original.document.key_span(origin)) {
            continue;
        }
        let mut problem =
            conversion.original.document.error_at_key(origin, format!("as converted: {}", finding.message));
        problem.help.clone_from(&finding.help);
        conversion.problems.push(problem);
    }
}
