//! The Rhai that the parser writes.

use super::Number;

/// A piece of Rhai.
#[derive(Default)]
pub(super) struct Code {
    pub rhai: String,
    /// The string literals that it can evaluate to.
    pub literals: Vec<String>,
    pub depth: usize,
}

impl Code {
    pub fn leaf(rhai: impl Into<String>) -> Self {
        Self { rhai: rhai.into(), ..Self::default() }
    }

    /// A number that Rhai's own would not hold exactly is read from its text.
    pub fn number(number: &Number, written: &str) -> Self {
        match number {
            Number::Int(number) if i64::try_from(*number).is_ok() => Self::leaf(number.to_string()),
            _ if let Some(fraction) = number.as_fraction() => Self::leaf(format!("{fraction:?}")),
            _ => Self::call("float", &[Self::string(&written.replace('_', ""))]),
        }
    }

    pub fn string(text: &str) -> Self {
        let escape = |next: char| match next {
            ' ' | 'a'..='z' | 'A'..='Z' | '0'..='9' => next.to_string(),
            _ => format!("\\U{:08x}", u32::from(next)),
        };
        let rhai = format!("\"{}\"", text.chars().map(escape).collect::<String>());
        Self { rhai, literals: vec![text.to_owned()], depth: 0 }
    }

    pub fn around<'a>(rhai: String, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self { rhai, literals: Vec::new(), depth: 1 + parts.into_iter().map(|part| part.depth).max().unwrap_or(0) }
    }

    pub fn joined(open: &str, parts: &[Self], close: &str) -> Self {
        let inner = parts.iter().map(|part| part.rhai.as_str()).collect::<Vec<_>>().join(", ");
        Self::around(format!("{open}{inner}{close}"), parts)
    }

    pub fn call(function: &str, arguments: &[Self]) -> Self {
        Self::joined(&format!("go_{function}("), arguments, ")")
    }

    pub fn list(items: &[Self]) -> Self {
        Self::joined("go_list([", items, "])")
    }

    pub fn negated(self) -> Self {
        Self::around(format!("(!truth({}))", self.rhai), [&self])
    }

    /// Rhai that gives one of two pieces.
    pub fn either(rhai: String, first: Self, second: Self, condition: Option<&Self>) -> Self {
        let code = Self::around(rhai, [&first, &second].into_iter().chain(condition));
        Self { literals: [first.literals, second.literals].concat(), ..code }
    }
}
