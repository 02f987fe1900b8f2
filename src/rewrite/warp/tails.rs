//! Finds the runs of steps in which each lane writes only its own slots, and reads those and its neighbours'.

use rustc_hash::FxHashSet;

use super::WARP;
use super::steps::{Access, Step, constant, is_lane, is_thread_index, same, steps_of};
use crate::ir::{BinaryOp, Expr, ExprKind, Storage, Type, UnaryOp, VarId, variable, variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::inactive::inactive_in;
use crate::rewrite::syntax::{NameId, Node, Text, words};
use crate::source::{Loc, Span};

/// No tail has more statements, and the search for one stays linear.
const MOST_STATEMENTS: usize = 48;

pub struct Tail<'a> {
    /// How many statements it takes.
    pub length: usize,
    pub span: Span,
    pub slots: Vec<&'a Expr>,
    pub steps: Vec<Step<'a>>,
    /// For each step, what each of its accesses is.
    pub roles: Vec<Vec<Role<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Role<'a> {
    pub slot: usize,
    /// `None` for the lane's own element.
    pub partner: Option<Partner<'a>>,
}

/// The element at `own op distance`.
#[derive(Clone, Copy)]
pub struct Partner<'a> {
    pub op: BinaryOp,
    /// `None` where it is the difference of two constant indices.
    pub distance: Option<&'a Expr>,
    pub farthest: u32,
    /// The distance is a loop's counter.
    pub varies: bool,
    /// A loop takes it again at the same distance or a greater one.
    pub ascends: bool,
    /// That of its step.
    wider_tile: Option<u8>,
}

impl Partner<'_> {
    /// The lanes among which it is fetched, in a tail that is taken by tiles of that size.
    pub fn tile(&self, tile: u8) -> u8 {
        self.wider_tile.unwrap_or(tile)
    }

    pub fn may_leave(&self, tile: u8) -> bool {
        self.farthest >= u32::from(self.tile(tile))
    }

    pub fn is_shuffled(&self, tile: u8) -> bool {
        self.varies || !self.may_leave(tile)
    }
}

