//! Checks that the threads at a site are the ones that it names, and finds a witness where they are not.

use super::Interpreter;
use super::flow::{Exit, Step};
use super::value::Party;
use crate::analysis::domain::{Active, Freedom, Int, Literal, Op, Taint, Threads};
use crate::analysis::survey::Site;
use crate::analysis::trace::{calls, functions};
use crate::analysis::{Debt, Defect, Fault, Guard, Parting, Uniformity, Witness};
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Node, Operation, Stmt, StmtKind};
use crate::source::Loc;
use crate::warp::{MOST_THREADS, WARP_SIZE, lane_of, warp_of};

/// Pairs of threads that are tried for one literal.
const MOST_TRIES: usize = 16;
/// Steps and literals past this many repeat those of a loop's earlier trips.
const MOST_STEPS: usize = 12;

/// Whether nothing follows a statement that `is_sought` picks.
fn ends_with(stmt: &Stmt, is_sought: &impl Fn(&StmtKind) -> bool) -> bool {
    match &stmt.kind {
        StmtKind::Block(stmts) => {
            stmts.iter().rfind(|it| !matches!(it.kind, StmtKind::Empty)).is_some_and(|last| ends_with(last, is_sought))
        }
        StmtKind::If { then, otherwise, .. } => otherwise.iter().chain([then]).any(|arm| ends_with(arm, is_sought)),
        last => is_sought(last),
    }
}

/// A step that parts a group, and the threads that get past it in the witness's world.
struct Split {
    step: usize,
    group: Threads,
    present: Threads,
}

impl<'u> Interpreter<'u> {
    /// Gives whether no defect was found.
    pub(super) fn check_participation(&mut self, site: &Site, loc: &'u Loc, party: Party) -> bool {
        let mask = match party {
            Party::Mask(mask) => mask,
            Party::Tile(size @ ..=WARP_SIZE) => self.tile_masks(size),
            Party::Grid | Party::Cluster | Party::Block | Party::Tile(_) => Int::UNSET,
            Party::Coalesced(_) | Party::Implicit | Party::Unknown => return true,
        };
        let key = (std::ptr::from_ref(loc), self.flow.step, mask);
        if let Some(&is_sound) = self.checked.get(&key) {
            return is_sound;
        }
        let defects = match party {
            Party::Tile(size @ 33..) => self.check_barrier(site, size),
            Party::Grid => self.check_barrier(site, MOST_THREADS).into_iter().chain(self.check_blocks(site)).collect(),
            Party::Cluster | Party::Block => self.check_barrier(site, MOST_THREADS),
            _ => self.check_mask(site, mask).into_iter().collect(),
        };
        self.checked.insert(key, defects.is_empty());
        let is_sound = defects.is_empty();
        defects.into_iter().for_each(|defect| self.facts.note_defect(defect));
        is_sound
    }

    fn tile_masks(&mut self, size: usize) -> Int {
        if size == WARP_SIZE {
            return Int::ALL_LANES;
        }
        let first = self.algebra.binary(BinaryOp::BitAnd, self.rank, Int::of((WARP_SIZE - size) as i64));
        self.algebra.binary(BinaryOp::Shl, Int::of((1 << size) - 1), first)
    }

    fn check_barrier(&mut self, site: &Site, size: usize) -> Vec<Defect> {
        if self.control_of(self.flow).together == Uniformity::Block {
            return Vec::new();
        }
        let everyone = self.algebra.tables.size;
        let groups: Vec<Threads> =
            (0..everyone).step_by(size).map(|first| (first..everyone.min(first + size)).collect()).collect();
        let mut defects = Vec::new();
        for (exits, fault, verb) in
            [(false, Fault::SplitBarrier, "not"), (true, Fault::BarrierAfterExit, "left the kernel")]
        {
            let Some(split) =
                self.find_split(&groups, Active::EVERYONE, |step| (step.cause.parting == Parting::Exit) == exits)
            else {
                continue;
            };
            let (present, absent) = (split.group & split.present, split.group - split.present);
            let auxiliary = match (exits, absent.count()) {
                (false, 1) => "does",
                (false, _) => "do",
                (true, 1) => "has",
                (true, _) => "have",
            };
            let (block, reach) = (self.describe_block(), if present.count() == 1 { "reaches" } else { "reach" });
            let text = format!(
                "in {block}, {} {reach} the barrier and {} {auxiliary} {verb}",
                present.describe("thread"),
                absent.describe("thread")
            );
            let witness = Witness { text, ..self.picture(split.present) };
            defects.push(Defect { guard: Some(self.guard(split.step)), ..self.defect(fault, site, witness) });
        }
        defects
    }

