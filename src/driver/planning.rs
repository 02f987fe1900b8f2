//! Plans the fixes cluster by cluster, and so that a bug in one rewrite costs only that fix and never the report.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Pass;
use super::clusters::Clusters;
use crate::config::Settings;
use crate::project::Project;
use crate::rewrite::{self, Manual, Plan};
use crate::rules::Finding;
use crate::source::{Loc, Span};

/// Fails with the linking code that the clusters lack. `homes` gives the cluster of each function that has a finding.
pub fn plan(
    settings: &Settings,
    pass: &Pass,
    clusters: &Clusters,
    homes: &BTreeMap<Loc, usize>,
) -> Result<Plan, BTreeSet<Span>> {
    let request = &settings.request;
    let in_root = pass.sources().iter().filter(|(_, file)| file.path.starts_with(&request.root));
    let editable = in_root.map(|(id, _)| id).filter(|&id| pass.project.is_in_scope(id)).collect();
    let defines = std::iter::once(&request.flags).chain(request.commands.iter().map(|(_, flags)| flags));
    let names = defines.flat_map(|flags| &flags.defines).filter_map(|define| define.split(['=', '(']).next());
    let macros = Vec::from_iter(names.map(str::to_owned).collect::<BTreeSet<_>>());
    let includes = rewrite::Includes::default();

    let (mut whole, mut missing) = (Plan::default(), BTreeSet::new());
    let shares = clusters.all.iter().zip(share_out(&pass.findings, clusters, homes));
    for (cluster, share) in shares.filter(|(_, share)| !share.is_empty()) {
        let (facts, units) = clusters.unpack(cluster, pass.sources());
        let input = rewrite::Input {
            sources: pass.sources(),
            project: &pass.project,
            units: &Vec::from_iter(&units),
            facts: &facts,
            findings: &[],
            style: settings.style,
            editable: &editable,
            dialect: pass.project.dialect,
            oldest_toolkit: settings.targets[0].toolkit,
            command_line_macros: &macros,
            includes: &includes,
        };
        let planner = |findings: &[Finding]| rewrite::plan(&rewrite::Input { findings, ..input });
        let mut plan = plan_around_panics(&pass.findings, share, &planner);
        withdraw_unfit(&mut plan, &pass.project);
        let edits = plan.change_sets.iter().flat_map(|set| &set.edits);
        missing.extend(clusters.missing_links(cluster, edits, &pass.project));
        whole.change_sets.extend(plan.change_sets);
        whole.manual.extend(plan.manual);
    }
    whole.change_sets.sort_by_key(|set| set.findings.first().copied());
    whole.manual.sort_by_key(|manual| manual.finding);
    if missing.is_empty() { Ok(whole) } else { Err(missing) }
}

/// Leaves to a person the changes that edit nothing, and those that would break a build for HIP.
pub fn withdraw_unfit(plan: &mut Plan, project: &Project) {
    for set in std::mem::take(&mut plan.change_sets) {
        let shared = set.edits.iter().find(|edit| project.shared_with_hip.contains(&edit.span.file));
        let (reason, step) = if let Some(edit) = shared {
            let name = project.path(edit.span.file).file_name().unwrap_or_default().display();
            (format!("HIP compiles {name} too, and could not take the fix"), "give CUDA its own `#if` arm there")
        } else if set.edits.is_empty() {
            ("no rewrite applies".to_owned(), "follow the rule's guide")
        } else {
            plan.change_sets.push(set);
            continue;
        };
        let manual = |&finding| Manual { finding, reason: reason.clone(), step: step.to_owned() };
        plan.manual.extend(set.findings.iter().map(manual));
    }
}

/// The indices of each cluster's findings. Those of an upgrade rest on no facts, and are planned apart.
fn share_out(findings: &[Finding], clusters: &Clusters, homes: &BTreeMap<Loc, usize>) -> Vec<Vec<usize>> {
    let mut shares = vec![Vec::new(); clusters.all.len()];
    for (index, finding) in findings.iter().enumerate().filter(|(_, finding)| !finding.rule.is_upgrade()) {
        shares[homes[&finding.function_key]].push(index);
    }
    shares
}

/// Plans those of `findings` that `all` lists. The ones on which `planner` panics, found by bisection, are left to a person.
fn plan_around_panics(findings: &[Finding], all: Vec<usize>, planner: &dyn Fn(&[Finding]) -> Plan) -> Plan {
    let attempt = |indices: &[usize]| {
        let some: Vec<_> = indices.iter().map(|&index| findings[index].clone()).collect();
        let mut plan = catch_unwind(AssertUnwindSafe(|| planner(&some))).ok()?;
        let in_sets = plan.change_sets.iter_mut().flat_map(|set| &mut set.findings);
        in_sets.chain(plan.manual.iter_mut().map(|manual| &mut manual.finding)).for_each(|it| *it = indices[*it]);
        Some(plan)
    };
    if let Some(plan) = attempt(&all) {
        return plan;
    }
    let (mut sound, mut fatal, mut untried) = (Vec::new(), Vec::new(), vec![&all[..]]);
    while let Some(part) = untried.pop() {
        match attempt(part) {
            Some(_) => sound.extend(part),
            None if part.len() == 1 => fatal.extend(part),
            None => untried.extend([&part[part.len() / 2..], &part[..part.len() / 2]]),
        }
    }
    let (mut plan, fatal) = attempt(&sound).map_or((Plan::default(), all), |plan| (plan, fatal));
    let manual = |finding| Manual { finding, reason: rewrite::PANICKED.into(), step: "follow the rule's guide".into() };
    plan.manual.extend(fatal.into_iter().map(manual));
    plan
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Rule, Subject};

    #[test]
    fn a_panic_costs_only_its_own_finding() {
        let finding = |function: &str| Finding {
            rule: Rule::ThreadOrder,
            span: Default::default(),
            function: function.into(),
            function_key: Default::default(),
            message: String::new(),
            harm: String::new(),
            related: Vec::new(),
            witness: Default::default(),
            subject: Subject::Text,
            is_harmless: false,
        };
        let planner = |findings: &[Finding]| {
            assert!(findings.iter().all(|finding| finding.function != "fatal"));
            let manual =
                |(finding, it): (_, &Finding)| Manual { finding, reason: it.function.clone(), step: String::new() };
            Plan { change_sets: Vec::new(), manual: findings.iter().enumerate().map(manual).collect() }
        };
        let plan = plan_around_panics(&["a", "fatal", "b", "c"].map(finding), (0..4).collect(), &planner);
        let planned = Vec::from_iter(plan.manual.iter().map(|manual| (manual.finding, &manual.reason[..1])));
        assert_eq!(planned, [(0, "a"), (2, "b"), (3, "c"), (1, "w")]);
    }
}
