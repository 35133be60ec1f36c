//! The list of conversations, contacts, unread marks, snoozing and acting on several tasks.

use baton_testkit::{
    baton::{Api, until},
    chat::{Draft, User},
};
use serde_json::json;

use super::team::{Team, act, column, flash, has, items, lacks, text};

const ECHO: &str = "
triggers: [{type: message}]
entry_point: echo
nodes: [{name: echo, type: send, text: 'Heard you', feedback: true, transition: END}]
";

async fn team() -> Team {
    Team::with(async |project| _ = project.pipeline("echo", ECHO)).await
}

async fn chat(team: &Team, name: &str, words: &str) -> User {
    let user = team.telegram.user(name);
    user.say(words);
    user.dm().shows("Heard you").await;
    user
}

async fn names(api: &Api, query: &str) -> Vec<String> {
    column(api, &format!("/api/v1/conversations?limit=2&{query}"), "name").await
}

#[tokio::test]
async fn chats_with_no_task_are_listed_found_and_written_to() {
    let team = team().await;
    let (ana, kai) = (chat(&team, "Ana Söuza", "Where is parcel KT-5120?").await, chat(&team, "Kai", "Hello").await);
    chat(&team, "Noor", "Another parcel").await;
    has(&kai.press(&kai.dm().next().await, "👎").answer().await, "Thank you");
    let bo = team.api("Bo").await;
    assert_eq!(names(&bo, "").await, ["Noor", "Kai", "Ana Söuza"]);
    assert_eq!(names(&bo, "q=parcel").await, ["Noor", "Ana Söuza"]);
    assert_eq!(names(&bo, "feedback=bad").await, ["Kai"]);
    assert_eq!(names(&bo, "feedback=bad&q=parcel").await, [""; 0]);
    let hers = items(&bo.get(&format!("/api/v1/conversations?account={}", ana.account())).await.expect(200)).remove(0);
    for query in ["5120", "souza", &ana.id().to_string(), &ana.account(), &text(&hers["id"])] {
        assert_eq!(names(&bo, &format!("q={query}")).await, ["Ana Söuza"], "{query}");
    }
    for odd in ["q=%00", "q=:", "q='%22%5C", "account=telegram:9"] {
        assert_eq!(names(&bo, odd).await, [""; 0], "{odd}");
    }
    bo.get("/api/v1/conversations?after=nonsense").await.expect(422);

    let task = bo.post(&format!("/api/v1/conversations/{}/takeover", text(&hers["id"])), json!({})).await.expect(200);
    act(&bo, &text(&task["id"]), "replies", json!({"text": "It left today."})).await.expect(200);
    ana.dm().shows("It left today.").await;
    let latest = items(&bo.get("/api/v1/conversations").await.expect(200)).remove(0);
    assert_eq!((&latest["held_by"]["name"], &latest["last_message"]), (&json!("Bo"), &json!("It left today.")));

    let overview = team.admin.get("/api/v1/overview").await.expect(200);
    assert_eq!((&overview["bad_ratings"], &overview["share_settled_by_bot"]), (&json!(1), &json!(1.0 / 3.0)));
    assert!(overview["median_seconds_to_first_reply"].is_number());
}

#[tokio::test]
async fn somebody_who_is_excluded_finds_nothing_of_the_report_and_cannot_silence_its_writer() {
    let team = team().await;
    let ana = chat(&team, "Ana", "Hello").await;
    let task =
        team.ask(&ana, Draft::new("A refund without Bo, the walrus").with_file("a.txt", "text/plain", "a")).await;
    let (bo, in_inbox, id) =
        (team.api("Bo").await, team.session("Bo").await, text(&team.task(&task).await["conversation_id"]));
    for query in ["", "q=walrus", "q=Ana", &format!("q={id}"), &format!("account={}", ana.account())] {
        assert_eq!(names(&bo, query).await, [""; 0], "{query}");
        assert_eq!(names(&team.api("Cy").await, query).await, ["Ana"], "{query}");
    }
    let (chat, contact) = (format!("/conversations/{id}"), format!("/contacts/{}", ana.account()));
    for path in [&chat, &format!("{chat}/timeline"), &contact] {
        assert_eq!(bo.get(&format!("/api/v1{path}")).await.status, 404, "{path}");
    }
    assert_eq!([in_inbox.get(&chat).await.status, in_inbox.get(&contact).await.status], [404; 2]);
    bo.post(&format!("/api/v1{chat}/takeover"), json!({})).await.expect(404);
    bo.post(&format!("/api/v1{contact}/block"), json!({})).await.expect(403);

    act(&team.api("Cy").await, &task, "decision?wait=true", json!({"outcome": "reject"})).await.expect(200);
    ana.say("Something else");
    until("her next request", async || names(&bo, "").await == ["Ana"]).await;
    assert_eq!(names(&bo, "q=walrus").await, [""; 0]);
    for page in [in_inbox.page(&chat).await, in_inbox.page(&contact).await] {
        ["walrus", "a.txt", &task].iter().for_each(|words| lacks(&page, words));
    }
}

