//! Lifts the block barriers of one function.

use super::calls::{IdleCall, guard_call, has_conditional_barrier, isolate, merge_calls};
use super::jumps::{Deferral, remove_gotos, result, returns_nothing};
use super::split::{Part, Site, Sites, split};
use super::switch::to_branches;
use crate::analysis::Uniformity;
use crate::ir;
use crate::ir::{variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::parameter::add_parameter;
use crate::rewrite::program::Barrier;
use crate::rewrite::syntax::{Body, Jump, Kind, Node, Piece, Test, Text, empty_at};
use crate::rewrite::{Attempt, Refusal, loc_of};
use crate::source::Span;

pub struct Lifter {
    /// Every barrier is to be lifted, and not only those that were reported.
    pub(super) all: bool,
    pub(super) calls: Vec<IdleCall>,
}

/// Returns the calls that now bring idle threads.
pub fn lift_barriers(draft: &mut Draft) -> Attempt<Vec<IdleCall>> {
    if exits_in_ptx(draft.function) {
        return Err(Refusal::new("inline PTX ends threads that would have to stay", "write that `exit` as a `return`"));
    }
    let mut lifter = Lifter { all: draft.has_idle_threads, calls: Vec::new() };
    draft.edit(|draft, body| {
        lifter.defer_returns(draft, body)?;
        lifter.lift(draft, body)
    })?;
    Ok(lifter.calls)
}

fn exits_in_ptx(function: &ir::Function) -> bool {
    let mut found = false;
    ir::Node::Stmt(&function.body).walk(&mut |node| {
        if let ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::Asm(asm), .. }) = node {
            let jumps = ir::ptx::instructions(&asm.text).into_iter().filter_map(|instruction| instruction.jump());
            found |= jumps.into_iter().any(|jump| !matches!(jump, ir::ptx::Jump::Branch(_)));
        }
    });
    found
}

pub(super) fn holds_barrier<'a>(draft: &Draft<'a>, node: &Node<'a>) -> bool {
    draft.holds(node, &|part| draft.program.barrier(draft.unit, part).is_some())
}

pub(super) fn owns_barrier<'a>(draft: &Draft<'a>, node: &Node<'a>) -> bool {
    draft.owns(node, &|part| draft.program.barrier(draft.unit, part).is_some())
}

fn is_plain_barrier<'a>(draft: &Draft<'a>, node: &Node<'a>) -> bool {
    let part = match (&node.kind, node.expr()) {
        (_, Some(expr)) => ir::Node::Expr(expr.bare()),
        (Kind::Simple { stmt: Some(stmt), .. }, _) => ir::Node::Stmt(stmt),
        (Kind::Block(body), _) => {
            return matches!(&body.nodes[..], [only] if body.beyond.is_some() && is_plain_barrier(draft, only));
        }
        _ => return false,
    };
    draft.program.barrier(draft.unit, part) == Some(Barrier::Plain)
}

/// Whether no thread can leave by a `return` while a barrier of these statements is still ahead of the others.
fn returns_last<'a>(draft: &Draft<'a>, nodes: &[Node<'a>]) -> bool {
    let Some(last) = nodes.iter().rposition(|node| holds_barrier(draft, node)) else {
        return !nodes.iter().any(|node| node.exits_by(&Jump::Return));
    };
    let in_last = match &nodes[last].kind {
        Kind::If(_) | Kind::Block(_) if !owns_barrier(draft, &nodes[last]) => {
            nodes[last].bodies().all(|body| returns_last(draft, &body.nodes))
        }
        Kind::If(_) => !nodes[last].bodies().flat_map(|body| &body.nodes).any(|node| holds_barrier(draft, node)),
        Kind::Jump { .. } => true,
        _ => !nodes[last].exits_by(&Jump::Return),
    };
    in_last && !nodes[..last].iter().any(|node| node.exits_by(&Jump::Return))
}

