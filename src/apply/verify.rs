//! `--verify-with`: compiles the changed units in a shadow of the tree, and finds the changes that break one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use indicatif::ProgressBar;
use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure};
use regex::Regex;

use super::{failed, project_entries};
use crate::config::Settings;
use crate::driver::{Approved, Change, ChangeKey, Pass, Pipeline, Rechecked, recheck};
use crate::project::{Flags, Job};
use crate::report::diff;
use crate::scratch::Scratch;
use crate::source::FileId;

/// The compiler's errors without their places, which edits move, and how often each came.
type Errors = BTreeMap<String, usize>;

static ERROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)\b(?:error|fatal)(?: #[\w-]+)? *: *(.+)$").expect("the pattern is valid"));

/// The parts of a message that differ from one run to the next: line numbers and temporary folders.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#" (?:at )?line \d+|/[^ "':]*/|tmpxft_[\w-]+"#).expect("the pattern is valid"));

pub struct Verified {
    pub rechecked: Rechecked,
    /// The changes that broke a unit, with the compiler's first new error.
    pub broken: BTreeMap<ChangeKey, String>,
    pub compiled: usize,
    /// The units that fail as they did before, so that the compiler proves little about them, with an error of each.
    pub unproved: BTreeMap<PathBuf, String>,
}

pub struct Verifier<'a> {
    settings: &'a Settings,
    nvcc: PathBuf,
    progress: ProgressBar,
}

impl<'a> Verifier<'a> {
    pub fn new(settings: &'a Settings, nvcc: &Path, progress: ProgressBar) -> Result<Self> {
        let ran = Command::new(nvcc).arg("--version").output().map_err(failed("run", nvcc))?;
        if !ran.status.success() {
            bail!("`{} --version` failed, so it cannot verify anything", nvcc.display());
        }
        let nvcc = if nvcc.components().count() > 1 { settings.cwd.join(nvcc) } else { nvcc.to_owned() };
        let verifier = Verifier { settings, nvcc, progress };
        // A compiler that fails on everything would seem to find no change at fault.
        let folder = Scratch::new().into_diagnostic()?;
        let empty = folder.path().join("empty.cu");
        fs::write(&empty, "").map_err(failed("write", &empty))?;
        if let Some(error) = verifier.errors(Command::new(&verifier.nvcc), &empty)?.into_keys().next() {
            bail!("{} cannot compile an empty file: {error}", verifier.nvcc.display());
        }
        Ok(verifier)
    }

    /// Drops changes from `rechecked` until no unit has a new error.
    pub fn verify(
        &self,
        pipeline: &Pipeline,
        first: &std::sync::Arc<Pass>,
        mut rechecked: Rechecked,
    ) -> Result<Verified> {
        let mut keys: Vec<_> = BTreeSet::from_iter(rechecked.taken.iter().map(Change::key)).into_iter().collect();
        let mut approved = Approved::default();
        rechecked.taken.iter().for_each(|change| approved.insert(change));
        let with = |keys: &[ChangeKey]| {
            recheck(pipeline, first, &|change| approved.covers(change) && keys.binary_search(&change.key()).is_ok())
        };
        let mut broken = BTreeMap::new();
        let mut jobs = affected_jobs(first, &rechecked.last);
        let (compiled, mut unproved, mut before) = (jobs.len(), BTreeMap::new(), BTreeMap::new());
        loop {
            let mut after = self.compile(first, &rechecked.last, &jobs)?;
            after.retain(|_, errors| !errors.is_empty());
            let unknown: Vec<_> = after.keys().filter(|job| !before.contains_key(*job)).cloned().collect();
            before.extend(self.compile(first, first, &unknown)?);
            unproved.retain(|job, _| !jobs.contains(job));
            unproved
                .extend(after.iter().filter_map(|(job, errors)| Some((job.clone(), errors.keys().next()?.clone()))));
            let Some((job, mut error)) = after.iter().find_map(|(job, now)| Some((job, new_error(now, &before[job])?)))
            else {
                break;
            };

            ensure!(!keys.is_empty(), "nvcc gives other errors each time it compiles the same code: {error}");
            // Bisect for the first change with which the unit breaks.
            let (mut good, mut bad) = (0, keys.len());
            while bad - good > 1 {
                let middle = good.midpoint(bad);
                let errors = self.compile(first, &with(&keys[..middle])?.last, std::slice::from_ref(job))?;
                match new_error(&errors[job], &before[job]) {
                    Some(found) => (bad, error) = (middle, found),
                    None => good = middle,
                }
            }
            let culprit = keys.remove(good);
            broken.insert(culprit, format!("nvcc rejects the change: {error}"));
            let rejected = std::mem::take(&mut rechecked.rejected);
            let earlier = std::mem::replace(&mut rechecked, with(&keys)?);
            rechecked.rejected.extend(rejected);
            jobs =
                BTreeSet::from_iter(affected_jobs(&earlier.last, &rechecked.last).into_iter().chain(after.into_keys()))
                    .into_iter()
                    .collect();
        }
        let path = |job: Job| first.project.path(job.file).to_owned();
        let unproved = unproved.into_iter().map(|(job, error)| (path(job), error)).collect();
        Ok(Verified { rechecked, broken, compiled, unproved })
    }

