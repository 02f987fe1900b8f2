//! The toolkits and GPUs that exist, from `rewrites/timeline.toml`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use miette::{Result, bail};
use serde::{Deserialize, Serialize};

/// What one compilation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// Major and minor.
    pub toolkit: (u8, u8),
    /// 90 for sm_90.
    pub arch: u16,
    pub features: Features,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Toolkit(pub u8, pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch(pub u16);

/// Which instructions beyond the portable ones may be used: the letter after an architecture's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Features {
    #[default]
    Portable,
    /// `f`: those that its family shares.
    Family,
    /// `a`: all of them.
    All,
}

/// An architecture as nvcc's `-arch` names it, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ArchName {
    pub arch: Arch,
    pub features: Features,
}

#[derive(Deserialize)]
struct Timeline {
    toolkits: Vec<Toolkit>,
    architectures: Vec<Support>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Support {
    sm: Vec<u16>,
    first: Toolkit,
    last: Option<Toolkit>,
}

static TIMELINE: LazyLock<Timeline> =
    LazyLock::new(|| toml::from_str(include_str!("../rewrites/timeline.toml")).expect("the timeline is valid"));

impl Target {
    pub const DEFAULT: Target = Target {
        toolkit: (Toolkit::DEFAULT.0, Toolkit::DEFAULT.1),
        arch: Arch::DEFAULT.0,
        features: Features::Portable,
    };

    pub fn arch_name(self) -> ArchName {
        ArchName { arch: Arch(self.arch), features: self.features }
    }
}

impl Toolkit {
    pub const DEFAULT: Toolkit = Toolkit(13, 0);
    /// The first with cooperative groups and the `*_sync` intrinsics.
    pub const FIRST_WITH_MASKS: Toolkit = Toolkit(9, 0);

    pub fn of(target: Target) -> Toolkit {
        Toolkit(target.toolkit.0, target.toolkit.1)
    }

    pub fn compiles_for(self, arch: Arch) -> bool {
        arch.support().is_some_and(|support| support.first <= self && support.last.is_none_or(|last| self <= last))
    }

    /// The newest GPU for it whose warps run in lock step, or else the oldest for it.
    pub fn most_forgiving_arch(self) -> Option<Arch> {
        let usable = || all_archs().filter(|&arch| self.compiles_for(arch));
        usable().filter(|&arch| arch < Arch::FIRST_WITHOUT_LOCK_STEP).max().or(usable().min())
    }
}

impl Arch {
    pub const DEFAULT: Arch = Arch(90);
    const FIRST_WITHOUT_LOCK_STEP: Arch = Arch(70);

    fn support(self) -> Option<&'static Support> {
        TIMELINE.architectures.iter().find(|support| support.sm.contains(&self.0))
    }

    /// `None` while the newest toolkit still compiles for it.
    pub fn last_toolkit(self) -> Option<Toolkit> {
        self.support()?.last
    }
}

fn all_archs() -> impl Iterator<Item = Arch> {
    TIMELINE.architectures.iter().flat_map(|support| &support.sm).map(|&sm| Arch(sm))
}

/// The pair, if it exists. `prefix` is what the names of its two options start with.
pub fn pair(toolkit: Toolkit, ArchName { arch, features }: ArchName, prefix: &str) -> Result<Target> {
    let (oldest, newest) = (TIMELINE.toolkits[0], TIMELINE.toolkits[TIMELINE.toolkits.len() - 1]);
    if !TIMELINE.toolkits.contains(&toolkit) && toolkit.0 != newest.0 {
        bail!("CUDA {toolkit} is none of the releases from {oldest} to {}.x, which warpmend knows", newest.0);
    }
    let Some(support) = arch.support() else {
        let mut known: Vec<_> = all_archs().collect();
        known.sort();
        let known: Vec<_> = known.iter().map(Arch::to_string).collect();
        bail!(help = format!("the known ones are {}", known.join(", ")), "unknown architecture {arch}");
    };
    if toolkit < support.first {
        bail!(
            help = format!("give an older GPU with `{prefix}arch`, or a newer toolkit with `{prefix}toolkit`"),
            "CUDA {toolkit} cannot compile for {arch}, which came with CUDA {}",
            support.first
        );
    }
    if let Some(last) = support.last.filter(|&last| last < toolkit) {
        bail!(
            help = format!("give `{prefix}toolkit {last}`, or a newer GPU with `{prefix}arch`"),
            "CUDA {toolkit} cannot compile for {arch}, which was dropped after CUDA {last}"
        );
    }
    Ok(Target { toolkit: (toolkit.0, toolkit.1), arch: arch.0, features })
}

/// "CUDA 13.0 on sm_90"
pub fn describe(target: Target) -> String {
    format!("CUDA {} on {}", Toolkit::of(target), target.arch_name())
}

impl FromStr for Toolkit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u16>> = text.split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major @ ..100]) => Ok(Toolkit(major as u8, 0)),
            Some(&[major @ ..100, minor @ ..100] | &[major @ ..100, minor @ ..100, _]) => {
                Ok(Toolkit(major as u8, minor as u8))
            }
            _ => Err(format!("`{text}` is no toolkit version; write one like 12.4")),
        }
    }
}

impl FromStr for ArchName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix("sm_").or(text.strip_prefix("compute_")).unwrap_or(text);
        let (number, features) = match (number.strip_suffix('a'), number.strip_suffix('f')) {
            (Some(number), _) => (number, Features::All),
            (_, Some(number)) => (number, Features::Family),
            _ => (number, Features::Portable),
        };
        let arch = number.parse().map_err(|_| format!("`{text}` is no architecture; write one like sm_80"))?;
        Ok(ArchName { arch: Arch(arch), features })
    }
}

impl TryFrom<String> for Toolkit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for ArchName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Toolkit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "sm_{}", self.0)
    }
}

impl fmt::Display for ArchName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let letter = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::All => "a",
        };
        write!(out, "{}{letter}", self.arch)
    }
}

impl From<Arch> for ArchName {
    fn from(arch: Arch) -> ArchName {
        ArchName { arch, features: Features::Portable }
    }
}
