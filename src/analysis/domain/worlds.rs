//! Sample values for the symbols, to tell whether two addresses that are spelled differently are the same.
//!
//! A kernel's arguments keep to rules that its text does not state, so one world proves nothing. With `n` unknown:
//!
//! | Store, then load | `n` is 5 | 32 | the block's size | huge |
//! |---|---|---|---|---|
//! | `s[t]`, `s[n - 1 - t]`, both under `t < n` | meet | meet | meet | the load finds nothing stored |
//! | `s[t]`, `s[n + t]` | meet | meet | apart | apart |
//!
//! Only the first is a race whatever the rules are.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Algebra, Int, Literal, Op, Sym, Taint};
use crate::ir::BinaryOp;
use crate::sema::constant::wrapping;
use crate::warp::WARP_SIZE;

/// A value that is computed from more symbols than this is not sampled.
const MOST_SYMBOLS: usize = 96;
/// How many loads deep an address is followed.
const MOST_LOADS: usize = 3;

/// A symbol that a run starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// An argument, a template's argument, the grid's extent or the address of a variable.
    Given,
    BlockIndex(usize),
    /// How many trips a loop has made since its exact ones.
    Trips,
}

/// How large a world's arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// All are the block's size.
    Block,
    /// All are the warp's.
    Warp,
    /// They differ, and are below ten.
    Tiny,
    /// They differ, and are above any block's size.
    Huge,
}

/// The symbols that a value is computed from, and that are computed from no others. A load is one.
pub type Atoms = SmallVec<[Sym; 8]>;

/// A number for each thread, or one for all.
#[derive(Clone)]
pub struct Column(Rc<[i64]>);

impl Column {
    pub fn at(&self, thread: usize) -> i64 {
        self.0[thread.min(self.0.len() - 1)]
    }
}

pub struct World {
    pub scale: Scale,
    block: [i64; 3],
    columns: FxHashMap<Sym, Option<Column>>,
}

impl Algebra {
    /// `None` if there are too many to search.
    pub fn atoms(&self, root: Sym) -> Option<Atoms> {
        self.known_atoms.borrow_mut().entry(root).or_insert_with(|| self.find_atoms(root)).clone()
    }

    fn find_atoms(&self, root: Sym) -> Option<Atoms> {
        let (mut atoms, mut seen, mut pending) = (Atoms::new(), FxHashSet::default(), vec![root]);
        while let Some(sym) = pending.pop() {
            if sym == Sym::NONE || !seen.insert(sym) {
                continue;
            }
            if seen.len() > MOST_SYMBOLS {
                return None;
            }
            if self.is_atom(sym) {
                atoms.push(sym);
            }
            // Whoever asks what a quotient rests on must see its operands too.
            if !self.is_atom(sym) || self.is_quotient(sym) {
                pending.extend(self.operands(sym).iter().map(|operand| operand.sym));
            }
        }
        Some(atoms)
    }

    fn is_atom(&self, sym: Sym) -> bool {
        matches!(self.op(sym), Op::Fresh | Op::Load(..) | Op::Apply(..) | Op::Ballot(_)) || self.is_quotient(sym)
    }

    /// One size over another is a size of its own. From their sample values it would nearly always be 0 or 1.
    fn is_quotient(&self, sym: Sym) -> bool {
        matches!(self.op(sym), Op::Binary(BinaryOp::Div, a, b) if !a.is_known() && !b.is_known())
            && !self.varies(sym)
            && self.traits(sym).taint == Taint::NONE
    }

    /// Whether each thread has data of its own in it.
    pub fn is_varying_data(&self, sym: Sym) -> bool {
        self.varies(sym) && self.traits(sym).taint.has(Taint::DATA)
    }
}

impl World {
    pub fn new(scale: Scale, block: [i64; 3]) -> World {
        World { scale, block, columns: FxHashMap::default() }
    }

    pub fn choose(&mut self, atom: Sym, value: i64) {
        self.columns.insert(atom, Some(Column([value].into())));
    }

    /// `None` if it rests on a symbol that no witness may choose, or if it is undefined in this world.
    pub fn value(&mut self, algebra: &Algebra, value: Int) -> Option<Column> {
        algebra.atoms(value.sym)?;
        self.sum(algebra, value, 0)
    }

    /// For each thread, 1 if the literal holds.
    pub fn truth(&mut self, algebra: &Algebra, literal: Literal) -> Option<Column> {
        let column = self.value(algebra, literal.sym.into())?;
        Some(Column(column.0.iter().map(|&value| ((value != 0) == literal.holds).into()).collect()))
    }

