//! `--verify-with`: holds back each change that breaks a unit, or that nvcc never gets to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use indicatif::ProgressBar;
use miette::{Result, ensure};
use regex::Regex;

use super::nvcc::{Errors, Nvcc};
use super::shadow::Shadow;
use crate::config::Settings;
use crate::driver::{Approved, Change, ChangeKey, Pass, Pipeline, Rechecked, recheck};
use crate::project::{Job, build_files};
use crate::report::diff;
use crate::rules::Rule;
use crate::source::{FileId, Span, covering};

/// What nvcc says of a mask-less shuffle or vote that is still there. It goes on after such an error.
static LEFT_OVER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b__(?:shfl(?:_up|_down|_xor)?|any|all|ballot)\b|without '\.sync'|assembly aborted due to errors")
        .expect("the pattern is valid")
});

pub struct Verified {
    pub rechecked: Rechecked,
    /// The changes that were held back, each with the reason.
    pub held_back: BTreeMap<ChangeKey, String>,
    pub compiled: usize,
}

pub struct Verifier<'a> {
    settings: &'a Settings,
    nvcc: Nvcc<'a>,
    progress: ProgressBar,
}

/// One verification, as changes are dropped from it.
struct Trial<'a> {
    verifier: &'a Verifier<'a>,
    pipeline: &'a Pipeline<'a>,
    first: &'a Arc<Pass>,
    approved: Approved,
    /// Those that are still to be made, sorted.
    keys: Vec<ChangeKey>,
    /// The errors of each unit without any change, as far as they were needed, and with the changes of `keys`.
    before: BTreeMap<Job, Errors>,
    after: BTreeMap<Job, Errors>,
}

impl<'a> Verifier<'a> {
    pub fn new(settings: &'a Settings, nvcc: &Path, progress: ProgressBar) -> Result<Self> {
        Ok(Verifier { settings, nvcc: Nvcc::new(settings, nvcc)?, progress })
    }

    /// Drops changes from `rechecked` until no unit has a new error, and nvcc has got through each that is left.
    pub fn verify(&self, pipeline: &Pipeline, first: &Arc<Pass>, mut rechecked: Rechecked) -> Result<Verified> {
        let keys = BTreeSet::from_iter(rechecked.taken.iter().map(Change::key)).into_iter().collect();
        let mut approved = Approved::default();
        rechecked.taken.iter().for_each(|change| approved.insert(change));
        let (before, after) = Default::default();
        let mut trial = Trial { verifier: self, pipeline, first, approved, keys, before, after };

        let mut jobs = self.affected_jobs(first, &rechecked.last);
        let (compiled, mut held_back) = (jobs.len(), BTreeMap::new());
        while !trial.keys.is_empty() {
            trial.after.extend(self.compile(first, &rechecked.last, &jobs)?);
            let unfit = match trial.first_culprit()? {
                Some(culprit) => BTreeMap::from([culprit]),
                None => trial.unreached(&rechecked.taken),
            };
            if unfit.is_empty() {
                break;
            }
            let count = trial.keys.len();
            trial.keys.retain(|key| !unfit.contains_key(key));
            ensure!(trial.keys.len() < count, "nvcc gives other errors each time it compiles the same code");
            held_back.extend(unfit);

            let earlier = std::mem::replace(&mut rechecked, trial.with(&trial.keys)?);
            jobs = self.affected_jobs(&earlier.last, &rechecked.last);
        }
        Ok(Verified { rechecked, held_back, compiled })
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
                        let errors = self.nvcc.compile(&shadow, pass.project.path(job.file), &pass.project.flags(job));
                        results.lock().expect("no thread panics").push(errors.map(|errors| (job.clone(), errors)));
                        self.progress.inc(1);
                    }
                });
            }
        });
        results.into_inner().expect("no thread panics").into_iter().collect()
    }

    /// The units that include a changed file. A changed file that none includes, such as host code, is one itself.
    fn affected_jobs(&self, old: &Pass, new: &Pass) -> Vec<Job> {
        let mut files = diff::between(old.sources(), new.sources());
        // A header that a change makes is compiled with its users, which the same change edits.
        files.retain(|file| !file.is_created() && !file.new.is_empty() && build_files::kind(file.path).is_none());
        let changed = BTreeSet::from_iter(files.iter().map(|file| file.id));
        let (mut jobs, mut covered) = (BTreeSet::new(), BTreeSet::<FileId>::new());
        for unit in old.units().chain(new.units()).filter(|unit| !unit.files.is_disjoint(&changed)) {
            jobs.insert(unit.job.clone());
            covered.extend(&unit.files);
        }
        for &file in changed.difference(&covered) {
            let flags = self.settings.request.flags.clone();
            jobs.insert(Job { file, flags, owned: Vec::new(), supposed: Vec::new() });
        }
        jobs.into_iter().collect()
    }
}

