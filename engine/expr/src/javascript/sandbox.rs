//! A QuickJS runtime that is used once.

use std::{cell::RefCell, rc::Rc, sync::LazyLock};

use baton_text::{json::same, shorten};
use regex::Regex;
use rquickjs::{
    Context, Ctx, Exception, Function, Object, Result, Runtime, Value, context::EvalOptions, function::Rest,
};
use serde_json::Value as Json;

use super::{
    Finished, Job,
    convert::{read_state, to_object, to_text},
};

/// Room for any state several times over, yet a full pool of workers stays near a gigabyte.
const MAX_MEMORY: usize = 64 << 20;
/// Well inside the smallest stack that a thread of ours has.
const MAX_STACK: usize = 768 << 10;
/// Logs are stored in the trace, so they are kept short.
const MAX_LOG_LINES: usize = 100;
const MAX_LINE_CHARACTERS: usize = 2000;

/// Put before the code, on its first line, so that line numbers are the author's.
const OPENING: &str = "(function () {";

/// An exception, and where in the code it was thrown.
pub struct Thrown {
    pub message: String,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
}

pub struct Sandbox(Context);

impl Sandbox {
    pub fn new() -> Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_memory_limit(MAX_MEMORY);
        runtime.set_max_stack_size(MAX_STACK);
        Context::full(&runtime).map(Self)
    }

    /// Compiles the code and runs none of it.
    pub fn syntax_error(&self, code: &str) -> Option<Thrown> {
        const GUARD: &str = "throw 0;";
        self.0.with(|ctx| {
            let error = evaluate(&ctx, GUARD, code).err()?;
            let thrown = caught(&ctx, &error, GUARD.len());
            (thrown.message != "0").then_some(thrown)
        })
    }

    pub fn run(&self, job: &Job) -> std::result::Result<Finished, String> {
        let finished = self.0.with(|ctx| {
            run(&ctx, job).map_err(|error| match caught(&ctx, &error, 0) {
                // With no memory left for an error, QuickJS throws null.
                Thrown { message, .. } if message == "null" || message.ends_with("out of memory") => {
                    format!("The code ran out of memory: it may use {} MiB.", MAX_MEMORY >> 20)
                }
                Thrown { message, position: Some((line, _)) } => format!("The code failed on line {line}: {message}"),
                Thrown { message, position: None } => format!("The code failed: {message}"),
            })
        })?;
        if self.0.runtime().is_job_pending() {
            return Err("The code left a promise waiting, but it cannot be asynchronous.".to_owned());
        }
        Ok(finished)
    }
}

fn evaluate<'js>(ctx: &Ctx<'js>, before: &str, code: &str) -> Result<Value<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some("code".to_owned());
    ctx.eval_with_options(format!("{before}{OPENING}{code}\n}})"), options)
}

fn caught(ctx: &Ctx<'_>, error: &rquickjs::Error, before: usize) -> Thrown {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"code:([0-9]+):([0-9]+)").expect("a valid pattern"));
    if !error.is_exception() {
        return Thrown { message: error.to_string(), position: None };
    }
    let value = ctx.catch();
    let stack = value.as_exception().and_then(Exception::stack).unwrap_or_default();
    let position = PLACE.captures(&stack).and_then(|place| {
        let (line, column): (usize, usize) = (place[1].parse().ok()?, place[2].parse().ok()?);
        Some((line, if line == 1 { column.saturating_sub(before + OPENING.len()) } else { column }))
    });
    Thrown { message: shorten(&show(&value), MAX_LINE_CHARACTERS), position }
}

/// A value as a log shows it.
fn show(value: &Value<'_>) -> String {
    let is_data = value.is_object() && !value.is_error() && !value.is_function();
    let json = is_data.then(|| value.ctx().json_stringify(value.clone()).ok().flatten()).flatten();
    to_text(json.as_ref().map_or(value, |json| json.as_value())).unwrap_or_else(|_| value.type_name().to_owned())
}

fn install_console<'js>(ctx: &Ctx<'js>) -> Result<Rc<RefCell<Vec<String>>>> {
    let logs = Rc::new(RefCell::new(Vec::new()));
    let lines = logs.clone();
    let log = Function::new(ctx.clone(), move |Rest(values): Rest<Value<'js>>| {
        let count = lines.borrow().len();
        if count < MAX_LOG_LINES {
            let line = values.iter().map(show).collect::<Vec<_>>().join(" ");
            lines.borrow_mut().push(shorten(&line, MAX_LINE_CHARACTERS));
        } else if count == MAX_LOG_LINES {
            lines.borrow_mut().push(format!("(only the first {MAX_LOG_LINES} lines are kept)"));
        }
    })?;
    let console = Object::new(ctx.clone())?;
    ["log", "info", "warn", "error", "debug"].into_iter().try_for_each(|level| console.set(level, log.clone()))?;
    ctx.globals().set("console", console)?;
    Ok(logs)
}

/// With no trigger the run goes on by `done`, which is not what `return false` or `{ triger: 'reject' }` meant.
fn stray_result(returned: &Value<'_>) -> Option<String> {
    match returned.as_object().filter(|_| !returned.is_promise() && !returned.is_array()) {
        Some(object) => {
            let stray = object.keys::<String>().flatten().find(|key| key != "trigger" && key != "reasoning")?;
            Some(format!("the key `{stray}`"))
        }
        None if returned.is_undefined() || returned.is_null() => None,
        None => Some(format!("a value of type {}", returned.type_name())),
    }
}

fn run<'js>(ctx: &Ctx<'js>, job: &Job) -> Result<Finished> {
    let logs = install_console(ctx)?;
    ctx.globals().set("bb", to_object(ctx, &job.bb)?)?;
    let returned: Value<'js> = evaluate(ctx, "", &job.code)?.get::<Function<'js>>()?.call(())?;
    let field = |name: &str| match returned.as_object().map(|object| object.get::<_, Value<'js>>(name)).transpose()? {
        Some(value) if !value.is_undefined() && !value.is_null() => {
            Ok(Some(shorten(&show(&value), MAX_LINE_CHARACTERS)))
        }
        _ => Result::Ok(None),
    };
    let (trigger, reasoning) = (field("trigger")?, field("reasoning")?);
    if let Some(what) = trigger.is_none().then(|| stray_result(&returned)).flatten() {
        let message = format!("it returns {what}; write to `bb`, and return nothing or `{{ trigger: '…' }}`");
        return Err(Exception::throw_type(ctx, &message));
    }

    let Some(bb) = ctx.globals().get::<_, Value<'js>>("bb")?.into_object() else {
        return Err(Exception::throw_type(ctx, "`bb` is no longer an object"));
    };
    let mut writes = read_state(&bb, &job.bb)?;
    for key in job.bb.keys() {
        if !writes.contains_key(key) {
            writes.insert(key.clone(), Json::Null);
        }
    }
    writes.retain(|key, value| !same(job.bb.get(key).unwrap_or(&Json::Null), value));
    Ok(Finished { writes, trigger, reasoning, logs: logs.take() })
}
