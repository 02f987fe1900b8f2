//! Runs a kernel on the CPU, from its IR and on inputs that it makes up.
//!
//! `lower` gives the flat form of one kernel, and `run` takes that through some blocks under one schedule. What is not
//! understood stops the run with `FaultKind::Unknown`, and is never passed over. This module knows nothing of the
//! analysis or of the rewriter, and opens no file.

mod layout;
mod lower;
mod machine;
mod memory;
mod number;
mod program;
mod races;
mod run;
mod world;

pub use self::layout::Kind;
pub use self::lower::{Choices, lower};
pub use self::machine::run;
pub use self::number::{Scalar, mix};
pub use self::program::{FIRST_GLOBAL, Global, Op, Program, offset_of, region_of};
pub use self::races::{Race, Racy};
pub use self::run::{Fault, FaultKind, Grid, Run, Schedule, Settings, Store};
pub use self::world::{Data, Knob, PAGE_BYTES, Recipe, World};
