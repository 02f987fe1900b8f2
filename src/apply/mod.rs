//! Writes changes to the tree. It is the only module that edits the user's files.
//!
//! A change goes in three steps. A journal with the old and new bytes is saved; each new file is written beside the
//! old one; then each is renamed over it. So every file is wholly old or wholly new at any moment, and after an
//! interruption the journal can take all of them either way.

mod files;
mod journal;
mod nvcc;
mod output;
mod shadow;
pub mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use miette::{Result, bail, ensure, miette};

pub use self::files::failed;
use self::files::{create, staged, sync_folder};
use self::journal::Entry;
pub use self::output::Output;
use crate::config::root::{canonical, relative};
use crate::git;
use crate::report::diff::FileChange;
use crate::source::FileId;

const STATE_FOLDER: &str = ".warpmend";
const JOURNAL: &str = "journal";
pub const RECOVERY_HELP: &str = "`warpmend apply --resume` finishes it, and `warpmend apply --rollback` undoes it";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back,
}

/// A project that this process alone may write to.
pub struct Tree<'a> {
    root: &'a Path,
    _lock: File,
}

pub fn is_interrupted(root: &Path) -> bool {
    root.join(STATE_FOLDER).join(JOURNAL).exists() && !has_foreign_journal(root)
}

/// Whether the journal came with the checkout. warpmend makes no link, and hides its folder from git.
fn has_foreign_journal(root: &Path) -> bool {
    let (folder, journal) = (root.join(STATE_FOLDER), root.join(STATE_FOLDER).join(JOURNAL));
    let is_tracked = || git::tracked(&folder).is_ok_and(|files| files.contains(&journal)) || git::is_top(&folder);
    journal.symlink_metadata().is_ok_and(|file| !file.is_file() || folder.is_symlink() || is_tracked())
}

