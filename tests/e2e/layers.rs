//! The compiler keeps the crates in layers. This does the same for the folders inside each crate.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path
            .to_str()
            .filter(|it| it.ends_with(".rs") && !it.ends_with("tests.rs"))
            .map(PathBuf::from)
            .into_iter()
            .collect(),
    }
}

fn crates() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let inner = ["bot", "engine"].iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let all = inner.map(|entry| entry.unwrap().path()).chain(["bot", "engine", "inbox-web"].map(|it| root.join(it)));
    all.map(|folder| folder.join("src")).filter(|source| source.is_dir()).collect()
}

/// The first name of each path that begins with `crate::`, also inside `crate::{a, b::c}`.
fn modules_named_in(text: &str) -> Vec<String> {
    let token = Regex::new(r"\w+|[{},]").unwrap();
    let mut names = Vec::new();
    for rest in text.split("crate::").skip(1) {
        let (mut depth, mut starts_path) = (0, true);
        for token in token.find_iter(rest).map(|found| found.as_str()) {
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => starts_path = depth == 1,
                name if std::mem::take(&mut starts_path) => names.push(name.to_owned()),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn no_import_cycle_joins_a_folder_to_another_module() {
    let crates = crates();
    assert!(crates.len() >= 12, "{crates:?}");
    for source in crates {
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for file in sources(&source) {
            let top = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
            let module = top.trim_end_matches(".rs");
            let named = modules_named_in(&fs::read_to_string(&file).unwrap());
            imports.entry(module.into()).or_default().extend(named.into_iter().filter(|name| name != module));
        }
        for folder in imports.keys().filter(|module| source.join(module).is_dir()) {
            let (mut paths, mut seen) = (vec![vec![folder]], BTreeSet::new());
            while let Some(path) = paths.pop() {
                for next in imports.get(path[path.len() - 1]).into_iter().flatten() {
                    assert!(next != folder, "in {}, {path:?} leads back to its start", source.display());
                    paths.extend(seen.insert(next).then(|| [&path[..], &[next]].concat()));
                }
            }
        }
    }
}

#[test]
fn a_crate_cannot_name_what_it_must_not_know() {
    for (folder, barred) in [
        ("engine/core", &["tokio", "reqwest", "baton-calls", "baton-postgres"][..]),
        ("bot/chat", &["serenity", "teloxide", "sqlx"]),
        ("inbox-web", &["sqlx", "baton-chat"]),
    ] {
        let manifest =
            fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("Cargo.toml")).unwrap();
        let depends_on = |name: &str| manifest.lines().any(|line| line.split(['.', ' ']).next() == Some(name));
        barred.iter().for_each(|name| assert!(!depends_on(name), "{folder} depends on {name}"));
    }
}
