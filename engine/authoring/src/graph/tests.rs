use baton_core::{RunStatus, load::Draft, machine::PathStep, pipeline::Source};
use proptest::prelude::*;
use serde_json::json;

use super::{
    geometry::{Point, Rect},
    *,
};

fn load(text: &str) -> Pipeline {
    Draft::load(Source { file: "p.yaml".into(), text: text.into() }).unwrap().pipeline
}

fn refund() -> Pipeline {
    load(include_str!("../../../../tests/pipelines/refund.yaml"))
}

/// Node `n` leads to each of `targets[n]`, and to `END` for a number that is no node's.
fn wired(targets: &[Vec<usize>]) -> Pipeline {
    wired_and_moved(targets, &[])
}

/// Names and labels differ in width, and some edges have no label.
fn wired_and_moved(targets: &[Vec<usize>], positions: &[(usize, i32, i32)]) -> Pipeline {
    let name = |index: usize| match index < targets.len() {
        true => format!("n{index}{}", "_long".repeat(index % 3 * 2)),
        false => END.to_owned(),
    };
    let node = |(index, targets): (usize, &Vec<usize>)| {
        let (plain, labelled) = targets.split_at(targets.len().min(index % 2));
        let route = |(n, to): (usize, &usize)| (format!("t{n}{}", "x".repeat(to % 4 * 5)), name(*to).into());
        let routes: serde_json::Map<_, _> = labelled.iter().enumerate().map(route).collect();
        let position = positions.iter().find(|(moved, ..)| *moved == index).map(|(_, x, y)| json!({ "x": x, "y": y }));
        json!({
            "name": name(index), "type": "script", "script": {}, "position": position,
            "transition": plain.first().map(|to| name(*to)), "transitions": routes,
        })
    };
    load(&json!({ "entry_point": "n0", "nodes": targets.iter().enumerate().map(node).collect::<Vec<_>>() }).to_string())
}

fn labels(layout: &Layout) -> impl Iterator<Item = Rect> {
    layout.wires.iter().filter_map(|wire| wire.label_bounds(wire.label_centre))
}

fn assert_apart(boxes: &[Rect]) {
    for (index, one) in boxes.iter().enumerate() {
        assert_eq!(boxes[..index].iter().find(|other| other.overlaps(one)), None, "{one:?} is covered");
    }
}

/// Every edge is drawn from its source to its target, and through no shape.
fn assert_wired(pipeline: &Pipeline, layout: &Layout) {
    let shapes: Vec<_> = layout.shapes.iter().map(Shape::bounds).collect();
    assert_eq!(layout.wires.len(), edges(pipeline).len());
    for wire in &layout.wires {
        let touches = |shape: usize, end: &Point| shapes[shape].grown(0.1).overlaps(&Rect::between(*end, *end));
        assert_eq!(layout.shapes[wire.target].name, wire.edge.to);
        assert!(touches(pipeline.nodes.get_index_of(&wire.edge.from).unwrap(), &wire.points[0]), "{wire:?}");
        assert!(touches(wire.target, wire.points.last().unwrap()), "{wire:?}");
        assert_eq!(shapes.iter().find(|shape| shape.is_crossed_by(&wire.points)), None, "{wire:?}");
    }
}

fn assert_tidy(pipeline: &Pipeline) {
    let layout = Layout::of(pipeline);
    assert_wired(pipeline, &layout);
    let boxes: Vec<_> = layout.shapes.iter().map(Shape::bounds).chain(labels(&layout)).collect();
    assert_apart(&boxes);
    assert!(
        boxes
            .iter()
            .all(|it| it.left >= 0.0 && it.top >= 0.0 && it.right <= layout.width && it.bottom <= layout.height)
    );
}

#[test]
fn large_graphs_are_laid_out() {
    let rejoining_with_one_handler: Vec<_> = (0..500).map(|n| vec![n + 1, n + 2, 499]).collect();
    assert_tidy(&wired(&rejoining_with_one_handler));
    let one_wide_fan: Vec<_> = (0..500).map(|n| if n == 0 { (1..500).collect() } else { vec![500] }).collect();
    assert_tidy(&wired(&one_wide_fan));
    assert_tidy(&wired(&vec![(0..30).collect(); 30]));
}

#[test]
fn a_task_is_laid_out_wherever_its_outcomes_lead() {
    for shape in 0..4usize.pow(4) {
        let outcomes = (0..4).map(|outcome| shape / 4usize.pow(outcome) % 4).collect();
        assert_tidy(&wired(&[outcomes, vec![], vec![3]]));
    }
}

#[test]
fn a_chain_is_straight_and_branches_keep_their_order() {
    let across =
        |targets: &[Vec<usize>]| Layout::of(&wired(targets)).shapes.iter().map(|it| it.centre.x).collect::<Vec<_>>();
    let looping = across(&[vec![1], vec![2], vec![3, 0], vec![4]]);
    assert!(looping.iter().all(|x| *x == looping[0]), "{looping:?}");
    let fan = across(&[vec![3, 1, 2], vec![], vec![], vec![]]);
    assert!(fan[3] < fan[1] && fan[1] < fan[2] && fan[0] == fan[1], "{fan:?}");
}

