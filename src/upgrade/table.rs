//! `rewrites/removed-api.toml`, whose opening comment explains each key.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::target::{Target, Toolkit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api {
    names: Vec<String>,
    #[serde(default)]
    pub form: Form,
    #[serde(default)]
    pub arguments: Vec<usize>,
    deprecated: Option<Toolkit>,
    pub removed: Option<Toolkit>,
    removed_from_sm: Option<u16>,
    pub fix: Option<Method>,
    instead: Option<String>,
}

/// Where a name means the API.
#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Form {
    #[default]
    Name,
    Template,
    InDeviceCode,
    DeviceCall,
    Group,
    Header,
    CallInC,
    DeviceAt(usize),
    CountAt(usize),
    FirstArgument(String),
    FieldOf(String),
    HalfBits,
    OwnOverload {
        first: String,
        from_sm: u16,
    },
    UnmarkedOperator,
    DeclaredIn(String),
}

/// How a use is rewritten.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Method {
    Rename(String),
    LegacyCall,
    LegacyTexture,
    Attribute(String),
    Expression(String),
    HalfBits,
    LegacyName(String),
    Guard { condition: String, made_of: Vec<String> },
    MarkForDevice,
    Include,
}

#[derive(Deserialize)]
struct Table {
    api: Vec<Api>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../rewrites/removed-api.toml")).expect("the table is valid"));

static BY_NAME: LazyLock<FxHashMap<&[u8], Vec<&Api>>> = LazyLock::new(|| {
    let mut rows = FxHashMap::<_, Vec<_>>::default();
    for api in &TABLE.api {
        for name in &api.names {
            rows.entry(name.as_bytes()).or_default().push(api);
        }
    }
    rows
});

impl Api {
    /// The rows of one name differ only in their arguments, and agree on the dates.
    pub fn named(name: &[u8]) -> &'static [&'static Api] {
        BY_NAME.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn is_removed(&self, target: Target) -> bool {
        self.removed.is_some_and(|since| since <= Toolkit::of(target))
            || self.removed_from_sm.is_some_and(|sm| sm <= target.arch)
    }

    pub fn is_outdated(&self, target: Target) -> bool {
        self.is_removed(target) || self.deprecated.is_some_and(|since| since <= Toolkit::of(target))
    }

    /// What a person can do.
    pub fn instead(&self) -> String {
        match (&self.instead, &self.fix) {
            (Some(step), _) => step.clone(),
            (None, Some(Method::Rename(name))) => format!("write `{name}` in its place"),
            (None, Some(Method::Attribute(name))) => format!("ask `cudaDeviceGetAttribute` for `{name}`"),
            (None, Some(Method::LegacyName(_))) => "write a class of your own for it".to_owned(),
            (None, Some(Method::Include)) => "include its header".to_owned(),
            (None, _) => "follow the rule's guide".to_owned(),
        }
    }
}
