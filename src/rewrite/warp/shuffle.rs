//! Shuffle: keeps the steps of a reduction or a scan in registers.
//!
//! In `s[t] = f(s[t], s[t + 8])`, lane `t + 8` holds `s[t + 8]`. So each lane loads its slots once, gets the other
//! operands by shuffles, and stores its slots after the last step. Only a lane that reads past the edge of its tile
//! gets another value than before, and the steps are taken only if no such value is ever used.

use rustc_hash::FxHashSet;

use super::reduce::Reduction;
use super::steps::{Access, Step, constant, holds_steps, is_thread_index, only_orders, same};
use super::tails::{Partner, Role, Tail, same_element};
use super::{WARP, lanes_of};
use crate::analysis::{Control, Hazard, Uniformity};
use crate::ir::{self, BinaryOp, Expr, ExprKind, Type, assigned, variables, written};
use crate::project::changeable::Change;
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Body, Kind, NameId, Node, Precedence, Test, Text, TypeName, text};
use crate::source::{Loc, Span};

pub fn use_registers<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>, hazards: &[&Hazard]) {
    let racing = hazards.iter().flat_map(|hazard| [hazard.first.expr, hazard.second.expr]).collect();
    let is_all_known = !draft.function.damaged
        && draft.unseen_calls().next().is_none()
        && draft.program.change_in_other_builds(draft.function.key) <= Some(Change::Type);
    if is_all_known && draft.program.has_one_reading(draft.function.key) {
        Converter { draft, racing }.convert(body, None);
    }
}

struct Converter<'d, 'a> {
    draft: &'d mut Draft<'a>,
    racing: FxHashSet<Loc>,
}

