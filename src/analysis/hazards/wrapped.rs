//! Blocks that collide because an index wraps, or leaves out an axis of the grid. Two blocks are sampled.
//!
//! ```cuda
//! sums[blockIdx.x % 4] += x;                      // blocks 0 and 4
//! if (blockIdx.z == 0) out[blockIdx.x] = 0;       // and then, in every block:
//! atomicAdd(&out[blockIdx.x], x);                 // blocks (0, 0, 0) and (0, 0, 1)
//! ```

use super::samples::{Plan, overlapping};
use super::{Finder, Pair};
use crate::analysis::domain::{Input, Literal, Op, Scale, Sym, Taint, World};
use crate::analysis::trace::{Access, Action};
use crate::ir::BinaryOp;

/// How many pairs of threads are tried for two blocks.
const MOST_TRIES: usize = 8;

impl Finder<'_, '_> {
    pub(super) fn sampled_block_pair(&self, a: &Access, b: &Access) -> Option<Pair> {
        if self.may_be_shared(a) {
            return None;
        }
        let is_fixed = self.is_fixed_by_block(a) && self.is_fixed_by_block(b);
        if !is_fixed && a.address.sym != b.address.sym || self.algebra.traits(a.address.sym).taint.has(Taint::DATA) {
            return None;
        }
        for axis in (0..3).filter(|&axis| self.root.grid[axis] != Some(1)) {
            let distances = match self.index_in(a.address.sym, axis) {
                Some(index) if is_fixed => self.likely_distances(a, index),
                None if self.has_blocks_along(axis, a, b) => vec![1],
                _ => continue,
            };
            let blocks = self.root.grid[axis].map_or(i64::MAX, i64::from);
            for distance in distances.into_iter().filter(|&distance| distance < blocks) {
                let mut other = [0; 3];
                other[axis] = distance;
                let plan = self.plan_for_blocks(a, b)?;
                let mut orders = [[[0; 3], other], [other, [0; 3]]].into_iter();
                if let Some(pair) = orders.find_map(|blocks| self.meet_in_blocks(a, b, blocks, &plan)) {
                    return Some(pair);
                }
            }
        }
        None
    }

    /// The block's index on that axis, if the symbol is computed from it.
    fn index_in(&self, sym: Sym, axis: usize) -> Option<Sym> {
        self.algebra.atoms(sym)?.into_iter().find(|&atom| self.algebra.input(atom) == Some(Input::BlockIndex(axis)))
    }

    /// Whether the grid is sure to have several blocks on an axis that the address leaves out. A kernel may well use an
    /// axis that only its other instances have.
    fn has_blocks_along(&self, axis: usize, a: &Access, b: &Access) -> bool {
        let is_tested = |access: &Access| {
            self.algebra.literals(access.active).iter().any(|literal| self.index_in(literal.sym, axis).is_some())
        };
        let is_block_free = axis == 0 && !self.algebra.taint(a.address).has(Taint::BLOCK_INDEX) && self.uses_axis(axis);
        self.root.grid[axis].is_some()
            || is_block_free
            || (a.is_atomic() || b.is_atomic()) && is_tested(a) != is_tested(b)
    }

    /// How far apart two blocks may be that collide. None for a linear index whose step clears a block's own range.
    fn likely_distances(&self, access: &Access, index: Sym) -> Vec<i64> {
        let algebra = self.algebra;
        let (mut distances, mut pending) = (Vec::new(), vec![access.address.sym]);
        let (low, high) = algebra.range(access.address.without_sym());
        for (term, step) in algebra.terms(access.address.sym) {
            if term == index && step.abs() <= high - low && self.attempt.shape.proved {
                distances.push(1);
            }
        }
        while let Some(sym) = pending.pop().filter(|_| distances.len() < MOST_TRIES * 4) {
            if let Op::Binary(op, _, operand) = *algebra.op(sym)
                && let Some(by) = operand.as_constant()
            {
                let period = if op == BinaryOp::BitAnd { by.saturating_add(1) } else { by };
                let threads = algebra.tables.size as i64;
                distances.extend([1, period, period / threads, period / threads + 1]);
            }
            pending.extend(algebra.operands(sym).iter().map(|operand| operand.sym));
        }
        distances.retain(|&distance| distance > 0);
        distances.sort_unstable();
        distances.dedup();
        distances
    }

    /// The worlds decide every guard. Data, or a test for one value of an argument, may be what picks one block.
    fn plan_for_blocks(&self, a: &Access, b: &Access) -> Option<Plan> {
        let algebra = self.algebra;
        let decided = [algebra.literals(a.active), algebra.literals(b.active)].concat();
        let picks = |literal: &Literal| {
            let taint = algebra.traits(literal.sym).taint;
            let is_in_both = [a, b].iter().all(|access| algebra.literals(access.active).contains(literal));
            let is_flag = matches!(algebra.op(literal.sym), Op::IsZero(_)) && !taint.has(Taint::BLOCK_INDEX);
            taint.has(Taint::DATA) || is_flag && (!is_in_both || a.writes() && b.writes())
        };
        (!decided.iter().any(picks)).then(|| Plan::deciding(decided))
    }

    fn meet_in_blocks(&self, a: &Access, b: &Access, blocks: [[i64; 3]; 2], plan: &Plan) -> Option<Pair> {
        let [mut own, mut other] = blocks.map(|block| World::new(Scale::Huge, block));
        let (ours, theirs) = (self.footprint(&mut own, a, plan)?, self.footprint(&mut other, b, plan)?);
        let pairs = ours
            .iter()
            .filter_map(|&(address, t)| Some((t, overlapping(&theirs, b.bytes, address, a.bytes).first()?.1)));
        let is_common = |value| !self.algebra.taint(value).has(Taint::BLOCK_INDEX);
        pairs.take(MOST_TRIES).find(|&(t, u)| match (a.action, b.action) {
            (Action::Write(x), Action::Write(y)) => {
                let values = own.value(self.algebra, x).zip(other.value(self.algebra, y));
                values.is_some_and(|(x, y)| x.at(t) != y.at(u))
            }
            // Every block stores the same before it reads it, or raises a flag.
            (Action::Write(x), Action::Read) => !is_common(x) && self.users_of(b).contains(u),
            (Action::Read, Action::Write(x)) => x.as_constant().is_none() && self.users_of(a).contains(t),
            _ => true,
        })
    }
}
