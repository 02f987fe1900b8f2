//! Turns a `Text` into bytes, with the edits inside expressions made and macros expanded where they must be.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lexed, NameId, Piece, Precedence, Text, Token, TokenKind, operator, text, words};
use crate::ir::{self, BinaryOp, Expr, ExprKind, Notation, Special, Type, UnaryOp, Unit, written};
use crate::rewrite::{Attempt, Refusal};
use crate::source::{Loc, Sources, Span};

/// Replaces some tokens.
#[derive(Clone, Debug)]
pub struct Patch<'a> {
    pub span: Span,
    /// For tokens of a macro's body: the use that needs it.
    pub usage: Option<Span>,
    pub text: Text<'a>,
}

#[derive(Clone)]
pub struct Speller<'a> {
    pub sources: &'a Sources,
    pub unit: &'a Unit,
    pub names: Vec<String>,
    /// The function's outermost macro uses, each with the macro's definition.
    pub(super) uses: BTreeMap<Span, Span>,
    /// The expressions that are only a part of what their macro use expands to.
    partial: FxHashSet<*const Expr>,
    moved: FxHashMap<*const Expr, NameId>,
    inlined: FxHashMap<NameId, Text<'a>>,
    patches: BTreeMap<(Option<Span>, Span), Text<'a>>,
}

impl<'a> Speller<'a> {
    pub fn new(sources: &'a Sources, unit: &'a Unit, function: &'a ir::Function) -> Self {
        let mut found: Vec<_> = unit.macro_uses.iter().filter(|used| function.span.contains(used.span)).collect();
        found.sort_by_key(|used| (used.span.start, std::cmp::Reverse(used.span.end)));
        let uses = found.iter().filter_map(|used| Some((used.span, unit.macros.get(used.definition as usize)?.span)));
        let mut partial = FxHashSet::default();
        ir::Node::Stmt(&function.body).walk(&mut |node| {
            let (parent, passes_on) = match node {
                ir::Node::Expr(expr) if !std::ptr::eq(written(expr), expr) && !partial.contains(&(expr as _)) => return,
                ir::Node::Expr(expr) => (expr.loc, expr.loc.in_macro.is_some()),
                ir::Node::Stmt(_) => return,
            };
            node.children(&mut |child| {
                if let ir::Node::Expr(child) = child
                    && child.loc.in_macro.is_some()
                    && passes_on
                    && child.loc.span == parent.span
                {
                    partial.insert(child as *const Expr);
                }
            });
        });
        let (moved, inlined, patches) = Default::default();
        Self { sources, unit, names: Vec::new(), uses: uses.collect(), partial, moved, inlined, patches }
    }

    /// The outermost macro use that holds the byte at `span.start`.
    pub fn macro_use_at(&self, span: Span) -> Option<Span> {
        let before = self.uses.range(..=Span { end: u32::MAX, ..span }).map(|(usage, _)| *usage);
        before.filter(|usage| usage.end > span.start).max_by_key(|usage| usage.end - usage.start)
    }

    /// For an expression of a statement that a macro makes.
    pub fn mark_partial(&mut self, expr: &'a Expr) {
        if expr.loc.in_macro.is_some() {
            self.partial.insert(expr);
            if let ExprKind::Cast { value, implicit: true, .. } = &expr.kind {
                self.mark_partial(value);
            }
        }
    }

    /// From now on `name` stands wherever the expression did.
    pub fn move_to(&mut self, expr: &'a Expr, name: NameId) {
        self.moved.insert(written(expr), name);
    }

    /// Makes a name stand for an expression instead of a variable.
    pub fn spell_as(&mut self, name: NameId, text: Text<'a>) {
        self.inlined.insert(name, text);
    }

    fn write_name(&self, name: NameId, out: &mut Vec<u8>) -> Attempt<()> {
        match self.inlined.get(&name) {
            Some(text) => self.write(text, out)?,
            None => out.extend(self.names[name.0].as_bytes()),
        }
        Ok(())
    }

    pub fn moves_within(&self, text: &Text) -> bool {
        text.0.iter().any(|piece| match *piece {
            Piece::Expr(expr, _) => self.holds_moved(ir::Node::Expr(expr)),
            Piece::Holds(stmt) => self.holds_moved(ir::Node::Stmt(stmt)),
            _ => false,
        })
    }

    pub fn moved_to(&self, expr: &Expr) -> Option<NameId> {
        self.moved.get(&(written(expr) as _)).copied()
    }

