//! The commands. Only this module reads the command line, prints, and chooses the exit status.

mod apply;
mod args;
mod check;
mod compare;
mod console;
mod diff;
mod doctor;
mod review;
mod series;

use std::process::ExitCode;
use std::sync::Arc;

use bstr::ByteSlice;
use clap::{CommandFactory, Parser};
use indicatif::ProgressBar;
use miette::{Result, bail, miette};

use self::args::{Cli, Command, Scope};
use crate::config::{FILE_NAME, Settings};
use crate::driver::{Change, Pass, Pipeline, Rechecked, recheck};
use crate::parallel::STACK_BYTES;
use crate::report::summary::Invocation;
use crate::target::Toolkit;
use crate::{frontend, guides};

#[derive(Clone, Copy)]
enum Status {
    Clean = 0,
    Attention = 1,
    Failed = 2,
}

impl Status {
    fn attention_if(needed: bool) -> Status {
        if needed { Status::Attention } else { Status::Clean }
    }
}

pub fn main() -> ExitCode {
    let Cli { command, verbose } = Cli::parse();
    if let Command::Worker = command {
        return frontend::worker_main();
    }
    console::start_log(verbose);
    let outcome = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(command)) {
        Ok(thread) => thread.join().unwrap_or_else(|_| Err(miette!("warpmend has a bug; the lines above say where"))),
        Err(error) => Err(miette!("cannot start a thread: {error}")),
    };
    let status = outcome.unwrap_or_else(|error| {
        console::fail(&error);
        Status::Failed
    });
    ExitCode::from(status as u8)
}

fn run(command: Command) -> Result<Status> {
    match command {
        Command::Check(arguments) => return check::run(&arguments),
        Command::Diff(arguments) => return diff::run(&arguments),
        Command::Apply(arguments) => return apply::run(&arguments),
        Command::Compare(arguments) => return compare::run(&arguments),
        Command::Doctor => return doctor::run(),
        Command::Explain { guide } => explain(guide.as_deref())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "warpmend", &mut script);
            console::print_exactly(&script)?;
        }
        Command::Worker => unreachable!("`main` answers it"),
    }
    Ok(Status::Clean)
}

fn explain(name: Option<&str>) -> Result<()> {
    let list = || guides::ALL.iter().map(|guide| format!("{:<20}{}\n", guide.name, guide.summary)).collect();
    let text: String = name.and_then(guides::find).map_or_else(list, |guide| guide.text.to_owned());
    console::print_exactly(text.as_bytes())
}

impl Scope {
    /// The settings of a command that only reads the tree.
    fn settings(&self) -> Result<Settings> {
        let settings = Settings::resolve(&self.paths, self.options.clone())?;
        if crate::apply::is_interrupted(settings.root()) {
            console::warn(&format!("an `apply` was interrupted here; {}", crate::apply::RECOVERY_HELP));
        }
        Ok(settings)
    }

    /// The paths and shared options again, for the next command that a summary suggests.
    fn invocation(&self) -> Invocation {
        let paths = self
            .paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .filter(|path| path != "." || self.paths.len() > 1);
        let paths = paths.map(|path| if path.starts_with('-') { format!("./{path}") } else { path });
        let words = self.options.arguments().into_iter().chain(paths);
        Invocation { arguments: words.filter_map(|word| Some(shlex::try_quote(&word).ok()?.into_owned())).collect() }
    }
}

/// The pass on the files as they are saved.
fn first_pass(pipeline: &Pipeline, progress: &ProgressBar) -> Result<Arc<Pass>> {
    let pass = console::during(progress, "Checking", || pipeline.run())?;
    for name in pipeline.settings.accepted.kernels() {
        if !pass.sources().iter().any(|(_, file)| file.bytes.contains_str(name)) {
            console::warn(&format!("{FILE_NAME} has settings for the kernel `{name}`, which no source file names"));
        }
    }
    Ok(pass)
}

/// What `apply` would do. `check` asks too, so that it calls no fix ready that would then be dropped.
fn tried_fixes(pipeline: &Pipeline, progress: &ProgressBar, choose: &dyn Fn(&Change) -> bool) -> Result<Rechecked> {
    let first = first_pass(pipeline, progress)?;
    console::during(progress, "Re-checking", || recheck(pipeline, &first, choose))
}

fn require_toolkit_with_masks(settings: &Settings) -> Result<()> {
    let oldest = Toolkit::of(settings.targets[0]);
    if oldest < Toolkit::FIRST_WITH_MASKS {
        bail!(
            help = format!("give `--toolkit {}` or later", Toolkit::FIRST_WITH_MASKS),
            "CUDA {oldest} has neither cooperative groups nor the `*_sync` intrinsics, so no fix would compile"
        );
    }
    Ok(())
}
