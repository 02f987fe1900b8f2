//! Integers and the symbols in them. Equal computations give the same symbol.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::ops::BitOr;
use std::rc::Rc;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::active::Actives;
use super::tables::Known;
use super::{Active, Atoms, Input, Partition, Table, Tables, Threads};
use crate::analysis::Uniformity;
use crate::ir::{BinaryOp, Name};
use crate::warp::{ALL_LANES, WARP_SIZE};

/// Later symbols compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sym(u32);

impl Sym {
    pub const NONE: Sym = Sym(0);

    pub(super) fn number(self) -> u64 {
        self.0.into()
    }
}

/// `constant + table[thread] + sym`. Floats and other scalars are bare symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Int {
    pub constant: i64,
    pub table: Table,
    pub sym: Sym,
}

impl Int {
    pub const ZERO: Int = Int::of(0);
    pub const ONE: Int = Int::of(1);
    pub const WARP_SIZE: Int = Int::of(WARP_SIZE as i64);
    pub const ALL_LANES: Int = Int::of(ALL_LANES as i64);
    /// The value of a variable that nobody has set.
    pub const UNSET: Int = Int { constant: 0, table: Table::ZERO, sym: Sym(1) };

    pub const fn of(constant: i64) -> Int {
        Int { constant, table: Table::ZERO, sym: Sym::NONE }
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.table == Table::ZERO && self.is_known()).then_some(self.constant)
    }

    /// Every thread's value is known.
    pub fn is_known(self) -> bool {
        self.sym == Sym::NONE
    }

    pub(super) fn known(self) -> Known {
        (self.table, self.constant)
    }

    pub fn without_sym(self) -> Int {
        Int { sym: Sym::NONE, ..self }
    }

    pub fn plus(self, constant: i64) -> Int {
        Int { constant: self.constant.wrapping_add(constant), ..self }
    }
}

impl From<Known> for Int {
    fn from((table, constant): Known) -> Int {
        Int { constant, table, sym: Sym::NONE }
    }
}

impl From<Sym> for Int {
    fn from(sym: Sym) -> Int {
        Int { sym, ..Int::ZERO }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Made from nothing that the algebra can see.
    Fresh,
    /// Symbols that are no sums, each with its factor, in order.
    Sum(Rc<[(Sym, i64)]>),
    Scaled(Table, i64, Sym),
    Binary(BinaryOp, Int, Int),
    Negative(Int),
    IsZero(Int),
    Both(Int, Int),
    Select(Int, Int, Int),
    /// A pure function, or a field, by name.
    Apply(Name, Rc<[Int]>),
    /// The address, and how often its memory had been written.
    Load(Int, u32),
    /// The lanes of a warp that are in this set.
    Ballot(Active),
}

/// What a witness may do with a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    /// Nothing, since the source fixes it out of sight: a template's argument.
    Fixed,
    /// Choose any value for each class: an argument, or data.
    Free,
    /// Choose a value for each warp, though not for each lane: the result of a butterfly.
    Coarse,
    /// Nothing, and threads may agree on it more widely than its partition says: the result of lost code.
    Opaque,
}

/// What a value was computed from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Taint(u8);

impl Taint {
    pub const NONE: Taint = Taint(0);
    pub const DATA: Taint = Taint(1);
    pub const BLOCK_INDEX: Taint = Taint(2);
    pub const ATOMIC: Taint = Taint(4);
    pub const ACTIVE_MASK: Taint = Taint(8);
    pub const TRIP: Taint = Taint(16);
    pub const SHUFFLE: Taint = Taint(32);

    /// That of a value loaded from an address with this one.
    pub fn of_loaded(self) -> Taint {
        Taint(self.0 & (Taint::BLOCK_INDEX.0 | Taint::TRIP.0)) | Taint::DATA
    }

    pub fn has(self, other: Taint) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Taint {
    type Output = Taint;

    fn bitor(self, other: Taint) -> Taint {
        Taint(self.0 | other.0)
    }
}

pub const ANY: (i64, i64) = (i64::MIN, i64::MAX);

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub partition: Partition,
    pub freedom: Freedom,
    pub taint: Taint,
    pub range: (i64, i64),
    /// An index into `Algebra::marks`.
    pub garbage: Option<u32>,
}

impl Traits {
    pub fn uniform(freedom: Freedom) -> Traits {
        Traits { partition: Partition::UNIFORM, freedom, taint: Taint::NONE, range: ANY, garbage: None }
    }
}

/// Threads whose value came from a lane that took no part in a shuffle, and the number of that shuffle.
pub type Garbage = (Threads, usize);

pub type Terms = SmallVec<[(Sym, i64); 6]>;

