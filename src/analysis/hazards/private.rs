//! Regions in which each thread keeps to columns of its own, as in `s[row * blockDim.x + t]`. No pair needs a look.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finder, Pass};
use crate::analysis::domain::{Algebra, Op, Sym, gcd};
use crate::ir::BinaryOp;
use crate::warp::warp_of;

/// How many ways to lay the threads out are held against each other.
const MOST_LAYOUTS: usize = 16;

/// What the unknown terms of `times * sym` are all multiples of, leaving out the region's base.
fn row_step(algebra: &Algebra, sym: Sym, times: i64, region: Sym) -> i64 {
    let step = |(term, factor): (Sym, i64)| match (algebra.op(term), factor.wrapping_mul(times)) {
        (_, 1) if term == region => 0,
        // A long sum is held in two halves.
        (&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b), times) if a == a.sym.into() && b == b.sym.into() => {
            let second = if op == BinaryOp::Add { times } else { times.wrapping_neg() };
            gcd(row_step(algebra, a.sym, times, region), row_step(algebra, b.sym, second, region))
        }
        (_, step) => step,
    };
    algebra.terms(sym).into_iter().map(step).fold(0, gcd)
}

impl Finder<'_, '_> {
    /// Whether no two threads meet, whatever the rows are. A rewrite's search asks that only of the lanes of one warp.
    pub(super) fn is_private(&self, times: &[usize], pass: Pass) -> bool {
        let (algebra, accesses) = (self.algebra, || times.iter().map(|&time| &self.trace.accesses[time]));
        let first = &self.trace.accesses[times[0]];
        if accesses().any(|access| access.region != first.region) {
            return false;
        }
        let syms = FxHashSet::from_iter(accesses().map(|access| access.address.sym));
        let pitch = syms.into_iter().map(|sym| row_step(algebra, sym, 1, first.region)).fold(0, gcd);
        let offsets = accesses().map(|access| access.address.constant.wrapping_sub(first.address.constant));
        let fine_pitch = offsets.fold(pitch, gcd);
        [fine_pitch, pitch].into_iter().any(|pitch| pitch > 1 && self.keeps_to_columns(times, pitch, pass))
    }

    fn keeps_to_columns(&self, times: &[usize], pitch: i64, pass: Pass) -> bool {
        let algebra = self.algebra;
        // The first and last byte of each access to a table, past the start of its row.
        let mut layouts = FxHashMap::default();
        for access in times.iter().map(|&time| &self.trace.accesses[time]) {
            let start = access.address.constant.rem_euclid(pitch);
            let end = start.saturating_add(access.bytes);
            let known = layouts.entry((access.address.table, algebra.mask_id(access.active)));
            let (_, low, high) = known.or_insert((access.active, start, end));
            (*low, *high) = (start.min(*low), end.max(*high));
        }
        if layouts.len() > MOST_LAYOUTS {
            return false;
        }
        let mut columns = Vec::new();
        for ((table, _), (active, low, high)) in layouts {
            for thread in algebra.threads(active).iter() {
                let group = if pass == Pass::Suspects { warp_of(thread) } else { 0 };
                let start = algebra.tables.values(table)[thread].wrapping_add(low).rem_euclid(pitch);
                let end = start.saturating_add(high - low);
                columns.push((group, start, end, thread));
                // What passes the end of a row starts the next.
                columns.extend((end > pitch).then_some((group, 0, end - pitch, thread)));
            }
        }
        columns.sort_unstable();
        let (mut reach, mut owner) = ((0, 0), 0);
        for (group, start, end, thread) in columns {
            if (group, start) < reach && thread != owner {
                return false;
            }
            (reach, owner) = (reach.max((group, end)), thread);
        }
        true
    }
}
