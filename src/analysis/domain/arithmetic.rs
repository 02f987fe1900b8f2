//! Integer arithmetic, kept linear wherever that is exact. A symbol is taken to be positive where it is divided, and
//! not to wrap.

use super::symbols::{Terms, add_ranges};
use super::{ANY, Algebra, Freedom, Int, Op, Partition, Sym, Table, Taint, Traits};
use crate::ir::BinaryOp;

/// Longer sums are data, not indices.
const MOST_TERMS: usize = 10;

pub fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    i64::try_from(a).unwrap_or(1)
}

fn scale_range((low, high): (i64, i64), factor: i64) -> (i64, i64) {
    let (a, b) = (low.saturating_mul(factor), high.saturating_mul(factor));
    match (factor < 0, high == i64::MAX) {
        (true, true) => (i64::MIN, a),
        (true, false) => (b, a),
        (false, _) => (a, b),
    }
}

impl Algebra {
    pub fn binary(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        if a.is_known() && b.is_known() {
            return self.tables.apply(op, a.known(), b.known()).into();
        }
        match (op, b.as_constant()) {
            (BinaryOp::Add, _) => self.add(a, b),
            (BinaryOp::Sub, _) => self.subtract(a, b),
            (BinaryOp::Mul, _) => self.multiply(a, b),
            // Hashes of data do wrap, and a multiple of 3 is then no longer one.
            (BinaryOp::Div | BinaryOp::Rem, Some(by)) if by.count_ones() != 1 && self.is_varying_data(a.sym) => {
                self.opaque(op, a, b)
            }
            (BinaryOp::Div, Some(divisor @ 1..)) => self.divide(a, divisor),
            (BinaryOp::Rem, Some(divisor @ 1..)) => self.remainder(a, divisor),
            (BinaryOp::Shl, Some(count @ 0..=20)) => self.scale(a, 1 << count),
            (BinaryOp::Shr, Some(count @ 0..=20)) => self.divide(a, 1 << count),
            (BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, _) => self.bitwise(op, a, b),
            (BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr, _) => self.opaque(op, a, b),
            (BinaryOp::Comma, _) => b,
            _ => self.logical(op, a, b),
        }
    }

    /// The signed quotient or remainder of an index that a subtraction may have made negative. It rounds towards 0,
    /// so the groups that agree on it need not be aligned.
    pub fn truncating(&mut self, op: BinaryOp, a: Int, b: Int) -> Option<Int> {
        let is_lowered = self.range(a.without_sym()).0 < 0 || self.terms(a.sym).iter().any(|&(_, factor)| factor < 0);
        let is_exact = b.as_constant().is_some_and(|by| gcd(self.stride(a.sym), by) > 1);
        (!a.is_known() && a.table != Table::ZERO && is_exact && is_lowered && self.range(a).0 < 0).then(|| {
            let name = if op == BinaryOp::Div { "/" } else { "%" };
            self.symbol(Op::Apply(name.into(), [a, b].into()), |algebra| Traits {
                freedom: Freedom::Opaque,
                ..algebra.derived(&[a, b])
            })
        })
    }

    /// The operation as a symbol, with no simplification.
    pub fn opaque(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        self.symbol(Op::Binary(op, a, b), |algebra| {
            let mut traits = algebra.derived(&[a, b]);
            let ((a_low, a_high), (b_low, b_high)) = (algebra.range(a), algebra.range(b));
            traits.range = match (op, b.as_constant()) {
                (BinaryOp::Div, Some(by @ 1..)) if a_low >= 0 => {
                    (a_low / by, if a_high == i64::MAX { a_high } else { a_high / by })
                }
                (BinaryOp::Rem, Some(by @ 1..)) => (0, by - 1),
                (BinaryOp::BitAnd, _) if b_low >= 0 => (0, b_high),
                (BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr, _) if a_low >= 0 && b_low >= 0 => {
                    (0, i64::MAX)
                }
                _ => ANY,
            };
            // `thread / width` agrees within groups whose size the callers choose with care.
            if matches!(op, BinaryOp::Div | BinaryOp::Shr) && !b.is_known() && a.table != Table::ZERO {
                let is_free = algebra.traits(b.sym).freedom == Freedom::Free;
                traits.freedom = traits.freedom.max(if is_free { Freedom::Coarse } else { Freedom::Opaque });
            }
            // A multiple of an unknown constant cannot take every value.
            let fixed = |value: Int| !value.is_known() && algebra.traits(value.sym).freedom == Freedom::Fixed;
            let is_data = traits.taint.has(Taint::DATA) && traits.partition != Partition::UNIFORM;
            if matches!(op, BinaryOp::Mul | BinaryOp::Shl | BinaryOp::BitAnd)
                && (fixed(a) || fixed(b))
                && !is_data
                && traits.freedom == Freedom::Free
            {
                traits.freedom = Freedom::Fixed;
            }
            traits
        })
    }

