//! `rewrites/removed-api.toml`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::target::Target;
use crate::target::Toolkit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api {
    names: Vec<String>,
    #[serde(default)]
    pub form: Form,
    deprecated: Option<Toolkit>,
    pub removed: Option<Toolkit>,
    removed_from_sm: Option<u16>,
    pub rename: Option<String>,
    pub instead: Option<String>,
}

/// Where a name means the API.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    #[default]
    Name,
    Template,
    InDeviceCode,
    FieldOf(String),
}

#[derive(Deserialize)]
struct Table {
    api: Vec<Api>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../../rewrites/removed-api.toml")).expect("the table is valid"));

impl Api {
    pub fn named(name: &[u8]) -> Option<&'static Api> {
        static BY_NAME: LazyLock<FxHashMap<&[u8], &Api>> = LazyLock::new(|| {
            TABLE.api.iter().flat_map(|api| api.names.iter().map(move |name| (name.as_bytes(), api))).collect()
        });
        BY_NAME.get(name).copied()
    }

    pub fn is_removed(&self, target: Target) -> bool {
        self.removed.is_some_and(|since| since <= Toolkit::of(target))
            || self.removed_from_sm.is_some_and(|sm| sm <= target.arch)
    }

    pub fn is_outdated(&self, target: Target) -> bool {
        self.is_removed(target) || self.deprecated.is_some_and(|since| since <= Toolkit::of(target))
    }
}
