use std::time::Duration;

use axum::{Router, routing::post};
use baton_calls::{CallSettings, Caller, LiveCaller, ProviderSettings};
use baton_core::call::{
    Answer, Ending, Exchange, Failure, FailureKind, History, Image, ModelAnswer, ModelRequest, PromptMessage, Request,
    ToolCall, ToolName, ToolOffer, Usage,
};
use baton_testkit::model::{API_KEY, Dialect, FakeModel, FakeTools, Gate, Habits, MODEL, Reply, ToolReply, serve};
use futures::future::{join, join_all};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Context, caller};

const DIALECTS: [Dialect; 8] = [
    Dialect::OpenAi,
    Dialect::Ollama,
    Dialect::LlamaCpp,
    Dialect::Vllm,
    Dialect::Gemini,
    Dialect::DeepSeek,
    Dialect::OpenRouter,
    Dialect::Claude,
];

pub(super) fn settings(base_url: &str) -> CallSettings {
    let provider = ProviderSettings::new(base_url.into(), Some(API_KEY.into()), Some(MODEL.into()));
    CallSettings { providers: [("default".into(), provider)].into(), ..CallSettings::default() }
}

pub(super) async fn model_with(habits: Habits) -> (FakeModel, LiveCaller) {
    let model = FakeModel::with(habits).await;
    let caller = caller(settings(model.base_url()));
    (model, caller)
}

pub(super) fn question() -> ModelRequest {
    ModelRequest { question: "Hi".into(), ..ModelRequest::default() }
}

pub(super) fn chat() -> ModelRequest {
    ModelRequest { system: "Be brief.".into(), history: History::Transcript, ..ModelRequest::default() }
}

pub(super) fn said(from_user: bool, content: impl Into<String>) -> PromptMessage {
    PromptMessage { from_user, content: content.into(), images: Vec::new(), is_document: false }
}

pub(super) async fn ask_in(
    caller: &LiveCaller,
    request: ModelRequest,
    context: &Context,
) -> Result<ModelAnswer, Failure> {
    let Answer::Model(answer) = caller.call(&Request::Model(request), context).await? else { panic!("not a model's") };
    Ok(answer)
}

pub(super) async fn ask(caller: &LiveCaller, request: ModelRequest) -> Result<ModelAnswer, Failure> {
    ask_in(caller, request, &Context::default()).await
}

#[tokio::test]
async fn every_dialect_answers_whole_or_streamed_and_keeps_its_reasoning_to_itself() {
    for dialect in DIALECTS {
        let (model, caller) = model_with(Habits { dialect, ..Habits::default() }).await;
        model.always(|_| Reply::text("Good morning, Ann").after_thinking("She greets me").using_tokens(11, 4));
        for (stream, drafts) in [(false, &[][..]), (true, &["Good", "Good morning,", "Good morning, Ann"])] {
            let context = Context::default();
            let answer = ask_in(&caller, ModelRequest { stream, ..question() }, &context).await.unwrap();
            assert_eq!(answer.text, "Good morning, Ann", "{dialect:?}");
            assert_eq!(*context.bill.lock(), [Usage { input_tokens: 11, output_tokens: 4 }]);
            assert_eq!(*context.drafts.lock(), drafts, "{dialect:?}");
        }
    }
}

#[tokio::test]
async fn a_server_that_neither_streams_nor_counts_is_understood() {
    let reply = "{\n  \"choices\": [{ \"message\": { \"content\": \"a\\u0000b \\ud83d\" } }]\n}";
    let (origin, _server) = serve(Router::new().route("/chat/completions", post(async move || reply)));
    let context = Context::default();
    let answer =
        ask_in(&caller(settings(&origin)), ModelRequest { stream: true, ..question() }, &context).await.unwrap();
    assert_eq!(answer.text, "a\u{FFFD}b \u{FFFD}");
    let usage = context.bill.lock()[0];
    assert!(usage.input_tokens > 0 && usage.output_tokens > 0);
}

/// Answers with these chunks, as they are.
pub(super) async fn streamed(chunks: &[Value]) -> Result<ModelAnswer, Failure> {
    let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    let reply = ([("content-type", "text/event-stream")], events + "data: [DONE]\n\n");
    let (origin, _server) = serve(Router::new().route("/chat/completions", post(async move || reply)));
    ask(&caller(settings(&origin)), ModelRequest { stream: true, ..question() }).await
}

