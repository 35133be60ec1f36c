//! Chat and structured output against a real server, such as llama.cpp's:
//!
//! ```sh
//! llama-server --jinja --model MODEL.gguf --port 8081 &
//! REAL_MODEL_URL=http://127.0.0.1:8081/v1 cargo test real_model -- --ignored
//! ```
//!
//! `REAL_MODEL_NAME` and `REAL_MODEL_KEY` are for servers that need them. What the model says is not judged.

use std::env;

use baton_testkit::baton::Project;
use serde_json::{Value, json};

const PIPELINE: &str = "
# `city` is left untyped on purpose.
state:
  days: integer
inputs:
  mood: { type: string, options: [glad, cross] }
agents:
  small: { temperature: 0, max_tokens: 60 }
entry_point: extract
nodes:
  - name: extract
    type: prompt
    agent: small
    instructions: Find the city, the number of days and the writer's mood.
    input: [input]
    output: [city, days, mood]
    transition: sort
  - name: sort
    type: decision
    input: [input]
    routes: [{ about: Travel, to: answer }]
    default: answer
  - { name: answer, type: prompt, agent: small, instructions: Be brief., input: [messages], transition: follow_up }
  - { name: follow_up, type: ask, text: Anything else?, transition: answer_again }
  - { name: answer_again, type: prompt, agent: small, input: [messages], transition: END }
";

#[tokio::test]
#[ignore = "needs a real model at REAL_MODEL_URL"]
async fn real_model_fills_keys_decides_and_chats() {
    let provider = json!({
        "base_url": env::var("REAL_MODEL_URL").expect("REAL_MODEL_URL names a server"),
        "model": env::var("REAL_MODEL_NAME").unwrap_or("any".into()),
        "api_key": env::var("REAL_MODEL_KEY").ok(),
    });
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project.configure(json!({ "providers": { "default": provider } })).pipeline("trip", PIPELINE);
    let inputs = ["--input", "I am so happy to spend 3 days in Paris!", "--input", "What should I pack?"];
    let output = project.run(&[&["run", "pipelines/trip.yaml", "--json"][..], &inputs].concat()).await.success();
    println!("{output}");

    let run: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(run["status"], "completed");
    let state = &run["state"];
    assert!(
        state["city"].is_string() && state["days"].is_i64() && (state["mood"] == "glad" || state["mood"] == "cross")
    );
    assert_eq!(run["replies"].as_array().unwrap().len(), 3);
}
