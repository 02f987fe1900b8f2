//! Barriers inside expressions: votes, and calls of functions that hold barriers.

use std::collections::BTreeSet;

use super::hoist::{is_lvalue, widen_scope};
use crate::analysis::Uniformity;
use crate::builtins::Meaning;
use crate::ir::{self, BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, Type, condition_of, operands, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::parameter::pass_argument;
use crate::rewrite::program::Barrier;
use crate::rewrite::syntax::{
    Arguments, Body, CallEdit, Kind, Local, Node, Piece, Precedence, Test, Text, element_type, scalar_type, text,
};
use crate::rewrite::{Attempt, Refusal};
use crate::sema::{Effects, Sema};
use crate::source::Loc;

/// A call that idle threads now make as well.
pub struct IdleCall {
    pub callee: Loc,
    /// The arguments that are not for them what they would have been.
    pub stand_ins: BTreeSet<usize>,
}

fn barrier(draft: &Draft, expr: &Expr) -> Option<Barrier> {
    draft.program.barrier(draft.unit, ir::Node::Expr(expr))
}

/// The way down to the first barrier that an expression evaluates.
fn first_barrier<'a>(draft: &Draft<'a>, expr: &'a Expr) -> Option<Vec<&'a Expr>> {
    let present = operands(expr)
        .into_iter()
        .filter(|operand| draft.speller.moved_to(operand).is_none() || std::ptr::eq(written(expr), written(operand)));
    let mut path = present
        .into_iter()
        .find_map(|operand| first_barrier(draft, operand))
        .or_else(|| barrier(draft, expr).map(|_| Vec::new()))?;
    path.insert(0, expr);
    Some(path)
}

fn agreement(draft: &Draft, cond: &Expr) -> Uniformity {
    draft.program.facts.conditions.get(&cond.loc).copied().unwrap_or(Uniformity::THREAD)
}

/// Whether `&&`, `||` or `?:` keeps part of the block from a barrier of the statement.
pub fn has_conditional_barrier<'a>(draft: &Draft<'a>, node: &Node<'a>) -> bool {
    let mut found = false;
    draft.visit_own(node, &mut |part| {
        let ir::Node::Expr(expr) = part else { return };
        found |= operands(expr).into_iter().any(|operand| {
            draft.speller.moved_to(operand).is_none()
                && condition_of(expr, operand).is_some_and(|(cond, _)| agreement(draft, cond) < Uniformity::Block)
                && first_barrier(draft, operand).is_some()
        });
    });
    found
}

/// The call that is all that a statement does, besides keeping the result.
fn lone_call<'a>(draft: &Draft<'a>, node: &Node<'a>) -> Option<(&'a Expr, &'a Call)> {
    let expr = match &node.kind {
        Kind::Local(Local { value: Some(value), .. }) => match value.0[..] {
            [Piece::Definition(expr, _)] => expr,
            _ => return None,
        },
        Kind::Simple { stmt: Some(Stmt { kind: StmtKind::Decl(all), .. }), .. } => match &all[..] {
            [only] if !draft.unit.is_reference(only.var) => {
                only.init.as_ref().filter(|init| draft.speller.moved_to(init).is_none())?
            }
            _ => return None,
        },
        Kind::Simple { stmt: None, text } => match text.0[..] {
            [Piece::Expr(expr, _), Piece::Literal(_)] => expr,
            _ => return None,
        },
        _ => node.expr().filter(|expr| draft.speller.moved_to(expr).is_none())?,
    };
    let (expr, path) = (written(expr), first_barrier(draft, written(expr))?);
    match &expr.kind {
        ExprKind::Call(call) if path.len() == 1 && !draft.open_roots(node).is_empty() => Some((expr, call)),
        _ => None,
    }
}

/// Whether a statement can be lifted whole. If it declares a variable, that moves to the outer scope.
pub fn is_lone_call<'a>(draft: &mut Draft<'a>, node: &Node<'a>) -> Attempt<bool> {
    if lone_call(draft, node).is_none() {
        return Ok(false);
    }
    if let Kind::Simple { stmt: Some(Stmt { kind: StmtKind::Decl(all), .. }), .. } = node.kind {
        widen_scope(draft, all[0].var)?;
    }
    Ok(true)
}

