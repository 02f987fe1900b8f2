//! Comparisons and choices. A truth value is a known table of 0 and 1, a predicate symbol, or 1 minus one.

use super::{Algebra, Freedom, Int, Literal, Op, Partition, Sym, Table, Traits, gcd};
use crate::ir::BinaryOp;

impl Algebra {
    pub(super) fn logical(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        if let BinaryOp::And | BinaryOp::Or = op {
            let (a, b) = (self.truth(a), self.truth(b));
            return if op == BinaryOp::And { self.both(a, b) } else { self.either(a, b) };
        }
        let difference =
            if matches!(op, BinaryOp::Gt | BinaryOp::Le) { self.subtract(b, a) } else { self.subtract(a, b) };
        let holds = if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            self.is_zero(difference)
        } else {
            self.negative(difference)
        };
        if matches!(op, BinaryOp::Lt | BinaryOp::Gt | BinaryOp::Eq) { holds } else { self.not(holds) }
    }

    pub fn literal(&self, value: Int) -> Option<Literal> {
        let (sym, holds) = match (self.op(value.sym), value.constant) {
            _ if value.table != Table::ZERO => return None,
            (Op::Sum(terms), 1) if terms.len() == 1 && terms[0].1 == -1 => (terms[0].0, false),
            (_, 0) => (value.sym, true),
            _ => return None,
        };
        matches!(self.op(sym), Op::Negative(_) | Op::IsZero(_) | Op::Both(..)).then_some(Literal { sym, holds })
    }

    pub(super) fn is_boolean(&self, value: Int) -> bool {
        if value.is_known() { matches!(self.range(value), (0..=1, 0..=1)) } else { self.literal(value).is_some() }
    }

    pub fn truth(&mut self, value: Int) -> Int {
        if self.is_boolean(value) {
            return value;
        }
        let zero = self.is_zero(value);
        self.not(zero)
    }

    /// Of a truth value.
    pub fn not(&mut self, value: Int) -> Int {
        self.subtract(Int::ONE, value)
    }

    fn leads_with_minus(&self, sym: Sym) -> bool {
        matches!(self.op(sym), Op::Sum(terms) if terms[0].1 < 0 && terms[0].1 != i64::MIN)
    }

    fn negative(&mut self, value: Int) -> Int {
        if value.is_known() {
            return self.binary(BinaryOp::Lt, value, Int::ZERO);
        }
        match self.range(value) {
            (_, ..0) => return Int::ONE,
            (0.., _) => return Int::ZERO,
            _ => {}
        }
        if let Some(is_negative) = self.sign_of_clamped(value) {
            return Int::of(is_negative.into());
        }
        if self.leads_with_minus(value.sym) {
            let mirrored = self.subtract(Int::of(-1), value);
            let holds = self.negative(mirrored);
            return self.not(holds);
        }
        // `t + 256 * k < 0` says the same as `t / 256 + k < 0`, on which more threads are seen to agree.
        let value = self.divide_exactly(value, self.stride(value.sym));
        self.symbol(Op::Negative(value), |algebra| algebra.comparison(value))
    }

    /// Whether the value is negative, if it holds a choice by a comparison that settles that in both arms, as
    /// `min(i, n - 1) - n` does.
    fn sign_of_clamped(&mut self, value: Int) -> Option<bool> {
        let (term, factor, literal, compared, arms) =
            self.terms(value.sym).into_iter().find_map(|(term, factor)| {
                let &Op::Select(cond, then, otherwise) = self.op(term) else { return None };
                let literal = self.literal(cond).filter(|_| self.varies(term))?;
                let &Op::Negative(compared) = self.op(literal.sym) else { return None };
                (!self.varies(compared.sym)).then_some((term, factor, literal, compared, [then, otherwise]))
            })?;
        let chosen = self.scale(term.into(), factor);
        let rest = self.subtract(value, chosen);
        let mut sign = |arm: Int, is_below: bool| {
            let arm = self.scale(arm, factor);
            let whole = self.add(rest, arm);
            let at_least_zero = if is_below { self.subtract(Int::of(-1), compared) } else { compared };
            let (above, below) = (self.add(whole, at_least_zero), self.subtract(whole, at_least_zero));
            let is_negative = self.range(whole).1.min(self.range(above).1) < 0;
            (is_negative || self.range(whole).0.max(self.range(below).0) >= 0).then_some(is_negative)
        };
        let first = sign(arms[0], literal.holds)?;
        (sign(arms[1], !literal.holds)? == first).then_some(first)
    }

    /// The same value where `remainder` is 0, spelled as a multiple: `n` is `64 * (n / 64)` if `n % 64` is 0.
    pub fn without_remainder(&mut self, value: Int, remainder: Int) -> Int {
        let own = self.terms(value.sym);
        let times = self.terms(remainder.sym).into_iter().filter(|(_, unit)| matches!(unit, 1 | -1)).find_map(
            |(term, unit)| own.iter().find(|(other, _)| *other == term).map(|(_, factor)| factor.wrapping_mul(unit)),
        );
        let nothing = self.scale(remainder, times.unwrap_or(0));
        self.subtract(value, nothing)
    }

    /// The arms of `if (n % 64) n += 64 - n % 64`, both as multiples.
    fn rounded(&mut self, cond: Int, then: Int, otherwise: Int) -> Option<(Int, Int)> {
        let literal = self.literal(cond).filter(|literal| !self.varies(literal.sym))?;
        let &Op::IsZero(remainder) = self.op(literal.sym) else { return None };
        let (even, uneven) = if literal.holds { (then, otherwise) } else { (otherwise, then) };
        let even = (self.stride(uneven.sym) > 1).then(|| self.without_remainder(even, remainder))?;
        (self.stride(even.sym) > 1).then_some(if literal.holds { (even, uneven) } else { (uneven, even) })
    }

    fn is_zero(&mut self, value: Int) -> Int {
        if value.is_known() {
            return self.binary(BinaryOp::Eq, value, Int::ZERO);
        }
        if self.is_boolean(value) {
            return self.not(value);
        }
        let negated = self.scale(value, -1);
        if let Some(truth) =
            [value, negated].into_iter().map(|value| value.plus(1)).find(|&value| self.is_boolean(value))
        {
            return truth;
        }
        let value = if self.leads_with_minus(value.sym) { negated } else { value };
        let stride = self.stride(value.sym);
        if matches!(self.range(value), (1.., _) | (_, ..0))
            || (value.table == Table::ZERO && value.constant % stride != 0)
        {
            return Int::ZERO;
        }
        self.symbol(Op::IsZero(value), |algebra| algebra.comparison(value))
    }

    /// A witness can put the threshold between two threads only if the free terms can make up any value of the sum.
    fn comparison(&mut self, value: Int) -> Traits {
        let mut traits = Traits { range: (0, 1), ..self.derived(&[value]) };
        let free = self.terms(value.sym).into_iter().filter(|&(term, _)| self.traits(term).freedom == Freedom::Free);
        let (stride, varies) = free
            .fold((0, false), |(stride, varies), (term, factor)| (gcd(stride, factor), varies || self.varies(term)));
        if traits.freedom == Freedom::Free && !varies && stride != self.stride(value.sym) {
            traits.freedom = Freedom::Opaque;
        }
        traits
    }

    /// The traits of a choice among the operands. What is uniform does not keep a witness from choosing the rest.
    fn choice(&mut self, operands: &[Int]) -> Traits {
        let mut traits = self.derived(operands);
        if traits.partition != Partition::UNIFORM {
            let varying =
                operands.iter().filter(|value| self.varies(value.sym)).map(|value| self.traits(value.sym).freedom);
            traits.freedom = varying
                .map(|freedom| if freedom == Freedom::Fixed { Freedom::Opaque } else { freedom })
                .max()
                .unwrap_or(Freedom::Free);
        }
        traits
    }

    pub fn both(&mut self, a: Int, b: Int) -> Int {
        let (a, b) = if a.sym <= b.sym { (a, b) } else { (b, a) };
        if b.is_known() {
            return self.binary(BinaryOp::And, a, b);
        }
        if a == Int::ONE || a == b {
            return b;
        }
        if a == Int::ZERO || self.literal(a).map(Literal::opposite) == self.literal(b) {
            return Int::ZERO;
        }
        self.symbol(Op::Both(a, b), |algebra| {
            let mut traits = Traits { range: (0, 1), garbage: None, ..algebra.choice(&[a, b]) };
            if a.is_known() {
                traits.partition = algebra.tables.gate(a.known(), algebra.traits(b.sym).partition);
            }
            traits
        })
    }

    pub fn either(&mut self, a: Int, b: Int) -> Int {
        let (not_a, not_b) = (self.not(a), self.not(b));
        let neither = self.both(not_a, not_b);
        self.not(neither)
    }

    /// `cond` is a truth value.
    pub fn select(&mut self, cond: Int, then: Int, otherwise: Int) -> Int {
        if cond == Int::ONE || then == otherwise || otherwise == Int::UNSET {
            return then;
        }
        if cond == Int::ZERO || then == Int::UNSET {
            return otherwise;
        }
        let inverse = self.not(cond);
        if self.is_boolean(then) && self.is_boolean(otherwise) {
            if then == Int::ONE {
                return self.either(cond, otherwise);
            }
            if otherwise == Int::ONE {
                return self.either(inverse, then);
            }
            let (first, second) = (self.both(cond, then), self.both(inverse, otherwise));
            return self.either(first, second);
        }
        let (then, otherwise) = self.rounded(cond, then, otherwise).unwrap_or((then, otherwise));
        // Common terms stay outside, so that an address keeps its base.
        let common = self.common_part(then, otherwise);
        let (then, otherwise) = (self.subtract(then, common), self.subtract(otherwise, common));
        let chosen = if cond.is_known() {
            self.select_by_thread(cond, inverse, then, otherwise)
        } else {
            self.select_by_symbol(cond, then, otherwise)
        };
        self.add(common, chosen)
    }

    /// `min(a, b)`, or else `max(a, b)`, with the narrower range that this has.
    pub fn extreme(&mut self, a: Int, b: Int, is_least: bool) -> Int {
        let is_less = self.binary(BinaryOp::Lt, a, b);
        let chosen = if is_least { self.select(is_less, a, b) } else { self.select(is_less, b, a) };
        if let ([(choice, 1)], Table::ZERO, 0) = (&self.terms(chosen.sym)[..], chosen.table, chosen.constant)
            && matches!(self.op(*choice), Op::Select(cond, ..) if *cond == is_less)
        {
            let (a, b) = (self.range(a), self.range(b));
            self.bound(*choice, if is_least { (i64::MIN, a.1.min(b.1)) } else { (a.0.max(b.0), i64::MAX) });
        }
        chosen
    }

    /// `cond ? a : b`, if that spells out the minimum or the maximum of a value and a constant.
    pub fn clamped(&mut self, cond: Int, a: Int, b: Int) -> Option<Int> {
        let compares = matches!(self.op(self.literal(cond)?.sym), Op::Negative(_));
        let (value, bound) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
        if !compares || value.is_known() || value == Int::UNSET || bound.as_constant().is_none() {
            return None;
        }
        let orders = [BinaryOp::Lt, BinaryOp::Le, BinaryOp::Gt, BinaryOp::Ge];
        let order = orders.into_iter().find(|&op| self.binary(op, a, b) == cond)?;
        Some(self.extreme(a, b, matches!(order, BinaryOp::Lt | BinaryOp::Le)))
    }

    /// The terms that both values have, and their table if it is the same.
    pub fn common_part(&mut self, a: Int, b: Int) -> Int {
        let others = self.terms(b.sym);
        let shared = self.terms(a.sym).into_iter().filter(|term| others.contains(term)).collect();
        Int { constant: 0, table: if a.table == b.table { a.table } else { Table::ZERO }, sym: self.sum(shared) }
    }

    /// A comparison of floats, to which nothing that holds for whole numbers applies.
    pub fn compare_reals(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        let (a, b) = if matches!(op, BinaryOp::Gt | BinaryOp::Le) { (b, a) } else { (a, b) };
        let difference = self.opaque(BinaryOp::Sub, a, b);
        let op = match op {
            BinaryOp::Gt => BinaryOp::Lt,
            BinaryOp::Le => BinaryOp::Ge,
            _ => op,
        };
        self.logical(op, difference, Int::ZERO)
    }

    fn select_by_thread(&mut self, cond: Int, inverse: Int, then: Int, otherwise: Int) -> Int {
        let (first, second) = (self.multiply(cond, then), self.multiply(inverse, otherwise));
        self.add(first, second)
    }

    fn select_by_symbol(&mut self, cond: Int, then: Int, otherwise: Int) -> Int {
        // A choice between multiples of 256 is one too.
        let stride_of =
            |value: Int| if value.table == Table::ZERO { gcd(self.stride(value.sym), value.constant) } else { 1 };
        let stride = gcd(stride_of(then), stride_of(otherwise)).max(1);
        let (then, otherwise) = (self.divide_exactly(then, stride), self.divide_exactly(otherwise, stride));
        let chosen = self.symbol(Op::Select(cond, then, otherwise), |algebra| {
            let (a, b) = (algebra.range(then), algebra.range(otherwise));
            let mut traits = Traits { range: (a.0.min(b.0), a.1.max(b.1)), ..algebra.choice(&[cond, then, otherwise]) };
            let is_free = |value: Int| algebra.traits(value.sym).freedom == Freedom::Free;
            if traits.partition == Partition::UNIFORM && !is_free(then) && !is_free(otherwise) {
                traits.freedom = Freedom::Fixed;
            }
            // The condition may be just what keeps garbage out.
            traits.garbage = None;
            traits
        });
        self.scale(chosen, stride)
    }
}