pub struct Algebra {
    pub tables: Tables,
    pub(super) actives: Actives,
    ops: Vec<Op>,
    traits: Vec<Traits>,
    /// Each with the hash of its operation. Long runs make a million, and small entries stay in the cache.
    ids: HashTable<(u32, Sym)>,
    marks: Vec<Garbage>,
    inputs: FxHashMap<Sym, Input>,
    pub(super) known_atoms: RefCell<FxHashMap<Sym, Option<Atoms>>>,
}

impl Algebra {
    pub fn new(tables: Tables) -> Self {
        let fixed = Traits::uniform(Freedom::Fixed);
        let (ops, traits) = (vec![Op::Sum(Rc::new([])), Op::Fresh], vec![Traits { range: (0, 0), ..fixed }, fixed]);
        let (ids, marks, inputs, known_atoms) = Default::default();
        Self { actives: Actives::new(tables.everyone), tables, ops, traits, ids, marks, inputs, known_atoms }
    }

    pub fn op(&self, sym: Sym) -> &Op {
        &self.ops[sym.0 as usize]
    }

    pub fn traits(&self, sym: Sym) -> Traits {
        self.traits[sym.0 as usize]
    }

    pub fn symbols(&self) -> usize {
        self.ops.len()
    }

    pub fn next_sym(&self) -> Sym {
        Sym(self.ops.len() as u32)
    }

    pub(super) fn bound(&mut self, sym: Sym, (low, high): (i64, i64)) {
        let range = &mut self.traits[sym.0 as usize].range;
        *range = (range.0.max(low), range.1.min(high));
    }

    /// Gives a range to a symbol that was only just made.
    pub fn bound_new_atom(&mut self, value: Int, range: (i64, i64)) {
        if value == Sym(self.ops.len() as u32 - 1).into()
            && matches!(self.op(value.sym), Op::Fresh | Op::Load(..) | Op::Apply(..))
        {
            self.bound(value.sym, range);
        }
    }

    fn push(&mut self, op: Op, mut traits: Traits) -> Sym {
        traits.freedom = match traits.freedom {
            Freedom::Opaque if traits.partition == Partition::UNIFORM => Freedom::Fixed,
            Freedom::Coarse if self.tables.uniformity(traits.partition) >= Uniformity::WARP => Freedom::Free,
            freedom => freedom,
        };
        self.ops.push(op);
        self.traits.push(traits);
        Sym(self.ops.len() as u32 - 1)
    }

    pub fn fresh(&mut self, traits: Traits) -> Int {
        self.push(Op::Fresh, traits).into()
    }

    pub fn new_input(&mut self, input: Input, traits: Traits) -> Int {
        let value = self.fresh(traits);
        self.inputs.insert(value.sym, input);
        value
    }

    pub fn given(&mut self, freedom: Freedom) -> Int {
        self.new_input(Input::Given, Traits::uniform(freedom))
    }

    pub fn input(&self, sym: Sym) -> Option<Input> {
        self.inputs.get(&sym).copied()
    }

    pub fn inputs(&self) -> impl Iterator<Item = (Sym, Input)> {
        self.inputs.iter().map(|(&sym, &input)| (sym, input))
    }

    pub fn uniform(&mut self, freedom: Freedom) -> Int {
        self.fresh(Traits::uniform(freedom))
    }

    /// A value of which nothing is known.
    pub fn unknown(&mut self) -> Int {
        let partition = self.tables.tiles(1);
        self.fresh(Traits { partition, ..Traits::uniform(Freedom::Opaque) })
    }

    pub fn symbol(&mut self, op: Op, traits: impl FnOnce(&mut Self) -> Traits) -> Int {
        let hash = match &op {
            Op::Sum(terms) => short_hash(terms),
            Op::Apply(name, args) => short_hash((name, args)),
            _ => short_hash(&op),
        };
        self.find(hash, |other| *other == op).unwrap_or_else(|| self.insert(hash, op, traits)).into()
    }

    /// As `symbol` of a `Sum`, but it allocates only for a new one.
    pub(super) fn sum_symbol(&mut self, terms: &[(Sym, i64)], traits: impl FnOnce(&mut Self) -> Traits) -> Sym {
        let hash = short_hash(terms);
        let known = self.find(hash, |other| matches!(other, Op::Sum(theirs) if **theirs == *terms));
        known.unwrap_or_else(|| self.insert(hash, Op::Sum(terms.into()), traits))
    }

    /// The same for an `Apply`.
    pub fn apply_with(&mut self, name: &Name, args: &[Int], traits: impl FnOnce(&mut Self) -> Traits) -> Int {
        let hash = short_hash((name, args));
        let known =
            self.find(hash, |other| matches!(other, Op::Apply(its, theirs) if its == name && **theirs == *args));
        known.unwrap_or_else(|| self.insert(hash, Op::Apply(name.clone(), args.into()), traits)).into()
    }

    fn find(&self, hash: u32, is_same: impl Fn(&Op) -> bool) -> Option<Sym> {
        self.ids.find(widened(hash), |&(other, sym)| other == hash && is_same(self.op(sym))).map(|&(_, sym)| sym)
    }

