//! What the threads that skipped a barrier went on to store. They used to end before it let the others go.

use crate::analysis::Uniformity;
use crate::ir::{Expr, ExprKind, Members, Node, Stmt, StmtKind, Storage, Type, VarId, assigned, variable};
use crate::rewrite::draft::Draft;
use crate::source::{Loc, Span};

/// The memory that an expression is, or is an element of.
fn memory_of(draft: &Draft, place: &Expr) -> Option<VarId> {
    match &place.kind {
        ExprKind::Index { base, .. } => variable(base).filter(|it| draft.unit[*it].storage != Storage::Local),
        ExprKind::Var(var)
            if draft.unit.class_of(place.ty).is_none()
                && !matches!(draft.unit[place.ty], Type::Array { .. } | Type::Pointer(_)) =>
        {
            matches!(draft.unit[*var].storage, Storage::Shared | Storage::Global).then_some(*var)
        }
        _ => None,
    }
}

/// Memory that the whole block stores to after a divergent barrier, and that those who met there read before that.
pub fn overtaken_store(draft: &Draft) -> Option<VarId> {
    let (facts, sources) = (draft.program.facts, draft.speller.sources);
    let is_for_all = |loc| facts.control.get(loc).is_some_and(|it| it.within_function == Uniformity::Block);
    let (mut statements, mut loops, mut places, mut targets) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    Node::Stmt(&draft.function.body).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Block(_), .. }) => {}
        Node::Stmt(stmt) => {
            loops.extend(matches!(stmt.kind, StmtKind::Loop(_)).then_some(stmt.loc.span));
            statements.extend(is_for_all(&stmt.loc).then_some(stmt.loc.span));
        }
        Node::Expr(expr) => {
            targets.extend(assigned(expr).map(|target| target.loc));
            places.extend(memory_of(draft, expr).map(|memory| (memory, expr.loc)));
        }
    });
    draft.divergent.iter().find_map(|barrier| {
        let parting = *statements.iter().rfind(|statement| statement.contains(barrier.span))?;
        let rest = Span { start: parting.end, ..draft.function.span };
        let mut sites = facts.sites.iter().filter(|(_, site)| site.intrinsic.members == Members::Block);
        if sites.any(|(site, _)| rest.contains(site.span)) {
            return None;
        }
        let is_in_loop = loops.iter().any(|it| parting.contains(*it) && it.contains(barrier.span));
        let waiting = if is_in_loop { parting } else { Span { start: barrier.span.end, ..parting } };
        let mut stores = places.iter().filter(|(_, at)| rest.contains(at.span) && targets.contains(at));
        let is_read = |(memory, store): &&(VarId, Loc)| {
            let is_one_place =
                draft.unit[*memory].storage != Storage::Param && !sources.bytes(store.span).contains(&b'[');
            let mut reads =
                places.iter().filter(|(it, at)| it == memory && waiting.contains(at.span) && !targets.contains(at));
            reads.any(|(_, read)| is_one_place || sources.bytes(read.span) != sources.bytes(store.span))
        };
        stores.find(is_read).map(|(memory, _)| *memory)
    })
}
