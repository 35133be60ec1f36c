//! Holds the database, and what the fakes saw, to what Baton guarantees.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use baton_testkit::{chat::Message, model::API_KEY};
use indexmap::IndexSet;
use sqlx::PgConnection;

use super::{
    injector::Tally,
    load::is_paid,
    rig::{Customer, PRIVATE_WORD, Rig},
};

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<String>,
    figures: BTreeMap<String, usize>,
}

impl Verdict {
    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        self.violations.extend((!holds).then(violation));
    }

    pub fn count(&mut self, figure: impl Into<String>, more: usize) {
        *self.figures.entry(figure.into()).or_default() += more;
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.figures.iter().try_for_each(|(figure, count)| writeln!(formatter, "{count:>7} {figure}"))?;
        writeln!(formatter, "{:>7} violations", self.violations.len())?;
        self.violations.iter().take(40).try_for_each(|violation| writeln!(formatter, "- {violation}"))
    }
}

#[derive(sqlx::FromRow)]
struct Run {
    id: String,
    pipeline: String,
    status: String,
    node: String,
    order: Option<i64>,
    has_receipt: bool,
}

#[derive(sqlx::FromRow)]
struct Task {
    id: String,
    run: String,
    title: String,
    outcome: Option<String>,
    decisions: i64,
    surface: Option<String>,
}

pub async fn check(rig: &Rig, tally: &Tally) -> Verdict {
    let (mut db, mut verdict) = (rig.connect().await, Verdict::default());
    let runs: Vec<Run> = sqlx::query_as(
        r#"select id::text, pipeline, status, node, (state ->> 'order')::bigint as "order",
                  state #> '{receipt,taken}' is not null as has_receipt from runs"#,
    )
    .fetch_all(&mut db)
    .await
    .unwrap();
    let tasks: Vec<Task> = sqlx::query_as(
        "select tasks.id::text, tasks.run_id::text as run, title, outcome, count(activity.id) as decisions, min(surface) as surface
         from tasks left join activity on task_id = tasks.id and action = 'decided' group by tasks.id",
    )
    .fetch_all(&mut db)
    .await
    .unwrap();

    for customer in &rig.customers {
        check_conversation(rig, customer, tally, &mut db, &mut verdict).await;
    }
    for venue in &rig.platforms {
        super::tickets::check(venue, &mut db, &mut verdict).await;
    }
    check_runs(&runs, &mut verdict);
    check_orders(rig, &runs, &tasks, &mut verdict);
    check_tasks(rig, &tasks, tally, &mut verdict);
    check_leftovers(rig, &mut db, &mut verdict).await;
    verdict
}

/// Every message is stored and answered once, in order. An answer may be delivered again, within its window.
async fn check_conversation(
    rig: &Rig,
    customer: &Customer,
    tally: &Tally,
    db: &mut PgConnection,
    verdict: &mut Verdict,
) {
    let (said, who, room) = (customer.said.lock().clone(), customer.user.account(), customer.user.dm());
    let transcript: Vec<(String, String)> = sqlx::query_as(
        "select author, text from messages join conversations on id = conversation_id where chat = $1 order by seq",
    )
    .bind(room.address())
    .fetch_all(db)
    .await
    .unwrap();
    let by = |wanted: &str| -> Vec<_> {
        transcript.iter().filter(|(author, _)| author == wanted).map(|(_, text)| text.clone()).collect()
    };
    let heard_in = |replies: &[String]| -> Vec<_> {
        replies.iter().flat_map(|reply| reply.split_whitespace().skip(1)).map(str::to_owned).collect()
    };
    let delivered = room.texts();
    let first_copies: Vec<_> = delivered.iter().cloned().collect::<IndexSet<_>>().into_iter().collect();
    for (complaint, found) in [
        ("the transcript differs", by("user")),
        ("the stored answers differ", heard_in(&by("bot"))),
        ("a message was not answered, or not in order", heard_in(&first_copies)),
    ] {
        let agreed = said.iter().zip(&found).take_while(|(said, found)| said == found).count();
        let next = |texts: &[String]| texts[agreed..].iter().take(4).cloned().collect::<Vec<_>>();
        verdict
            .require(found == said, || format!("{who}: {complaint}: said {:?}, found {:?}", next(&said), next(&found)));
    }

    let repeats = delivered.len() - first_copies.len();
    verdict.require(repeats <= tally.chances_to_repeat(room.id()), || format!("{who} got {repeats} replies again"));
    let platform = rig.platforms[customer.platform].chat.platform().name();
    verdict.count(format!("messages on {platform}"), said.len());
    verdict.count(format!("replies on {platform}"), first_copies.len());
    verdict.count(format!("replies on {platform} that came again"), repeats);
}

/// Every run has ended well, or waits for a payment that never came.
fn check_runs(runs: &[Run], verdict: &mut Verdict) {
    for Run { id, pipeline, status, node, order, .. } in runs {
        let is_right = match (pipeline.as_str(), status.as_str()) {
            (_, "completed") | ("order", "rejected") => true,
            ("order", "waiting") => node == "payment" && order.is_some_and(|order| !is_paid(order)),
            _ => false,
        };
        verdict.require(is_right, || format!("{pipeline} run {id} is {status} at {node}"));
        verdict.count(format!("runs {status}"), 1);
    }
}

