use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::pipeline::{Draft, Source};

fn load(text: &str) -> Pipeline {
    Draft::load(Source { file: "p.yaml".into(), text: text.into() }).unwrap().pipeline
}

fn refund() -> Pipeline {
    load(include_str!("../../../tests/pipelines/refund.yaml"))
}

/// Node `n` leads to each of `targets[n]`, and to `END` for a number that is no node's.
fn wired(targets: &[Vec<usize>]) -> Pipeline {
    let name = |index: usize| if index < targets.len() { format!("n{index}") } else { END.to_owned() };
    let node = |(index, targets): (usize, &Vec<usize>)| {
        let routes: serde_json::Map<_, _> =
            targets.iter().enumerate().map(|(n, to)| (format!("t{n}"), name(*to).into())).collect();
        json!({ "name": name(index), "type": "script", "script": {}, "transitions": routes })
    };
    load(&json!({ "entry_point": "n0", "nodes": targets.iter().enumerate().map(node).collect::<Vec<_>>() }).to_string())
}

fn assert_tidy(pipeline: &Pipeline) {
    let layout = Layout::of(pipeline);
    assert_eq!(layout.wires.len(), edges(pipeline).len());
    assert!(layout.wires.iter().all(|wire| layout.shapes[wire.target].name == wire.edge.to));
    for (index, shape) in layout.shapes.iter().enumerate() {
        assert!(shape.centre.x >= shape.width / 2.0 && shape.centre.x + shape.width / 2.0 <= layout.width);
        for other in layout.shapes[..index].iter().filter(|other| other.centre.y == shape.centre.y) {
            assert!(
                (other.centre.x - shape.centre.x).abs() >= (other.width + shape.width) / 2.0,
                "{shape:?} {other:?}"
            );
        }
    }
}

#[test]
fn large_graphs_are_laid_out() {
    let rejoining_with_one_handler: Vec<_> = (0..500).map(|n| vec![n + 1, n + 2, 499]).collect();
    assert_tidy(&wired(&rejoining_with_one_handler));
    let one_wide_fan: Vec<_> = (0..500).map(|n| if n == 0 { (1..500).collect() } else { vec![500] }).collect();
    assert_tidy(&wired(&one_wide_fan));
}

#[test]
fn a_run_is_marked_on_the_picture() {
    let path = ["classify", "route", "approval"].map(str::to_owned);
    let picture = svg(&Layout::of(&refund()), Progress { path: &path, is_active: true, has_failed: false });
    assert!(picture.contains(r#"class="node visited current" data-node="approval""#));
    assert!(picture.contains(r#"class="node" data-node="answer""#));
    assert_eq!(picture.matches("edge taken").count(), 2);
    assert!(picture.contains("&amp;&amp; amount &gt; 100"));
}

#[test]
fn the_table_names_writers_and_readers() {
    let joined = |names: &indexmap::IndexSet<String>| names.iter().cloned().collect::<Vec<_>>().join(" ");
    let row = |row: &KeyRow| format!("{}: {} > {}", row.name, joined(&row.writers), joined(&row.readers));
    let expected = [
        "input:  > classify approval",
        "messages:  > ",
        "category: classify > route answer",
        "amount: classify > route approval answer",
    ];
    assert_eq!(state_table(&refund()).iter().map(row).collect::<Vec<_>>(), expected);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

    #[test]
    fn any_graph_is_laid_out_without_overlap(targets in prop::collection::vec(prop::collection::vec(0..12usize, 0..4), 0..12)) {
        assert_tidy(&wired(&targets));
    }
}
