//! `baton import`. Each fixture is converted, checked, and run by the `*.test.yaml` beside it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use baton_testkit::baton::Project;

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_baton"))
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/import").join(name)
}

async fn import_and_run(folder: &str) {
    let project = project();
    for file in fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = file.file_stem().unwrap().to_str().unwrap();
        if stem.ends_with(".test") {
            project.pipeline(stem, &fs::read_to_string(&file).unwrap());
        } else {
            project.pipeline(stem, &project.run(&["import", file.to_str().unwrap()]).await.success());
        }
    }
    project.run(&["check", "pipelines"]).await.success();
    project.run(&["test", "pipelines"]).await.success();
}

#[tokio::test]
async fn chain_nodes_workflows_run_as_their_authors_meant() {
    import_and_run("chain-nodes").await;
}

#[tokio::test]
async fn elitea_pipelines_run_as_their_authors_meant() {
    import_and_run("elitea").await;
}

#[tokio::test]
async fn nothing_is_left_out_silently() {
    let output = project().run(&["import", fixture("chain-nodes/expense.yaml").to_str().unwrap()]).await;
    for note in
        ["line 6: `labels` has no counterpart", "nothing leads to `FORGOTTEN`", "is now `own_result`", "roles: finance"]
    {
        assert!(output.stdout.contains(note), "{note}\n{}", output.stdout);
    }
    assert!(output.stderr.contains("expense.yaml:6:3: `labels`"), "{}", output.stderr);
}

#[tokio::test]
async fn what_cannot_be_converted_is_named_with_its_line_and_marked() {
    for name in ["refused/chain-nodes.yaml", "refused/elitea.yaml"] {
        let (project, file) = (project(), fixture(name));
        let output = project.run(&["import", file.to_str().unwrap()]).await;
        project.pipeline("imported", &output.stdout);
        let errors = output.failure(1);
        let source = fs::read_to_string(&file).unwrap();
        let expected =
            (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once("# refused: ")?.1)));
        for (line, reason) in expected.clone() {
            let is_it = |error: &str| {
                error.lines().next().unwrap().contains(reason) && error.contains(&format!(".yaml:{line}:"))
            };
            assert!(errors.split("error: ").skip(1).any(is_it), "line {line}: {reason}\n{errors}");
        }
        assert_eq!(errors.matches("error: ").count(), expected.count(), "{errors}");

        let check = project.run(&["check", "pipelines"]).await;
        assert!(check.stdout.contains("`baton import` could not convert this"), "{}", check.stdout);
        check.failure(1);
    }
}

#[tokio::test]
async fn files_are_read_as_their_own_products_read_them() {
    let project = project();
    let clean = "metadata:\n  name: a\nstates:\n  - name: one\n    type: initial\n";
    project.write("clean.yaml", clean);
    project.write(
        "pasted.yaml",
        format!("\u{FEFF}{}", clean.replace("  - ", "\t– ").replace("    ", "\t\u{A0} ").replace('\n', "\r\n")),
    );
    let converted = project.run(&["import", "clean.yaml"]).await.success();
    assert_eq!(project.run(&["import", "pasted.yaml"]).await.success(), converted);

    project.write("twice.yaml", "entry_point: a\nnodes:\n  - { id: a, type: code, type: llm }\n");
    assert!(project.run(&["import", "twice.yaml"]).await.success().contains("line 3: duplicate key `type`"));

    project.write("converted.yaml", converted).write("other.yaml", "services: {}");
    assert!(project.run(&["import", "converted.yaml"]).await.failure(1).contains("a Baton pipeline already"));
    assert!(project.run(&["import", "other.yaml"]).await.failure(1).contains("neither"));
    assert!(project.run(&["check", "clean.yaml"]).await.stdout.contains("baton import clean.yaml"));
}
