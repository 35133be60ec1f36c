//! What today's hosted models take and refuse.

use baton_calls::LiveCaller;
use baton_core::call::{
    Ending, Exchange, FailureKind, Image, ModelAnswer, ModelRequest, PromptMessage, ToolOffer, Usage,
};
use baton_testkit::model::{Dialect, FakeModel, Habits, PRIVATE, Reply, ToolsOn};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Context, caller,
    models::{ask, ask_in, chat, model_with, question, said, settings, streamed},
};

fn successor() -> Habits {
    Habits { tools_on: ToolsOn::Responses, reasoning: true, ..Habits::default() }
}

fn with_tool(request: ModelRequest) -> ModelRequest {
    let parameters = json!({ "type": "object", "properties": {} });
    let tools = vec![ToolOffer::Pipeline { name: "stock".into(), description: String::new(), parameters }];
    ModelRequest { tools, ..request }
}

fn results_for(answer: ModelAnswer) -> Exchange {
    let results = answer.tool_calls.into_iter().map(|call| (call, "7".to_owned())).collect();
    Exchange::Tools { text: answer.text, results, replay: answer.replay }
}

/// A model that has been found to need the Responses API.
async fn on_responses(habits: Habits) -> (FakeModel, LiveCaller) {
    let (model, caller) = model_with(habits).await;
    model.will(Reply::text("Yes"));
    ask(&caller, with_tool(question())).await.unwrap();
    assert!(model.request(0).await.is_response());
    (model, caller)
}

#[tokio::test]
async fn the_responses_api_streams_counts_and_is_kept_to_once_it_is_found() {
    let (model, caller) = on_responses(successor()).await;
    model.always(|_| Reply::text("Good morning, Ann").using_tokens(11, 4));
    for (stream, drafts) in [(false, &[][..]), (true, &["Good", "Good morning,", "Good morning, Ann"])] {
        let context = Context::default();
        let request = with_tool(ModelRequest { stream, max_tokens: Some(5), ..question() });
        assert_eq!(ask_in(&caller, request, &context).await.unwrap().text, "Good morning, Ann");
        assert_eq!(*context.bill.lock(), [Usage { input_tokens: 11, output_tokens: 4 }]);
        assert_eq!(*context.drafts.lock(), drafts);
    }
    assert_eq!(model.refusals().len(), 1);
}

#[tokio::test]
async fn the_responses_api_takes_history_pictures_and_a_schema() {
    let (model, caller) = on_responses(successor()).await;
    let images = vec![Image { id: Uuid::new_v4(), media_type: "image/png".into(), size: 3 }];
    let transcript =
        vec![said(true, "Hi"), said(false, "Hello"), PromptMessage { images, ..said(true, "What is this?") }];
    let schema = json!({ "type": "object", "properties": {}, "required": [], "additionalProperties": false });
    model.will(Reply::text("{}"));
    let request = ModelRequest { schema: Some(schema.clone()), temperature: Some(0.2), ..chat() };
    ask_in(&caller, request, &Context { transcript, ..Context::default() }).await.unwrap();

    let request = model.request(1).await;
    assert!(request.is_response() && request.system().starts_with("Be brief."));
    assert_eq!(request.dialogue(), ["user: Hi", "assistant: Hello", "user: What is this?"]);
    assert_eq!((request.images(), request.schema()), (vec!["data:image/png;base64,cGljdHVyZQ=="], &schema));
}

#[tokio::test]
async fn a_response_says_how_it_ended() {
    let (model, caller) = on_responses(successor()).await;
    for stream in [false, true] {
        let ending = async |reply| {
            model.will(reply);
            let answer = ask(&caller, ModelRequest { stream, ..question() }).await;
            answer.map(|answer| answer.ending).map_err(|failure| failure.kind)
        };
        assert_eq!(ending(Reply::text("Once upon").cut_short()).await, Ok(Ending::CutShort));
        assert_eq!(ending(Reply::refusal("No.")).await, Ok(Ending::Refused));
        assert_eq!(ending(Reply::text("Half an").breaking_off()).await, Err(FailureKind::Unknown));
        assert_eq!(ending(Reply::out_of_credit("insufficient_quota")).await, Err(FailureKind::Permanent));
    }
}

