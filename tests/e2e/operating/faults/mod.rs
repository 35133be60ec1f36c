//! Three `serve` processes on one Postgres carry mixed work while everything around them fails. Then a checker
//! compares what the outside world saw with what the database holds.
//!
//! `BATON_FAULT_SEED` picks another sequence of faults. Their timing against the work differs from run to run.

mod checker;
mod injector;
mod load;
mod rig;
mod shop;
mod tickets;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use rand::{SeedableRng, rngs::StdRng};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::{checker::Verdict, injector::Tally, rig::Rig};

const ORDER: &str = include_str!("pipelines/order.yaml");
/// How long the work may take to come right after the last fault.
const SETTLING: Duration = Duration::from_secs(150);

async fn endure(faults: usize) {
    let seed = std::env::var("BATON_FAULT_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    let (rig, began) = (Rig::start(ORDER).await, Instant::now());
    let calm = CancellationToken::new();
    let _staff = load::staff(&rig);
    let (tally, ()) = tokio::join!(
        async {
            let _calm_afterwards = calm.clone().drop_guard();
            injector::wreak(&rig, faults, StdRng::seed_from_u64(seed)).await
        },
        load::customers(&rig, StdRng::seed_from_u64(seed + 1), &calm),
    );
    let stormy = began.elapsed();
    let verdict = settle(&rig, &tally).await;
    println!("seed {seed}: {stormy:.0?} of faults, settled {:.0?} later\n{tally}\n{verdict}", began.elapsed() - stormy);
    assert!(verdict.violations.is_empty(), "{}", rig.keep_evidence().await);
}

async fn settle(rig: &Arc<Rig>, tally: &Tally) -> Verdict {
    let deadline = Instant::now() + SETTLING;
    loop {
        let verdict = checker::check(rig, tally).await;
        if verdict.violations.is_empty() || Instant::now() > deadline {
            return verdict;
        }
        sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost_under_forty_faults() {
    endure(40).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes ten minutes"]
async fn long_running_nothing_is_lost_under_a_thousand_faults() {
    endure(1_100).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_checker_notices_each_broken_invariant() {
    // A pipeline that lies about its charge, so that the engine repeats it.
    let rig = Rig::start(&ORDER.replace("idempotent: false", "idempotent: true")).await;
    let (_staff, no_faults) = (load::staff(&rig), Tally::default());
    for order in [1, 2] {
        load::place_order(rig.clone(), order, Duration::ZERO).await;
    }
    assert_eq!(settle(&rig, &no_faults).await.violations, Vec::<String>::new());
    let complains_of = async |fault: &str| {
        let is_noticed = async || checker::check(&rig, &no_faults).await.violations.iter().any(|it| it.contains(fault));
        baton_testkit::baton::until(fault, is_noticed).await;
    };

    rig.shop.fail_next(shop::Fault::ServerError);
    load::place_order(rig.clone(), 3, Duration::ZERO).await;
    complains_of("order 3 was charged 2 times").await;

    let tamper = async |sql| sqlx::raw_sql(sql).execute(&mut rig.connect().await).await.unwrap();
    tamper("create rule lose_replies as on insert to outbox do instead nothing").await;
    rig.customers[0].speak();
    complains_of("was not answered").await;

    tamper("insert into messages (conversation_id, seq, at, author, text, attachments) select conversation_id, 999, at, author, text, attachments from messages where author = 'user' limit 1").await;
    complains_of("the transcript differs").await;
    tamper(
        "insert into activity (at, task_id, action) select at, task_id, action from activity where action = 'decided'",
    )
    .await;
    complains_of("was decided 2 times").await;
    tamper("update runs set status = 'running' where pipeline = 'ledger' or pipeline = 'echo'").await;
    complains_of("is running").await;
}
