//! The `action` node.

use baton_testkit::{
    baton::until,
    chat::{Platform, Room},
};
use chrono::{TimeDelta, Utc};

use super::scene::{Scene, has};

on_both_platforms!(
    each_action_takes_effect_and_can_be_repeated,
    staff_are_never_punished,
    a_refusal_says_what_to_mend,
    an_action_that_a_kill_cuts_off_is_finished_afterwards,
    doctor_knows_what_the_actions_need,
);

/// Whoever writes `WORD ID` in the lobby has the action `WORD` taken on that id.
async fn moderated(platform: Platform) -> (Scene, Room) {
    let scene = Scene::new(platform, "").await;
    let (lobby, id) = (scene.chat.group("lobby"), "'{{ input | split | last }}'");
    let mut actions = ["kick", "ban", "unban"].map(|it| (it, format!("user: {id}"))).to_vec();
    actions.extend([("timeout", format!("user: {id}, for: 28d")), ("delete_message", format!("message: {id}"))]);
    actions.extend(
        ["add_role", "remove_role"].map(|it| (it, format!("role: {id}, user: '{{{{ context_info.user_id }}}}'"))),
    );
    let routes =
        actions.iter().map(|(action, _)| format!("{{when: \"input startsWith '{action} '\", to: do_{action}}}"));
    let nodes = actions.iter().map(|(action, fields)| {
        format!("  - {{name: do_{action}, type: action, action: {action}, {fields}, reason: 'Spam + größer', transitions: {{done: ok, error: refused}}}}\n")
    });
    let pipeline = format!(
        "triggers: [{{type: message, chats: ['{}']}}]
nodes:
  - {{name: start, type: initial, transition: choose}}
  - {{name: choose, type: router, routes: [{}], default: END}}
  - {{name: ok, type: terminal, text: Done}}
  - {{name: refused, type: terminal, text: '{{{{ last_error.message }}}}'}}
{}",
        lobby.address(),
        Vec::from_iter(routes).join(", "),
        String::from_iter(nodes),
    );
    scene.project.pipeline("main", &pipeline);
    (scene, lobby)
}

async fn order(scene: &Scene, lobby: &Room, action: &str, id: i64) -> String {
    scene.ana.say_in(lobby, &format!("{action} {id}"));
    lobby.next().await.text
}

async fn each_action_takes_effect_and_can_be_repeated(platform: Platform) {
    let (scene, lobby) = moderated(platform).await;
    scene.chat.let_bot_moderate();
    let (_server, eve, troll) = (scene.serve().await, &scene.eve, scene.chat.user("Troll"));
    let twice = async |action, id| {
        assert_eq!(
            [order(&scene, &lobby, action, id).await, order(&scene, &lobby, action, id).await],
            ["Done"; 2],
            "{action}"
        );
    };
    twice("unban", eve.id()).await;
    assert!(!eve.standing().is_outside);
    twice("timeout", eve.id()).await;
    assert!(eve.standing().silenced_until.unwrap() > Utc::now() + TimeDelta::days(27));
    twice("delete_message", troll.say_in(&lobby, "rubbish").id).await;
    assert!(!lobby.public_texts().contains(&"rubbish".to_owned()));
    twice("kick", eve.id()).await;
    assert!(eve.standing().is_outside && !eve.standing().is_banned);
    twice("ban", troll.id()).await;
    twice("kick", troll.id()).await;
    assert!(troll.standing().is_banned);
    twice("unban", troll.id()).await;
    assert!(!troll.standing().is_banned);
    if platform == Platform::Discord {
        let role = scene.chat.server_role("Members", false);
        twice("add_role", role).await;
        assert_eq!(scene.ana.standing().roles, [role]);
        twice("remove_role", role).await;
        assert_eq!(scene.ana.standing().roles, [0; 0]);
        assert_eq!(scene.chat.actions()[0], format!("timeout {} Spam + größer", eve.id()));
    }
}

async fn staff_are_never_punished(platform: Platform) {
    let (scene, lobby) = moderated(platform).await;
    scene.chat.let_bot_moderate();
    if platform == Platform::Discord {
        let role = scene.chat.discord_role();
        scene.bo.set_discord_roles(&[&role]);
        scene.set_managers(&[role], &[scene.staff.address()]);
    }
    let _server = scene.serve().await;
    for action in ["timeout", "kick", "ban"] {
        has(&order(&scene, &lobby, action, scene.bo.id()).await, "never punishes staff");
    }
    assert_eq!((scene.chat.actions().len(), scene.count("activity where action = 'action_failed'").await), (0, 3));
}