impl<'a> Tail<'a> {
    /// The longest that starts with the first of `nodes`.
    pub fn at(draft: &Draft<'a>, nodes: &[Node<'a>], tile: u8, racing: &FxHashSet<Loc>) -> Option<Self> {
        let mut statements = nodes.iter().take(MOST_STATEMENTS).map_while(|node| steps_of(draft, node, tile, &[]));
        let first = statements.next().filter(|first| !first.is_empty())?;
        let mut statements: Vec<_> = std::iter::once(first).chain(statements).collect();
        loop {
            let accesses =
                || statements.iter().flatten().flat_map(|step| step.accesses.iter().map(move |it| (step, it)));
            let mut slots: Vec<&Expr> = Vec::new();
            for (_, write) in accesses().filter(|(_, access)| access.assignment.is_some()) {
                let is_raced = |(step, read): (&Step<'a>, &Access<'a>)| {
                    racing.contains(&read.expr.loc) && partner(draft, write.expr, read, step).is_some()
                };
                if !slots.iter().any(|slot| same_element(draft, slot, write.expr)) && accesses().any(is_raced) {
                    slots.push(write.expr);
                }
            }
            let roles_of = |step: &Step<'a>| -> Option<Vec<_>> {
                step.accesses.iter().map(|access| role(draft, &slots, access, step)).collect()
            };
            let roles: Vec<Vec<_>> = statements.iter().map_while(|it| it.iter().map(roles_of).collect()).collect();
            roles.first()?.iter().flatten().find(|role| role.partner.is_some())?;
            let writes = |steps: &Vec<Step>| steps.iter().flat_map(|it| &it.accesses).any(|it| it.assignment.is_some());
            let length = statements[..roles.len()].iter().rposition(writes)? + 1;
            if length == statements.len() {
                let span = Span { end: nodes[length - 1].span.end, ..nodes[0].span };
                let (steps, roles) =
                    (statements.into_iter().flatten().collect(), roles.into_iter().flatten().collect());
                return Some(Self { length, span, slots, steps, roles });
            }
            statements.truncate(length);
        }
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Access<'a>, &Role<'a>)> {
        self.steps.iter().zip(&self.roles).flat_map(|(step, roles)| step.accesses.iter().zip(roles))
    }

    pub fn partners(&self) -> impl Iterator<Item = (&Access<'a>, usize, Partner<'a>)> {
        self.accesses().filter_map(|(access, role)| Some((access, role.slot, role.partner?)))
    }

    pub fn has_several_steps(&self) -> bool {
        let steps = self.roles.iter().filter(|roles| roles.iter().any(|role| role.partner.is_some()));
        steps.count() > 1 || self.partners().any(|(_, _, partner)| partner.varies)
    }

    pub fn is_before_writes(&self, read: &Access, slot: usize) -> bool {
        let mut earlier = self.accesses().take_while(|(access, _)| !std::ptr::eq(access.expr, read.expr));
        earlier.all(|(access, role)| role.slot != slot || access.assignment.is_none())
    }

    /// For steps that are each under `rank < bound`, where the rank counts a warp's lanes from 0: the rank, and the
    /// greatest bound. The lanes below that all have their slots.
    pub fn first_lanes(&self, draft: &Draft<'a>) -> Option<(&'a Expr, u8)> {
        let guard_of = |step: &Step<'a>| {
            let ExprKind::Binary(BinaryOp::Lt, rank, bound) = &written(step.guard?).kind else { return None };
            let counter = step.counters.iter().find(|counter| Some(counter.var) == variable(bound));
            let is_own = step.counters.iter().all(|counter| draft.effects.is_local_to(counter.var, self.span));
            Some((&**rank, counter.map(|counter| counter.greatest).or(constant(draft, bound)).filter(|_| is_own)?))
        };
        let guards: Vec<_> = self.steps.iter().map(guard_of).collect::<Option<_>>()?;
        let (rank, count) = guards.iter().copied().max_by_key(|guard| guard.1)?;
        let is_stored = |slot: usize| {
            let widest =
                self.sure_steps(draft).filter(|(step, _)| guard_of(step).is_some_and(|guard| guard.1 == count));
            let mut accesses = widest.flat_map(|(step, roles)| step.accesses.iter().zip(roles));
            accesses.any(|(access, role)| role.slot == slot && access.assignment.is_some() && access.tests == 1)
        };
        let holds = count.is_power_of_two()
            && count <= WARP.into()
            && (is_thread_index(draft, rank) || is_lane(draft, rank))
            && draft.effects.is_stable(rank, self.span)
            && guards.iter().all(|guard| same(draft, guard.0, rank))
            && (0..self.slots.len()).all(is_stored);
        holds.then_some((rank, count as u8))
    }

    /// The steps that no block skips. Where all are under tests such as `THREADS >= 2`, a whole tile passes the lowest.
    fn sure_steps(&self, draft: &Draft) -> impl Iterator<Item = (&Step<'a>, &Vec<Role<'a>>)> {
        let is_graded = self.steps.iter().all(|step| step.accesses.is_empty() || !step.block_tests.is_empty());
        let is_size_test = move |test: &&Expr| {
            matches!(&written(test).kind, ExprKind::Binary(BinaryOp::Ge | BinaryOp::Gt, _, least)
                if constant(draft, least).is_some_and(|least| least <= WARP.into()))
        };
        let is_sure = move |step: &Step| step.block_tests.iter().all(|test| is_graded && is_size_test(test));
        self.steps.iter().zip(&self.roles).filter(move |(step, _)| is_sure(step))
    }

    /// Whether every lane that gets to the tail stores to the slot, or would for some data.
    pub fn is_stored_by_all(&self, draft: &Draft, slot: usize) -> bool {
        self.sure_steps(draft).any(|(step, roles)| {
            let compares_partner = step.guard.is_some_and(|guard| match &written(guard).kind {
                ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge, left, right) => {
                    let is_side = |it: &Access| [left, right].iter().any(|side| std::ptr::eq(written(side), it.expr));
                    step.accesses.iter().zip(roles).any(|(access, role)| role.partner.is_some() && is_side(access))
                }
                _ => false,
            });
            step.accesses.iter().zip(roles).any(|(access, role)| {
                role.slot == slot && access.assignment.is_some() && access.tests <= usize::from(compares_partner)
            })
        })
    }

    /// Whether registers and shuffles within tiles of that size give every value that is used. `is_alone` says that no
    /// other tile of the warp takes the steps.
    pub fn is_exact(&self, draft: &Draft<'a>, tile: u8, is_alone: bool) -> bool {
        let facts = draft.program.facts;
        let slot_at = |loc: Loc| self.accesses().find(|it| it.0.expr.loc == loc).map(|it| it.1.slot);
        let hazards = || draft.hazards.iter().map(|&at| &facts.hazards[at]);
        let may_alias = hazards().any(|it| {
            slot_at(it.first.expr).zip(slot_at(it.second.expr)).is_some_and(|(first, second)| first != second)
        });
        let is_sound = |(read, slot, partner): (&Access, usize, Partner)| {
            let (loc, tile) = (read.expr.loc, partner.tile(tile));
            // Another tile of the warp may have finished, and stored its slots.
            let is_apart = || hazards().all(|it| it.first.expr != loc || slot_at(it.second.expr).is_none());
            let stays_inside = facts
                .borrows
                .get(&loc)
                .is_none_or(|borrow| borrow.crosses & tile == 0 && slot_at(borrow.store) == Some(slot));
            let is_unwritten =
                || !partner.varies && !partner.ascends && self.is_before_writes(read, slot) && is_apart();
            let may_stay_in_memory =
                (tile == WARP || is_alone || is_unwritten()) && (!read.is_bound || read.tests == 0);
            stays_inside && (may_stay_in_memory || !partner.may_leave(tile))
        };
        let widest = self.partners().map(|(_, _, partner)| partner.tile(tile)).fold(tile, u8::max);
        let whole_tiles = draft.shapes().all(|shape| shape.threads() % u32::from(widest) == 0);
        tile >= 4
            && whole_tiles
            && !may_alias
            && !self.steps.iter().any(|step| step.divides)
            && !self.is_read_in_another_build(draft)
            && self.partners().all(is_sound)
            && (0..self.slots.len()).all(|slot| self.fits_register(draft, slot))
            && self.steps.iter().zip(&self.roles).all(|(step, roles)| reads_first(step, roles))
            && self.can_be_spelled(draft)
    }

    fn is_read_in_another_build(&self, draft: &Draft<'a>) -> bool {
        let bases: Vec<_> = self.slots.iter().filter_map(|slot| variables(slot).first().copied()).collect();
        let is_slots = |var: &&VarId| bases.contains(var) || draft.unit[**var].storage == Storage::Shared;
        let names: Vec<_> =
            draft.effects.variables.keys().filter(is_slots).map(|var| draft.unit[*var].name.as_bytes()).collect();
        let mut later = inactive_in(draft.unit, draft.function).filter(|region| region.end > self.span.start);
        later.any(|region| words(draft.speller.sources.bytes(region)).any(|word| names.contains(&word)))
    }

    fn fits_register(&self, draft: &Draft<'a>, slot: usize) -> bool {
        let element = self.slots[slot];
        let is_number = |ty: &&Type| match ty {
            Type::Int { .. } | Type::Float { .. } => true,
            Type::Unknown => variables(element).first().is_some_and(|var| draft.unit[*var].volatile),
            _ => false,
        };
        let is_fixed = |var| draft.effects.is_kept(var, self.span) && !self.span.contains(draft.unit[var].loc.span);
        let is_product = |assignment: &Expr| match &assignment.kind {
            ExprKind::Assign { op: Some(op), .. } => *op == BinaryOp::Mul,
            ExprKind::Assign { value, .. } => matches!(value.bare().kind, ExprKind::Binary(BinaryOp::Mul, ..)),
            _ => false,
        };
        // In a register, a product could be fused with the next addition.
        let mut products = self.accesses().filter_map(|it| it.0.assignment).map(is_product);
        let is_one_kind = products.next().is_none_or(|first| products.all(|product| product == first));
        let types = draft.types_of(element);
        types.iter().all(is_number)
            && variables(element).into_iter().all(is_fixed)
            && (is_one_kind || types.iter().all(|ty| matches!(ty, Type::Int { .. })))
    }

    /// A macro's text may not come apart at the accesses.
    fn can_be_spelled(&self, draft: &Draft<'a>) -> bool {
        let mut trial = draft.speller.clone();
        let name = NameId(trial.names.len());
        trial.names.push("register".into());
        self.accesses().for_each(|(access, _)| trial.move_to(access.expr, name));
        let code = self.steps.iter().map(|step| step.code.clone());
        let distances = self.partners().filter_map(|(_, _, partner)| partner.distance);
        let elements = self.accesses().map(|(access, _)| Text::definition(access.expr));
        distances.map(Text::from).chain(code).chain(elements).all(|text| trial.spell(&text).is_ok())
    }
}

