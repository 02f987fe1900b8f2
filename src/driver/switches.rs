//! Makes the builds that an `#if` allows for, so that a re-check can try its changes in those too.

use std::collections::BTreeSet;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result};

use super::units::View;
use super::{Analyzed, Pass, Pipeline};
use crate::frontend::ParsedUnit;
use crate::ir::Unit;
use crate::project::conditions::Conditions;
use crate::project::{Job, Project};
use crate::source::FileId;
use crate::validate;

/// A unit with more switches than this has them all thrown in one build.
const MOST_APART: usize = 3;

/// The `-D` options of each other build of a unit.
fn builds_of(project: &Project, unit: &ParsedUnit<Analyzed>) -> Vec<Vec<String>> {
    let (files, Job { flags, supposed, .. }) = (Vec::from_iter(unit.files.iter().copied()), &unit.job);
    let name = |option: &str| option.split('=').next().unwrap_or_default().to_owned();
    let given = BTreeSet::from_iter(flags.defines.iter().chain(&flags.undefines).chain(supposed).map(|it| name(it)));
    let mut switches = Conditions::of(project, &files).switches(&files);
    switches.retain(|switch| !given.contains(&name(switch)));
    if switches.len() > MOST_APART { vec![switches] } else { switches.into_iter().map(|it| vec![it]).collect() }
}

fn device_code(unit: &Unit) -> Vec<(u64, u64)> {
    validate::kernels(unit).iter().map(|kernel| (kernel.digest, kernel.launches)).collect()
}

/// Passes on the sources of `first`, in other builds of the units that hold the files. They have only the units whose
/// kernels or launches differ there.
pub fn other_builds(pipeline: &Pipeline, first: &Pass, files: &BTreeSet<FileId>) -> Result<Vec<Arc<Pass>>> {
    let (project, mut passes) = (&first.project, Vec::new());
    let Some(view) = first.views.last() else { return Ok(passes) };
    let units = view.units.iter().filter(|unit| !unit.files.is_disjoint(files));
    let units = Vec::from_iter(units.map(|unit| (unit, builds_of(project, unit))));
    for build in 0..MOST_APART {
        let switched = Vec::from_iter(units.iter().filter_map(|(unit, builds)| {
            let mut job = unit.job.clone();
            job.flags.defines.extend(builds.get(build)?.iter().cloned());
            Some((job, *unit))
        }));
        let differs = |job: &Job, unit: Unit| {
            let own = switched.iter().find(|(switched, _)| switched == job);
            own.is_some_and(|(_, own)| device_code(&own.result.ir.unpack()) != device_code(&unit))
        };
        let jobs = Vec::from_iter(switched.iter().map(|(job, _)| job.clone()));
        let parsed = pipeline.frontend.parse_jobs(project, view.target, &jobs, differs).into_diagnostic()?;
        let jobs = Vec::from_iter(parsed.units.into_iter().filter(|unit| unit.result).map(|unit| unit.job));
        if !jobs.is_empty() {
            let other = View::of_jobs(pipeline, project, view.target, &jobs)?;
            passes.push(pipeline.conclude(project.clone(), vec![other], None));
        }
    }
    Ok(passes)
}

/// The options that set a pass of `other_builds` apart, in the units that hold a file.
pub fn thrown(first: &Pass, other: &Pass, file: FileId) -> BTreeSet<String> {
    let options = |pass: &Pass| {
        let holders = pass.units().filter(|unit| unit.files.contains(&file));
        BTreeSet::from_iter(holders.flat_map(|unit| unit.job.flags.defines.iter().cloned()))
    };
    &options(other) - &options(first)
}
