use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::Path,
    http::{HeaderMap, Method, StatusCode, Uri},
    routing::any,
};
use baton_calls::{CallSettings, Caller};
use baton_core::call::{Answer, Failure, FailureKind, HttpRequest, Request};
use baton_testkit::model::serve;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Context, caller};

const KEY: &str = "pay/key+0123456789";

/// `[1]`
const GZIPPED: &[u8] = b"\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x8B\x36\x8C\x05\x00\xB8\x32\x2F\x4C\x03\x00\x00\x00";

/// What the servers were sent, as `METHOD URI HEADERS BODY`.
type Seen = Arc<Mutex<Vec<String>>>;

fn routes(seen: &Seen) -> Router {
    let seen = seen.clone();
    let echo = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        let sent =
            ["authorization", "idempotency-key"].map(|name| headers.get(name).map_or("-", |it| it.to_str().unwrap()));
        let line = format!("{method} {uri} {} {body}", sent.join(" "));
        seen.lock().push(line.clone());
        Json(json!(line))
    };
    let status = async |Path(status): Path<u16>| (StatusCode::from_u16(status).unwrap(), [("retry-after", "3")], KEY);
    let redirect = async |Path(status): Path<u16>, uri: Uri| {
        (StatusCode::from_u16(status).unwrap(), [("location", uri.query().unwrap().to_owned())])
    };
    let broken = async || Body::from_stream(futures::stream::iter([Ok("{"), Err(std::io::Error::other("broken"))]));
    Router::new()
        .route("/status/{status}", any(status))
        .route("/redirect/{status}", any(redirect))
        .route("/broken", any(broken))
        .route(
            "/endless",
            any(async || Body::from_stream(futures::stream::repeat(Ok::<_, String>([b'x'; 4096].as_slice())))),
        )
        .route("/marked", any(async || "\u{FEFF}{\"id\": 1497549923779084388, \"note\": \"\\ud800\\u0000\"}"))
        .route("/latin", any(async || ([("content-type", "text/plain; charset=ISO-8859-1")], &b"Gr\xFC\xDFe"[..])))
        .route(
            "/japanese",
            any(async || ([("content-type", "application/json;charset=\"Shift_JIS\"")], &b"[\"\x95\x5C\"]"[..])),
        )
        .route("/utf16", any(async || &b"\xFF\xFE[\x001\x00]\x00"[..]))
        .route("/gzip", any(async || ([("content-encoding", "gzip")], GZIPPED)))
        .fallback(echo)
}

async fn send(origin: &str, method: &str, path: &str, values: Value) -> Result<Value, Failure> {
    let secrets = [("BASE".into(), origin.into()), ("KEY".into(), KEY.into())].into();
    let request = Request::Http(HttpRequest {
        method: method.into(),
        body: None,
        url: format!("{{{{ secrets.BASE }}}}{path}"),
        headers: [("Authorization".into(), "Bearer {{ secrets.KEY }}{{ suffix }}".into())].into(),
        values: serde_json::from_value(values).unwrap(),
        json: (method == "POST").then(|| json!({ "amount": 5 })),
    });
    let answer =
        caller(CallSettings { secrets, ..CallSettings::default() }).call(&request, &Context::default()).await?;
    let Answer::Http(answer) = answer else { panic!("not an HTTP answer") };
    Ok(answer.body)
}

