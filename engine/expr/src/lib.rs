//! The languages that pipelines are written with: expressions, templates and JavaScript. They know nothing of runs.

mod expression;
pub mod javascript;
mod template;
pub mod time_limit;

pub use self::{
    expression::{EvalError, Expression, Name, Number, Scope, SyntaxError, parse_duration, pattern},
    template::Template,
};
