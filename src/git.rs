//! Asks git about a checkout that nobody trusts.
//!
//! A repository's own settings can name commands: filters, a file monitor, hooks, and the transport that fetches a
//! missing object. So only commands that read the index and the objects are run, never one that looks at the content of
//! the work tree, as `status` and `diff` do. Files are compared here.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use miette::{Result, bail, miette};

/// How a file stands to its repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Committed,
    /// Modified, staged or never added.
    Uncommitted,
    /// Git would not show an edit or could not undo it: the file is ignored, not watched, filtered or in no repository.
    Unprotected,
}

/// The top of the innermost work tree that holds `path`.
pub fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_top(folder))
}

pub fn is_top(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
}

/// Whether `git worktree add` made the folder.
pub fn is_linked_worktree(folder: &Path) -> bool {
    let pointer = folder.join(".git");
    let is_small_file = pointer.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 16);
    let Some(Ok(text)) = is_small_file.then(|| std::fs::read(pointer)) else { return false };
    as_path(text.trim()).parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

/// Whether a path lies in a repository's own folder, by whatever name, where settings and credentials are.
pub fn is_own_data(path: &Path) -> bool {
    let is_repository = |folder: &Path| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    let outside_work_tree = path.ancestors().take_while(|folder| !is_top(folder));
    for part in outside_work_tree {
        if part.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")) || is_repository(part) {
            return true;
        }
    }
    false
}

/// The output of a command that must succeed. The module's doc says which may be run.
pub fn output(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A hook sets these for its own repository, which need not be this one.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(name);
    }
    // A git that is too old for the first still obeys the second.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    command.arg("-C").arg(folder).args(["--no-pager", "--literal-pathspecs", "--no-optional-locks"]);
    command.args(["--no-replace-objects", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]);
    command.args(arguments).stdin(Stdio::null());
    log::debug!("running {command:?}");
    let output = command.output().map_err(|error| miette!("cannot run git: {error}"))?;
    if !output.status.success() {
        bail!("{}", output.stderr.trim().as_bstr());
    }
    Ok(output.stdout)
}

/// The files of the index that lie under a folder.
pub fn tracked(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = output(folder, ["ls-files", "-z"])?;
    Ok(records(&listing).map(|name| folder.join(as_path(name))).collect())
}

/// "Name <address>", if git is there and knows who the user is.
pub fn author(folder: &Path) -> Option<String> {
    let identity = output(folder, ["var", "GIT_AUTHOR_IDENT"]).ok()?;
    let identity = identity.to_str_lossy();
    Some(identity[..=identity.find('>')?].to_owned())
}

/// A file as the index holds it, which is what `git am` patches.
pub fn staged_bytes(file: &Path) -> Option<Vec<u8>> {
    let top = top_of(file)?;
    let index = index_entries(top, &[file]).ok()?;
    output(top, ["cat-file", "blob", &index.get(file)?.object]).ok()
}

/// The state of each file, given with its bytes.
pub fn states<'a>(files: &BTreeMap<&'a Path, &[u8]>) -> Result<BTreeMap<&'a Path, State>> {
    let mut by_repository = BTreeMap::<_, Vec<&Path>>::new();
    for &path in files.keys() {
        by_repository.entry(top_of(path)).or_default().push(path);
    }
    let mut states = BTreeMap::new();
    for (top, paths) in by_repository {
        let records = top.map(|top| Records::of(top, &paths)).transpose()?;
        for path in paths {
            let state = match &records {
                Some(records) => records.state(path, files[path])?,
                None => State::Unprotected,
            };
            states.insert(path, state);
        }
    }
    Ok(states)
}

struct IndexEntry {
    object: String,
    /// Neither `skip-worktree` nor `assume-unchanged` is set.
    is_watched: bool,
    is_merged: bool,
}

/// What one repository says of some of its files.
struct Records<'a> {
    top: &'a Path,
    index: BTreeMap<PathBuf, IndexEntry>,
    /// The objects of the last commit.
    committed: BTreeMap<PathBuf, String>,
    ignored: BTreeSet<PathBuf>,
}

impl<'a> Records<'a> {
    fn of(top: &'a Path, files: &[&Path]) -> Result<Self> {
        let index = index_entries(top, files)?;
        let ignored = ask(top, "ls-files -z --others --ignored --exclude-standard", files)?;
        // It fails before the first commit.
        let tree = ask(top, "ls-tree -r -z HEAD", files).unwrap_or_default();
        let committed = rows(top, &tree).filter_map(|(path, mut fields)| Some((path, fields.pop()?))).collect();
        Ok(Records { top, index, committed, ignored: records(&ignored).map(|name| top.join(as_path(name))).collect() })
    }

    fn state(&self, path: &Path, bytes: &[u8]) -> Result<State> {
        let Some(entry) = self.index.get(path) else {
            return Ok(if self.ignored.contains(path) { State::Unprotected } else { State::Uncommitted });
        };
        if !entry.is_merged || self.committed.get(path) != Some(&entry.object) {
            return Ok(State::Uncommitted);
        }
        let stored = output(self.top, ["cat-file", "blob", &entry.object])?;
        if stored == bytes || stored == bytes.replace("\r\n", "\n") {
            return Ok(if entry.is_watched { State::Committed } else { State::Unprotected });
        }
        // Only the filter could tell whether the file has changed.
        let attributes = ask(self.top, "check-attr -z filter ident working-tree-encoding", &[path])?;
        let mut values = records(&attributes).skip(2).step_by(3);
        let is_filtered = values.any(|value| value != b"unspecified" && value != b"unset");
        Ok(if is_filtered { State::Unprotected } else { State::Uncommitted })
    }
}

fn index_entries(top: &Path, files: &[&Path]) -> Result<BTreeMap<PathBuf, IndexEntry>> {
    let mut entries = BTreeMap::new();
    for (path, fields) in rows(top, &ask(top, "ls-files -z -v --stage", files)?) {
        if let [tag, _mode, object, stage] = &fields[..] {
            entries
                .insert(path, IndexEntry { object: object.clone(), is_watched: tag == "H", is_merged: stage == "0" });
        }
    }
    Ok(entries)
}

fn ask(top: &Path, command: &str, files: &[&Path]) -> Result<Vec<u8>> {
    let names = files.iter().map(|file| file.strip_prefix(top).unwrap_or(file).as_os_str());
    output(top, command.split(' ').chain(["--"]).map(OsStr::new).chain(names))
}

/// Records of the form `FIELD FIELD...<tab>PATH`.
fn rows(top: &Path, output: &[u8]) -> impl Iterator<Item = (PathBuf, Vec<String>)> {
    records(output).filter_map(move |record| {
        let (fields, name) = record.split_once_str("\t")?;
        Some((top.join(as_path(name)), fields.to_str_lossy().split(' ').map(str::to_owned).collect()))
    })
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|record| !record.is_empty())
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