#[tokio::test]
async fn a_request_that_a_stream_calls_too_long_is_trimmed() {
    let (model, caller) = on_responses(Habits { context_bytes: Some(3_000), ..successor() }).await;
    model.will(Reply::text("Yes"));
    let transcript = (0..21).map(|n| said(n % 2 == 0, "word ".repeat(60))).collect();
    let context = Context { transcript, ..Context::default() };
    assert_eq!(ask_in(&caller, ModelRequest { stream: true, ..chat() }, &context).await.unwrap().text, "Yes");
}

#[tokio::test]
async fn behind_a_gateway_without_responses_reasoning_is_turned_off_or_the_refusal_is_told() {
    let habits = Habits { proxied: true, tools_on: ToolsOn::ResponsesOrWithoutReasoning, ..Habits::default() };
    let (model, caller) = model_with(habits).await;
    model.always(|_| Reply::text("Yes"));
    for request in [with_tool(question()), with_tool(question()), question()] {
        ask(&caller, request).await.unwrap();
    }
    let efforts: Value = model.requests().iter().map(|request| request.0["reasoning_effort"].clone()).collect();
    assert_eq!((efforts, model.refusals().len()), (json!(["none", "none", null]), 1));

    let (_model, caller) = model_with(Habits { tools_on: ToolsOn::Responses, ..habits }).await;
    let failure = ask(&caller, with_tool(question())).await.unwrap_err();
    assert!(failure.message.contains("use /v1/responses"), "{failure}");
}

#[tokio::test]
async fn extra_fields_go_with_each_request_in_the_words_of_its_api() {
    let model = FakeModel::with(Habits { tools_on: ToolsOn::Responses, ..Habits::default() }).await;
    model.always(|_| Reply::text("Yes"));
    let mut settings = settings(model.base_url());
    let extra = json!({ "reasoning_effort": "low", "temperature": 1, "parallel_tool_calls": false });
    settings.providers[0].extra_body = serde_json::from_value(extra).unwrap();
    let caller = caller(settings.clone());
    ask(&caller, ModelRequest { temperature: Some(0.5), ..question() }).await.unwrap();
    ask(&caller, with_tool(question())).await.unwrap();

    let (plain, tools) = (model.request(0).await.0, model.request(1).await.0["responses"].take());
    assert_eq!(
        json!([plain["reasoning_effort"], plain["temperature"], plain["parallel_tool_calls"]]),
        json!(["low", 0.5, null])
    );
    assert_eq!(
        json!([tools["reasoning"]["effort"], tools["temperature"], tools["parallel_tool_calls"]]),
        json!(["low", 1, false])
    );

    settings.providers[0].extra_body.insert("stream".into(), false.into());
    assert!(settings.providers[0].check().unwrap_err().contains("cannot set `stream`"));
}

#[tokio::test]
async fn a_providers_own_fields_go_back_with_every_turn_whole_or_streamed() {
    let signers = [Dialect::Gemini, Dialect::DeepSeek, Dialect::OpenRouter]
        .map(|dialect| Habits { dialect, ..Habits::default() });
    for (habits, stream) in signers.into_iter().chain([successor()]).flat_map(|it| [(it, false), (it, true)]) {
        let (model, caller) = model_with(habits).await;
        let transcript = vec![said(true, "Hi"), said(false, "Hello"), said(true, "Any left?")];
        let context = Context { transcript, ..Context::default() };
        let mut request = with_tool(ModelRequest { stream, ..chat() });
        for _ in 0..2 {
            model.will(
                Reply::text("One moment.").and_tool("stock", json!({})).and_tool("stock", json!({ "of": "tea" })),
            );
            request.exchanges.push(results_for(ask_in(&caller, request.clone(), &context).await.unwrap()));
        }
        model.will(Reply::text("Seven"));
        assert_eq!(ask_in(&caller, request, &context).await.unwrap().text, "Seven");
        assert_eq!(model.request(2).await.tool_results().len(), 4);
        assert!(!context.drafts.lock().concat().contains(PRIVATE));
    }
}

