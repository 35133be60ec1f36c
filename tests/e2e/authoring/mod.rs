//! `baton test` and `baton run` as an author meets them, and the examples.

use std::path::Path;

use baton_testkit::baton::Project;

const REFUND: &str = include_str!("../../pipelines/refund.yaml");

const AGENT: &str = "
triggers: [{ type: message }]
entry_point: help
nodes:
  - { name: help, type: prompt, input: [input], tools: [crm.find, { name: crm.refund, approval: billing }], transition: log }
  - { name: log, type: http, http: { url: '{{ secrets.LOG_URL }}/entries', json: { said: result } }, transition: END }
";

fn project(pipeline: &str, tests: &str) -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project.pipeline("main", pipeline).pipeline("main.test", tests);
    project
}

/// What `baton test` prints when something fails, up to its last line, which has the time in it.
async fn report(project: &Project) -> String {
    let output = project.run(&["test", "pipelines"]).await;
    assert_eq!(output.status, Some(1), "{output:?}");
    output.stdout.trim_end().rsplit_once('\n').unwrap().0.trim_end().to_owned()
}

#[tokio::test]
async fn every_example_passes_its_own_tests_and_fits_its_configuration() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    let printed = project.run(&["test", examples.to_str().unwrap()]).await.success();
    for example in ["tickets", "support", "refunds", "moderation", "onboarding", "digest", "access"] {
        assert!(printed.contains(&format!("/{example}/pipelines/")), "{printed}");
        let [config, pipelines] =
            ["baton.yaml", "pipelines"].map(|it| format!("{}/{example}/{it}", examples.display()));
        let checked = project.run(&["check", "--config", &config, &pipelines]).await.success();
        assert!(checked.contains("all fine"), "{checked}");
    }
}

