//! Files that the user asks for: reports, baselines and patches.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use miette::{IntoDiagnostic, Result, WrapErr};

use super::files::{create, staged};
use crate::checkout::Checkout;
use crate::git;
use crate::project::kinds;

/// Enough of a file to tell who wrote it.
const HEAD_BYTES: u64 = 4096;

/// A place that may be written to. It is claimed before the run, so that a slip of the hand costs no time either.
pub struct Output<'a> {
    path: &'a Path,
}

impl<'a> Output<'a> {
    /// A file that exists is replaced only if it is empty, or `is_ours` knows its start as an earlier such output.
    /// Otherwise `--html *.cu` would destroy the first source.
    pub fn claim(path: &'a Path, checkout: &Checkout, is_ours: impl Fn(&[u8]) -> bool) -> Result<Self> {
        let check = || {
            checkout.forbid_links_out(path)?;
            let real = path.ancestors().find_map(|part| part.canonicalize().ok());
            if real.is_some_and(|real| git::is_own_data(&real)) {
                return Err(io::Error::other("it lies in git's own folder"));
            }
            let mut head = Vec::new();
            if path.is_file() {
                fs::File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
            }
            let is_blank = head.trim_ascii().is_empty() && !(path.is_file() && kinds::is_source(path));
            if !is_blank && !is_ours(&head) {
                return Err(io::Error::other("it holds something else; name another file, or delete it first"));
            }
            Ok(())
        };
        let output = Output { path };
        output.explained(check())?;
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    /// Whole or not at all.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || match fs::metadata(self.path) {
            Ok(existing) if existing.is_file() => {
                let path = self.path.canonicalize()?;
                let written =
                    create(&staged(&path), bytes, Some(&path)).and_then(|()| fs::rename(staged(&path), &path));
                let _ = fs::remove_file(staged(&path));
                written
            }
            _ => fs::write(self.path, bytes),
        };
        self.explained(write())
    }

    fn explained(&self, outcome: io::Result<()>) -> Result<()> {
        outcome.into_diagnostic().wrap_err_with(|| format!("cannot write {}", self.path.display()))
    }
}
