//! Grades findings by toolkit and architecture, and keeps those that an upgrade makes worse.

use std::collections::BTreeSet;

use crate::config::timeline::{self, Grade, Level};
use crate::rules::{Finding, Rule};
use crate::source::{Sources, Span};
use crate::target::{self, Target};
use crate::upgrade;

#[derive(Clone, Debug)]
pub struct Verdict {
    pub level: Level,
    /// What goes wrong, and on which toolkit and GPU.
    pub effect: String,
    pub stops_build: bool,
}

/// Where one target has findings. The same cause can stand at another of its places there.
pub struct Seen {
    target: Target,
    sites: BTreeSet<(Rule, Span)>,
    related: BTreeSet<(Rule, Span)>,
}

impl Seen {
    pub fn new(target: Target, findings: &[Finding]) -> Seen {
        let related =
            findings.iter().flat_map(|finding| finding.related.iter().map(|other| (finding.rule, other.span)));
        let sites = findings.iter().map(|finding| (finding.rule, finding.span));
        Seen { target, sites: sites.collect(), related: related.collect() }
    }

    fn has(&self, finding: &Finding) -> bool {
        let site = (finding.rule, finding.span);
        self.sites.contains(&site)
            || self.related.contains(&site)
            || finding.related.iter().any(|other| self.sites.contains(&(finding.rule, other.span)))
    }
}

/// The grade on the worst target that has the finding. `None` if it is no worse there than before the upgrade.
pub fn verdict(finding: &Finding, sources: &Sources, targets: &[Seen], before: Option<&Seen>) -> Option<Verdict> {
    let graded = |seen: &Seen| (seen.has(finding), grade(finding, sources, seen.target), seen.target);
    let (_, grade_now, target) = targets.iter().map(graded).max()?;
    let mut effect = format!("with {}, {}", target::describe(target), grade_now.effect);
    // A dead architecture stops the build, however long ago it died.
    if let Some(before) = before.filter(|_| finding.rule != Rule::BuildFlags) {
        if !before.has(finding) {
            effect += &format!("; the upgrade activates it, since {} does not see it", target::describe(before.target));
        } else if grade(finding, sources, before.target) >= grade_now {
            return None;
        }
    }
    Some(Verdict { level: grade_now.level, effect, stops_build: grade_now.stops_build })
}

fn grade(finding: &Finding, sources: &Sources, target: Target) -> Grade {
    if finding.rule == Rule::RemovedApi {
        return timeline::stage(finding.rule, upgrade::blocks(finding, sources, target).into());
    }
    if finding.is_harmless { timeline::stage(finding.rule, 0) } else { timeline::grade(finding.rule, target) }
}