    fn insert(&mut self, hash: u32, op: Op, traits: impl FnOnce(&mut Self) -> Traits) -> Sym {
        let traits = traits(self);
        let sym = self.push(op, traits);
        self.ids.insert_unique(widened(hash), (hash, sym), |&(hash, _)| widened(hash));
        sym
    }

    pub fn apply(&mut self, name: &Name, args: &[Int]) -> Int {
        self.apply_with(name, args, |algebra| algebra.derived(args))
    }

    /// The traits of an unknown pure function of the operands.
    pub fn derived(&mut self, operands: &[Int]) -> Traits {
        let mut result = Traits::uniform(Freedom::Fixed);
        for &operand in operands.iter().filter(|operand| operand.as_constant().is_none()) {
            let (partition, traits) = (self.partition(operand), self.traits(operand.sym));
            result.partition = self.tables.meet(result.partition, partition);
            result.taint = result.taint | traits.taint;
            result.freedom = result.freedom.max(traits.freedom);
            result.garbage = match (result.garbage, traits.garbage) {
                (Some(a), Some(b)) if a != b => {
                    let (first, second) = (self.marks[a as usize], self.marks[b as usize]);
                    self.mark_garbage((first.0 | second.0, first.1.min(second.1)))
                }
                (a, b) => a.or(b),
            };
        }
        result
    }

    pub fn mark_garbage(&mut self, garbage: Garbage) -> Option<u32> {
        (!garbage.0.is_empty()).then(|| {
            self.marks.push(garbage);
            self.marks.len() as u32 - 1
        })
    }

    pub fn garbage_of(&self, value: Int) -> Option<Garbage> {
        self.traits(value.sym).garbage.map(|index| self.marks[index as usize])
    }

    pub fn terms(&self, sym: Sym) -> Terms {
        match self.op(sym) {
            Op::Sum(terms) => SmallVec::from_slice(terms),
            _ => smallvec![(sym, 1)],
        }
    }

    pub fn operands(&self, sym: Sym) -> SmallVec<[Int; 3]> {
        match self.op(sym) {
            Op::Fresh | Op::Ballot(_) => smallvec![],
            Op::Sum(terms) => terms.iter().map(|&(term, _)| term.into()).collect(),
            &Op::Scaled(_, _, only) => smallvec![only.into()],
            &Op::Negative(only) | &Op::IsZero(only) | &Op::Load(only, _) => smallvec![only],
            &Op::Binary(_, a, b) | &Op::Both(a, b) => smallvec![a, b],
            &Op::Select(cond, a, b) => smallvec![cond, a, b],
            Op::Apply(_, args) => SmallVec::from_slice(args),
        }
    }

    /// The symbol, and all that are computed from it.
    pub fn dependents(&self, sym: Sym) -> FxHashSet<Sym> {
        let mut found = FxHashSet::from_iter([sym]);
        for later in (sym.0 + 1..self.ops.len() as u32).map(Sym) {
            if self.operands(later).iter().any(|operand| found.contains(&operand.sym)) {
                found.insert(later);
            }
        }
        found
    }

    pub fn partition(&mut self, value: Int) -> Partition {
        let known = self.tables.partition(value.table);
        self.tables.meet(known, self.traits(value.sym).partition)
    }

    pub fn uniformity(&mut self, value: Int) -> Uniformity {
        let partition = self.partition(value);
        self.tables.uniformity(partition)
    }

    pub fn uniformity_of(&self, sym: Sym) -> Uniformity {
        self.tables.uniformity(self.traits(sym).partition)
    }

    pub fn varies(&self, sym: Sym) -> bool {
        self.traits(sym).partition != Partition::UNIFORM
    }

    pub fn taint(&self, value: Int) -> Taint {
        self.traits(value.sym).taint
    }

    pub fn range(&self, value: Int) -> (i64, i64) {
        add_ranges(self.tables.range(value.known()), self.traits(value.sym).range)
    }

    /// A thread's value, leaving out the symbol.
    pub fn at(&self, value: Int, thread: usize) -> i64 {
        self.tables.values(value.table)[thread].wrapping_add(value.constant)
    }

    pub fn class(&self, sym: Sym, thread: usize) -> u16 {
        self.tables.classes(self.traits(sym).partition)[thread]
    }

    pub fn tabulate(&mut self, value: impl Fn(&Self, usize) -> i64) -> Int {
        let values = (0..self.tables.size).map(|thread| value(self, thread)).collect();
        self.tables.intern(values).into()
    }
}

fn short_hash(value: impl Hash) -> u32 {
    FxBuildHasher.hash_one(value) as u32
}

fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// The ends of `i64` stand for no bound.
pub(super) fn add_ranges(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    let end = |x: i64, y: i64, open: i64| if x == open || y == open { open } else { x.saturating_add(y) };
    (end(a.0, b.0, i64::MIN), end(a.1, b.1, i64::MAX))
}