    pub(super) fn sum(&mut self, terms: Terms) -> Sym {
        match terms[..] {
            [] => Sym::NONE,
            [(only, 1)] => only,
            _ => {
                let traits = |algebra: &mut Self| {
                    let operands: smallvec::SmallVec<[Int; 6]> = terms.iter().map(|&(term, _)| term.into()).collect();
                    let ranges = terms.iter().map(|&(term, factor)| scale_range(algebra.traits(term).range, factor));
                    let mut traits = Traits { range: ranges.fold((0, 0), add_ranges), ..algebra.derived(&operands) };
                    // Data that is loaded last and added in can make the sum anything, whatever the other terms are.
                    if let Some(&(last, 1 | -1)) = terms.last()
                        && matches!(algebra.op(last), Op::Load(..))
                        && algebra.traits(last).freedom == Freedom::Free
                        && algebra.traits(last).partition == traits.partition
                    {
                        traits.freedom = Freedom::Free;
                    }
                    traits
                };
                self.sum_symbol(&terms, traits)
            }
        }
    }

    fn add_scaled(&mut self, a: Int, b: Int, op: BinaryOp) -> Int {
        let known: Int = self.tables.apply(op, a.known(), b.known()).into();
        if b.is_known() {
            return Int { sym: a.sym, ..known };
        }
        if a.is_known() && op == BinaryOp::Add {
            return Int { sym: b.sym, ..known };
        }
        if a.sym == b.sym && op == BinaryOp::Sub {
            return known;
        }
        let mut terms = self.terms(a.sym);
        for (term, factor) in self.terms(b.sym) {
            let factor = if op == BinaryOp::Add { factor } else { factor.wrapping_neg() };
            match terms.binary_search_by_key(&term, |&(term, _)| term) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(factor),
                Err(at) => terms.insert(at, (term, factor)),
            }
        }
        terms.retain(|(_, factor)| *factor != 0);
        let sym =
            if terms.len() > MOST_TERMS { self.opaque(op, a.sym.into(), b.sym.into()).sym } else { self.sum(terms) };
        Int { sym, ..known }
    }

    pub fn add(&mut self, a: Int, b: Int) -> Int {
        self.add_scaled(a, b, BinaryOp::Add)
    }

    pub fn subtract(&mut self, a: Int, b: Int) -> Int {
        self.add_scaled(a, b, BinaryOp::Sub)
    }

    pub fn scale(&mut self, value: Int, by: i64) -> Int {
        if by == 1 {
            return value;
        }
        let known: Int = self.tables.apply(BinaryOp::Mul, value.known(), (Table::ZERO, by)).into();
        let scaled = self.terms(value.sym).into_iter().map(|(term, factor)| (term, factor.wrapping_mul(by)));
        Int { sym: self.sum(scaled.filter(|&(_, factor)| factor != 0).collect()), ..known }
    }

    pub fn multiply(&mut self, a: Int, b: Int) -> Int {
        match (a.as_constant(), b.as_constant()) {
            (_, Some(by)) => return self.scale(a, by),
            (Some(by), _) => return self.scale(b, by),
            _ => {}
        }
        let mut product: Int = self.tables.apply(BinaryOp::Mul, a.known(), b.known()).into();
        for (known, sym) in [(a.without_sym(), b.sym), (b.without_sym(), a.sym)] {
            let part = self.known_times(known, sym);
            product = self.add(product, part);
        }
        if !a.is_known() && !b.is_known() {
            let ((a_unit, a_factor), (b_unit, b_factor)) = (self.factored(a.sym), self.factored(b.sym));
            let units = self.opaque(BinaryOp::Mul, a_unit.min(b_unit).into(), a_unit.max(b_unit).into());
            let part = self.scale(units, a_factor.wrapping_mul(b_factor));
            product = self.add(product, part);
        }
        product
    }

    fn known_times(&mut self, known: Int, sym: Sym) -> Int {
        if sym == Sym::NONE {
            return Int::ZERO;
        }
        if let Some(by) = known.as_constant() {
            return self.scale(sym.into(), by);
        }
        let (unit, factor) = self.factored(sym);
        let scaled = self.symbol(Op::Scaled(known.table, known.constant, unit), |algebra| {
            let traits = algebra.traits(unit);
            let garbage = algebra.garbage_of(unit.into()).and_then(|(threads, shuffle)| {
                let kept = threads & algebra.tables.truth(known.known());
                algebra.mark_garbage((kept, shuffle))
            });
            let range = if traits.range.0 >= 0 && algebra.range(known).0 >= 0 { (0, i64::MAX) } else { ANY };
            Traits { partition: algebra.tables.gate(known.known(), traits.partition), range, garbage, ..traits }
        });
        self.scale(scaled, factor)
    }

    /// What every value of the symbol is a multiple of. 0 for no symbol.
    pub fn stride(&self, sym: Sym) -> i64 {
        match self.op(sym) {
            Op::Sum(terms) => terms.iter().fold(0, |all, &(_, factor)| gcd(all, factor)),
            _ => 1,
        }
    }

    fn factored(&mut self, sym: Sym) -> (Sym, i64) {
        let stride = self.stride(sym).max(1);
        (self.divide_exactly(sym.into(), stride).sym, stride)
    }

    /// Rounds down. `by` must divide the symbol's stride.
    pub(super) fn divide_exactly(&mut self, value: Int, by: i64) -> Int {
        if by == 1 {
            return value;
        }
        let known: Int = match value.table {
            Table::ZERO => Int::of(value.constant.div_euclid(by)),
            _ if by.count_ones() == 1 => self.binary(BinaryOp::Shr, value.without_sym(), Int::of(by.ilog2().into())),
            _ => self.tabulate(|algebra, thread| algebra.at(value, thread).div_euclid(by)),
        };
        let terms = self.terms(value.sym).into_iter().map(|(term, factor)| (term, factor / by)).collect();
        Int { sym: self.sum(terms), ..known }
    }

    fn divide(&mut self, value: Int, by: i64) -> Int {
        let common = gcd(self.stride(value.sym), by);
        let reduced = self.divide_exactly(value, common);
        if common == by { reduced } else { self.opaque(BinaryOp::Div, reduced, Int::of(by / common)) }
    }

    fn remainder(&mut self, value: Int, by: i64) -> Int {
        let common = gcd(self.stride(value.sym), by);
        let uniform = value.table == Table::ZERO && !self.varies(value.sym);
        if common != by && !uniform {
            return self.opaque(BinaryOp::Rem, value, Int::of(by));
        }
        // Spelled out, so that `n - n % 256` is seen to be a multiple of 256.
        let quotient = self.divide(value, by);
        let whole = self.scale(quotient, by);
        let rest = self.subtract(value, whole);
        if !rest.is_known() {
            self.bound(rest.sym, (rest.constant.saturating_neg(), (by - 1).saturating_sub(rest.constant)));
        }
        rest
    }

    fn bitwise(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        let (a, b) = if a.is_known() { (b, a) } else { (a, b) };
        if self.is_boolean(a) && self.is_boolean(b) && op != BinaryOp::BitXor {
            return self.logical(if op == BinaryOp::BitAnd { BinaryOp::And } else { BinaryOp::Or }, a, b);
        }
        if !b.is_known() {
            return self.opaque(op, a, b);
        }
        let is_low_bits = |mask: i64| (0..1 << 20).contains(&mask) && (mask + 1).count_ones() == 1;
        match (op, b.as_constant()) {
            (BinaryOp::BitAnd, Some(-1 | 0xffff_ffff)) | (BinaryOp::BitOr | BinaryOp::BitXor, Some(0)) => return a,
            (BinaryOp::BitAnd, Some(mask)) if is_low_bits(mask) => return self.remainder(a, mask + 1),
            (BinaryOp::BitAnd, Some(mask)) if mask >> 31 != 0 && is_low_bits(!mask & 0xffff_ffff) => {
                let unit = (!mask & 0xffff_ffff) + 1;
                let quotient = self.divide(a, unit);
                return self.scale(quotient, unit);
            }
            _ => {}
        }
        let (low, high) = self.range(b);
        let clear_bits = self.stride(a.sym).trailing_zeros().min(62);
        if low >= 0 && high < 1 << clear_bits {
            let known = self.binary(op, a.without_sym(), b);
            return if op == BinaryOp::BitAnd { known } else { Int { sym: a.sym, ..known } };
        }
        self.opaque(op, a, b)
    }

    /// The value as an integer type of that size holds it.
    pub fn wrap(&mut self, value: Int, bytes: u8, signed: bool) -> Int {
        if bytes >= 8 || bytes == 0 {
            return value;
        }
        let span = 1i64 << (8 * bytes);
        let least = if signed { -span / 2 } else { 0 };
        let (low, high) = self.range(value);
        if !value.is_known() || (low >= least && high < least + span) {
            return value;
        }
        self.binary(BinaryOp::BitAnd, value.plus(-least), Int::of(span - 1)).plus(least)
    }
}
