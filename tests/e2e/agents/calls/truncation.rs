//! A server that drops part of a request without saying so.

use baton_core::call::{FailureKind, ModelRequest};
use baton_testkit::model::{Caching, Dialect, Habits, Reply};

use super::{
    Context,
    models::{ask, ask_in, chat, model_with, question, said},
};

const SENTENCE: &str = "The kettle that we ordered has not come. ";

/// With Ollama's default context of 4,096 tokens.
fn ollama(proxied: bool) -> Habits {
    Habits { dialect: Dialect::Ollama, context_bytes: Some(4 * 4_096), proxied, ..Habits::default() }
}

/// A conversation of this many messages, each of about 150 tokens.
fn conversation(messages: usize) -> Context {
    let transcript = (0..messages).map(|n| said(n % 2 == 0, format!("{n}: {}", SENTENCE.repeat(14)))).collect();
    Context { transcript, ..Context::default() }
}

#[tokio::test]
async fn the_answer_that_counts_is_to_a_request_that_was_read_whole() {
    for (proxied, messages, stream) in [(false, 29, true), (false, 55, false), (true, 55, true)] {
        let (model, caller) = model_with(ollama(proxied)).await;
        model.always(|read| Reply::text(read.messages().len().to_string()));
        let (request, context) = (ModelRequest { stream, ..chat() }, conversation(messages));
        let answer = ask_in(&caller, request.clone(), &context).await.unwrap();
        let asked = model.requests();
        assert_eq!(answer.text, asked.last().unwrap().messages().len().to_string());
        assert!(asked.last().unwrap().messages().len() > 12);

        ask_in(&caller, request, &context).await.unwrap();
        assert_eq!(model.requests().len(), asked.len() + 1, "the next request fits from the start");
    }
}

#[tokio::test]
async fn a_question_that_cannot_be_read_whole_is_an_error() {
    for (proxied, sentences) in [(false, 410), (false, 800), (true, 410), (true, 800)] {
        let (model, caller) = model_with(ollama(proxied)).await;
        model.always(|_| Reply::text("Approved"));
        let failure =
            ask(&caller, ModelRequest { question: SENTENCE.repeat(sentences), ..question() }).await.unwrap_err();
        assert!(failure.message.contains("cut the request to 4096 tokens"), "{failure}");
        assert_eq!(failure.kind, FailureKind::Permanent);
    }
}

#[tokio::test]
async fn a_long_message_that_fits_is_answered_although_our_estimate_is_over() {
    let (model, caller) = model_with(ollama(false)).await;
    model.always(|_| Reply::text("Yes"));
    for question in [SENTENCE.repeat(350), "Чайник не пришёл. ".repeat(400)] {
        assert_eq!(ask(&caller, ModelRequest { question, ..ModelRequest::default() }).await.unwrap().text, "Yes");
    }
}

#[tokio::test]
async fn neither_a_cache_nor_a_thrifty_tokenizer_costs_any_history() {
    let roomy = Habits { context_bytes: None, ..ollama(false) };
    let cases = [
        (Habits::default(), 3),
        (Habits { caching: Caching::CountedApart, ..Habits::default() }, 3),
        (Habits { caching: Caching::Uncounted, ..roomy }, 3),
        // These two cannot be told from a cut without a second look.
        (Habits { caching: Caching::Uncounted, ..Habits::default() }, 5),
        (Habits { bytes_per_token: Some(8), ..Habits::default() }, 4),
    ];
    for (habits, most_requests) in cases {
        let (model, caller) = model_with(habits).await;
        model.always(|read| Reply::text(read.dialogue().len().to_string()));
        for messages in [31, 41, 51] {
            assert_eq!(ask_in(&caller, chat(), &conversation(messages)).await.unwrap().text, messages.to_string());
        }
        assert!(model.requests().len() <= most_requests, "{habits:?}: {}", model.requests().len());
    }
}
