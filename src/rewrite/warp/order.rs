//! Order: puts a sync between the two accesses of each hazard, with as few syncs as cover them all.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::broadcast::use_broadcasts;
use super::merged::Merged;
use super::places::{Candidate, Place, Places};
use super::private::use_locals;
use super::shuffle::use_registers;
use super::volatile::drop_volatile;
use crate::analysis::{Hazard, Reach, Side};
use crate::ir::{self, BinaryOp, Callee, Expr, ExprKind, Type, assigned, condition_of, path_to, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Body, Kind, Node, Precedence, Text, TypeName, WarpSync, element_type, operator, text};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Loc;

/// `atomic` holds the accesses, in any function, that have become atomic.
pub fn order<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>, atomic: &FxHashSet<Loc>) -> Attempt<()> {
    let all = &draft.program.facts.hazards;
    let mut hazards: Vec<_> = draft.hazards.iter().map(|&index| &all[index]).collect();
    hazards.retain(|hazard| !(atomic.contains(&hazard.first.access) && atomic.contains(&hazard.second.access)));
    if hazards.is_empty() {
        return Ok(());
    }
    (draft.needs_shapes, draft.names_lanes) = (true, true);
    if draft.is_host_code() {
        return Err(Refusal::new(
            "the accesses are in a function that is compiled for the host too, which has no warps",
            "give the kernel a `__device__` copy of the function, and run warpmend again",
        ));
    }
    let is_one_store = |hazard: &Hazard| hazard.first == hazard.second && hazard.carried_by.is_none();
    if hazards.iter().any(|hazard| is_one_store(hazard) && hazard.witness.is_some()) {
        return Err(Refusal::new(
            "several lanes store to one address in the same statement, and no sync can choose among them",
            "use an atomic, or let one lane store",
        ));
    }
    hazards.retain(|hazard| !is_one_store(hazard));

    use_broadcasts(draft, body);
    hazards.retain(|hazard| !draft.merged.settles(hazard));
    use_registers(draft, body, &hazards);
    use_locals(draft, &mut hazards);
    hazards.retain(|hazard| !draft.merged.settles(hazard));
    let mut within = FxHashMap::<Loc, Vec<_>>::default();
    for hazard in
        hazards.iter().filter(|hazard| hazard.carried_by.is_none() && hazard.first.statement == hazard.second.statement)
    {
        within.entry(hazard.first.expr).or_default().push(*hazard);
    }
    split_statements(draft, body, &within)?;
    let syncs = choose(&Places::of(draft, body), &hazards, &draft.merged)?;
    if !syncs.is_empty() {
        draft.because("sync between one lane's access and another's");
    }
    insert(body, &syncs, &mut 0);
    drop_volatile(draft);
    Ok(())
}

fn inseparable() -> Refusal {
    Refusal::new(
        "the two accesses are in one expression that cannot be taken apart",
        "write the read and the write as statements of their own, and run warpmend again",
    )
}

/// Gives the earlier access of each hazard within one statement a statement of its own.
fn split_statements<'a>(
    draft: &mut Draft<'a>,
    body: &mut Body<'a>,
    within: &FxHashMap<Loc, Vec<&Hazard>>,
) -> Attempt<()> {
    const MOST_SPLITS: usize = 16;
    for mut node in std::mem::take(&mut body.nodes) {
        node.bodies_mut().try_for_each(|inner| split_statements(draft, inner, within))?;
        let (mut pending, mut splits) = (vec![node], 0);
        while let Some(node) = pending.pop() {
            let (mut own, mut changed) = (Vec::new(), Vec::new());
            draft.visit_own(&node, &mut |part| {
                let ir::Node::Expr(expr) = part else { return };
                own.push(expr.loc);
                changed
                    .extend(assigned(expr).or(matches!(expr.kind, ExprKind::Call(_)).then_some(expr)).map(|it| it.loc));
            });
            // The first half of a split update spells its target only to read it.
            let is_left = |hazard: &&&Hazard| {
                let made = if hazard.second.write && splits > 0 { &changed } else { &own };
                made.contains(&hazard.second.expr) && (hazard.first.expr != hazard.second.expr || splits == 0)
            };
            match own.iter().filter_map(|loc| within.get(loc)).flatten().find(is_left) {
                Some(_) if splits == MOST_SPLITS => return Err(inseparable()),
                Some(hazard) if !matches!(node.kind, Kind::Loop(_)) => {
                    splits += 1;
                    pending.extend(split_statement(draft, node, hazard)?.into_iter().rev());
                }
                _ => body.nodes.push(node),
            }
        }
    }
    Ok(())
}

