//! Whether a collision between warps counts, where no launch shows that the block has more than one.
//!
//! Too large a guess makes private slots collide: `s[t]` and `s[t + 64]` are both a thread's own in a block of 64. A
//! thread that reads what it never stored is meant to take another's value, in whichever block has both threads.

use super::overlap::Gap;
use super::{Finder, Pair};
use crate::analysis::Uniformity;
use crate::analysis::domain::{Algebra, Int, Literal, Op, Sym, Table, Tables, Threads};
use crate::analysis::trace::{Access, Action, Cover};
use crate::assumption::AssumptionId;
use crate::ir::BinaryOp;
use crate::warp::{WARP_SIZE, warp_of};

/// How many stores are searched for the reader's own.
const MOST_STORES: usize = 64;

/// Whether one of the terms is `thread & (size - 1)`, with a size that is unknown.
fn has_rank(algebra: &Algebra, value: Int) -> bool {
    let is_rank = |(thread, mask): (Int, Int)| {
        thread.table != Table::ZERO && mask.constant == -1 && !mask.is_known() && !algebra.varies(mask.sym)
    };
    algebra.terms(value.sym).iter().any(|&(term, _)| {
        matches!(*algebra.op(term), Op::Binary(BinaryOp::BitAnd, a, b) if is_rank((a, b)) || is_rank((b, a)))
    })
}

impl Finder<'_, '_> {
    pub(super) fn is_shape_trusted(&self) -> bool {
        self.attempt.attested && !self.is_library
    }

    /// Whether any two threads of different warps may be a witness for the pair.
    pub(super) fn may_cross_warps(&self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        if self.is_handed_over(first, second) {
            return false;
        }
        // A loop whose step is the true size of the block overlaps itself in any larger one.
        let is_one_store = first != second && a.writes() && a.loc == b.loc && b.writes();
        if self.is_shape_trusted() && (self.attempt.shape.proved || !is_one_store) {
            return true;
        }
        let is_for_warps = [a, b].iter().any(|access| access.writes() && self.is_slot_of_warp(access));
        // A warp's sync says that its author means one warp, and a function with no barrier may be called by one.
        let is_for_one_warp = self.is_library && !self.has_barrier()
            || self.all_between(first, second).iter().any(|wait| matches!(wait.cover, Cover::Mask(_) | Cover::Tile(_)));
        let is_read = a.action == Action::Read || b.action == Action::Read;
        (is_read || a.is_atomic() || b.is_atomic() || is_for_warps || a.is_collective || b.is_collective)
            && (self.is_in_shared(a)
                || self.is_undeclared(a)
                || self.is_library && (self.has_barrier() || is_for_warps))
            && (is_for_warps || !is_for_one_warp || a.is_collective && b.is_collective)
    }

    /// The array's name stands for nothing in sight, as where a macro from a missing header declares it shared.
    pub(super) fn is_undeclared(&self, access: &Access) -> bool {
        !self.is_library && self.may_be_shared(access) && self.algebra.input(access.region).is_some()
    }

    pub(super) fn crosses_warps(&self, a: &Access, b: &Access, (t, u): Pair) -> bool {
        // A slot that atomics update is nobody's own.
        let is_updated = a.is_atomic() || b.is_atomic();
        let counts = |access, thread| {
            (is_updated || !self.reads_own_store(access, thread)) && !self.needs_large_argument(access, thread)
        };
        self.is_shape_trusted() || counts(a, t) && counts(b, u)
    }

