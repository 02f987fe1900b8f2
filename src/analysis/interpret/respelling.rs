//! Accesses to shared memory that are traced again in the spelling which other accesses to the same bytes have.

use super::Interpreter;
use super::places::stand_in_offset;
use super::value::Place;
use crate::analysis::domain::{Active, Op};
use crate::analysis::trace::{Access, Memory};
use crate::ir::{Type, TypeId};

/// How many fields of one object are traced, and how deep.
const MOST_FIELDS: usize = 4;
const MOST_DEPTH: usize = 2;

impl Interpreter<'_> {
    /// Follows the access to `place` that was just traced.
    pub(super) fn record_aliases(&mut self, place: &Place) {
        let Some(access) = self.trace.accesses.last() else { return };
        let region = &self.trace.regions[&access.region];
        if region.mixed {
            self.record_arms();
        } else if region.memory == Memory::Shared {
            let (whole, offsets) = (access.clone(), self.field_offsets(place.ty, MOST_DEPTH));
            let fields = offsets.into_iter().filter(|&offset| offset != 0).take(MOST_FIELDS);
            let of_field = |offset| Access { address: whole.address.plus(offset), extremes: None, ..whole.clone() };
            self.trace.accesses.extend(fields.map(of_field));
        }
    }

    /// A class with no layout has its fields far from where the whole object is read or stored.
    fn field_offsets(&self, ty: TypeId, depth: usize) -> Vec<i64> {
        let Type::Record(record) = self.unit[ty] else { return vec![0] };
        let record = &self.unit[record];
        if record.bytes.is_some() || record.is_union || depth == 0 {
            return vec![0];
        }
        let mut offsets = Vec::new();
        for field in record.fields.iter().take(MOST_FIELDS) {
            let start = field.offset.map_or_else(|| stand_in_offset(&field.name), |offset| offset as i64);
            offsets.extend(self.field_offsets(field.ty, depth - 1).into_iter().map(|offset| start + offset));
        }
        offsets
    }

    /// Through `fits ? tile : spill`, the block touches `tile` if the test holds.
    fn record_arms(&mut self) {
        let Some(chosen) = self.trace.accesses.last().cloned() else { return };
        for (term, factor) in self.algebra.terms(chosen.address.sym) {
            let &Op::Select(cond, then, otherwise) = self.algebra.op(term) else { continue };
            if factor != 1 || self.algebra.varies(cond.sym) {
                continue;
            }
            let rest = self.algebra.subtract(chosen.address, term.into());
            for (holds, arm) in [(cond, then), (self.algebra.not(cond), otherwise)] {
                let is_array = |&(base, factor): &_| {
                    factor == 1
                        && self.trace.regions.get(&base).is_some_and(|it| it.memory == Memory::Shared && !it.mixed)
                };
                let Some((region, _)) = self.algebra.terms(arm.sym).into_iter().find(is_array) else { continue };
                let (address, active) = (self.algebra.add(rest, arm), self.algebra.narrow(chosen.active, holds));
                if active != Active::NOBODY {
                    self.trace.accesses.push(Access { region, address, active, extremes: None, ..chosen.clone() });
                }
            }
        }
    }
}