/// Moves the first barrier of a statement's expressions to a statement of its own, before it.
pub fn isolate<'a>(draft: &mut Draft<'a>, mut node: Node<'a>) -> Attempt<Vec<Node<'a>>> {
    let tangled = || {
        Refusal::new(
            "the barrier is part of an expression that cannot be taken apart",
            "give it a statement of its own",
        )
    };
    let roots = draft.open_roots(&node);
    let path = roots.first().and_then(|root| first_barrier(draft, root)).ok_or_else(tangled)?;
    let (site, at) = (path[path.len() - 1], node.span);
    let is_sequenced = |pair: &[&Expr]| matches!(&pair[0].kind, ExprKind::Binary(BinaryOp::Comma, _, right) if std::ptr::eq(&**right, pair[1]));
    let is_rigid = matches!(&node.kind, Kind::If(branch) if branch.rigid) || matches!(node.kind, Kind::Loop(_));
    if is_rigid || path.windows(2).any(is_sequenced) || !matches!(site.kind, ExprKind::Call(_)) {
        return Err(tangled());
    }

    let (mut nodes, mut guard, mut agree) = (Vec::new(), Test::TRUE, Uniformity::Block);
    let is_conditional = path.windows(2).any(|pair| condition_of(pair[0], pair[1]).is_some());
    for pair in path.windows(2) {
        for earlier in sequenced_before(pair[0], pair[1]) {
            if draft.speller.moved_to(earlier).is_some() || draft.effects.is_stable(earlier, at) {
                continue;
            }
            if is_conditional || may_bind(draft, pair[0]) && is_lvalue(draft.unit, earlier) {
                return Err(tangled());
            }
            let ty = draft.type_of(earlier);
            nodes.push(draft.temporary("earlier", earlier, ty, at));
        }
    }
    for (cond, taken) in path.windows(2).filter_map(|pair| condition_of(pair[0], pair[1])) {
        if draft.speller.moved_to(cond).is_none() && !draft.effects.is_stable(cond, at) {
            let value = match guard.is_true() {
                true => Text::definition(cond),
                false => text![
                    guard.text(&draft.speller, Precedence::And),
                    " && ",
                    Text::definition(cond).at(Precedence::And)
                ],
            };
            let (name, flag) = draft.flag("taken", value, true, at);
            draft.speller.move_to(cond, name);
            nodes.push(flag);
        }
        guard = guard.and(if taken { Test::Expr(cond) } else { Test::Expr(cond).negated() });
        agree = agree.min(agreement(draft, cond));
    }
    let call = if matches!(draft.unit[site.ty], Type::Void) {
        let Kind::Jump { value, .. } = &mut node.kind else { return Err(tangled()) };
        Node::simple(text![value.take().filter(|_| path.len() == 1).ok_or_else(tangled)?, ";"], at)
    } else {
        let ty = draft.type_of(site);
        let stem = if barrier(draft, site) == Some(Barrier::Vote) { "vote" } else { "value" };
        draft.temporary(stem, site, ty, at)
    };
    nodes.push(if guard.is_true() {
        call
    } else {
        Node::guarded(guard, agree.min(Uniformity::WARP), Body::of(vec![call]), at)
    });
    nodes[0] = nodes[0].clone().leading(&mut node);
    nodes.push(node);
    Ok(nodes)
}

/// The operands of `parent` whose values C++ takes before it evaluates `child`.
fn sequenced_before<'a>(parent: &'a Expr, child: &Expr) -> Vec<&'a Expr> {
    let is_in_order = matches!(
        parent.kind,
        ExprKind::Construct { .. } | ExprKind::Index { .. } | ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, ..)
    );
    let earlier = operands(parent).into_iter().take_while(|operand| is_in_order && !std::ptr::eq(*operand, child));
    earlier.map(|it| if let ExprKind::Designated { value, .. } = &it.kind { &**value } else { it }).collect()
}