/// The target and the value of an assignment, built in or overloaded.
fn sides<'a>(draft: &Draft, expr: &'a Expr) -> Option<(&'a Expr, &'a Expr)> {
    match &expr.kind {
        ExprKind::Assign { target, value, .. } => Some((target, value)),
        ExprKind::Call(call) => {
            let name = match &call.callee {
                Callee::Function(id) => &draft.unit[*id].name,
                Callee::Builtin(name) | Callee::Unresolved { name, .. } => name,
            };
            let assigns =
                name.starts_with("operator") && name.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&name[8..]);
            let mut operands = call.object.iter().chain(&call.args);
            operands.next().zip(operands.next()).filter(|_| assigns)
        }
        _ => None,
    }
}

fn split_statement<'a>(draft: &mut Draft<'a>, mut node: Node<'a>, hazard: &Hazard) -> Attempt<Vec<Node<'a>>> {
    let (roots, at, control) = (draft.open_roots(&node), node.span, node.control);
    let find = |side: &Side| {
        let is_it = |expr: &Expr| expr.loc == side.expr && std::ptr::eq(written(expr), expr);
        roots.iter().find_map(|root| path_to(root, &is_it)).ok_or_else(inseparable)
    };
    let (first, second) = (find(&hazard.first)?, find(&hazard.second)?);
    let shared = first.iter().zip(&second).take_while(|(a, b)| std::ptr::eq(**a, **b)).count();
    let is_statement = matches!(node.kind, Kind::Simple { .. }) && !node.declares() && roots.len() == 1;
    if is_statement && let ExprKind::Binary(BinaryOp::Comma, left, right) = &roots[0].kind {
        let part = |expr: &'a Expr| Node { control, ..Node::simple(text![(expr, Precedence::Comma), ";"], at) };
        return Ok(vec![part(left).leading(&mut node), part(right).replacing(&node)]);
    }
    let declares_several = matches!(node.kind, Kind::Simple { .. }) && roots.len() > 1;
    let is_rigid = matches!(&node.kind, Kind::If(branch) if branch.rigid);
    if shared == 0 || declares_several || is_rigid {
        return Err(inseparable());
    }

    let update = first
        .iter()
        .rev()
        .nth(1)
        .filter(|update| assigned(update).is_some_and(|target| target.loc == hazard.second.expr));
    let mut prelude = if let (Some(update), true) = (update, hazard.first.expr == hazard.second.expr) {
        if !is_statement || first.len() != 2 {
            return Err(inseparable());
        }
        let (read, write) = split_update(draft, update, &node)?;
        node = write;
        read
    } else {
        let parting = first[shared - 1];
        let value = sides(draft, parting)
            .filter(|(_, value)| first.get(shared).is_some_and(|next| std::ptr::eq(*next, *value)));
        let length = if value.is_some() { shared + 1 } else { first.len() };
        let is_conditional = |pair: &[&Expr]| {
            condition_of(pair[0], pair[1]).is_some() || matches!(pair[0].kind, ExprKind::Binary(BinaryOp::Comma, ..))
        };
        let is_target = hazard.first.write && value.is_none() && !matches!(first[length - 1].kind, ExprKind::Call(_));
        let early = first[length - 1 - usize::from(is_target && length > 1)];
        if first[..length].windows(2).any(is_conditional) || second.iter().any(|expr| std::ptr::eq(*expr, early)) {
            return Err(inseparable());
        }
        early_statement(draft, written(early), value.map(|_| parting), &mut node)
    };
    prelude.control = control;
    Ok(vec![prelude.leading(&mut node), node])
}

