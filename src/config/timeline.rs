//! How bad a finding is on each toolkit and GPU: the stages of `rewrites/timeline.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::rules::Rule;
use crate::target::{Target, Toolkit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Note,
    Warning,
    Error,
}

/// Ordered from the mildest, within one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grade {
    pub stage: usize,
    pub level: Level,
    pub effect: &'static str,
    pub stops_build: bool,
}

#[derive(Deserialize)]
struct Timeline {
    stages: BTreeMap<String, Vec<Stage>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Stage {
    #[serde(default)]
    toolkit: Toolkit,
    #[serde(default)]
    sm: u16,
    level: Level,
    effect: String,
    #[serde(default)]
    stops_build: bool,
}

static TIMELINE: LazyLock<Timeline> =
    LazyLock::new(|| toml::from_str(include_str!("../../rewrites/timeline.toml")).expect("the timeline is valid"));

pub fn grade(rule: Rule, target: Target) -> Grade {
    let stages = &TIMELINE.stages[rule.name()];
    let reached = |stage: &Stage| stage.toolkit <= Toolkit::of(target) && stage.sm <= target.arch;
    stage(rule, stages.iter().rposition(reached).expect("a rule's first stage has no condition"))
}

pub fn stage(rule: Rule, stage: usize) -> Grade {
    let Stage { level, effect, stops_build, .. } = &TIMELINE.stages[rule.name()][stage];
    Grade { stage, level: *level, effect, stops_build: *stops_build }
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Level::Note => "note",
            Level::Warning => "warning",
            Level::Error => "error",
        }
    }
}
