//! From a template's source to MiniJinja's program, and the state keys that it reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use minijinja::{
    AutoEscape, Error, Value,
    machinery::{self, CodeGenerator, Instructions, Token},
};
use self_cell::self_cell;

use super::{
    jinja::{ENVIRONMENT, describe},
    names::Names,
    rewrite::Rewriter,
};
use crate::expression::{Name, SyntaxError};

/// Jinja's compiler recurses once for each operator in a chain, so a tag's length bounds its use of the stack.
const MAX_OPERATORS_IN_TAG: usize = 200;

const NAME: &str = "template";
/// The block that holds the whole template. No template can spell this name.
const WHOLE: &str = "whole template";

type Blocks<'a> = BTreeMap<&'a str, Instructions<'a>>;

self_cell! {
    struct Program {
        owner: String,
        #[covariant]
        dependent: Blocks,
    }
}

pub(super) struct Jinja {
    program: Program,
    pub reads: Vec<Name>,
    /// The keys in `reads`, once each.
    pub keys: BTreeSet<String>,
    pub uses_now: bool,
    pub uses_blackboard: bool,
}

impl Jinja {
    /// With `marks`, its output has marks around what is Markdown.
    pub fn compile(source: &str, marks: bool) -> Result<Self, SyntaxError> {
        limit_operators(source)?;
        let mut names = Names::default();
        let program = Program::try_new(source.to_owned(), |source| {
            let fault = |error: Error| SyntaxError::new(describe(&error), error.range().unwrap_or(0..0));
            let parsed = machinery::parse(source, NAME, Default::default()).map_err(fault)?;
            let mut generator = CodeGenerator::new(NAME, source);
            generator.compile_stmt(&Rewriter { source, names: &mut names, marks }.statement(&parsed));
            let (instructions, mut blocks) = generator.finish();
            blocks.insert(WHOLE, instructions);
            Ok::<_, SyntaxError>(blocks)
        })?;
        let (uses_now, uses_blackboard) = (names.uses_now, names.uses_blackboard());
        let reads = names.into_reads()?;
        let keys = reads.iter().map(|read| read.name.clone()).collect();
        Ok(Self { program, reads, keys, uses_now, uses_blackboard })
    }

    /// The text, and the fuel that was used. It runs as a block, since only then does a failure leave that count.
    pub fn render(&self, context: Value) -> (Result<String, Error>, u64) {
        static NOTHING: LazyLock<Instructions> = LazyLock::new(|| Instructions::new(NAME, ""));
        let mut unused = String::new();
        let (blocks, mut output) = (self.program.borrow_dependent(), machinery::make_string_output(&mut unused));
        match machinery::eval(&ENVIRONMENT, &NOTHING, context, blocks, &mut output, AutoEscape::None) {
            Ok((_, mut state)) => (state.render_block(WHOLE), state.fuel_levels().map_or(0, |(used, _)| used)),
            Err(error) => (Err(error), 0),
        }
    }
}

/// The parser reports a token that cannot be read, so counting just stops there.
fn limit_operators(source: &str) -> Result<(), SyntaxError> {
    use Token::*;
    let (mut start, mut operators) = (0, 0);
    for (token, span) in machinery::tokenize(source, false, Default::default()).map_while(Result::ok) {
        match token {
            VariableStart | BlockStart => (start, operators) = (span.end_offset as usize, 0),
            Plus | Minus | Mul | Div | FloorDiv | Pow | Mod | Tilde | Pipe | Dot | ParenOpen | BracketOpen => {
                operators += 1
            }
            Ident("and" | "or" | "not" | "if" | "is") => operators += 1,
            _ => {}
        }
        if operators > MAX_OPERATORS_IN_TAG {
            let message = format!("this tag has more than {MAX_OPERATORS_IN_TAG} operations; split it up");
            return Err(SyntaxError::new(message, start..start));
        }
    }
    Ok(())
}
