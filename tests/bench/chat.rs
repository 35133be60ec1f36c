//! Chat turns through the real adapters, against the fake platforms with their rate limits off.

use std::time::{Duration, Instant};

use baton_testkit::chat::{FakeChat, Platform, User};
use serde_json::json;
use uuid::Uuid;

use crate::{
    load::{for_time, percentile_ms, report, report_latency, times},
    rig::{Machine, Rig},
};

async fn serve(machine: &Machine, platform: Platform) -> (FakeChat, Rig) {
    let fake = FakeChat::start(platform).await;
    let mut sections = fake.config();
    // No person writes as fast as these users do.
    sections["limits"] = json!({ "messages_per_minute": 1_000_000 });
    let rig = machine.serve(&[("echo", include_str!("pipelines/echo.yaml"))], sections).await;
    fake.connected().await;
    (fake, rig)
}

/// 200 bytes of words from a vocabulary of a few thousand.
fn sentence() -> String {
    let word = || {
        let number = Uuid::new_v4().as_u128() as usize % 4_000;
        (0..3 + number % 5)
            .map(move |place| char::from(b'a' + ((number * (place + 3) / 7 + place * number / 26) % 26) as u8))
    };
    std::iter::repeat_with(word).flat_map(|word| word.chain([' '])).take(199).chain(['x']).collect()
}

/// From the message's arrival to the request that carries its reply.
pub async fn turn(user: &User) -> Duration {
    let text = sentence();
    let began = Instant::now();
    user.say(&text);
    let reply = user.dm().next().await;
    assert_eq!(reply.text, text.chars().rev().collect::<String>());
    reply.at - began
}

pub async fn turns(machine: &Machine) {
    for platform in [Platform::Discord, Platform::Telegram] {
        let ((fake, _rig), name) = (serve(machine, platform).await, platform.name());
        let users: Vec<_> = (0..1_000).map(|number| fake.user(&format!("User {number}"))).collect();
        let rounds = async |count: usize| {
            times(users.len(), users.len(), async |user| times(1, count, async |_| turn(&users[user]).await).await)
                .await
        };
        rounds(1).await;
        report(
            format_args!("{name}: turns over 1,000 conversations"),
            rounds(10).await.per_second() * 10.0,
            "a second",
        );
        report_latency(
            &format!("{name}: message to reply"),
            &times(1, 500, async |user| turn(&users[user]).await).await.results,
        );
    }
}

pub async fn history(machine: &Machine) {
    let (fake, rig) = serve(machine, Platform::Telegram).await;
    let (warm_up, user) = (fake.user("Warm-up"), fake.user("Talker"));
    times(1, 100, async |_| turn(&warm_up).await).await;
    let before = rig.stored_bytes().await;
    let turns = times(1, 500, async |_| turn(&user).await).await.results;
    let (early, late) = (percentile_ms(&turns[5..15], 50), percentile_ms(&turns[490..], 50));
    report("turn 10 (the median of turns 6 to 15)", early, "ms");
    report("turn 500 (the median of turns 491 to 500)", late, "ms");
    report("turn 500 against turn 10", late / early, "times");
    let mut growth = rig.stored_bytes().await;
    growth.iter_mut().for_each(|(table, bytes)| *bytes -= before[table]);
    report("the database's growth over 500 turns, 200 bytes each way", growth.values().sum::<i64>() as f64 / 1e6, "MB");
    for (table, bytes) in growth.iter().filter(|(_, bytes)| **bytes > 0) {
        report(format_args!("  {table}"), *bytes as f64 / 1e6, "MB");
    }
}

/// With the default limits, as a flood would meet them.
pub async fn flood(machine: &Machine) {
    for platform in [Platform::Discord, Platform::Telegram] {
        let (fake, name) = (FakeChat::start(platform).await, platform.name());
        let _rig = machine.serve(&[("echo", include_str!("pipelines/echo.yaml"))], fake.config()).await;
        fake.connected().await;
        let quiet =
            async || times(4, 2_000, async |number| turn(&fake.user(&format!("User {number}"))).await).await.results;
        report_latency(&format!("{name}: quiet conversations alone"), &quiet().await);
        let flooder = fake.user("Flooder");
        let flooding = for_time(1, Duration::from_secs(60), async |_| {
            (0..10).for_each(|_| _ = flooder.say("again"));
            tokio::time::sleep(Duration::from_millis(4)).await;
        });
        tokio::select! {
            _ = flooding => panic!("the quiet conversations were held up for a minute"),
            beside = quiet() => report_latency(&format!("{name}: beside about 2,000 messages a second in one"), &beside),
        }
    }
}
