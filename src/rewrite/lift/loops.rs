//! Makes every thread of the block take every trip of a loop that holds barriers.

use super::barriers::{Lifter, holds_barrier, owns_barrier};
use super::heads::{always_ends, block_stride_head, counters, ends_soon};
use super::hoist::{take_apart, widen_scope};
use super::jumps::Deferral;
use super::split::Site;
use crate::analysis::Uniformity;
use crate::ir::{self, Expr, ExprKind, LoopForm, StmtKind, VarId, variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Body, Jump, Kind, Loop, NameId, Node, Precedence, Test, Text, TypeName, text};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

impl Lifter {
    /// `guard` holds for the threads that used to get to the loop.
    pub(super) fn lift_loop<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        mut node: Node<'a>,
        guard: Test<'a>,
        agree: Uniformity,
    ) -> Attempt<Vec<Node<'a>>> {
        let (span, barrier_in_head) = (node.span, owns_barrier(draft, &node));
        let Kind::Loop(looped) = &mut node.kind else { return Ok(vec![node]) };
        let is_whole = guard.is_true() && looped.agree == Uniformity::Block;
        let exits = looped.body.exits();
        let breaks = exits.iter().any(|exit| exit.0 == Jump::Break && (!is_whole || exit.1 < Uniformity::Block));
        if exits.iter().any(|exit| exit.0 == Jump::Continue && (!is_whole || breaks || exit.1 < Uniformity::Block)) {
            let deferral = Deferral { pairs: Some(holds_barrier), ..Deferral::new(Jump::Continue) };
            looped.body.nodes = deferral.remove_all(draft, std::mem::take(&mut looped.body.nodes))?;
            draft.because("keep threads that skip a trip with the others at its barriers");
        }
        if is_whole && !breaks {
            self.lift(draft, &mut looped.body)?;
            return Ok(vec![node]);
        }
        if let (true, LoopForm::While, Some(cond)) = (barrier_in_head, looped.source.form, &looped.source.cond) {
            let exit = Body::of(vec![Node::jump(Jump::Break, None, span)]);
            looped.body.nodes.insert(0, Node::guarded(Test::Expr(cond).negated(), looped.agree, exit, span));
            draft.effects.guard(span);
            return self.vote_loop(draft, node, None, guard, agree);
        }
        if barrier_in_head || looped.source.form == LoopForm::Range || looped.reshaped {
            return Err(Refusal::new(
                "threads make different numbers of trips, and the loop's head cannot be rewritten",
                "write it as a plain `for` or `while` loop with the barrier in its body",
            ));
        }
        draft.effects.guard(span);
        draft.because("make the whole block take every trip of the loop");

        let needs_no_break = ends_soon(looped.source) && always_ends(draft, looped.source);
        let counters = counters(draft, looped, span).filter(|_| !breaks || needs_no_break);
        let ragged = counters.as_ref().and_then(|counters| match looped.agree {
            Uniformity::Block => Some(None),
            _ => block_stride_head(draft, looped, counters, span).map(Some),
        });
        let (Some(counters), Some(ragged)) = (counters, ragged) else {
            let cond = looped.source.cond.as_ref();
            return self.vote_loop(draft, node, cond, guard, agree);
        };
        // The guard may be all that keeps the head from running for ever, or from wrapping round.
        let entry = Some(&guard).filter(|guard| !guard.is_true() && !always_ends(draft, looped.source));
        let entry = entry.map(|guard| text!["__syncthreads_or(", guard.predicate(&draft.speller), ")"]);
        let (mut guard, mut agree, mut nodes) = (guard, agree, Vec::new());
        match (ragged, &looped.source.cond) {
            (Some(head), Some(cond)) => {
                (guard, agree) = (guard.and(Test::Expr(cond)), agree.min(looped.agree));
                (looped.head, looped.reshaped, looped.agree) = (head, true, Uniformity::Block);
            }
            _ => draft.effects.shared_counters.extend(counters),
        }
        if breaks {
            let reused = flag_of_breaks(&looped.body);
            let mut deferral = Deferral { flag: reused, pairs: Some(holds_barrier), ..Deferral::new(Jump::Break) };
            let flag = deferral.flag(draft);
            looped.body.nodes = deferral.remove(draft, std::mem::take(&mut looped.body.nodes), true, None)?;
            if reused.is_none() {
                nodes.push(Node::local(flag, TypeName::builtin("bool"), Some(text!["true"]), false, span));
            }
            (guard, agree) = (Test::Flag(flag).and(guard), agree.min(deferral.agree));
        }
        self.lift_guarded(draft, &mut looped.body, guard, agree)?;
        let Some(entry) = entry else { return Ok(before(nodes, node)) };
        draft.has_voting_loop = true;
        let entered = Body::of(before(nodes, node));
        Ok(vec![Node::guarded(Test::Comparison(entry), Uniformity::Block, entered, span)])
    }

    /// `running = guard && cond; while (__syncthreads_or(running)) { if (running) { body; step; running = cond; } }`
    fn vote_loop<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        mut node: Node<'a>,
        cond: Option<&'a Expr>,
        guard: Test<'a>,
        agree: Uniformity,
    ) -> Attempt<Vec<Node<'a>>> {
        let span = node.span;
        let Kind::Loop(looped) = &mut node.kind else { return Ok(vec![node]) };
        let (source, end) = (looped.source, Span { start: span.end, ..span });
        check_visible_at_end(draft, looped)?;
        draft.has_voting_loop = true;
        let mut nodes = init_before(draft, source, &guard, agree, span)?;
        let cond = cond.filter(|cond| !matches!(written(cond).kind, ExprKind::Int(1..)));
        let first =
            cond.filter(|_| source.form != LoopForm::DoWhile).into_iter().map(Test::Expr).fold(guard, Test::and);
        let (running, flag) = draft.flag("running", first.text(&draft.speller, Precedence::Assignment), false, span);
        nodes.push(flag);

        let mut body = std::mem::take(&mut looped.body.nodes);
        body.extend(source.step.iter().map(|step| Node::simple(text![(step, Precedence::Comma), ";"], end)));
        body.extend(cond.map(|cond| Node::assignment(running, cond, end)));
        let mut deferral = Deferral { flag: Some(running), pairs: Some(holds_barrier), ..Deferral::new(Jump::Break) };
        looped.body.nodes = deferral.remove(draft, body, true, None)?;
        let agree = agree.min(looped.agree).min(deferral.agree);
        looped.head = text![draft.layout.keyword("while"), "__syncthreads_or(", running, "))"];
        (looped.foot, looped.reshaped, looped.agree) = (Text::default(), true, Uniformity::Block);
        self.lift_guarded(draft, &mut looped.body, Test::Flag(running), agree)?;
        Ok(before(nodes, node))
    }
}

