//! The worker processes, and running jobs on them.

use std::cell::LazyCell;
use std::io::{self, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use super::bundle::Bundle;
use super::bundling::Lessons;
use super::clang::library::{self, Libclang, OLDEST_VERSION};
use super::idle;
use super::inert::{self, NamesThread};
use super::lower::Lowered;
use super::worker::{self, Greeting, Reply, Request, WORKER_COMMAND};
use crate::parallel;
use crate::project::{Job, Project};
use crate::target::Target;

/// How often one job is parsed, as each parse shows what the bundle lacked.
const MOST_PARSES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no usable libclang: {0}\nInstall version {OLDEST_VERSION} or later (`pip install libclang`, \
         `conda install libclang13` or `apt install libclang1-19`), or set LIBCLANG_PATH to its folder."
    )]
    Libclang(String),
    #[error("cannot start a parser process: {0}")]
    Worker(#[from] std::io::Error),
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Crash,
    Timeout,
}

struct Worker {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    libclang: Libclang,
    has_served: bool,
}

impl Worker {
    /// With the first library that proves usable. Each is tried in a process of its own, since two cannot share one.
    fn start(program: &Path) -> Result<Worker, Error> {
        let mut faults = Vec::new();
        for library in library::candidates(program) {
            match Worker::spawn(program, library.as_deref()) {
                Err(Error::Libclang(fault)) => faults.push(fault),
                outcome => return outcome,
            }
        }
        Err(Error::Libclang(faults.swap_remove(0)))
    }

    fn spawn(program: &Path, library: Option<&Path>) -> Result<Worker, Error> {
        let mut command = Command::new(program);
        // libclang would otherwise start a thread with a small stack for each parse, and try to outlive its crashes.
        command.arg(WORKER_COMMAND).env("LIBCLANG_NOTHREADS", "1").env("LIBCLANG_DISABLE_CRASH_RECOVERY", "1");
        command.envs(library.map(|path| (library::VARIABLE, path)));
        for search_path in ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"] {
            command.env_remove(search_path);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut replies = BufReader::new(replies);
        let fault = match worker::receive(&mut replies) {
            Ok(Greeting::Ready(libclang)) => {
                return Ok(Worker { child, requests, replies, libclang, has_served: false });
            }
            Ok(Greeting::NoLibclang(cause)) => Error::Libclang(cause),
            Ok(Greeting::Failed(cause)) => Error::Worker(io::Error::other(cause)),
            Err(_) => Error::Libclang("the process that loaded it ended at once".into()),
        };
        let _ = child.kill();
        child.wait()?;
        Err(fault)
    }

    fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        self.has_served = true;
        worker::send(&mut self.requests, request)?;
        worker::receive(&mut self.replies)
    }

    fn cause_of_death(mut self) -> Failure {
        let _ = self.child.kill();
        if self.child.wait().is_ok_and(worker::timed_out) { Failure::Timeout } else { Failure::Crash }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Pool {
    program: PathBuf,
    size: usize,
    idle: Mutex<Vec<Worker>>,
    /// Without it, inert units are parsed too.
    pub names_thread: Option<NamesThread>,
}

impl Pool {
    pub fn new(program: PathBuf, size: usize) -> Pool {
        Pool { program, size: size.max(1), idle: Mutex::default(), names_thread: None }
    }

    pub fn libclang(&self) -> Result<Libclang, Error> {
        Ok(Worker::start(&self.program)?.libclang.clone())
    }

    fn parse_once(&self, bundle: Bundle, more_to_come: bool) -> Result<Result<Lowered, Failure>, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = idle().pop();
        let mut worker = waiting.map_or_else(|| Worker::start(&self.program), Ok)?;

        match worker.ask(&Request { bundle, more_to_come: more_to_come || worker.has_served }) {
            Ok(Reply::Lowered(lowered)) => {
                idle().push(worker);
                Ok(Ok(*lowered))
            }
            Ok(Reply::Crashed) | Err(_) => Ok(Err(worker.cause_of_death())),
        }
    }

    /// What stands for the parse of a unit that is idle or inert.
    fn skim(
        &self,
        project: &Project,
        job: &Job,
        target: Target,
        more_to_come: bool,
        lessons: &mut Lessons,
    ) -> Result<Option<Lowered>, Error> {
        let names_thread = self.names_thread.filter(|_| inert::may_be_inert(project, job));
        // It costs more than the skim does.
        let is_inert = LazyCell::new(|| names_thread.is_some_and(|it| Bundle::would_be_inert(project, job, it)));
        if (idle::may_be_idle(project, job) || *is_inert)
            && let Ok(skimmed) = self.parse_once(Bundle::of_directives(project, job, target), more_to_come)?
            && !lessons.learn(project, job, &skimmed)
        {
            return Ok(idle::outcome(project, job, &skimmed, || *is_inert));
        }
        Ok(None)
    }

    fn parse(
        &self,
        project: &Project,
        job: &Job,
        target: Target,
        more_to_come: bool,
    ) -> Result<Result<Lowered, Failure>, Error> {
        let mut lessons = Lessons::default();
        if idle::is_large(project, job)
            && let Some(empty) = self.skim(project, job, target, more_to_come, &mut lessons)?
        {
            log::debug!("this unit needs no parse: {}", project.path(job.file).display());
            return Ok(Ok(empty));
        }
        let mut outcome = self.parse_once(Bundle::of(project, job, target, &lessons), more_to_come)?;
        for _ in 1..MOST_PARSES {
            if !outcome.as_ref().is_ok_and(|lowered| lessons.learn(project, job, lowered)) {
                break;
            }
            log::debug!("parsing it again, with {}", lessons.describe(project));
            match self.parse_once(Bundle::of(project, job, target, &lessons), true)? {
                Ok(better) => outcome = Ok(better),
                Err(_) => break,
            }
        }
        Ok(outcome)
    }

    /// The results come in the order of `jobs`.
    pub fn run<T: Send>(
        &self,
        project: &Project,
        target: Target,
        jobs: &[Job],
        each: impl Fn(&Job, Result<Lowered, Failure>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        // The largest first, so that no long one is left for the end.
        let mut order: Vec<usize> = (0..jobs.len()).collect();
        order.sort_by_cached_key(|&at| std::cmp::Reverse(project.bytes_of(jobs[at].owned.iter().copied())));
        let mut results = parallel::try_map(self.size, &order, |&at| {
            let job = &jobs[at];
            log::debug!("parsing {} with {:?}", project.path(job.file).display(), job.supposed);
            let attempt = || self.parse(project, job, target, jobs.len() > self.size).map(|it| each(job, it));
            // A bug that one unit sets off costs only that unit.
            let result = catch_unwind(AssertUnwindSafe(attempt));
            Ok::<_, Error>((at, result.unwrap_or_else(|_| Ok(each(job, Err(Failure::Crash))))?))
        })?;
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