#[tokio::test]
async fn a_failure_shows_its_step_what_was_expected_what_happened_and_the_path() {
    let tests = "\
tests:
  - name: passes
    steps:
      - user: Refund 300 please
      - decide: approve
      - bot: Handled refund for 300
  - name: wrong state
    steps:
      - user: Refund 300 please
      - expect: { state: { amount: 30, category: refund } }
  - name: wrong message
    steps:
      - user: Refund 40
      - bot: Handled question
  - name: no task
    steps:
      - user: Refund 40
      - decide: approve
  - name: wrong outcome
    steps:
      - user: Refund 400
      - decide: aprove
  - name: not refused
    steps:
      - user: Refund 400
      - decide: { outcome: reject, refused: true }
";
    insta::assert_snapshot!(report(&project(REFUND, tests)).await, @r#"
    pipelines/main.test.yaml
      ok    passes
      FAIL  wrong state
      FAIL  wrong message
      FAIL  no task
      FAIL  wrong outcome
      FAIL  not refused

    error: wrong state: `state` is not as expected
      --> pipelines/main.test.yaml:10:9
       |
    10 |       - expect: { state: { amount: 30, category: refund } }
       |         ^^^^^^
      expected: {"amount":30,"category":"refund"}
        actual: {"amount":300,"category":"refund"}
          path: classify → route → approval (waiting)

    error: wrong message: the bot's message is not as expected
      --> pipelines/main.test.yaml:14:9
       |
    14 |       - bot: Handled question
       |         ^^^
      expected: text that contains "Handled question"
        actual: "Handled refund for 40"
          path: classify → route → answer (completed)

    error: no task: there is no such open task
      --> pipelines/main.test.yaml:18:9
       |
    18 |       - decide: approve
       |         ^^^^^^
          path: classify → route → answer (completed)

    error: wrong outcome: the decision was refused
      --> pipelines/main.test.yaml:22:9
       |
    22 |       - decide: aprove
       |         ^^^^^^
        reason: That is not one of this task's outcomes: approve, reject.
          path: classify → route → approval (waiting)

    error: not refused: the decision was accepted
      --> pipelines/main.test.yaml:26:9
       |
    26 |       - decide: { outcome: reject, refused: true }
       |         ^^^^^^
          path: classify → route → approval (rejected)
    "#);
}

#[tokio::test]
async fn calls_are_held_against_the_script() {
    let tests = "\
tests:
  - name: passes
    steps:
      - user: Refund order 7
      - model: { calls: [{ name: crm.find, arguments: { order: 7 } }] }
      - tool: { name: crm.find, result: { total: 500 } }
      - model: { sees: ['500'], calls: [{ name: crm.refund, arguments: { amount: 500 } }] }
      - task: { title: crm.refund, form: { amount: 500 } }
      - decide: { outcome: approve, fields: { amount: 50 } }
      - tool: { name: crm.refund, arguments: { amount: 50.0 } }
      - model: You got 50.
      - http: { url: /entries, json: { said: You got 50. } }
  - name: a call too many
    steps:
      - user: Hello
      - model: Hi
  - name: a call too few
    steps:
      - user: Hello
      - model: Hi
      - http: { status: 400, body: No thanks }
      - http: {}
  - name: shown too much
    steps:
      - user: My PIN is 1234
      - model: { never_sees: ['1234'] }
  - name: no such tool
    steps:
      - user: Ban him
      - model: { calls: [{ name: crm.ban }] }
";
    insta::assert_snapshot!(report(&project(AGENT, tests)).await, @r#"
    pipelines/main.test.yaml
      ok    passes
      FAIL  a call too many
      FAIL  a call too few
      FAIL  shown too much
      FAIL  no such tool

    error: a call too many: after this, `log` made a call that no `http` step answers
      --> pipelines/main.test.yaml:15:9
       |
    15 |       - user: Hello
       |         ^^^^
          call: POST https://log-url.invalid/entries
          path: help → log (failed)
         error: node `log`: the test did not expect this call

    error: a call too few: the pipeline did not make this call
      --> pipelines/main.test.yaml:22:9
       |
    22 |       - http: {}
       |         ^^^^
          path: help → log (failed)
         error: node `log`: log-url.invalid answered 400: No thanks

    error: shown too much: what the model is shown is not as expected
      --> pipelines/main.test.yaml:26:9
       |
    26 |       - model: { never_sees: ['1234'] }
       |         ^^^^^
      expected: no text that contains "1234"
        actual: "My PIN is 1234"
          path: help (failed)
         error: node `help`: the test did not expect this call

    error: no such tool: the model is not offered a tool `crm.ban`
      --> pipelines/main.test.yaml:30:9
       |
    30 |       - model: { calls: [{ name: crm.ban }] }
       |         ^^^^^
          path: help (failed)
         error: node `help`: the test did not expect this call
    "#);
}

#[tokio::test]
async fn time_begins_on_a_fixed_monday_and_timers_fire_in_their_order() {
    let pipeline = "
triggers: [{ type: schedule, cron: '0 9 * * TUE,THU' }]
entry_point: nap
nodes:
  - { name: nap, type: wait, timeout: 1h, transition: another }
  - { name: another, type: wait, timeout: 1h, transition: wake }
  - { name: wake, type: send, text: \"{{ now() | formatDate('%a %F %R') }}\", transition: END }
";
    let tests = "
tests:
  - name: a week
    steps:
      - wait: 7d
      - expect: { runs: 2, replies: ['Tue 2026-01-06 11:00', 'Thu 2026-01-08 11:00'] }
";
    project(pipeline, tests).run(&["test"]).await.success();
}

#[tokio::test]
async fn a_user_can_write_from_a_platforms_chat_with_their_roles() {
    let pipeline = "
triggers: [{ type: message, chats: ['discord:4004'], allow: [members] }]
entry_point: answer
nodes:
  - { name: answer, type: prompt, input: [input], transition: END }
";
    let tests = "
people: { ann: [members] }
tests:
  - name: only members, and only there
    steps:
      - user: { text: Hi, as: ann }
      - user: { text: Hi, as: bob, chat: 'discord:4004' }
      - user: { text: Hi, as: ann, chat: 'discord:4004' }
      - model: Hello
      - expect: { runs: 1, replies: [Hello] }
";
    project(pipeline, tests).run(&["test"]).await.success();
}

#[tokio::test]
async fn a_run_can_be_patched_retried_and_cancelled() {
    let pipeline = "
state: { divisor: string }
entry_point: divide
nodes:
  - { name: divide, type: script, script: { updates: { share: 10 / int(divisor) } }, transition: confirm }
  - { name: confirm, type: ask, text: 'Is {{ share }} fine?', options: [Yes, No], transition: END }
";
    let tests = "\u{FEFF}tests:\r
  - name: mended\r
    steps:\r
      - start: { state: { divisor: two } }\r
      - expect: { status: failed, error: not a number }\r
      - patch: { divisor: '2' }\r
      - retry\r
      - bot: Is 5 fine?\r
      - cancel\r
      - expect: { status: cancelled }\r
  - name: careless\r
    steps: [start: {}]\r
";
    let project = project(pipeline, tests);
    assert!(
        project.run(&["test", "pipelines/main.yaml", "--only", "mend"]).await.success().contains("1 passed, 0 failed")
    );
    assert!(report(&project).await.contains("careless: the run failed, and no step expects that"));
    assert!(project.run(&["test", "--only", "absent"]).await.failure(2).contains("no test's name contains `absent`"));
}

const LOAN: &str = "
triggers: [{ type: command, name: borrow, form: [days] }]
inputs: { days: { type: integer, max: 14, required: true } }
entry_point: lend
nodes: [{ name: lend, type: wait, timeout: '{{ days }}d', transition: END }]
";

#[tokio::test]
async fn a_command_that_starts_nothing_says_why() {
    let tests = "
tests:
  - { name: typed, steps: [user: /borrow 3] }
  - { name: misnamed, steps: [command: { name: /borrow }] }
  - { name: refused, steps: [command: { name: borrow, fields: { days: 30 } }, expect: { status: waiting }] }
";
    let report = report(&project(LOAN, tests)).await;
    for hint in ["write: - command: { name: borrow, fields: { days: … } }", "did you mean `borrow`?", "at most 14"] {
        assert!(report.contains(hint), "{report}");
    }
}

#[tokio::test]
async fn run_says_what_it_waits_for_and_what_it_did_not_use() {
    let output = project(LOAN, "").run(&["run", "pipelines/main.yaml", "--set", "days=3", "--decide", "approve"]).await;
    assert!(output.stderr.contains("It waits for a time") && output.stderr.contains("1 --decide option"), "{output:?}");
    assert!(output.success().contains("waiting: lend"));
}

#[tokio::test]
async fn a_faulty_test_file_is_refused_with_its_line() {
    let tests = "\
tests:
  - name: typos
    steps:
      - usr: Hello
      - wait: soon
      - expect: { staus: completed }
";
    let project = project(REFUND, tests);
    project.pipeline("orphan.test", "tests: [{ name: any, steps: [{ user: Hi }] }]");
    project.pipeline("idle.test", "tests: [{ name: any, steps: [{ bot: Hi }] }]");
    insta::assert_snapshot!(report(&project).await, @r#"
    error: a test begins by making something happen, as `user`, `command` and `start` do
     --> pipelines/idle.test.yaml:1:22
      |
    1 | tests: [{ name: any, steps: [{ bot: Hi }] }]
      |                      ^^^^^

    error: `usr` is not a choice here
     --> pipelines/main.test.yaml:4:14
      |
    4 |       - usr: Hello
      |              ^^^^^
      |
      = help: did you mean `user`?

    error: `soon` is not a duration; write one like `90s`, `2h30m` or `3d`, or `schedule`
     --> pipelines/main.test.yaml:5:15
      |
    5 |       - wait: soon
      |               ^^^^

    error: unknown key `staus`
     --> pipelines/main.test.yaml:6:19
      |
    6 |       - expect: { staus: completed }
      |                   ^^^^^
      |
      = help: did you mean `status`?

    error: these tests are for pipelines/orphan.yaml, which does not exist
    --> pipelines/orphan.test.yaml
    "#);
}