/// Whether a new object may keep a reference to what it is made from.
fn may_bind(draft: &Draft, made: &Expr) -> bool {
    let unit = draft.unit;
    match &made.kind {
        ExprKind::Construct { constructor: Some(id), .. } => unit[*id].params.iter().any(|it| unit.is_reference(*it)),
        ExprKind::Construct { .. } => {
            let mut fields = unit.class_of(made.ty).into_iter().flat_map(|class| &class.fields);
            fields.any(|field| matches!(unit[field.ty], Type::Reference(_)))
        }
        _ => false,
    }
}

/// Makes a lone call harmless for the threads that fail the guard.
pub fn guard_call<'a>(draft: &mut Draft<'a>, node: &Node<'a>, guard: Test<'a>) -> Attempt<Vec<IdleCall>> {
    if guard.is_true() {
        return Ok(Vec::new());
    }
    let (expr, call) = lone_call(draft, node).ok_or_else(unguardable)?;
    let test = |draft: &Draft<'a>, test: &Test<'a>, place| test.text(&draft.speller, place);
    match barrier(draft, expr) {
        Some(Barrier::Vote) => {
            let arg = call.args.first().ok_or_else(Refusal::macro_in_the_way)?;
            let is_and = draft.unit.meaning(call) == Some(Meaning::AllAgree);
            let before = match is_and {
                true => text![test(draft, &guard.negated(), Precedence::Bitwise), " || "],
                false => text![test(draft, &guard, Precedence::And), " && "],
            };
            let (open, close) = match Precedence::of(arg) {
                _ if !draft.speller.is_truth_value(arg) => ("int(", ")"),
                precedence if precedence <= Precedence::And => ("(", ")"),
                _ => ("", ""),
            };
            let edit = CallEdit { wraps: vec![(0, text![before, open], text![close])], ..CallEdit::default() };
            Arguments::of(&draft.speller, expr, call)?.edit(&mut draft.speller, edit)?;
            Ok(Vec::new())
        }
        Some(Barrier::InCallee) => {
            let callees = draft.program.callees(draft.unit, expr);
            let first = *callees.first().ok_or_else(Refusal::macro_in_the_way)?;
            let mut edit = CallEdit::default();
            for (index, arg) in call.args.iter().enumerate() {
                if let Some(zero) = stand_in(draft, arg, by_reference(draft, first, index))? {
                    let (open, close) = if Precedence::of(arg) < Precedence::Or { ("(", ")") } else { ("", "") };
                    edit.wraps.push((
                        index,
                        text![test(draft, &guard, Precedence::Or), " ? ", open],
                        text![close, " : ", zero],
                    ));
                }
            }
            if call.object.iter().any(|object| !is_harmless_lvalue(draft, object)) {
                return Err(unguardable());
            }
            let mut stand_ins: BTreeSet<_> =
                (0..call.args.len()).filter(|&index| !draft.effects.is_free(&call.args[index])).collect();
            let guarded_defaults = defaults_to_guard(draft, first, call.args.len())?;
            stand_ins.extend(&guarded_defaults);
            let before = text![test(draft, &guard, Precedence::Or), " ? ("];
            edit.wraps.extend(guarded_defaults.into_iter().map(|index| (index, before.clone(), text![") : 0"])));
            let flag = test(draft, &guard, Precedence::Assignment);
            pass_argument(draft, (expr, call), (first, None), edit, flag)?;
            Ok(callees.into_iter().map(|callee| IdleCall { callee, stand_ins: stand_ins.clone() }).collect())
        }
        _ => Err(Refusal::new(
            "every thread must give this collective a value, and only you know a neutral one",
            "call it outside the branch, with a neutral value from the threads that have no work",
        )),
    }
}