fn before<'a>(mut nodes: Vec<Node<'a>>, mut last: Node<'a>) -> Vec<Node<'a>> {
    if let Some(first) = nodes.first_mut() {
        *first = first.clone().leading(&mut last);
    }
    nodes.push(last);
    nodes
}

/// The condition and the step move to the end of the body, where none of their names may mean something else.
pub fn check_visible_at_end(draft: &Draft, looped: &Loop) -> Attempt<()> {
    let body = looped.source.body.loc.span;
    let used: Vec<_> = looped.source.cond.iter().chain(&looped.source.step).flat_map(variables).collect();
    let hides = |inner: VarId| used.iter().any(|var| *var != inner && draft.unit[*var].name == draft.unit[inner].name);
    let is_outermost = |scope: Span| body.contains(scope) && scope.end == body.end;
    if draft.effects.variables.iter().any(|(var, usage)| usage.scope.is_some_and(is_outermost) && hides(*var)) {
        return Err(Refusal::new("the loop's body hides a name that its condition uses", "rename the inner variable"));
    }
    Ok(())
}

/// A `for` loop's first clause, as statements before the loop.
fn init_before<'a>(
    draft: &mut Draft<'a>,
    source: &'a ir::Loop,
    guard: &Test<'a>,
    agree: Uniformity,
    at: Span,
) -> Attempt<Vec<Node<'a>>> {
    let Some(init) = &source.init else { return Ok(Vec::new()) };
    let (mut nodes, guarded) = match &init.kind {
        StmtKind::Expr(expr) => (Vec::new(), vec![Node::simple(text![(expr, Precedence::Comma), ";"], at)]),
        StmtKind::Decl(all) => {
            let text = draft.speller.declaration(init).ok_or_else(Refusal::macro_in_the_way)?;
            let node = Node::new(Kind::Simple { text, stmt: Some(init) }, at);
            if guard.is_true() {
                all.iter().try_for_each(|declarator| widen_scope(draft, declarator.var).map(drop))?;
                return Ok(vec![node]);
            }
            let piece = take_apart(draft, node)?;
            (piece.hoisted, piece.guarded)
        }
        StmtKind::Empty => return Ok(Vec::new()),
        _ => return Err(Refusal::macro_in_the_way()),
    };
    match guard.is_true() || guarded.is_empty() {
        true => nodes.extend(guarded),
        false => nodes.push(Node::guarded(guard.clone(), agree, Body::of(guarded), at)),
    }
    Ok(nodes)
}