/// The statement that evaluates `early` ahead of the rest of `node`. `assignment` is the one whose value it is.
fn early_statement<'a>(
    draft: &mut Draft<'a>,
    early: &'a Expr,
    assignment: Option<&'a Expr>,
    node: &mut Node<'a>,
) -> Node<'a> {
    // In `s[i] = sum = sum + s[j]` the register already holds the value.
    if let ExprKind::Assign { target, .. } = &early.kind
        && let ExprKind::Var(var) = target.kind
        && !draft.effects.loads(target)
    {
        let name = draft.fresh("");
        draft.speller.names[name.0] = draft.unit[var].name.to_string();
        draft.speller.move_to(early, name);
        return Node::simple(text![Text::definition(early), ";"], node.span);
    }
    let stored = assignment.and_then(|assignment| match &assignment.kind {
        ExprKind::Assign { op: None, target, .. } if !matches!(draft.unit[target.ty], Type::Record(_)) => {
            element_type(&draft.speller, draft.function, target)
        }
        _ => None,
    });
    let is_whole = stored.is_some() || matches!(assignment, Some(Expr { kind: ExprKind::Assign { op: None, .. }, .. }));
    let ty = stored.unwrap_or_else(|| draft.type_of(early));
    draft.temporary(if is_whole { "next" } else { "other" }, early, ty, node.span)
}

/// `a[i] += x` as a read and a write, for lanes that may share `a[i]`.
fn split_update<'a>(draft: &mut Draft<'a>, update: &'a Expr, node: &Node<'a>) -> Attempt<(Node<'a>, Node<'a>)> {
    use ir::UnaryOp::{PostIncrement, PreIncrement};
    let target = assigned(update).filter(|target| draft.effects.is_pure(target)).ok_or_else(inseparable)?;
    let change = match &update.kind {
        ExprKind::Assign { op: Some(op), value, .. } => text![" ", operator(*op).0, " ", (&**value, Precedence::Unary)],
        ExprKind::Unary(PreIncrement | PostIncrement, _) => text![" + 1"],
        ExprKind::Unary(..) => text![" - 1"],
        _ => return Err(inseparable()),
    };
    let ty = element_type(&draft.speller, draft.function, target).unwrap_or(TypeName::Of(update));
    let name = draft.fresh("next");
    let read = Node::local(name, ty, Some(text![(target, Precedence::Unary), change]), false, node.span);
    Ok((read, Node::simple(text![target, " = ", name, ";"], node.span).replacing(node)))
}