/// The parameters past those given whose defaults idle threads may not evaluate.
fn defaults_to_guard(draft: &Draft, callee: Loc, given: usize) -> Attempt<Vec<usize>> {
    let &(unit, function) = draft.program.copies(callee).first().ok_or_else(Refusal::macro_in_the_way)?;
    let mut found = Vec::new();
    for (index, param) in function.params.iter().enumerate().skip(given) {
        let Some(default) = unit[*param].default.as_deref() else { continue };
        if is_blank_object(draft.program.sema(unit), default) || draft.program.sema(unit).effects(default).is_empty() {
            continue;
        }
        if !matches!(unit[written(default).ty], Type::Int { .. } | Type::Float { bytes: 4.. } | Type::Pointer(_)) {
            return Err(unguardable());
        }
        found.push(index);
    }
    Ok(found)
}

/// A new object, such as a functor, whose making and ending do nothing that can be seen.
fn is_blank_object(sema: &Sema, expr: &Expr) -> bool {
    matches!(&written(expr).kind, ExprKind::Construct { args, .. } if args.is_empty())
        && sema.effects(written(expr)).is_within(Effects::CALLS)
}

fn unguardable() -> Refusal {
    Refusal::new(
        "every thread must make the call, but the idle threads cannot evaluate its arguments",
        "give the arguments variables of their own above the branch",
    )
}

fn by_reference(draft: &Draft, callee: Loc, index: usize) -> bool {
    let param = draft
        .program
        .copies(callee)
        .first()
        .and_then(|(unit, function)| Some(&unit[unit[*function.params.get(index)?].ty]));
    matches!(param, Some(Type::Reference(_)))
}

fn is_harmless_lvalue(draft: &Draft, expr: &Expr) -> bool {
    draft.effects.is_harmless(expr)
        || (is_lvalue(draft.unit, expr) && draft.effects.is_pure(expr) && !draft.effects.address_loads(expr))
}

/// What the idle threads pass for an argument, or `None` if they can evaluate it.
fn stand_in<'a>(draft: &mut Draft<'a>, arg: &'a Expr, by_reference: bool) -> Attempt<Option<Text<'a>>> {
    let is_variable = match written(arg).kind {
        ExprKind::Var(var) => by_reference || !draft.effects.may_be_unbound(var),
        ref other => matches!(other, ExprKind::Lambda { .. }),
    };
    let is_blank = is_blank_object(draft.program.sema(draft.unit), arg);
    if is_variable || is_blank || draft.speller.moved_to(arg).is_some() || draft.effects.is_harmless(arg) {
        return Ok(None);
    }
    if by_reference && is_lvalue(draft.unit, arg) {
        return if is_harmless_lvalue(draft, arg) { Ok(None) } else { Err(unguardable()) };
    }
    // The stand-in has the argument's own type, or `?:` would pick another overload or instance.
    let declared = element_type(&draft.speller, draft.function, arg);
    Ok(Some(match (&draft.unit[written(arg).ty], declared) {
        _ if matches!(&written(arg).kind, ExprKind::Call(call) if call.notation == ir::Notation::Unwritten) => {
            return Err(unguardable());
        }
        (Type::Bool, _) => text!["false"],
        (Type::Int { bytes: 4.., .. }, Some(declared)) => declared.zero(),
        (Type::Int { bytes: 4.., .. } | Type::Float { bytes: 4.. } | Type::Pointer(_) | Type::Array { .. }, _) => {
            text!["0"]
        }
        (Type::Record(record), _) if !draft.unit[*record].trivial => return Err(unguardable()),
        _ => {
            let ty = draft.type_of(arg);
            draft.spelled(ty)?.typed_zero()
        }
    }))
}

fn have_one_type<'a>(draft: &Draft<'a>, a: &'a Expr, b: &'a Expr) -> bool {
    let spelled = |expr| {
        let ty = element_type(&draft.speller, draft.function, expr)?;
        draft.speller.spell(&ty.declare(text![], false)).ok()
    };
    match draft.unit[written(a).ty] {
        Type::Unknown => spelled(a).is_some_and(|ty| Some(ty) == spelled(b)),
        _ => written(a).ty == written(b).ty,
    }
}

