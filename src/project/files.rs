//! Lists the files of a tree.
//!
//! All that git tracks is listed. Of the rest, hidden files and those that `.gitignore` names are left out. CUDA that is
//! left out is noted, unless git confirms that it is ignored and no part of the project.

use std::collections::BTreeMap;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::FxHashSet;

use super::choice::Choice;
use super::{Error, Request, kinds};
use crate::checkout::Checkout;
use crate::git;

/// How many names are looked at in a folder that is left out, to learn whether it holds CUDA.
const MOST_NAMES_SEEN: usize = 20_000;

#[derive(Default)]
pub(super) struct Files {
    /// Each with whether its path is canonical.
    pub listed: BTreeMap<PathBuf, bool>,
    /// Files and links behind which CUDA was left out, with the reason.
    pub passed_over: BTreeMap<PathBuf, &'static str>,
    pub other_worktrees: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LeftOut {
    Hidden,
    Ignored,
}

/// What holds in one folder.
#[derive(Clone, Default)]
struct Scope {
    /// Those of the outermost folder first.
    rules: Vec<Rc<Gitignore>>,
    /// Git has said which files it tracks.
    knows_tracked: bool,
    /// The folder is entered only for its tracked files.
    left_out: Option<LeftOut>,
}

struct Walker<'a> {
    request: &'a Request,
    choice: &'a Choice<'a>,
    checkout: &'a Checkout,
    files: Files,
    /// With the folders above them.
    tracked: FxHashSet<PathBuf>,
    walked: FxHashSet<PathBuf>,
    folder_links: Vec<(PathBuf, PathBuf)>,
}

impl Files {
    pub fn list(request: &Request, choice: &Choice, checkout: &Checkout) -> Result<Files, Error> {
        let (files, tracked, walked, folder_links) = Default::default();
        let mut walker = Walker { request, choice, checkout, files, tracked, walked, folder_links };
        let knows_tracked = git::top_of(&request.root).is_some() && walker.learn_tracked(&request.root);
        let mut scope = Scope { knows_tracked, ..Scope::default() };
        scope.inherit(&request.root, checkout.top());
        walker.walk(&request.root, scope)?;
        // What the user names is wanted, whatever the folders above it ignore.
        for path in &request.paths {
            if path.metadata().map_err(Error::reading(path))?.is_file() {
                walker.files.listed.insert(path.clone(), true);
            } else if !walker.walked.contains(path) {
                walker.walk(path, Scope { knows_tracked, ..Scope::default() })?;
            }
        }
        Ok(walker.finish())
    }
}

impl Scope {
    /// Takes the rules of the folders from `top` down to `root`, unless they ignore the root itself.
    fn inherit(&mut self, root: &Path, top: &Path) {
        let above = Vec::from_iter(root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)));
        for folder in above.into_iter().rev() {
            self.add_rules(folder);
        }
        if !self.rules.is_empty() && self.ignores(root, true) {
            self.rules.clear();
        }
    }

    fn add_rules(&mut self, folder: &Path) {
        for name in [".git/info/exclude", ".gitignore"] {
            let path = folder.join(name);
            // Git follows no link here either.
            if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
                let mut builder = GitignoreBuilder::new(folder);
                builder.add(path);
                self.rules.extend(builder.build().ok().map(Rc::new));
            }
        }
    }

    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn leaves_out(&self, path: &Path, is_folder: bool) -> Option<LeftOut> {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let ignored = self.ignores(path, is_folder).then_some(LeftOut::Ignored);
        ignored.or(self.left_out).or(is_hidden.then_some(LeftOut::Hidden))
    }
}

