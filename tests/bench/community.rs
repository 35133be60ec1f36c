//! Joins, actions and documents, through the real adapters.

use std::time::{Duration, Instant};

use baton_testkit::{
    baton::until,
    chat::{Draft, FakeChat, Platform, Room},
    pdf,
};

use crate::{
    load::{percentile_ms, report, report_latency, times},
    rig::{Machine, Rig},
    waiting::{BETWEEN_TURNS, ECHO, quiet_turns},
};

const RAID: usize = 1_000;

/// Each newcomer gets a role on Discord, and is let in on Telegram.
async fn serve(machine: &Machine, platform: Platform, is_limited: bool) -> (FakeChat, Room, Rig) {
    let fake = FakeChat::start(platform).await;
    fake.let_bot_moderate();
    fake.set_rate_limits(is_limited);
    let (lobby, role) = (fake.group("lobby"), fake.server_role("Members", false));
    let (trigger, action) = match platform {
        Platform::Discord => ("member_joined", format!("add_role, role: '{role}'")),
        Platform::Telegram => ("join_request", "approve_join".into()),
    };
    let admit = format!(
        "triggers: [{{ type: {trigger}, chats: ['{}'] }}]\nentry_point: admit\n\
         nodes: [{{ name: admit, type: action, user: '{{{{ context_info.user_id }}}}', action: {action}, transition: END }}]",
        lobby.address()
    );
    let rig = machine.serve(&[("admit", &admit), ECHO], fake.config()).await;
    fake.connected().await;
    let cursors = "select count(*) from channel_cursors where channel like 'joins%'";
    until("joins to be heard", async || platform == Platform::Telegram || rig.number(cursors).await > 0).await;
    (fake, lobby, rig)
}

/// From the join to the action's arrival.
async fn admit(fake: &FakeChat, lobby: &Room) -> Duration {
    let (newcomer, began) = (fake.outsider("Newcomer"), Instant::now());
    let is_discord = fake.platform() == Platform::Discord;
    if is_discord {
        newcomer.join(lobby)
    } else {
        newcomer.apply(lobby)
    }
    newcomer.becomes(|it| if is_discord { !it.roles.is_empty() } else { !it.is_outside }).await;
    began.elapsed()
}

pub async fn joins(machine: &Machine) {
    for platform in [Platform::Discord, Platform::Telegram] {
        let ((fake, lobby, rig), name) = (serve(machine, platform, false).await, platform.name());
        report_latency(
            &format!("{name}: a join to its action"),
            &times(1, 300, async |_| admit(&fake, &lobby).await).await.results,
        );
        let raid = times(RAID, RAID, async |_| admit(&fake, &lobby).await).await;
        report(format_args!("{name}: joins and their actions, {RAID} at once"), raid.per_second(), "a second");
        drop(rig);

        let (fake, lobby, _rig) = serve(machine, platform, true).await;
        let raid = times(RAID, RAID, async |_| admit(&fake, &lobby).await);
        let (raid, waits) = tokio::join!(raid, quiet_turns(&fake, Duration::from_millis(250), Duration::from_secs(15)));
        report(format_args!("{name}: the same, with rate limits on"), raid.per_second(), "a second");
        report_latency(&format!("{name}: a quiet user meanwhile"), &waits);
        assert_eq!(fake.refusals(), [""; 0]);
    }
}

pub async fn documents(machine: &Machine) {
    let fake = FakeChat::start(Platform::Telegram).await;
    let read = "triggers: [{ type: message, when: \"input == 'read'\" }]\nentry_point: tell\n\
                nodes: [{ name: tell, type: terminal, text: '{{ context_info.attachments[0].text[-12:] }}' }]";
    let _rig = machine.serve(&[("read", read), ECHO], fake.config()).await;
    fake.connected().await;
    for pages in [10, 100] {
        let page = |page| {
            String::from_iter(
                (0..45)
                    .map(|line| format!("The kettle holds {line} cups, and is described in full on page {page:03}\n")),
            )
        };
        let file = pdf::with_pages(&Vec::from_iter((1..=pages).map(page)));
        let send = async |_| {
            let (user, began) = (fake.user("Reader"), Instant::now());
            user.send(&user.dm(), Draft::new("read").with_file("manual.pdf", "application/pdf", file.clone()));
            assert_eq!(user.dm().next().await.text, format!("on page {pages:03}"));
            began.elapsed()
        };
        let (read, waits) = tokio::join!(times(1, 20, send), quiet_turns(&fake, BETWEEN_TURNS, Duration::from_secs(1)));
        report(
            format_args!("a PDF of {pages} pages, from its message to the reply, p50"),
            percentile_ms(&read.results, 50),
            "ms",
        );
        report_latency("a quiet user meanwhile", &waits);
    }
}
