//! A knowledge base of made-up words, whose frequencies fall off as a language's do.

use std::time::{Duration, Instant};

use baton_testkit::model::{API_KEY, FakeModel, MODEL};
use serde_json::{Value, json};

use crate::{
    load::{report, times},
    rig::{Machine, Rig},
};

const SECTIONS: usize = 20;
const WORDS_OF_PASSAGE: usize = 70;
const VOCABULARY: f64 = 50_000.0;

/// The same for the same place.
fn word(passage: usize, place: usize) -> String {
    let mix = |seed: u64| (seed ^ seed >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let chance = mix(mix(mix((passage * 100 + place + 1) as u64))) as f64 / u64::MAX as f64;
    let rank = VOCABULARY.powf(chance) as u64;
    let syllable = |index: u32| {
        let bits = (mix(mix(rank * 8 + u64::from(index))) >> 32) as usize;
        [b"bcdfghklmnprstvw"[bits % 16] as char, b"aeiou"[bits / 16 % 5] as char]
    };
    (0..=rank.ilog10()).flat_map(syllable).collect()
}

fn words(passage: usize, places: impl Iterator<Item = usize>) -> String {
    Vec::from_iter(places.map(|place| word(passage, place))).join(" ")
}

async fn is_ready(rig: &Rig, passages: usize) -> bool {
    let base = rig.admin.get("/api/v1/knowledge").await.expect(200)["items"][0].take();
    base["ready"] == true && base["passages"] == passages
}

async fn measure(rig: &Rig, what: &str, passages: usize, base: Value) {
    let began = Instant::now();
    rig.project.configure(json!({ "knowledge": { "docs": base } }));
    // Without this, the base as it was configured before would count.
    tokio::time::sleep(Duration::from_secs(2)).await;
    while !is_ready(rig, passages).await {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    report(
        format_args!("{passages} passages, {what}: from saving the configuration to ready"),
        began.elapsed().as_secs_f64(),
        "s",
    );
    let search = async |number: usize| {
        let passage = number * 7_919 % passages;
        let question = words(passage, (3..WORDS_OF_PASSAGE).step_by(7)).replace(' ', "+");
        let found = rig.admin.get(&format!("/api/v1/knowledge/docs/search?q={question}")).await.expect(200);
        found.to_string().contains(&format!("\"{}.md\"", passage / SECTIONS))
    };
    let searched = times(1, 1_000, search).await;
    let hits = searched.results.iter().filter(|is_hit| **is_hit).count();
    assert!(hits > 900, "only {hits} searches found their passage");
    report("  a search of ten words, p50", searched.ms(50), "ms");
    report("  a search of ten words, p95", searched.ms(95), "ms");
    report("  memory", rig.resident_mb(), "MB");
}

pub async fn knowledge(machine: &Machine) {
    let model = FakeModel::start().await;
    for passages in [10_000, 100_000] {
        let rig = machine
            .serve(&[], json!({ "providers": { "default": { "base_url": model.base_url(), "api_key": API_KEY } } }))
            .await;
        report("memory with no knowledge", rig.resident_mb(), "MB");
        for file in 0..passages / SECTIONS {
            let section =
                |passage| format!("## {}\n\n{}.\n\n", words(passage, 0..3), words(passage, 3..WORDS_OF_PASSAGE));
            rig.project.write(
                &format!("docs/{file}.md"),
                String::from_iter((file * SECTIONS..(file + 1) * SECTIONS).map(section)),
            );
        }
        measure(&rig, "by words", passages, json!({ "folder": "docs" })).await;
        measure(&rig, "with vectors", passages, json!({ "folder": "docs", "embedding_model": MODEL })).await;
    }
}
