//! Which files are reported and edited.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::{Error, Request};

pub(super) struct Choice<'a> {
    request: &'a Request,
    excluded: GlobSet,
    /// Work trees of other branches that lie in the paths, and were not asked for by name.
    pub other_worktrees: Vec<PathBuf>,
}

impl<'a> Choice<'a> {
    pub fn new(request: &'a Request) -> Result<Self, Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &request.exclude {
            let glob = Glob::new(pattern.trim_start_matches("./").trim_end_matches('/'));
            set.add(glob.map_err(|source| Error::Exclude { pattern: pattern.clone(), source })?);
        }
        let excluded = set.build().map_err(|source| Error::Exclude { pattern: request.exclude.join(", "), source })?;
        Ok(Self { request, excluded, other_worktrees: Vec::new() })
    }

    /// A pattern excludes a file if it matches the file or a folder above it, by name or by path from the root.
    pub fn excludes(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(&self.request.root).unwrap_or(path);
        let by_name = |part: &Path| part.file_name().is_some_and(|name| self.excluded.is_match(name));
        !self.excluded.is_empty()
            && (relative.ancestors().any(|part| self.excluded.is_match(part) || by_name(part))
                || path.ancestors().any(|part| part.starts_with(&self.request.root) && self.excluded.is_match(part)))
    }

    pub fn is_in_paths(&self, path: &Path) -> bool {
        self.request.paths.iter().any(|chosen| path.starts_with(chosen))
            && !self.other_worktrees.iter().any(|worktree| path.starts_with(worktree))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.is_in_paths(path) && !self.excludes(path)
    }
}