impl<'a> Converter<'_, 'a> {
    /// `guard` is the test that the body stands under.
    fn convert(&mut self, body: &mut Body<'a>, guard: Option<&'a Expr>) {
        let mut index = 0;
        while index < body.nodes.len() {
            let (earlier, nodes) = body.nodes.split_at(index);
            let tile = nodes[0].control.map_or(1, |control| lanes_of(control.together));
            match self.widened(earlier, &nodes[0], tile).or_else(|| self.replaced(earlier, nodes, tile, guard)) {
                Some((length, new)) => {
                    let count = new.len();
                    body.nodes.splice(index..index + length, new);
                    index += count;
                }
                None => {
                    let mut test = match &body.nodes[index].kind {
                        Kind::If(branch) => branch.test.exprs().first().copied(),
                        _ => None,
                    };
                    body.nodes[index].bodies_mut().for_each(|inner| self.convert(inner, test.take()));
                    index += 1;
                }
            }
        }
    }

    /// How many of `nodes` are a tail, and what takes their place.
    fn replaced(
        &mut self,
        earlier: &[Node<'a>],
        nodes: &[Node<'a>],
        tile: u8,
        guard: Option<&'a Expr>,
    ) -> Option<(usize, Vec<Node<'a>>)> {
        let tail = Tail::at(self.draft, nodes, tile, &self.racing)?;
        let nodes = nodes[..tail.length].to_vec();
        // A single branch is better taken from inside.
        if !tail.has_several_steps() || matches!(nodes[..], [Node { kind: Kind::If(_) | Kind::Block(_), .. }]) {
            return None;
        }
        // A lane that sits out the steps may have no slot, unless it has just stored to it.
        let has_slot = |slot| tail.is_stored_by_all(self.draft, slot) || self.is_just_stored(earlier, tail.slots[slot]);
        let suits_all = (0..tail.slots.len()).all(has_slot) && tail.is_exact(self.draft, tile, false);
        let skips_warps =
            |rank| is_thread_index(self.draft, rank) && self.draft.shapes().any(|it| it.threads() > u32::from(WARP));
        let first_lanes = tail.first_lanes(self.draft).filter(|&(rank, count)| {
            tile == WARP && (!suits_all || skips_warps(rank)) && tail.is_exact(self.draft, count, true)
        });
        let is_given = |rank: &Expr, count: u8| {
            matches!(guard.map(|it| &written(it).kind), Some(ExprKind::Binary(BinaryOp::Lt, own, bound))
                if same(self.draft, own, rank) && constant(self.draft, bound) == Some(count.into()))
        };
        let new = match first_lanes {
            Some((rank, WARP)) if is_given(rank, WARP) => self.rewrite(nodes, &tail, WARP),
            Some((rank, count)) => vec![self.narrowed(nodes, &tail, rank, count)],
            None if suits_all => self.rewrite(nodes, &tail, tile),
            None => return None,
        };
        Some((tail.length, new))
    }

    fn is_just_stored(&self, earlier: &[Node<'a>], slot: &Expr) -> bool {
        let effects = &self.draft.effects;
        let mut targets = earlier.iter().rev().map_while(|node| match &node.expr()?.kind {
            ExprKind::Assign { target, .. } if effects.loads(target) => Some(target),
            _ => None,
        });
        targets.any(|target| {
            let since = Span { start: target.loc.span.start, ..slot.loc.span };
            same_element(self.draft, target, slot) && variables(slot).into_iter().all(|var| effects.is_kept(var, since))
        })
    }

    /// The tail under one test for the `count` lanes that take any of its steps.
    fn narrowed(&mut self, mut nodes: Vec<Node<'a>>, tail: &Tail<'a>, rank: &'a Expr, count: u8) -> Node<'a> {
        let (agree, control) = (Uniformity::Lanes(count), nodes[0].control);
        let test = Test::Comparison(text![(rank, Precedence::Shift), " < ", count.to_string()]);
        let guard = Node::guarded(test, agree, Body::default(), tail.span);
        let mut guard = Node { control, span: tail.span, ..guard }.leading(&mut nodes[0]);
        for node in &mut nodes {
            node.home = None;
            node.control = control.map(|it| Control {
                together: it.together.min(agree),
                among_live: it.among_live.min(agree),
                within_function: it.within_function.min(agree),
            });
        }
        let (rewritten, mut new) = (self.rewrite(nodes, tail, count), Vec::new());
        let is_idle = |test: &&Expr| matches!(&written(test).kind, ExprKind::Binary(_, _, bound) if constant(self.draft, bound) == Some(count.into()));
        for node in rewritten {
            match &node.kind {
                Kind::If(branch)
                    if !holds_steps(&node)
                        && branch.test.exprs().iter().all(is_idle)
                        && let [only @ Node { kind: Kind::Simple { .. }, .. }] = &branch.then.nodes[..]
                        && !only.declares()
                        && !self.draft.has_comment(&node)
                        && branch.then.braces.is_none() =>
                {
                    new.push(Node { home: None, control: node.control, ..only.clone() });
                }
                _ => new.push(node),
            }
        }
        guard.bodies_mut().for_each(|body| body.nodes = std::mem::take(&mut new));
        guard
    }

    /// `s[t] = x; if (lane < 16) { steps }`, with the whole tile taking the steps and only the stores left under the
    /// test. The first step's operand is then a register too.
    fn widened(&mut self, earlier: &[Node<'a>], node: &Node<'a>, tile: u8) -> Option<(usize, Vec<Node<'a>>)> {
        let (Kind::If(branch), half, effects) = (&node.kind, tile / 2, &self.draft.effects) else { return None };
        let is_stable = branch.test.exprs().into_iter().all(|test| effects.is_stable(test, node.span));
        if branch.agree != Uniformity::Lanes(half) || branch.otherwise.is_some() || branch.rigid || !is_stable {
            return None;
        }
        let tail = Tail::at(self.draft, &branch.then.nodes, tile, &self.racing)?;
        let is_harmless = |step: &Step| {
            let has_own_counters = step.counters.iter().all(|it| effects.is_local_to(it.var, tail.span));
            !step.sets_variable && step.wider_tile.is_none() && has_own_counters
        };
        // The other half now takes the steps too, so it may be read only before it has taken one.
        let reads_in_time = |(read, slot, partner): (&Access, usize, Partner)| {
            partner.op == BinaryOp::Add
                && (!partner.may_leave(half)
                    || partner.farthest == u32::from(half) && !partner.ascends && tail.is_before_writes(read, slot))
        };
        let holds = tail.length == branch.then.nodes.len()
            && tail.has_several_steps()
            && tail.steps.iter().all(is_harmless)
            && tail.partners().all(reads_in_time)
            && tail.partners().any(|(_, _, partner)| partner.may_leave(half))
            && tail.slots.iter().all(|slot| self.is_just_stored(earlier, slot))
            && tail.is_exact(self.draft, half, true)
            && tail.is_exact(self.draft, tile, false);
        if !holds {
            return None;
        }
        let mut run = branch.then.nodes.clone();
        run.iter_mut().for_each(|inner| (inner.control, inner.home) = (node.control, None));
        let mut new = self.rewrite(run, &tail, tile);
        let mut stores = new.split_off(new.len() - tail.slots.len());
        stores.iter_mut().for_each(|store| store.control = branch.then.nodes[0].control);
        let guard = Node::guarded(branch.test.clone(), branch.agree, Body::of(stores), node.span);
        new.push(Node { control: node.control, ..guard });
        new.splice(..0, self.draft.comments_of(node));
        Some((1, new))
    }

    fn rewrite(&mut self, mut nodes: Vec<Node<'a>>, tail: &Tail<'a>, tile: u8) -> Vec<Node<'a>> {
        let (draft, control, span) = (&mut *self.draft, nodes[0].control, tail.span);
        let stem = if draft.is_available("partial") { "partial" } else { "folded" };
        let register = |slot: &&'a Expr| {
            let array = variables(slot).first().copied().filter(|_| tail.slots.len() > 1);
            let name = draft.fresh(if array.is_some() { "" } else { stem });
            if let Some(array) = array {
                draft.speller.names[name.0] = draft.reserve(&format!("own_{}", draft.unit[array].name));
            }
            (name, draft.type_of(slot))
        };
        let registers: Vec<_> = tail.slots.iter().map(register).collect();
        let ends = [tail.slots[0].loc, tail.slots[registers.len() - 1].loc];
        draft.merged.add(tail.accesses().map(|(access, _)| access.expr.loc), ends, span);
        for (access, role) in tail.accesses() {
            match role.partner {
                None => draft.speller.move_to(access.expr, registers[role.slot].0),
                Some(partner) if !partner.may_leave(tile) => draft.merged.remove(access.expr.loc),
                // It now reads memory only past the edge of the warp, where no lane has its slot.
                Some(partner) if partner.varies && partner.tile(tile) == WARP => {
                    let stores = stores_to(draft, tail.slots[role.slot]);
                    stores.into_iter().for_each(|store| draft.merged.keep_apart(access.expr.loc, store));
                }
                Some(_) => {}
            }
        }
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for (slot, (name, ty)) in tail.slots.iter().zip(&registers) {
            let load = Node::local(*name, ty.clone(), Some(Text::definition(slot)), false, span).leading(&mut nodes[0]);
            let store =
                Node::simple(text![Text::definition(slot), " = ", *name, ";"], Span { start: span.end, ..span });
            loads.push(Node { control, ..load });
            stores.push(Node { control, ..store });
        }
        let reduction = Reduction::of(draft, &nodes, tail, tile);
        let reduced = nodes.split_off(nodes.len() - reduction.as_ref().map_or(0, |it| it.statements));
        let mut body = Body::of(nodes);
        Fetcher { draft, tail, registers: &registers, tile, next_step: 0 }.fetch_in(&mut body);
        body.nodes.extend(reduction.map(|it| it.statement(draft, registers[0].0, &reduced[0])));
        draft.because("keep the steps in a register and shuffle, in the same order of operations");
        loads.into_iter().chain(body.nodes).chain(stores).collect()
    }
}

/// The function's stores to a slot whose address never changes.
fn stores_to(draft: &Draft, slot: &Expr) -> Vec<Loc> {
    let mut found = Vec::new();
    if variables(slot).into_iter().all(|var| draft.effects.is_kept(var, draft.function.span)) {
        ir::Node::Stmt(&draft.function.body).walk_exprs(&mut |expr| {
            found.extend(assigned(expr).filter(|target| same_element(draft, target, slot)).map(|target| target.loc));
        });
    }
    found
}

/// Puts shuffles in the place of the reads of other lanes' slots.
struct Fetcher<'f, 'a> {
    draft: &'f mut Draft<'a>,
    tail: &'f Tail<'a>,
    registers: &'f [(NameId, TypeName<'a>)],
    tile: u8,
    next_step: usize,
}

