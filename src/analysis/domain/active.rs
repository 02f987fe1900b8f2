//! Sets of active threads: those that may be there, and the unknown conditions that must hold for them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::conjunctions::{Conjunction, Conjunctions};
use super::{Algebra, Freedom, Int, Op, Partition, Sym, Tables, Threads};
use crate::analysis::Uniformity;
use crate::warp::warp_of;

/// How many results of `narrow` are remembered. A parser's state machine asks for millions.
const MOST_NARROWED: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal {
    pub sym: Sym,
    pub holds: bool,
}

impl Literal {
    pub fn opposite(self) -> Literal {
        Literal { holds: !self.holds, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Active(u32);

impl Active {
    pub const NOBODY: Active = Active(0);
    pub const EVERYONE: Active = Active(1);

    pub(super) fn number(self) -> usize {
        self.0 as usize
    }
}

pub type Literals = SmallVec<[Literal; 4]>;

pub(super) struct Actives {
    /// Each with an index into `masks`.
    sets: Vec<(u32, Conjunction)>,
    ids: FxHashMap<(u32, Conjunction), Active>,
    conjunctions: Conjunctions,
    masks: Vec<Threads>,
    mask_ids: FxHashMap<Threads, u32>,
    narrowed: FxHashMap<(Active, Int), Active>,
    cuts: FxHashMap<(u32, u32, Partition), Uniformity>,
}

impl Actives {
    pub(super) fn new(everyone: Threads) -> Self {
        let mut actives = Actives {
            sets: vec![(0, Conjunction::TRUE)],
            ids: FxHashMap::default(),
            conjunctions: Conjunctions::new(),
            masks: vec![Threads::default()],
            mask_ids: FxHashMap::default(),
            narrowed: FxHashMap::default(),
            cuts: FxHashMap::default(),
        };
        actives.intern(everyone, Conjunction::TRUE);
        actives
    }

    fn intern(&mut self, threads: Threads, literals: Conjunction) -> Active {
        if threads.is_empty() {
            return Active::NOBODY;
        }
        let mask = *self.mask_ids.entry(threads).or_insert_with(|| {
            self.masks.push(threads);
            self.masks.len() as u32 - 1
        });
        self.intern_masked(mask, literals)
    }

    fn intern_masked(&mut self, mask: u32, literals: Conjunction) -> Active {
        *self.ids.entry((mask, literals)).or_insert_with_key(|set| {
            self.sets.push(*set);
            Active(self.sets.len() as u32 - 1)
        })
    }
}

/// A test for membership that must be asked in falling order. Deep loops gather hundreds of literals, and two sets
/// mostly differ in their latest.
fn in_sorted(mut literals: &[Literal]) -> impl FnMut(Literal) -> bool {
    move |wanted| {
        while let [rest @ .., last] = literals
            && last.sym >= wanted.sym
        {
            literals = rest;
            if last.sym == wanted.sym {
                return last.holds == wanted.holds;
            }
        }
        false
    }
}

impl Algebra {
    /// The threads that may be active.
    pub fn threads(&self, active: Active) -> &Threads {
        &self.actives.masks[self.mask_id(active) as usize]
    }

    pub fn mask_id(&self, active: Active) -> u32 {
        self.actives.sets[active.0 as usize].0
    }

    pub fn literals(&self, active: Active) -> &[Literal] {
        self.actives.conjunctions.literals(self.conjunction(active))
    }

    fn conjunction(&self, active: Active) -> Conjunction {
        self.actives.sets[active.0 as usize].1
    }

    /// Whether the predicate holds for the members, if it is one of their literals.
    fn side_taken(&self, active: Active, sym: Sym) -> Option<bool> {
        let literals = self.literals(active);
        Some(literals[literals.binary_search_by_key(&sym, |literal| literal.sym).ok()?].holds)
    }

    /// The literals of `active` that `outer` lacks.
    pub fn literals_beyond(&self, active: Active, outer: Active) -> Literals {
        let mut is_given = in_sorted(self.literals(outer));
        let mut beyond = Literals::from_iter(self.literals(active).iter().rev().copied().filter(|&it| !is_given(it)));
        beyond.reverse();
        beyond
    }

    /// The members for which the truth value holds.
    pub fn narrow(&mut self, active: Active, cond: Int) -> Active {
        if cond == Int::ONE {
            return active;
        }
        if cond == Int::ZERO || active == Active::NOBODY {
            return Active::NOBODY;
        }
        if let Some(&narrowed) = self.actives.narrowed.get(&(active, cond)) {
            return narrowed;
        }
        let narrowed = match self.literal(cond) {
            Some(literal) => self.assume(active, literal),
            None => {
                let threads = *self.threads(active) & self.tables.truth(cond.known());
                self.actives.intern(threads, self.conjunction(active))
            }
        };
        if self.actives.narrowed.len() >= MOST_NARROWED {
            self.actives.narrowed.clear();
        }
        self.actives.narrowed.insert((active, cond), narrowed);
        narrowed
    }

    fn assume(&mut self, active: Active, literal: Literal) -> Active {
        if self.side_taken(active, literal.sym) == Some(!literal.holds) {
            return Active::NOBODY;
        }
        if let &Op::Both(a, b) = self.op(literal.sym) {
            if literal.holds {
                let first = self.narrow(active, a);
                return self.narrow(first, b);
            }
            for (decided, other) in [(a, b), (b, a)] {
                match self.decide(active, decided) {
                    Some(false) => return active,
                    Some(true) => {
                        let rest = self.not(other);
                        return self.narrow(active, rest);
                    }
                    None => {}
                }
            }
        }
        if active == Active::NOBODY {
            return active;
        }
        let literals = self.actives.conjunctions.with(self.conjunction(active), literal);
        self.actives.intern_masked(self.mask_id(active), literals)
    }

    /// The truth value for all members, where the set itself settles it.
    fn decide(&mut self, active: Active, cond: Int) -> Option<bool> {
        let Some(literal) = self.literal(cond) else {
            let (members, holds) = (*self.threads(active), self.tables.truth(cond.known()));
            return if members.is_subset(&holds) { Some(true) } else { (members & holds).is_empty().then_some(false) };
        };
        self.side_taken(active, literal.sym).map(|holds| holds == literal.holds)
    }

    /// Every member of `active` is in `outer`.
    pub fn implies(&self, active: Active, outer: Active) -> bool {
        active == outer
            || self.has_literals_of(active, outer)
                && (self.mask_id(active) == self.mask_id(outer) || self.threads(active).is_subset(self.threads(outer)))
    }

    fn has_literals_of(&self, active: Active, outer: Active) -> bool {
        let (own, wanted) = (self.literals(active), self.literals(outer));
        self.conjunction(active) == self.conjunction(outer)
            || wanted.len() < own.len() && wanted.iter().rev().copied().all(in_sorted(own))
    }

    pub fn disjoint(&self, a: Active, b: Active) -> bool {
        self.contested(a, b).next().is_some() || (*self.threads(a) & *self.threads(b)).is_empty()
    }

    /// The whole block takes one or the other, never both.
    pub fn exclusive(&self, a: Active, b: Active) -> bool {
        self.contested(a, b).any(|literal| !self.varies(literal.sym))
    }

    /// The literals of `a` whose opposites `b` has. No set has both, so the opposites are in order too.
    fn contested(&self, a: Active, b: Active) -> impl Iterator<Item = Literal> {
        let mut is_in_b = in_sorted(self.literals(b));
        self.literals(a).iter().rev().copied().filter(move |literal| is_in_b(literal.opposite()))
    }

    /// The truth value that tells, for a member of `outer`, whether it is in `active`.
    pub fn membership(&mut self, active: Active, outer: Active) -> Int {
        let threads = *self.threads(active);
        let mut cond =
            if self.threads(outer).is_subset(&threads) { Int::ONE } else { self.tables.indicator(threads).into() };
        for literal in self.literals_beyond(active, outer) {
            let value = if literal.holds { literal.sym.into() } else { self.not(literal.sym.into()) };
            cond = self.both(cond, value);
        }
        cond
    }

    /// The widest group whose members in `outer` are all in `active`, or none.
    pub fn cut(&mut self, outer: Active, active: Active) -> Uniformity {
        let mut partition = Partition::UNIFORM;
        for literal in self.literals_beyond(active, outer) {
            partition = self.tables.meet(partition, self.traits(literal.sym).partition);
        }
        let key = (self.mask_id(outer), self.mask_id(active), partition);
        if let Some(&uniformity) = self.actives.cuts.get(&key) {
            return uniformity;
        }
        let (inside, classes) = (self.threads(active), self.tables.classes(partition));
        let uniformity =
            Tables::agreement(*self.threads(outer), |thread| inside.contains(thread).then(|| classes[thread]));
        self.actives.cuts.insert(key, uniformity);
        uniformity
    }

    /// A witness can make the literal true for one of the threads and false for the other.
    pub fn can_part(&self, literal: Literal, a: usize, b: usize) -> bool {
        let freedom = self.traits(literal.sym).freedom;
        (freedom == Freedom::Free || freedom == Freedom::Coarse && warp_of(a) != warp_of(b))
            && self.class(literal.sym, a) != self.class(literal.sym, b)
    }

    pub fn claims(&self, active: Active, thread: usize) -> impl Iterator<Item = (Literal, usize)> {
        self.literals(active).iter().map(move |&literal| (literal, thread))
    }

    /// The threads for which the literal holds, in a world where it does for `inside` and not for `outside`.
    pub fn world(&self, literal: Literal, inside: usize, outside: usize) -> Threads {
        let (holder, other) = if literal.holds { (inside, outside) } else { (outside, inside) };
        let holds = |thread: usize| match *self.op(literal.sym) {
            Op::Negative(value) if !self.varies(value.sym) => self.at(value, thread) < self.at(value, other),
            Op::IsZero(value) if !self.varies(value.sym) => self.at(value, thread) == self.at(value, holder),
            _ if self.traits(literal.sym).freedom == Freedom::Coarse => {
                (warp_of(thread) == warp_of(outside)) != literal.holds
            }
            _ => (self.class(literal.sym, thread) == self.class(literal.sym, outside)) != literal.holds,
        };
        (0..self.tables.size).filter(|&thread| holds(thread) == literal.holds).collect()
    }
}
