//! Memory that a library call or an instruction touches for its caller: copies, matrix tiles and barrier objects.

use super::Interpreter;
use super::value::{Party, Place, Target, Value};
use crate::analysis::domain::{Freedom, Input, Int, Op, Sym, Taint, Traits};
use crate::analysis::trace::{Access, Action, Arrival, Cover, Memory, Numbered, Region};
use crate::ir::{BinaryOp, Expr, Type, TypeId};
use crate::source::Loc;
use crate::warp::WARP_SIZE;

/// How many asynchronous copies are kept in flight. The older ones count as done.
const MOST_COPIES: usize = 8;
/// Every fragment of wmma, but those of 8 x 4 doubles, covers at least this many rows and columns.
const LEAST_SIDE: i64 = 8;

/// Who makes an access.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Thread,
    /// It does not say which of its threads touches which byte.
    Group,
}

impl<'u> Interpreter<'u> {
    /// A value that may differ between any two threads, and that a witness may not choose.
    pub(super) fn unknown_data(&mut self) -> Int {
        let partition = self.algebra.tables.tiles(1);
        self.algebra.fresh(Traits { partition, taint: Taint::DATA, ..Traits::uniform(Freedom::Opaque) })
    }

    pub(super) fn touch(
        &mut self,
        place: &Place,
        action: Action,
        bytes: i64,
        by: By,
        loc: &'u Loc,
    ) -> Option<&mut Access<'u>> {
        let time = self.trace.accesses.len();
        self.record(&Place { ty: TypeId::UNKNOWN, ..place.clone() }, action, Sym::NONE, loc);
        let access = self.trace.accesses.get_mut(time)?;
        access.is_collective = by == By::Group;
        if !self.unscaled.contains(&access.region) {
            access.bytes = bytes.max(1);
        }
        Some(access)
    }

    /// Gives what was read, which counts as used.
    pub(super) fn read_bytes(&mut self, place: &Place, bytes: i64, by: By, loc: &'u Loc) -> Int {
        let result = match place.target {
            Target::Memory { region, address, .. } => {
                let load = Op::Load(address, self.version(region));
                self.algebra.symbol(load, |algebra| {
                    let traits = algebra.derived(&[address]);
                    Traits {
                        freedom: traits.freedom.max(Freedom::Free),
                        taint: traits.taint.of_loaded(),
                        garbage: None,
                        ..traits
                    }
                })
            }
            Target::Local { slot, .. } => {
                let whole = self.read_slot(slot);
                self.scalar(&whole)
            }
        };
        if let Some(access) = self.touch(place, Action::Read, bytes, by, loc) {
            access.result = result.sym;
        }
        self.note_use(result);
        result
    }

    pub(super) fn write_bytes(&mut self, place: &Place, value: Int, bytes: i64, by: By, loc: &'u Loc) {
        match place.target {
            Target::Memory { .. } => drop(self.touch(place, Action::Write(value), bytes, by, loc)),
            Target::Local { .. } => self.forget(place),
        }
    }

    /// The least that a copy of that length touches. Nothing keeps an argument from being more than one element.
    fn least_length(&mut self, bytes: Int, place: &Place) -> i64 {
        let is_argument = bytes == bytes.sym.into()
            && self.algebra.input(bytes.sym) == Some(Input::Given)
            && self.algebra.traits(bytes.sym).freedom == Freedom::Free;
        if bytes.as_constant().is_none() && matches!(place.target, Target::Memory { .. }) {
            self.forget(place);
        }
        bytes.as_constant().unwrap_or_else(|| if is_argument { self.size(place.ty) + 1 } else { 1 })
    }

    /// A copy of one object is a load and a store, as in type punning.
    pub(super) fn copy(&mut self, to: &'u Expr, from: &'u Expr, bytes: &'u Expr) -> Value {
        let (target, source, bytes) = (self.pointee(to), self.pointee(from), self.number(bytes));
        if [&target, &source].iter().all(|it| self.is_known_type(it.ty) && Int::of(self.size(it.ty)) == bytes) {
            let mut value = self.load(&source, &from.loc);
            if source.ty != target.ty {
                let bits = self.scalar(&value);
                value = Value::Int(self.blend(&[bits]));
            }
            self.assign(&target, value, &to.loc);
        } else if bytes != Int::ZERO {
            let [written, read] = [&target, &source].map(|place| self.least_length(bytes, place));
            let value = self.read_bytes(&source, read, By::Thread, &from.loc);
            self.write_bytes(&target, value, written, By::Thread, &to.loc);
        }
        Value::Pointer(target)
    }

    pub(super) fn fill(&mut self, to: &'u Expr, byte: &'u Expr, bytes: &'u Expr) -> Value {
        let (target, value, bytes) = (self.pointee(to), self.number(byte), self.number(bytes));
        let length = self.least_length(bytes, &target);
        self.write_bytes(&target, value, length, By::Thread, &to.loc);
        Value::Pointer(target)
    }

    /// The store may land at any time until the thread waits for it, so it is made again after each sync until then.
    pub(super) fn start_copy(&mut self, [target, source]: [&Place; 2], bytes: Int, by: By, loc: &'u Loc) {
        let length = bytes.as_constant().unwrap_or(1);
        let (value, time) = (self.read_bytes(source, length, by, loc), self.trace.accesses.len());
        self.write_bytes(target, value, length, by, loc);
        if bytes.as_constant().is_none() {
            self.forget(target);
        }
        if self.copies.len() < MOST_COPIES {
            self.copies.extend(self.trace.accesses.get(time).cloned());
        }
    }

    pub(super) fn continue_copies(&mut self, cover: Cover) {
        if !matches!(cover, Cover::Grid | Cover::Block | Cover::Tile(_) | Cover::Mask(_) | Cover::Converged) {
            return self.copies.clear();
        }
        let (algebra, active) = (&self.algebra, self.flow.active);
        let in_flight = self.copies.iter().filter(|copy| cover.is_barrier() && !algebra.exclusive(copy.active, active));
        self.trace.accesses.extend(in_flight.cloned());
    }

    /// A warp loads or stores a tile whose rows are `stride` elements apart. Each lane stands for a part of its corner.
    pub(super) fn matrix(&mut self, corner: Place, stride: Int, stores: bool, loc: &'u Loc) {
        let parts = WARP_SIZE as i64 / LEAST_SIDE;
        let lane = self.algebra.binary(BinaryOp::Rem, self.rank, Int::WARP_SIZE);
        let [row, part] = [BinaryOp::Div, BinaryOp::Rem].map(|op| self.algebra.binary(op, lane, Int::of(parts)));
        let (down, across) = (self.algebra.multiply(row, stride), self.algebra.scale(part, LEAST_SIDE / parts));
        let offset = self.algebra.add(down, across);
        let (bytes, place) = (self.size(corner.ty) * LEAST_SIDE / parts, self.advance(corner, offset));
        self.forget(&place);
        self.wait(Cover::Converged, loc);
        if stores {
            let value = self.unknown_data();
            self.write_bytes(&place, value, bytes, By::Group, loc);
        } else {
            self.read_bytes(&place, bytes, By::Group, loc);
            self.wait(Cover::Converged, loc);
        }
    }

    /// One of CUB's block classes stores to its temporary storage, syncs the block, and reads the storage.
    pub(super) fn use_storage(&mut self, party: Party, storage: Option<&Place>, loc: &'u Loc) {
        let cover = match party {
            Party::Block => Cover::Block,
            Party::Tile(1) => return,
            Party::Unknown => Cover::Protocol,
            _ => Cover::Converged,
        };
        let storage = storage.filter(|_| party == Party::Block && self.algebra.tables.size > WARP_SIZE);
        if let Some(storage) = storage {
            let value = self.unknown_data();
            self.write_bytes(storage, value, 1, By::Group, loc);
        }
        self.wait(cover, loc);
        if let Some(storage) = storage {
            self.read_bytes(storage, 1, By::Group, loc);
        }
    }

    /// A generator reads its state and stores the next. `seeds` start it afresh.
    pub(super) fn advance_generator(&mut self, mut state: Place, seeds: Option<&[Int]>, loc: &'u Loc) -> Int {
        // The Mersenne Twister is shared by a block, and has a word for each of 256 threads.
        if let Some(&Type::Array { element, .. }) =
            self.declared_field(&state, &"__words".into()).map(|it| &self.unit[it.ty])
        {
            let word = self.algebra.binary(BinaryOp::Rem, self.rank, Int::of(256));
            state = self.advance(Place { ty: element, ..state }, word);
        }
        let old = match seeds {
            Some(seeds) => self.blend(seeds),
            None => {
                let old = self.load(&state, loc);
                self.scalar(&old)
            }
        };
        let new = self.blend(&[old, Int::ONE]);
        self.assign(&state, Value::Int(new), loc);
        self.blend(&[old])
    }

    /// The same address in the shared memory of another block of the cluster.
    pub(super) fn in_other_block(&mut self, place: Place, rank: Int) -> Place {
        let Target::Memory { region, address, .. } = place.target else { return place };
        self.forget(&place);
        let own = self.trace.regions[&region].clone();
        let remote = self.algebra.apply(&"in another block".into(), &[region.into(), rank]);
        self.trace.regions.entry(remote.sym).or_insert(Region { memory: Memory::Remote(region), bytes: None, ..own });
        let offset = self.algebra.subtract(address, region.into());
        Place { volatile: place.volatile, ..Place::memory(remote.sym, self.algebra.add(remote, offset), place.ty) }
    }

    /// An arrival or a wait updates the barrier object, which must have been set up by then.
    pub(super) fn use_barrier_object(&mut self, object: Option<&Place>, cover: Cover, loc: &'u Loc) {
        if let Some(object) = object {
            self.touch(object, Action::Atomic(false), 1, By::Thread, loc).into_iter().for_each(|it| it.polls = false);
        }
        self.wait(cover, loc);
    }

    pub(super) fn note_numbered_barrier(&mut self, number: Int, kind: Arrival, loc: &'u Loc) {
        let active = self.flow.active;
        self.trace.numbered.push(Numbered { number: number.as_constant(), kind, active, loc });
    }
}
