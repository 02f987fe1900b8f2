//! What the head of a `for` loop does when threads that used to skip it run it too.

use crate::ir::{
    self, BinaryOp, Expr, ExprKind, Space, Special, StmtKind, Storage, Type, UnaryOp, VarId, assigned, operands,
    variable, written,
};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Lexed, Loop, Precedence, Text, operator, scalar_type, text};
use crate::source::Span;

/// With a literal bound up to this, it is cheaper to finish the trips than to vote on leaving early.
const FEW_TRIPS: i64 = 64;

fn clauses(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Comma, left, right) => [clauses(left), clauses(right)].concat(),
        _ => vec![expr],
    }
}

/// The counters of a `for` loop whose head idle threads may run too, with no effect on anything else.
pub fn counters(draft: &mut Draft, looped: &Loop, span: Span) -> Option<Vec<VarId>> {
    let (source, mut counters, mut values) = (looped.source, Vec::new(), vec![looped.source.cond.as_ref()?]);
    let mut starts = Vec::new();
    match &source.init.as_ref()?.kind {
        StmtKind::Decl(all) => {
            for declarator in all {
                counters.push(declarator.var);
                starts.push(declarator.init.as_ref()?);
            }
        }
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
            counters.push(variable(target).filter(|var| draft.effects.only_counts(*var))?);
            starts.push(value);
        }
        _ => return None,
    }
    for step in clauses(source.step.as_ref()?) {
        let ExprKind::Var(var) = assigned(step)?.kind else { return None };
        counters.contains(&var).then_some(())?;
        values.extend(operands(step).into_iter().skip(1));
    }
    let is_kept = counters.iter().all(|var| draft.effects.is_kept(*var, source.body.loc.span));
    let added: Vec<_> = counters.iter().copied().filter(|var| draft.effects.shared_counters.insert(*var)).collect();
    let is_free = values.into_iter().chain(starts).all(|value| draft.effects.is_free(value));
    added.iter().for_each(|var| _ = draft.effects.shared_counters.remove(var));
    (is_kept && is_free && span.start < span.end).then_some(counters)
}

/// Whether a loop makes few trips even if nothing breaks out of it.
pub fn ends_soon(source: &ir::Loop) -> bool {
    let scales = |step: &Expr| {
        use BinaryOp::{Div, Mul, Shl, Shr};
        matches!(step.kind, ExprKind::Assign { op: Some(Mul | Div | Shl | Shr), .. })
    };
    let is_small = |bound: &Expr| matches!(bound.bare().kind, ExprKind::Int(2..=FEW_TRIPS));
    let has_small_bound = |cond: &Expr| matches!(&cond.bare().kind, ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, _, bound) if is_small(bound));
    source.step.as_ref().is_some_and(scales) || source.cond.as_ref().is_some_and(has_small_bound)
}

/// For `for (i = base + threadIdx.x; i < n; i += stride)`: a head that runs while the block's first thread has work.
pub fn block_stride_head<'a>(draft: &Draft<'a>, looped: &Loop<'a>, counters: &[VarId], span: Span) -> Option<Text<'a>> {
    let (source, &[counter]) = (looped.source, counters) else { return None };
    let (init, cond, step) = (source.init.as_ref()?, source.cond.as_ref()?, source.step.as_ref()?);
    let start = match &init.kind {
        StmtKind::Decl(all) => all[0].init.as_ref()?,
        StmtKind::Expr(expr) => *operands(expr).last()?,
        _ => return None,
    };
    let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), left, bound) = &written(cond).kind else { return None };
    let ExprKind::Assign { op: Some(BinaryOp::Add), value: stride, .. } = &step.kind else { return None };
    let is_counter = matches!(written(left).kind, ExprKind::Var(var) if var == counter);
    let ty = scalar_type(&draft.unit[draft.unit[counter].ty]).filter(|_| is_counter && cond.loc.in_macro.is_none())?;
    if !(adds_thread(draft, start) && is_common(draft, bound) && is_common(draft, stride)) {
        return None;
    }
    // An unsigned comparison takes a negative start for a huge one, which kept only some of the threads out.
    let is_signed = |side: &Expr| matches!(draft.unit[side.ty], Type::Int { signed: true, .. });
    if !(is_signed(left) && is_signed(bound)) && may_be_negative(draft, start) {
        return None;
    }
    let thread = if ty == "int" { " - (int)threadIdx.x " } else { " - threadIdx.x " };
    let head_end = Lexed::tokens(
        draft.speller.sources,
        Span { start: step.loc.span.end, end: source.body.loc.span.start, ..span },
    )
    .last()?;
    Some(text![
        Span { start: looped.pragma.end, end: cond.loc.span.start, ..span },
        &**left,
        thread,
        operator(*op).0,
        " ",
        (&**bound, Precedence::Shift),
        Span { start: cond.loc.span.end, end: head_end.span.end, ..span },
    ])
}

/// It is `threadIdx.x` plus what the whole block has in common.
fn adds_thread<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    match &draft.effects.source_of(expr).kind {
        ExprKind::Member { base, field, .. } => {
            matches!(base.kind, ExprKind::Special(Special::ThreadIdx)) && &**field == "x"
        }
        ExprKind::Binary(BinaryOp::Add, left, right) => {
            (adds_thread(draft, left) && is_common(draft, right))
                || (is_common(draft, left) && adds_thread(draft, right))
        }
        _ => false,
    }
}