/// The flag that every `break` of a body has just cleared.
fn flag_of_breaks(body: &Body) -> Option<NameId> {
    let mut flags = Vec::new();
    for node in body.nodes.iter().filter(|node| node.exits_by(&Jump::Break)) {
        node.for_each(&mut |inner| {
            if let Kind::Jump { jump: Jump::Break, flag, .. } = inner.kind {
                flags.push(flag);
            }
        });
    }
    flags.dedup();
    if let [only] = flags[..] { only } else { None }
}

/// One loop for two with the same head, one in each arm of a branch.
pub fn merge_loops<'a>(
    draft: &mut Draft<'a>,
    test: &Test<'a>,
    then: Site<'a>,
    otherwise: Site<'a>,
    guard: Test<'a>,
) -> Option<Site<'a>> {
    let Site { mut node, agree, .. } = then;
    let (span, other_span) = (node.span, otherwise.node.span);
    let (Kind::Loop(ours), Kind::Loop(theirs)) = (&mut node.kind, otherwise.node.kind) else { return None };
    let is_alike = draft.speller.spell(&ours.head).ok()? == draft.speller.spell(&theirs.head).ok()?;
    let is_uniform = |looped: &Loop| looped.agree == Uniformity::Block && looped.body.exits().is_empty();
    let (own, others) = (counters(draft, ours, span)?, counters(draft, &theirs, other_span)?);
    let outer_variables = |looped: &Loop, own: &[VarId]| {
        let mut found = Vec::new();
        draft.speller.visit(&looped.head, &mut |part| match part {
            ir::Node::Expr(Expr { kind: ExprKind::Var(var), .. }) if !own.contains(var) => found.push(*var),
            _ => {}
        });
        found
    };
    if !is_alike
        || !is_uniform(ours)
        || !is_uniform(&theirs)
        || outer_variables(ours, &own) != outer_variables(&theirs, &others)
    {
        return None;
    }
    draft.effects.shared_counters.extend(own.into_iter().chain(others));
    let mut branch = Node::guarded(test.clone(), agree, Body::of(std::mem::take(&mut ours.body.nodes)), span);
    branch.span.end = other_span.end;
    if let Kind::If(branch) = &mut branch.kind {
        branch.otherwise = Some(Body::of(theirs.body.nodes));
    }
    ours.body.nodes.push(branch);
    Some(Site { node, guard, agree: agree.min(otherwise.agree) })
}
