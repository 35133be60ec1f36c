//! The one Chromium of a test process, since starting one takes longer than most tests do.
//!
//! It is served by plain threads, because each test has a runtime of its own. It ends when its input closes, which is
//! when the process does.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{ChildStdin, Command, Stdio},
    sync::LazyLock,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

static REQUESTS: LazyLock<Mutex<ChildStdin>> = LazyLock::new(start);
/// Who waits for an answer, by page. `None` once the driver has stopped.
static WAITING: LazyLock<Mutex<Option<Waiting>>> = LazyLock::new(|| Mutex::new(Some(HashMap::new())));

type Waiting = HashMap<Value, oneshot::Sender<Value>>;

fn start() -> Mutex<ChildStdin> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    assert!(tests.join("node_modules").exists(), "run `npm ci` in tests/ first");
    let mut driver = Command::new("node")
        .arg(tests.join("browser/driver.js"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("browser tests need Node on PATH");
    let (requests, answers) = (driver.stdin.take().unwrap(), BufReader::new(driver.stdout.take().unwrap()));
    std::thread::spawn(move || {
        for answer in answers.lines().map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
            if let Some(asker) = WAITING.lock().as_mut().and_then(|waiting| waiting.remove(&answer["page"])) {
                let _ = asker.send(answer);
            }
        }
        *WAITING.lock() = None;
        driver.wait()
    });
    Mutex::new(requests)
}

/// Sends a request whose answer nobody needs.
pub fn tell(request: &Value) {
    let _ = REQUESTS.lock().write_all(format!("{request}\n").as_bytes());
}

/// A page is asked one thing at a time.
pub async fn ask(request: &Value) -> Value {
    let (asker, answer) = oneshot::channel();
    WAITING.lock().as_mut().expect("the browser driver has stopped").insert(request["page"].clone(), asker);
    tell(request);
    answer.await.expect("the browser driver has stopped")
}
