//! Gives each site its lanes: a tile where one gets there whole, and otherwise a mask.
//!
//! A mask is exactly the lanes that ran together in lock step. It comes from a ballot ahead of each branch, each
//! trip of a loop and each jump on the way, and a function that part of a warp enters takes it as a parameter.

use super::map::{ballot, can_partition, map_site, mask_text, sync};
use super::raise::raise_syncs;
use super::survey::Survey;
use super::{FULL_MASK, Lanes, Task, WARP, lanes_of};
use crate::analysis::Uniformity;
use crate::ir::{self, Expr, ExprKind, LoopForm, StmtKind, assigned, condition_of, operands, variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::lift::{Deferral, check_visible_at_end, remove_gotos, to_branches, without_init};
use crate::rewrite::parameter::add_parameter;
use crate::rewrite::program::Barrier;
use crate::rewrite::syntax::{Body, Jump, Kind, Loop, NameId, Node, Precedence, Test, Text, TypeName, WarpSync, text};
use crate::rewrite::{Attempt, Refusal, loc_of};
use crate::source::Span;

const WHOLE: Lanes = Lanes::Tile(WARP);

/// If the function now takes a mask, returns the narrowest tile that callers may pass for it.
pub fn name_lanes<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) -> Attempt<Option<u8>> {
    raise_syncs(draft, body)?;
    let entering = match draft.has_idle_threads {
        true => WARP,
        false => lanes_of(draft.program.entry(draft.function, draft.exits_deferred)),
    };
    let mut pass = Masks { survey: Survey::default(), loop_mask: None };
    pass.survey.body(draft, body, entering);
    let StmtKind::Block(stmts) = &draft.function.body.kind else { return Err(Refusal::macro_in_the_way()) };
    let is_opaque = body.braces.is_none();
    let initialisers = stmts.iter().filter(|stmt| matches!(stmt.kind, StmtKind::MemberInit { .. }) && !is_opaque);
    initialisers.clone().for_each(|stmt| pass.survey.expr(draft, ir::Node::Stmt(stmt), entering));

    let need = body.nodes.iter().filter_map(|node| pass.survey.lack_in(draft, node)).max().filter(|_| entering < WARP);
    let mut lanes = WHOLE;
    if need.is_some() {
        let (name, mask) = (draft.reserve("mask"), draft.fresh(""));
        add_parameter(draft, "unsigned", &name, FULL_MASK)?;
        draft.speller.names[mask.0] = name;
        draft.because("take the lanes that call as a parameter");
        lanes = Lanes::Mask(mask);
    }
    for stmt in initialisers {
        let exact = Some(lanes).filter(|_| entering == WARP);
        pass.expr(draft, ir::Node::Stmt(stmt), exact, &mut None)?;
    }
    pass.body(draft, body, lanes)?;
    Ok(need)
}

struct Masks {
    survey: Survey,
    /// The lanes that are still in the innermost loop, where they leave it at different times.
    loop_mask: Option<NameId>,
}

/// The ballots that a statement's `&&`, `||` and `?:` need ahead of it.
struct Prelude<'a> {
    nodes: Vec<Node<'a>>,
    lanes: Lanes,
    guard: Test<'a>,
    statement: Span,
    /// The target of the assignment that the statement is, which is written last.
    target: Option<Span>,
}

fn no_mask() -> Refusal {
    Refusal::new(
        "part of the warp gets here, and there is no place ahead of the branch for a ballot",
        "move the call into an `if` statement of its own, and run warpmend again",
    )
}

impl Masks {
    fn lacks<'a>(&self, draft: &Draft<'a>, nodes: &[Node<'a>]) -> bool {
        nodes.iter().any(|node| self.survey.lack_in(draft, node).is_some())
    }

    /// Whether an expression has a site that needs its lanes, and not those of a further branch in it.
    fn lacks_itself(&self, draft: &Draft, expr: &Expr) -> bool {
        let is_unparted = |operand: &&Expr| condition_of(expr, operand).is_none_or(|it| draft.agreement(it.0) == WARP);
        self.survey.lack(draft, ir::Node::Expr(expr)).is_some()
            || matches!(expr.kind, ExprKind::Statements(_))
            || operands(expr).into_iter().filter(is_unparted).any(|operand| self.lacks_itself(draft, operand))
    }