    /// Compiles jobs with the sources of `pass`, several at a time.
    fn compile(&self, first: &Pass, pass: &Pass, jobs: &[Job]) -> Result<BTreeMap<Job, Errors>> {
        if jobs.is_empty() {
            return Ok(BTreeMap::new());
        }
        let shadow = Shadow::new(self.settings.root(), &diff::between(first.sources(), pass.sources()))?;
        self.progress.inc_length(jobs.len() as u64);
        let (waiting, results) = (Mutex::new(jobs.iter()), Mutex::new(Vec::new()));
        let next = || waiting.lock().expect("no thread panics").next();
        std::thread::scope(|scope| {
            for _ in 0..self.settings.jobs.min(jobs.len()) {
                scope.spawn(|| {
                    while let Some(job) = next() {
                        let errors = self.compile_job(&shadow, pass, job).map(|errors| (job.clone(), errors));
                        results.lock().expect("no thread panics").push(errors);
                        self.progress.inc(1);
                    }
                });
            }
        });
        results.into_inner().expect("no thread panics").into_iter().collect()
    }

    fn compile_job(&self, shadow: &Shadow, pass: &Pass, job: &Job) -> Result<Errors> {
        let path = pass.project.path(job.file);
        let Flags { include_dirs, defines, undefines, pre_includes, dialect } = pass.project.flags(job);
        let mut command = Command::new(&self.nvcc);
        // The real folder comes last, for the headers that a relative path finds outside the root.
        let folders = include_dirs.iter().map(|folder| shadow.of(folder)).chain([path.with_file_name("")]);
        for folder in folders {
            command.arg("-I").arg(folder);
        }
        for header in &pre_includes {
            command.arg("-include").arg(shadow.of(header));
        }
        command.args(defines.iter().map(|define| format!("-D{}", define.replace(',', "\\,"))));
        command.args(undefines.iter().map(|name| format!("-U{name}")));
        command.args(dialect.map(|year| format!("-std=c++{year:02}")));
        self.errors(command, &shadow.of(path))
    }

    /// `-c` runs the host pass and ptxas, which each reject things that the other takes.
    fn errors(&self, mut command: Command, file: &Path) -> Result<Errors> {
        let archs = BTreeSet::from_iter(self.settings.targets.iter().map(|target| target.arch_name().to_string()));
        command.args(archs.iter().map(|arch| format!("-gencode=arch={},code={arch}", arch.replace("sm_", "compute_"))));
        command.args(["-c", "-w", "-x", "cu", "--extended-lambda", "--expt-relaxed-constexpr", "-o", "/dev/null"]);
        let output = command.arg(file).env("LC_ALL", "C").output().map_err(failed("run", &self.nvcc))?;
        let mut errors = Errors::new();
        if !output.status.success() {
            let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
            for error in ERROR.captures_iter(&log) {
                *errors.entry(PLACE.replace_all(error[1].trim(), "").into_owned()).or_default() += 1;
            }
            if errors.is_empty() {
                errors.insert(format!("it ended with {}", output.status), 1);
            }
        }
        Ok(errors)
    }
}

fn new_error(now: &Errors, before: &Errors) -> Option<String> {
    now.iter()
        .find(|(error, times)| before.get(*error).is_none_or(|earlier| earlier < times))
        .map(|(error, _)| error.clone())
}

fn affected_jobs(old: &Pass, new: &Pass) -> Vec<Job> {
    let changed: BTreeSet<FileId> = diff::between(old.sources(), new.sources()).iter().map(|file| file.id).collect();
    let affected = old.units().filter(|unit| !unit.files.is_disjoint(&changed));
    BTreeSet::from_iter(affected.map(|unit| unit.job.clone())).into_iter().collect()
}

/// The project's folders in a temporary one, with a link for each file that has not changed.
struct Shadow<'a> {
    root: &'a Path,
    folder: Scratch,
}

impl<'a> Shadow<'a> {
    fn new(root: &'a Path, changed: &[diff::FileChange]) -> Result<Self> {
        let shadow = Shadow { root, folder: Scratch::new().into_diagnostic()? };
        let changed: BTreeMap<_, _> = changed.iter().map(|file| (file.path, &file.new)).collect();
        for entry in project_entries(root).filter(|entry| !entry.path().starts_with(shadow.folder.path())) {
            let copy = shadow.folder.path().join(entry.path().strip_prefix(root).into_diagnostic()?);
            let made = match changed.get(entry.path()) {
                Some(bytes) => fs::write(&copy, bytes),
                None if entry.file_type().is_dir() => fs::create_dir_all(&copy),
                None if entry.path_is_symlink() => std::os::unix::fs::symlink(shadow.of(entry.path()), &copy),
                None => std::os::unix::fs::symlink(entry.path(), &copy),
            };
            made.into_diagnostic().wrap_err("cannot lay out the changed tree for nvcc")?;
        }
        Ok(shadow)
    }

    /// What stands for a path, or the path itself if it leads outside the root.
    fn of(&self, path: &Path) -> PathBuf {
        let real = path.canonicalize().ok();
        let inside = real.as_deref().and_then(|real| real.strip_prefix(self.root).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.folder.path().join(inside))
    }
}