impl Lifter {
    fn matters<'a>(&self, draft: &Draft<'a>, node: &Node<'a>) -> bool {
        if self.all {
            holds_barrier(draft, node)
        } else {
            draft.holds(node, &|part| draft.divergent.contains(&loc_of(part)))
        }
    }

    /// Keeps threads in the function up to its last barrier.
    fn defer_returns<'a>(&mut self, draft: &mut Draft<'a>, body: &mut Body<'a>) -> Attempt<()> {
        let parts = |node: &Node| node.exits().iter().any(|exit| exit.0 == Jump::Return && exit.1 < Uniformity::Block);
        let first = if draft.has_idle_threads { Some(0) } else { body.nodes.iter().position(parts) };
        let is_early = |first: &usize| {
            let rest = &body.nodes[*first..];
            draft.has_idle_threads || (rest.iter().any(|node| self.matters(draft, node)) && !returns_last(draft, rest))
        };
        let Some(first) = first.filter(is_early) else { return Ok(()) };
        isolate_returns(draft, body)?;
        let last = body.nodes.iter().rposition(|node| holds_barrier(draft, node));
        let mut after = body.nodes.split_off(end_of_conditional(&body.nodes, first, last.map_or(0, |last| last + 1)));
        let before = body.nodes.split_off(first);
        let whole = draft.function.body.loc.span;
        let end = after.first().map_or(Span { start: whole.end, ..whole }, |next| empty_at(next.span));
        let at = before.first().map_or(end, |first| first.span);
        let beyond = Some(Span { start: end.start, ..whole });
        let mut deferral = Deferral { beyond, pairs: Some(holds_barrier), ..Deferral::new(Jump::Return) };

        let mut values = Vec::new();
        for node in &before {
            node.for_each(&mut |inner| {
                values.extend(if let Kind::Jump { value, .. } = &inner.kind { value.clone() } else { None })
            });
        }
        let mut value = match &values[..] {
            [] if !returns_nothing(draft) => Some(result(draft)?.zero()),
            [only] if !draft.has_idle_threads && is_same_later(draft, only, at) => Some(only.clone()),
            _ => None,
        };
        if value.is_none() {
            body.nodes.extend(deferral.declare_result(draft, at)?);
        }
        if draft.has_idle_threads {
            let (name, flag) = (draft.reserve("active"), deferral.flag(draft));
            add_parameter(draft, "bool", &name, "true")?;
            draft.speller.names[flag.0] = name;
            deferral.agree = draft.program.entry(draft.function, true).min(Uniformity::WARP);
            body.nodes.extend(deferral.skip(draft, before, true, beyond)?);
            draft.because("let every thread enter, with a flag for those that take part");
        } else {
            let (nodes, done) = deferral.remove_and_declare(draft, before, true)?;
            body.nodes.extend(nodes);
            deferral = done;
            draft.exits_deferred = true;
            draft.because("keep threads that returned early until the last barrier");
        }
        if after.iter().any(|node| !matches!(node.kind, Kind::Jump { value: None, .. })) {
            body.nodes.push(deferral.resume(draft, value, end));
        } else if let Some(value) = deferral.result.map(Text::from).or(value.take()) {
            body.nodes.push(Node::jump(Jump::Return, Some(value), end));
        }
        body.nodes.append(&mut after);
        self.all = true;
        Ok(())
    }

    /// `body` is run by the whole block.
    pub(super) fn lift<'a>(&mut self, draft: &mut Draft<'a>, body: &mut Body<'a>) -> Attempt<()> {
        remove_gotos(draft, body, Uniformity::Block, &|draft, node| self.matters(draft, node))?;
        let mut pending = std::mem::take(&mut body.nodes);
        pending.reverse();
        while let Some(mut node) = pending.pop() {
            if !self.matters(draft, &node) {
                body.nodes.push(node);
                continue;
            }
            if has_conditional_barrier(draft, &node) {
                pending.extend(isolate(draft, node)?.into_iter().rev());
                continue;
            }
            let inside = node.bodies().flat_map(|body| &body.nodes).any(|inner| self.matters(draft, inner));
            match &node.kind {
                Kind::Loop(_) => body.nodes.extend(self.lift_loop(draft, node, Test::TRUE, Uniformity::Block)?),
                Kind::Switch(switch) if inside && switch.body.parts_by(&Jump::Break, Uniformity::Block) => {
                    let mut nodes = to_branches(draft, &node, (**switch).clone())?;
                    nodes.iter_mut().take(1).for_each(|first| first.lead = node.lead);
                    pending.extend(nodes.into_iter().rev());
                }
                _ if inside && node.agree() < Uniformity::Block => {
                    if owns_barrier(draft, &node) {
                        pending.extend(isolate(draft, node)?.into_iter().rev());
                        continue;
                    }
                    draft.effects.guard(node.span);
                    draft.because("lift the barrier out of the branch, and keep the work under its test");
                    let parts = split(draft, node, self)?;
                    body.nodes.extend(parts.flatten(|site| self.realise(draft, site))?);
                }
                _ => {
                    node.bodies_mut().try_for_each(|inner| self.lift(draft, inner))?;
                    body.nodes.push(node);
                }
            }
        }
        Ok(())
    }

    /// Lifts a body that the whole block enters, though only those that pass the guard are to run it.
    pub(super) fn lift_guarded<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        body: &mut Body<'a>,
        guard: Test<'a>,
        agree: Uniformity,
    ) -> Attempt<()> {
        if let (Some(first), false) = (body.nodes.first(), guard.is_true()) {
            let at = first.span;
            super::split::check_whole(&body.nodes)?;
            let inner = Body::of(std::mem::take(&mut body.nodes));
            body.nodes.push(Node::guarded(guard, agree.min(Uniformity::WARP), inner, at));
        }
        let all = std::mem::replace(&mut self.all, true);
        let lifted = self.lift(draft, body);
        self.all = all;
        lifted
    }

    fn realise<'a>(&mut self, draft: &mut Draft<'a>, site: Site<'a>) -> Attempt<Vec<Node<'a>>> {
        let Site { mut node, guard, agree } = site;
        node.control = None;
        match &node.kind {
            Kind::Loop(_) => return self.lift_loop(draft, node, guard, agree),
            Kind::If(_) => {
                node.bodies_mut().try_for_each(|body| self.lift_guarded(draft, body, guard.clone(), agree))?;
            }
            _ if is_plain_barrier(draft, &node) => {
                draft.lifted.extend(node.expr().map(|expr| expr.loc));
            }
            _ => self.calls.extend(guard_call(draft, &node, guard)?),
        }
        Ok(vec![node])
    }
}

