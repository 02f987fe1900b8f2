//! The edge of the checkout, across which its links, settings and `#include` lines may not lead us.
//!
//! Builds do use headers and build folders that lie outside. So a file out there is read only if its real name says
//! that it is of the kind that is wanted. A key, a token or a password file has no such name.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::git;

/// Far above the largest compile databases.
const LARGEST_TEXT: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top of the repository that holds the project root, or else the root.
    top: PathBuf,
}

impl Checkout {
    pub fn around(root: &Path) -> Checkout {
        Checkout { top: git::top_of(root).unwrap_or(root).to_owned() }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Whether a canonical path is part of it. Git's own data is not.
    pub fn holds(&self, real: &Path) -> bool {
        real.starts_with(&self.top) && !git::is_own_data(real)
    }

    /// The canonical path of a plain file that may be read. `is_of_kind` judges the real name of one outside.
    pub fn admit(&self, path: &Path, is_of_kind: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        if !is_of_kind(&real) && !self.holds(&real) {
            return Err(refusal("it leads outside the checkout".into()));
        }
        if !real.metadata()?.is_file() {
            return Err(refusal("it is not a plain file".into()));
        }
        Ok(real)
    }

    /// The text of a file that `admit` lets through.
    pub fn read(&self, path: &Path, is_of_kind: impl Fn(&Path) -> bool) -> io::Result<String> {
        let real = self.admit(path, is_of_kind)?;
        if real.metadata()?.len() > LARGEST_TEXT {
            return Err(refusal(format!("it is larger than {} GiB", LARGEST_TEXT >> 30)));
        }
        std::fs::read_to_string(real)
    }

    /// For a path that the user typed. It may lie anywhere, but no link of the checkout may take it out of there.
    pub fn forbid_links_out(&self, path: &Path) -> io::Result<()> {
        let mut reached = PathBuf::new();
        for component in std::path::absolute(path)?.components() {
            let next = reached.join(component);
            let real = next.canonicalize();
            if next.is_symlink() && self.holds(&reached) && !real.as_ref().is_ok_and(|real| self.holds(real)) {
                return Err(refusal(format!("the link {} leads outside the checkout, or nowhere", next.display())));
            }
            match real {
                Ok(real) => reached = real,
                // `missing/..` would lead back to folders that exist, once `missing` is made.
                Err(error) if component == std::path::Component::ParentDir => return Err(error),
                Err(_) => reached = next,
            }
        }
        Ok(())
    }
}

fn refusal(reason: String) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, reason)
}
