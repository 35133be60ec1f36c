//! Copies a template's syntax tree with Baton's operators in place of MiniJinja's, and notes its names on the way.
//!
//! MiniJinja's operators cannot be configured. They compute in binary, order any two values, and print `3.0` and `True`.
//! So `a + b` becomes the filter `+`, and `a < b` the test `<`.

use std::{collections::BTreeSet, ops::Range};

use minijinja::{
    Value,
    machinery::{
        Span,
        ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Spanned, Stmt, UnaryOpKind},
    },
};

use super::{
    arithmetic::{self, NEGATE, PLAIN, TAKE_DECIMALS},
    marking::{KEEP_MARKDOWN, MARK_IF_KNOWN, mark},
    names::Names,
    ordering::CHAIN,
};
use crate::expression::Number;

/// A node of the tree: `node!(Expr::Var, span, { id })`.
macro_rules! node {
    ($tree:ident::$kind:ident, $span:expr, $fields:tt) => {
        $tree::$kind(Spanned::new(ast::$kind $fields, $span))
    };
}

pub(super) struct Rewriter<'a, 'n> {
    pub source: &'a str,
    pub names: &'n mut Names,
    /// Whether the copy is to mark the Markdown in its output.
    pub marks: bool,
}

fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

fn constant<'a>(value: impl Into<Value>, span: Span) -> Expr<'a> {
    node!(Expr::Const, span, { value: value.into() })
}

fn filter<'a>(name: &'a str, input: Expr<'a>, arguments: impl IntoIterator<Item = Expr<'a>>, span: Span) -> Expr<'a> {
    node!(Expr::Filter, span, { name, expr: Some(input), args: arguments.into_iter().map(CallArg::Pos).collect() })
}