impl<'a> Tree<'a> {
    pub fn lock(root: &'a Path) -> Result<Self> {
        let lock = File::open(root).map_err(failed("read", root))?;
        // Some network file systems have no locks. The test for changed bytes still guards those.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another `warpmend apply` is at work in {}", root.display());
        }
        let state = root.join(STATE_FOLDER);
        ensure!(!state.is_symlink(), "{} is a link, and warpmend writes only inside the project", state.display());
        if has_foreign_journal(root) {
            let journal = state.join(JOURNAL);
            bail!(help = "delete it", "{} came with the checkout, so it is not obeyed", journal.display());
        }
        Ok(Tree { root, _lock: lock })
    }

    /// Changes all the files or none. With `undo`, saves that patch first and returns its path.
    pub fn write(&self, files: &[FileChange], undo: Option<&[u8]>) -> Result<Option<PathBuf>> {
        let entries = self.entries(files)?;
        for entry in &entries {
            entry.paths(self.root).try_for_each(|path| self.check(&path, &[&entry.old]))?;
        }
        let undo = undo.map(|patch| (self.free_undo_path(), patch));
        let prepared = self
            .save(&self.state(".gitignore"), b"*\n")
            .and_then(|()| undo.iter().try_for_each(|(path, patch)| self.save(path, patch)))
            .and_then(|()| self.save(&self.state(JOURNAL), &journal::encode(&entries, &self.state(JOURNAL))?))
            .and_then(|()| entries.iter().try_for_each(|entry| self.stage(entry, &entry.new)));
        if let Err(error) = prepared {
            let _ = undo.map(|(path, _)| fs::remove_file(path));
            let _ = self.close(&entries);
            return Err(error.wrap_err("no file was changed"));
        }
        self.commit(&entries)
            .map_err(|error| miette!(help = RECOVERY_HELP, "the change is only partly made: {error}"))?;
        Ok(undo.map(|(path, _)| path))
    }

    /// Takes an interrupted change to one of its ends. Returns how many files it covers.
    pub fn recover(&self, direction: Direction) -> Result<usize> {
        ensure!(is_interrupted(self.root), "no `apply` was interrupted in {}", self.root.display());
        let mut entries = journal::load(&self.state(JOURNAL))?;
        for entry in &mut entries {
            if direction == Direction::Back {
                std::mem::swap(&mut entry.old, &mut entry.new);
            }
            let checked = entry.paths(self.root).try_for_each(|path| self.check(&path, &[&entry.old, &entry.new]));
            let help = format!("mend that, or delete {STATE_FOLDER}/{JOURNAL} to keep the files as they are");
            checked.map_err(|error| miette!(help = help, "{error}"))?;
        }
        entries.iter().try_for_each(|entry| self.stage(entry, &entry.new))?;
        self.commit(&entries)?;
        Ok(entries.len())
    }

    /// One for each file, with all its names.
    fn entries(&self, files: &[FileChange]) -> Result<Vec<Entry>> {
        let mut by_inode = BTreeMap::<_, Vec<&FileChange>>::new();
        for file in files {
            by_inode.entry(inode(file.path).ok_or(file.path)).or_default().push(file);
        }
        let mut groups = Vec::from_iter(by_inode.into_values());
        groups.sort_by_key(|names| names[0].path);
        let mut entries = Vec::new();
        for names in groups {
            if let Some(other) = names.iter().find(|other| other.new != names[0].new) {
                let (one, other) = (names[0].path.display(), other.path.display());
                bail!("{one} and {other} are one file, and need different changes; exclude one");
            }
            entries.push(Entry::new(names.iter().map(|it| relative(it.path, self.root)), &names[0].old, &names[0].new));
        }
        Ok(entries)
    }

    /// Refuses a file that is not ours to replace.
    fn check(&self, path: &Path, expected: &[&[u8]]) -> Result<()> {
        let (shown, folder) = (path.display(), path.parent().unwrap_or(path));
        let is_inside = canonical(folder)? == folder && folder.starts_with(self.root) && !path.is_symlink();
        ensure!(is_inside, "{shown} leads outside the project root, or through a link");
        ensure!(!git::is_own_data(path), "{shown} is git's own file");
        ensure!(expected.contains(&&bytes_of(path)?[..]), "{shown} has changed since warpmend read it");
        if fs::metadata(path).is_ok_and(|file| file.permissions().readonly()) {
            bail!(help = "make it writable, or leave it out with `--exclude`", "{shown} is read-only");
        }
        Ok(())
    }

    fn stage(&self, entry: &Entry, bytes: &[u8]) -> Result<()> {
        let paths: Vec<_> = entry.paths(self.root).collect();
        let first = staged(&paths[0]);
        let like = Some(paths[0].as_path()).filter(|path| path.exists());
        create(&first, bytes, like).map_err(failed("write", &paths[0]))?;
        if like.is_none() {
            fs::set_permissions(&first, fs::Permissions::from_mode(0o644)).map_err(failed("write", &paths[0]))?;
        }
        for path in &paths[1..] {
            let _ = fs::remove_file(staged(path));
            fs::hard_link(&first, staged(path)).map_err(failed("write", path))?;
        }
        Ok(())
    }

    fn commit(&self, entries: &[Entry]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for entry in entries {
            for path in entry.paths(self.root) {
                // Staging takes time, in which an editor may have saved the file.
                self.check(&path, &[&entry.old, &entry.new])?;
                fs::rename(staged(&path), &path).map_err(failed("replace", &path))?;
                if entry.new.is_empty() {
                    fs::remove_file(&path).map_err(failed("remove", &path))?;
                }
                folders.insert(path.with_file_name(""));
            }
        }
        folders.iter().for_each(|folder| sync_folder(folder));
        self.close(entries)
    }

    /// Removes all that a change needed while it was made.
    fn close(&self, entries: &[Entry]) -> Result<()> {
        for path in entries.iter().flat_map(|entry| entry.paths(self.root)) {
            let _ = fs::remove_file(staged(&path));
        }
        let journal = self.state(JOURNAL);
        let removed = fs::remove_file(&journal).map_err(failed("remove", &journal));
        if fs::read_dir(self.state(""))
            .is_ok_and(|mut rest| rest.all(|it| it.is_ok_and(|it| it.file_name() == ".gitignore")))
        {
            let _ = fs::remove_dir_all(self.state(""));
        }
        removed
    }

    fn state(&self, name: &str) -> PathBuf {
        self.root.join(STATE_FOLDER).join(name)
    }

    fn free_undo_path(&self) -> PathBuf {
        let mut paths = (1..).map(|number| self.state(&format!("undo-{number}.patch")));
        paths.find(|path| !path.exists()).expect("the numbers do not end")
    }

    /// Writes a file of the state folder, whole or not at all.
    fn save(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        fs::create_dir_all(self.state("")).map_err(failed("make", &self.state("")))?;
        let saved = create(&staged(path), bytes, None).and_then(|()| fs::rename(staged(path), path));
        let _ = fs::remove_file(staged(path));
        sync_folder(&self.state(""));
        saved.map_err(failed("write", path))
    }
}

/// An empty text stands for a file that does not exist.
fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(failed("read", path)),
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Adds the other names that hard links give the changed files, among `names`. Any name elsewhere keeps the old text.
pub fn with_hard_links<'a>(files: &[FileChange<'a>], names: &'a [PathBuf]) -> Vec<FileChange<'a>> {
    let mut all = files.to_vec();
    let has_links = |file: &&FileChange| fs::metadata(file.path).is_ok_and(|metadata| metadata.nlink() > 1);
    let linked = BTreeMap::from_iter(files.iter().filter(has_links).filter_map(|file| Some((inode(file.path)?, file))));
    if linked.is_empty() {
        return all;
    }
    for path in names {
        let twin = inode(path).and_then(|inode| linked.get(&inode));
        if let Some(&twin) = twin.filter(|_| files.iter().all(|file| file.path != path)) {
            all.push(FileChange { id: FileId::of(path), path, ..twin.clone() });
        }
    }
    all
}