#[tokio::test]
async fn tool_calls_stay_apart_however_their_fragments_come() {
    let fragment = |index: u8, id: Option<&str>, arguments: &str| {
        let call = json!({ "index": index, "id": id, "function": { "name": id, "arguments": arguments } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    };
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] });
    let interleaved = [fragment(0, Some("a"), "{\"n\":"), fragment(1, Some("b"), "{\"n\":2}"), fragment(0, None, "1}")];
    let all_first = [fragment(0, Some("a"), "{\"n\":1}"), fragment(0, Some("b"), "{\"n\":"), fragment(0, None, "2}")];
    for fragments in [interleaved, all_first] {
        let calls = streamed(&[&fragments[..], std::slice::from_ref(&end)].concat()).await.unwrap().tool_calls;
        let calls: Vec<_> = calls.iter().map(|call| format!("{}{}", call.tool, call.arguments)).collect();
        assert_eq!(calls, [r#"a{"n":1}"#, r#"b{"n":2}"#]);
    }
}

#[tokio::test]
async fn an_error_in_a_stream_is_quoted_with_or_without_its_wrapper() {
    let error = json!({ "object": "error", "message": "Out of memory", "code": 500 });
    for chunk in [json!({ "error": error }), error] {
        assert!(streamed(&[chunk]).await.unwrap_err().message.ends_with("failed while answering: Out of memory"));
    }
}

#[tokio::test]
async fn every_dialect_is_given_a_cap_that_it_reads() {
    for dialect in DIALECTS {
        let (model, caller) = model_with(Habits { dialect, ..Habits::default() }).await;
        model.will(Reply::text("Yes"));
        ask(&caller, ModelRequest { max_tokens: Some(50), ..question() }).await.unwrap();
        assert_eq!(model.request(0).await.0["max_tokens"], 50);
    }
}

#[tokio::test]
async fn each_failure_is_one_request_and_says_whether_to_try_again() {
    let cases = [
        (Reply::rate_limited(7), FailureKind::NotDone { retry_after: Some(Duration::from_secs(7)) }),
        (Reply::out_of_credit("insufficient_quota"), FailureKind::Permanent),
        (Reply::out_of_credit("project_spend_limit_exceeded"), FailureKind::Permanent),
        (Reply::status(503), FailureKind::Faulted { retry_after: None }),
        (Reply::status(404), FailureKind::Permanent),
        (Reply::text("Half an").breaking_off(), FailureKind::Unknown),
    ];
    for (dialect, stream) in DIALECTS[..4].iter().copied().zip([false, true].into_iter().cycle()) {
        let (model, caller) = model_with(Habits { dialect, ..Habits::default() }).await;
        for (reply, kind) in cases.clone() {
            model.will(reply);
            assert_eq!(
                ask(&caller, ModelRequest { stream, ..question() }).await.unwrap_err().kind,
                kind,
                "{dialect:?}"
            );
        }
        assert_eq!(model.requests().len(), cases.len());
    }
}

#[tokio::test]
async fn a_wrong_key_is_named_but_not_quoted() {
    let model = FakeModel::start().await;
    let mut settings = settings(model.base_url());
    settings.providers[0].api_key = Some("sk-wrong-1234567890".into());
    let failure = ask(&caller(settings), question()).await.unwrap_err();
    assert_eq!(
        failure.message,
        "the model provider `default` answered 401 (check its `api_key`): Incorrect API key provided: [secret]."
    );
}

#[tokio::test]
async fn a_reasoning_model_is_asked_its_own_way_from_then_on() {
    let (model, caller) = model_with(Habits { reasoning: true, ..Habits::default() }).await;
    model.always(|_| Reply::text("Yes"));
    for _ in 0..3 {
        ask(&caller, ModelRequest { max_tokens: Some(50), temperature: Some(0.2), ..question() }).await.unwrap();
    }
    assert_eq!(model.refusals().len(), 2);
    assert!(model.requests().iter().all(|request| request.0["max_completion_tokens"] == 50));
}

#[tokio::test]
async fn turn_500_sends_no_more_than_turn_100() {
    let (model, caller) = model_with(Habits::default()).await;
    model.always(|_| Reply::text("Yes"));
    for turns in [100, 500] {
        let transcript = (1..2 * turns).map(|n| said(n % 2 == 1, format!("message {n:04}"))).collect();
        ask_in(&caller, chat(), &Context { transcript, ..Context::default() }).await.unwrap();
    }
    let [early, late] = &model.requests()[..] else { panic!("two requests") };
    assert_eq!(early.0.to_string().len(), late.0.to_string().len());
    assert_eq!(late.last_user_text(), "message 0999");
}

#[tokio::test]
async fn history_with_tool_calls_in_it_is_trimmed_to_a_valid_request_that_fits() {
    let call = |arguments| ToolCall {
        tool: ToolName::Pipeline("look up".into()),
        arguments,
        parameters: Value::Null,
        repeatable: true,
    };
    let turn = |result: &str| Exchange::Tools {
        text: String::new(),
        results: vec![(call(json!({ "id": 1 })), result.repeat(900)), (call(json!("{not json")), "Not called.".into())],
        replay: None,
    };
    let correction = Exchange::Correction { answer: String::new(), complaint: "Again.".into() };
    let exchanges = vec![turn("old "), turn("古い"), correction, turn("new ")];
    // Neither side keeps to its turn, and the bot speaks first.
    let transcript = (0..40).map(|n| said(n % 5 > 1, format!("{n} {}", "word ".repeat(60)))).collect();
    let context = Context { transcript, ..Context::default() };

    for dialect in [Dialect::OpenAi, Dialect::Ollama, Dialect::LlamaCpp, Dialect::Vllm, Dialect::Claude] {
        for limit in [4_000, 6_000, 12_000, 25_000, 100_000] {
            let (model, caller) = model_with(Habits { dialect, context_bytes: Some(limit), ..Habits::default() }).await;
            model.always(|_| Reply::text("Done"));
            let answer = ask_in(&caller, ModelRequest { exchanges: exchanges.clone(), ..chat() }, &context).await;
            assert!(answer.is_ok(), "{dialect:?} at {limit}: {answer:?}");
            let request = model.request(0).await;
            assert_eq!((request.system().as_str(), request.tool_results().len()), ("Be brief.", 6));
            assert!(request.dialogue().iter().any(|line| line.contains("39 word")), "the latest message is kept");
        }
    }
}

#[tokio::test]
async fn a_question_too_long_for_the_model_fails_and_spoils_nothing() {
    let (model, caller) = model_with(Habits { context_bytes: Some(2_000), ..Habits::default() }).await;
    model.always(|_| Reply::text("Yes"));
    let failure = ask(&caller, ModelRequest { question: "word ".repeat(1_000), ..question() }).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Permanent);

    let transcript = vec![said(true, "One"), said(false, "Two"), said(true, "Three")];
    ask_in(&caller, chat(), &Context { transcript, ..Context::default() }).await.unwrap();
    assert_eq!(model.request(0).await.dialogue(), ["user: One", "assistant: Two", "user: Three"]);
}

