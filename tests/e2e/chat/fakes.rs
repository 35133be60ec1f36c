//! The other tests prove that Baton breaks no rule. These prove that the fakes would have noticed.

use baton_testkit::{
    baton::Api,
    chat::{FakeChat, Platform},
};
use reqwest::Method;
use serde_json::{Value, json};

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

#[tokio::test]
async fn discord_refuses_what_the_real_one_does() {
    let chat = FakeChat::start(Platform::Discord).await;
    let (room, api) = (chat.group("lobby"), Api::new(&chat.url(), ""));
    let send = async |body: Value| {
        let mut request = api.request(Method::POST, &format!("/api/v10/channels/{}/messages", room.id()));
        let headers = [(reqwest::header::AUTHORIZATION, format!("Bot {}", chat.token()).parse().unwrap())];
        request = request.headers(headers.into_iter().collect()).json(&with(json!({"content": "hi"}), body));
        request.send().await.unwrap().json::<Value>().await.unwrap()
    };
    let row = |ids: &[&str]| {
        let buttons = ids.iter().map(|id| json!({"type": 2, "style": 1, "label": "x", "custom_id": id}));
        json!({"components": [{"type": 1, "components": buttons.collect::<Value>()}]})
    };
    let embed = json!({"description": "x".repeat(3001)});
    for (body, code) in [
        (json!({"content": ""}), 50006),
        (json!({"content": "é".repeat(2001)}), 50035),
        (json!({"embeds": [embed, embed]}), 50035),
        (json!({"nonce": "n".repeat(26)}), 50035),
        (json!({"message_reference": {"message_id": "1"}}), 50035),
        (row(&["a", "a"]), 50035),
        (row(&["a", "b", "c", "d", "e", "f"]), 50035),
    ] {
        assert_eq!(send(body.clone()).await["code"], code, "{body}");
    }
    assert_eq!(chat.refusals().len(), 7);

    let once = json!({"content": format!("@everyone{}", "😀".repeat(1991)), "nonce": "n", "enforce_nonce": true});
    assert_eq!(send(once.clone()).await["id"], send(once).await["id"]);
    assert_eq!(room.next().await.pings, ["everyone"]);
    chat.set_rate_limits(true);
    let answers = futures::future::join_all((0..20).map(|_| send(json!({})))).await;
    assert!(answers.iter().any(|answer| answer["retry_after"].is_f64()));
}

#[tokio::test]
async fn telegram_refuses_what_the_real_one_does() {
    let chat = FakeChat::start(Platform::Telegram).await;
    let (ana, room, api) = (chat.user("Ana"), chat.group("lobby"), Api::new(&chat.url(), ""));
    let call = async |method: &str, body: Value| api.post(&format!("/bot{}/{method}", chat.token()), body).await.body;
    let message = json!({"chat_id": room.id(), "text": "hi", "parse_mode": "HTML"});
    for (body, why) in [
        (json!({"text": "<b></b> "}), "text is empty"),
        (json!({"text": "x".repeat(4097)}), "message is too long"),
        (json!({"text": "<p>x</p>"}), "can't parse entities"),
        (json!({"text": "<b>x"}), "can't parse entities"),
        (json!({"message_thread_id": 1}), "thread not found"),
        (
            json!({"reply_markup": {"inline_keyboard": [[{"text": "x", "callback_data": "é".repeat(33)}]]}}),
            "DATA_INVALID",
        ),
    ] {
        super::scene::has(call("sendMessage", with(message.clone(), body)).await["description"].as_str().unwrap(), why);
    }
    assert_eq!(chat.refusals().len(), 6);

    chat.set_reads_everything(false);
    ana.mention(&room, "hidden by privacy mode");
    ana.say("kept until confirmed");
    for _ in 0..2 {
        let updates = call("getUpdates", json!({})).await["result"].take();
        assert_eq!((updates.as_array().unwrap().len(), &updates[0]["update_id"]), (1, &json!(1)));
    }
    let newer = async {
        chat.connected().await;
        call("getUpdates", json!({})).await
    };
    let (older, newer) = tokio::join!(call("getUpdates", json!({"offset": 2, "timeout": 50})), newer);
    assert_eq!((&older["error_code"], &newer["result"]), (&json!(409), &json!([])));
}
