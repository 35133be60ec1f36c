//! A property of upgrades: wherever a run waits and however its pipeline is edited, it either finishes as the new
//! definition says, or is refused and stays as it was.

use std::collections::BTreeSet;

use baton_core::{RunStatus, ids::RunId, machine::UpgradeOptions};
use baton_engine::runs::StartRun;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::stage::*;

const WAITS: [&str; 11] = [
    "type: ask, text: How many?",
    "type: ask, text: Which?, options: ['1', '2']",
    "type: ask, text: Tell me, form: [first, second]",
    "type: hitl, assignee: managers, title: 'Pay {{ sum }}?', quorum: 2",
    "type: wait, timeout: 30d",
    "type: wait, event: go",
    "type: wait, condition: ready",
    "type: subprocess, subprocess: { name: child }",
    "type: parallel, for_each: '[1, 2, 3]', as: item, subprocess: { name: child }, max_concurrency: 2",
    "type: parallel, branches: [{ name: child }, { name: child }]",
    "type: hitl, assignee: managers, title: Edit it, form: [first]",
];

/// A line of calls with one wait among them. A call's URL names its pipeline and itself, and says what it does.
#[derive(Clone, Debug)]
struct Definition {
    before: Vec<(String, u8)>,
    wait_name: &'static str,
    wait: String,
    after: Vec<(String, u8)>,
    sum: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    EditEarlier,
    EditLater,
    AddEarlier,
    AddLater,
    RemoveEarlier,
    RemoveLater,
    PostponeEarlier,
    RenameWait,
    ReplaceWait(usize),
    RewordWait,
    EditSetting,
    RetypeSetting,
}

fn any_change() -> impl Strategy<Value = Change> {
    use Change::*;
    let plain = vec![
        EditEarlier,
        EditLater,
        AddEarlier,
        AddLater,
        RemoveEarlier,
        RemoveLater,
        PostponeEarlier,
        RenameWait,
        RewordWait,
        EditSetting,
        RetypeSetting,
    ];
    prop_oneof![5 => prop::sample::select(plain), 1 => (0..WAITS.len()).prop_map(ReplaceWait)]
}

impl Definition {
    fn new(wait: &str) -> Self {
        let calls = |names: [&str; 2]| names.map(|name| (name.to_owned(), 0)).to_vec();
        let sum = "{ type: integer, default: 5 }";
        Self { before: calls(["a", "b"]), wait_name: "pause", wait: wait.into(), after: calls(["y", "z"]), sum }
    }

    fn change(&mut self, change: Change, count: usize) {
        match change {
            Change::EditEarlier => self.before.iter_mut().for_each(|call| call.1 += 1),
            Change::EditLater => self.after.iter_mut().for_each(|call| call.1 += 1),
            Change::AddEarlier => self.before.push((format!("new{count}"), 0)),
            Change::AddLater => self.after.insert(0, (format!("new{count}"), 0)),
            Change::RemoveEarlier => _ = self.before.pop(),
            Change::RemoveLater => _ = self.after.pop(),
            Change::PostponeEarlier => self.after.extend(self.before.pop()),
            Change::RenameWait => self.wait_name = "hold",
            Change::ReplaceWait(other) => self.wait = WAITS[other].into(),
            Change::RewordWait => self.wait = self.wait.replace('?', " then?").replace("30d", "20d"),
            Change::EditSetting => self.sum = "{ type: integer, default: 6 }",
            Change::RetypeSetting => self.sum = "{ type: string, default: many }",
        }
    }

    fn urls(&self, pipeline: &str, calls: &[(String, u8)]) -> Vec<String> {
        let sum = self.sum.trim_end_matches(" }").rsplit(' ').next().unwrap();
        calls.iter().map(|(name, version)| format!("http://shop.test/{pipeline}/{name}/{version} {sum}")).collect()
    }

    fn text(&self, pipeline: &str) -> String {
        let call = |(name, version): &(String, u8)| {
            let http = format!("{{ method: POST, url: 'http://shop.test/{pipeline}/{name}/{version}', json: sum }}");
            (name.clone(), format!("type: http, http: {http}"))
        };
        let wait = (self.wait_name.to_owned(), self.wait.clone());
        let nodes = Vec::from_iter(self.before.iter().map(call).chain([wait]).chain(self.after.iter().map(call)));
        let lines = nodes.iter().enumerate().map(|(at, (name, fields))| {
            format!("- {{ name: {name}, {fields}, transition: {} }}\n", nodes.get(at + 1).map_or("END", |it| &it.0))
        });
        format!(
            "state: {{ ready: {{ type: boolean, default: false }}, sum: {} }}\n\
             inputs: {{ first: integer, second: integer }}\nentry_point: {}\nnodes:\n{}",
            self.sum,
            nodes[0].0,
            String::from_iter(lines)
        )
    }
}

async fn serve(stage: &mut Stage, definitions: &[Definition], childs_answer: u8) {
    let child = format!(
        "entry_point: wait\nnodes: [{{ name: wait, type: wait, event: go, transition: end }}, \
         {{ name: end, type: terminal, output: '{childs_answer}' }}]"
    );
    let texts = definitions.iter().enumerate().map(|(at, it)| (format!("p{at}"), it.text(&format!("p{at}"))));
    let files = Vec::from_iter(texts.chain([("child".into(), child)]));
    stage.replace_files(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text)))).await;
}