impl<'a> Fetcher<'_, 'a> {
    fn fetch_in(&mut self, body: &mut Body<'a>) {
        for mut node in std::mem::take(&mut body.nodes) {
            if only_orders(&node) {
                body.nodes.extend(self.draft.comments_of(&node));
                continue;
            }
            if holds_steps(&node) {
                node.bodies_mut().for_each(|inner| self.fetch_in(inner));
            } else {
                let (step, roles) = (&self.tail.steps[self.next_step], &self.tail.roles[self.next_step]);
                self.next_step += 1;
                let mut reads: Vec<_> = step.accesses.iter().zip(roles).collect();
                while let Some(&(first, &Role { slot, partner })) = reads.first() {
                    let is_twin = |read: &mut (&Access, &Role)| {
                        std::ptr::eq(read.0, first) || same_element(self.draft, read.0.expr, first.expr)
                    };
                    let twins: Vec<_> = reads.extract_if(.., is_twin).map(|read| read.0).collect();
                    let local = partner.and_then(|partner| self.fetch(&twins, slot, partner, node.span));
                    body.nodes.extend(local.map(|local| local.leading(&mut node)));
                }
            }
            let is_edited = node.any(&mut |inner| self.draft.speller.moves_within(&inner.code()));
            body.nodes.extend(if is_edited { node.without_macro() } else { vec![node] });
        }
    }

    /// Serves the reads of one element in a step. Gives the declaration that must come before the step, if one must.
    fn fetch(&mut self, reads: &[&Access<'a>], slot: usize, partner: Partner<'a>, at: Span) -> Option<Node<'a>> {
        let (draft, (register, ty), tile) = (&mut *self.draft, &self.registers[slot], partner.tile(self.tile));
        let is_bound = reads.iter().any(|read| read.is_bound);
        if !partner.is_shuffled(tile) && !is_bound {
            return None;
        }
        let name = match partner.op {
            BinaryOp::Add => "shfl_down",
            BinaryOp::Sub => "shfl_up",
            _ => "shfl_xor",
        };
        let distance = partner.distance.map_or_else(|| text![partner.farthest.to_string()], Text::from);
        let in_memory = Text::definition(reads[0].expr);
        let or_memory =
            |near: Text<'a>| text![distance.clone(), " < ", tile.to_string(), " ? ", near, " : ", in_memory.clone()];
        let (is_mixed, is_sure) = (partner.varies && partner.may_leave(tile), reads.iter().any(|read| read.tests == 0));
        let mut value = match partner.is_shuffled(tile) {
            true => super::map::shuffle(draft, tile, name, text![*register, ", ", distance.clone()]),
            false => in_memory.clone(),
        };
        let other = draft.fresh("other");
        let mut spelled = other;
        if is_mixed && is_sure {
            value = or_memory(value);
        } else if is_mixed {
            // Only the lanes that read the memory before may read it now.
            spelled = draft.inline(text!["(", or_memory(text![other]), ")"]);
        }
        let is_promoted = draft.types_of(reads[0].expr).iter().any(|ty| matches!(ty, Type::Int { bytes: ..4, .. }));
        let needs_variable = reads.len() > 1 || !is_sure || is_mixed || is_bound || is_promoted;
        if !needs_variable {
            spelled = draft.inline(value.clone());
        }
        reads.iter().for_each(|read| draft.speller.move_to(read.expr, spelled));
        needs_variable.then(|| Node::local(other, ty.clone(), Some(value), false, at))
    }
}
