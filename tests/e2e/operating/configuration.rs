//! A bad configuration, pipeline or address gets one clear message.

use std::net::TcpListener;

use serde_json::json;

use super::{APPROVAL, project};

#[tokio::test]
async fn each_fault_is_named_with_its_place_and_quotes_no_secret() {
    let project = project();
    for (config, expected) in [
        (
            "pipelines: pipelines\ntelegramm: { token: hunter2 }",
            "baton.yaml:2:1: unknown key `telegramm` (did you mean `telegram`?)",
        ),
        ("telegram: { token: 'hunter2 oops' }", "baton.yaml:1:20: the bot token has a space"),
        ("telegram: { token: '${BATON_TEST_UNSET}' }", "baton.yaml:1:20: `BATON_TEST_UNSET` is not set"),
        ("telegram: { token: hunter2", "baton.yaml:1:"),
        ("database: { url: 'mysql://u:hunter2@127.0.0.1/db' }", "this is not an address like postgres://"),
        ("providers: { default: { base_url: nowhere, api_key: hunter2 } }", "`base_url` must be a URL"),
        ("mcp: { crm: {} }", "give either `command` or `url`"),
        ("roles: { mods: { members: [ann] } }", "`ann` is not a member"),
        ("roles: { mods: { members: ['discord_role:3003'] } }", "needs `channels`"),
        ("roles: { support: {} }\nsupport_role: suport", "did you mean `support`?"),
        ("web: { listen: 8080 }", "baton.yaml:1:16: "),
        ("retention: soon", "`soon` is not a duration"),
        ("pipelines: elsewhere", "there is no folder elsewhere"),
    ] {
        let message = project.write("baton.yaml", config).run(&["serve"]).await.failure(1);
        assert!(message.contains(expected) && !message.contains("hunter2"), "{config}\n{message}");
        assert_eq!(message.lines().count(), 1, "{message}");
    }
    assert!(!project.path().join(".baton").exists(), "no database is made for a project that cannot be served");
}

#[tokio::test]
async fn a_folder_that_is_no_project_is_left_alone() {
    let project = project();
    assert!(project.run(&["serve"]).await.failure(1).contains("`baton init`"));
    project.run(&["serve", "--no-such-option"]).await.failure(2);
    assert_eq!(project.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn naming_a_file_that_is_not_there_is_a_wrong_call() {
    let project = project();
    for command in ["check", "run", "test", "graph", "import", "restore", "user list --config", "check --config"] {
        let args: Vec<_> = command.split(' ').chain(["missing.yaml"]).collect();
        assert!(project.run(&args).await.failure(2).contains("missing.yaml"), "{command}");
    }
}

#[tokio::test]
async fn a_broken_pipeline_stops_serve_from_starting() {
    let project = project();
    let message = project
        .pipeline("approval", &APPROVAL.replace("approve: done", "approve: dine"))
        .run(&["serve"])
        .await
        .failure(1);
    assert!(message.contains("pipelines/approval.yaml:5:") && message.contains("did you mean `done`?"), "{message}");
}

#[tokio::test]
async fn a_taken_port_and_a_wrong_database_are_explained() {
    let project = project().with_database().await;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert!(
        project.run(&["serve", "--listen", &address]).await.failure(1).contains(&format!("cannot listen on {address}"))
    );

    let no_server = format!("postgres://ann:hunter2@localhost/baton?host={}", project.path().display());
    for url in [no_server, project.database().url().replace("/test_", "/missing_")] {
        let message = project.configure(json!({"database": {"url": url}})).run(&["serve"]).await.failure(1);
        assert!(message.contains("cannot connect to the database") && !message.contains("hunter2"), "{message}");
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[tokio::test]
async fn paths_and_dotenv_are_found_beside_the_file_however_it_was_saved() {
    let project = project().with_database().await;
    let config = "\u{FEFF}pipelines: flows\r\ndatabase: { url: '${BATON_TEST_URL}' }\r\nlimits: { open_tasks_per_user: '${BATON_TEST_LIMIT:-3}' }\r\n";
    project.write("site/bot.yaml", config).write("site/flows/approval.yaml", APPROVAL);
    project.write("site/.env", format!("\u{FEFF}BATON_TEST_URL='{}'\r\n", project.database().url()));
    project.command(&["--config", "site/bot.yaml", "serve"]).serve().await.logged("serving pipelines count=1").await;
}

#[tokio::test]
async fn people_are_managed_without_the_bots_tokens() {
    let project = project().with_database().await;
    project.configure(json!({"telegram": {"token": "${BATON_TEST_UNSET}"}})).admin_token().await;
}

#[tokio::test]
async fn pipelines_are_tried_without_the_bots_tokens_or_its_database() {
    let project = project();
    let unset = "${BATON_TEST_UNSET}";
    project.configure(json!({"telegram": {"token": unset}, "database": {"url": unset}, "roles": {"managers": {}}}));
    project.pipeline("approval", APPROVAL).run(&["check"]).await.success();
    project.run(&["run", "pipelines/approval.yaml"]).await.success();
}

#[tokio::test]
async fn a_wrong_folder_of_postgres_programs_is_named_and_nothing_is_downloaded() {
    let project = project();
    let run = project.pipeline("approval", APPROVAL).command(&["run", "pipelines/approval.yaml"]);
    let run = run.env("BATON_POSTGRES_BIN", "pipelines").env("BATON_POSTGRES_MIRROR", "no mirror");
    assert!(run.output().await.failure(1).contains("BATON_POSTGRES_BIN names"));
}

#[tokio::test]
async fn the_configurations_in_the_docs_are_valid() {
    let (project, mut checked) = (project(), 0);
    for page in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|entry| entry.unwrap().path())
    {
        let text = std::fs::read_to_string(&page).unwrap_or_default();
        for block in text.split("```yaml\n").skip(1).filter(|block| block.starts_with("# baton.yaml")) {
            let config = block.split("```").next().unwrap();
            let names = config
                .split("${")
                .skip(1)
                .map(|rest| rest.split('}').next().unwrap())
                .filter(|name| !name.contains(':'));
            let value = |name: &str| match name {
                "DATABASE_URL" => "postgres://example.invalid/baton",
                name if name.ends_with("_URL") => "https://example.invalid",
                _ => "1:value",
            };
            project.write(".env", names.map(|name| format!("{name}={}\n", value(name))).collect::<String>());
            // A broken pipeline ends `serve` just after it has read the configuration, before it reaches for anything.
            let message = project.write("baton.yaml", config).pipeline("broken", "[").run(&["serve"]).await.failure(1);
            assert!(message.contains("the pipelines cannot be served"), "{}:\n{config}\n{message}", page.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_script_is_refused() {
    let project = project().with_database().await;
    let create = "create database latin encoding 'LATIN1' locale 'C' template template0";
    sqlx::query(create).execute(&mut project.database().connect().await).await.unwrap();
    let mut url = url::Url::parse(project.database().url()).unwrap();
    url.set_path("latin");
    project.pipeline("approval", APPROVAL).configure(serde_json::json!({"database": {"url": url}}));
    assert!(project.run(&["serve"]).await.failure(1).contains("encoded in LATIN1"));
    assert!(project.run(&["doctor"]).await.stdout.contains("FAULT  database: the database is encoded in LATIN1"));
}
