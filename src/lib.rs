//! Finds warp-synchronous CUDA and divergent barriers, and rewrites them to cooperative groups.
//!
//! Data moves one way: `project`, `frontend`, `ir`, `sema`, `analysis`, `rules`, `rewrite`, `report`.

pub mod analysis;
pub mod apply;
pub mod assumption;
pub mod builtins;
pub mod checkout;
pub mod cli;
pub mod config;
pub mod driver;
pub mod exec;
pub mod frontend;
pub mod git;
pub mod guides;
pub mod ir;
pub mod packed;
mod parallel;
pub mod project;
pub mod report;
pub mod rewrite;
pub mod rules;
mod scratch;
pub mod sema;
pub mod source;
pub mod target;
pub mod upgrade;
pub mod validate;
pub mod warp;
