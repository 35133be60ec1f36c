use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const FIXTURES: [&str; 4] = [
    include_str!("../../../../tests/e2e/import/chain-nodes/expense.yaml"),
    include_str!("../../../../tests/e2e/import/chain-nodes/parcel.yaml"),
    include_str!("../../../../tests/e2e/import/elitea/helpdesk.yaml"),
    include_str!("../../../../tests/e2e/import/elitea/newsletter.md"),
];

fn pointers(value: &Value, pointer: &str) -> Vec<String> {
    let keys = value.as_object().into_iter().flatten().map(|(key, value)| (yaml::child(pointer, key), value));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (yaml::child(pointer, index), item));
    keys.chain(items).flat_map(|(pointer, value)| [pointers(value, &pointer), vec![pointer]].concat()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// Each edit puts an odd value, or another part of the file, in the place of one part.
    #[test]
    fn a_mangled_file_is_refused_or_gives_a_pipeline_that_passes_the_check(
        fixture in prop::sample::select(&FIXTURES[..]),
        edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, bool)>(), 1..4),
    ) {
        let odd = [json!(null), json!(7), json!([]), json!({}), json!("END"), json!("result"), json!("é {{ '\n#: {")];
        let path = Path::new("/no/such/folder/mangled.yaml");
        let mut value = Original::parse(path, fixture).unwrap().document.value().clone();
        for (place, replacement, is_odd) in edits {
            let all = pointers(&value, "");
            let other_part = value.pointer(replacement.get::<String>(&all)).unwrap();
            let new = if is_odd { replacement.get(&odd) } else { other_part }.clone();
            *value.pointer_mut(place.get::<String>(&all)).unwrap() = new;
        }
        let Ok(Imported { yaml, problems, .. }) = convert(path, &format!("{value:#}")) else { return Ok(()) };
        let source = Source { file: "imported.yaml".into(), text: yaml.clone() };
        let is_refused = check_sources(vec![source], None).diagnostics.has_errors();
        prop_assert_eq!(is_refused, !problems.is_empty(), "{}\n{}", problems, yaml);
    }
}
