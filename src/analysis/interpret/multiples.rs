//! Counts that a test or an `assert` keeps to a multiple of a constant, so that whole groups agree on `i < count`.

use super::Interpreter;
use crate::analysis::Uniformity;
use crate::analysis::domain::{Active, Int, Literal, Taint};
use crate::assumption::AssumptionId;
use crate::ir::BinaryOp;

const MOST_REMAINDERS: usize = 16;
/// A count that is a multiple of no more than this is so for the sake of vector loads, not of any group.
const NARROW: Uniformity = Uniformity::Lanes(4);

pub struct Multiples {
    /// The uniform remainders that were computed, each with the literal that says it is 0.
    remainders: Vec<(Int, Literal)>,
    /// Its literals are what the code asserts. A build may leave that unchecked.
    asserted: Active,
}

impl Multiples {
    pub const NONE: Multiples = Multiples { remainders: Vec::new(), asserted: Active::EVERYONE };
}

impl Interpreter<'_> {
    pub(super) fn note_remainder(&mut self, remainder: Int) {
        let known = &self.multiples.remainders;
        if remainder.is_known()
            || self.algebra.varies(remainder.sym)
            || self.algebra.taint(remainder).has(Taint::TRIP)
            || known.len() == MOST_REMAINDERS
            || known.iter().any(|(other, _)| *other == remainder)
        {
            return;
        }
        let is_zero = self.algebra.binary(BinaryOp::Eq, remainder, Int::ZERO);
        let literal = self.algebra.literal(is_zero).filter(|literal| !self.algebra.varies(literal.sym));
        self.multiples.remainders.extend(literal.map(|literal| (remainder, literal)));
    }

    pub(super) fn note_assertion(&mut self, holds: Int) {
        let asserted = self.algebra.narrow(self.multiples.asserted, holds);
        if asserted != Active::NOBODY {
            self.multiples.asserted = asserted;
            self.trace.assertions = self.algebra.literals(asserted).to_vec();
        }
    }

    /// The host checks this of an argument.
    pub(super) fn assert_multiple(&mut self, value: Int, of: u32) {
        let remainder = self.algebra.binary(BinaryOp::Rem, value, Int::of(of.into()));
        self.note_remainder(remainder);
        let holds = self.algebra.binary(BinaryOp::Eq, remainder, Int::ZERO);
        self.note_assertion(holds);
    }

    /// `<` or one of its kin, in the spelling on which the most threads are seen to agree.
    pub(super) fn compare(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        let plain = self.algebra.binary(op, a, b);
        if !self.algebra.varies(plain.sym) {
            return plain;
        }
        let mut best = (plain, true);
        for at in 0..self.multiples.remainders.len() {
            let (remainder, is_zero) = self.multiples.remainders[at];
            let [is_tested, is_asserted] = [self.flow.active, self.multiples.asserted]
                .map(|active| self.algebra.literals(active).binary_search(&is_zero).is_ok());
            if is_tested || is_asserted {
                let [a, b] = [a, b].map(|side| self.algebra.without_remainder(side, remainder));
                let exact = self.algebra.binary(op, a, b);
                if self.algebra.uniformity(exact) > self.algebra.uniformity(best.0).max(NARROW) {
                    best = (exact, is_tested);
                }
            }
        }
        if !best.1 {
            self.suppose(AssumptionId::AssertedMultiples.into());
        }
        best.0
    }
}
