//! The rewrites within a warp: Shuffle, Order, the choice of each site's lanes, and Map.

mod broadcast;
mod counting;
mod map;
mod masks;
mod merged;
mod order;
mod places;
mod private;
mod ptx;
mod raise;
mod reduce;
mod shuffle;
mod steps;
mod survey;
mod tails;
mod tasks;
mod volatile;

pub use self::counting::use_atomics;
pub use self::map::spell_lifted_barriers;
pub use self::masks::name_lanes;
pub use self::merged::Merged;
pub use self::order::order;
pub use self::tasks::{Task, adopt_syncs, mend_loose_ballots, task_for_defect, task_for_site};
use super::syntax::NameId;
use crate::analysis::Uniformity;

pub const WARP: u8 = crate::warp::WARP_SIZE as u8;
pub const FULL_MASK: &str = "0xffffffffu";

/// Who takes part in a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// An aligned group of that many, less any that have left the kernel.
    Tile(u8),
    Mask(NameId),
    /// A `coalesced_group`.
    Partition(NameId),
}

pub fn lanes_of(uniformity: Uniformity) -> u8 {
    match uniformity {
        Uniformity::Lanes(lanes) => lanes,
        Uniformity::Block => WARP,
    }
}