    pub fn is_truth_value(&self, expr: &Expr) -> bool {
        let expr = written(expr);
        matches!(self.unit[expr.ty], Type::Bool | Type::Int { bytes: ..=4, .. })
            || matches!(expr.kind, ExprKind::Unary(UnaryOp::Not, _))
            || matches!(Precedence::of(expr), Precedence::Or | Precedence::And | Precedence::Comparison)
    }

    pub fn patch(&mut self, patch: Patch<'a>) -> Attempt<()> {
        let new = self.spell(&patch.text)?;
        let key = (patch.usage, patch.span);
        match self.patches.get(&key) {
            Some(old) if self.spell(old)? != new => Err(Refusal::new(
                "a macro evaluates the same text for different sets of lanes",
                "expand the macro by hand, and run warpmend again",
            )),
            _ => {
                self.patches.insert(key, patch.text);
                Ok(())
            }
        }
    }

    /// Replaces any earlier patch of the same tokens.
    pub fn repatch(&mut self, patch: Patch<'a>) {
        self.patches.insert((patch.usage, patch.span), patch.text);
    }

    pub fn patches(&self) -> impl Iterator<Item = Patch<'a>> {
        self.patches.iter().map(|(&(usage, span), text)| Patch { span, usage, text: text.clone() })
    }

    /// Visits the expressions that a text evaluates, parents first, but not those moved away.
    pub fn visit(&self, text: &Text<'a>, visit: &mut dyn FnMut(ir::Node<'a>)) {
        for root in self.roots(text) {
            self.visit_from(root, visit);
        }
    }

    pub fn visit_from(&self, node: ir::Node<'a>, visit: &mut dyn FnMut(ir::Node<'a>)) {
        visit(node);
        node.children(&mut |child| match child {
            ir::Node::Expr(expr) if self.moved_to(expr).is_some() && !is_conversion_of(node, expr) => {}
            _ => self.visit_from(child, visit),
        });
    }

    pub fn roots(&self, text: &Text<'a>) -> Vec<ir::Node<'a>> {
        let root = |piece: &Piece<'a>| match *piece {
            Piece::Expr(expr, _) if self.moved_to(expr).is_none() => Some(ir::Node::Expr(expr)),
            Piece::Definition(expr, _) => Some(ir::Node::Expr(expr)),
            Piece::Holds(stmt) => Some(ir::Node::Stmt(stmt)),
            _ => None,
        };
        text.0.iter().filter_map(root).collect()
    }

    /// Adds the names that a text uses, in its macros too.
    pub fn mentions(&self, text: &Text<'a>, names: &mut FxHashSet<Vec<u8>>) {
        for piece in &text.0 {
            let spelled = self.spell(&text![piece.clone()]).unwrap_or_default();
            names.extend(words(&spelled).map(<[u8]>::to_vec));
        }
        self.visit(text, &mut |node| {
            if let ir::Node::Expr(Expr { kind: ExprKind::Var(var), .. }) = node {
                names.insert(self.unit[*var].name.as_bytes().to_vec());
            }
        });
    }

    pub fn spell(&self, text: &Text<'a>) -> Attempt<Vec<u8>> {
        let mut out = Vec::new();
        self.write(text, &mut out)?;
        Ok(out)
    }

    fn write(&self, text: &Text<'a>, out: &mut Vec<u8>) -> Attempt<()> {
        for piece in &text.0 {
            match *piece {
                Piece::Literal(ref bytes) => out.extend(bytes),
                Piece::Source(span) => self.write_source(span, None, out)?,
                Piece::Expansion { body, usage } => self.write(&self.expansion(body, usage)?, out)?,
                Piece::Name(name) => self.write_name(name, out)?,
                // Its text is copied as it stands, and would still spell what has been moved.
                Piece::Holds(stmt) if self.holds_moved(ir::Node::Stmt(stmt)) => return Err(Refusal::macro_in_the_way()),
                Piece::Holds(_) => {}
                Piece::Definition(expr, place) => self.write_expr(expr, place, out)?,
                Piece::Expr(expr, place) => match self.moved_to(expr) {
                    Some(name) => self.write_name(name, out)?,
                    None => self.write_expr(expr, place, out)?,
                },
            }
        }
        Ok(())
    }

    pub(super) fn write_source(&self, span: Span, usage: Option<Span>, out: &mut Vec<u8>) -> Attempt<()> {
        let mut done = span.start;
        for (patched, text) in self.patches_in(span, usage) {
            if patched.start >= done {
                out.extend(self.sources.bytes(Span { start: done, end: patched.start, ..span }));
                self.write(text, out)?;
                done = patched.end;
            }
        }
        out.extend(self.sources.bytes(Span { start: done, ..span }));
        Ok(())
    }

    /// In order, the wider first where two start together.
    pub(super) fn patches_in(&self, span: Span, usage: Option<Span>) -> Vec<(Span, &Text<'a>)> {
        let near = self.patches.range((usage, Span { end: 0, ..span })..(usage, Span { start: span.end, ..span }));
        let mut found: Vec<_> = near.map(|(key, text)| (key.1, text)).filter(|(at, _)| span.contains(*at)).collect();
        found.sort_by_key(|(at, _)| (at.start, std::cmp::Reverse(at.end)));
        found
    }

    fn write_expr(&self, expr: &'a Expr, place: Precedence, out: &mut Vec<u8>) -> Attempt<()> {
        let expr = written(expr);
        let mut changed = Vec::new();
        ir::Node::Expr(expr).children(&mut |child| match child {
            ir::Node::Expr(operand) if self.holds_moved(child) => changed.push(operand),
            _ => {}
        });
        let whole_use = expr.loc.in_macro.is_some() && !self.partial.contains(&(expr as _));
        let text = match expr.loc.in_macro {
            None => self.spliced(expr.loc.span, &changed),
            Some(_) if whole_use && changed.is_empty() => Some(text![expr.loc.span]),
            Some(body) if changed.is_empty() && self.is_in_own_body(expr.loc) => {
                Some(text![Piece::Expansion { body, usage: expr.loc.span }])
            }
            Some(_) => None,
        };
        let text = text.or_else(|| self.rebuilt(expr)).ok_or_else(Refusal::macro_in_the_way)?;
        let bracketed = Precedence::of(expr) < place;
        self.write(&if bracketed { text!["(", text, ")"] } else { text }, out)
    }

    fn holds_moved(&self, node: ir::Node) -> bool {
        let mut found = false;
        if !self.moved.is_empty() {
            node.walk_exprs(&mut |inner| found |= self.moved.contains_key(&(inner as _)));
        }
        found
    }

    /// The source of `span`, with those expressions as pieces of their own. They must each have text to themselves.
    pub fn spliced(&self, span: Span, exprs: &[&'a Expr]) -> Option<Text<'a>> {
        let mut exprs = exprs.to_vec();
        exprs.sort_by_key(|expr| expr.loc.span.start);
        let (mut text, mut done) = (Text::default(), span.start);
        for expr in exprs {
            let at = expr.loc.span;
            let in_argument = self.macro_use_at(at).is_some_and(|usage| !at.contains(usage) && span.contains(usage));
            if at.start < done || !span.contains(at) || in_argument {
                return None;
            }
            text.push(Span { start: done, end: at.start, ..span });
            text.push((expr, Precedence::Comma));
            done = at.end;
        }
        text.push(Span { start: done, ..span });
        Some(text)
    }

    /// A declaration on its own, with its `;`, though it was written in the head of a statement or in a macro.
    pub fn declaration(&self, stmt: &'a ir::Stmt) -> Option<Text<'a>> {
        let ir::StmtKind::Decl(all) = &stmt.kind else { return None };
        let end = if self.sources.bytes(stmt.loc.in_macro.unwrap_or(stmt.loc.span)).ends_with(b";") { "" } else { ";" };
        let text = match stmt.loc.in_macro {
            Some(body) if self.is_in_own_body(stmt.loc) => match self.with_open_values(stmt.loc.span, body, all) {
                Some(text) => return Some(text![text, ";"]),
                None => text![Piece::Expansion { body, usage: stmt.loc.span }, Piece::Holds(stmt)],
            },
            Some(_) => return None,
            None => {
                self.spliced(stmt.loc.span, &all.iter().flat_map(|declarator| &declarator.init).collect::<Vec<_>>())?
            }
        };
        Some(text![text, end])
    }

    /// A declaration in a macro's body, with each value after an `=` as a piece of its own.
    fn with_open_values(&self, usage: Span, body: Span, all: &'a [ir::Declarator]) -> Option<Text<'a>> {
        let (tokens, mut depth): (Vec<_>, i32) = (self.sources.tokens(body).filter(|it| !it.is(";")).collect(), 0);
        let is_comma = |token: &Token| {
            depth += token.nesting();
            depth == 0 && token.is(",")
        };
        let parts: Vec<_> = tokens.split(is_comma).collect();
        let spelled = |(part, declarator): (&&[Token], &'a ir::Declarator)| {
            let head = Span { end: part.iter().find(|token| token.is("="))?.span.end, ..part.first()?.span };
            let init = declarator
                .init
                .as_ref()
                .filter(|init| self.partial.contains(&(*init as _)) || init.loc.in_macro.is_none())?;
            Some(text![Piece::Expansion { body: head, usage }, " ", init])
        };
        let text = Text::join(parts.iter().zip(all).map(spelled).collect::<Option<Vec<_>>>()?, ", ");
        (parts.len() == all.len() && self.spell(&text).is_ok()).then_some(text)
    }

    /// Whether a node's text is a stretch of the body of the very macro that the function uses.
    fn is_in_own_body(&self, loc: Loc) -> bool {
        let definition = self.uses.get(&loc.span);
        loc.in_macro
            .zip(definition)
            .is_some_and(|(body, definition)| body.start < body.end && definition.contains(body))
    }

    /// An expression spelled from its operands, for one that has no text of its own.
    fn rebuilt(&self, expr: &'a Expr) -> Option<Text<'a>> {
        let postfix = |base: &'a Expr| (base, Precedence::Postfix);
        Some(match &expr.kind {
            // The IR has the variable, and not the scopes that were written before its name.
            ExprKind::Var(_) if expr.loc.in_macro.is_some_and(|name| self.sources.tokens(name).count() != 1) => {
                return None;
            }
            ExprKind::Var(var) => text![&*self.unit[*var].name],
            ExprKind::Special(Special::WarpSize) => text!["warpSize"],
            ExprKind::Int(_) | ExprKind::Float(_) if self.is_literal(expr.loc) => text![expr.loc.in_macro?],
            ExprKind::Member { base, field, arrow } => match base.kind {
                ExprKind::Special(Special::ThreadIdx) => text!["threadIdx.", &**field],
                _ => text![postfix(base), if *arrow { "->" } else { "." }, &**field],
            },
            ExprKind::Index { base, index } => text![postfix(base), "[", &**index, "]"],
            ExprKind::Binary(op, left, right) => {
                let (spelled, precedence) = operator(*op);
                let tighter = match precedence {
                    Precedence::Sum => Precedence::Product,
                    Precedence::Or | Precedence::And | Precedence::Comma => Precedence::Bitwise,
                    Precedence::Comparison => Precedence::Shift,
                    _ => Precedence::Unary,
                };
                let left_place = if matches!(op, BinaryOp::Add | BinaryOp::Sub) { precedence } else { tighter };
                text![(&**left, left_place), " ", spelled, " ", (&**right, tighter)]
            }
            ExprKind::Assign { op, target, value } => {
                text![(&**target, Precedence::Unary), " ", op.map_or("", |op| operator(op).0), "= ", &**value]
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                text![(&**cond, Precedence::Or), " ? ", &**then, " : ", &**otherwise]
            }
            ExprKind::Unary(op, value) => match op {
                UnaryOp::Plus => text!["+", postfix(value)],
                UnaryOp::Negate => text!["-", postfix(value)],
                UnaryOp::Not => text!["!", postfix(value)],
                UnaryOp::Complement => text!["~", postfix(value)],
                UnaryOp::Deref => text!["*", postfix(value)],
                UnaryOp::AddressOf => text!["&", postfix(value)],
                UnaryOp::PreIncrement => text!["++", postfix(value)],
                UnaryOp::PreDecrement => text!["--", postfix(value)],
                UnaryOp::PostIncrement => text![postfix(value), "++"],
                UnaryOp::PostDecrement => text![postfix(value), "--"],
            },
            ExprKind::Call(call) => {
                let name = call.callee.name(self.unit);
                let callee = match (&call.notation, &call.object) {
                    _ if ir::Intrinsic::named(name).is_some() => return None,
                    (Notation::Brackets, Some(object)) if &**name == "operator()" => text![postfix(object)],
                    (Notation::Plain, None) => text![&**name],
                    (Notation::Qualified(whole), None) => text![&**whole],
                    _ => return None,
                };
                text![callee, "(", Text::join(call.args.iter().map(Text::from), ", "), ")"]
            }
            _ => return None,
        })
    }

    fn is_literal(&self, loc: Loc) -> bool {
        let tokens: Vec<_> = loc.in_macro.into_iter().flat_map(|span| self.sources.tokens(span)).collect();
        matches!(tokens[..], [Token { kind: TokenKind::Number, .. }])
    }
}

fn is_conversion_of(parent: ir::Node, child: &Expr) -> bool {
    matches!(parent, ir::Node::Expr(parent) if std::ptr::eq(written(parent), written(child)))
}
