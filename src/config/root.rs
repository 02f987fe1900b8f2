//! Finds the project root.

use std::path::{Component, Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};

use super::options::FILE_NAME;
use crate::git;

/// The canonical root, and the canonical form of the paths given.
pub fn locate(cwd: &Path, given: &[PathBuf]) -> Result<(PathBuf, Vec<PathBuf>)> {
    let paths = given.iter().map(|path| canonical(path)).collect::<Result<Vec<_>>>()?;
    // A link must not move the root, so it is found from the paths as they are spelled.
    let spelled: Vec<_> = given.iter().map(|path| without_dots(&cwd.join(path))).collect();
    let home = marked_root(cwd).unwrap_or(cwd);
    let at_home = |index: usize| spelled[index].starts_with(home) || paths[index].starts_with(home);
    let root = if paths.iter().all(|path| path.starts_with(home)) {
        // A part of a configured project is checked as the whole is.
        configured_root(cwd).or_else(|| configured_root(common_folder(&paths))).unwrap_or(home)
    } else if (0..paths.len()).any(at_home) {
        let outside = paths.iter().find(|path| !path.starts_with(home)).expect("not all are inside");
        bail!(
            help = "run warpmend once for each project",
            "{} lies outside the project root {}",
            outside.display(),
            home.display()
        );
    } else {
        let folder = common_folder(&paths);
        marked_root(folder).unwrap_or(folder)
    };
    Ok((root.to_owned(), paths))
}

pub fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().into_diagnostic().wrap_err_with(|| format!("cannot read {}", path.display()))
}

/// How to get from the folder `from` to `path`. Both are canonical.
pub fn relative(path: &Path, from: &Path) -> PathBuf {
    let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

pub fn marked_root(folder: &Path) -> Option<&Path> {
    configured_root(folder).or_else(|| git::top_of(folder))
}

fn configured_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(FILE_NAME).symlink_metadata().is_ok())
}

fn common_folder(paths: &[PathBuf]) -> &Path {
    let holds_all = |folder: &&Path| folder.is_dir() && paths.iter().all(|path| path.starts_with(folder));
    paths[0].ancestors().find(holds_all).expect("the file system's root holds every path")
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
