//! The project as it would be after the changes, laid out in a temporary folder for nvcc.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr};

use crate::report::diff::FileChange;
use crate::scratch::Scratch;

/// It has the project's folders, and a link for each file that has not changed.
pub struct Shadow<'a> {
    root: &'a Path,
    folder: Scratch,
}

impl<'a> Shadow<'a> {
    pub fn new(root: &'a Path, changed: &[FileChange]) -> Result<Self> {
        let shadow = Shadow { root, folder: Scratch::new().into_diagnostic()? };
        let changed = changed.iter().map(|file| (file.path, &*file.new)).collect();
        shadow.lay_out(&changed).into_diagnostic().wrap_err("cannot lay out the changed tree for nvcc")?;
        Ok(shadow)
    }

    fn lay_out(&self, changed: &BTreeMap<&Path, &[u8]>) -> std::io::Result<()> {
        let copy_of = |path: &Path| self.folder.path().join(path.strip_prefix(self.root).unwrap_or(Path::new("")));
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".git" && entry.file_name() != ".warpmend" && entry.path() != self.folder.path()
        };
        for entry in walkdir::WalkDir::new(self.root).into_iter().filter_entry(is_wanted).flatten() {
            let path = entry.path();
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy_of(path))?;
            } else if entry.path_is_symlink() {
                symlink(self.of(path), copy_of(path))?;
            } else if !changed.contains_key(path) {
                symlink(path, copy_of(path))?;
            }
        }
        for (path, bytes) in changed {
            // Never through one of the links, which lead into the real tree.
            std::io::Write::write_all(&mut fs::File::create_new(copy_of(path))?, bytes)?;
        }
        Ok(())
    }

    /// What stands for a path, or the path itself if it leads outside the root.
    pub fn of(&self, path: &Path) -> PathBuf {
        let real = path.canonicalize().ok();
        let inside = real.as_deref().and_then(|real| real.strip_prefix(self.root).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.folder.path().join(inside))
    }
}
