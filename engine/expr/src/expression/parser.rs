//! A Pratt parser for Go `expr` syntax, which writes Rhai as it goes.
//!
//! Nothing that an author typed reaches Rhai as a name: state keys become numbered variables, and operators and
//! functions become calls of our own, because Rhai's would make `7 / 2` three and `"900" > 100` false.

use std::ops::Range;

use baton_text::yaml::closest;

use super::{
    Name, Number, SyntaxError, blackboard_needs_key,
    code::Code,
    functions::{self, Function, LOOPS},
    is_blackboard,
    lexer::{Kind, Token, tokenize},
    operators,
};

/// Parsing and evaluating recurse, and must fit the stack of any thread.
const MAX_DEPTH: usize = 48;
/// Room for a long list of literals. Logic of this size belongs in a `code` node.
const MAX_BYTES: usize = 64 << 10;

const TERNARY: u8 = 2;
const COMPARISON: u8 = 5;
const SIGN: u8 = 9;

type Parsed<T = Code> = Result<T, SyntaxError>;

pub(super) struct Translation {
    pub code: Code,
    pub reads: Vec<Name>,
    /// The key that each variable `v0`, `v1`… stands for.
    pub variables: Vec<String>,
    pub uses_now: bool,
}

pub(super) fn translate(source: &str) -> Parsed<Translation> {
    if source.len() > MAX_BYTES {
        return Err(SyntaxError::new(format!("this expression is longer than {} KiB", MAX_BYTES >> 10), 0..0));
    }
    if source.trim_start().starts_with("{{") {
        let message = "this is an expression, not a template: leave out the `{{` and `}}`";
        return Err(SyntaxError::new(message, 0..source.len()));
    }
    let mut parser = Parser { tokens: tokenize(source)?, ..Parser::default() };
    let code = parser.expression(0)?;
    if parser.peek().kind != Kind::End {
        return Err(parser.unexpected("an operator"));
    }
    Ok(Translation { code, reads: parser.reads, variables: parser.variables, uses_now: parser.uses_now })
}

/// How tightly an infix operator binds.
fn power(operator: &str) -> Option<u8> {
    Some(match operator {
        "|" => 1,
        "?" => TERNARY,
        "||" | "or" => 3,
        "&&" | "and" => 4,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
        "not" | "in" | "contains" | "startsWith" | "endsWith" | "matches" => COMPARISON,
        ".." => 6,
        "+" | "-" => 7,
        "*" | "/" | "%" => 8,
        "**" | "^" => 10,
        "??" => 11,
        _ => return None,
    })
}

#[derive(Default)]
struct Parser<'a> {
    /// Never empty: the last is the end.
    tokens: Vec<Token<'a>>,
    position: usize,
    nesting: usize,
    /// How many calls like `filter` are open around here, to give `#` a meaning.
    loops: usize,
    reads: Vec<Name>,
    variables: Vec<String>,
    uses_now: bool,
}