    /// A barrier of the grid must not depend on the block.
    fn check_blocks(&mut self, site: &Site) -> Option<Defect> {
        let parts_blocks = |literal: &Literal| {
            let traits = self.algebra.traits(literal.sym);
            traits.freedom == Freedom::Free && traits.taint.has(Taint::BLOCK_INDEX)
        };
        let step = self
            .steps_to(self.flow)
            .filter(|&step| {
                self.algebra
                    .literals_beyond(self.steps[step].after, self.steps[step].before.active)
                    .iter()
                    .any(parts_blocks)
            })
            .last()?;
        let text = "one block of the grid reaches the barrier and another does not".to_owned();
        let witness = Witness { text, ..self.picture(*self.algebra.threads(self.flow.active)) };
        let fault =
            if self.steps[step].cause.parting == Parting::Exit { Fault::BarrierAfterExit } else { Fault::SplitBarrier };
        Some(Defect { guard: Some(self.guard(step)), ..self.defect(fault, site, witness) })
    }

    fn check_mask(&mut self, site: &Site, mask: Int) -> Option<Defect> {
        let active = self.flow.active;
        if mask == Int::ALL_LANES && self.control_of(self.flow).among_live >= Uniformity::WARP {
            return None;
        }
        let callers = *self.algebra.threads(active);
        // A variable of one or two bytes keeps only some of a ballot's lanes.
        let (ballot, kept) = match *self.algebra.op(mask.sym) {
            Op::Binary(BinaryOp::Comma, ballot, Int { constant: bytes @ 1..=2, .. }) => {
                (ballot, (1 << (8 * bytes)) - 1)
            }
            _ => (mask, u32::MAX),
        };
        let voters = match *self.algebra.op(ballot.sym) {
            _ if mask.is_known() => Active::EVERYONE,
            Op::Ballot(voters) if mask == mask.sym.into() && ballot == ballot.sym.into() => voters,
            _ => return None,
        };
        let named = |this: &Self, thread: usize| match mask.is_known() {
            true => Threads::of_warp(thread, this.algebra.at(mask, thread) as u32),
            false => Threads::of_warp(thread, this.algebra.threads(voters).0[warp_of(thread)] & kept),
        };
        if self.algebra.literals(voters).iter().any(|vote| self.algebra.literals(active).contains(&vote.opposite())) {
            let text =
                "the mask names the lanes for which a condition holds, and the callers are the others".to_owned();
            return Some(self.defect(Fault::CallerOutsideMask, site, Witness { text, ..self.picture(callers) }));
        }
        let (only_voters, only_callers) = (self.lane_literals(voters, active), self.lane_literals(active, voters));
        // The two may be one condition in two spellings, or the guard may test the mask itself.
        if !only_callers.is_empty()
            && (!only_voters.is_empty()
                || !mask.is_known()
                    && only_callers.iter().any(|literal| self.algebra.taint(literal.sym.into()).has(Taint::SHUFFLE)))
        {
            return None;
        }
        let mut groups: Vec<Threads> = Vec::new();
        let mut strays = Threads::default();
        for thread in callers.iter() {
            let group = named(self, thread);
            if !group.contains(thread) {
                strays.insert(thread);
            } else if !groups.iter().rev().take(WARP_SIZE).any(|known| *known == group) {
                groups.push(group);
            }
        }
        let mut voted = self.algebra.tables.everyone;
        if let Some((literal, (inside, outside))) = only_voters.iter().find_map(|&literal| {
            Some((
                literal,
                groups.iter().find_map(|&group| self.parted_pair(literal, group & callers, voters, active))?,
            ))
        }) {
            voted = self.algebra.world(literal, inside, outside);
            strays = strays | ((callers - voted) & Threads::of_warp(outside, !0));
        }
        if let Some(stray) = strays.iter().next().filter(|_| only_callers.is_empty()) {
            let lanes = (named(self, stray) & voted).0[warp_of(stray)];
            let strays = Threads::of_warp(0, strays.0[warp_of(stray)] & !lanes).describe("lane");
            let text = format!(
                "in {}, the callers in warp {} include {strays}, which the mask {lanes:#010x} leaves out",
                self.describe_block(),
                warp_of(stray)
            );
            let named = self.masks(callers, stray, |thread| named(self, thread) & voted);
            let witness = Witness { text, named, ..self.picture(callers) };
            return Some(self.defect(Fault::CallerOutsideMask, site, witness));
        }
        // A sync waits for no lane that has exited, and takes no value from one.
        let only_waits = site.intrinsic.operation == Operation::Sync;
        let stays = |step: &Step| !(self.leaves_kernel(step) || only_waits && self.ends_kernel(step));
        let split = self.find_split(&groups, voters, stays)?;
        let warp = split.group.iter().next()? / WARP_SIZE;
        let lanes = |threads: Threads| Threads::of_warp(0, threads.0[warp]).describe("lane");
        let absent = (split.group & self.algebra.tables.everyone) - split.present;
        let text = format!(
            "in {}, the call in warp {warp} is made by {} and waits for {}",
            self.describe_block(),
            lanes(split.group & split.present),
            lanes(absent)
        );
        let mut masks = self.masks(callers, split.group.iter().next()?, |thread| named(self, thread));
        masks[warp] = split.group.0[warp];
        let witness = Witness { text, named: masks, ..self.picture(split.present) };
        Some(Defect { guard: Some(self.guard(split.step)), ..self.defect(Fault::AbsentLanes, site, witness) })
    }