#[tokio::test]
async fn a_contact_has_names_tasks_and_notes_which_erasing_removes() {
    let team = team().await;
    let ana = team.telegram.user("Anastasia <b>");
    let task = team.ask(&ana, Draft::new("A refund for my zebra")).await;
    let (bo, path) = (team.api("Bo").await, format!("/api/v1/contacts/{}", ana.account()));
    let contact = bo.post(&format!("{path}/notes"), json!({"text": "Owns a <i>giraffe"})).await.expect(200);
    assert_eq!((&contact["names"], &contact["tasks"][0]["id"]), (&json!(["Anastasia <b>"]), &json!(task)));
    let page = team.session("Bo").await.page(&format!("/contacts/{}", ana.account())).await;
    has(&page, "giraffe");
    ["<i>giraffe", "Anastasia <b>"].iter().for_each(|markup| lacks(&page, markup));

    team.admin.post(&format!("{path}/erase"), json!({})).await.expect(200);
    let dump = crate::operating::dump(&team.project).await.to_lowercase();
    ["anastasia", "zebra", "giraffe"].iter().for_each(|words| lacks(&dump, words));
    let erased = items(&team.admin.get("/api/v1/audit?action=erased").await.expect(200));
    assert_eq!(erased[0]["actor_name"], "Maya");
}

#[tokio::test]
async fn each_person_has_their_own_unread_marks() {
    let team = team().await;
    let (ana, bo) = (team.telegram.user("Ana"), team.session("Bo").await);
    let task = team.ask(&ana, Draft::new("/human")).await;
    let unread = async |name| items(&team.api(name).await.get("/api/v1/unread").await.expect(200)).len();
    has(&bo.page("/tasks").await, "<title>(1) ");
    lacks(&bo.page(&format!("/tasks/{task}")).await, "<title>(");
    assert_eq!([unread("Bo").await, unread("Cy").await, unread("Eve").await], [0, 1, 0]);

    act(&team.api("Bo").await, &task, "claim", json!({})).await.expect(200);
    ana.say("Are you there?");
    until("her message to be unread", async || unread("Bo").await == 1).await;
    assert_eq!(unread("Cy").await, 0);
}

#[tokio::test]
async fn a_snooze_ends_when_the_user_writes() {
    let team = team().await;
    let (ana, bo) = (team.telegram.user("Ana"), team.api("Bo").await);
    let task = team.ask(&ana, Draft::new("/human")).await;
    let listed = async |view| column(&bo, &format!("/api/v1/tasks?view={view}"), "id").await.len();
    act(&bo, &task, "snooze", json!({"until": "2001-01-01T00:00:00Z"})).await.expect(422);
    act(&bo, &task, "snooze", json!({"until": "2999-01-01T00:00:00Z"})).await.expect(200);
    assert_eq!([listed("roles").await, listed("live").await, listed("snoozed").await], [0, 0, 1]);
    ana.say("Here is the number");
    until("the snooze to end", async || listed("roles").await == 1).await;
    assert_eq!(listed("snoozed").await, 0);
}

#[tokio::test]
async fn several_tasks_are_claimed_or_handed_on_each_by_its_own_rules() {
    let team = team().await;
    let (first, second, bo) = (team.refund(10).await, team.refund(20).await, team.session("Bo").await);
    let appeal = team.ask(&team.telegram.user("Kai"), Draft::new("appeal")).await;
    let tasks = [("task", &*first), ("task", &second), ("task", &appeal)];
    has(&flash(&bo.post("/tasks/bulk", &[&tasks[..], &[("do", "claim")]].concat()).await), "Claimed 2 of 3");
    assert_eq!(team.task(&second).await["claimed_by"]["name"], "Bo");
    assert!(team.task(&appeal).await["claimed_by"].is_null());
    has(&flash(&bo.post("/tasks/bulk", &[&tasks[..2], &[("to", "role:mods")]].concat()).await), "Reassigned 2 tasks");
    assert_eq!(team.task(&first).await["roles"], json!(["mods"]));
}
