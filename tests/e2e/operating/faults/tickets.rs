//! Members who open tickets meanwhile, and what must be true of those afterwards.

use std::{sync::Arc, time::Duration};

use baton_testkit::chat::{Platform, Room, User};
use sqlx::PgConnection;
use tokio::time::sleep;

use super::{
    checker::Verdict,
    rig::{Rig, Venue},
};

/// A new member presses the panel, and again while nothing comes of it, since a press can be lost.
pub async fn open_ticket(rig: Arc<Rig>, platform: usize) {
    let venue = &rig.platforms[platform];
    let (member, panel) = (venue.chat.user("Member"), venue.lobby.sent().remove(0));
    venue.members.lock().push(member.clone());
    while places_of(venue, &member).await.iter().all(|place| place.sent().is_empty()) {
        member.press(&panel, "Help");
        sleep(Duration::from_secs(3)).await;
    }
}

async fn places_of(venue: &Venue, member: &User) -> Vec<Room> {
    let is_theirs = |thread: &Room| thread.readers() == Some(vec![member.id()]);
    match venue.chat.platform() {
        Platform::Discord => venue.lobby.threads(0).await.into_iter().filter(is_theirs).collect(),
        Platform::Telegram => vec![member.dm()],
    }
}

/// Each ticket had one thread, which only its owner could read, and ended with a transcript.
pub async fn check(venue: &Venue, db: &mut PgConnection, verdict: &mut Verdict) {
    let (platform, members, mut tickets) = (venue.chat.platform(), venue.members.lock().clone(), 0);
    for member in members {
        let counts = sqlx::query_as(
            "select count(*) filter (where action = 'ticket_opened'), count(*) filter (where action = 'ticket_closed')
             from activity where conversation_id in (select id from conversations where user_id = $1 and chat like $2)",
        );
        let counts = counts.bind(member.id().to_string()).bind(format!("{}:%", platform.name()));
        let (opened, closed): (i64, i64) = counts.fetch_one(&mut *db).await.unwrap();
        let (who, secret, opened) = (member.account(), format!("secret of {}", member.id()), opened as usize);
        verdict
            .require(opened > 0 && opened == closed as usize, || format!("{who}: {opened} tickets, {closed} closed"));
        let places = places_of(venue, &member).await;
        verdict.require(places.iter().all(|it| it.texts().contains(&secret)), || format!("{who} has an empty ticket"));
        let files = member.dm().sent().into_iter().flat_map(|message| message.files);
        let transcripts = files.filter(|file| String::from_utf8_lossy(&file.bytes).contains(&secret)).count();
        verdict.require(transcripts >= opened, || format!("{who} has {transcripts} transcripts of {opened} tickets"));
        tickets += opened;
    }
    let threads = venue.lobby.threads(0).await.len();
    verdict.require(platform == Platform::Telegram || threads == tickets, || {
        format!("{tickets} tickets have {threads} threads")
    });
    let is_panel = |text: &String| text == "Press a button to begin.";
    verdict.require(venue.lobby.public_texts().iter().all(is_panel), || "something was said in public".into());
    verdict.count(format!("tickets on {}", platform.name()), tickets);
}
