//! The instructions of inline PTX that touch memory, or that meet other threads at a barrier object or a numbered one.

use super::Interpreter;
use super::footprints::By;
use super::value::{Place, Value};
use crate::analysis::Uniformity;
use crate::analysis::domain::Int;
use crate::analysis::trace::{Action, Arrival, Cover};
use crate::ir::TypeId;
use crate::ir::ptx::Instruction;
use crate::source::Loc;
use crate::warp::lane_of;

/// The row of a matrix whose address one lane gives to `ldmatrix` or `stmatrix`.
const ROW_BYTES: i64 = 16;

/// The operands of one instruction, where their values are known.
pub struct Operands<'a> {
    pub value: &'a dyn Fn(&str) -> Option<Int>,
    /// What the others may depend on.
    pub unknown: Int,
}

impl<'u> Interpreter<'u> {
    /// The places that `[%1]` and `[%1+16]` name, in order.
    fn addressed(&mut self, instruction: &Instruction, operands: &Operands) -> Vec<Option<Place>> {
        let mut places = Vec::new();
        for inside in instruction.operands.iter().filter_map(|text| text.strip_prefix('[')?.strip_suffix(']')) {
            let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
            let address = (operands.value)(base.trim()).zip((operands.value)(offset.trim()));
            let address = address.map(|(base, offset)| self.algebra.add(base, offset));
            let is_placed = |address: &Int| {
                self.algebra
                    .terms(address.sym)
                    .iter()
                    .any(|term| term.1 == 1 && self.trace.regions.contains_key(&term.0))
            };
            places.push(address.filter(is_placed).map(|address| self.place_at(address, TypeId::UNKNOWN)));
        }
        places
    }

    /// Gives what it loads, if anything.
    pub(super) fn touch_by_instruction(
        &mut self,
        instruction: &Instruction,
        operands: &Operands,
        loc: &'u Loc,
    ) -> Option<Int> {
        let places = self.addressed(instruction, operands);
        places.iter().flatten().for_each(|place| self.forget(place));
        // Under a predicate that is not known, nobody is sure to make the access.
        let place = places.first().and_then(Option::as_ref).filter(|_| !instruction.guarded);
        let is_ordered = ["acquire", "release", "relaxed", "acq_rel"].iter().any(|order| instruction.has(order));
        let bytes = instruction.width();
        match (instruction.stem(), place) {
            ("mbarrier", Some(place)) if instruction.has("init") => {
                self.write_bytes(place, operands.unknown, 1, By::Thread, loc);
            }
            ("mbarrier", _) if instruction.has("init") || instruction.has("inval") => {}
            ("mbarrier", _) => {
                let waits = instruction.has("try_wait") || instruction.has("test_wait");
                self.use_barrier_object(place, if waits { Cover::Protocol } else { Cover::Signal }, loc);
            }
            ("bar" | "barrier", _) => self.meet_at_numbered(instruction, operands, loc),
            ("cp", _) if instruction.has("wait_group") || instruction.has("wait_all") => self.copies.clear(),
            ("cp", _) if instruction.has("mbarrier") => self.wait(Cover::Signal, loc),
            ("cp", Some(target)) if !instruction.has("bulk") => {
                let bytes = instruction.operands.get(2).and_then(|text| (operands.value)(text));
                let source = places
                    .get(1)
                    .cloned()
                    .flatten()
                    .unwrap_or_else(|| self.place_of(Value::Int(operands.unknown), TypeId::UNKNOWN));
                self.start_copy([target, &source], bytes.unwrap_or(operands.unknown), By::Thread, loc);
            }
            ("atom" | "red", Some(place)) => {
                let combines = !instruction.has("cas") && !instruction.has("exch");
                self.touch(place, Action::Atomic(combines), bytes, By::Thread, loc);
            }
            ("ld" | "st", _) if is_ordered || instruction.has("volatile") && !instruction.has("shared") => {
                self.wait(Cover::Protocol, loc);
            }
            ("ld", Some(place)) if instruction.has("shared") || instruction.has("global") => {
                return Some(self.read_bytes(place, bytes, By::Thread, loc));
            }
            ("ld", None) if instruction.has("global") || instruction.has("shared") => return Some(self.unknown_data()),
            ("st", Some(place)) if instruction.has("shared") && !instruction.has("async") => {
                self.write_bytes(place, operands.unknown, bytes, By::Thread, loc);
            }
            ("ldmatrix", Some(place)) => {
                self.wait(Cover::Converged, loc);
                // The lanes past the last row give no address.
                if instruction.has("x4") {
                    self.read_bytes(place, ROW_BYTES, By::Group, loc);
                } else {
                    self.read_first_rows(place, if instruction.has("x2") { 16 } else { 8 }, loc);
                }
                self.wait(Cover::Converged, loc);
            }
            ("stmatrix", Some(place)) if instruction.has("x4") => {
                self.wait(Cover::Converged, loc);
                let value = self.unknown_data();
                self.write_bytes(place, value, ROW_BYTES, By::Group, loc);
            }
            _ => {}
        }
        None
    }

    fn read_first_rows(&mut self, place: &Place, rows: usize, loc: &'u Loc) {
        let gives_row = self.algebra.tabulate(|_, thread| (lane_of(thread) < rows).into());
        let everyone = self.flow.active;
        self.flow.active = self.algebra.narrow(everyone, gives_row);
        self.read_bytes(place, ROW_BYTES, By::Group, loc);
        self.flow.active = everyone;
    }

    /// An arrival, a wait for a count of threads, or a cluster's barrier. The block's own barriers are sites.
    fn meet_at_numbered(&mut self, instruction: &Instruction, operands: &Operands, loc: &'u Loc) {
        let operand = |at: usize| instruction.operands.get(at).and_then(|text| (operands.value)(text));
        let first = usize::from(instruction.has("red"));
        if !instruction.has("cluster") {
            self.note_numbered_barrier(operand(first).unwrap_or(operands.unknown), Arrival::Counted, loc);
        }
        let is_whole_block = self.shape.proved
            && operand(first + 1) == Some(Int::of(self.shape.threads().into()))
            && self.control_of(self.flow).together == Uniformity::Block;
        let cover = match instruction.has("arrive") {
            true => Cover::Signal,
            false if is_whole_block && !instruction.guarded => Cover::Block,
            false => Cover::Protocol,
        };
        self.wait(cover, loc);
    }
}