/// It is the same for the whole block, as its text alone shows.
fn is_common<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    let expr = draft.effects.source_of(expr);
    match &expr.kind {
        ExprKind::Int(_) | ExprKind::Constant(_) => true,
        ExprKind::Special(special) => *special != Special::ThreadIdx,
        ExprKind::Var(var) => match draft.unit[*var].storage {
            Storage::Param => draft.function.space == Space::Kernel && draft.effects.is_kept(*var, draft.function.span),
            storage => matches!(storage, Storage::Constant | Storage::TemplateParam),
        },
        ExprKind::Binary(..) | ExprKind::Cast { .. } | ExprKind::Member { arrow: false, .. } => {
            operands(expr).into_iter().all(|operand| is_common(draft, operand))
        }
        _ => false,
    }
}

/// Whether the loop ends in reasonable time whatever its variables hold, as its text alone shows.
pub fn always_ends<'a>(draft: &Draft<'a>, source: &'a ir::Loop) -> bool {
    use BinaryOp::{Add, Div, Ge, Gt, Le, Lt, Mul, Ne, Shl, Shr, Sub};
    let ends = || {
        let cond = written(source.cond.as_ref()?);
        let (test, counter, bound) = match &cond.kind {
            ExprKind::Binary(test, counter, bound) => (*test, variable(counter)?, Some(&**bound)),
            _ => (Ne, variable(cond)?, None),
        };
        let start = match &source.init.as_ref()?.kind {
            StmtKind::Decl(all) => all.iter().find(|it| it.var == counter)?.init.as_ref()?,
            StmtKind::Expr(init) => *operands(init).last()?,
            _ => return None,
        };
        let step =
            clauses(source.step.as_ref()?).into_iter().find(|it| assigned(it).and_then(variable) == Some(counter));
        let (op, is_by_some) = match &step?.kind {
            ExprKind::Assign { op, value, .. } => ((*op)?, is_positive(draft, value)),
            ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, _) => (Add, true),
            _ => (Sub, true),
        };
        let stops_at_zero = match (test, bound.map(|bound| &bound.bare().kind)) {
            (Ne, None | Some(ExprKind::Int(0))) | (Gt, Some(ExprKind::Int(0..))) => true,
            (Gt | Ge, _) => bound.is_some_and(|bound| is_positive(draft, bound)),
            _ => false,
        };
        let is_signed = match draft.unit[draft.unit[counter].ty] {
            Type::Int { bytes: ..4, .. } => return None,
            Type::Int { signed, .. } => {
                signed && bound.is_none_or(|it| !matches!(draft.unit[it.ty], Type::Int { signed: false, .. }))
            }
            _ => true,
        };
        let converges = match (op, test) {
            (Add, Lt) | (Sub, Gt) => true,
            (Add, Le) | (Sub, Ge) => is_signed || bound.is_some_and(|bound| is_positive(draft, bound)),
            (Mul | Shl, Lt | Le) => is_positive(draft, start),
            (Div | Shr, _) => stops_at_zero,
            _ => false,
        };
        Some(converges && is_by_some && !bound.into_iter().chain([start]).any(|end| may_wrap(draft, end)))
    };
    ends() == Some(true)
}

fn is_positive<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    let expr = draft.effects.source_of(expr);
    match &expr.kind {
        ExprKind::Int(value) => *value > 0,
        ExprKind::Constant(_) | ExprKind::Special(Special::WarpSize | Special::BlockDim | Special::GridDim) => true,
        ExprKind::Var(var) => draft.unit[*var].storage == Storage::TemplateParam,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Mul | BinaryOp::Shl, ..)
        | ExprKind::Cast { .. }
        | ExprKind::Member { .. } => operands(expr).into_iter().all(|operand| is_positive(draft, operand)),
        _ => false,
    }
}

/// Whether some part of the value, or of the constants that it names, passes the test.
fn has_part<'a>(draft: &Draft<'a>, expr: &'a Expr, test: &dyn Fn(&'a Expr) -> bool) -> bool {
    let expr = draft.effects.source_of(expr);
    test(expr) || operands(expr).into_iter().any(|operand| has_part(draft, operand, test))
}

/// It holds an unsigned difference, other than one that rounds up, as in `n + 15 - 1`.
fn may_wrap<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    has_part(draft, expr, &|part| match &part.kind {
        ExprKind::Binary(BinaryOp::Sub, from, by) => {
            let adds_some = match &written(from).kind {
                ExprKind::Binary(BinaryOp::Add, _, some) => is_positive(draft, some),
                _ => is_positive(draft, from),
            };
            let is_signed = matches!(draft.unit[part.ty], Type::Int { signed: true, .. });
            !(is_signed || adds_some && matches!(by.bare().kind, ExprKind::Int(1)))
        }
        _ => false,
    })
}

fn may_be_negative<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    has_part(draft, expr, &|part| match part.kind {
        ExprKind::Var(var) => {
            draft.unit[var].storage == Storage::Param && !matches!(draft.unit[part.ty], Type::Int { signed: false, .. })
        }
        ExprKind::Binary(BinaryOp::Sub, ..) | ExprKind::Unary(UnaryOp::Negate, _) | ExprKind::Int(..0) => true,
        _ => false,
    })
}