impl Trial<'_> {
    fn with(&self, keys: &[ChangeKey]) -> Result<Rechecked> {
        let is_kept = |change: &Change| self.approved.covers(change) && keys.binary_search(&change.key()).is_ok();
        recheck(self.pipeline, self.first, &is_kept)
    }

    /// The first change with which some unit has an error that it did not have before, found by bisection.
    fn first_culprit(&mut self) -> Result<Option<(ChangeKey, String)>> {
        let failing = || self.after.iter().filter(|(_, errors)| !errors.is_empty());
        let unknown =
            Vec::from_iter(failing().map(|(job, _)| job.clone()).filter(|job| !self.before.contains_key(job)));
        self.before.extend(self.verifier.compile(self.first, self.first, &unknown)?);
        let broken = failing().find_map(|(job, now)| Some((job, new_error(now, &self.before[job])?)));
        let Some((job, mut error)) = broken else { return Ok(None) };

        let (mut good, mut bad) = (0, self.keys.len());
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            let some = self.with(&self.keys[..middle])?;
            let errors = self.verifier.compile(self.first, &some.last, std::slice::from_ref(job))?;
            match new_error(&errors[job], &self.before[job]) {
                Some(found) => (bad, error) = (middle, found),
                None => good = middle,
            }
        }
        Ok(Some((self.keys[good].clone(), format!("nvcc rejects the change: {error}"))))
    }

    /// The changes that lie only in units at whose old errors nvcc may have stopped.
    fn unreached(&self, changes: &[Change]) -> BTreeMap<ChangeKey, String> {
        let obstacle = |job: &Job| self.after[job].keys().find(|error| !LEFT_OVER.is_match(error));
        let mut unreached = BTreeMap::new();
        // A build file is not for nvcc, and is never run.
        for change in changes.iter().filter(|change| change.rule() != Rule::BuildFlags) {
            for finding in change.findings() {
                let jobs = self.jobs_compiling(&change.pass, finding.span);
                if jobs.iter().all(|job| obstacle(job).is_some()) {
                    let cause =
                        jobs.first().and_then(|job| obstacle(job)).map_or("no unit compiles it", String::as_str);
                    unreached.insert(change.key(), format!("nvcc cannot verify the change: {cause}"));
                }
            }
        }
        unreached
    }

    fn jobs_compiling(&self, pass: &Pass, place: Span) -> Vec<&Job> {
        let units = Vec::from_iter(pass.units().filter(|unit| unit.files.contains(&place.file)));
        let sees = |job: &&Job| match units.iter().find(|unit| unit.job == **job) {
            // The files of a unit are also those that were only linked to it.
            Some(unit) => {
                covering(&unit.result.inactive, place).is_none() && pass.project.closure(job.file).contains(&place.file)
            }
            None => job.file == place.file,
        };
        self.after.keys().filter(sees).collect()
    }
}

fn new_error(now: &Errors, before: &Errors) -> Option<String> {
    let is_new = |(error, times): &(&String, &usize)| before.get(*error).is_none_or(|earlier| earlier < times);
    now.iter().find(is_new).map(|(error, _)| error.clone())
}
