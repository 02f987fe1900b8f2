//! `diff --patches`: a series for `git am`, and one more for each submodule, in a folder of its path.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use miette::{Result, bail};

use crate::apply::{Output, failed};
use crate::config::{Settings, root};
use crate::driver::{Change, Pass, Pipeline, Rechecked, recheck};
use crate::git;
use crate::report::diff::{self, FileChange, Header};
use crate::report::patches::Patch;
use crate::report::text::printable;
use crate::rules::Rule;

/// The author of the patches where git knows of none.
const NO_AUTHOR: &str = "warpmend <warpmend@localhost>";

pub struct Series<'a> {
    folder: &'a Path,
    settings: &'a Settings,
}

/// What one rule's fixes do in one repository.
struct Step<'a> {
    rule: Rule,
    changes: Vec<&'a Change>,
    diff: Vec<u8>,
}

impl<'a> Series<'a> {
    pub fn claim(folder: &'a Path, settings: &'a Settings) -> Result<Self> {
        Output::claim(folder, &settings.checkout, |_| false)?;
        // `git am DIR/*.patch` would mix them with the new ones.
        let mut paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        if let Some(patch) = paths.find(|path| path.extension().is_some_and(|ending| ending == "patch")) {
            bail!(help = "delete the old series, or name another folder", "{} already exists", patch.display());
        }
        Ok(Series { folder, settings })
    }

    /// Returns what to tell the user.
    pub fn write(&self, pipeline: &Pipeline, first: &Arc<Pass>, all: &Rechecked) -> Result<String> {
        let (top, mut told) = (self.settings.checkout.top(), String::new());
        let mut by_repository = self.steps(pipeline, first, all)?;
        by_repository.entry(top).or_default();
        for (repository, steps) in by_repository {
            let mut folder = self.folder.to_owned();
            folder.extend(&root::relative(repository, top));
            let count = steps.len();
            Series::claim(&folder, self.settings)?.save(steps)?;
            let place =
                if repository == top { String::new() } else { format!(" in {}", self.settings.shown(repository)) };
            let line = format!("Wrote a series of {count} for `git am`{place} to {}.", folder.display());
            let _ = writeln!(told, "{}", printable(&line));
        }
        Ok(told)
    }

    /// Each leads to the state with its rule and the earlier ones fixed, so every commit has passed the re-check.
    fn steps<'c>(
        &self,
        pipeline: &Pipeline,
        first: &'c Arc<Pass>,
        all: &'c Rechecked,
    ) -> Result<BTreeMap<&'c Path, Vec<Step<'c>>>>
    where
        'a: 'c,
    {
        let whole = diff::between(first.sources(), all.last.sources());
        let converted = BTreeSet::from_iter(whole.iter().filter(|file| git_converts(file)).map(|file| file.id));
        let top = self.settings.checkout.top();
        let repositories = BTreeMap::from_iter(whole.iter().map(|it| (it.id, git::top_of(it.path).unwrap_or(top))));

        let rules = BTreeSet::from_iter(all.taken.iter().map(Change::rule));
        let (mut steps, mut previous) = (BTreeMap::<_, Vec<_>>::new(), first.clone());
        for &rule in &rules {
            let is_due = |change: &Change| change.rule() <= rule && self.settings.accepted.allows(change.set());
            let is_last = rules.last() == Some(&rule);
            let next = if is_last { all.last.clone() } else { recheck(pipeline, first, &is_due)?.last };
            let mut shares = BTreeMap::<_, Vec<_>>::new();
            for mut file in diff::between(previous.sources(), next.sources()) {
                if converted.contains(&file.id) {
                    [file.old, file.new] = [&file.old, &file.new].map(|bytes| bytes.replace("\r\n", "\n").into());
                }
                shares.entry(repositories.get(&file.id).copied().unwrap_or(top)).or_default().push(file);
            }
            for (repository, files) in shares {
                let edits_them = |change: &Change| {
                    change.set().edits.iter().any(|edit| files.iter().any(|file| file.id == edit.span.file))
                };
                let changes = all.taken.iter().filter(|change| change.rule() == rule && edits_them(change)).collect();
                let diff = diff::unified(&files, repository, Header::Git, &[]);
                steps.entry(repository).or_default().push(Step { rule, changes, diff });
            }
            previous = next;
        }
        Ok(steps)
    }

    fn save(&self, steps: Vec<Step>) -> Result<()> {
        fs::create_dir_all(self.folder).map_err(failed("make", self.folder))?;
        let (author, total) = (git::author(self.settings.root()), steps.len());
        for (number, Step { rule, changes, diff }) in (1..).zip(steps) {
            let patch = Patch { rule, number, total, author: author.as_deref().unwrap_or(NO_AUTHOR), changes, diff };
            let path = self.folder.join(patch.file_name());
            Output::claim(&path, &self.settings.checkout, |_| false)?.write(&patch.mail(self.settings))?;
        }
        Ok(())
    }
}

/// Whether the file has CRLF in the work tree, and LF in the index, which `git am` patches.
fn git_converts(file: &FileChange) -> bool {
    file.old.contains_str("\r\n") && git::staged_bytes(file.path).is_some_and(|staged| !staged.contains_str("\r\n"))
}
