//! Makes an `atomicAdd` of a count that lanes store with a tag of their own, and store again until their tag survives.
//!
//! Syncs would make the loop right too, but it would be twice as slow as it was, and its stores would still collide.

use rustc_hash::{FxHashMap, FxHashSet};

use super::steps::only_orders;
use super::tails::same_element;
use crate::assumption::AssumptionId;
use crate::ir::{self, BinaryOp, Expr, ExprKind, LoopForm, Stmt, StmtKind, Type, VarId, variable, variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Body, Kind, Lexed, Node, Precedence, TokenKind, scalar_type, text};
use crate::source::Loc;

/// `do { claim = tag | ((slot & mask) + amount); slot = claim; } while (slot != claim);`
struct Retry<'a> {
    slot: &'a Expr,
    amount: &'a Expr,
    /// The last test's mention of the variable, and the tag, if later code reads it.
    kept_claim: Option<(&'a Expr, &'a Expr)>,
    reads: [&'a Expr; 2],
    dropped: Vec<&'a Expr>,
}

/// Adds the accesses that are now atomic to `atomic`.
pub fn use_atomics<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>, atomic: &mut FxHashSet<Loc>) {
    for node in &mut body.nodes {
        let Some(Retry { slot, amount, kept_claim, reads, dropped }) = retry(draft, node) else {
            node.bodies_mut().for_each(|inner| use_atomics(draft, inner, atomic));
            continue;
        };
        let array = variables(slot).first().map(|var| &draft.unit[*var]);
        let ty = scalar_type(&draft.unit[slot.ty]).unwrap_or_default();
        let address = text!["&", (slot, Precedence::Unary)];
        let address = match array.is_some_and(|array| array.volatile) {
            true => text!["const_cast<", ty, "*>(", address, ")"],
            false => address,
        };
        let added = text!["atomicAdd(", address, ", ", amount, ")"];
        let statement = match kept_claim {
            Some((claim, tag)) => {
                text![claim, " = ", (tag, Precedence::Unary), " | (", added, " + ", (amount, Precedence::Product), ");"]
            }
            None => text![added, ";"],
        };
        *node = Node::simple(statement, node.span).replacing(node);
        let accesses = [reads[0].loc, reads[1].loc, slot.loc];
        atomic.extend(accesses);
        draft.merged.add(accesses, [slot.loc; 2], node.span);
        draft.dropped.extend(dropped);
        draft.because("count with an atomic, in place of a tag and a retry");
        let name = array.map_or("", |array| &array.name);
        let text =
            format!("each lane has a tag of its own, all who read `{name}` mask it off, and no count grows into it");
        draft.assumptions.insert(AssumptionId::TagBits.that(text));
    }
}

fn retry<'a>(draft: &Draft<'a>, node: &Node<'a>) -> Option<Retry<'a>> {
    let Kind::Loop(looped) = &node.kind else { return None };
    let cond = looped.source.cond.as_ref().filter(|_| looped.source.form == LoopForm::DoWhile)?;
    let ExprKind::Binary(BinaryOp::Ne, left, right) = &written(cond).kind else { return None };
    let (checked, claim) =
        either_way(left, right, |checked, claim| Some((written(checked), variable(claim).map(|_| claim)?)))?;

    // The body only sets variables, each to a value that stands for it from then on, and ends with the store.
    let mut statements = looped.body.nodes.iter().filter(|node| !only_orders(node));
    let ExprKind::Assign { op: None, target: slot, value: stored } = &statements.next_back()?.expr()?.kind else {
        return None;
    };
    let mut values = Values { draft, latest: FxHashMap::default(), meant: FxHashMap::default() };
    statements.try_for_each(|node| match &node.kind {
        Kind::Simple { stmt: Some(Stmt { kind: StmtKind::Decl(all), .. }), .. } => {
            all.iter().try_for_each(|it| values.set(it.var, it.init.as_ref()?))
        }
        _ => match &node.expr()?.kind {
            ExprKind::Assign { op: None, target, value } => values.set(variable(target)?, value),
            _ => None,
        },
    })?;
    let claimed = *values.latest.get(&variable(stored).filter(|var| variable(claim) == Some(*var))?)?;

    let is_fixed = |expr: &Expr| {
        draft.effects.is_stable(expr, node.span) && variables(expr).iter().all(|var| !values.latest.contains_key(var))
    };
    let (tag, sum) = values.split(claimed, BinaryOp::BitOr, is_fixed)?;
    let (amount, count) = values.split(sum, BinaryOp::Add, is_fixed)?;
    let (mask, read) = values.split(count, BinaryOp::BitAnd, is_fixed)?;
    let read = values.of(read);

    let mentions = |var: &VarId| &draft.effects.variables[var].mentions;
    let is_read_later = |var: &VarId| mentions(var).iter().any(|it| !node.span.contains(it.loc.span));
    let keeps_claim = variable(claim).is_some_and(|var| is_read_later(&var));
    let races = draft.hazards.iter().any(|&at| draft.program.facts.hazards[at].first.expr == slot.loc);
    let has_directive = draft.speller.sources.all_tokens(node.span).any(|token| token.kind == TokenKind::Directive);
    let holds = races
        && !has_directive
        && matches!(draft.unit[slot.ty], Type::Int { bytes: 4, .. })
        && [read, checked].iter().all(|access| same_element(draft, access, slot))
        && draft.effects.is_pure(slot)
        && !draft.effects.address_loads(slot)
        && variables(slot).iter().all(|var| !values.latest.contains_key(var))
        && values.latest.keys().all(|var| variable(claim) == Some(*var) || !is_read_later(var));
    let unused = values.latest.keys().filter(|var| !is_read_later(var)).flat_map(mentions).copied();
    let dropped = unused.chain([mask]).chain((!keeps_claim).then_some(tag)).collect();
    holds.then_some(Retry {
        slot,
        amount,
        kept_claim: keeps_claim.then_some((claim, tag)),
        reads: [read, checked],
        dropped,
    })
}

fn either_way<'a, T>(a: &'a Expr, b: &'a Expr, test: impl Fn(&'a Expr, &'a Expr) -> Option<T>) -> Option<T> {
    test(a, b).or_else(|| test(b, a))
}

struct Values<'d, 'a> {
    draft: &'d Draft<'a>,
    latest: FxHashMap<VarId, &'a Expr>,
    /// For each mention of such a variable, the value that it had there.
    meant: FxHashMap<*const Expr, &'a Expr>,
}

impl<'a> Values<'_, 'a> {
    fn set(&mut self, var: VarId, value: &'a Expr) -> Option<()> {
        ir::Node::Expr(value).walk_exprs(&mut |part| {
            self.meant.extend(variable(part).and_then(|var| self.latest.get(&var)).map(|value| (part as _, *value)));
        });
        self.latest.insert(var, value);
        let is_word = matches!(self.draft.unit[self.draft.unit[var].ty], Type::Int { bytes: 4, .. });
        (is_word && self.draft.effects.is_pure(value)).then_some(())
    }

    fn of(&self, expr: &'a Expr) -> &'a Expr {
        self.meant.get(&(expr as _)).map_or(written(expr), |value| self.of(value))
    }

    /// The operands of `op`: the one that passes the test, and the other.
    fn split(&self, expr: &'a Expr, op: BinaryOp, test: impl Fn(&Expr) -> bool) -> Option<(&'a Expr, &'a Expr)> {
        let ExprKind::Binary(own, left, right) = &self.of(expr).kind else { return None };
        either_way(left, right, |fixed, other| (*own == op && test(fixed)).then_some((fixed, other)))
    }
}
