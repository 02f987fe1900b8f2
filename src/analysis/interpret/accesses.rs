//! Reads and writes of places, and the trace that they and the waits leave.

use super::Interpreter;
use super::places::{UNKNOWN_CLASS_BYTES, first_element};
use super::value::{Key, Place, Target, Value};
use crate::analysis::domain::{Freedom, Int, Op, Partition, Sym, Taint, Traits};
use crate::analysis::trace::{Access, Action, Cover, Memory, Region, Wait};
use crate::ir::Type;
use crate::source::Loc;

impl<'u> Interpreter<'u> {
    /// The value of a local, as it is held.
    pub(super) fn peek(&mut self, place: &Place) -> Value {
        let Target::Local { slot, path } = &place.target else { return Value::UNSET };
        if !self.aliases.contains_key(slot) {
            return self.read_part(*slot, path);
        }
        let whole = self.read_through(*slot);
        self.part_at(whole, path)
    }

    /// As `peek`, but good only to tell an object, with its class, and a local that is not set.
    pub(super) fn glance(&mut self, place: &Place) -> Value {
        match &place.target {
            Target::Local { slot, path } if !self.aliases.contains_key(slot) => self.glance_at_part(*slot, path),
            _ => self.peek(place),
        }
    }

    pub(super) fn load(&mut self, place: &Place, loc: &'u Loc) -> Value {
        if let Type::Array { element, .. } = self.unit[place.ty] {
            return Value::Pointer(first_element(place, element));
        }
        let value = match place.target {
            Target::Local { ref path, .. } if path.is_empty() => return self.peek(place),
            Target::Local { .. } => self.peek(place),
            Target::Memory { region, address, .. } => {
                let memory = self.trace.regions[&region].memory;
                let version = if place.volatile { self.trace.accesses.len() as u32 } else { self.version(region) };
                let bytes = if self.slots.is_empty() { 0 } else { self.size(place.ty) };
                let garbage =
                    self.take_from_slots(region, address, bytes).and_then(|own| self.algebra.mark_garbage(own));
                let loaded = self.algebra.symbol(Op::Load(address, version), |algebra| {
                    let traits = algebra.derived(&[address]);
                    let is_table = memory == Memory::Constant && traits.partition != Partition::UNIFORM;
                    let freedom = if is_table { Freedom::Opaque } else { traits.freedom.max(Freedom::Free) };
                    Traits { freedom, taint: traits.taint.of_loaded(), garbage, ..traits }
                });
                self.record(place, Action::Read, loaded.sym, loc);
                Value::Int(loaded)
            }
        };
        self.typed(value, place.ty)
    }

    pub(super) fn version(&self, region: Sym) -> u32 {
        self.versions.get(&region).map_or(0, |writes| writes + self.trace.waits.len() as u32)
    }

    pub(super) fn dereferenced(&mut self, value: Value, loc: &'u Loc) -> Value {
        match value {
            Value::Reference(place) => self.load(&place, loc),
            _ => value,
        }
    }

    pub(super) fn assign(&mut self, place: &Place, value: Value, loc: &'u Loc) {
        self.write_to_arms(place, &value, loc);
        match &place.target {
            Target::Local { slot, path } if path.is_empty() => self.write_slot(*slot, value),
            Target::Local { slot, path } => {
                let whole = self.read_slot(*slot);
                let whole = self.with_part(whole, path, value);
                let whole = self.bounded(whole);
                self.write_slot(*slot, whole);
            }
            &Target::Memory { region, address, .. } => {
                let value = self.scalar(&value);
                if self.is_shared(place) && self.keep_in_slots(region, address, value, loc) {
                    self.check_active_mask_stored(value, Some(address), loc);
                } else {
                    self.check_stored(value, Some(address), loc);
                }
                self.record(place, Action::Write(value), Sym::NONE, loc);
            }
        }
    }

