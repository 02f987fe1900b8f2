//! Expressions from tokens, by precedence climbing.

use crate::frontend::lower::body::{Binding, Body, Made, operation, prefix_operator};
use crate::frontend::lower::call::call;
use crate::frontend::text::{DEEPEST, Run};
use crate::ir::{Callee, Expr, ExprKind, Notation, Type, TypeId, UnaryOp};
use crate::project::lexer::Kind;

const ASSIGNMENT: u8 = 2;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "," => 1,
        "?" | "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => ASSIGNMENT,
        "||" | "or" => 3,
        "&&" | "and" => 4,
        "|" | "bitor" => 5,
        "^" | "xor" => 6,
        "&" | "bitand" => 7,
        "==" | "!=" | "not_eq" => 8,
        "<" | "<=" | ">" | ">=" => 9,
        "<<" | ">>" => 10,
        "+" | "-" => 11,
        "*" | "/" | "%" => 12,
        _ => return None,
    })
}

fn number(literal: &str) -> Option<(ExprKind, Type)> {
    let literal = literal.replace('\'', "").to_ascii_lowercase();
    let digits = literal.trim_end_matches(['u', 'l', 'z']);
    let value = match digits.split_at_checked(2) {
        Some(("0x", rest)) => u64::from_str_radix(rest, 16),
        Some(("0b", rest)) => u64::from_str_radix(rest, 2),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let Ok(value) = value else {
        let bytes = if digits.ends_with('f') { 4 } else { 8 };
        return Some((ExprKind::Float(digits.trim_end_matches('f').parse().ok()?), Type::Float { bytes }));
    };
    let suffix = &literal[digits.len()..];
    let may_be_unsigned = suffix.contains('u') || digits.starts_with('0');
    let is_long =
        suffix.contains(['l', 'z']) || value > if may_be_unsigned { u32::MAX.into() } else { i32::MAX as u64 };
    let signed = !suffix.contains('u') && value <= if is_long { i64::MAX as u64 } else { i32::MAX as u64 };
    Some((ExprKind::Int(value as i64), Type::Int { bytes: if is_long { 8 } else { 4 }, signed }))
}

/// An expression, and the index after it.
type Read = Option<(Expr, usize)>;

impl Body<'_, '_, '_> {
    fn parsed_or_read(&mut self, run: Run) -> Option<Expr> {
        match self.oracle().sound.get(&run).filter(|node| node.cursor.is_expression()) {
            Some(node) => Some(self.expr(node)),
            None => self.read_expression(run),
        }
    }

    /// `run` is one whole expression.
    pub fn recover_expression(&mut self, run: Run) -> Expr {
        self.parsed_or_read(run.clone()).unwrap_or_else(|| self.lost(self.text.loc(run.clone()), Some(run), Vec::new()))
    }

    /// An expression that the language requires to be constant, so that nothing is lost with it.
    pub fn constant(&mut self, run: Run) -> Expr {
        let damaged = self.damaged;
        let read = self.parsed_or_read(run.clone());
        self.damaged = damaged;
        let by_text = || Expr {
            loc: self.text.loc(run.clone()),
            ty: TypeId::UNKNOWN,
            kind: ExprKind::Constant(self.text.spell(run).into()),
        };
        read.filter(|read| !read.has_lost_part()).unwrap_or_else(by_text)
    }

    pub fn read_expression(&mut self, run: Run) -> Option<Expr> {
        let (expr, end) = self.binary(run.clone(), 0)?;
        (end == run.end).then_some(expr)
    }

    /// The parts of a list between its commas.
    pub fn list(&self, run: Run) -> Vec<Run> {
        self.text.split(run, |name, end| self.takes_arguments(name, end))
    }

    fn arguments(&mut self, inside: Run) -> Vec<Expr> {
        self.list(inside).into_iter().map(|run| self.recover_expression(run)).collect()
    }

    /// An object of type `ty`, from the brackets that hold its arguments.
    pub fn recover_construction(&mut self, ty: TypeId, brackets: Run) -> Expr {
        let args = self.arguments(brackets.start + 1..self.text.partner(brackets.start));
        let made = self.construction(ty, args);
        self.finish(self.text.loc(brackets), ty, made)
    }

    /// The operator at `at`, and the index after it.
    fn operator(&self, at: usize, end: usize) -> (&str, usize) {
        match (self.text.get(at), if at + 1 < end { self.text.get(at + 1) } else { "" }) {
            (">", ">") => (">>", at + 2),
            (">", ">=") => (">>=", at + 2),
            (operator, _) => (operator, at + 1),
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Read) -> Read {
        let depth = self.depth;
        self.depth += 1;
        let result = if depth < DEEPEST { read(self) } else { None };
        self.depth = depth;
        result
    }

    /// Reads as much of `run` as operators of at least this precedence join.
    fn binary(&mut self, run: Run, least: u8) -> Read {
        self.nested(|body| {
            let (mut left, mut at) = body.unary(run.clone())?;
            while at < run.end {
                let (operator, next) = body.operator(at, run.end);
                let Some(level) = precedence(operator).filter(|&level| level >= least) else { break };
                let operator = operator.to_owned();
                let kind;
                if operator == "?" {
                    let (then, colon) = body.binary(next..run.end, 0).filter(|(_, colon)| body.text.is(*colon, ":"))?;
                    let (otherwise, end) = body.binary(colon + 1..run.end, ASSIGNMENT)?;
                    (kind, at) = (
                        ExprKind::Conditional { cond: left.into(), then: then.into(), otherwise: otherwise.into() },
                        end,
                    );
                } else {
                    let (right, end) = body.binary(next..run.end, level + u8::from(level != ASSIGNMENT))?;
                    (kind, at) = (operation(&operator, left, right), end);
                }
                left = body.make(body.text.loc(run.start..at), TypeId::UNKNOWN, kind);
                body.depth += 1;
            }
            Some((left, at))
        })
    }

    fn unary(&mut self, run: Run) -> Read {
        let (text, start) = (self.text, run.clone().next()?);
        let (ty, kind, end) = if let Some(op) = prefix_operator(text.get(start)) {
            let (operand, end) = self.nested(|body| body.unary(start + 1..run.end))?;
            (TypeId::UNKNOWN, ExprKind::Unary(op, operand.into()), end)
        } else if let Some(inside) = text.inside(start, "(").filter(|inside| self.is_cast(inside.clone(), run.end)) {
            let (operand, end) = self.nested(|body| body.unary(inside.end + 1..run.end))?;
            let (ty, kind) = self.read_cast(inside, operand)?;
            (ty, kind, end)
        } else {
            return self.nested(|body| body.postfix(run));
        };
        Some((self.make(text.loc(start..end), ty, kind), end))
    }

    fn read_cast(&mut self, written: Run, value: Expr) -> Option<(TypeId, ExprKind)> {
        let volatile = written.clone().any(|at| self.text.is(at, "volatile"));
        let ty = self.read_type(written)?;
        let to_reference = self.unit.without_reference(ty) != ty;
        Some((ty, ExprKind::Cast { value: value.into(), implicit: false, to_reference, volatile }))
    }

    fn postfix(&mut self, run: Run) -> Read {
        let text = self.text;
        let (mut value, mut at) = self.primary(run.clone())?;
        while at < run.end {
            let (made, end) = match text.get(at) {
                "[" => {
                    let index = self.recover_expression(text.inside(at, "[")?);
                    (Made::Kind(ExprKind::Index { base: value.into(), index: index.into() }), text.after(at))
                }
                "(" => {
                    let args = self.arguments(text.inside(at, "(")?);
                    (self.object_call(value, args), text.after(at))
                }
                "++" => (Made::Kind(ExprKind::Unary(UnaryOp::PostIncrement, value.into())), at + 1),
                "--" => (Made::Kind(ExprKind::Unary(UnaryOp::PostDecrement, value.into())), at + 1),
                "..." => (Made::Operand(value), at + 1),
                "." | "->" => self.read_member(value, at)?,
                _ => break,
            };
            (value, at) = (self.finish(text.loc(run.start..end), TypeId::UNKNOWN, made), end);
            self.depth += 1;
        }
        Some((value, at))
    }

    fn read_member(&mut self, base: Expr, dot: usize) -> Option<(Made, usize)> {
        let (text, arrow) = (self.text, self.text.is(dot, "->"));
        let is_field = |name: usize| {
            self.field(self.record(if arrow { self.element(base.ty) } else { base.ty }), text.get(name)).is_some()
        };
        let name = text.name(dot + 1, |name, end| {
            text.is(end, "(") && !is_field(name) && !matches!(text.get(name), "x" | "y" | "z")
        })?;
        let Some(inside) = text.inside(name.run.end, "(").filter(|_| !is_field(name.name)) else {
            return Some((
                Made::Kind(ExprKind::Member { base: base.into(), field: text.get(name.name).into(), arrow }),
                name.run.end,
            ));
        };
        let (object, args) = (if arrow { self.dereference(base) } else { base }, self.arguments(inside.clone()));
        Some((self.named_call(&name, &[], Some(object), args), inside.end + 1))
    }

    fn primary(&mut self, run: Run) -> Read {
        let (text, start) = (self.text, run.start);
        if let Some((node, end)) = self
            .oracle()
            .operands
            .get(&start)
            .and_then(|node| Some((*node, node.run.as_ref()?.end)))
            .filter(|(_, end)| *end < run.end)
        {
            return Some((self.expr(node), end));
        }
        let (ty, kind, end) = match (text.kind(start)?, text.get(start)) {
            (Kind::Number, literal) => number(literal).map(|(kind, ty)| (self.unit.intern(ty), kind, start + 1))?,
            (Kind::String, _) => (
                TypeId::UNKNOWN,
                ExprKind::Text,
                (start..run.end).find(|&at| text.kind(at) == Some(Kind::Punct)).unwrap_or(run.end),
            ),
            (Kind::Char, literal) => match literal.as_bytes() {
                [b'\'', plain, b'\''] => (TypeId::UNKNOWN, ExprKind::Int((*plain).into()), start + 1),
                _ => (TypeId::UNKNOWN, ExprKind::Constant(literal.into()), start + 1),
            },
            (_, "(") if text.is(start + 1, "{") => (
                TypeId::UNKNOWN,
                ExprKind::Statements(self.recover_statement(start + 1..text.after(start + 1)).into()),
                text.after(start),
            ),
            (_, "(") => return Some((self.recover_expression(text.inside(start, "(")?), text.after(start))),
            (_, "{") => {
                return Some((self.recover_construction(TypeId::UNKNOWN, start..text.after(start)), text.after(start)));
            }
            (_, "[") => {
                let (lambda, written) = self.lambda(self.oracle().lambdas.get(&start).copied(), start)?;
                (TypeId::UNKNOWN, lambda, written.end)
            }
            (_, ".") if matches!(text.get(start + 2), "=" | "{") => {
                let first = start + 2 + usize::from(text.is(start + 2, "="));
                let (value, end) = self.binary(first..run.end, ASSIGNMENT)?;
                (TypeId::UNKNOWN, ExprKind::Designated { field: text.get(start + 1).into(), value: value.into() }, end)
            }
            (_, "__builtin_bit_cast") => {
                let [written, operand] = &self.list(text.inside(start + 1, "(")?)[..] else { return None };
                let value = self.recover_expression(operand.clone());
                (self.read_type(written.clone())?, ExprKind::BitCast(value.into()), text.after(start + 1))
            }
            // The dots of a fold stand for the rest of the pack.
            (_, "...") => (TypeId::UNKNOWN, ExprKind::Constant("...".into()), start + 1),
            (_, "this") => return Some((self.this(text.loc(start..start + 1)), start + 1)),
            (_, word @ ("true" | "false")) => {
                (self.unit.intern(Type::Bool), ExprKind::Int((word == "true").into()), start + 1)
            }
            (_, "nullptr") => (TypeId::UNKNOWN, ExprKind::Int(0), start + 1),
            (_, "sizeof" | "alignof" | "__alignof__" | "noexcept" | "__builtin_offsetof") => {
                let end = text.after(start + 1 + usize::from(text.is(start + 1, "...")));
                (self.unit.intern(Type::Int { bytes: 8, signed: false }), self.size_of(start..end), end)
            }
            (_, "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast") => {
                let open = text.after_angles(start + 1)?;
                let operand = self.recover_expression(text.inside(open, "(")?);
                let (ty, kind) = self.read_cast(start + 2..open - 1, operand)?;
                (ty, kind, text.after(open))
            }
            (_, keyword @ ("new" | "delete" | "throw")) => {
                let loc = text.loc(run.clone());
                let args = self
                    .names_in(Some(run.clone()))
                    .into_iter()
                    .map(|name| self.make(loc, TypeId::UNKNOWN, ExprKind::Var(name)))
                    .collect();
                let made = call(Callee::Builtin(keyword.into()), (loc, Notation::Operator), None, args, Vec::new());
                return Some((self.finish(loc, TypeId::UNKNOWN, made), run.end));
            }
            _ => return self.named(run),
        };
        Some((self.make(text.loc(start..end), ty, kind), end))
    }

    /// A name, or the call or construction that starts with one.
    fn named(&mut self, run: Run) -> Read {
        let text = self.text;
        if text.is(run.start, "decltype") && text.is(text.after(run.start + 1), "::") {
            let end = text.name(text.after(run.start + 1), |_, _| false)?.run.end;
            return Some((
                self.make(
                    text.loc(run.start..end),
                    TypeId::UNKNOWN,
                    ExprKind::Constant(text.spell(run.start..end).into()),
                ),
                end,
            ));
        }
        let start = run.start + usize::from(text.is(run.start, "typename"));
        let name = text.name(start, |name, end| end <= run.end && self.takes_arguments(name, end))?;
        let open = name.run.end;
        let is_value = name.qualifier.is_none()
            && (matches!(self.lookup(text.get(name.name)), Some(Binding::Var(_)))
                || self.field(self.owner, text.get(name.name)).is_some());
        if open >= run.end || is_value || !matches!(text.get(open), "(" | "{") {
            return Some((self.name_value(&name), open));
        }
        let end = text.after(open);
        let args = self.arguments(open + 1..end - 1);
        let ty = if start > run.start || text.is(open, "{") || self.is_type(&name) {
            self.read_type(run.start..open)
        } else {
            None
        };
        let made = match ty {
            Some(ty) => self.construction(ty, args),
            None => self.named_call(&name, &[], None, args),
        };
        Some((self.finish(text.loc(run.start..end), ty.unwrap_or(TypeId::UNKNOWN), made), end))
    }
}