    /// By the kernel's own `return`, or by that of a function after whose call the kernel does nothing.
    fn leaves_kernel(&self, step: &Step) -> bool {
        let returns = self.jumps.iter().any(|jump| jump.exit == Exit::Return && Some(jump.loc) == step.cause.jump);
        if !returns || self.root.is_library(self.unit) {
            return step.cause.parting == Parting::Exit;
        }
        let chain = Vec::from_iter(functions(&self.trace.path(self.position)).take(step.depth));
        chain.iter().zip(&chain[1..]).all(|((_, caller), (call, _))| {
            ends_with(&caller.body, &|last| matches!(last, StmtKind::Expr(it) if Some(&it.loc) == *call))
        })
    }

    /// Whether the step ends a loop after which the kernel does nothing.
    fn ends_kernel(&self, step: &Step) -> bool {
        let is_last = |cond: &Expr| {
            ends_with(
                &self.unit[self.root.function].body,
                &|last| matches!(last, StmtKind::Loop(looped) if looped.cond.as_ref().is_some_and(|own| std::ptr::eq(own, cond))),
            )
        };
        step.cause.parting == Parting::LoopEnd
            && !self.root.is_library(self.unit)
            && step.cause.cond.is_some_and(is_last)
    }

    /// The literals of `active` that `outer` lacks and that may part a warp.
    fn lane_literals(&self, active: Active, outer: Active) -> Vec<Literal> {
        let parts_warp = |literal: &Literal| self.algebra.uniformity_of(literal.sym) < Uniformity::WARP;
        self.algebra.literals_beyond(active, outer).into_iter().filter(parts_warp).collect()
    }

    /// The outermost step that lets one member of a group on to the site and stops another. Members are in `named`.
    fn find_split(&self, groups: &[Threads], named: Active, counts: impl Fn(&Step) -> bool) -> Option<Split> {
        let active = self.flow.active;
        let callers = *self.algebra.threads(active);
        let mut steps: Vec<usize> = self
            .steps_to(self.flow)
            .filter(|&step| self.steps[step].cut < Uniformity::Block && counts(&self.steps[step]))
            .collect();
        steps.reverse();
        steps.into_iter().take(MOST_STEPS).find_map(|index| {
            let step = &self.steps[index];
            let stopped = *self.algebra.threads(step.before.active) - *self.algebra.threads(step.after);
            let literals = self.algebra.literals_beyond(step.after, step.before.active);
            groups.iter().find_map(|&group| {
                let mut arrivals = (group & callers).iter().take(MOST_TRIES);
                if !(group & stopped).is_empty()
                    && arrivals.any(|thread| self.algebra.feasible(self.algebra.claims(active, thread)))
                {
                    return Some(Split { step: index, group, present: callers });
                }
                literals
                    .iter()
                    .filter(|literal| !self.algebra.literals(named).contains(literal))
                    .take(MOST_STEPS)
                    .find_map(|&literal| {
                        let (inside, outside) =
                            self.parted_pair(literal, group & callers, active, step.before.active)?;
                        Some(Split {
                            step: index,
                            group,
                            present: callers & self.algebra.world(literal, inside, outside),
                        })
                    })
            })
        })
    }