/// The type of a parameter, if both calls can mean only one function and that takes a number there.
fn number_parameter(draft: &Draft, call: &Call, other: &Call, index: usize) -> Option<&'static str> {
    let &[callee] = call.callee.targets() else { return None };
    let (unit, function) = (draft.unit, &draft.unit[callee]);
    let is_sure = other.callee.targets() == [callee] && function.templating == ir::Templating::Plain;
    scalar_type(&unit[unit[*function.params.get(index)?].ty]).filter(|_| is_sure)
}

/// One call for those of two arms, if they differ only in the values that they pass.
pub fn merge_calls<'a>(
    draft: &mut Draft<'a>,
    test: &Test<'a>,
    then: Node<'a>,
    otherwise: &Node<'a>,
) -> Attempt<Option<Node<'a>>> {
    let Some(((first, call), (second, other))) = lone_call(draft, &then).zip(lone_call(draft, otherwise)) else {
        return Ok(None);
    };
    let sources = draft.speller.sources;
    let (ours, theirs) = (Arguments::of(&draft.speller, first, call)?, Arguments::of(&draft.speller, second, other)?);
    let head = |expr: &Expr| sources.bytes(expr.loc.span).split(|&byte| byte == b'(').next();
    let keeps_result = |node: &Node| node.declares();
    let has_one_object = call.object.as_ref().map(ir::variables) == other.object.as_ref().map(ir::variables);
    let names_callee = |expr: &Expr, call: &Call| {
        head(expr).is_some_and(|head| expr.loc.span.start as usize + head.len() >= call.name_loc.span.end as usize)
    };
    let is_alike = head(first) == head(second)
        && has_one_object
        && names_callee(first, call)
        && call.args.len() == other.args.len()
        && ours.usage.or(theirs.usage).is_none();
    if !is_alike || keeps_result(&then) != keeps_result(otherwise) {
        return Ok(None);
    }
    let callee = draft.program.callees(draft.unit, first).first().copied();
    let mut merged = text![head(first).unwrap_or_default(), "("];
    for (index, (a, b)) in call.args.iter().zip(&other.args).enumerate() {
        let same_variables = crate::ir::variables(a) == crate::ir::variables(b);
        merged.push(if index > 0 { ", " } else { "" });
        if sources.bytes(ours.argument(index)) == sources.bytes(theirs.argument(index)) && same_variables {
            merged.push(a);
            continue;
        }
        let is_bound = callee.is_some_and(|callee| by_reference(draft, callee, index));
        if is_bound && !(is_lvalue(draft.unit, a) && is_lvalue(draft.unit, b)) {
            return Ok(None);
        }
        // `?:` would convert values of two types to a common one, and not each to the parameter's.
        let cast = match have_one_type(draft, a, b) {
            true => None,
            false if let Some(ty) = number_parameter(draft, call, other, index) => Some(ty),
            false => return Ok(None),
        };
        let arm = |value: &'a Expr| match cast {
            Some(ty) => text!["(", ty, ")", (value, Precedence::Unary)],
            None => text![(value, Precedence::Or)],
        };
        merged.push(text![test.text(&draft.speller, Precedence::Or), " ? ", arm(a), " : ", arm(b)]);
    }
    merged.push(")");
    if !keeps_result(&then) {
        return Ok(Some(Node::simple(text![merged, ";"], then.span).replacing(&then)));
    }
    // Both results are now the one variable, from which each arm's own is set.
    let name = draft.fresh("value");
    let ty = draft.type_of(first);
    let mut nodes = vec![Node::local(name, ty, Some(merged), true, then.span)];
    for (node, expr) in [(then, first), (otherwise.clone(), second)] {
        match (&node.kind, draft.speller.moved_to(expr)) {
            (Kind::Local(_), Some(_)) => {}
            _ => nodes.push(node),
        }
        draft.speller.move_to(expr, name);
    }
    let at = nodes[0].span;
    Ok(Some(Node::new(Kind::Block(Body { beyond: Some(at), ..Body::of(nodes) }), at)))
}
