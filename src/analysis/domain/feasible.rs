//! Whether conditions can hold together, each for its own thread. Only plain contradictions are looked for.
//!
//! Each condition narrows the range of a symbol in one class of threads. `t < n` for thread 40 leaves `41..` to `n`,
//! and `!(t < n)` for thread 7 leaves `..=7`, so the two cannot hold at once.

use smallvec::SmallVec;

use super::{Algebra, Int, Literal, Op, Sym};

type Range = (i64, i64);

/// One unknown number: a symbol in a class of threads, or what one address holds at one time.
#[derive(Clone, Copy, PartialEq)]
struct Unknown {
    sym: Sym,
    class: u16,
    load: Option<(i64, u32)>,
}

struct Solver<'a> {
    algebra: &'a Algebra,
    pending: SmallVec<[(Literal, usize); 16]>,
    bounds: SmallVec<[(Unknown, Range); 8]>,
    /// Values that an unknown must not have.
    holes: SmallVec<[(Unknown, i64); 4]>,
    /// Pairs of truth values that do not both hold for the thread.
    denials: SmallVec<[([Int; 2], usize); 2]>,
}

impl Algebra {
    pub fn feasible(&self, claims: impl IntoIterator<Item = (Literal, usize)>) -> bool {
        let mut solver = Solver {
            algebra: self,
            pending: claims.into_iter().collect(),
            bounds: SmallVec::new(),
            holes: SmallVec::new(),
            denials: SmallVec::new(),
        };
        while let Some((literal, thread)) = solver.pending.pop() {
            if !solver.assume(literal, thread) {
                return false;
            }
        }
        solver.holes.iter().all(|&(unknown, value)| !solver.bounds.contains(&(unknown, (value, value))))
            && solver.denials.iter().all(|&(both, thread)| !both.iter().all(|&part| solver.is_sure(part, thread)))
    }
}

impl Solver<'_> {
    fn unknown(&self, sym: Sym, thread: usize) -> Unknown {
        let algebra = self.algebra;
        match *algebra.op(sym) {
            Op::Load(address, version) => Unknown {
                sym: address.sym,
                class: algebra.class(address.sym, thread),
                load: Some((algebra.at(address, thread), version)),
            },
            _ => Unknown { sym, class: algebra.class(sym, thread), load: None },
        }
    }

    /// Gives whether any value is left.
    fn restrict(&mut self, sym: Sym, thread: usize, (low, high): Range) -> bool {
        let unknown = self.unknown(sym, thread);
        let at = self.bounds.iter().position(|(known, _)| *known == unknown).unwrap_or_else(|| {
            self.bounds.push((unknown, self.algebra.traits(sym).range));
            self.bounds.len() - 1
        });
        let range = &mut self.bounds[at].1;
        *range = (range.0.max(low), range.1.min(high));
        range.0 <= range.1
    }

    fn assume(&mut self, Literal { sym, holds }: Literal, thread: usize) -> bool {
        let algebra = self.algebra;
        let root = |value: Int| algebra.at(value, thread).saturating_neg();
        if !self.restrict(sym, thread, (holds.into(), holds.into())) {
            return false;
        }
        match (algebra.op(sym), holds) {
            (&Op::Negative(value), true) => self.restrict(value.sym, thread, (i64::MIN, root(value).saturating_sub(1))),
            (&Op::Negative(value), false) => self.restrict(value.sym, thread, (root(value), i64::MAX)),
            (&Op::IsZero(value), true) => {
                // A comparison of a multiple is held divided by its factor, and an equality is not.
                let (sym, factor) = if let [only] = algebra.terms(value.sym)[..] { only } else { (value.sym, 1) };
                let solution = root(value).checked_div(factor).unwrap_or(0);
                root(value) % algebra.stride(value.sym) == 0 && self.restrict(sym, thread, (solution, solution))
            }
            (&Op::IsZero(value), false) => {
                self.holes.push((self.unknown(value.sym, thread), root(value)));
                true
            }
            // Where the known half holds, the other decides.
            (&Op::Both(known, other), _) if known.is_known() && algebra.at(known, thread) != 0 => {
                let other = algebra.literal(other).map(|other| if holds { other } else { other.opposite() });
                self.pending.extend(other.map(|other| (other, thread)));
                true
            }
            (&Op::Both(a, b), true) => {
                self.pending.extend([a, b].into_iter().filter_map(|half| Some((algebra.literal(half)?, thread))));
                !a.is_known()
            }
            (&Op::Both(a, b), false) => {
                self.denials.push(([a, b], thread));
                true
            }
            _ => true,
        }
    }

    /// Whether the claims leave the truth value no choice but to hold.
    fn is_sure(&self, truth: Int, thread: usize) -> bool {
        let Some(Literal { sym, holds }) = self.algebra.literal(truth) else {
            return self.algebra.at(truth, thread) != 0;
        };
        let value = i64::from(holds);
        self.bounds.contains(&(self.unknown(sym, thread), (value, value)))
            || matches!(*self.algebra.op(sym), Op::Both(a, b) if holds && self.is_sure(a, thread) && self.is_sure(b, thread))
    }
}
