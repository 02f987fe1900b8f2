//! `warpmend compare`

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use miette::{IntoDiagnostic, Result, miette};

use super::args::{Compare, CompareFormat};
use super::{Status, console};
use crate::config::root::canonical;
use crate::driver::{self, Pipeline};
use crate::git;
use crate::project::Project;
use crate::report::compare as report;
use crate::scratch::Scratch;
use crate::validate::Outcome;

/// How many files one git command is asked about.
const BATCH: usize = 500;

pub fn run(arguments: &Compare) -> Result<Status> {
    let mut settings = arguments.scope.settings()?;
    let folder = arguments.old.is_dir().then(|| canonical(&arguments.old)).transpose()?;
    if let Some(inner) = folder.as_ref().and_then(|folder| folder.strip_prefix(settings.root()).ok()) {
        let pattern = globset::escape(&inner.to_string_lossy());
        settings.request.exclude.extend(Some(pattern).filter(|pattern| !pattern.is_empty()));
    }
    let project = Project::discover(&settings.request).into_diagnostic()?;
    let scratch;
    let old_root = match folder {
        Some(folder) => folder,
        None => {
            scratch = Scratch::new().into_diagnostic()?;
            export(settings.root(), &arguments.old, &project, scratch.path())?;
            canonical(scratch.path())?
        }
    };
    let progress = console::progress();
    let pipeline = Pipeline::start(&settings, progress.clone())?;
    let compared = console::during(&progress, "Comparing", || driver::compare(&pipeline, &project, &old_root))?;
    match arguments.format {
        CompareFormat::Human => console::print(&report::human(&settings, &compared))?,
        CompareFormat::Json => console::print_exactly(report::json(&settings, &compared).as_bytes())?,
    }
    console::tell(&report::summary(&compared));
    Ok(Status::attention_if(compared.iter().any(|kernel| matches!(kernel.outcome, Outcome::Differs(_)))))
}

/// The regular files of a revision that lie under `root`, each with its object.
fn files_of(root: &Path, revision: &Path) -> Result<BTreeMap<PathBuf, String>> {
    let mut tree = revision.as_os_str().to_owned();
    tree.push("^{tree}");
    let question = ["rev-parse", "--verify", "--quiet", "--end-of-options"].map(OsStr::new);
    let object = git::output(root, question.into_iter().chain([tree.as_os_str()]));
    let object = object.map_err(|_| miette!("{} is neither a folder nor a git revision", revision.display()))?;
    let listing = git::output(root, ["ls-tree", "-r", "-z", &object.trim().to_str_lossy()])?;
    let mut files = BTreeMap::new();
    for (fields, name) in listing.split_str("\0").filter_map(|record| record.split_once_str("\t")) {
        let path = Path::new(OsStr::from_bytes(name));
        // A crafted tree can name `..`.
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if let Some((_, object)) = fields.rsplit_once_str(" ").filter(|_| fields.starts_with(b"100") && stays_inside) {
            files.insert(path.to_owned(), object.to_str_lossy().into_owned());
        }
    }
    Ok(files)
}

/// Writes out the sources of a revision. Those that are as in the working tree come from there, which is much faster.
fn export(root: &Path, revision: &Path, project: &Project, folder: &Path) -> Result<()> {
    let mut current = BTreeMap::new();
    for (_, file) in project.sources.iter() {
        current.extend(file.path.strip_prefix(root).ok().map(|path| (path, &file.bytes)));
    }
    let (paths, mut objects) = (Vec::from_iter(current.keys().copied()), BTreeMap::new());
    for batch in paths.chunks(BATCH) {
        let question = ["hash-object", "--no-filters", "--"].map(Path::new);
        let answer = git::output(root, question.iter().chain(batch)).unwrap_or_default();
        objects.extend(batch.iter().copied().zip(answer.lines().map(<[u8]>::to_vec)));
    }
    let endings = BTreeSet::from_iter(paths.iter().filter_map(|path| path.extension()));
    for (path, object) in files_of(root, revision)? {
        let was_source = || path.extension().is_some_and(|it| endings.contains(it)) && !root.join(&path).exists();
        let bytes = match current.get(&*path) {
            Some(bytes) if objects.get(&*path).is_some_and(|own| own == object.as_bytes()) => bytes.to_vec(),
            None if !was_source() => continue,
            _ => git::output(root, ["cat-file", "blob", &object])?,
        };
        let copy = folder.join(path);
        copy.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&copy, bytes)).into_diagnostic()?;
    }
    Ok(())
}