async fn a_refusal_says_what_to_mend(platform: Platform) {
    let (scene, lobby) = moderated(platform).await;
    let (_server, eve) = (scene.serve().await, &scene.eve);
    let refusal = async |action, id, [on_discord, on_telegram]: [&str; 2]| {
        has(
            &order(&scene, &lobby, action, id).await,
            if platform == Platform::Discord { on_discord } else { on_telegram },
        );
    };
    refusal("ban", eve.id(), ["Give the bot the permission Ban Members", "with the right \"Ban users\""]).await;
    refusal("delete_message", eve.say_in(&lobby, "rubbish").id, ["Manage Messages", "\"Delete messages\""]).await;
    refusal("ban", -5, ["must give a numeric id"; 2]).await;

    scene.chat.let_bot_moderate();
    let high = scene.chat.server_role("Members", true);
    refusal("add_role", high, ["Move the bot's role above Members", "Telegram has no roles"]).await;
    eve.make_admin();
    refusal("timeout", eve.id(), ["nobody time out an administrator", "to an admin of the group"]).await;
    eve.set_discord_roles(&[&high.to_string()]);
    refusal("kick", eve.id(), ["Move the bot's role above Members", "to an admin of the group"]).await;
    assert_eq!(scene.chat.actions(), [""; 0]);
}

async fn an_action_that_a_kill_cuts_off_is_finished_afterwards(platform: Platform) {
    let (scene, lobby) = moderated(platform).await;
    scene.chat.let_bot_moderate();
    scene.chat.hang_after_action();
    let mut server = scene.serve().await;
    scene.ana.say_in(&lobby, &format!("ban {}", scene.eve.id()));
    until("the ban", async || scene.chat.actions().len() == 1).await;
    server.restart().await;
    assert_eq!(lobby.next().await.text, "Done");
    assert!(scene.eve.standing().is_banned);
    assert_eq!((scene.open_tasks().await, scene.count("activity where action = 'acted'").await), (0, 1));
}

async fn doctor_knows_what_the_actions_need(platform: Platform) {
    let scene = Scene::new(platform, "").await;
    let (lobby, role) = (scene.chat.group("lobby"), scene.chat.server_role("Members", true));
    let action = if platform == Platform::Discord { format!("add_role, role: '{role}'") } else { "kick".into() };
    let pipeline = format!(
        "triggers: [{{type: member_joined, chats: ['{}']}}]
entry_point: act
nodes: [{{name: act, type: action, user: '{{{{ context_info.user_id }}}}', action: {action}, transition: END}}]",
        lobby.address()
    );
    scene.chat.set_reads_everything(false);
    let report = scene.project.pipeline("main", &pipeline).run(&["doctor"]).await;
    assert_eq!(report.status, Some(1));
    let permissions = format!("permissions={}\n", 1_u64 << 10 | 1 << 11 | 1 << 14 | 1 << 16 | 1 << 28 | 1 << 38);
    let remedies = match platform {
        Platform::Discord => {
            vec!["Manage Roles", "Move the bot's role above Members", "Server Members Intent", &permissions]
        }
        Platform::Telegram => vec!["with the right \"Ban users\""],
    };
    remedies.into_iter().for_each(|remedy| has(&report.stdout, remedy));
}

#[tokio::test]
async fn check_warns_where_anybody_can_choose_whom_to_ban() {
    let project = baton_testkit::baton::Project::new(env!("CARGO_BIN_EXE_baton"));
    let open = "triggers: [{type: command, name: ban, form: [who]}]
inputs: {who: string}
entry_point: ban
nodes:
  - {name: ban, type: action, action: ban, user: '{{ who }}', transition: END}";
    let reviewed = open.replace("point: ban", "point: review")
        + "\n  - {name: review, type: hitl, assignee: mods, transition: ban}";
    let (allowed, own) =
        (open.replace("form:", "allow: [mods], form:"), open.replace("{{ who }}", "{{ context_info.user_id }}"));
    let unanswered = reviewed.replace("transition: ban", "timeout: 1h, transitions: {approve: END, timeout: ban}");
    let misspelt = project
        .pipeline("main", &open.replace("{{ who }}", "{{ context_info.target.author }}"))
        .run(&["check", "pipelines"])
        .await;
    has(&misspelt.stdout, "`context_info.target` has no `author`");
    for (pipeline, is_open) in [(open, true), (&unanswered, true), (&reviewed, false), (&allowed, false), (&own, false)]
    {
        let output = project.pipeline("main", pipeline).run(&["check", "pipelines"]).await;
        let printed = format!("{}{}", output.stdout, output.stderr);
        assert_eq!(
            (output.status, printed.contains("anybody can choose this `user`")),
            (Some(0), is_open),
            "{printed}"
        );
    }
}