/// The first index from `end` on that is in no preprocessor conditional that opens after `start`.
fn end_of_conditional(nodes: &[Node], start: usize, mut end: usize) -> usize {
    let depth = |node: &Node| if let Kind::Directives { depth, .. } = node.kind { depth } else { 0 };
    end = end.max(start);
    while end < nodes.len() && nodes[start..end].iter().map(depth).sum::<i32>() > 0 {
        end += 1;
    }
    end
}

/// Whether a returned value can be evaluated after the last barrier instead.
fn is_same_later(draft: &Draft, value: &Text, from: Span) -> bool {
    let [Piece::Expr(expr, _)] = value.0[..] else { return false };
    let is_older =
        |var: ir::VarId| !Span { start: from.start, ..draft.function.span }.contains(draft.unit[var].loc.span);
    draft.effects.is_stable(expr, Span { start: from.start, ..draft.function.span })
        && draft.speller.moved_to(written(expr)).is_none()
        && variables(expr).into_iter().all(is_older)
}

/// `return f();` meets its barriers before it returns.
fn isolate_returns<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) -> Attempt<()> {
    let mut pending = std::mem::take(&mut body.nodes);
    pending.reverse();
    while let Some(mut node) = pending.pop() {
        if matches!(node.kind, Kind::Jump { .. }) && owns_barrier(draft, &node) {
            pending.extend(isolate(draft, node)?.into_iter().rev());
        } else {
            node.bodies_mut().try_for_each(|inner| isolate_returns(draft, inner))?;
            body.nodes.push(node);
        }
    }
    Ok(())
}

impl<'a> Sites<'a> for Lifter {
    fn sort(&mut self, draft: &mut Draft<'a>, mut node: Node<'a>) -> Attempt<Part<'a>> {
        if !holds_barrier(draft, &node) {
            return Ok(Part::Guarded(node));
        }
        if is_plain_barrier(draft, &node)
            || matches!(node.kind, Kind::Loop(_))
            || super::calls::is_lone_call(draft, &node)?
        {
            return Ok(Part::Site(node));
        }
        if owns_barrier(draft, &node) {
            return isolate(draft, node).map(Part::Replaced);
        }
        for body in node.bodies_mut() {
            remove_gotos(draft, body, Uniformity::Block, &holds_barrier)?;
        }
        // A test that every thread can make stays round its barriers.
        let stays = matches!(&node.kind, Kind::If(branch) if branch.agree == Uniformity::Block
            && !branch.test.exprs().is_empty()
            && branch.test.exprs().into_iter().all(|expr| draft.effects.is_free(expr) && draft.speller.moved_to(expr).is_none()));
        Ok(if stays && node.exits().is_empty() { Part::Site(node) } else { Part::Open(node) })
    }

    fn needs_guard(&self, draft: &Draft<'a>, site: &Node<'a>) -> bool {
        !is_plain_barrier(draft, site)
    }

    fn pairs(&self) -> bool {
        true
    }

    fn merge(
        &mut self,
        draft: &mut Draft<'a>,
        test: &Test<'a>,
        then: Site<'a>,
        otherwise: Site<'a>,
    ) -> Attempt<Site<'a>> {
        let agree = then.agree.min(otherwise.agree);
        let is_whole_arm = |site: &Site| !matches!(site.guard, Test::All(_));
        let guard = if is_whole_arm(&then) && is_whole_arm(&otherwise) {
            Test::TRUE
        } else {
            Test::Any(vec![then.guard.clone(), otherwise.guard.clone()])
        };
        let node = if is_plain_barrier(draft, &then.node) && is_plain_barrier(draft, &otherwise.node) {
            Some(if draft.has_comment(&then.node) || !draft.has_comment(&otherwise.node) {
                then.node
            } else {
                otherwise.node
            })
        } else if matches!(then.node.kind, Kind::Loop(_)) {
            return super::loops::merge_loops(draft, test, then, otherwise, guard).ok_or_else(unpaired);
        } else {
            merge_calls(draft, test, then.node, &otherwise.node)?
        };
        Ok(Site { node: node.ok_or_else(unpaired)?, guard, agree })
    }
}

fn unpaired() -> Refusal {
    Refusal::new(
        "the arms of the branch reach their barriers through different loops or calls",
        "decide which barriers belong together, and write each pair once, outside the branch",
    )
}