/// Each order ran once, went the way that it was decided, and had each of its effects once.
fn check_orders(rig: &Rig, runs: &[Run], tasks: &[Task], verdict: &mut Verdict) {
    let mut by_order = HashMap::<_, Vec<_>>::new();
    runs.iter().for_each(|run| by_order.entry((run.pipeline.as_str(), run.order)).or_default().push(run));
    for (&order, confirmed_run) in &rig.confirmed.lock().orders {
        let runs_of = |pipeline| by_order.get(&(pipeline, Some(order))).map_or(&[][..], Vec::as_slice);
        let [run] = runs_of("order") else {
            verdict.violations.push(format!("order {order} has {} runs", runs_of("order").len()));
            continue;
        };
        verdict.require(run.id == *confirmed_run, || format!("order {order} is not the run that was confirmed"));
        let approvals: Vec<_> =
            tasks.iter().filter(|task| task.run == run.id && task.title.starts_with("Order")).collect();
        let expected = match approvals.iter().map(|task| task.outcome.as_deref()).collect::<Vec<_>>()[..] {
            [Some("approve")] if is_paid(order) => "completed",
            [Some("approve")] => "waiting",
            [Some("reject")] => "rejected",
            _ => "with one decided task",
        };
        verdict.require(run.status == expected, || {
            format!("order {order} should be {expected}, and its status is {}", run.status)
        });

        let charges = rig.shop.done("charge", order).len();
        verdict.require(charges == 1 || (charges == 0 && !run.has_receipt), || {
            format!("order {order} was charged {charges} times")
        });
        let dispatches = rig.shop.done("dispatch", order);
        let effects =
            [runs_of("shipping").len(), runs_of("ledger").len(), dispatches.iter().collect::<IndexSet<_>>().len()];
        verdict.require(effects == [usize::from(expected == "completed"); 3], || {
            format!("order {order} is {expected}, with [children, ledger runs, dispatch keys] {effects:?}")
        });
        verdict.count("orders", 1);
        verdict.count("idempotent calls that were made again, under the same key", dispatches.len().saturating_sub(1));
    }
}

pub fn is_card_of(card: &Message, title: &str) -> bool {
    card.text.split_once(title).is_some_and(|(_, rest)| !rest.starts_with(|next: char| next.is_ascii_digit()))
}

/// Each task was decided once, as its decider was told, and has a card on each platform that shows it closed.
fn check_tasks(rig: &Rig, tasks: &[Task], tally: &Tally, verdict: &mut Verdict) {
    for Task { id, outcome, decisions, title, surface, .. } in tasks {
        verdict.require(*decisions == 1, || format!("task {id} ({title}) was decided {decisions} times"));
        let confirmed = rig.confirmed.lock().decisions.get(id).cloned().unwrap_or_default();
        verdict.require(confirmed.is_empty() || confirmed == Vec::from_iter(outcome.clone()), || {
            format!("task {id} is {outcome:?}, but {confirmed:?} were confirmed")
        });
        verdict.count(format!("tasks decided on {}", surface.as_deref().unwrap_or("no surface")), 1);
        verdict.count("calls whose outcome was unknown, and went to an admin", (!title.starts_with("Order")).into());
    }
    for venue in &rig.platforms {
        let (platform, cards, mut repeats) = (venue.chat.platform().name(), venue.staff_room.sent(), 0);
        for title in tasks.iter().map(|task| &task.title).filter(|title| title.starts_with("Order")) {
            let copies: Vec<_> = cards.iter().filter(|card| is_card_of(card, title)).collect();
            let is_closed = copies.iter().any(|card| card.labels().is_empty());
            verdict.require(is_closed, || format!("no card on {platform} shows {title} closed"));
            verdict.count(format!("cards on {platform}"), copies.len().min(1));
            repeats += copies.len().saturating_sub(1);
        }
        verdict.require(repeats <= tally.chances_to_repeat(venue.staff_room.id()), || {
            format!("{repeats} cards came again on {platform}")
        });
        verdict.count(format!("cards on {platform} that came again"), repeats);
    }
}

/// Nothing is stuck, no schedule fired twice, and nothing private was logged.
async fn check_leftovers(rig: &Rig, db: &mut PgConnection, verdict: &mut Verdict) {
    for rows in [
        "outbox",
        "undelivered",
        "calls",
        "events where pending",
        "runs where pipeline = 'tick' group by date_trunc('minute', started_at) having count(*) > 1",
    ] {
        let found: bool = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("select exists (select from {rows})")))
            .fetch_one(&mut *db)
            .await
            .unwrap();
        verdict.require(!found, || format!("there are rows in {rows}"));
    }
    let logs = rig.logs().await;
    let tokens = rig.platforms.iter().map(|venue| venue.chat.token());
    for private in tokens.chain([API_KEY, &rig.admin_token, PRIVATE_WORD, "panicked"]) {
        verdict.require(!logs.contains(private), || format!("`{private}` is in the logs"));
    }
}