async fn stored(stage: &Stage, run: RunId) -> Value {
    let select = "select json_build_array(
        (select json_agg(runs order by id) from runs where $1 in (id, parent_id)),
        (select json_agg(tasks order by id) from tasks where run_id = $1),
        (select count(*) from traces where run_id = $1), (select count(*) from messages where run_id = $1))";
    sqlx::query_scalar(select).bind(run).fetch_one(&mut stage.database.connect().await).await.unwrap()
}

/// Does whatever any of the runs may be waiting for.
async fn finish(stage: &Stage, runs: &[(RunId, Customer)]) {
    for voter in [2, 3] {
        for (id, customer) in runs {
            let run = stage.run(*id).await;
            if let Some(task) = run.task_id {
                stage.vote_on(task, voter, "approve").await.unwrap();
            } else if run.status.is_active() {
                stage
                    .engine
                    .operator()
                    .patch_run(*id, json!({"ready": true}).as_object().unwrap().clone())
                    .await
                    .unwrap();
                customer.says("1").await;
            }
        }
        stage.emit("go", json!({})).await;
        stage.pass(31 * DAY).await;
    }
}

#[tokio::test]
async fn a_run_finishes_as_the_new_definition_says_or_is_refused_unchanged() {
    let mut stage = Stage::new(&[]).await;
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(20), ..Config::default() });
    let (old, mut seen) = (WAITS.map(Definition::new), BTreeSet::new());
    for round in 0..9 {
        serve(&mut stage, &old, 1).await;
        let mut runs = Vec::new();
        for at in 0..WAITS.len() {
            let customer = stage.customer((1000 + 100 * round + at) as u32);
            let start =
                StartRun { pipeline: format!("p{at}"), speaker: Some(customer.speaker.clone()), ..StartRun::default() };
            runs.push((stage.engine.operator().start_run(start).await.unwrap().run.id, customer));
        }
        stage.idle().await;
        // Half a form, and half a quorum.
        runs[2].1.says("1").await;
        stage.vote(&stage.task_of(runs[3].0).await, 1, "approve").await.unwrap();
        stage.service.take_urls();

        let mut draw = || {
            (prop::collection::vec(any_change(), 1..4), prop::bool::weighted(0.7))
                .new_tree(&mut runner)
                .unwrap()
                .current()
        };
        let (changes, mut new) = (WAITS.map(|_| draw()), old.clone());
        for (definition, (changes, _)) in new.iter_mut().zip(&changes) {
            changes.iter().enumerate().for_each(|(count, change)| definition.change(*change, count));
        }
        serve(&mut stage, &new, 2).await;
        let mut upgraded = Vec::new();
        for ((run, _), (changes, is_mapped)) in runs.iter().zip(&changes) {
            let renames = is_mapped.then(|| ("pause".into(), "hold".into())).into_iter().collect();
            let (options, before) =
                (UpgradeOptions { renames, ..UpgradeOptions::default() }, stored(&stage, *run).await);
            let preview =
                stage.engine.operator().upgrade_run(*run, UpgradeOptions { preview: true, ..options.clone() }).await;
            assert_eq!(stored(&stage, *run).await, before, "a preview of {changes:?}");
            let result = stage.engine.operator().upgrade_run(*run, options).await;
            assert_eq!(format!("{result:?}"), format!("{preview:?}"));
            upgraded.push(result.is_ok());
            if result.is_err() {
                let reason = refusal(result);
                let is_risky = |it: &Change| {
                    matches!(it, Change::PostponeEarlier | Change::ReplaceWait(_))
                        || (*it == Change::RenameWait && !is_mapped)
                };
                let may_be_moved = changes.contains(&Change::RemoveEarlier) && changes.contains(&Change::AddLater);
                assert!(may_be_moved || changes.iter().any(is_risky), "{changes:?} were refused: {reason}");
                assert_eq!(stored(&stage, *run).await, before, "{changes:?} were refused: {reason}");
            }
        }
        stage.idle().await;
        assert_eq!(stage.service.take_urls(), [""; 0], "an upgrade ends no wait");

        finish(&stage, &runs).await;
        let urls = stage.service.take_urls();
        for (at, (run, _)) in runs.iter().enumerate() {
            let (run, case) = (stage.run(*run).await, format!("{} after {:?}", WAITS[at], changes[at]));
            let (pipeline, definition) = (format!("p{at}"), if upgraded[at] { &new[at] } else { &old[at] });
            let own = Vec::from_iter(urls.iter().filter(|url| url.contains(&format!("/{pipeline}/"))).cloned());
            assert_eq!(
                (run.status, &own),
                (RunStatus::Completed, &definition.urls(&pipeline, &definition.after)),
                "{case}: {:?}",
                run.error
            );
            assert!(own.iter().all(|url| !url.contains("/a/") && !url.contains("/b/")), "{case} repeats a call");

            seen.insert((at, upgraded[at]));
        }
    }
    assert_eq!(seen.len(), 2 * WAITS.len(), "each wait is both upgraded and refused: {seen:?}");
}
