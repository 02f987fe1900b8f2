//! Runs each kernel that differs between two trees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result};

use super::Pipeline;
use crate::config::Settings;
use crate::ir::{Name, Unit};
use crate::packed::Packed;
use crate::parallel;
use crate::project::{Flags, Project, Request};
use crate::source::Span;
use crate::validate::{self, Edits, Kernel, Outcome, Pair, Terms, Tree};

/// One kernel of the working tree, with all its instances.
pub struct Compared {
    pub name: Name,
    pub path: PathBuf,
    pub line: u32,
    pub outcome: Outcome,
}

struct Parsed {
    main: PathBuf,
    kernels: Vec<Kernel>,
    inactive: Vec<Span>,
    ir: Packed<Unit>,
}

/// The request for a copy of the project that lies at another root.
fn moved(request: &Request, root: &Path) -> Request {
    let moved = |path: &PathBuf| path.strip_prefix(&request.root).map_or(path.clone(), |inner| root.join(inner));
    let flags = |flags: &Flags| Flags {
        include_dirs: flags.include_dirs.iter().map(moved).collect(),
        pre_includes: flags.pre_includes.iter().map(moved).collect(),
        ..flags.clone()
    };
    let mut paths = Vec::from_iter(request.paths.iter().map(moved).filter(|path| path.exists()));
    if paths.is_empty() {
        paths.push(root.to_owned());
    }
    let commands = request.commands.iter().map(|(file, own)| (moved(file), flags(own))).collect();
    Request { root: root.to_owned(), paths, flags: flags(&request.flags), commands, ..request.clone() }
}

fn parse(pipeline: &Pipeline, project: &Project, tree: Tree) -> Result<Vec<Parsed>> {
    let target = *pipeline.settings.targets.last().expect("there is a target");
    pipeline.progress.inc_length(project.jobs.len() as u64);
    let parsed = pipeline.frontend.parse(project, target, |job, unit| {
        pipeline.progress.inc(1);
        let kernels = validate::kernels(&unit);
        let main = tree.path(job.file).to_owned();
        (!kernels.is_empty()).then(|| Parsed { main, kernels, ir: Packed::new(&unit), inactive: unit.inactive })
    });
    Ok(parsed.into_diagnostic()?.units.into_iter().filter_map(|unit| unit.result).collect())
}

/// A kernel of the working tree, and its earlier version.
struct Match<'a> {
    before: (&'a Parsed, &'a Kernel),
    after: (&'a Parsed, &'a Kernel),
}

impl Match<'_> {
    fn has_changed(&self) -> bool {
        self.before.1.digest != self.after.1.digest
    }

    fn run(&self, settings: &Settings, edits: &Edits, instances: usize) -> Outcome {
        let Match { before: (old_unit, earlier), after: (unit, kernel) } = self;
        if earlier.signature != kernel.signature {
            return Outcome::NotRun("its parameters have changed".into());
        }
        let terms = Terms { shapes: shapes_for(settings, &kernel.name), instances, ..Terms::default() };
        let pair = Pair { before: &old_unit.ir.unpack(), after: &unit.ir.unpack(), edits };
        validate::behaviour(pair, [earlier.id, kernel.id], &terms)
    }
}

/// `old_root` is a canonical folder that stands for the root of `project`.
pub fn compare(pipeline: &Pipeline, project: &Project, old_root: &Path) -> Result<Vec<Compared>> {
    let settings = pipeline.settings;
    let old_project = Project::discover(&moved(&settings.request, old_root)).into_diagnostic()?;
    let old = Tree { sources: &old_project.sources, root: old_root };
    let new = Tree { sources: &project.sources, root: settings.root() };
    let (before, after) = (parse(pipeline, &old_project, old)?, parse(pipeline, project, new)?);
    let edits = Edits::between(old, new);
    let mut matches = match_kernels(&before, &after, &edits);
    matches.retain(|it| project.chosen.contains(&it.after.1.span.file));

    // A migration can fail by what it leaves out, so the other kernels of a file whose code it edits are run too.
    let mut edited = BTreeSet::from_iter(matches.iter().filter(|it| it.has_changed()).map(|it| it.after.1.span.file));
    let inactive = after.iter().flat_map(|unit| &unit.inactive);
    edited.extend(inactive.filter(|region| edits.touch(**region)).map(|region| region.file));
    let file_of = |it: &Match| it.after.1.span.file;
    matches.retain(|it| it.has_changed() || edited.contains(&file_of(it)) && edits.changes_file(file_of(it)));

    let matches = validate::sample(matches, |it| it.after.1);
    let outcomes = parallel::map(settings.jobs, &matches, |(it, instances)| it.run(settings, &edits, *instances));
    let mut by_kernel = BTreeMap::<_, Vec<Outcome>>::new();
    for ((it, _), mut outcome) in matches.iter().zip(outcomes.into_diagnostic()?) {
        match &mut outcome {
            _ if it.has_changed() => {}
            Outcome::Differs(difference) => difference.what.insert_str(0, "it was left as it was, and "),
            _ => continue,
        }
        let Kernel { span, name, .. } = it.after.1;
        by_kernel.entry((new.path(span.file), *span, name)).or_default().push(outcome);
    }
    let mut compared = Vec::new();
    for ((_, span, name), outcomes) in by_kernel {
        let file = project.sources.get(span.file).expect("it is chosen");
        let (path, line) = (file.path.clone(), file.position(span.start).0);
        compared.push(Compared { name: name.clone(), path, line, outcome: Outcome::of_all(outcomes).if_edits_ran() });
    }
    Ok(compared)
}

/// Each kernel that has an earlier version, once for each way in which it is launched.
fn match_kernels<'a>(before: &'a [Parsed], after: &'a [Parsed], edits: &Edits) -> Vec<Match<'a>> {
    let all = |units: &'a [Parsed]| units.iter().flat_map(|unit| unit.kernels.iter().map(move |kernel| (unit, kernel)));
    let kept = BTreeSet::from_iter(all(after).map(|(_, kernel)| (edits.new.path(kernel.span.file), &kernel.name)));
    let mut by_name = BTreeMap::<&Name, Vec<_>>::new();
    for (unit, kernel) in all(before).rev() {
        by_name.entry(&kernel.name).or_default().push((unit, kernel, edits.old.path(kernel.span.file)));
    }
    let (mut matches, mut seen) = (Vec::new(), BTreeSet::new());
    for (unit, kernel) in all(after) {
        let path = edits.new.path(kernel.span.file);
        let mut namesakes = by_name.get(&kernel.name).cloned().unwrap_or_default();
        // A kernel that has moved to another file is still the same one.
        namesakes.retain(|&(_, _, old_path)| old_path == path || !kept.contains(&(old_path, &kernel.name)));
        let likeness = |&(other, earlier, old_path): &(&Parsed, &Kernel, &Path)| {
            let (is_alike, is_same) = (earlier.signature == kernel.signature, earlier.digest == kernel.digest);
            [old_path == path, is_alike, other.main == unit.main, is_same, earlier.namesakes == kernel.namesakes]
        };
        if let Some((old_unit, earlier, _)) = namesakes.into_iter().max_by_key(likeness)
            && seen.insert((kernel.span, earlier.digest, kernel.digest, earlier.launches))
        {
            matches.push(Match { before: (old_unit, earlier), after: (unit, kernel) });
        }
    }
    matches
}

/// The block shapes that the user gives for a kernel.
pub fn shapes_for(settings: &Settings, kernel: &str) -> Vec<[u32; 3]> {
    settings.analysis.kernel_shapes.get(kernel).unwrap_or(&settings.analysis.shapes).clone()
}
