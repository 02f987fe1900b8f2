//! Runs the rules of `upgrade`, which rest on no facts and plan their own fixes.

use std::collections::{BTreeMap, BTreeSet};

use super::Pass;
use super::units::View;
use crate::config::Settings;
use crate::project::Project;
use crate::rewrite::Plan;
use crate::rules::Rule;
use crate::upgrade::{self, Survey};

pub fn survey(settings: &Settings, project: &Project, view: &View) -> Survey {
    ask(Survey::of, settings, &settings.rules, project, view)
}

fn ask<T>(
    question: fn(&upgrade::Request) -> T,
    settings: &Settings,
    rules: &BTreeSet<Rule>,
    project: &Project,
    view: &View,
) -> T {
    question(&upgrade::Request {
        project,
        target: view.target,
        targets: &settings.targets,
        rules,
        covers_inactive: settings.from.is_some(),
        is_inactive: &|span| view.skips(span),
        runs_on_device: &|span| {
            view.units.iter().flat_map(|unit| &unit.result.functions).any(|(function, _)| function.contains(span))
        },
    })
}

/// Where targets disagree on a finding, the last and newest one's answer counts.
pub fn plan(settings: &Settings, pass: &Pass, surveys: &[Survey], plan: &mut Plan) {
    let findings = pass.findings.iter().enumerate().filter(|(_, finding)| finding.rule.is_upgrade());
    let mut open: BTreeMap<_, _> = findings.map(|(index, finding)| (finding.span, index)).collect();
    let project = &pass.project;
    let is_editable = |file| {
        let is_new = project.sources.get(file).is_some_and(|source| source.bytes.is_empty());
        (is_new || project.chosen.contains(&file)) && project.path(file).starts_with(settings.root())
    };
    for survey in surveys.iter().rev() {
        survey.plan(&mut open, &is_editable, plan);
    }
    super::planning::withdraw_unfit(plan, project);
}

impl Pass {
    /// How many places the newest target no longer builds, of the rules that this run left off.
    pub fn unreported_removals(&self, settings: &Settings) -> usize {
        let Some(view) = self.views.last() else { return 0 };
        ask(upgrade::count_blockers, settings, &settings.hinted_rules, &self.project, view)
    }
}
