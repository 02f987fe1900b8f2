//! Drops a `volatile` that only stood in for the syncs that the function now has.

use crate::analysis::Reach;
use crate::builtins::Effect;
use crate::ir::{self, BinaryOp, Expr, ExprKind, Stmt, StmtKind, Storage, Type, VarId, variables};
use crate::rewrite::draft::Draft;
use crate::rewrite::inactive::inactive_in;
use crate::rewrite::syntax::{Lexed, Patch, Text};
use crate::source::Span;

/// Whether every way in which threads share the function's memory is known, and is being ordered.
pub fn is_settled(draft: &Draft) -> bool {
    let facts = draft.program.facts;
    let own = facts.hazards.iter().enumerate().filter(|(_, hazard)| hazard.function == draft.function.key);
    let all_ordered =
        own.into_iter().all(|(index, it)| matches!(it.reach, Reach::Lanes(_)) && draft.hazards.contains(&index));
    let is_certain = !draft.function.damaged
        && draft.shapes().all(|shape| shape.proved)
        && facts.functions.get(&draft.function.key).is_some_and(|it| !it.incomplete && it.unseen_calls.is_empty());
    let is_same_in_all_builds = inactive_in(draft.unit, draft.function).next().is_none()
        && draft.program.change_in_other_builds(draft.function.key).is_none();
    all_ordered && is_certain && is_same_in_all_builds
}

pub fn drop_volatile(draft: &mut Draft) {
    if !is_settled(draft) {
        return;
    }
    let mut needless = Vec::new();
    ir::Node::Stmt(&draft.function.body).walk(&mut |node| {
        if let ir::Node::Stmt(Stmt { kind: StmtKind::Decl(all), loc }) = node
            && let ([only], None) = (&all[..], loc.in_macro)
            && is_needless(draft, only.var, only.init.as_ref())
        {
            let tokens: Vec<_> =
                draft.speller.sources.tokens(Span { end: draft.unit[only.var].loc.span.end, ..loc.span }).collect();
            let keyword = tokens.windows(2).find(|pair| pair[0].is("volatile"));
            needless.extend(keyword.map(|pair| Span { end: pair[1].span.start, ..pair[0].span }));
        }
    });
    for span in needless {
        draft.speller.repatch(Patch { span, usage: None, text: Text::default() });
    }
}

/// Whether a variable only names numbers in this function's shared memory, element by element, with no other thread
/// to be polled or signalled through them.
pub fn is_needless(draft: &Draft, var: VarId, init: Option<&Expr>) -> bool {
    let (unit, Some(usage)) = (draft.unit, draft.effects.variables.get(&var)) else { return false };
    let is_plain_shared = |from: &VarId| unit[*from].storage == Storage::Shared && !unit[*from].volatile;
    let is_alias = init.is_some_and(|init| matches!(init.kind, ExprKind::Var(from) if is_plain_shared(&from)));
    let mut element = unit[var].ty;
    while let Type::Pointer(inner) | Type::Array { element: inner, .. } = unit[element] {
        element = inner;
    }
    // Without the qualifier, a stored product could be fused with the next addition.
    let is_float = |expr: &Expr| {
        matches!(unit[expr.ty], Type::Float { .. }) && usage.scope.is_some_and(|scope| scope.contains(expr.loc.span))
    };
    let is_product = |value: &Expr| matches!(value.bare().kind, ExprKind::Binary(BinaryOp::Mul, ..)) && is_float(value);
    let (mut elements, mut is_plain) = (0, true);
    ir::Node::Stmt(&draft.function.body).walk(&mut |node| match node {
        ir::Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
            is_plain &= !looped.cond.iter().any(|cond| variables(cond).contains(&var));
        }
        ir::Node::Expr(expr) => match &expr.kind {
            ExprKind::Index { base, .. } if matches!(base.kind, ExprKind::Var(own) if own == var) => elements += 1,
            ExprKind::Unary(ir::UnaryOp::AddressOf, lvalue) => is_plain &= !variables(lvalue).contains(&var),
            ExprKind::Call(call) => {
                is_plain &= unit.builtin(call).is_none_or(|row| !matches!(row.effect, Effect::Fence | Effect::Atomic));
            }
            ExprKind::Assign { op, value, .. } => {
                is_plain &= !(*op == Some(BinaryOp::Mul) && is_float(expr) || is_product(value))
            }
            _ => {}
        },
        ir::Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) => {
            is_plain &= !all.iter().flat_map(|it| &it.init).any(is_product)
        }
        ir::Node::Stmt(_) => {}
    });
    let races = |mention: &&Expr| {
        draft.hazards.iter().any(|&at| draft.program.facts.hazards[at].first.expr.span.contains(mention.loc.span))
    };
    unit[var].volatile
        && (is_alias || unit[var].storage == Storage::Shared)
        && matches!(unit[element], Type::Int { .. } | Type::Float { .. })
        && is_plain
        && !usage.escapes
        && elements == usage.mentions.len()
        && usage.mentions.iter().any(races)
}