    /// A guard on `thread & (size - 1)` keeps to aligned groups, which no witness may lay across the edge of a warp. If
    /// only each group's first thread stores the result, what the last lanes read of the next group is not used.
    pub(super) fn keeps_to_groups(&mut self, a: &Access, b: &Access, (t, u): Pair) -> bool {
        let algebra = self.algebra;
        let tests_rank =
            |literal: &Literal| matches!(*algebra.op(literal.sym), Op::Negative(value) if has_rank(algebra, value));
        let picks_first = |literal: &Literal| {
            literal.holds && matches!(*algebra.op(literal.sym), Op::IsZero(value) if has_rank(algebra, value))
        };
        let is_spill = a.writes() != b.writes()
            && (a.address.sym, a.address.table) == (b.address.sym, b.address.table)
            && t.abs_diff(u) < WARP_SIZE;
        let is_grouped = [a, b].iter().any(|access| algebra.literals(access.active).iter().any(tests_rank))
            || is_spill && self.trace.accesses.iter().any(|it| algebra.literals(it.active).iter().any(picks_first));
        if is_grouped {
            self.facts.suppose_everywhere(AssumptionId::RunTimeGroups);
        }
        is_grouped
    }

    /// A library's callers may keep the `lanes` of `if (t < lanes)` within a warp.
    fn needs_large_argument(&self, access: &Access, thread: usize) -> bool {
        let algebra = self.algebra;
        let is_bound = |literal: &Literal| {
            matches!(*algebra.op(literal.sym), Op::Negative(value) if algebra.varies(literal.sym)
                && algebra.input(value.sym).is_some()
                && algebra.at(value, thread).abs() >= WARP_SIZE as i64)
        };
        self.is_library && algebra.literals(access.active).iter().any(is_bound)
    }

    /// Each warp has one address, and no two warps the same.
    fn is_slot_of_warp(&self, access: &Access) -> bool {
        let threads = *self.algebra.threads(access.active);
        Tables::agreement(threads, |thread| self.algebra.at(access.address, thread)) == Uniformity::WARP
    }

    fn reads_own_store(&self, read: &Access, thread: usize) -> bool {
        let algebra = self.algebra;
        let is_own = |store: &Access| {
            let offset = algebra.at(read.address, thread).wrapping_sub(algebra.at(store.address, thread));
            store.writes()
                && store.address.sym == read.address.sym
                && algebra.threads(store.active).contains(thread)
                && (0..store.bytes).contains(&offset)
        };
        read.action == Action::Read
            && !read.is_collective
            && self.stores.iter().take(MOST_STORES).any(|&time| is_own(&self.trace.accesses[time]))
    }

    /// Whether the block has several warps, and each is shown to keep to a part of the region that is its own.
    pub(super) fn keeps_to_warps(&mut self, region: Sym) -> bool {
        if let Some(&known) = self.kept_to_warps.get(&region) {
            return known;
        }
        let accesses = Vec::from_iter(self.trace.accesses.iter().filter(|access| access.region == region));
        let is_kept = self.algebra.tables.size > WARP_SIZE
            && accesses.len() <= MOST_STORES
            && accesses
                .iter()
                .filter(|it| it.writes())
                .all(|store| accesses.iter().all(|other| self.meet_only_in_warps(store, other)));
        self.kept_to_warps.insert(region, is_kept);
        is_kept
    }

    fn meet_only_in_warps(&mut self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        if a.address.sym != b.address.sym || algebra.varies(a.address.sym) {
            let gap = Gap::between(algebra, (a.address, a.bytes), (b.address, b.bytes));
            return gap.parts_warps(algebra, [a, b].map(|access| algebra.threads(access.active)));
        }
        let meetings =
            self.overlaps.certain(algebra, (a.address, a.bytes), (b.address, b.bytes), false).unwrap_or_default();
        let warps = |class: &[u16], threads: &Threads| {
            let members = class.iter().map(|&thread| usize::from(thread)).filter(|&thread| threads.contains(thread));
            members.fold(0u32, |warps, thread| warps | 1 << warp_of(thread))
        };
        meetings.iter().all(|(x, y)| {
            let (ours, theirs) = (warps(x, algebra.threads(a.active)), warps(y, algebra.threads(b.active)));
            ours == 0 || theirs == 0 || (ours | theirs).count_ones() == 1
        })
    }
}
