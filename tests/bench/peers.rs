//! Baton beside its two strongest peers, on the same Postgres, in one run. They are called in process, which is
//! their best case. A shared machine's speed drifts, so the contestants take turns, and medians are compared.

use std::{path::Path, process::Stdio};

use tokio::process::Command;

use crate::{
    engine::{self, Figures},
    load::{percentile, report},
    rig::Machine,
};

const ROUNDS: usize = 3;
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/peers");

async fn output(command: &mut Command) -> Vec<u8> {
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
    output(Command::new("npm").args(["ci", "--silent", "--no-audit", "--no-fund"])).await;

    let peer = async |command: &mut Command| -> Figures {
        let printed = output(command.env("DATABASE_URL", machine.fresh_database().await.as_str())).await;
        serde_json::from_slice(&printed).expect("a peer prints its figures")
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            engine::figures(machine).await,
            peer(Command::new(&python).args(["-B", "with_langgraph.py"])).await,
            peer(Command::new("node").arg("with-dbos.js")).await,
        ]);
    }

    let compare = |what: &str, unit: &str, figure: fn(&Figures) -> f64| {
        let mut medians = Vec::new();
        for (place, name) in ["Baton", "LangGraph", "DBOS"].into_iter().enumerate() {
            let all: Vec<_> = rounds.iter().map(|round| figure(&round[place])).collect();
            medians.push(percentile(all.clone(), 50));
            report(format_args!("{what}: {name} {all:.1?}"), medians[place], unit);
        }
        let lead = if unit == "ms" {
            medians[1].min(medians[2]) / medians[0]
        } else {
            medians[0] / medians[1].max(medians[2])
        };
        report(format_args!("{what}: Baton against the faster peer"), lead, "times as fast");
    };
    compare("runs", "a second", |figures| figures.runs_per_second);
    compare("one run", "ms", |figures| figures.run_ms);
    compare("approvals", "a second", |figures| figures.approvals_per_second);
    compare("decision", "ms", |figures| figures.decision_ms);
}