#[tokio::test]
async fn values_stay_values_and_secrets_do_not_come_back() {
    let seen = Seen::default();
    let (origin, _server) = serve(routes(&seen));
    let path = "/orders/{{ id }}?q={{ id }}&key={{ secrets.KEY }}";
    let echoed = send(&origin, "POST", path, json!({ "id": "a/b?c&{{ secrets.KEY }}" })).await.unwrap();

    let id = "a%2Fb%3Fc%26%7B%7B%20secrets.KEY%20%7D%7D";
    let line =
        |in_url, in_header| format!(r#"POST /orders/{id}?q={id}&key={in_url} Bearer {in_header} key-1 {{"amount":5}}"#);
    assert_eq!(*seen.lock(), [line("pay%2Fkey%2B0123456789", KEY)]);
    assert_eq!(echoed, line("[secret]", "[secret]"));
}

#[tokio::test]
async fn a_request_that_would_mean_something_else_is_not_sent() {
    let seen = Seen::default();
    let (origin, _server) = serve(routes(&seen));
    for (path, values, reason) in [
        ("/orders/{{ id }}/refund", json!({ "id": ".." }), "`..`"),
        ("/orders", json!({ "suffix": "\r\nX-Admin: 1" }), "holds a line break"),
        ("/orders?key={{ secrets.KYE }}", json!({}), "there is no secret `KYE`"),
    ] {
        let failure = send(&origin, "POST", path, values).await.unwrap_err();
        assert!(failure.kind == FailureKind::Permanent && failure.message.contains(reason), "{failure:?}");
    }
    assert!(seen.lock().is_empty());
}

#[tokio::test]
async fn each_failure_says_whether_the_request_may_have_taken_effect() {
    let (origin, _server) = serve(routes(&Seen::default()));
    let retry_after = Some(Duration::from_secs(3));
    for (path, kind) in [
        ("/status/404", FailureKind::Permanent),
        ("/status/429", FailureKind::NotDone { retry_after }),
        ("/status/503", FailureKind::Faulted { retry_after }),
        ("/status/504", FailureKind::Unknown),
        ("/broken", FailureKind::Unknown),
        ("/endless", FailureKind::Permanent),
    ] {
        let failure = send(&origin, "POST", &format!("{path}?key={{{{ secrets.KEY }}}}"), json!({})).await.unwrap_err();
        assert_eq!(failure.kind, kind, "{path}");
        assert!(!failure.message.contains("0123456789") && !failure.message.contains("key="), "{failure}");
    }

    // Bound, so that the port stays ours, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let failure = send(&format!("http://{}", closed.local_addr().unwrap()), "POST", "/", json!({})).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::NotDone { retry_after: None });
}

#[tokio::test]
async fn a_redirect_is_followed_only_to_the_same_server_and_with_the_same_method() {
    let seen = Seen::default();
    let ((origin, _server), (elsewhere, _other)) = (serve(routes(&seen)), serve(routes(&seen)));
    let follows = async |method, path: &str| send(&origin, method, path, json!({})).await.is_ok();
    assert!(!follows("GET", &format!("/redirect/302?{elsewhere}/away")).await);
    assert!(!follows("POST", &format!("/redirect/307?{elsewhere}/away")).await);
    assert!(!follows("POST", "/redirect/302?/moved").await);
    assert!(seen.lock().is_empty());
    assert!(follows("GET", "/redirect/302?/moved").await && follows("POST", "/redirect/308?/moved").await);
}

#[tokio::test]
async fn a_reply_is_read_as_servers_really_write_it() {
    let (origin, _server) = serve(routes(&Seen::default()));
    let get = async |path| send(&origin, "GET", path, json!({})).await.unwrap();
    assert_eq!(get("/marked").await, json!({ "id": 1497549923779084388_u64, "note": "\u{FFFD}\u{FFFD}" }));
    assert_eq!(get("/status/204").await, Value::Null);
}

#[tokio::test]
async fn a_reply_is_read_in_the_encoding_that_it_names() {
    let (origin, _server) = serve(routes(&Seen::default()));
    let cases =
        [("/latin", json!("Grüße")), ("/japanese", json!(["表"])), ("/utf16", json!([1])), ("/gzip", json!([1]))];
    for (path, body) in cases {
        assert_eq!(send(&origin, "GET", path, json!({})).await.unwrap(), body);
    }
    assert_eq!(send(&origin, "HEAD", "/gzip", json!({})).await.unwrap(), Value::Null);
}
