//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::Options;
use crate::{frontend, guides};

const STATUS_HELP: &str = "Status: 0 for nothing to do, 1 for findings or a diff, 2 for a failure of the run itself.";

/// Finds CUDA code that works only in lock step, and rewrites it to cooperative groups
#[derive(Parser)]
#[command(name = "warpmend", version, after_help = STATUS_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Say why files are skipped and fixes declined; twice, also what is parsed and run
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Report findings
    Check(Check),
    /// Print the fixes as a unified diff, and write nothing to the tree
    Diff(Diff),
    /// Rewrite the files in place
    Apply(Apply),
    /// Run each kernel that differs from an earlier version, and compare the results
    Compare(Compare),
    /// Print a rule's migration guide, or list the guides
    Explain {
        #[arg(value_name = "RULE", value_parser = Vec::from_iter(guides::ALL.iter().map(|guide| guide.name)))]
        guide: Option<String>,
    },
    /// Show the libclang and nvcc found, and how to get what is missing
    Doctor,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = frontend::WORKER_COMMAND, hide = true)]
    Worker,
}

#[derive(Args)]
pub struct Scope {
    /// The files and folders to report on and edit
    #[arg(default_value = ".")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Check {
    /// How to print the findings
    #[arg(long, default_value = "human")]
    pub format: Format,

    /// Hide the findings that this file lists
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    /// List today's findings in this file, and count them as accepted
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    pub write_baseline: Option<PathBuf>,

    /// Take the paths for the files that have changed, and check all that they can affect
    #[arg(long, conflicts_with = "write_baseline")]
    pub changed: bool,

    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Short,
    Json,
    Sarif,
    Github,
    Gitlab,
}

#[derive(Args)]
pub struct Diff {
    /// Also write a self-contained report for a browser
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,

    /// Also write a series for `git am`, one patch for each rule
    #[arg(long, value_name = "DIR")]
    pub patches: Option<PathBuf>,

    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Args)]
pub struct Compare {
    /// A folder with the earlier version of the project, or a git revision
    pub old: PathBuf,

    /// How to print the verdicts
    #[arg(long, default_value = "human")]
    pub format: CompareFormat,

    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CompareFormat {
    Human,
    Json,
}

#[derive(Args)]
pub struct Apply {
    /// Show each function's change and ask whether to make it
    #[arg(short, long)]
    pub interactive: bool,

    /// Edit files that have uncommitted changes
    #[arg(long)]
    pub allow_dirty: bool,

    /// Compile each changed unit first, and hold back the changes that break one
    #[arg(long, value_name = "NVCC")]
    pub verify_with: Option<PathBuf>,

    /// Finish an `apply` that was interrupted
    #[arg(long, conflicts_with_all = ["interactive", "verify_with", "rollback"])]
    pub resume: bool,

    /// Undo an `apply` that was interrupted
    #[arg(long, conflicts_with_all = ["interactive", "verify_with"])]
    pub rollback: bool,

    #[command(flatten)]
    pub scope: Scope,
}
