//! libclang, and lowering to the IR. Only this module holds `unsafe`.

#![allow(non_upper_case_globals, reason = "patterns use libclang's names")]

mod bundle;
mod bundling;
mod clang;
mod coverage;
mod idle;
mod inert;
mod launch;
mod ledger;
mod links;
mod lower;
mod model;
mod pool;
mod presence;
mod retry;
mod select;
mod strays;
mod suppose;
mod text;
mod unanalyzed;
mod worker;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::bundle::Bundle;
use self::bundling::Lessons;
pub use self::clang::library::Libclang;
use self::coverage::Coverage;
use self::inert::NamesThread;
pub use self::launch::LAUNCH;
use self::ledger::Accounts;
pub use self::ledger::Ledger;
use self::lower::Lowered;
pub use self::pool::Error;
use self::pool::Pool;
pub use self::unanalyzed::Unanalyzed;
pub use self::worker::{WORKER_COMMAND, worker_main};
use crate::ir::{Expr, Space, Unit};
use crate::project::{Job, Project};
use crate::source::{FileId, Loc, Sources};
use crate::target::Target;

/// How many times code that was left out is tried again, each time with one more obstacle removed.
const MOST_ROUNDS: usize = 6;

pub struct ParsedUnit<T> {
    pub job: Job,
    /// The main file and all that it includes, and the same of the units that were linked to it.
    pub files: BTreeSet<FileId>,
    pub result: T,
}

impl<T> ParsedUnit<T> {
    /// Whether clang was given only the declarations that its code names.
    pub fn is_thinned(&self, project: &Project) -> bool {
        project.bytes_of(project.closure(self.job.file)) >= bundling::FEWEST_THINNED_BYTES
    }
}

pub struct Parsed<T> {
    /// In an order that does not depend on the number of workers. A job that failed is only in the ledger.
    pub units: Vec<ParsedUnit<T>>,
    pub ledger: Ledger,
}

impl<T> Parsed<T> {
    pub fn jobs_including(&self, file: FileId) -> impl Iterator<Item = &Job> {
        self.units.iter().filter(move |unit| unit.files.contains(&file)).map(|unit| &unit.job)
    }
}

/// A pool of worker processes, which start on first use.
pub struct Frontend {
    pool: Pool,
}

impl Frontend {
    /// The workers run the current executable.
    pub fn start(workers: usize) -> Result<Frontend, Error> {
        Ok(Self::start_with(std::env::current_exe()?, workers))
    }

    pub fn start_with(program: PathBuf, workers: usize) -> Frontend {
        Frontend { pool: Pool::new(program, workers) }
    }

    /// Large units in which the analysis could start nowhere are then not parsed.
    pub fn sparing_inert_units(mut self, names_thread: NamesThread) -> Frontend {
        self.pool.names_thread = Some(names_thread);
        self
    }

    /// The library that the workers load.
    pub fn libclang(&self) -> Result<Libclang, Error> {
        self.pool.libclang()
    }

    /// Parses `project.jobs`, and then whatever device code they left out. `each` runs on the pool's threads,
    /// which have stacks of 256 MiB, once for each unit.
    pub fn parse<T: Send>(
        &self,
        project: &Project,
        target: Target,
        each: impl Fn(&Job, Unit) -> T + Sync,
    ) -> Result<Parsed<T>, Error> {
        let (mut accounts, mut units) = (Accounts::new(project), Vec::new());
        let mut jobs = project.jobs.clone();
        for _ in 0..MOST_ROUNDS {
            let first = accounts.units.len();
            units.extend(self.round(&mut accounts, target, &jobs, &each)?);
            jobs = accounts.retries(first);
        }
        Ok(Parsed { units, ledger: accounts.ledger(project.chosen.iter().copied()) })
    }

    /// Parses just these jobs of an earlier `parse`. The ledger covers only the files that they answer for.
    pub fn parse_jobs<T: Send>(
        &self,
        project: &Project,
        target: Target,
        jobs: &[Job],
        each: impl Fn(&Job, Unit) -> T + Sync,
    ) -> Result<Parsed<T>, Error> {
        let mut accounts = Accounts::new(project);
        let units = self.round(&mut accounts, target, jobs, &each)?;
        Ok(Parsed { units, ledger: accounts.ledger(jobs.iter().flat_map(|job| job.owned.clone())) })
    }

    fn round<T: Send>(
        &self,
        accounts: &mut Accounts,
        target: Target,
        jobs: &[Job],
        each: &(impl Fn(&Job, Unit) -> T + Sync),
    ) -> Result<Vec<ParsedUnit<T>>, Error> {
        let project = accounts.project;
        let outcomes = self.pool.run(project, target, jobs, |job, outcome| {
            outcome.map(|lowered| (Coverage::of(project, &job.owned, &lowered), each(job, complete(project, lowered))))
        })?;
        let mut units = Vec::new();
        for (job, outcome) in jobs.iter().zip(outcomes) {
            let coverage = outcome.map(|(coverage, result)| {
                units.push(ParsedUnit { job: job.clone(), files: &coverage.entered | &coverage.linked, result });
                coverage
            });
            accounts.add(job, coverage);
        }
        Ok(units)
    }
}

/// Puts back what the bundle had changed or left out: the names of the headers, the places within a launch, and
/// the prototypes in other units.
fn complete(project: &Project, Lowered { mut unit, .. }: Lowered) -> Unit {
    for function in unit.functions.iter_mut().filter(|function| project.sources.get(function.span.file).is_some()) {
        function.declared_apart = function.space != Space::Kernel && project.is_declared_apart(function.key.span);
        let (span, patches) = (function.span, &project.scan(function.span.file).patches);
        let own = patches[patches.partition_point(|patch| patch.start < span.start)..]
            .iter()
            .take_while(|patch| patch.start < span.end);
        for patch in own.filter(|patch| !patch.moves.is_empty()) {
            function.body.visit_exprs_mut(&mut |Expr { loc: Loc { span, .. }, .. }| {
                let origin = patch.origin(span.start..span.end).unwrap_or(span.start..span.end);
                (span.start, span.end) = (origin.start, origin.end);
            });
        }
    }
    for known in &mut unit.macros {
        known.changeable_size = project.changeable_size(known.span);
    }
    for include in &mut unit.includes {
        let lines = &project.scan(include.span.file).includes;
        let line = lines.get(lines.partition_point(|line| line.at.start < include.span.start));
        if let Some(line) = line.filter(|line| line.at.start < include.span.end) {
            (include.spelled, include.span.end) = (line.spelled.clone(), line.at.end);
        }
    }
    unit
}

/// Parses one text as `/input.cu` in this process, for the default target. It reads no file.
pub fn parse_text(text: &str) -> Result<(Sources, Unit), Error> {
    let project = Project::of_texts(&[("/input.cu", text.as_bytes())]);
    let file = FileId::of("/input.cu".as_ref());
    let job = Job { file, flags: Default::default(), owned: vec![file], supposed: Vec::new() };
    let bundle = Bundle::of(&project, &job, Target::DEFAULT, &Lessons::default());
    clang::library::load().map_err(Error::Libclang)?;
    let lowered = worker::Parser::new()?.parse(&bundle);
    let unit = complete(&project, lowered.ok_or_else(|| Error::Libclang("it crashed".into()))?);
    Ok((project.sources, unit))
}