    /// `lanes` is exact wherever a site needs it to be.
    fn body<'a>(&mut self, draft: &mut Draft<'a>, body: &mut Body<'a>, mut lanes: Lanes) -> Attempt<()> {
        remove_gotos(draft, body, Uniformity::WARP, &|draft, node| self.survey.lack_in(draft, node).is_some())?;
        let mut pending = std::mem::take(&mut body.nodes);
        pending.reverse();
        while let Some(mut node) = pending.pop() {
            if node.control.is_some_and(|control| draft.present(control) == WARP) && self.loop_mask.is_none() {
                lanes = WHOLE;
            }
            if node.agree() < Uniformity::WARP && self.lacks(draft, std::slice::from_ref(&node)) {
                node = without_init(draft, node);
            }
            let is_ragged = matches!(node.kind, Kind::Loop(_)) && self.lacks(draft, std::slice::from_ref(&node));
            let partings = draft.partings(node.exits()).into_iter().map(|exit| exit.0);
            let mut felt = partings.filter(|jump| {
                is_ragged || (*jump == Jump::Break && self.loop_mask.is_some()) || self.lacks(draft, &pending)
            });
            let jump = felt.next();
            if let Some(jump) = jump.clone().filter(|jump| !is_guard_clause(&node, jump)) {
                pending.extend(surface(draft, node, jump)?.into_iter().rev());
                continue;
            }
            if let Kind::Switch(switch) = &node.kind
                && self.lacks(draft, &switch.body.nodes)
                && (switch.agree < Uniformity::WARP || !draft.partings(switch.body.exits()).is_empty())
            {
                let mut nodes = to_branches(draft, &node, (**switch).clone())?;
                nodes.iter_mut().take(1).for_each(|first| first.lead = node.lead);
                pending.extend(nodes.into_iter().rev());
                continue;
            }

            let mut ahead = Vec::new();
            match &mut node.kind {
                Kind::Sync(own) => {
                    let lanes = if own.together >= own.lanes { Lanes::Tile(own.together) } else { lanes };
                    node.kind = Kind::Simple { text: text![sync(draft, lanes, false), ";"], stmt: None };
                }
                Kind::Loop(_) => self.looped(draft, &mut node, lanes, &mut ahead)?,
                Kind::If(_) => lanes = self.branch(draft, &mut node, lanes, jump, &mut ahead)?,
                _ => {
                    self.own(draft, &node, lanes, &mut ahead)?;
                    let outer = self.loop_mask.take_if(|_| matches!(node.kind, Kind::Switch(_)));
                    node.bodies_mut().try_for_each(|inner| self.body(draft, inner, lanes))?;
                    self.loop_mask = self.loop_mask.or(outer);
                }
            }
            if let Some(first) = ahead.first_mut() {
                *first = first.clone().leading(&mut node);
            }
            body.nodes.extend(ahead);
            body.nodes.push(node);
        }
        Ok(())
    }

    /// Returns the lanes that go on after the `if`, which are fewer if its first arm ends in `jump`.
    fn branch<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        node: &mut Node<'a>,
        lanes: Lanes,
        jump: Option<Jump>,
        ahead: &mut Vec<Node<'a>>,
    ) -> Attempt<Lanes> {
        self.own(draft, node, lanes, ahead)?;
        let at = node.span;
        let Kind::If(branch) = &mut node.kind else { return Ok(lanes) };
        let parts = branch.agree < Uniformity::WARP;
        let then_lacks = parts && self.lacks(draft, &branch.then.nodes);
        let else_lacks = parts && branch.otherwise.as_ref().is_some_and(|arm| self.lacks(draft, &arm.nodes));
        let (mut then, mut otherwise, mut after) = (lanes, lanes, lanes);
        if then_lacks || else_lacks || jump.is_some() {
            if branch.rigid {
                return Err(no_mask());
            }
            let (test, flag) = draft.repeatable(branch.test.clone(), Span { end: at.start, ..at });
            branch.head = branch.head.take().filter(|_| flag.is_none());
            branch.test = test.clone();
            ahead.extend(flag);
            if then_lacks {
                then = self.part(draft, lanes, &test, &branch.then, at, ahead);
            }
            match (self.loop_mask, &jump, &branch.otherwise) {
                (Some(mask), Some(Jump::Break), _) => {
                    ahead.push(Node::assignment(mask, ballot(draft, Lanes::Mask(mask), &test.negated()), at));
                    (otherwise, after) = (Lanes::Mask(mask), Lanes::Mask(mask));
                }
                (_, Some(_), _) => {
                    after = new_mask(draft, lanes, &test.negated(), at, ahead);
                    otherwise = after;
                }
                (_, None, Some(arm)) if else_lacks => {
                    otherwise = self.part(draft, lanes, &test.negated(), arm, at, ahead)
                }
                _ => {}
            }
        }
        self.body(draft, &mut branch.then, then)?;
        branch.otherwise.iter_mut().try_for_each(|arm| self.body(draft, arm, otherwise))?;
        Ok(after)
    }

    /// The lanes of an arm: a partition if all that it lacks is a `coalesced_group`, and otherwise a mask.
    fn part<'a>(
        &self,
        draft: &mut Draft<'a>,
        lanes: Lanes,
        test: &Test<'a>,
        arm: &Body<'a>,
        at: Span,
        ahead: &mut Vec<Node<'a>>,
    ) -> Lanes {
        let is_group = |part| {
            draft.tasks.get(&loc_of(part)) == Some(&Task::Members)
                && matches!(part, ir::Node::Expr(expr) if matches!(draft.unit[expr.ty], ir::Type::Group(_)))
        };
        if lanes != WHOLE || !can_partition(draft) || !arm.nodes.iter().any(|node| draft.owns(node, &is_group)) {
            return new_mask(draft, lanes, test, at, ahead);
        }
        let (name, prefix) = (draft.fresh("members"), draft.namespace());
        let value = text![
            &*prefix,
            "::binary_partition(",
            draft.tile(WARP, None, false),
            ", ",
            test.text(&draft.speller, Precedence::Assignment),
            ")"
        ];
        ahead.push(Node::local(name, TypeName::named(text![prefix, "::coalesced_group"]), Some(value), true, at));
        Lanes::Partition(name)
    }

    fn looped<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        node: &mut Node<'a>,
        lanes: Lanes,
        ahead: &mut Vec<Node<'a>>,
    ) -> Attempt<()> {
        let (at, lacks) = (node.span, self.lacks(draft, std::slice::from_ref(node)));
        let Kind::Loop(looped) = &mut node.kind else { return Ok(()) };
        let partings = draft.partings(looped.body.exits());
        let is_ragged = lacks && (looped.agree < Uniformity::WARP || partings.iter().any(|exit| exit.0 == Jump::Break));
        let (outer, mut inside) = (self.loop_mask.take(), lanes);
        if is_ragged {
            if looped.body.exits().iter().any(|exit| exit.0 == Jump::Continue) {
                looped.body.nodes =
                    Deferral::new(Jump::Continue).remove_all(draft, std::mem::take(&mut looped.body.nodes))?;
            }
            if looped.agree < Uniformity::WARP {
                open_loop(draft, looped, at)?;
            }
            draft.has_voting_loop = true;
            let mask = draft.fresh("looping");
            ahead.push(Node::local(mask, TypeName::builtin("unsigned"), Some(mask_text(draft, lanes)), false, at));
            (self.loop_mask, inside) = (Some(mask), Lanes::Mask(mask));
            draft.because("vote on each trip for the lanes that are still in the loop");
        }
        // Other lanes may take a branch on the next trip, and the ballots between the two order no memory.
        let is_masked_sync = |node: &Node| matches!(&node.kind, Kind::Sync(sync) if sync.together < sync.lanes);
        let is_in_branch =
            |node: &Node| node.agree() < Uniformity::WARP && node.any(&mut |inner| is_masked_sync(inner));
        let syncs_all = |node: &Node| {
            let barrier = node.expr().and_then(|expr| draft.program.barrier(draft.unit, ir::Node::Expr(expr)));
            matches!(node.kind, Kind::Sync(_)) || barrier == Some(Barrier::Plain)
        };
        let nodes = &mut looped.body.nodes;
        if nodes.iter().any(is_in_branch) && !nodes.iter().any(syncs_all) {
            nodes.insert(0, Node::new(Kind::Sync(WarpSync { lanes: WARP, must_leave: None, together: 1 }), at));
        }
        for root in draft.speller.roots(&node.code()) {
            self.expr(draft, root, Some(inside), &mut None)?;
        }
        node.bodies_mut().try_for_each(|body| self.body(draft, body, inside))?;
        self.loop_mask = outer;
        Ok(())
    }

    fn own<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        node: &Node<'a>,
        lanes: Lanes,
        ahead: &mut Vec<Node<'a>>,
    ) -> Attempt<()> {
        let roots = draft.speller.roots(&node.code());
        let target = node.expr().and_then(assigned).map(|target| target.loc.span);
        let is_one = roots.len() == 1 && !draft.open_roots(node).is_empty();
        let statement = draft.open_roots(node).first().map_or(node.span, |root| root.loc.span);
        let mut prelude = is_one.then_some(Prelude { nodes: Vec::new(), lanes, guard: Test::TRUE, statement, target });
        roots.into_iter().try_for_each(|root| self.expr(draft, root, Some(lanes), &mut prelude))?;
        ahead.extend(prelude.into_iter().flat_map(|prelude| prelude.nodes));
        Ok(())
    }

    /// `lanes` is `None` under a branch for which there is no ballot.
    fn expr<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        part: ir::Node<'a>,
        lanes: Option<Lanes>,
        prelude: &mut Option<Prelude<'a>>,
    ) -> Attempt<()> {
        let loc = loc_of(part);
        let is_site = match part {
            ir::Node::Expr(expr) => matches!(expr.kind, ExprKind::Call(_)),
            ir::Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Asm(_)),
        };
        if let Some(&task) = draft.tasks.get(&loc).filter(|_| is_site) {
            let tile = self.survey.together.get(&loc).copied().filter(|together| *together >= task.need());
            map_site(draft, part, task, tile.map(Lanes::Tile).or(lanes).ok_or_else(no_mask)?)?;
        }
        let mut children = Vec::new();
        part.children(&mut |child| children.push(child));
        for child in children {
            let (parent, operand) = match (part, child) {
                (ir::Node::Expr(parent), ir::Node::Expr(operand)) => (parent, operand),
                (
                    ir::Node::Stmt(ir::Stmt {
                        kind: StmtKind::If { .. } | StmtKind::Loop(_) | StmtKind::Switch { .. },
                        ..
                    }),
                    _,
                ) => {
                    self.expr(draft, child, None, &mut None)?;
                    continue;
                }
                _ => {
                    self.expr(draft, child, lanes, prelude)?;
                    continue;
                }
            };
            let is_moved =
                draft.speller.moved_to(operand).is_some() && !std::ptr::eq(written(parent), written(operand));
            if is_moved || draft.dropped.iter().any(|dropped| std::ptr::eq(*dropped, operand)) {
                continue;
            }
            let mut lacks = false;
            draft.speller.visit_from(child, &mut |inner| lacks |= self.survey.lack(draft, inner).is_some());
            match condition_of(parent, operand).filter(|_| lacks) {
                Some((cond, taken)) => self.conditional(draft, operand, (cond, taken), lanes, prelude)?,
                None => self.expr(draft, child, lanes, prelude)?,
            }
        }
        Ok(())
    }

    fn conditional<'a>(
        &mut self,
        draft: &mut Draft<'a>,
        operand: &'a Expr,
        (cond, taken): (&'a Expr, bool),
        lanes: Option<Lanes>,
        prelude: &mut Option<Prelude<'a>>,
    ) -> Attempt<()> {
        let is_written_first = |ahead: &Prelude, var| {
            let writes = draft.effects.variables.get(&var).into_iter().flat_map(|usage| &usage.writes);
            writes.into_iter().any(|write| {
                ahead.statement.contains(*write) && Some(*write) != ahead.target && !cond.loc.span.contains(*write)
            })
        };
        let can_vote = |ahead: &&mut Prelude| !variables(cond).into_iter().any(|var| is_written_first(ahead, var));
        let Some(ahead) = prelude.as_mut().filter(can_vote) else {
            return self.expr(
                draft,
                ir::Node::Expr(operand),
                lanes.filter(|_| draft.agreement(cond) == WARP),
                &mut None,
            );
        };
        if draft.speller.moved_to(cond).is_none() && (!draft.effects.is_pure(cond) || draft.effects.loads(cond)) {
            let value = match ahead.guard.is_true() {
                true => Text::definition(cond),
                false => text![
                    ahead.guard.text(&draft.speller, Precedence::And),
                    " && ",
                    Text::definition(cond).at(Precedence::And)
                ],
            };
            let (name, flag) = draft.flag("taken", value, true, ahead.statement);
            draft.speller.move_to(cond, name);
            ahead.nodes.push(flag);
        }
        let test = if taken { Test::Expr(cond) } else { Test::Expr(cond).negated() };
        let inner = ahead.guard.clone().and(test);
        let outer = std::mem::replace(&mut ahead.guard, inner);
        let lanes = match draft.agreement(cond) {
            WARP => lanes,
            _ if !self.lacks_itself(draft, operand) => None,
            _ => Some(new_mask(draft, ahead.lanes, &ahead.guard, ahead.statement, &mut ahead.nodes)),
        };
        self.expr(draft, ir::Node::Expr(operand), lanes, prelude)?;
        prelude.iter_mut().for_each(|ahead| ahead.guard = outer.clone());
        Ok(())
    }
}