fn choose(places: &Places, hazards: &[&Hazard], merged: &Merged) -> Attempt<BTreeMap<Place, WarpSync>> {
    let mut pairs = BTreeMap::new();
    for hazard in hazards {
        let Reach::Lanes(lanes) = hazard.reach else { continue };
        let place = |side: &Side, is_earlier| {
            let (access, write) = merged.stand_in(side, is_earlier);
            places.of_access(access, write).ok_or_else(Refusal::macro_in_the_way)
        };
        let ends = (place(&hazard.first, true)?, place(&hazard.second, false)?, hazard.carried_by);
        let widest = pairs.entry(ends).or_insert(lanes);
        *widest = lanes.max(*widest);
    }
    let mut open: Vec<(u8, Vec<Candidate>)> = Vec::new();
    for (&(first, second, carried_by), &lanes) in &pairs {
        open.push((
            lanes,
            Some(places.between(first, second, carried_by, lanes))
                .filter(|it| !it.is_empty())
                .ok_or_else(inseparable)?,
        ));
    }
    // A long arm is not split for a hazard that a sync outside it can order.
    const LONGEST_SPLIT: usize = 3;
    for (_, candidates) in open.iter_mut().filter(|(_, all)| all.iter().any(|it| it.must_leave.is_none())) {
        candidates.retain(|it| it.must_leave.is_none_or(|arm| places.length(arm) <= LONGEST_SPLIT));
    }
    open.sort_by_key(|(_, candidates)| std::cmp::Reverse(candidates.len()));

    let mut gaps = BTreeSet::new();
    let mut uncovered: Vec<_> = open.iter().map(|(_, candidates)| candidates).collect();
    while let Some(tightest) = uncovered.last() {
        let mut covers: FxHashMap<Place, usize> = tightest.iter().map(|candidate| (candidate.gap, 0)).collect();
        for candidate in uncovered.iter().copied().flatten() {
            covers.entry(candidate.gap).and_modify(|count| *count += 1);
        }
        let cost = |it: &&Candidate| (it.loops, std::cmp::Reverse(covers[&it.gap]), it.must_leave.is_some());
        let gap = tightest.iter().min_by_key(cost).ok_or_else(inseparable)?.gap;
        uncovered.retain(|candidates| candidates.iter().all(|candidate| candidate.gap != gap));
        gaps.insert(gap);
    }

    // A sync that others have made needless goes, and the rest move up to the access that they follow.
    for gap in gaps.clone() {
        gaps.remove(&gap);
        let is_open = |candidates: &&Vec<Candidate>| candidates.iter().all(|candidate| !gaps.contains(&candidate.gap));
        let own: Vec<_> = open.iter().map(|(_, candidates)| candidates).filter(is_open).collect();
        let lifts = |gap: Place| {
            let all: Option<Vec<_>> = own.iter().map(|candidates| candidates.iter().find(|it| it.gap == gap)).collect();
            all.map(|all| all.iter().any(|candidate| candidate.must_leave.is_some()))
        };
        let serve_all =
            own.last().into_iter().copied().flatten().filter_map(|it| Some((it.loops, lifts(it.gap)?, it.gap)));
        let best = serve_all.min_by_key(|(loops, lifts, _)| (*loops, *lifts));
        gaps.extend(best.map(|best| best.2));
    }

    // Each hazard goes to the sync that has to change least for it.
    let mut needs = BTreeMap::<Place, (u8, Option<usize>)>::new();
    open.iter_mut().for_each(|(_, candidates)| candidates.retain(|candidate| gaps.contains(&candidate.gap)));
    open.sort_by_key(|(_, candidates)| candidates.len());
    for (lanes, candidates) in open {
        let cost = |it: &Candidate| {
            let known = needs.get(&it.gap);
            (it.must_leave.is_some(), known.is_none(), known.is_none_or(|known| known.0 < lanes))
        };
        let best = candidates.into_iter().min_by_key(cost).ok_or_else(inseparable)?;
        let need = needs.entry(best.gap).or_insert((2, None));
        *need = (lanes.max(need.0), need.1.into_iter().chain(best.must_leave).min());
    }
    let sync = |(lanes, arm): (u8, Option<usize>)| WarpSync {
        lanes,
        must_leave: arm.and_then(|list| places.body_id(list)),
        together: 1,
    };
    Ok(needs.into_iter().map(|(gap, need)| (gap, sync(need))).collect())
}

/// `lists` counts the bodies in the order in which `Places` numbers them.
fn insert(body: &mut Body, syncs: &BTreeMap<Place, WarpSync>, lists: &mut usize) {
    let list = *lists;
    *lists += 1;
    for node in &mut body.nodes {
        node.bodies_mut().for_each(|inner| insert(inner, syncs, lists));
    }
    for (gap, sync) in syncs.range(Place { list, slot: 0 }..Place { list: list + 1, slot: 0 }).rev() {
        let index = gap.slot as usize / 2;
        let after = index
            .checked_sub(1)
            .map(|last| body.nodes[last].span)
            .map(|span| crate::source::Span { start: span.end, ..span });
        let at = after.or(body.nodes.first().map(|next| next.span)).unwrap_or_default();
        body.nodes.insert(index, Node::new(Kind::Sync(sync.clone()), at));
    }
}