#[tokio::test]
async fn pictures_go_to_models_that_take_them() {
    let images = vec![Image { id: Uuid::new_v4(), media_type: "image/png".into(), size: 3 }];
    let context =
        Context { transcript: vec![PromptMessage { images, ..said(true, "What is this?") }], ..Context::default() };
    for (dialect, blind) in DIALECTS.into_iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        let (model, caller) = model_with(Habits { dialect, blind, ..Habits::default() }).await;
        model.will(Reply::text("A kettle"));
        ask_in(&caller, chat(), &context).await.unwrap();
        let request = model.request(0).await;
        assert_eq!(request.images(), if blind { vec![] } else { vec!["data:image/png;base64,cGljdHVyZQ=="] });
        assert_eq!(request.last_user_text().contains("A picture that you cannot see"), blind);
    }
}

#[tokio::test]
async fn tools_go_by_names_that_the_server_allows_and_come_back_as_their_own() {
    let (model, tools) = (FakeModel::start().await, FakeTools::start().await);
    let names = ["refund".to_owned(), "orders.find".into(), "orders_find".into(), "long".repeat(30)];
    names.iter().for_each(|name| tools.tool(name, json!({}), |_| ToolReply::Text(String::new())));
    let mut settings = settings(model.base_url());
    settings.mcp.insert("crm".into(), serde_json::from_value(json!({ "url": tools.url() })).unwrap());
    let caller = caller(settings);
    let arguments = json!({ "id": 1497549923779084388_u64, "why": "a, b: c" });
    let written = arguments.clone();
    model.always(move |request| {
        let offered = request.tool_names().into_iter();
        offered.fold(Reply::tool("invented", json!("{oops")), |reply, name| reply.and_tool(name, written.clone()))
    });

    let offer = |name: Option<&str>| vec![ToolOffer::Mcp { server: "crm".into(), name: name.map(Into::into) }];
    for stream in [false, true] {
        let answer = ask(&caller, ModelRequest { tools: offer(None), stream, ..question() }).await.unwrap();
        let (invented, calls) = answer.tool_calls.split_first().unwrap();
        assert_eq!((&invented.tool, &invented.arguments), (&ToolName::Unknown("invented".into()), &json!("{oops")));
        let expected = names.clone().map(|name| (ToolName::Mcp { server: "crm".into(), name }, arguments.clone()));
        assert_eq!(Vec::from_iter(calls.iter().map(|call| (call.tool.clone(), call.arguments.clone()))), expected);
    }
    let failure = ask(&caller, ModelRequest { tools: offer(Some("refnud")), ..question() }).await.unwrap_err();
    assert!(failure.message.contains("no tool `refnud`; it has: refund,"), "{failure}");

    let twin = ToolOffer::Pipeline { name: "crm__refund".into(), description: String::new(), parameters: json!({}) };
    let failure = ask(&caller, ModelRequest { tools: [offer(None), vec![twin]].concat(), ..question() }).await;
    assert!(failure.unwrap_err().message.contains("would have one name"));
}