fn new_mask<'a>(draft: &mut Draft<'a>, lanes: Lanes, test: &Test<'a>, at: Span, ahead: &mut Vec<Node<'a>>) -> Lanes {
    let (mask, value) = (draft.fresh("mask"), ballot(draft, lanes, test));
    ahead.push(Node::local(mask, TypeName::builtin("unsigned"), Some(value), true, at));
    draft.because("take the mask from a ballot before the branch");
    Lanes::Mask(mask)
}

/// `if (c) { ...; jump; }`, with no other way out.
fn is_guard_clause(node: &Node, jump: &Jump) -> bool {
    matches!(&node.kind, Kind::If(branch) if branch.then.last_jump() == Some(jump) && node.exits().len() == 1)
}

/// Puts off the jumps inside a statement to a guard clause after it, where all its lanes can vote first.
fn surface<'a>(draft: &mut Draft<'a>, node: Node<'a>, jump: Jump) -> Attempt<Vec<Node<'a>>> {
    let (start, end) = (node.span, Span { start: node.span.end, ..node.span });
    if matches!(jump, Jump::Goto(_)) && matches!(node.kind, Kind::Jump { .. }) {
        return Err(no_mask());
    }
    let mut deferral = Deferral::new(jump);
    let mut nodes: Vec<_> = deferral.declare_result(draft, start)?.into_iter().collect();
    let (inner, mut deferral) = deferral.remove_and_declare(draft, vec![node], true)?;
    nodes.extend(inner);
    deferral.agree = deferral.agree.min(Uniformity::Lanes(WARP / 2));
    nodes.push(deferral.resume(draft, None, end));
    Ok(nodes)
}

