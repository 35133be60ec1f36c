//! Baton beside its peers, in one run. LangGraph and DBOS use the same Postgres and are called in process, which is
//! their best case. A shared machine's speed drifts, so the contestants take turns, and medians are compared.

use std::{path::Path, process::Stdio};

use tokio::process::Command;

use crate::{
    engine::{self, Figures},
    load::{percentile, report},
    restate,
    rig::Machine,
};

const ROUNDS: usize = 3;
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/peers");

pub async fn output(command: &mut Command) -> Vec<u8> {
    let output = command.current_dir(SOURCES).stderr(Stdio::inherit()).kill_on_drop(true).output().await;
    let output = output.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.as_std().get_program()));
    assert!(output.status.success(), "{:?} failed", command.as_std().get_program());
    output.stdout
}

pub async fn compare(machine: &Machine) {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers-python");
    let python = environment.join("bin/python");
    output(Command::new("python3").args(["-m", "venv"]).arg(&environment)).await;
    output(Command::new(&python).args([
        "-m",
        "pip",
        "install",
        "-q",
        "--disable-pip-version-check",
        "-r",
        "requirements.txt",
    ]))
    .await;
    restate::install().await;

    let peer = async |command: &mut Command| -> Figures {
        let printed = output(command.env("DATABASE_URL", machine.fresh_database().await.as_str())).await;
        serde_json::from_slice(&printed).expect("a peer prints its figures")
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            engine::figures(machine).await,
            restate::figures().await,
            peer(Command::new(&python).args(["-B", "with_langgraph.py"])).await,
            peer(Command::new("node").arg("with-dbos.js")).await,
        ]);
    }
    report_rounds(["Baton", "Restate", "LangGraph", "DBOS"], &rounds);
}

pub async fn compare_with_restate(machine: &Machine) {
    restate::install().await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([engine::figures(machine).await, restate::figures().await]);
    }
    report_rounds(["Baton", "Restate"], &rounds);
}

/// Baton comes first.
fn report_rounds<const N: usize>(names: [&str; N], rounds: &[[Figures; N]]) {
    let compare = |what: &str, unit: &str, figure: fn(&Figures) -> f64| {
        let mut medians = Vec::new();
        for (place, name) in names.into_iter().enumerate() {
            let all: Vec<_> = rounds.iter().map(|round| figure(&round[place])).collect();
            medians.push(percentile(all.clone(), 50));
            report(format_args!("{what}: {name} {all:.1?}"), medians[place], unit);
        }
        let leads = medians[1..].iter().map(|peer| if unit == "ms" { peer / medians[0] } else { medians[0] / peer });
        report(format_args!("{what}: Baton against the fastest peer"), leads.fold(f64::MAX, f64::min), "times as fast");
    };
    compare("runs", "a second", |figures| figures.runs_per_second);
    compare("one run", "ms", |figures| figures.run_ms);
    compare("approvals", "a second", |figures| figures.approvals_per_second);
    compare("decision", "ms", |figures| figures.decision_ms);
}
