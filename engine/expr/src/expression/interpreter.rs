//! Compiles and runs the Rhai that the parser writes, under limits.

use std::{any::TypeId, sync::LazyLock};

use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, OptimizationLevel};

use super::{
    Datum, EvalResult, ITEM_WEIGHT, Name, OVER_BUDGET, Scope, SyntaxError,
    datum::ensure_fits,
    functions::{FUNCTIONS, Function},
    operators::OPERATORS,
    parser,
    work::{self, TOO_MUCH_WORK, charge},
};

/// Expressions run while a batch holds its locks, so each gets a few tens of milliseconds at most.
const MAX_OPERATIONS: u64 = 500_000;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = Engine::new_raw();
    // The parser has bounded the depth already.
    engine.set_max_expr_depths(0, 0).set_max_operations(MAX_OPERATIONS).set_optimization_level(OptimizationLevel::None);
    engine.set_max_strings_interned(0).register_iterator::<Array>();
    engine.register_fn("truth", |value: Dynamic| raise(Datum::from(value).boolean()));
    engine.register_fn("append", |list: &mut Array, item: Dynamic| {
        let item = Datum::from(item);
        raise(charge(item.weight())).map(|()| list.push(item.into_dynamic()))
    });
    engine.register_fn("items", |list: Dynamic| {
        raise(Datum::from(list).items().and_then(|items| {
            charge(size_of_val(items))?;
            Ok(items.iter().cloned().map(Datum::into_dynamic).collect::<Array>())
        }))
    });
    for function in OPERATORS.iter().chain(FUNCTIONS) {
        for arity in function.arity.clone() {
            let types = vec![TypeId::of::<Dynamic>(); arity];
            engine.register_raw_fn(format!("go_{}", function.name), types, move |_, arguments| {
                raise(apply(function, arguments).map(Datum::into_dynamic))
            });
        }
    }
    engine
});

fn raise<T>(outcome: EvalResult<T>) -> Result<T, Box<EvalAltResult>> {
    outcome.map_err(Into::into)
}

fn apply(function: &Function, given: &mut [&mut Dynamic]) -> EvalResult {
    let mut arguments = [Datum::Nil, Datum::Nil, Datum::Nil];
    for (argument, given) in arguments.iter_mut().zip(given) {
        *argument = given.clone().into();
    }
    // A lookup in a large collection costs no more than one in a small one.
    let is_lookup = matches!(function.name, "at" | "get" | "len" | "first" | "last");
    let scans = !is_lookup || matches!(arguments[0], Datum::Text(_));
    charge(if scans { arguments.iter().map(Datum::weight).sum() } else { ITEM_WEIGHT })?;
    let result = (function.run)(&arguments).map_err(|reason| match function.usage {
        "" => reason,
        usage => format!("in `{usage}`, {reason}"),
    })?;
    if !is_lookup {
        ensure_fits(result.weight())?;
        charge(result.weight())?;
    }
    Ok(result)
}

pub(super) struct Program {
    ast: AST,
    /// Each Rhai variable, and the key that it stands for.
    variables: Vec<(rhai::ImmutableString, String)>,
    uses_now: bool,
    pub reads: Vec<Name>,
    pub literal_results: Vec<String>,
}

impl Program {
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        let parser::Translation { code, reads, variables, uses_now } = parser::translate(source)?;
        let ast = ENGINE.compile(&code.rhai).map_err(|error| SyntaxError::new(error.0.to_string(), 0..source.len()))?;
        let variables = variables.into_iter().enumerate().map(|(number, key)| (format!("v{number}").into(), key));
        Ok(Self { ast, variables: variables.collect(), uses_now, reads, literal_results: code.literals })
    }

    pub fn run(&self, scope: &dyn Scope) -> EvalResult {
        let (mut variables, mut read) = (rhai::Scope::new(), 0);
        for (variable, key) in &self.variables {
            let value = scope.get(key).map_or(Datum::Nil, |value| Datum::from(&*value));
            read += value.weight();
            variables.push_dynamic(variable.clone(), value.into_dynamic());
        }
        if self.uses_now {
            variables.push("now", Datum::Time(scope.now()));
        }
        let (result, work) = work::measure(|| ENGINE.eval_ast_with_scope::<Dynamic>(&mut variables, &self.ast));
        if !scope.spend(read + work) {
            return Err(OVER_BUDGET.into());
        }
        result.map(Datum::from).map_err(|error| match error.unwrap_inner() {
            EvalAltResult::ErrorRuntime(reason, _) => reason.to_string(),
            EvalAltResult::ErrorTooManyOperations(_) => TOO_MUCH_WORK.into(),
            other => other.to_string(),
        })
    }
}