    /// Two of the members: one in `inner`, and one in `outer` for which the literal fails.
    fn parted_pair(&self, literal: Literal, members: Threads, inner: Active, outer: Active) -> Option<(usize, usize)> {
        if !matches!(self.algebra.traits(literal.sym).freedom, Freedom::Free | Freedom::Coarse)
            || !self.algebra.varies(literal.sym)
        {
            return None;
        }
        let members: Vec<usize> = members.iter().collect();
        let mut borders: Vec<(usize, usize)> = members
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .filter(|&(a, b)| self.algebra.can_part(literal, a, b))
            .collect();
        // An uneven split makes the clearest witness, and cuts through every smaller group.
        let uneven = (borders.len() * 2 / 3) & !1;
        borders.rotate_left(uneven);
        let is_feasible = |&(inside, outside): &(usize, usize)| {
            let others = self.algebra.claims(outer, outside).filter(|(other, _)| *other != literal);
            self.algebra
                .feasible(self.algebra.claims(inner, inside).chain(others).chain([(literal.opposite(), outside)]))
        };
        let spread = borders.len().div_ceil(MOST_TRIES).max(1);
        borders.into_iter().step_by(spread).flat_map(|(a, b)| [(a, b), (b, a)]).find(is_feasible)
    }

    /// The callers that read a lane which takes no part, and the number of the defect to report if one uses that value.
    pub(super) fn absent_sources(&mut self, site: &Site, party: Party, source: Int) -> Option<(Threads, usize)> {
        let active = self.flow.active;
        let mask = match party {
            Party::Mask(mask) if mask.is_known() => mask,
            Party::Mask(mask) if matches!(self.algebra.op(mask.sym), Op::Ballot(_)) => Int::ALL_LANES,
            Party::Tile(_) => Int::ALL_LANES,
            _ => return None,
        };
        let mut present = *self.algebra.threads(active);
        if mask == Int::ALL_LANES
            && self.control_of(self.flow).together >= Uniformity::WARP
            && (self.shape.is_whole_warps() || !self.shape.proved)
        {
            return None;
        }
        let mut callers = present;
        if let Some(&literal) = self.lane_literals(active, Active::EVERYONE).last() {
            // Under a test of data, the author knows more than we do of which lanes are there.
            let is_bound =
                matches!(*self.algebra.op(literal.sym), Op::Negative(value) if !self.algebra.varies(value.sym));
            let mut warps = (0..self.algebra.tables.size)
                .step_by(WARP_SIZE)
                .map(|first| present & Threads::of_warp(first, !0))
                .filter(|_| is_bound);
            let (inside, outside) = warps.find_map(|warp| self.parted_pair(literal, warp, active, active))?;
            callers = callers & self.algebra.world(literal, inside, outside);
            present = callers & Threads::of_warp(inside, !0);
        }
        let source_of = |thread: usize| self.algebra.at(source, thread) as usize;
        let takes_part = |thread: usize| {
            present.contains(source_of(thread))
                && self.algebra.at(mask, thread) >> (source_of(thread) % WARP_SIZE) & 1 == 1
        };
        let readers: Threads = present.iter().filter(|&thread| !takes_part(thread)).collect();
        let reader = readers.iter().next()?;
        let text = format!(
            "in {}, lane {} of warp {} reads lane {}, which takes no part",
            self.describe_block(),
            lane_of(reader),
            warp_of(reader),
            source_of(reader) % WARP_SIZE
        );
        let passed = |thread: usize| Threads::of_warp(thread, self.algebra.at(mask, thread) as u32);
        let is_constant = matches!(party, Party::Mask(mask) if mask.is_known());
        let witness = Witness {
            text,
            read: self.words(readers.iter().map(source_of).collect()),
            named: if is_constant { self.masks(callers, reader, passed) } else { Vec::new() },
            ..self.picture(callers)
        };
        let step = self.steps_to(self.flow).filter(|&step| self.steps[step].cut < Uniformity::WARP).last();
        let defect =
            Defect { guard: step.map(|step| self.guard(step)), ..self.defect(Fault::AbsentSource, site, witness) };
        self.absent_reads.push((active, present, defect));
        Some((readers, self.absent_reads.len() - 1))
    }

