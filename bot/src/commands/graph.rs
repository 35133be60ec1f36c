//! `baton graph`

use std::{path::PathBuf, process::ExitCode};

use baton_authoring::graph::{KeyRow, Layout, Origin, Progress, mermaid, state_table, svg};
use baton_core::{
    load::Draft,
    pipeline::{Pipeline, Source},
};
use indexmap::IndexSet;

use super::{arguments::existing_file, output::print};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline
    #[arg(value_parser = existing_file())]
    file: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Markdown)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The Mermaid flowchart and the state table, to paste into a page
    Markdown,
    /// The flowchart alone
    Mermaid,
    /// A picture, to save with `> graph.svg`
    Svg,
    /// Each key, its type, and the nodes that write and read it
    Table,
    /// The layout and the state table as data
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A picture helps to mend a faulty pipeline, so it only has to be readable.
    let pipeline = match Source::read(&args.file).and_then(Draft::load) {
        Ok(Draft { pipeline, faults, .. }) if faults.is_empty() && !pipeline.nodes.is_empty() => pipeline,
        Ok(Draft { faults, .. }) if faults.is_empty() => anyhow::bail!("{} has no nodes", args.file.display()),
        Ok(Draft { faults, .. }) | Err(faults) => {
            eprintln!("{faults}");
            return Ok(ExitCode::FAILURE);
        }
    };
    print(match args.format {
        Format::Markdown => format!("```mermaid\n{}\n```\n\n{}", mermaid(&pipeline), table(&pipeline)),
        Format::Mermaid => mermaid(&pipeline),
        Format::Svg => svg(&Layout::of(&pipeline), Progress::default()),
        Format::Table => table(&pipeline),
        Format::Json => {
            format!("{:#}", serde_json::json!({ "layout": Layout::of(&pipeline), "state": state_table(&pipeline) }))
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Markdown, in columns so that it reads well on a terminal too.
fn table(pipeline: &Pipeline) -> String {
    /// A longer cell sticks out rather than widening every row.
    const MAX_WIDTH: usize = 40;
    let names = |names: IndexSet<String>| Vec::from_iter(names).join(", ");
    let cells = |KeyRow { name, kind, origin, writers, readers }| {
        let origin = match origin {
            Origin::BuiltIn => "built in",
            Origin::State => "state",
            Origin::Inputs => "inputs",
            Origin::Runtime => "runtime",
            Origin::Undeclared => "undeclared",
        };
        [name, kind.map_or("", |kind| kind.as_str()).to_owned(), origin.to_owned(), names(writers), names(readers)]
    };
    let mut rows = vec![["Key", "Type", "From", "Written by", "Read by"].map(str::to_owned)];
    rows.extend(state_table(pipeline).into_iter().map(cells));
    let widths: [usize; 5] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(MAX_WIDTH)).max().unwrap_or(0)
    });
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line =
        |row: &[String; 5]| row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>();
    rows.iter().map(|row| format!("{}|", line(row))).collect::<Vec<_>>().join("\n")
}