/// Whether a step has read its neighbours' elements before it writes its own, so that it may fetch them at its start.
fn reads_first(step: &Step, roles: &[Role]) -> bool {
    roles.iter().enumerate().filter(|(_, role)| role.partner.is_some()).all(|(at, read)| {
        step.accesses[..at]
            .iter()
            .zip(roles)
            .all(|(access, role)| access.assignment.is_none() || role.slot != read.slot)
    })
}

fn role<'a>(draft: &Draft<'a>, slots: &[&'a Expr], access: &Access<'a>, step: &Step) -> Option<Role<'a>> {
    if let Some(slot) = slots.iter().position(|slot| same_element(draft, slot, access.expr)) {
        return Some(Role { slot, partner: None });
    }
    let partners = slots.iter().enumerate().filter_map(|(slot, own)| Some((slot, partner(draft, own, access, step)?)));
    partners.min_by_key(|(_, partner)| partner.farthest).map(|(slot, partner)| Role { slot, partner: Some(partner) })
}

/// The base and the index of `a[i]`, or of `*a`, which has none.
fn parts(element: &Expr) -> Option<(&Expr, Option<&Expr>)> {
    match &element.kind {
        ExprKind::Index { base, index } => Some((base, Some(index))),
        ExprKind::Unary(UnaryOp::Deref, base) => Some((base, None)),
        _ => None,
    }
}

