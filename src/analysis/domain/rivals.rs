//! Answers `Algebra::exclusive` for a fixed family of sets, nearly always without a look at their literals.

use rustc_hash::FxHashMap;

use super::{Active, Algebra, Sym};

/// For each set of the family, one bit for each test that it fails and each that it passes. Only uniform tests count
/// that some set passes and another fails, and there are few of those.
pub struct Rivals {
    sides: Vec<[u128; 2]>,
    /// No two tests share a bit.
    is_exact: bool,
}

impl Rivals {
    pub fn among(algebra: &Algebra, family: impl Iterator<Item = Active>) -> Rivals {
        let mut family = Vec::from_iter(family);
        family.dedup();
        family.sort_unstable_by_key(|active| active.number());
        family.dedup();
        let uniform = |active: Active| algebra.literals(active).iter().filter(|literal| !algebra.varies(literal.sym));
        let (mut first_side, mut bits) = (FxHashMap::<Sym, bool>::default(), FxHashMap::<Sym, u32>::default());
        for literal in family.iter().copied().flat_map(uniform) {
            if *first_side.entry(literal.sym).or_insert(literal.holds) != literal.holds {
                let next = bits.len() as u32 % u128::BITS;
                bits.entry(literal.sym).or_insert(next);
            }
        }
        let mut sides = vec![[0; 2]; family.last().map_or(0, |last| last.number() + 1)];
        for active in family {
            for (literal, bit) in uniform(active).filter_map(|literal| Some((literal, bits.get(&literal.sym)?))) {
                sides[active.number()][usize::from(literal.holds)] |= 1 << bit;
            }
        }
        Rivals { sides, is_exact: bits.len() <= u128::BITS as usize }
    }

    /// Both must be of the family.
    pub fn exclusive(&self, algebra: &Algebra, a: Active, b: Active) -> bool {
        let (ours, theirs) = (self.sides[a.number()], self.sides[b.number()]);
        ours[0] & theirs[1] | ours[1] & theirs[0] != 0 && (self.is_exact || algebra.exclusive(a, b))
    }
}