impl<'a> Parser<'a> {
    fn ahead(&self, distance: usize) -> &Token<'a> {
        &self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.position += 1;
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn word(&mut self, wanted: &str) -> Parsed<Token<'a>> {
        if self.peek().kind == Kind::Word { Ok(self.advance()) } else { Err(self.unexpected(wanted)) }
    }

    fn unexpected(&self, wanted: &str) -> SyntaxError {
        let token = self.peek();
        let message = match token.text {
            "" => format!("expected {wanted}, but the expression ends here"),
            "=" | "===" => "compare with `==`".to_owned(),
            "!==" => "compare with `!=`".to_owned(),
            found if token.kind == Kind::Word && self.position == 1 => {
                format!("expected {wanted}, found `{found}`; if this is text, put it in quotes of its own: \"'…'\"")
            }
            found => format!("expected {wanted}, found `{found}`"),
        };
        SyntaxError::new(message, token.span.clone())
    }

    fn within_depth(&self, depth: usize) -> Parsed<()> {
        if depth <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("this expression is more than {MAX_DEPTH} operations deep; split it up");
        Err(SyntaxError::new(message, self.peek().span.clone()))
    }

    /// Parses operators that bind at least as tightly as `floor`.
    fn expression(&mut self, floor: u8) -> Parsed {
        self.nesting += 1;
        self.within_depth(self.nesting)?;
        let mut left = self.operand()?;
        while let Some(power) = power(self.peek().text).filter(|power| *power >= floor) {
            self.within_depth(left.depth)?;
            left = self.infix(left, power)?;
        }
        self.within_depth(left.depth)?;
        self.nesting -= 1;
        Ok(left)
    }

    fn infix(&mut self, left: Code, power: u8) -> Parsed {
        let operator = self.advance().text;
        match operator {
            "|" => {
                let name = self.word("a function after `|` (the operator is `||`)")?;
                self.call(&name, Some(left))
            }
            "?" => {
                let yes = self.expression(0)?;
                self.expect(":")?;
                let no = self.expression(TERNARY)?;
                let rhai = format!("if truth({}) {{ {} }} else {{ {} }}", left.rhai, yes.rhai, no.rhai);
                Ok(Code::either(format!("({rhai})"), yes, no, Some(&left)))
            }
            "??" => {
                let right = self.expression(power + 1)?;
                Ok(Code::either(format!("({} ?? {})", left.rhai, right.rhai), left, right, None))
            }
            "&&" | "and" | "||" | "or" => {
                let mut parts = vec![left, self.expression(power + 1)?];
                while self.eat(operator) {
                    parts.push(self.expression(power + 1)?);
                }
                let tests: Vec<_> = parts.iter().map(|part| format!("truth({})", part.rhai)).collect();
                let symbol = if matches!(operator, "&&" | "and") { " && " } else { " || " };
                Ok(Code::around(format!("({})", tests.join(symbol)), &parts))
            }
            "not" if matches!(self.peek().text, "in" | "contains" | "startsWith" | "endsWith" | "matches") => {
                self.infix(left, power).map(Code::negated)
            }
            "not" => Err(self.unexpected("`in`, `contains`, `startsWith`, `endsWith` or `matches`")),
            _ => self.binary(left, operator, power),
        }
    }

    fn binary(&mut self, left: Code, operator: &str, power: u8) -> Parsed {
        let start = self.peek().span.clone();
        let right = self.expression(if matches!(operator, "**" | "^") { SIGN } else { power + 1 })?;
        if operator == "matches" {
            for pattern in &right.literals {
                super::pattern(pattern).map_err(|message| SyntaxError::new(message, start.clone()))?;
            }
        }
        let orders = |operator: &str| matches!(operator, "<" | "<=" | ">" | ">=");
        if orders(operator) && orders(self.peek().text) {
            let message = "comparisons do not chain: write `1 < x && x < 9`";
            return Err(SyntaxError::new(message, self.peek().span.clone()));
        }
        Ok(Code::call(operators::function_for(operator), &[left, right]))
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("!") {
            self.expression(SIGN).map(Code::negated)
        } else if self.eat("not") {
            self.expression(COMPARISON).map(Code::negated)
        } else if self.eat("-") {
            Ok(Code::call("negate", &[self.expression(SIGN)?]))
        } else if self.eat("+") {
            Ok(Code::call("add", &[Code::leaf("0"), self.expression(SIGN)?]))
        } else {
            let primary = self.primary()?;
            self.accesses(primary)
        }
    }

    fn primary(&mut self) -> Parsed {
        if self.loops > 0 && self.peek().text == "." {
            return Ok(Code::leaf("item"));
        }
        let token = self.advance();
        match (&token.kind, token.text) {
            (Kind::Number(number), written) => Ok(Code::number(number, written)),
            (Kind::Text(text), _) => Ok(Code::string(text)),
            (_, "true" | "false") => Ok(Code::leaf(token.text)),
            (_, "nil" | "null") => Ok(Code::leaf("()")),
            (Kind::Word, _) if self.peek().text == "(" => self.call(&token, None),
            (Kind::Word, name) if is_blackboard(name) => self.blackboard_key(&token),
            (Kind::Word, name) if power(name).is_none() => Ok(self.read(name, token.span)),
            (_, "#" | "#index") if self.loops == 0 => {
                Err(SyntaxError::new("`#` is the item in a call like `filter(items, # > 1)`", token.span))
            }
            (_, "#") => Ok(Code::leaf("item")),
            (_, "#index") => Ok(Code::leaf("index")),
            (_, "(") => {
                let inner = self.expression(0)?;
                self.expect(")").map(|()| inner)
            }
            (_, "[") => Ok(Code::list(&self.separated("]", |parser| parser.expression(0))?)),
            (_, "{") => {
                let entries: Vec<_> = self.separated("}", Self::entry)?.into_iter().flatten().collect();
                Ok(Code::joined("go_object([", &entries, "])"))
            }
            _ => {
                self.position -= 1;
                Err(self.unexpected("a value"))
            }
        }
    }

    fn separated<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.peek().text != close {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn entry(&mut self) -> Parsed<[Code; 2]> {
        let key = match self.peek().kind {
            Kind::Word | Kind::Number(Number::Int(_)) => Code::string(self.advance().text),
            _ => self.primary()?,
        };
        self.expect(":")?;
        Ok([key, self.expression(0)?])
    }

    fn blackboard_key(&mut self, blackboard: &Token<'_>) -> Parsed {
        let key = self.ahead(1).clone();
        let (name, length) = match (self.peek().text, &key.kind) {
            ("." | "?.", Kind::Word) => (key.text, 2),
            ("[", Kind::Text(name)) if self.ahead(2).text == "]" => (name.as_str(), 3),
            _ => return Err(blackboard_needs_key(blackboard.text, blackboard.span.clone())),
        };
        self.position += length;
        Ok(self.read(name, key.span.clone()))
    }

    fn read(&mut self, name: &str, span: Range<usize>) -> Code {
        self.reads.push(Name { name: name.to_owned(), span });
        let number = self.variables.iter().position(|known| known == name).unwrap_or_else(|| {
            self.variables.push(name.to_owned());
            self.variables.len() - 1
        });
        Code::leaf(format!("v{number}"))
    }

    /// Any `.key`, `[index]` and `[from:to]` after a value. After one `?.`, the rest of the chain is optional too.
    fn accesses(&mut self, mut value: Code) -> Parsed {
        let mut getter = "at";
        loop {
            self.within_depth(value.depth)?;
            let optional = self.eat("?.");
            if optional {
                getter = "get";
            }
            value = if self.eat("[") {
                self.subscript(value, getter)?
            } else if optional || self.eat(".") {
                let key = self.word("the name of a key")?;
                if self.peek().text == "(" {
                    let message = "values have no methods: call a function, as in `lower(name)` or `len(items)`";
                    return Err(SyntaxError::new(message, key.span));
                }
                Code::call(getter, &[value, Code::string(key.text)])
            } else {
                return Ok(value);
            };
        }
    }

    fn subscript(&mut self, value: Code, getter: &str) -> Parsed {
        let from = if self.peek().text == ":" { Code::leaf("()") } else { self.expression(0)? };
        let code = if self.eat(":") {
            let to = if self.peek().text == "]" { Code::leaf("()") } else { self.expression(0)? };
            Code::call(if getter == "get" { "optional_slice" } else { "slice" }, &[value, from, to])
        } else {
            Code::call(getter, &[value, from])
        };
        self.expect("]").map(|()| code)
    }

    /// `piped` is what came before a `|`, which is the first argument.
    fn call(&mut self, name: &Token<'_>, piped: Option<Code>) -> Parsed {
        let rhai_loop = LOOPS.iter().find(|(known, _)| *known == name.text).map(|(_, rhai)| *rhai);
        self.expect("(")?;
        let mut arguments = Vec::from_iter(piped);
        self.separated(")", |parser| {
            let is_body = rhai_loop.is_some() && arguments.len() == 1;
            arguments.push(if is_body { parser.loop_body()? } else { parser.expression(0)? });
            Ok(())
        })?;
        let fault = |message: String| SyntaxError::new(message, name.span.clone());
        match (rhai_loop, arguments.as_slice(), functions::named(name.text)) {
            (Some(rhai), [list, body], _) => {
                let (before, after) = rhai.split_once("BODY").unwrap_or_default();
                let rhai = format!("({{ let list = items({}); {before}{}{after} }})", list.rhai, body.rhai);
                let code = Code::around(rhai, [list, body]);
                // The loop itself is several levels of Rhai.
                Ok(Code { depth: code.depth + 3, ..code })
            }
            (_, [], _) if name.text == "now" => {
                self.uses_now = true;
                Ok(Code::leaf("now"))
            }
            (_, [_, _, ..], Some(Function { name: name @ ("min" | "max" | "concat"), .. })) => {
                Ok(Code::call(name, &[Code::list(&arguments)]))
            }
            (_, _, Some(function)) if function.arity.contains(&arguments.len()) => {
                Ok(Code::call(function.name, &arguments))
            }
            (_, _, Some(function)) => Err(fault(format!("`{}` is called as `{}`", name.text, function.usage))),
            (Some(_), ..) => Err(fault(format!("`{0}` is called as `{0}(list, expression with #)`", name.text))),
            _ if name.text == "now" => Err(fault("`now` is called as `now()`".to_owned())),
            _ => Err(fault(match closest(name.text, functions::names()) {
                Some(known) => format!("there is no function `{}`; did you mean `{known}`?", name.text),
                None => format!("there is no function `{}`", name.text),
            })),
        }
    }

    /// Go's `expr` allows braces around it, which are told from an object by having no key.
    fn loop_body(&mut self) -> Parsed {
        let is_object = self.ahead(1).text == "}" || self.ahead(2).text == ":";
        let braced = !is_object && self.eat("{");
        self.loops += 1;
        let body = self.expression(0)?;
        self.loops -= 1;
        if braced { self.expect("}").map(|()| body) } else { Ok(body) }
    }
}