#[test]
fn wires_that_need_not_cross_do_not() {
    // Kept in the order of the file, `default` would cross `reject`.
    let layout = Layout::of(&refund());
    let across = |label| layout.wires.iter().find(|it| it.edge.label.as_deref() == Some(label)).unwrap().label_centre.x;
    assert_eq!(across("default") < across("approve"), across("approve") < across("reject"));
}

#[test]
fn a_wire_crosses_the_boxes_on_its_curve_and_no_others() {
    let curve = [Point { x: 0.0, y: 0.0 }, Point { x: 100.0, y: 100.0 }];
    let is_crossed = |x, y| Rect::around(Point { x, y }, 10.0, 10.0).is_crossed_by(&curve);
    assert_eq!([is_crossed(50.0, 50.0), is_crossed(16.0, 30.0), is_crossed(80.0, 20.0)], [true, true, false]);
}

#[test]
fn a_moved_node_takes_its_end_along_and_leaves_the_others_in_place() {
    let targets = [vec![1], vec![2]];
    let (automatic, moved) =
        (Layout::of(&wired(&targets)), Layout::with_positions(&wired_and_moved(&targets, &[(1, -300, -200)])));
    let [first, second, end] = &moved.shapes[..] else { panic!("{moved:?}") };
    assert_eq!((second.bounds().left, second.bounds().top), (-300.0, -200.0));
    assert_eq!(first.centre, automatic.shapes[0].centre);
    assert_eq!(end.centre.y - second.centre.y, automatic.shapes[2].centre.y - automatic.shapes[1].centre.y);
}

#[test]
fn two_wires_to_a_moved_node_keep_their_labels_apart() {
    for (x, y) in [(0, 400), (400, 0), (10, 110)] {
        let layout = Layout::with_positions(&wired_and_moved(&[vec![1, 1], vec![]], &[(1, x, y)]));
        assert_apart(&labels(&layout).collect::<Vec<_>>());
    }
}

fn step(node: &str, trigger: Option<&str>, route: Option<i32>) -> PathStep {
    PathStep { node: node.into(), trigger: trigger.map(Into::into), route }
}

#[test]
fn a_run_is_marked_on_the_picture() {
    let path = [step("classify", Some("done"), None), step("route", None, Some(0)), step("approval", None, None)];
    let picture = svg(&Layout::of(&refund()), Progress::new(&refund(), &path, RunStatus::Waiting));
    assert!(picture.contains(r#"class="node visited current" data-node="approval""#));
    assert!(picture.contains(r#"class="node" data-node="answer""#));
    assert_eq!(picture.matches("edge taken").count(), 2);
    assert!(picture.contains("&amp;&amp; amount &gt; 100"));
}

#[test]
fn of_the_edges_to_one_target_only_the_one_that_was_followed_is_taken() {
    let pipeline = load(
        "nodes:
  - {name: sort, type: router, routes: [{when: a, to: task}, {when: b, to: task}], default: task}
  - {name: task, type: hitl, assignee: staff, transition: END, transitions: {approve: END, timeout: END}}",
    );
    let taken = |route, outcome, status| {
        let progress = Progress::new(&pipeline, &[step("sort", None, route), step("task", outcome, None)], status);
        let taken = edges(&pipeline).into_iter().filter(|edge| progress.has_taken(edge));
        taken.map(|edge| edge.field.join(".")).collect::<Vec<_>>()
    };
    assert_eq!(taken(Some(1), Some("approve"), RunStatus::Completed), ["routes.1.to", "transitions.approve"]);
    assert_eq!(taken(None, Some("later"), RunStatus::Completed), ["default", "transition"]);
    assert_eq!(taken(None, Some("reject"), RunStatus::Rejected), ["default"], "a refusal has no fallback");
    assert_eq!(taken(None, None, RunStatus::Cancelled), ["default"]);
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

/// Graphs with loops, parallel edges, cycles and nodes that nothing leads to.
fn graphs(nodes: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Vec<usize>>> {
    nodes.prop_flat_map(|count| prop::collection::vec(prop::collection::vec(0..count + 2, 0..5), count))
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = prop::test_runner::RngSeed::Fixed(1);
    ProptestConfig { rng_seed, cases, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn any_graph_is_laid_out_without_overlap(targets in graphs(0..14)) {
        assert_tidy(&wired(&targets));
    }

    #[test]
    fn wherever_nodes_are_moved_no_shape_lands_on_another_or_on_a_wire(
        targets in graphs(2..9), positions in prop::collection::vec((0..8usize, -200..700, -100..700), 1..8),
    ) {
        let pipeline = wired_and_moved(&targets, &positions);
        let layout = Layout::with_positions(&pipeline);
        assert_wired(&pipeline, &layout);
        assert_apart(&layout.shapes.iter().map(Shape::bounds).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn any_large_graph_is_laid_out_without_overlap(targets in graphs(200..500).no_shrink()) {
        assert_tidy(&wired(&targets));
    }
}
