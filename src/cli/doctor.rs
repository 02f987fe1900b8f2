//! `warpmend doctor`

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;

use super::{Status, console};
use crate::config::{FILE_NAME, Options, Settings};
use crate::frontend::Frontend;
use crate::report::text::{BOLD, GREEN, RED, YELLOW, printable};

const GET_NVCC: &str =
    "only `apply --verify-with` needs it; it comes with the CUDA toolkit, or conda-forge's cuda-nvcc";
const GET_GIT: &str = "`apply` needs it to see uncommitted changes in a repository; install the package git";

/// The status is 2 if no other command could run.
pub fn run() -> Result<Status> {
    let libclang = Frontend::start(1).and_then(|frontend| frontend.libclang());
    let libclang = libclang.map(|found| format!("{} ({})", found.version, found.path.display()));
    let project = Settings::resolve(&[".".into()], Options::default()).map(|settings| {
        let configured = if settings.root().join(FILE_NAME).exists() { "with" } else { "with no" };
        format!("{} ({configured} {FILE_NAME})", settings.root().display())
    });
    let rows = [
        ("libclang", RED, libclang.map_err(|error| error.to_string())),
        ("nvcc", YELLOW, nvcc().ok_or(format!("not found\n{GET_NVCC}"))),
        ("git", YELLOW, version(Path::new("git"), "version").ok_or(format!("not found\n{GET_GIT}"))),
        ("project", RED, project.map_err(|error| console::describe(&error))),
    ];
    console::print(&format!("warpmend {}\n", env!("CARGO_PKG_VERSION")))?;
    for (name, alarm, outcome) in &rows {
        let (style, text) = outcome.as_ref().map_or_else(|fault| (alarm, fault), |found| (&GREEN, found));
        let lines: Vec<_> = text.lines().map(printable).collect();
        console::print(&format!("{BOLD}{style}{name:>8}:{BOLD:#} {}\n", lines.join("\n          ")))?;
    }
    Ok(if rows.iter().any(|(_, alarm, outcome)| *alarm == RED && outcome.is_err()) {
        Status::Failed
    } else {
        Status::Clean
    })
}

fn nvcc() -> Option<String> {
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let toolkits = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]).map(|toolkit| toolkit.join("bin"));
    let mut candidates = std::env::split_paths(&on_path).chain(toolkits).map(|folder| folder.join("nvcc"));
    candidates.find_map(|path| Some(format!("{} ({})", version(&path, "release")?, path.display())))
}

/// The line of `--version` that holds `word`.
fn version(program: &Path, word: &str) -> Option<String> {
    let output = Command::new(program).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().find(|line| line.contains(word)).map(str::to_owned)
}
