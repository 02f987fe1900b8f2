//! `rewrites/build-flags.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::target::{Arch, Toolkit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    older_architectures: Vec<u16>,
    pub architecture_lists: Vec<String>,
    pub generations: BTreeMap<String, u16>,
    pub cxx17: Cxx17,
    pub flags: Vec<Flag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cxx17 {
    pub toolkit: Toolkit,
    pub headers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Flag {
    pub word: String,
    #[serde(default)]
    pub for_nvcc: bool,
    #[serde(default)]
    pub for_ptxas: bool,
    pub becomes: Option<String>,
    pub removed: Toolkit,
    pub instead: String,
}

pub static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../../rewrites/build-flags.toml")).expect("the table is valid"));

/// Whether an earlier toolkit compiled for this architecture, and `toolkit` no longer does.
pub fn is_dead(sm: u16, toolkit: Toolkit) -> bool {
    TABLE.older_architectures.contains(&sm) || Arch(sm).last_toolkit().is_some_and(|last| last < toolkit)
}

pub fn is_architecture(sm: u16) -> bool {
    is_dead(sm, Toolkit::DEFAULT) || Toolkit::DEFAULT.compiles_for(Arch(sm))
}