impl<'a> Rewriter<'a, '_> {
    pub fn statement(&mut self, statement: &Stmt<'a>) -> Stmt<'a> {
        match statement {
            Stmt::Template(it) => node!(Stmt::Template, it.span(), { children: self.body(&["self"], &it.children) }),
            Stmt::EmitRaw(it) if self.marks => {
                node!(Stmt::EmitExpr, it.span(), { expr: constant(mark(it.raw), it.span()) })
            }
            Stmt::EmitExpr(it) if self.marks => node!(Stmt::EmitExpr, it.span(), { expr: self.marked(&it.expr) }),
            Stmt::EmitRaw(it) => node!(Stmt::EmitRaw, it.span(), { raw: it.raw }),
            Stmt::EmitExpr(it) => node!(Stmt::EmitExpr, it.span(), { expr: self.operand(&it.expr) }),
            Stmt::IfCond(it) => {
                let expr = self.expression(&it.expr);
                let (true_body, if_true) = self.scope(&[], |this| this.statements(&it.true_body));
                let (false_body, if_false) = self.scope(&[], |this| this.statements(&it.false_body));
                if_true.intersection(&if_false).for_each(|name| self.names.declare(name));
                node!(Stmt::IfCond, it.span(), { expr, true_body, false_body })
            }
            Stmt::ForLoop(it) => {
                let iter = self.expression(&it.iter);
                let ((target, filter_expr, body), _) = self.scope(&["loop"], |this| {
                    (this.target(&it.target), this.optional(&it.filter_expr), this.statements(&it.body))
                });
                let else_body = self.body(&[], &it.else_body);
                node!(Stmt::ForLoop, it.span(), { target, iter, filter_expr, recursive: it.recursive, body, else_body })
            }
            Stmt::Set(it) => {
                node!(Stmt::Set, it.span(), { expr: self.expression(&it.expr), target: self.target(&it.target) })
            }
            other => self.rare_statement(other),
        }
    }

    /// Apart from the rest, so that a long chain of `elif` takes little stack.
    fn rare_statement(&mut self, statement: &Stmt<'a>) -> Stmt<'a> {
        match statement {
            Stmt::WithBlock(it) => {
                let ((assignments, body), _) = self.scope(&[], |this| {
                    let assign = |(target, value): &(Expr<'a>, Expr<'a>)| {
                        let value = this.expression(value);
                        (this.target(target), value)
                    };
                    (it.assignments.iter().map(assign).collect(), this.statements(&it.body))
                });
                node!(Stmt::WithBlock, it.span(), { assignments, body })
            }
            Stmt::SetBlock(it) => {
                let (body, filter) = (self.body(&[], &it.body), self.optional(&it.filter));
                node!(Stmt::SetBlock, it.span(), { target: self.target(&it.target), filter, body })
            }
            Stmt::AutoEscape(it) => {
                let (enabled, body) = (self.expression(&it.enabled), self.body(&[], &it.body));
                node!(Stmt::AutoEscape, it.span(), { enabled, body })
            }
            Stmt::FilterBlock(it) => {
                let (filter, body) = (self.expression(&it.filter), self.body(&[], &it.body));
                node!(Stmt::FilterBlock, it.span(), { filter, filter_span: it.filter_span, body })
            }
            Stmt::Block(it) => {
                let body = self.body(&["super"], &it.body);
                node!(Stmt::Block, it.span(), { name: it.name, required: it.required, body })
            }
            Stmt::Macro(it) => {
                self.names.declare(it.name);
                Stmt::Macro(self.macro_definition(it))
            }
            Stmt::CallBlock(it) => {
                let (call, macro_decl) = (self.call(&it.call), self.macro_definition(&it.macro_decl));
                node!(Stmt::CallBlock, it.span(), { call, call_expr_span: it.call_expr_span, macro_decl })
            }
            Stmt::Do(it) => node!(Stmt::Do, it.span(), { call: self.call(&it.call) }),
            Stmt::Continue(it) => node!(Stmt::Continue, it.span(), {}),
            Stmt::Break(it) => node!(Stmt::Break, it.span(), {}),
            Stmt::Extends(it) => node!(Stmt::Extends, it.span(), { name: self.expression(&it.name) }),
            Stmt::Include(it) => {
                node!(Stmt::Include, it.span(), { name: self.expression(&it.name), ignore_missing: it.ignore_missing })
            }
            Stmt::Import(it) => {
                node!(Stmt::Import, it.span(), { expr: self.expression(&it.expr), name: self.target(&it.name) })
            }
            Stmt::FromImport(it) => {
                let expr = self.expression(&it.expr);
                let names =
                    it.names.iter().map(|(name, alias)| (self.target(name), alias.as_ref().map(|it| self.target(it))));
                node!(Stmt::FromImport, it.span(), { expr, names: names.collect() })
            }
            Stmt::Template(_)
            | Stmt::EmitRaw(_)
            | Stmt::EmitExpr(_)
            | Stmt::IfCond(_)
            | Stmt::ForLoop(_)
            | Stmt::Set(_) => self.statement(statement),
        }
    }

    fn statements(&mut self, statements: &[Stmt<'a>]) -> Vec<Stmt<'a>> {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    /// Copies a part in which `given` are set, and says what is set at its end. That does not last beyond it.
    fn scope<T>(&mut self, given: &[&str], copy: impl FnOnce(&mut Self) -> T) -> (T, BTreeSet<String>) {
        self.names.open_scope();
        given.iter().for_each(|name| self.names.declare(name));
        (copy(self), self.names.close_scope())
    }

    fn body(&mut self, given: &[&str], statements: &[Stmt<'a>]) -> Vec<Stmt<'a>> {
        self.scope(given, |this| this.statements(statements)).0
    }

    fn macro_definition(&mut self, it: &Spanned<ast::Macro<'a>>) -> Spanned<ast::Macro<'a>> {
        let (definition, _) = self.scope(&["caller"], |this| ast::Macro {
            name: it.name,
            args: it.args.iter().map(|argument| this.target(argument)).collect(),
            defaults: this.expressions(&it.defaults),
            body: this.statements(&it.body),
        });
        Spanned::new(definition, it.span())
    }

    /// What a value is assigned to.
    fn target(&mut self, target: &Expr<'a>) -> Expr<'a> {
        match target {
            Expr::Var(it) => {
                self.names.assign(it.id, range(it.span()));
                node!(Expr::Var, it.span(), { id: it.id })
            }
            Expr::List(it) => {
                node!(Expr::List, it.span(), { items: it.items.iter().map(|it| self.target(it)).collect() })
            }
            attribute => self.expression(attribute),
        }
    }

    /// An expression whose value is one of MiniJinja's own, which all its filters understand.
    fn expression(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        match self.calculation(expression) {
            Some(calculation) => filter(PLAIN, calculation, [], expression.span()),
            None => self.copy(expression),
        }
    }

    /// An expression whose value goes to code of ours, and so can keep all its digits.
    fn operand(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        if let Expr::Const(it) = expression
            && it.value.is_number()
            && let Some(number) = self.source.get(range(it.span())).and_then(Number::parse)
        {
            return constant(arithmetic::from_number(number), it.span());
        }
        self.calculation(expression).unwrap_or_else(|| self.copy(expression))
    }

    /// An expression that is printed, with marks around the author's strings and around known Markdown.
    fn marked(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        let span = expression.span();
        match expression {
            Expr::Const(it) if let Some(text) = it.value.as_str() => constant(mark(text), span),
            Expr::IfExpr(it) => {
                let (true_expr, test_expr) = (self.marked(&it.true_expr), self.expression(&it.test_expr));
                let false_expr = it.false_expr.as_ref().map(|otherwise| self.marked(otherwise));
                node!(Expr::IfExpr, span, { true_expr, test_expr, false_expr })
            }
            Expr::BinOp(it) if matches!(it.op, BinOpKind::Concat) => {
                filter("~", self.marked(&it.left), [self.marked(&it.right)], span)
            }
            Expr::BinOp(it) if matches!(it.op, BinOpKind::ScOr) => {
                node!(Expr::BinOp, span, { op: it.op, left: self.marked(&it.left), right: self.marked(&it.right) })
            }
            Expr::Filter(it) if matches!(it.name, "default" | "d") => {
                let expr = it.expr.as_ref().map(|input| self.marked(input));
                node!(Expr::Filter, span, { name: it.name, expr, args: self.arguments(&it.args, Self::marked) })
            }
            _ => {
                let origin = std::iter::successors(Some(expression), |step| match *step {
                    Expr::Filter(it) if KEEP_MARKDOWN.contains(&it.name) => it.expr.as_ref(),
                    _ => None,
                });
                let origin = origin.skip(1).last().map(|origin| self.operand(origin));
                filter(MARK_IF_KNOWN, self.operand(expression), origin, span)
            }
        }
    }

    fn calculation(&mut self, expression: &Expr<'a>) -> Option<Expr<'a>> {
        match expression {
            Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Neg) => {
                Some(filter(NEGATE, self.operand(&it.expr), [], it.span()))
            }
            Expr::BinOp(it) => {
                let symbol = match it.op {
                    BinOpKind::Add => "+",
                    BinOpKind::Sub => "-",
                    BinOpKind::Mul => "*",
                    BinOpKind::Div => "/",
                    BinOpKind::FloorDiv => "//",
                    BinOpKind::Rem => "%",
                    BinOpKind::Pow => "**",
                    _ => return None,
                };
                Some(filter(symbol, self.operand(&it.left), [self.operand(&it.right)], it.span()))
            }
            _ => None,
        }
    }

    fn copy(&mut self, expression: &Expr<'a>) -> Expr<'a> {
        let span = expression.span();
        match expression {
            // `nil` is Jinja's undefined, so that it prints as nothing, and that does not equal Jinja's `none`.
            Expr::Const(it) if it.value.is_none() => constant(Value::UNDEFINED, span),
            Expr::Var(it) if matches!(it.id, "nil" | "null") => constant(Value::UNDEFINED, span),
            Expr::Const(it) => constant(it.value.clone(), span),
            Expr::Var(it) => {
                self.names.read(it.id, range(span));
                node!(Expr::Var, span, { id: it.id })
            }
            Expr::GetAttr(it) => {
                let end = range(span).end;
                let expr = self.container(&it.expr, Some((it.name, end - it.name.len()..end)));
                node!(Expr::GetAttr, span, { expr, name: it.name })
            }
            Expr::GetItem(it) => {
                let quoted = range(it.subscript_expr.span());
                let key = if let Expr::Const(key) = &it.subscript_expr { key.value.as_str() } else { None };
                let expr = self.container(&it.expr, key.map(|key| (key, quoted.start + 1..quoted.end - 1)));
                node!(Expr::GetItem, span, { expr, subscript_expr: self.expression(&it.subscript_expr) })
            }
            Expr::Slice(it) => {
                let (expr, start) = (self.expression(&it.expr), self.optional(&it.start));
                node!(Expr::Slice, span, { expr, start, stop: self.optional(&it.stop), step: self.optional(&it.step) })
            }
            Expr::UnaryOp(it) => node!(Expr::UnaryOp, span, { op: UnaryOpKind::Not, expr: self.expression(&it.expr) }),
            Expr::BinOp(it) => self.binary(it),
            Expr::Compare(it) => self.chain(it),
            Expr::IfExpr(it) => {
                let (true_expr, test_expr) = (self.expression(&it.true_expr), self.expression(&it.test_expr));
                node!(Expr::IfExpr, span, { true_expr, test_expr, false_expr: self.optional(&it.false_expr) })
            }
            Expr::Filter(it) => {
                let copy = if TAKE_DECIMALS.contains(&it.name) { Self::operand } else { Self::expression };
                let expr = it.expr.as_ref().map(|input| copy(self, input));
                self.names.filter(it.name, range(span).start);
                let copy = if it.name == "format" { Self::operand } else { Self::expression };
                node!(Expr::Filter, span, { name: it.name, expr, args: self.arguments(&it.args, copy) })
            }
            Expr::Test(it) => {
                let expr = self.expression(&it.expr);
                self.names.test(it.name, range(span).start);
                node!(Expr::Test, span, { name: it.name, expr, args: self.arguments(&it.args, Self::expression) })
            }
            Expr::Call(it) => Expr::Call(self.call(it)),
            Expr::List(it) => node!(Expr::List, span, { items: self.expressions(&it.items) }),
            Expr::Tuple(it) => node!(Expr::Tuple, span, { items: self.expressions(&it.items) }),
            Expr::Map(it) => {
                node!(Expr::Map, span, { keys: self.expressions(&it.keys), values: self.expressions(&it.values) })
            }
        }
    }

    fn optional(&mut self, expression: &Option<Expr<'a>>) -> Option<Expr<'a>> {
        expression.as_ref().map(|expression| self.expression(expression))
    }

    fn expressions(&mut self, expressions: &[Expr<'a>]) -> Vec<Expr<'a>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    /// What a key is looked up in. `key` is given if the source spells it out.
    fn container(&mut self, container: &Expr<'a>, key: Option<(&str, Range<usize>)>) -> Expr<'a> {
        match (container, key) {
            (Expr::Var(it), Some((key, place))) if self.names.is_blackboard(it.id) => {
                self.names.read_from_blackboard(key, place);
                node!(Expr::Var, it.span(), { id: it.id })
            }
            _ => self.expression(container),
        }
    }

    fn binary(&mut self, it: &Spanned<ast::BinOp<'a>>) -> Expr<'a> {
        let name = match it.op {
            BinOpKind::Lt => "<",
            BinOpKind::Lte => "<=",
            BinOpKind::Gt => ">",
            BinOpKind::Gte => ">=",
            BinOpKind::Concat => return filter("~", self.operand(&it.left), [self.operand(&it.right)], it.span()),
            op => {
                let (left, right) = (self.expression(&it.left), self.expression(&it.right));
                return node!(Expr::BinOp, it.span(), { op, left, right });
            }
        };
        let (left, right) = (self.operand(&it.left), self.operand(&it.right));
        node!(Expr::Test, it.span(), { name, expr: left, args: vec![CallArg::Pos(right)] })
    }

    /// `a < b <= c` becomes `a | CHAIN('<', b, '<=', c)`.
    fn chain(&mut self, it: &Spanned<ast::Compare<'a>>) -> Expr<'a> {
        let first = self.expression(&it.expr);
        let links = it.ops.iter().flat_map(|link| {
            let test = match link.op {
                CompareOpKind::Eq => "==",
                CompareOpKind::Ne => "!=",
                CompareOpKind::Lt => "<",
                CompareOpKind::Lte => "<=",
                CompareOpKind::Gt => ">",
                CompareOpKind::Gte => ">=",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            };
            [constant(test, it.span()), self.expression(&link.expr)]
        });
        filter(CHAIN, first, links, it.span())
    }

    fn call(&mut self, it: &Spanned<ast::Call<'a>>) -> Spanned<ast::Call<'a>> {
        let expr = match &it.expr {
            Expr::Var(function) => {
                self.names.call(function.id, range(function.span()));
                node!(Expr::Var, function.span(), { id: function.id })
            }
            other => self.expression(other),
        };
        Spanned::new(ast::Call { expr, args: self.arguments(&it.args, Self::expression) }, it.span())
    }

    fn arguments(&mut self, given: &[CallArg<'a>], copy: fn(&mut Self, &Expr<'a>) -> Expr<'a>) -> Vec<CallArg<'a>> {
        let argument = |argument: &CallArg<'a>| match argument {
            CallArg::Pos(value) => CallArg::Pos(copy(self, value)),
            CallArg::Kwarg(name, value) => CallArg::Kwarg(name, copy(self, value)),
            CallArg::PosSplat(values) => CallArg::PosSplat(self.expression(values)),
            CallArg::KwargSplat(values) => CallArg::KwargSplat(self.expression(values)),
        };
        given.iter().map(argument).collect()
    }
}