pub fn same_element(draft: &Draft, a: &Expr, b: &Expr) -> bool {
    parts(a).zip(parts(b)).is_some_and(|((a, i), (b, j))| {
        let is_same_index = match (i, j) {
            (Some(i), Some(j)) => same(draft, i, j),
            _ => i.or(j).is_none_or(|index| constant(draft, index) == Some(0)),
        };
        is_same_index && same(draft, a, b)
    })
}

fn partner<'a>(draft: &Draft<'a>, slot: &'a Expr, read: &Access<'a>, step: &Step) -> Option<Partner<'a>> {
    let ((base, own), (other_base, Some(other))) = (parts(slot)?, parts(read.expr)?) else { return None };
    let (op, distance) = match (own.map_or(Some(0), |own| constant(draft, own)), &written(other).kind) {
        (Some(own), _) if own > 0 => {
            let farthest = constant(draft, other)?.checked_sub(own)?;
            let partner = Partner {
                op: BinaryOp::Add,
                distance: None,
                farthest,
                varies: false,
                ascends: !step.counters.is_empty(),
                wider_tile: step.wider_tile,
            };
            return (farthest > 0 && read.assignment.is_none() && same(draft, base, other_base)).then_some(partner);
        }
        (Some(_), _) => (BinaryOp::Add, other),
        (None, ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::BitXor), left, right)) => {
            match (same(draft, own?, left), *op != BinaryOp::Sub && same(draft, own?, right)) {
                (true, _) => (*op, &**right),
                (_, true) => (*op, &**left),
                _ => return None,
            }
        }
        _ => return None,
    };
    let counter = variable(distance).and_then(|var| step.counters.iter().find(|counter| counter.var == var));
    let farthest = counter.map(|counter| counter.greatest).or_else(|| constant(draft, distance))?;
    let is_lane = op != BinaryOp::BitXor || is_thread_index(draft, own?);
    let ascends = step.counters.len() > usize::from(counter.is_some_and(|counter| counter.descends));
    let (varies, wider_tile) = (counter.is_some(), step.wider_tile);
    let partner = Partner { op, distance: Some(distance), farthest, varies, ascends, wider_tile };
    (farthest > 0 && is_lane && read.assignment.is_none() && same(draft, base, other_base)).then_some(partner)
}
