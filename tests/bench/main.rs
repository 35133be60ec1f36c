//! The benchmark: the release binary with its default settings, through the interfaces that users call, on a
//! Postgres with `fsync` on. Every result is checked.
//!
//! `cargo bench` runs the usual set; `cargo bench -- NAME...` runs those named, and `-- list` lists them.

mod changes;
mod chat;
mod community;
mod engine;
mod growth;
mod inbox;
mod knowledge;
mod load;
mod peers;
mod restate;
mod rig;
mod scale;
mod tenfold;
mod waiting;

use std::process::ExitCode;

use futures::{FutureExt, future::LocalBoxFuture};

use self::rig::Machine;

struct Workload {
    name: &'static str,
    about: &'static str,
    /// Whether it runs when none is named.
    usual: bool,
    run: fn(&Machine) -> LocalBoxFuture<'_, ()>,
}

macro_rules! workloads {
    ($($usual:literal $name:literal $run:path, $about:literal;)*) => {
        [$(Workload { name: $name, about: $about, usual: $usual, run: |machine| $run(machine).boxed_local() }),*]
    };
}

const WORKLOADS: &[Workload] = &workloads! {
    true "runs" engine::runs, "Runs of ten script nodes";
    true "approvals" engine::approvals, "Start, park, decide, finish";
    true "nodes" engine::nodes, "A JavaScript node, a child run, an event's wake-up";
    true "chat" chat::turns, "Turns through Discord and Telegram";
    true "history" chat::history, "Turn 500 against turn 10";
    true "inbox" inbox::pages, "Pages and search with 100,000 tasks and conversations, and a million messages";
    false "joins" community::joins, "A join and its action, and a raid of 1,000 beside a quiet user";
    false "documents" community::documents, "PDFs of 10 and 100 pages";
    false "knowledge" knowledge::knowledge, "Indexing and searching 10,000 and 100,000 passages";
    false "upgrades" changes::upgrades, "Upgrading 1,000 and 10,000 waiting runs, beside a quiet user";
    false "replay" changes::replay, "Replaying 1,000 and 10,000 recorded conversations offline";
    false "viewers" inbox::viewers, "A decision reaching 200 and 2,000 open pages";
    false "peers" peers::compare, "Beside Restate, LangGraph and DBOS, alternating; needs Linux, Python and Node 22";
    false "restate" peers::compare_with_restate, "Beside Restate alone";
    false "locks" waiting::locks, "A quiet user, while another session locks runs";
    false "hanging" waiting::hanging, "A quiet user, while 2,100 calls hang on one service";
    false "notices" waiting::notices, "A quiet user, behind a notice to 450 Telegram chats";
    false "heavy" waiting::heavy, "A quiet user, beside runs that are as heavy as the limits allow";
    false "distant" waiting::distant, "Chat with Postgres 20 ms away each way";
    false "recovery" waiting::recovery, "From a fault of the database to the next reply";
    false "growth" growth::measure, "Loops, patterns, branches, pictures and events, few and many";
    false "tenfold" tenfold::measure, "Each node type, trigger, page and route with a usual and a tenfold input";
    false "flood" chat::flood, "One flooded conversation beside quiet ones";
    false "models" scale::models, "1,000 and 10,000 model calls at once";
    false "sizes" scale::sizes, "Large states and large pipelines";
    false "wakes" scale::wakes, "One event for many runs, and many timers due together";
    false "million" scale::million, "A million waiting runs: memory, idling, starting, and working beside them";
    false "processes" engine::processes, "Two processes on one database";
    false "sustained" engine::sustained, "Ten minutes of approvals";
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if names == [restate::MEASURE] {
        restate::measure_here().await;
        return ExitCode::SUCCESS;
    }
    if names.iter().any(|name| WORKLOADS.iter().all(|workload| workload.name != name)) {
        WORKLOADS
            .iter()
            .for_each(|it| println!("{:10} {}{}", it.name, it.about, if it.usual { " (usual)" } else { "" }));
        return if names == ["list"] { ExitCode::SUCCESS } else { ExitCode::from(2) };
    }
    // Each viewer and each model call is a connection.
    baton_engine::operations::raise_open_file_limit();
    let machine = Machine::start().await;
    for workload in
        WORKLOADS.iter().filter(|it| names.iter().any(|name| name == it.name) || (names.is_empty() && it.usual))
    {
        println!("\n{}: {}", workload.name, workload.about);
        (workload.run)(&machine).await;
    }
    ExitCode::SUCCESS
}
