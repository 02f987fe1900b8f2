//! A set of threads for each symbol, which spreads to the symbol's operands.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Active, Algebra, Int, Sym, Threads};

/// A run may have a million symbols and has few sets, so each symbol holds a number.
pub struct Users {
    of_symbols: Vec<u32>,
    /// Those that use all the tests of a set, which may be hundreds.
    of_tests: FxHashMap<Active, u32>,
    sets: Sets,
}

/// The empty set is number 0.
struct Sets {
    all: Vec<Threads>,
    numbers: FxHashMap<Threads, u32>,
    unions: FxHashMap<(u32, u32), u32>,
}

impl Sets {
    fn number(&mut self, threads: Threads) -> u32 {
        *self.numbers.entry(threads).or_insert_with(|| {
            self.all.push(threads);
            self.all.len() as u32 - 1
        })
    }

    /// Says whether the set grew.
    fn add(&mut self, set: &mut u32, more: u32) -> bool {
        let union = match self.unions.get(&(*set, more)) {
            Some(&union) => union,
            None => {
                let union = self.number(self.all[*set as usize] | self.all[more as usize]);
                self.unions.insert((*set, more), union);
                union
            }
        };
        std::mem::replace(set, union) != union
    }
}

impl Users {
    pub fn new(algebra: &Algebra) -> Users {
        let mut sets = Sets { all: Vec::new(), numbers: FxHashMap::default(), unions: FxHashMap::default() };
        let nobody = sets.number(Threads::default());
        Users { of_symbols: vec![nobody; algebra.symbols()], of_tests: FxHashMap::default(), sets }
    }

    pub fn of(&self, sym: Sym) -> Threads {
        self.sets.all[self.of_symbols[sym.number() as usize] as usize]
    }

    /// `threads` use the value, and the tests that decide whether they are in `active`.
    pub fn mark(&mut self, algebra: &Algebra, value: Int, active: Active, threads: Threads) {
        let (threads, mut pending) = (self.sets.number(threads), SmallVec::<[Sym; 16]>::from_slice(&[value.sym]));
        if self.sets.add(self.of_tests.entry(active).or_default(), threads) {
            pending.extend(algebra.literals(active).iter().map(|literal| literal.sym));
        }
        while let Some(sym) = pending.pop() {
            if self.sets.add(&mut self.of_symbols[sym.number() as usize], threads) {
                pending.extend(algebra.operands(sym).into_iter().map(|operand| operand.sym));
            }
        }
    }
}