    /// Code that is out of sight may have read or changed it.
    pub(super) fn forget(&mut self, place: &Place) {
        match place.target {
            Target::Memory { region, .. } => {
                self.trace.regions.entry(region).and_modify(|region| region.escaped = true);
            }
            Target::Local { slot, .. } => {
                let old = self.read_slot(slot);
                let used = self.scalar(&old);
                self.note_use(used);
                match old {
                    Value::Pointer(pointee @ Place { target: Target::Memory { .. }, .. }) => self.forget(&pointee),
                    Value::Group(_) | Value::Collective(..) | Value::Closure(..) | Value::Reference(_) => {}
                    _ => {
                        let mut place = place.clone();
                        if let Target::Local { path, .. } = &mut place.target {
                            path.truncate(
                                path.iter().position(|key| matches!(key, Key::Index(_))).unwrap_or(path.len()),
                            );
                        }
                        let unknown = Value::Int(self.algebra.unknown());
                        self.assign(&place, unknown, &self.frame().function.key);
                    }
                }
            }
        }
    }

    pub(super) fn record(&mut self, place: &Place, action: Action, result: Sym, loc: &'u Loc) {
        let Target::Memory { region, address, extremes } = &place.target else { return };
        let Region { memory, bytes: extent, .. } = self.trace.regions[region];
        // A store there is one to an object that nothing is known of.
        if let (Memory::Constant, Action::Write(value)) = (memory, action) {
            self.note_use(value);
        }
        if self.flow.is_dead() || memory == Memory::Constant {
            return;
        }
        let is_atomic =
            self.unit.class_of(place.ty).is_some_and(|class| class.fields.iter().any(|it| &*it.name == "__atomic"));
        let action = if is_atomic { Action::Atomic(false) } else { action };
        if action != Action::Read {
            *self.versions.entry(*region).or_default() += 1;
        }
        if address.sym != *region {
            self.note_use(*address);
        }
        if memory == Memory::Shared
            || place.volatile
            || memory == Memory::Unplaced && address.without_sym().as_constant().is_none()
        {
            self.interest += 1;
        }
        if let Some(extent) = extent.filter(|_| address.sym == *region && action != Action::Read) {
            // A test of the position in the grid lets whole blocks through.
            let is_sure = self.algebra.literals(self.flow.active).iter().all(|literal| {
                !self.algebra.varies(literal.sym) || self.algebra.traits(literal.sym).taint == Taint::BLOCK_INDEX
            });
            self.overflowed |= is_sure
                && self.algebra.range(address.without_sym()).1 >= extent
                && self
                    .algebra
                    .threads(self.flow.active)
                    .iter()
                    .any(|thread| self.algebra.at(*address, thread) >= extent);
        }
        let bytes =
            Some(self.size(place.ty)).filter(|&bytes| bytes != UNKNOWN_CLASS_BYTES && !self.unscaled.contains(region));
        let bytes = bytes.unwrap_or(1);
        self.trace.accesses.push(Access {
            action,
            region: *region,
            address: *address,
            extremes: extremes.as_deref().copied(),
            bytes,
            volatile: place.volatile,
            polls: self.polling,
            is_collective: false,
            result,
            active: self.flow.active,
            loc,
            position: self.position,
        });
        self.record_aliases(place);
    }

    pub(super) fn wait(&mut self, cover: Cover, loc: &'u Loc) {
        let time = self.trace.accesses.len();
        self.trace.waits.push(Wait {
            cover,
            active: self.flow.active,
            loc,
            position: self.position,
            time,
            paired: false,
            options: if cover.is_barrier() { self.options() } else { Default::default() },
        });
        self.continue_copies(cover);
    }

    /// Notes a store that is read back and compared: the code expects other lanes to hit the same address.
    pub(super) fn note_comparison(&mut self, a: Int, b: Int) {
        const LOOKBACK: usize = 4;
        let accesses = &self.trace.accesses;
        let recent = accesses.len().saturating_sub(LOOKBACK)..accesses.len();
        for read in recent.clone().filter(|&read| accesses[read].result != Sym::NONE) {
            let loaded = Int::from(accesses[read].result);
            let Some(other) = [(a, b), (b, a)].into_iter().find_map(|(x, y)| (x == loaded).then_some(y)) else {
                continue;
            };
            let write = (recent.start..read).rfind(|&write| {
                accesses[write].action == Action::Write(other) && accesses[write].address == accesses[read].address
            });
            self.trace.elections.extend(write);
            self.trace.retries.extend(write.filter(|_| self.store.watched_below > 0).map(|write| (write, read)));
        }
    }
}