#[tokio::test]
async fn a_field_that_its_own_server_refuses_is_left_out_and_one_that_it_quotes_is_not_shown() {
    let (model, caller) = model_with(Habits { dialect: Dialect::Vllm, ..Habits::default() }).await;
    model.will(Reply::tool("stock", json!({})).after_thinking("She may be \"lying\" about the order"));
    let exchanges = vec![results_for(ask(&caller, with_tool(question())).await.unwrap())];
    let request = with_tool(ModelRequest { exchanges, ..question() });

    model.will(Reply::bad_request("property 'reasoning' is unsupported")).will(Reply::text("Seven"));
    assert_eq!(ask(&caller, request.clone()).await.unwrap().text, "Seven");
    assert!(!model.request(2).await.0.to_string().contains("lying"));

    model.will(Reply::bad_request(r#"Bad input: 'She may be \"lying\" about the order'"#));
    assert!(ask(&caller, request).await.unwrap_err().message.ends_with("Bad input: '…"));
}

#[tokio::test]
async fn every_way_of_writing_no_arguments_is_understood() {
    let (model, caller) = model_with(Habits::default()).await;
    for (written, read) in [
        ("[]", json!({})),
        ("null", json!({})),
        ("\"\"", json!({})),
        (r#""{\"a\":1}""#, json!({ "a": 1 })),
        ("[1]", json!([1])),
    ] {
        model.will(Reply::tool("stock", written.into()));
        assert_eq!(ask(&caller, with_tool(question())).await.unwrap().tool_calls[0].arguments, read, "{written}");
    }
}

#[tokio::test]
async fn a_deprecated_temperature_is_left_out() {
    let (model, caller) = model_with(Habits { dialect: Dialect::Claude, ..Habits::default() }).await;
    model.will(Reply::text("Yes"));
    assert_eq!(ask(&caller, ModelRequest { temperature: Some(0.2), ..question() }).await.unwrap().text, "Yes");
}

#[tokio::test]
async fn reasoning_does_not_come_out_of_the_answers_tokens() {
    let request = || with_tool(ModelRequest { max_tokens: Some(50), ..question() });
    let gemini = Habits { dialect: Dialect::Gemini, ..Habits::default() };
    for habits in [Habits::default(), gemini, successor()] {
        for (reasoning_tokens, requests) in [(48, 2), (300, 2), (9_000, 3)] {
            let (model, caller) = model_with(Habits { reasoning_tokens, ..habits }).await;
            model.always(|_| Reply::text("We have seven kettles left."));
            let context = Context::default();
            assert_eq!(ask_in(&caller, request(), &context).await.unwrap().text, "We have seven kettles left.");
            assert_eq!(model.requests().len(), requests);
            assert!(context.bill.lock().last().unwrap().output_tokens > reasoning_tokens);
        }
        let (model, caller) = model_with(Habits { reasoning_tokens: 1_000_000, ..habits }).await;
        model.always(|_| Reply::text("Yes"));
        let failure = ask(&caller, request()).await.unwrap_err();
        assert!(failure.kind == FailureKind::Permanent && failure.message.contains("on reasoning"), "{failure}");
    }
}

#[tokio::test]
async fn an_answer_that_the_server_gave_up_on_has_broken_off() {
    let chunk =
        json!({ "choices": [{ "delta": { "content": "Half" }, "finish_reason": "insufficient_system_resource" }] });
    assert_eq!(streamed(&[chunk]).await.unwrap_err().kind, FailureKind::Unknown);
}