    /// Looks at a value that leaves the thread, through a plain store to `address` or through an atomic.
    pub(super) fn check_stored(&mut self, value: Int, address: Option<Int>, loc: &'u Loc) {
        let active = self.flow.active;
        if let Some((marked, number)) = self.algebra.garbage_of(value) {
            let (at_shuffle, present, defect) = &self.absent_reads[number];
            let users = marked & *present & *self.algebra.threads(active);
            if !users.is_empty() && self.lane_literals(active, *at_shuffle).is_empty() {
                self.facts.note_defect(Defect { used_at: Some(*loc), ..defect.clone() });
            }
        }
        self.check_active_mask_stored(value, address, loc);
    }

    pub(super) fn defect(&self, fault: Fault, site: &Site, witness: Witness) -> Defect {
        let calls = calls(&self.trace.path(self.position));
        Defect {
            fault,
            site: site.loc,
            calls,
            guard: None,
            used_at: None,
            launch: self.root.launch,
            witness,
            debt: Debt::Unknown,
        }
    }

    fn guard(&self, step: usize) -> Guard {
        let inner = self.steps_to(self.flow).take_while(|&inner| inner != step).map(|inner| &self.steps[inner]);
        let mut nested: Vec<_> = inner
            .filter(|inner| inner.cut < Uniformity::WARP && inner.cause.parting == Parting::Branch)
            .filter_map(|inner| Some((inner.cause.cond?.loc, inner.cause.taken)))
            .collect();
        nested.reverse();
        let step = &self.steps[step];
        let fallback = step.cause.jump.copied().unwrap_or(self.frames[step.depth - 1].function.key);
        Guard {
            parting: step.cause.parting,
            cond: step.cause.cond.map_or(fallback, |cond| cond.loc),
            taken: step.cause.taken,
            nested,
            jump: step.cause.jump.copied(),
            depth: step.depth - 1,
            through: step.cause.cond.map_or(Vec::new(), |cond| self.reasons(cond)),
        }
    }

    /// Follows the variables that differ between threads back to where they got that way.
    fn reasons(&self, cond: &'u Expr) -> Vec<(Name, Loc)> {
        const MOST_REASONS: usize = 4;
        let mut seen = Vec::new();
        let mut reasons = Vec::new();
        let mut next = Some(cond);
        while let Some(expr) = next.take().filter(|_| reasons.len() < MOST_REASONS) {
            Node::Expr(expr).walk(&mut |node| {
                if let Node::Expr(&Expr { kind: ExprKind::Var(var), .. }) = node
                    && next.is_none()
                    && !seen.contains(&var)
                    && let Some(source) = self.varying_source(var)
                {
                    seen.push(var);
                    reasons.push((self.unit[var].name.clone(), source.loc));
                    next = Some(source);
                }
            });
        }
        reasons
    }

    pub(super) fn describe_block(&self) -> String {
        self.shape.describe()
    }

    pub(super) fn words(&self, threads: Threads) -> Vec<u32> {
        self.shape.words(threads)
    }

    /// For each warp, the mask that its caller in the lane of `example` passes, or else its first caller.
    fn masks(&self, callers: Threads, example: usize, mask_of: impl Fn(usize) -> Threads) -> Vec<u32> {
        let mut named = Threads::default();
        for caller in callers.iter() {
            let is_first = callers.0[warp_of(caller)].trailing_zeros() as usize == lane_of(caller);
            if is_first || lane_of(caller) == lane_of(example) {
                named.0[warp_of(caller)] = mask_of(caller).0[warp_of(caller)];
            }
        }
        self.words(named)
    }

    pub(super) fn picture(&self, reach: Threads) -> Witness {
        Witness { block: self.shape.extents, reach: self.words(reach), ..Witness::default() }
    }
}