    fn sum(&mut self, algebra: &Algebra, value: Int, loads: usize) -> Option<Column> {
        let rest = self.column(algebra, value.sym, loads)?;
        let is_uniform = rest.0.len() == 1 && value.without_sym().as_constant().is_some();
        let threads = if is_uniform { 1 } else { algebra.tables.size };
        Some(Column((0..threads).map(|thread| algebra.at(value, thread).wrapping_add(rest.at(thread))).collect()))
    }

    fn column(&mut self, algebra: &Algebra, sym: Sym, loads: usize) -> Option<Column> {
        if let Some(known) = self.columns.get(&sym) {
            return known.clone();
        }
        let column =
            if algebra.is_atom(sym) { self.atom(algebra, sym, loads) } else { self.computed(algebra, sym, loads) };
        self.columns.insert(sym, column.clone());
        column
    }

    fn computed(&mut self, algebra: &Algebra, sym: Sym, loads: usize) -> Option<Column> {
        let mut operands: SmallVec<[Column; 3]> = SmallVec::new();
        for operand in algebra.operands(sym) {
            operands.push(self.sum(algebra, operand, loads)?);
        }
        let mut values = Vec::new();
        for thread in 0..if algebra.varies(sym) { algebra.tables.size } else { 1 } {
            let operand = |at: usize| operands[at].at(thread);
            values.push(match *algebra.op(sym) {
                Op::Sum(ref terms) => {
                    let scaled = terms.iter().enumerate().map(|(at, term)| operand(at).wrapping_mul(term.1));
                    scaled.fold(0, i64::wrapping_add)
                }
                Op::Scaled(table, constant, _) => algebra.at((table, constant).into(), thread).wrapping_mul(operand(0)),
                Op::Binary(BinaryOp::Div | BinaryOp::Rem, ..) if operand(1) == 0 => return None,
                Op::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) if !(0..u32::BITS.into()).contains(&operand(1)) => {
                    return None;
                }
                // A conversion, or a float's bits.
                Op::Binary(BinaryOp::Comma, ..) => operand(0),
                Op::Binary(op, ..) => wrapping(op, operand(0), operand(1)),
                Op::Negative(_) => (operand(0) < 0).into(),
                Op::IsZero(_) => (operand(0) == 0).into(),
                Op::Both(..) => (operand(0) != 0 && operand(1) != 0).into(),
                Op::Select(..) => operand(if operand(0) != 0 { 1 } else { 2 }),
                Op::Fresh | Op::Load(..) | Op::Apply(..) | Op::Ballot(_) => return None,
            });
        }
        Some(Column(values.into()))
    }

    fn atom(&mut self, algebra: &Algebra, sym: Sym, loads: usize) -> Option<Column> {
        let traits = algebra.traits(sym);
        let within = |value: i64| value.max(traits.range.0).min(traits.range.1);
        let uniform = |value: i64| Some(Column([within(value)].into()));
        match (algebra.input(sym), algebra.op(sym)) {
            (Some(Input::BlockIndex(axis)), _) => return uniform(self.block[axis]),
            (Some(Input::Trips), _) => return uniform((self.scale == Scale::Huge).into()),
            (Some(Input::Given), _) => return uniform(self.size(algebra, sym.number())),
            _ if traits.taint.has(Taint::DATA) => {}
            (_, Op::Apply(..) | Op::Binary(..))
                if !algebra.varies(sym) && !traits.taint.has(Taint::BLOCK_INDEX | Taint::TRIP) =>
            {
                return uniform(self.size(algebra, sym.number()));
            }
            _ => return None,
        }
        // Threads that load from one address get one value.
        let address = match *algebra.op(sym) {
            Op::Load(address, _) if loads < MOST_LOADS && algebra.atoms(address.sym).is_some() => {
                self.sum(algebra, address, loads + 1)
            }
            _ => None,
        };
        let key = |thread: usize| match &address {
            Some(address) => FxBuildHasher.hash_one(address.at(thread)),
            None => FxBuildHasher.hash_one((sym, algebra.class(sym, thread))),
        };
        if !algebra.varies(sym) {
            return uniform(self.size(algebra, key(0) >> 8));
        }
        let spread = match self.scale {
            Scale::Tiny => 2,
            Scale::Warp => WARP_SIZE,
            Scale::Block | Scale::Huge => algebra.tables.size,
        };
        let values = (0..algebra.tables.size).map(|thread| within(((key(thread) >> 8) % spread as u64) as i64));
        Some(Column(values.collect()))
    }

    fn size(&self, algebra: &Algebra, key: u64) -> i64 {
        match self.scale {
            Scale::Block => algebra.tables.size as i64,
            Scale::Warp => WARP_SIZE as i64,
            Scale::Tiny => 3 + (key % 7) as i64,
            Scale::Huge => WARP_SIZE as i64 * (2053 + (key.wrapping_mul(193) % 1021) as i64),
        }
    }
}
