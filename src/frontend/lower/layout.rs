//! Where the base classes of a class lie. libclang gives the places of fields only, so this follows the Itanium ABI
//! for the cases in which it is plain.

use super::Lowerer;
use crate::frontend::clang;
use crate::ir::{Base, RecordId};

const POINTER_BYTES: u64 = 8;

/// A base class as it is written.
pub struct WrittenBase<'tu> {
    pub record: RecordId,
    pub ty: clang::Type<'tu>,
    pub is_virtual: bool,
}

impl<'tu> Lowerer<'_, 'tu> {
    /// The first base with virtual functions starts the object and shares its table pointer. Otherwise a class that
    /// `is_dynamic` starts with a pointer of its own. Empty bases take no room, and the others follow in order.
    pub(super) fn place_bases(&self, written: &[WrittenBase<'tu>], is_dynamic: bool) -> Vec<Base> {
        let primary = written.iter().position(|base| self.dynamic.contains(&base.record));
        let mut order: Vec<usize> = (0..written.len()).collect();
        order.sort_by_key(|&at| Some(at) != primary);
        let mut end = Some(if is_dynamic && primary.is_none() { POINTER_BYTES } else { 0 });
        let mut bases: Vec<Base> = written.iter().map(|base| Base { record: base.record, offset: None }).collect();
        for at in order {
            let base = &written[at];
            if base.is_virtual {
                return written.iter().map(|base| Base { record: base.record, offset: None }).collect();
            }
            if self.unit[base.record].fields.is_empty() && !self.dynamic.contains(&base.record) {
                bases[at].offset = Some(0);
                continue;
            }
            // A pattern has no known size, but the first base starts the object whatever its size is.
            let start =
                end.and_then(|end| if end == 0 { Some(0) } else { Some(end.next_multiple_of(base.ty.alignment()?)) });
            bases[at].offset = start;
            end = start.zip(self.occupied_bytes(base)).map(|(start, bytes)| start + bytes);
        }
        bases
    }

    /// What follows a base may lie in its closing padding, unless it is plain old data.
    fn occupied_bytes(&self, base: &WrittenBase<'tu>) -> Option<u64> {
        if base.ty.is_plain_old_data() {
            return base.ty.bytes();
        }
        let last = base.ty.canonical().fields().pop().filter(|last| !last.is_bit_field())?;
        Some(last.field_offset()? / 8 + last.ty().bytes()?)
    }
}
