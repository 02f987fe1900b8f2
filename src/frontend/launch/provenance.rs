//! Where a function comes from, and who may call it.

use crate::ir::FunctionId;

/// What is known of a function besides its IR. Host functions are lowered too, until their launches are found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Provenance {
    /// It says `__device__` or `__global__`.
    pub marked: bool,
    /// The scan saw a site in it, and no launch.
    pub has_sites: bool,
    pub root: bool,
    /// It is from a linked unit, which answers for it.
    pub linked: bool,
    /// All its callers are in this unit.
    pub closed: bool,
    /// For a lambda, the function that holds it.
    pub within: Option<FunctionId>,
    pub calls_blank: bool,
}