/// Makes a loop's condition a guard clause of its body.
fn open_loop<'a>(draft: &mut Draft<'a>, looped: &mut Loop<'a>, at: Span) -> Attempt<()> {
    let source = looped.source;
    let cond =
        source.cond.as_ref().filter(|_| source.form != LoopForm::Range && !looped.reshaped).ok_or_else(no_mask)?;
    let end = if source.form == LoopForm::DoWhile { Span { start: at.end, ..at } } else { source.body.loc.span };
    let (mut exit, mut test) = (Vec::new(), Test::Expr(cond));
    if !draft.effects.is_pure(cond) || draft.effects.loads(cond) {
        let (more, flag) = draft.flag("more", text![cond], true, end);
        exit.push(flag);
        test = Test::Flag(more);
    }
    exit.push(Node::guarded(test.negated(), looped.agree, Body::of(vec![Node::jump(Jump::Break, None, end)]), end));
    let mut init = text![";"];
    if source.form == LoopForm::DoWhile {
        check_visible_at_end(draft, looped)?;
        looped.body.nodes.extend(exit);
    } else {
        looped.body.nodes.splice(..0, exit);
    }
    match source.init.as_ref().map(|init| (init, &init.kind)) {
        Some((_, StmtKind::Expr(expr))) => init = text![(expr, Precedence::Comma), ";"],
        Some((stmt, StmtKind::Decl(_))) => {
            init = draft.speller.declaration(stmt).ok_or_else(Refusal::macro_in_the_way)?
        }
        _ => {}
    }
    let step = source.step.as_ref().map(|step| text![" ", (step, Precedence::Comma)]).unwrap_or_default();
    looped.head = text![draft.layout.keyword("for"), init, ";", step, ")"];
    (looped.foot, looped.reshaped) = (Text::default(), true);
    Ok(())
}
