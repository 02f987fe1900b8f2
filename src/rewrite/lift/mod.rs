//! Lift: carries a sync out through branches, loops, jumps and calls, to where its whole group runs it.
//!
//! The work round it stays with the threads that did it before. The others, the idle threads, only meet the syncs.

mod barriers;
mod calls;
mod classes;
mod heads;
mod hoist;
mod jumps;
mod leavers;
mod loops;
mod split;
mod switch;

pub use self::barriers::lift_barriers;
pub use self::jumps::{Deferral, remove_gotos};
pub use self::leavers::overtaken_store;
pub use self::loops::check_visible_at_end;
pub use self::split::{Part, Site, Sites, split, without_init};
pub use self::switch::to_branches;