#[tokio::test]
async fn an_answer_says_how_it_ended() {
    let (model, caller) = model_with(Habits::default()).await;
    model.will(Reply::text("Once upon").cut_short()).will(Reply::refusal("I can't help with that."));
    assert_eq!(ask(&caller, question()).await.unwrap().ending, Ending::CutShort);
    assert_eq!(ask(&caller, question()).await.unwrap().ending, Ending::Refused);
}

#[tokio::test]
async fn a_thousand_calls_are_in_flight_at_once() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let (_, most) = getrlimit(RLIMIT_NOFILE).unwrap();
    setrlimit(RLIMIT_NOFILE, most.min(10_240), most).unwrap();

    let (model, caller) = model_with(Habits::default()).await;
    let gate = Gate::default();
    let held = gate.clone();
    model.always(move |request| Reply::text(request.last_user_text()).held(&held));
    let calls = (0..1_000).map(|n| ask(&caller, ModelRequest { question: n.to_string(), ..question() }));
    let release = async {
        gate.reached_by(1_000).await;
        gate.open();
    };
    for (n, answer) in join(join_all(calls), release).await.0.into_iter().enumerate() {
        assert_eq!(answer.unwrap().text, n.to_string());
    }
}

#[tokio::test]
async fn a_probe_says_what_to_mend() {
    let model = FakeModel::start().await;
    let mut settings = settings(model.base_url());
    let good = settings.providers[0].clone();
    settings.providers.insert("typo".into(), ProviderSettings { model: Some("fake-2".into()), ..good });
    settings.mcp.insert("crm".into(), serde_json::from_value(json!({ "command": ["no-such-program"] })).unwrap());
    let probes = caller(settings).probe(&[]).await;
    let lines: Vec<_> = probes.iter().map(|probe| format!("{}: {:?}", probe.subject, probe.outcome)).collect();
    insta::assert_snapshot!(lines.join("\n"), @r#"
    provider default: Ok("serves fake-1")
    provider typo: Err("it has no model `fake-2`; set `model` to one of: fake-1")
    MCP server crm: Err("cannot start `no-such-program` for the MCP server `crm`: No such file or directory (os error 2); check its `command`")
    "#);
}
