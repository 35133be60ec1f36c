//! Sign-in links and link codes reach no pipeline.

use baton_testkit::{browser::Session, chat::Platform};

use super::scene::{ECHO, Scene, has};

on_both_platforms!(
    a_reply_to_a_sign_in_link_does_not_quote_it,
    a_command_about_a_sign_in_link_is_refused,
    a_pasted_link_command_is_a_command,
    a_link_code_that_a_group_has_read_is_void
);

async fn a_reply_to_a_sign_in_link_does_not_quote_it(platform: Platform) {
    let scene = Scene::new(platform, &ECHO.replace("{{ input }}", "{{ input }} {{ context_info | tojson }}")).await;
    let _server = scene.serve().await;
    scene.bo.command(&scene.staff, "login", &[]).await;
    let link = scene.bo.dm().next().await;
    has(&link.text, "/sign-in/link/");

    scene.bo.reply(&link, "this does not open");
    let echo = scene.bo.dm().next().await.text;
    assert!(echo.contains("does not open") && !echo.contains("signs you in"), "{echo}");
}

async fn a_command_about_a_sign_in_link_is_refused(platform: Platform) {
    let report = "
triggers: [{ type: message_command, name: report }]
entry_point: repeat
nodes: [{ name: repeat, type: send, text: '{{ context_info | tojson }}', transition: END }]
";
    let scene = Scene::new(platform, report).await;
    let _server = scene.serve().await;
    scene.bo.command(&scene.staff, "login", &[]).await;
    let link = scene.bo.dm().next().await;
    has(&link.text, "/sign-in/link/");
    scene.bo.command_on(&link, "report", "").await;
    has(&scene.bo.dm().next().await.text, "stays private");
    assert_eq!(scene.count("runs").await, 0);
}

async fn a_pasted_link_command_is_a_command(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    let _server = scene.serve().await;
    scene.ana.say("/link ABCDEFGH");
    has(&scene.ana.dm().next().await.text, "wrong or has expired");
    assert_eq!(scene.count("messages").await, 0);
}

async fn a_link_code_that_a_group_has_read_is_void(platform: Platform) {
    let scene = Scene::new(platform, ECHO).await;
    scene.web_manager().await;
    let admin = scene.project.admin_token().await;
    let server = scene.serve().await;
    let code = Session::of(server.url(), &server.api(&admin), "Dee").await.link_code().await;

    scene.ana.mention(&scene.staff, &format!("/link {code}"));
    has(&scene.staff.next().await.text, "no longer works");
    scene.eve.say(&format!("/link {code}"));
    has(&scene.eve.dm().next().await.text, "wrong or has expired");
}
