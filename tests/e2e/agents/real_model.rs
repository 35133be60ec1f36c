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

fn project() -> Project {
    let provider = json!({
        "base_url": env::var("REAL_MODEL_URL").expect("REAL_MODEL_URL names a server"),
        "model": env::var("REAL_MODEL_NAME").unwrap_or("any".into()),
        "api_key": env::var("REAL_MODEL_KEY").ok(),
    });
    let project = Project::new(env!("CARGO_BIN_EXE_baton"));
    project.configure(json!({ "providers": { "default": provider } }));
    project
}

#[tokio::test]
#[ignore = "needs a real model at REAL_MODEL_URL"]
async fn real_model_fills_keys_decides_and_chats() {
    let project = project();
    project.pipeline("trip", PIPELINE);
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

#[tokio::test]
#[ignore = "needs a real model at REAL_MODEL_URL"]
async fn real_model_replays_conversations_under_new_instructions_and_judges_them() {
    let help = "
agents: { small: { temperature: 0, max_tokens: 40, system: Answer politely. } }
entry_point: answer
nodes: [{ name: answer, type: prompt, agent: small, input: [messages], transition: END }]
";
    let project = project().with_database().await;
    let (token, server) = (project.admin_token().await, project.pipeline("help", help).serve().await);
    for input in ["How do I descale a kettle?", "What is the capital of France?"] {
        let start = json!({ "pipeline": "help", "input": input });
        server.api(&token).post("/api/v1/runs?wait=true", start).await.expect(201);
    }
    project.run(&["replay", "--offline"]).await.success();
    project.pipeline("help", &help.replace("Answer politely.", "You are a pirate. Begin with Arr."));
    let output = project.run(&["replay", "--json", "--judge", "A polite answer is better."]).await;
    println!("{}{}", output.stderr, output.stdout);
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(report["tokens"].as_u64().unwrap() > 0 && report["changed"][0]["model_judged"]["verdict"].is_string());
}