impl Walker<'_> {
    /// Says whether git answered.
    fn learn_tracked(&mut self, folder: &Path) -> bool {
        let files = match git::tracked(folder) {
            Ok(files) => files,
            Err(error) => {
                log::info!("git does not say which files of {} it tracks: {error}", folder.display());
                return false;
            }
        };
        for file in files {
            for path in file.ancestors() {
                if !self.tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
        true
    }

    fn walk(&mut self, folder: &Path, mut scope: Scope) -> Result<(), Error> {
        if folder != self.request.root && git::is_top(folder) {
            if self.is_other_worktree(folder) {
                log::info!("skipped {}: it is the work tree of another branch", folder.display());
                self.files.other_worktrees.push(folder.to_owned());
                return Ok(());
            }
            scope = Scope { knows_tracked: self.learn_tracked(folder), ..Scope::default() };
        }
        scope.add_rules(folder);
        if scope.left_out.is_none() {
            self.walked.insert(folder.to_owned());
        }
        let entries = match entries_of(folder) {
            Ok(entries) => entries,
            Err(source) if self.choice.holds(folder) => return Err(Error::reading(folder)(source)),
            Err(_) => Vec::new(),
        };
        for (path, kind) in entries {
            let left_out = scope.leaves_out(&path, kind.is_dir());
            match left_out {
                _ if path.ends_with(".git") || path.ends_with(".warpmend") => {}
                Some(cause) if !self.tracked.contains(&path) => self.pass_over(&path, cause, &scope),
                _ if kind.is_dir() => self.walk(&path, Scope { left_out, ..scope.clone() })?,
                _ if kind.is_symlink() => self.follow(path),
                _ => self.files.listed.extend(kind.is_file().then_some((path, true))),
            }
        }
        Ok(())
    }

    fn is_other_worktree(&self, folder: &Path) -> bool {
        git::top_of(&self.request.root).is_some()
            && git::is_linked_worktree(folder)
            && !self.request.paths.iter().any(|path| path.starts_with(folder))
    }

    fn pass_over(&mut self, path: &Path, cause: LeftOut, scope: &Scope) {
        let reason = match cause {
            LeftOut::Ignored if scope.knows_tracked => {
                return log::info!("skipped {}: git ignores it", path.display());
            }
            LeftOut::Ignored => {
                "`.gitignore` matches this, and no repository says whether it is tracked; name it to check it"
            }
            LeftOut::Hidden => "this is hidden, and git does not track it; name it to check it",
        };
        log::info!("skipped {}: {reason}", path.display());
        if !git::is_linked_worktree(path) && !path.is_symlink() {
            self.files.passed_over.extend(first_cuda_file(path).map(|file| (file, reason)));
        }
    }

    fn follow(&mut self, link: PathBuf) {
        let Ok(target) = link.canonicalize() else {
            return log::info!("skipped {}: the link leads nowhere", link.display());
        };
        if target.is_dir() {
            self.folder_links.push((link, target));
        } else if self.checkout.holds(&target) {
            self.files.listed.insert(link, false);
        } else if kinds::is_source(&link) || kinds::is_named_cuda(&link) || kinds::is_named_cuda(&target) {
            self.files.passed_over.insert(link, "this link leads outside the checkout; check its target where it lies");
        }
    }

    fn finish(mut self) -> Files {
        for (link, target) in self.folder_links {
            let is_covered = self.walked.contains(&target) && self.choice.is_in_paths(&target);
            // A link to a folder above the root would only lead back to the project.
            let leads_back = self.request.root.starts_with(&target);
            if !is_covered && !leads_back && self.choice.holds(&link) && first_cuda_file(&target).is_some() {
                self.files.passed_over.insert(link, "this link leads to CUDA outside the paths; check its target too");
            }
        }
        self.files.passed_over.retain(|path, _| !self.files.listed.contains_key(path));
        self.files
    }
}

fn entries_of(folder: &Path) -> std::io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.path(), entry.file_type()?));
    }
    Ok(entries)
}

/// It goes by names alone, and opens no file.
fn first_cuda_file(top: &Path) -> Option<PathBuf> {
    let walk = walkdir::WalkDir::new(top).sort_by_file_name().into_iter();
    let mut entries = walk.filter_entry(|entry| !git::is_linked_worktree(entry.path())).take(MOST_NAMES_SEEN).flatten();
    entries.find(|entry| entry.file_type().is_file() && kinds::is_named_cuda(entry.path())).map(|it| it.into_path())
}
