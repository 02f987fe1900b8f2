//! Uses of `__activemask()` and `coalesced_threads()` that are right only if all of the logical group is there.

use super::Interpreter;
use super::value::Party;
use crate::analysis::domain::{Active, Int, Op, Sym, Taint, Threads};
use crate::analysis::survey::Site;
use crate::analysis::{Defect, Fault, Uniformity, Witness};
use crate::ir::{BinaryOp, Operation};
use crate::source::Loc;
use crate::warp::{MOST_THREADS, WARP_SIZE, lane_of, warp_of};

/// How many symbols of a value are searched for the mask or a vote.
const MOST_SYMBOLS: usize = 32;

/// The last `__activemask()` or `coalesced_threads()` of a run.
#[derive(Clone)]
pub struct ActiveMask<'u> {
    pub loc: &'u Loc,
    pub mask: Sym,
    pub active: Active,
    /// The defect to report if the result of the last site that took this mask is used as that of a fixed group.
    pub misuse: Defect,
    /// A shuffle under some other mask has run since.
    pub shuffled_since: bool,
}

/// A vote among the lanes that happen to run together.
pub struct LooseVote {
    result: Sym,
    ends_loop: bool,
    misuse: Defect,
}

impl<'u> Interpreter<'u> {
    /// A shuffle from a fixed lane needs that lane, and `__activemask()` does not promise it.
    pub(super) fn note_active_mask_use(&mut self, site: &Site, party: Party, lane: Int) {
        let misuse = self.defect(Fault::ActiveMaskAsGroup, site, self.split_warp_witness());
        let reads_fixed_lane = matches!(site.intrinsic.operation, Operation::Shuffle(_))
            && matches!(party, Party::Mask(_))
            && lane.is_known();
        if reads_fixed_lane {
            self.facts.note_defect(misuse);
        } else if let Some(origin) = &mut self.active_mask {
            origin.misuse = misuse;
        }
    }

    /// A bit of the active mask decides whether a shuffled value counts, so the mask stands for the group's members.
    pub(super) fn check_membership_test(&mut self, cond: Int, loc: &Loc) {
        let Some(origin) = self.active_mask.as_ref().filter(|origin| origin.shuffled_since) else { return };
        let mut pending = vec![cond.sym];
        for _ in 0..MOST_SYMBOLS {
            let Some(sym) = pending.pop() else { return };
            let operands = self
                .algebra
                .operands(sym)
                .into_iter()
                .filter(|&operand| self.algebra.taint(operand).has(Taint::ACTIVE_MASK));
            match self.algebra.op(sym) {
                Op::Binary(BinaryOp::BitAnd | BinaryOp::Shr, mask, _) | Op::Binary(BinaryOp::BitAnd, _, mask)
                    if mask.sym == origin.mask =>
                {
                    return self.facts.note_defect(Defect { used_at: Some(*loc), ..origin.misuse.clone() });
                }
                Op::Binary(..) | Op::IsZero(_) | Op::Both(..) | Op::Sum(_) => {
                    pending.extend(operands.map(|operand| operand.sym).filter(|&operand| operand > origin.mask))
                }
                _ => {}
            }
        }
    }

    pub(super) fn split_warp_witness(&self) -> Witness {
        let callers = *self.algebra.threads(self.flow.active);
        let first = callers.iter().next().unwrap_or_default();
        let mut together = Threads::default();
        for warp in (0..MOST_THREADS).step_by(WARP_SIZE) {
            together = together | (callers & Threads::of_warp(warp, !0)).iter().take(11).collect();
        }
        let lanes = Threads::of_warp(0, together.0[warp_of(first)]).describe("lane");
        let text =
            format!("if {lanes} of a warp arrive ahead of the others, each part takes itself for the whole group");
        Witness { text, named: self.words(together), ..self.picture(callers) }
    }

    pub(super) fn note_loose_vote(&mut self, result: Int) {
        let result = self.algebra.literal(result).map_or(result.sym, |literal| literal.sym);
        let origin = self.active_mask.as_ref().filter(|_| self.algebra.traits(result).taint.has(Taint::ACTIVE_MASK));
        self.loose_votes.extend(origin.map(|origin| LooseVote {
            result,
            ends_loop: false,
            misuse: origin.misuse.clone(),
        }));
    }

    pub(super) fn note_loop_test(&mut self, holds: Int) {
        if let Some(vote) = self.loose_votes.last_mut() {
            vote.ends_loop |= self.algebra.literal(holds).is_some_and(|literal| literal.sym == vote.result);
        }
    }

    /// The vote that the value is computed from, or whose trips it counts. A vote that only picks between two ways to
    /// a result, or that runs a loop in which each lane tests for itself, is right for any group.
    fn vote_behind(&self, value: Int) -> Option<&LooseVote> {
        let vote = |sym: Sym| self.loose_votes.iter().rev().find(|vote| vote.result == sym);
        let is_own_bit = |bit: Int| {
            bit.is_known()
                && (0..self.algebra.tables.size)
                    .all(|thread| self.algebra.at(bit, thread) as u32 == 1 << (lane_of(thread)))
        };
        let mut pending = vec![value];
        for _ in 0..MOST_SYMBOLS {
            let sym = pending.pop()?.sym;
            match *self.algebra.op(sym) {
                _ if let Some(vote) = vote(sym) => return Some(vote),
                Op::Select(cond, then, otherwise) => {
                    let tested = self.algebra.literal(cond).and_then(|literal| vote(literal.sym));
                    if let Some(vote) = tested.filter(|vote| vote.ends_loop && then.is_known() && otherwise.is_known())
                    {
                        return Some(vote);
                    }
                    pending.extend([then, otherwise]);
                }
                Op::Both(..) | Op::Load(..) => {}
                // A lane's own bit is the same in any group.
                Op::Binary(BinaryOp::Shr, _, lane) if lane.is_known() && lane.as_constant().is_none() => {}
                Op::Binary(BinaryOp::BitAnd, _, bit) if is_own_bit(bit) => {}
                _ => pending.extend(self.algebra.operands(sym)),
            }
            pending.retain(|&part| self.algebra.taint(part).has(Taint::ACTIVE_MASK));
        }
        None
    }

    /// `address` is that of a plain store.
    pub(super) fn check_active_mask_stored(&mut self, value: Int, address: Option<Int>, loc: &'u Loc) {
        let active = self.flow.active;
        let Some(origin) = &self.active_mask else { return };
        let follows_mask = |value: Int| {
            self.algebra.taint(value).has(Taint::ACTIVE_MASK) && !self.algebra.taint(value).has(Taint::ATOMIC)
        };
        let elects_leader = self.algebra.literals(active).iter().any(|literal| {
            self.algebra.taint(literal.sym.into()).has(Taint::ACTIVE_MASK)
                && self.algebra.uniformity_of(literal.sym) < Uniformity::WARP
        });
        let by_fixed_lane =
            self.algebra.threads(active).count() * 2 < self.algebra.threads(origin.active).count() && !elects_leader;
        if follows_mask(value) && by_fixed_lane || address.is_some_and(follows_mask) && !elects_leader {
            self.facts.note_defect(Defect { used_at: Some(*loc), ..origin.misuse.clone() });
        } else if address.is_some()
            && follows_mask(value)
            && !elects_leader
            && let Some(vote) = self.vote_behind(value)
        {
            self.facts.note_defect(Defect { used_at: Some(*loc), ..vote.misuse.clone() });
        }
    }
}
